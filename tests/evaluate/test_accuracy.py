"""Each way in which the paper's formula misleads, against simulated truth."""

import numpy as np
import pytest
from helpers import evaluate, findings

import posegauge as pg
from posegauge.geometry.poses import invert, length, make_poses, rotation_from_vector
from posegauge.simulate import parts as shapes


def gaps_to_truth(**cell_options):
    gaps = []
    for seed in range(20):
        cell = pg.simulate_cell(seed=seed, **cell_options)
        overall = evaluate(cell).summary["overall"]
        gaps.append([overall[name]["mean"] - cell.true_errors().mean() for name in ("mvd_mm", "paper_mvd_mm")])
    return np.abs(gaps).mean(axis=0)


@pytest.mark.parametrize(
    ("options", "factor"),
    [
        ({"faults": pg.Faults(0.8, 0.8), "frames": 5}, 2),
        ({"faults": pg.Faults(camera_bias_mm=(0, 0, 2))}, 2),
        ({"faults": pg.Faults(range_scale=0.002)}, 2),
        ({}, 1),
    ],
)
def test_the_estimate_is_closer_to_the_truth_than_the_formula(options, factor):
    ours, paper = gaps_to_truth(**options)
    assert ours < min(0.13, paper / factor)


def test_the_papers_figure_is_the_papers_formula():
    cell = pg.simulate_cell([shapes.bracket()], pg.Faults(camera_bias_mm=(0, 0, 2)), instances=1)
    moved, poses = invert(cell.hand_eye) @ cell.robot.base_from_gripper, cell.estimates.camera_from_part
    expected = pg.mvd(cell.parts[0].mesh, poses, moved @ pg.frechet_mean(invert(moved) @ poses)).mean()
    assert evaluate(cell).summary["overall"]["paper_mvd_mm"]["mean"] == pytest.approx(expected)


@pytest.mark.parametrize("basis", ["robot", "robot-fitted", "carrier", "labels"])
@pytest.mark.parametrize(
    ("make", "turn"), [(shapes.clamp, -np.pi / 2), (shapes.capsule, np.pi / 2), (shapes.nut, np.pi)]
)
def test_symmetric_parts_read_right_face_down_and_lying_flat(make, turn, basis):
    cell = pg.simulate_cell([make()], resting=rotation_from_vector([turn, 0, 0]))
    summary = evaluate(cell, basis).summary
    assert summary["basis"] == basis
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), rel=0.05)


def test_the_reference_converges_as_the_inverse_square_root_of_the_frames():
    def error(frames):
        errors = []
        for seed in range(6):
            cell = pg.simulate_cell([shapes.bracket()], pg.Faults(0.8, 0.5), frames=frames, seed=seed)
            made = pg.make_labels(cell.estimates, cell.parts, robot=cell.robot, hand_eye=cell.hand_eye).labels
            errors.append(
                pg.mvd(cell.parts[0].mesh, made.camera_from_part[:10, None], cell.labels.camera_from_part[:10]).min(
                    axis=1
                )
            )
        return np.mean(errors)

    counts = [6, 24, 96]
    assert np.polyfit(np.log(counts), np.log([error(count) for count in counts]), 1)[0] == pytest.approx(-0.5, abs=0.07)


