from functools import partial

import numpy as np
import pytest
from helpers import evaluate, findings
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

import posegauge as pg
from posegauge.evaluate.statistics import bounds, sequential
from posegauge.wording import percent


@given(st.integers(1, 5000), st.floats(0, 1))
def test_whole_trials_give_the_clopper_pearson_bound(trials, share):
    passed = round(share * trials)
    exact = beta.ppf(0.05, passed, trials - passed + 1) if passed else 0
    outcomes = bounds.tally(7.0 * (np.arange(trials) < passed), np.full(trials, 7.0))
    assert bounds.lower_bound(outcomes) == pytest.approx(exact, abs=2e-4 * min(1, 30 / trials))


def test_partial_trials_give_the_quantile_of_the_randomly_weighted_share():
    random = np.random.default_rng(0)
    sizes = random.integers(5, 11, 40).astype(float)
    successes, weights = random.binomial(sizes.astype(int), 0.9), random.exponential(size=(100_000, 41))
    shares = weights @ np.append(successes, 0) / (weights @ np.append(sizes, 10))
    assert bounds.lower_bound(bounds.tally(successes, sizes)) == pytest.approx(np.quantile(shares, 0.05), abs=1e-3)


def test_the_trials_of_a_fixed_sample_are_the_textbook_ones():
    is_proven = partial(bounds.proves, required=0.99)
    needed = [failed + bounds.perfect_trials_needed((((0, 1), failed),), is_proven) for failed in range(3)]
    assert needed == [299, 473, 628]


def whole_trials(count, failed):
    return ((0, 1), failed), ((1, 1), count - failed)


def chance_of_ever(decides, failure_rate, trials):
    """Exactly, for a user who looks after every trial: the chance of each count of failures is carried forward."""
    undecided, decided = np.zeros(120), 0.0
    undecided[0] = 1
    for count in range(1, trials + 1):
        undecided = np.convolve(undecided, [1 - failure_rate, failure_rate])[:-1]
        likely = np.flatnonzero(undecided > 1e-9)
        for end in (likely, likely[::-1]):
            for failed in end:
                if not decides(whole_trials(count, int(failed)), 0.99):
                    break
                decided += undecided[failed]
                undecided[failed] = 0
    return decided


@pytest.mark.parametrize("decides", [sequential.proves, sequential.refutes])
def test_looking_after_every_trial_keeps_the_doubt_at_5_percent(decides):
    assert 0.01 < chance_of_ever(decides, 0.01, 4000) <= 0.05


@pytest.mark.parametrize(("share", "trials"), [(1, 400), (0.998, 1500), (0.995, 4000), (0.991, 200_000)])
def test_any_better_cell_passes_in_the_end(share, trials):
    assert sequential.proves(whole_trials(trials, round((1 - share) * trials)), 0.99)


@given(st.integers(1, 3000), st.floats(0, 0.2), st.sampled_from([0.6, 0.9, 0.99, 0.999]))
def test_the_sequential_bounds_agree_with_the_test_and_enclose_the_share(trials, failure_rate, required):
    outcomes = whole_trials(trials, int(failure_rate * trials))
    lower, upper = sequential.lower_bound(outcomes), sequential.upper_bound(outcomes)
    assert lower <= bounds.share(outcomes) <= upper
    assert (lower >= required, upper < required) == (
        sequential.proves(outcomes, required),
        sequential.refutes(outcomes, required),
    )


def test_following_the_top_up_rarely_passes_a_cell_just_below_the_requirement():
    random, is_proven = np.random.default_rng(0), partial(sequential.proves, required=0.99)

    def passes():
        count = failed = 0
        while count < 5000 and (more := bounds.perfect_trials_needed(whole_trials(count, failed), is_proven)):
            count, failed = count + more, failed + int(random.binomial(more, 0.011))
        return is_proven(whole_trials(count, failed))

    assert np.mean([passes() for _ in range(200)]) <= 0.05


def provable(cell, basis="robot", **options):
    """With all that a pass needs from the user."""
    counts = {part.name: len(set(cell.labels.instances[cell.labels.parts == part.name])) for part in cell.parts}
    return evaluate(cell, basis, **{"expect": counts, "grasp": "taught", **options}).summary


@pytest.mark.parametrize("whole_frames", [0, 0.005, 0.0105])
def test_a_system_just_below_the_requirement_rarely_passes(whole_frames):
    random = np.random.default_rng(1)
    failures = random.binomial(10, (0.0105 - whole_frames) / (1 - whole_frames), (600, 700))
    failures[random.random(failures.shape) < whole_frames] = 10
    assert np.mean([bounds.lower_bound(bounds.tally(10 - run, np.full(700, 10))) >= 0.99 for run in failures]) <= 0.05


