import numpy as np
import pytest
from helpers import evaluate, findings
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

import posegauge as pg
from posegauge.evaluate import bounds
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


def test_the_trials_needed_are_the_textbook_ones():
    assert [failed + bounds.perfect_trials_needed((((0, 1), failed),), 0.99) for failed in range(3)] == [299, 473, 628]


@pytest.mark.parametrize("whole_frames", [0, 0.005, 0.0105])
def test_a_system_just_below_the_requirement_rarely_passes(whole_frames):
    random = np.random.default_rng(1)
    failures = random.binomial(10, (0.0105 - whole_frames) / (1 - whole_frames), (600, 700))
    failures[random.random(failures.shape) < whole_frames] = 10
    assert np.mean([bounds.lower_bound(bounds.tally(10 - run, np.full(700, 10))) >= 0.99 for run in failures]) <= 0.05


def test_thirty_perfect_frames_prove_90_percent():
    verdict = evaluate(pg.simulate_cell()).summary["verdict"]
    assert (verdict["outcome"], verdict["frames_needed"]) == ("undecided", 269)
    assert verdict["lower_bound"] == pytest.approx(0.905, abs=1e-3)


@pytest.mark.parametrize(
    ("basis", "frames", "outcome"),
    [
        ("robot", 299, "pass"),
        ("robot", 298, "undecided"),
        ("labels", 299, "pass"),
        ("robot-fitted", 299, "undecided"),
        ("carrier", 299, "undecided"),
    ],
)
def test_only_enough_frames_and_a_full_error_pass(basis, frames, outcome):
    assert evaluate(pg.simulate_cell(instances=3, frames=frames), basis).summary["verdict"]["outcome"] == outcome


@pytest.mark.parametrize("basis", ["robot", "robot-fitted", "carrier", "labels"])
def test_misses_fail_on_any_basis(basis):
    assert evaluate(pg.simulate_cell(faults=pg.Faults(miss_rate=0.1)), basis).summary["verdict"]["outcome"] == "fail"


def test_a_depth_bias_that_the_formula_would_pass_fails():
    summary = evaluate(pg.simulate_cell(faults=pg.Faults(camera_bias_mm=(0, 0, 3.5)), instances=3, frames=300)).summary
    assert summary["overall"]["paper_mvd_mm"]["mean"] < 1.5
    assert summary["verdict"]["outcome"] == "fail"


@pytest.mark.parametrize("faults", [pg.Faults(camera_bias_mm=(0, 0, 8)), pg.Faults(0, 0, camera_bias_mm=(0, 0, 8))])
def test_motion_that_hides_a_depth_bias_cannot_pass(faults):
    summary = evaluate(pg.simulate_cell(faults=faults, instances=3, frames=300, tilt_deg=0)).summary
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
