"""Good cells that look bad in some way, and figures that are easy to get wrong. The truth is the gauntlet's."""

from dataclasses import replace

import numpy as np
import pytest
from gauntlet import shapes
from gauntlet.cells import Cell, Labels, Stream, draw
from gauntlet.faults import Jumps, Misses, Noise, PartBias, Slip, Some
from gauntlet.files import write_case
from gauntlet.habits import Clutter, Finger
from gauntlet.product import input_words
from gauntlet.rigid import inverse, pose
from gauntlet.truth import judge
from known_cells import SLIGHT_NOISE, evaluate_case, evaluate_cell, wedges


def assert_passes_with_the_true_mean(found):
    true_mean = judge(found.case.run, is_scored=True).mean_mm
    low, high = found.overall["mvd_mm"]["mean_interval"]
    assert found.outcome == "pass"
    assert found.overall["within_tolerance"] == 1
    assert found.overall["mvd_mm"]["mean"] == pytest.approx(true_mean, rel=0.02)
    assert low <= true_mean <= high


def test_a_small_part_may_turn_by_over_ten_degrees(tmp_path):
    found = evaluate_cell(tmp_path, Cell(((shapes.wedge(5), 2),), (Noise(0.05, turn=4),), population=4000))
    assert judge(found.case.run, is_scored=True).of_pairs.max() < 1
    assert_passes_with_the_true_mean(found)
    assert found.overall["recall"] < 0.9  # The paper's gate stays.


def test_a_large_part_may_be_off_by_over_ten_millimetres(tmp_path):
    found = evaluate_cell(tmp_path, Cell(((shapes.wedge(1000), 1),), (Noise(6.85),), tolerance=40.0))
    assert found.case.mean_mm == pytest.approx(14.3, abs=0.1)
    assert_passes_with_the_true_mean(found)


@pytest.mark.parametrize("share", [0.003, 0.1])
def test_a_pose_within_a_wide_tolerance_is_not_called_failed(tmp_path, share):
    found = evaluate_cell(tmp_path, wedges(2, Jumps(Some(share, by="frame"), 14), tolerance=20.0, population=400))
    assert_passes_with_the_true_mean(found)
    assert found.summary["verdict"]["failures"] == 0
    assert "as failed" not in found.printed


@pytest.mark.parametrize("has_odd_cad_frames", [False, True])
def test_a_discs_facets_are_no_error(tmp_path, has_odd_cad_frames):
    parts = ((shapes.disc(300, facets=24), 1),)
    found = evaluate_cell(
        tmp_path, Cell(parts, (Noise(0.205),), has_odd_cad_frames=has_odd_cad_frames, population=4000)
    )
    assert found.case.mean_mm == pytest.approx(0.4, abs=0.01)
    assert_passes_with_the_true_mean(found)


def test_three_false_detections_on_the_gripper_are_no_part(tmp_path, command):
    cell = wedges(4, habits=(Finger(3),))
    assert_passes_with_the_true_mean(evaluate_cell(tmp_path, cell))
    uncounted = evaluate_cell(tmp_path, replace(cell, has_counts=False))
    assert uncounted.outcome == "undecided"
    assert (uncounted.overall["instances"], uncounted.overall["within_tolerance"]) == (4, 1)
    labelled = command("label", *input_words(uncounted.case, uncounted.folder))
    assert (labelled.folder / "labels.csv").read_text().count(cell.names[0]) == 4 * cell.poses


@pytest.mark.parametrize(
    ("per_frame", "has_robot_log", "has_counts"), [(30, False, True), (30, False, False), (400, True, False)]
)
def test_low_scored_false_poses_cost_no_recall(tmp_path, per_frame, has_robot_log, has_counts):
    parts = tuple((shapes.wedge(size), 3) for size in (60, 80, 100))
    faults = SLIGHT_NOISE, Misses(Some(0.025))
    cell = Cell(parts, faults, poses=40, population=40, has_robot_log=has_robot_log, has_counts=has_counts)
    found = evaluate_cell(tmp_path, replace(cell, habits=(Clutter(per_frame),)))
    assert found.overall["instances"] == 9
    assert found.overall["recall"] == pytest.approx(0.975)
    assert found.overall["within_tolerance"] == pytest.approx(0.975)
    assert found.overall["mvd_mm"]["mean"] == pytest.approx(found.case.mean_mm, rel=0.1)