@pytest.mark.parametrize("on_robot", [False, True])
def test_a_hand_eye_error_is_in_the_error_but_not_in_the_scatter_or_the_recall(on_robot):
    cell = pg.simulate_cell(faults=pg.Faults(hand_eye_error_mm=(12, 0, 0)), camera_on_robot=on_robot)
    summary = evaluate(cell, camera_on_robot=on_robot).summary
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(12, abs=0.2)
    assert summary["overall"]["scatter_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), rel=0.03)
    assert (summary["overall"]["recall"], summary["verdict"]["outcome"]) == (1, "fail")
    assert [name for name, entry in summary["correction"].items() if entry["significant"]] == ["x_mm"]
    assert summary["correction"]["x_mm"]["value"] == pytest.approx(12, abs=2 * summary["correction"]["x_mm"]["margin"])
    assert length(np.array(summary["fitted_hand_eye"])[:3, 3] - cell.true_hand_eye[:3, 3]) < 0.3


def test_a_part_frame_bias_is_invisible_until_a_few_labels_anchor_it():
    cell = pg.simulate_cell([shapes.bracket()], pg.Faults(part_bias_mm=(2, 0, 0)))
    blind = evaluate(cell).summary
    assert blind["overall"]["mvd_mm"]["mean"] < 0.4
    assert "part's frame is invisible" in blind["verdict"]["blind_spots"][0]
    assert [blind["revealed"][axis] for axis in "xyz"] == pytest.approx([1, 1, 0.35], abs=0.07)
    anchored = evaluate(cell, labels=cell.labels.take(np.arange(20))).summary
    assert (anchored["basis"], anchored["beside"]["basis"], anchored["beside"]["frames"]) == ("robot", "labels", 2)
    assert anchored["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), rel=0.03)


def test_a_few_labels_expose_an_estimator_that_is_always_flipped():
    cell = pg.simulate_cell([shapes.bracket()])
    flipped = pg.Estimates(
        cell.estimates.frames, "bracket", cell.estimates.camera_from_part @ make_poses(np.diag([1, -1, -1]))
    )
    assert evaluate(cell, estimates=flipped).summary["overall"]["recall"] == 1
    assert evaluate(cell, estimates=flipped, labels=cell.labels.take(np.arange(10))).summary["overall"]["recall"] == 0


def test_flips_do_not_move_the_reference():
    cell = pg.simulate_cell([shapes.bracket()], pg.Faults(flip_rate=0.15))
    errors, overall = cell.true_errors(), evaluate(cell).summary["overall"]
    assert overall["mvd_mm"]["mean"] == pytest.approx(errors[errors < 10].mean(), rel=0.02)
    assert overall["recall"] == pytest.approx((errors < 10).mean())
    assert overall["all_mvd_mm"]["p99"] == pytest.approx(np.quantile(errors, 0.99), rel=0.01)


def test_robot_error_is_inside_the_figure_and_is_not_taken_for_a_bias():
    summary = evaluate(pg.simulate_cell(faults=pg.Faults(0.01, 0.01, robot_noise_mm=0.5), frames=100)).summary
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(0.5 * np.sqrt(8 / np.pi), rel=0.1)
    assert not any(entry["significant"] for entry in summary["correction"].values())


def test_full_labels_are_the_basis_with_robot_consistency_beside_them():
    cell = pg.simulate_cell(faults=pg.Faults(miss_rate=0.1))
    summary = evaluate(cell, labels=cell.labels).summary
    assert (summary["basis"], summary["beside"]["basis"]) == ("labels", "robot")
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean())
    assert summary["overall"]["scatter_mm"] == summary["beside"]["overall"]["scatter_mm"]
    assert summary["overall"]["recall"] == summary["beside"]["overall"]["recall"] == len(cell.estimates) / 300


@pytest.mark.parametrize(
    ("faults", "kinds"),
    [
        (pg.Faults(), set()),
        (pg.Faults(range_scale=0.01), {"range_scale"}),
        (pg.Faults(slip_mm=(2, 0, 0)), {"slip"}),
        (pg.Faults(slip_mm=(0, 20, 0)), {"slip"}),
        (pg.Faults(drift_mm=(1, 0, 1.5)), {"drift"}),
    ],
)
def test_scale_slip_and_drift_are_findings(faults, kinds):
    found = findings(evaluate(pg.simulate_cell(faults=faults), "robot-fitted").summary)
    assert set(found) == kinds
    if "slip" in kinds:
        assert (found["slip"]["frame"], found["slip"]["size_mm"]) == ("15", pytest.approx(max(faults.slip_mm), abs=0.3))
    if "range_scale" in kinds:
        assert found["range_scale"]["percent"] == pytest.approx(1, abs=0.02)


def test_a_short_run_seldom_shows_a_slip_by_chance():
    summaries = [evaluate(pg.simulate_cell(frames=12, seed=seed)).summary for seed in range(30)]
    assert sum(bool({"slip", "drift"} & set(findings(each))) for each in summaries) <= 1


def test_a_short_run_mostly_shows_a_slip_of_a_millimetre():
    cells = [pg.simulate_cell(frames=12, faults=pg.Faults(slip_mm=(1, 0, 0)), seed=seed) for seed in range(20)]
    assert sum("slip" in findings(evaluate(cell).summary) for cell in cells) >= 14
