from dataclasses import replace

import numpy as np
import pytest
from helpers import evaluate

import posegauge as pg
from posegauge.geometry.poses import make_poses


def compare(first, second, **options):
    return pg.compare_results({"a": first, "b": second}, **options)["comparisons"]["b"]


def jittered(cell, millimetres, seed):
    noise = make_poses(None, np.random.default_rng(seed).normal(0, millimetres, (len(cell.estimates), 3)))
    return evaluate(
        cell,
        estimates=pg.Estimates(cell.estimates.frames, cell.estimates.parts, noise @ cell.estimates.camera_from_part),
    )


def test_equal_estimators_rarely_differ():
    cell = pg.simulate_cell(faults=pg.Faults(0, 0.2), instances=6)
    outcomes = [compare(jittered(cell, 0.4, seed), jittered(cell, 0.4, seed + 100))["outcome"] for seed in range(20)]
    assert outcomes.count("no detectable difference") >= 18


def test_pairing_sees_a_difference_that_hard_frames_would_hide():
    cell = pg.simulate_cell(faults=pg.Faults(robot_noise_mm=0.5))
    first, second = evaluate(cell), jittered(cell, 0.25, 0)
    paired = compare(first, second)
    assert (paired["outcome"], paired["is_paired"], compare(second, first)["outcome"]) == ("worse", True, "better")
    assert compare(first, second, margin_mm=0.2)["outcome"] == "no detectable difference"
    renamed = pg.Result(second.summary, second.errors.with_columns(frame="later " + second.errors["frame"]))
    assert (compare(first, renamed)["outcome"], compare(first, renamed)["is_paired"]) == (
        "no detectable difference",
        False,
    )


def test_overlooking_a_part_is_a_regression():
    cell = pg.simulate_cell()
    found = compare(evaluate(cell), evaluate(cell, estimates=cell.estimates.take(cell.estimates.parts != "clamp")))
    assert found["overall"]["within_tolerance"]["difference"] == pytest.approx(-0.3)
    assert found["parts"]["clamp"]["within_tolerance"]["outcome"] == "worse"


def test_a_lower_bound_is_not_held_against_a_full_error():
    cell = pg.simulate_cell(faults=pg.Faults(camera_bias_mm=(0, 0, 2)))
    summary = pg.compare_results({"a": evaluate(cell), "b": evaluate(cell, "robot-fitted")})
    assert (summary["error"], summary["comparisons"]["b"]["outcome"]) == ("scatter_mm", "no detectable difference")
    with pytest.raises(pg.InputError, match="lower bound"):
        compare(evaluate(cell, "labels"), evaluate(cell, "carrier"))


def test_a_collision_fails_the_regression_check(tmp_path, command):
    before, after = tmp_path / "before", tmp_path / "after"
    pg.save_result(evaluate(pg.simulate_cell()), before)
    pg.save_result(evaluate(pg.simulate_cell(faults=pg.Faults(hand_eye_error_deg=(0.03, 0, 0)))), after)
    assert command("compare", before, after, "--fail-on-regression").status == 1
    assert command("compare", before, after).summary["regression"]
    same = command("compare", before, before, "--fail-on-regression")
    assert (same.status, "no detectable difference" in same.out) == (0, True)
    command("compare", before).assert_refused("two or more")
    command("compare", before, tmp_path / "nowhere").assert_refused("nowhere")
    (after / "errors.parquet").write_bytes((before / "errors.parquet").read_bytes())
    command("compare", before, after).assert_refused("errors.parquet")


def halves(cell, basis, change=lambda estimates: estimates):
    """Two runs of one carrier on different plans. The second one's estimates are changed."""
    is_late = cell.estimates.frames.astype(int) >= 30
    for estimates, rows in (
        (cell.estimates.take(~is_late), range(30)),
        (change(cell.estimates.take(is_late)), range(30, 60)),
    ):
        yield evaluate(replace(cell, robot=cell.robot.take(np.array(rows))), basis, estimates)


@pytest.mark.parametrize("basis", ["robot", "carrier"])
@pytest.mark.parametrize(("bias", "outcome"), [(0, "no detectable difference"), (5, "changed")])
def test_a_new_bias_in_the_part_shows_on_another_plan(basis, bias, outcome):
    def biased(estimates):
        poses = estimates.camera_from_part @ make_poses(None, (bias, 0, 0))
        return pg.Estimates(estimates.frames, estimates.parts, poses)

    found = compare(*halves(pg.simulate_cell(instances=6, frames=60), basis, biased))
    assert (found["outcome"], found["is_paired"]) == (outcome, False)


def test_overlooking_a_part_on_another_plan_is_a_change():
    runs = halves(pg.simulate_cell(frames=60), "robot", lambda estimates: estimates.take(estimates.parts != "clamp"))
    assert compare(*runs)["outcome"] == "changed"


@pytest.mark.parametrize("basis", ["robot", "carrier"])
def test_parts_that_are_laid_out_anew_are_no_change_and_prove_no_improvement(basis):
    noisy, fine = (
        evaluate(pg.simulate_cell(faults=pg.Faults(noise), seed=seed), basis) for seed, noise in enumerate((0.5, 0.2))
    )
    assert (compare(noisy, fine)["outcome"], compare(fine, noisy)["outcome"]) == ("no detectable difference", "worse")


def test_a_constant_flip_about_a_distant_origin_is_a_change():
    cell, flip = (
        pg.simulate_cell([pg.simulate_cell().parts[0]], instances=3),
        make_poses(np.diag([1, -1, -1]), (0, 20, 0)),
    )
    flipped = pg.Estimates(cell.estimates.frames, "bracket", cell.estimates.camera_from_part @ flip)
    assert compare(evaluate(cell), evaluate(cell, estimates=flipped))["outcome"] == "changed"
