import json

import numpy as np
import polars as pl
import pytest
from helpers import evaluate, write_cell

import posegauge as pg
from posegauge.geometry.poses import invert, length, make_poses, transform
from posegauge.model.pose_formats import POSE_FORMATS
from posegauge.simulate import parts as shapes


@pytest.mark.parametrize("name", POSE_FORMATS)
def test_a_plan_reads_back_in_every_vendors_format(command, name):
    done = command("plan", "--robot-format", name, "--centre", 600, -100, 400)
    log = pg.read_robot_log(next(done.folder.glob("poses.*")), pg.Convention(name))
    assert log.base_from_gripper == pytest.approx(
        pg.plan_capture(pg.WorkVolume((600, -100, 400))).base_from_gripper, abs=1e-5
    )
    assert "Reach and collisions are not checked" in done.out


def test_the_default_plan_is_the_papers_motion():
    plan = pg.plan_capture()
    poses = plan.base_from_gripper
    assert (len(poses), plan.frames_needed) == (30, {0: 341, 1: 702, 2: 913})
    assert pg.plan_capture(fixed_sample=True).frames_needed == {0: 299, 1: 473, 2: 628}
    assert np.all(np.abs(poses[:, :3, 3]) <= (500, 500, 250))
    assert 29 < np.degrees(np.arccos(poses[:, 2, 2])).max() <= 30
    assert np.diff(np.sort(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]))).max() < np.radians(25)
    assert plan.revealed["z"] > evaluate(pg.simulate_cell()).summary["revealed"]["z"]


@pytest.mark.parametrize("on_robot", [False, True])
def test_the_revealed_share_is_what_the_papers_formula_then_reads(on_robot):
    plan = pg.plan_capture(pg.WorkVolume(reach_mm=1750 * on_robot), camera_on_robot=on_robot)
    robot, part = plan.base_from_gripper, shapes.bracket()
    hand_eye = np.eye(4) if on_robot else make_poses(np.diag([1.0, -1, -1]), (0, 0, 1750))
    truth = invert(hand_eye) @ (invert(robot) if on_robot else robot)
    for name, bias in {
        "x": (1, 0, 0),
        "z": (0, 0, 1),
        "range_scale": truth[:, :3, 3] / length(truth[:, :3, 3]).mean(),
    }.items():
        estimates = pg.Estimates(range(30), "bracket", make_poses(None, bias) @ truth)
        options = pg.Options(camera_on_robot=on_robot)
        overall = pg.evaluate_poses(
            estimates, [part], robot=pg.RobotLog(range(30), robot), hand_eye=hand_eye, options=options
        ).summary["overall"]
        assert overall["paper_mvd_mm"]["mean"] == pytest.approx(plan.revealed[name], abs=1e-3)


def test_an_impossible_plan_is_refused(command):
    command("plan", "--poses", 10**9).assert_refused("10,000")
    command("plan", "--tilt", "nan").assert_refused("tilt")


@pytest.mark.parametrize("kept", [None, -2, 3])
def test_labels_cover_every_frame_and_lie_within_their_uncertainty(tmp_path, command, kept):
    cell = pg.simulate_cell([shapes.bracket()], pg.Faults(0.6, 0.4, miss_rate=0.15, flip_rate=0.05), instances=8)
    done = command("label", *write_cell(cell, tmp_path)[:kept])
    labels, table = pg.read_labels(done.folder / "labels.csv"), pl.read_csv(done.folder / "labels.csv")
    ours, truth = (each.camera_from_part[:, :3, 3].reshape(30, 8, 3) for each in (labels, cell.labels))
    errors = length(ours[:, :, None] - truth[:, None]).min(axis=2).ravel()
    assert np.mean(errors < table["uncertainty_mm"].to_numpy()) > 0.95
    assert table["uncertainty_mm"].median() < 4 * np.median(errors) < 2.5
    scene = json.loads((done.folder / "scene_gt.json").read_text())
    assert (len(scene), scene["3"][0]["obj_id"], done.summary["object_ids"]) == (30, 1, {"bracket": 1})
    assert scene["3"][0]["cam_t_m2c"] == pytest.approx(ours[3, 0])
    assert (
        command(
            "evaluate",
            tmp_path / "estimates.csv",
            "--parts",
            tmp_path / "parts",
            "--truth",
            done.folder / "labels.csv",
            "--no-report",
        ).summary["basis"]
        == "labels"
    )


def test_a_hand_eye_error_goes_into_the_labels_uncertainty():
    cell = pg.simulate_cell([shapes.bracket()], pg.Faults(hand_eye_error_mm=(0, 4, 0)), instances=1)
    made = pg.make_labels(cell.estimates, cell.parts, robot=cell.robot, hand_eye=cell.hand_eye)
    errors = length(transform(made.labels.camera_from_part - cell.labels.camera_from_part, np.zeros(3)))
    assert np.all((errors > 3.5) & (errors < made.uncertainty_mm))