def test_a_fixed_sample_of_thirty_perfect_frames_proves_90_percent_and_offers_no_top_up():
    verdict = provable(pg.simulate_cell(), fixed_sample=True)["verdict"]
    assert (verdict["outcome"], verdict["frames_needed"]) == ("undecided", None)
    assert verdict["lower_bound"] == pytest.approx(0.905, abs=1e-3)
    assert "needs" not in " ".join(verdict["reasons"])
    assert provable(pg.simulate_cell())["verdict"]["frames_needed"] == 311


@pytest.mark.parametrize(
    ("basis", "frames", "options", "outcome"),
    [
        ("robot", 341, {}, "pass"),
        ("robot", 340, {}, "undecided"),
        ("robot", 299, {"fixed_sample": True}, "pass"),
        ("robot", 298, {"fixed_sample": True}, "undecided"),
        ("robot", 341, {"grasp": "cad"}, "consistent"),
        ("robot", 341, {"expect": {}}, "undecided"),
        ("labels", 341, {"grasp": "cad", "expect": {}}, "pass"),
        ("robot-fitted", 341, {}, "undecided"),
        ("carrier", 341, {}, "undecided"),
    ],
)
def test_only_enough_frames_and_a_full_error_pass(basis, frames, options, outcome):
    summary = provable(pg.simulate_cell(instances=3, frames=frames), basis, **options)
    assert {each["verdict"]["outcome"] for each in (summary, *summary["parts"].values())} == {outcome}


def test_labels_measure_the_bias_only_of_the_instances_that_they_cover():
    cell = pg.simulate_cell(instances=3, frames=341)
    first_frames = cell.labels.take(np.arange(12))
    assert provable(cell, labels=first_frames, grasp="cad", expect={})["verdict"]["outcome"] == "pass"
    summary = provable(cell, labels=first_frames.take(first_frames.parts != "clamp"), grasp="cad")
    outcomes = {name: part["verdict"]["outcome"] for name, part in summary["parts"].items()}
    assert outcomes == {"bracket": "pass", "bushing": "pass", "clamp": "consistent"}


def test_labels_that_are_copies_of_the_estimates_prove_nothing():
    cell = pg.simulate_cell(instances=1, frames=341)
    copies = pg.Labels(cell.estimates.frames, cell.estimates.parts, cell.estimates.camera_from_part)
    assert evaluate(cell, "labels", labels=copies).summary["verdict"]["outcome"] == "undecided"


@pytest.mark.parametrize("basis", ["robot", "robot-fitted", "carrier", "labels"])
def test_misses_fail_on_any_basis(basis):
    assert evaluate(pg.simulate_cell(faults=pg.Faults(miss_rate=0.1)), basis).summary["verdict"]["outcome"] == "fail"


def test_a_depth_bias_that_the_formula_would_pass_fails():
    summary = evaluate(pg.simulate_cell(faults=pg.Faults(camera_bias_mm=(0, 0, 3.5)), instances=3, frames=300)).summary
    assert summary["overall"]["paper_mvd_mm"]["mean"] < 1.5
    assert summary["verdict"]["outcome"] == "fail"


@pytest.mark.parametrize("faults", [pg.Faults(camera_bias_mm=(0, 0, 8)), pg.Faults(0, 0, camera_bias_mm=(0, 0, 8))])
def test_motion_that_hides_a_depth_bias_cannot_pass(faults):
    summary = provable(pg.simulate_cell(faults=faults, instances=3, frames=400, tilt_deg=0))
    assert (summary["verdict"]["outcome"], summary["is_lower_bound"]) == ("undecided", True)
    assert "missing_motion" in findings(summary)


def test_repeats_of_one_pose_are_one_trial():
    cell = pg.simulate_cell(instances=1)
    robot = pg.RobotLog(np.arange(300), np.repeat(cell.robot.base_from_gripper, 10, axis=0))
    estimates = pg.Estimates(np.arange(300), "bracket", np.repeat(cell.estimates.camera_from_part, 10, axis=0))
    verdict = pg.evaluate_poses(estimates, cell.parts, robot=robot, hand_eye=cell.hand_eye).summary["verdict"]
    assert (verdict["outcome"], verdict["trials"]) == ("undecided", 30)


def test_a_bound_just_short_of_the_requirement_does_not_read_as_meeting_it():
    assert [percent(share) for share in (0.99, 0.98999, 0.9899999, 0.90497)] == [
        "99 %",
        "98.999 %",
        "98.99999 %",
        "90.497 %",
    ]