@pytest.mark.parametrize("camera_on_robot", [False, True])
def test_a_stop_at_home_is_no_miss(tmp_path, camera_on_robot):
    cell = wedges(2, stream=Stream(home_every=20), camera_on_robot=camera_on_robot)
    assert_passes_with_the_true_mean(evaluate_cell(tmp_path, cell))


def test_the_noise_of_one_label_is_in_the_interval(tmp_path):
    cell = wedges(1, noise=Noise(0.27), labels=Labels(1, noise_mm=0.5), grasp="cad")
    runs = [evaluate_cell(tmp_path, cell, seed) for seed in range(10)]
    assert runs[0].case.mean_mm == pytest.approx(0.56, abs=0.02)
    assert sum(run.holds_the_mean for run in runs) >= 9
    assert "fail" not in [run.outcome for run in runs]


def test_a_constant_flip_with_one_labelled_frame_fails_and_is_not_refused(tmp_path, command):
    case = draw(wedges(3, poses=60, labels=Labels()), 0)
    # In frame 0 the parts lie nearly flat under the camera. There a half turn looks like the other quaternion order.
    first = case.run.camera_from_part[0]
    remounted = inverse(first) @ pose(first[:, :3, 3], (3.1, 0.05, 0.05))
    case.run.camera_from_part @= remounted
    case.run.estimates.camera_from_part @= remounted[case.run.estimates.instance] @ shapes.HALF_TURN
    write_case(case, tmp_path)
    header_and_first_frame = (tmp_path / "truth.csv").read_text().splitlines(keepends=True)[:4]
    (tmp_path / "truth.csv").write_text("".join(header_and_first_frame))
    summary = command("evaluate", *input_words(case, tmp_path), "--no-report").summary
    assert (summary["verdict"]["outcome"], summary["overall"]["within_tolerance"]) == ("fail", 0)


def test_evaluate_finds_no_fault_in_a_calibration_of_the_same_real_data(data, command):
    folder = data / "robots/wrist_kuka_2"
    words = folder / "estimates.csv", "--robot", folder / "robot.csv", "--camera-on-robot", "--no-report"
    hand_eye = command("calibrate", *words).folder / "hand_eye.csv"
    summary = command("evaluate", *words, "--parts", folder / "parts", "--hand-eye", hand_eye).summary
    assert not any(summary["correction"][name]["significant"] for name in ("rx_deg", "ry_deg", "rz_deg"))
    assert "camera_frame_correction" not in [finding["kind"] for finding in summary["findings"]]


@pytest.fixture
def compare(tmp_path, command):
    """The exit status with --fail-on-regression, and the comparison of the second case with the first."""

    def run(*cases):
        results = [evaluate_case(tmp_path, case).folder / "result" for case in cases]
        done = command("compare", *results, "--fail-on-regression", "--no-report")
        [comparison] = done.summary["comparisons"].values()
        return done.status, comparison

    return run


def short_run(*faults, **changes):
    """Every such run has the same rig and the same plan."""
    return draw(wedges(2, *faults, poses=100, **changes), 0)


def test_compare_sees_a_bent_tool(compare):
    status, comparison = compare(short_run(), short_run(Slip((3, 0, 4), after=-1)))
    assert (status, comparison["outcome"]) == (1, "changed")


def test_a_steadier_update_that_is_off_in_the_part_is_not_better(compare):
    status, comparison = compare(short_run(), short_run(PartBias((3, 0, 4)), noise=Noise(0.1)))
    assert (status, comparison["outcome"]) == (1, "changed")


def test_a_steadier_update_that_is_right_is_better(compare):
    status, comparison = compare(short_run(), short_run(noise=Noise(0.1)))
    assert (status, comparison["outcome"], comparison["is_paired"]) == (0, "better", True)


def test_dropping_the_hardest_poses_is_not_better(compare):
    hardest = Some(0.15, by="tilt")
    _, comparison = compare(short_run(Jumps(hardest, 5)), short_run(Misses(hardest)))
    assert comparison["outcome"] != "better"
    assert comparison["overall"]["error_mm"]["outcome"] != "better"
    assert comparison["overall"]["within_tolerance"]["difference"] == pytest.approx(0, abs=1e-9)


def test_unrelated_plans_are_not_paired(compare):
    case = draw(wedges(2, poses=200), 0)
    status, comparison = compare(*(replace(case, run=case.run.take(half)) for half in np.arange(200).reshape(2, -1)))
    assert (status, comparison["outcome"], comparison["is_paired"]) == (0, "no detectable difference", False)
