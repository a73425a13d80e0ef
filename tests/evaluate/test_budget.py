"""The error budget names the causes that are there, and its correction holds on a new run."""

import json
from dataclasses import replace

import numpy as np
import pytest

import posegauge as pg
from posegauge.evaluate import evaluation
from posegauge.evaluate.budget.checking import corrected
from posegauge.evaluate.run import Run
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import invert, length, make_poses, rotation_from_vector, step_between, transform
from posegauge.kinematics.arm import Arm, approach_directions, recover_arm
from posegauge.kinematics.error_terms import monomials
from posegauge.model.budget import Source
from posegauge.model.finding import Finding
from posegauge.simulate.parts import bracket

PART = bracket()
ARM = {"arm_error_mm": 0.4, "arm_error_deg": 0.03, "backlash_deg": 0.02}
FAULTS = {
    "hand_eye": {"hand_eye_error_mm": (1.5, -1, 0.5)},
    "scale": {"range_scale": 0.002},
    "warp": {"warp_mm": 1.5},
    "robot": ARM,
    "drift": {"warm_up_mm": (1, 0, 1.5)},
}


def cell_with(*causes, frames=40, instances=3, more=(), **options):
    faults = {name: size for cause in causes for name, size in FAULTS[cause].items()} | dict(more)
    return pg.simulate_cell(
        [PART], pg.Faults(**faults), frames=frames, instances=instances, with_joints=True, **options
    )


def evaluate(cell, camera_on_robot=False, **more):
    options = pg.Options(camera_on_robot=camera_on_robot, diagnose=False)
    return pg.evaluate_poses(cell.estimates, [PART], robot=cell.robot, hand_eye=cell.hand_eye, options=options, **more)


def named(result):
    return {source for source in Source if result.summary["budget"][source]["removes_mm"] > 0}


def kinds(result):
    return {finding["kind"] for finding in result.summary["findings"]}


def in_frames(cell, frames):
    is_kept = np.isin(cell.estimates.frames.astype(int), frames)
    return replace(cell, estimates=cell.estimates.take(is_kept), robot=cell.robot.take(np.array(frames)))


@pytest.mark.parametrize("causes", [(), *((cause,) for cause in FAULTS), ("hand_eye", "warp", "robot")])
def test_the_causes_that_are_there_are_named_and_no_other(causes):
    result = evaluate(cell_with(*causes))
    assert named(result) == set(causes)
    assert len(kinds(result) - {"causes_alike"}) == len(causes)
    floor = cell_with().true_errors().mean()
    assert result.summary["budget"]["remaining_mm"] == pytest.approx(floor, rel=0.15)


@pytest.mark.parametrize("labelled_frames", [40, 3])
@pytest.mark.parametrize(("bias_mm", "share"), [(0, 1), (2, 1), (4, 0), (15, 0)])
def test_the_forecast_keeps_the_part_bias_that_labels_show(labelled_frames, bias_mm, share):
    bias = {"part_bias_mm": (0, bias_mm, 0)}
    cell = cell_with("hand_eye", "scale", more=bias)
    result = evaluate(cell, labels=cell.labels.take(cell.labels.frames.astype(int) < labelled_frames))
    budget, left_mm = result.summary["budget"], cell_with(more=bias).true_errors().mean()
    assert budget["part_bias_mm"] == pytest.approx(bias_mm, abs=0.25)
    assert ("budget_partial" in kinds(result)) == (bias_mm > 0)
    for forecast in (budget["corrected"], budget["remedies"][-1]):
        assert (forecast["mvd_mm"], forecast["within_tolerance"]) == (pytest.approx(left_mm, abs=0.15), share)


def test_the_forecast_fails_an_instance_that_labels_show_to_be_always_flipped():
    cell = cell_with("hand_eye")
    flip, poses = make_poses(rotation_from_vector([np.pi, 0, 0])), cell.labels.camera_from_part.copy()
    poses[::3] = poses[::3] @ flip
    result = evaluate(cell, labels=cell.labels.with_poses(poses))
    assert result.summary["budget"]["corrected"]["within_tolerance"] == pytest.approx(2 / 3, abs=0.001)
    assert "budget_partial" in kinds(result)


def test_a_small_scale_beside_an_arms_error_is_named_or_doubted():
    doubted = 0
    for seed in range(3):
        result = evaluate(cell_with("hand_eye", "robot", seed=seed, more={"range_scale": 0.002}))
        is_doubted = "scale" in result.summary["budget"]["robot"]["looks_like"]
        assert is_doubted or "scale" in named(result)
        assert is_doubted == ("bar of known length" in str(result.summary["findings"]))
        doubted += is_doubted
    assert doubted


def test_without_joints_the_robots_share_is_a_bound_and_the_camera_is_not_blamed():
    cell = cell_with("robot", instances=6)
    result = evaluate(replace(cell, robot=pg.RobotLog(cell.robot.frames, cell.robot.base_from_gripper)))
    assert named(result) - {"hand_eye"} == {"robot"}
    assert result.summary["budget"]["robot"]["is_upper_bound"]
    assert result.correction is None or result.correction.arm is None


def test_a_slip_does_not_hide_a_drift():
    assert kinds(evaluate(cell_with("drift", instances=1, more={"slip_mm": (4, 0, 0)}))) >= {"slip", "drift"}


@pytest.mark.parametrize("seed", range(2))
def test_a_quick_warm_up_is_no_slip(seed):
    cell = cell_with(frames=60, seed=seed)
    warmth = -np.expm1(-cell.estimates.frames.astype(int) / 7)
    poses = make_poses(None, np.outer(warmth, (0.1, 0, 1.2))) @ cell.estimates.camera_from_part
    assert kinds(evaluate(replace(cell, estimates=cell.estimates.with_poses(poses)))) == {"drift"}


def test_a_slip_that_goes_with_the_drift_is_dropped(monkeypatch):
    guess = Finding("slip", "All parts seem to have moved.", {"size_mm": 1.5, "frame": "5"})
    monkeypatch.setattr(evaluation, "find_in_consistency", lambda *_: [guess])
    assert kinds(evaluate(cell_with("drift"))) == {"drift"}


def test_a_drift_in_a_short_run_is_not_taken_for_shared_noise():
    cells = [cell_with("scale", frames=16, seed=seed, more={"warm_up_mm": (0.6, 0, 0.6)}) for seed in range(3)]
    assert all(named(evaluate(cell)) == {"scale", "drift"} for cell in cells)


def test_without_joints_the_corrected_camera_takes_up_the_robots_steady_error():
    cell = cell_with("hand_eye", "robot", frames=100, instances=4)
    cell = replace(cell, robot=pg.RobotLog(cell.robot.frames, cell.robot.base_from_gripper))
    correction = evaluate(in_frames(cell, range(60))).correction
    assert correction.mount_from_true_camera == pytest.approx(correction.mount_from_camera, abs=0.01)


def test_one_pose_beyond_the_joint_ranges_does_not_stop_a_check():
    cell = cell_with("robot", frames=60)
    correction = evaluate(in_frames(cell, range(40))).correction
    later = in_frames(cell, range(40, 60))

    def checked(turned):
        angles = later.robot.columns["j6_deg"].astype(float) + 1080 * (np.arange(20) < turned)
        columns = dict(later.robot.columns) | {"j6_deg": angles.astype(str)}
        robot = pg.RobotLog(later.robot.frames, later.robot.base_from_gripper, columns=columns)
        return evaluate(replace(later, robot=robot), correction=correction)

    assert "joint ranges: 1 robot pose" in str(checked(1).summary["findings"])
    with pytest.raises(pg.InputError, match="5 of the robot's poses are far outside"):
        checked(5)


@pytest.mark.parametrize("camera_on_robot", [False, True])
def test_the_correction_holds_on_new_frames_and_cannot_pass_its_own(camera_on_robot):
    cell = cell_with("hand_eye", "scale", "robot", frames=100, camera_on_robot=camera_on_robot)
    first, second = in_frames(cell, range(60)), in_frames(cell, range(60, 100))
    fitted = evaluate(first, camera_on_robot)
    checked = evaluate(second, camera_on_robot, correction=fitted.correction)
    forecast = fitted.summary["budget"]["corrected"]["mvd_mm"]
    assert checked.summary["overall"]["mvd_mm"]["mean"] == pytest.approx(forecast, rel=0.15)
    assert "correction_fitted_here" not in kinds(checked)
    own = evaluate(in_frames(cell, range(20)), camera_on_robot, correction=fitted.correction)
    assert any("fitted on these" in text for text in own.summary["verdict"]["obstacles"])


@pytest.mark.parametrize("beside_mm", [(0, 0, 0), (30, -20, 10), (-120, 0, 60)])
def test_a_warp_is_corrected_at_the_point_of_the_part_that_feels_it(beside_mm):
    cell = cell_with(frames=100)
    poses = cell.estimates.camera_from_part
    anchor = PART.mesh.vertices.mean(axis=0) + beside_mm
    bowl = np.square(transform(poses, anchor)[:, :2] / 250).sum(axis=1)
    warped = replace(cell, estimates=cell.estimates.with_poses(make_poses(None, np.outer(bowl, (0, 0, 1))) @ poses))
    fitted = evaluate(in_frames(warped, range(60)))
    assert named(fitted) == {"warp"}
    assert length(fitted.correction.centres_mm[PART.name] - anchor) < 10
    checked = evaluate(in_frames(warped, range(60, 100)), correction=fitted.correction)
    floor = evaluate(in_frames(cell, range(60, 100)))
    assert checked.summary["overall"]["mvd_mm"]["mean"] < 1.1 * floor.summary["overall"]["mvd_mm"]["mean"]


def test_the_forecast_of_a_short_run_allows_for_what_it_missed():
    for seed in range(4):
        cell = cell_with("hand_eye", "scale", "robot", frames=50, seed=seed)
        fitted = evaluate(in_frames(cell, range(11)))
        checked = evaluate(in_frames(cell, range(11, 50)), correction=fitted.correction)
        most = fitted.summary["budget"]["corrected"]["mvd_mm_interval"][1]
        assert checked.summary["overall"]["mvd_mm"]["mean"] <= most


def test_an_estimate_that_the_correction_refuses_is_judged_with_the_best_hand_eye_transform():
    cell = cell_with("scale", frames=60, instances=1)
    correction = evaluate(in_frames(cell, range(40))).correction
    later = in_frames(cell, range(40, 60))
    poses = later.estimates.camera_from_part.copy()
    poses[0, 0, 3] += 5000
    run = Run(later.robot.frames, [PART], later.estimates.with_poses(poses), later.robot)
    checked = corrected(run, correction)[0]
    in_base = checked.hand_eye.mount_from_camera @ checked.estimates.camera_from_part[0]
    assert in_base == pytest.approx(correction.mount_from_camera @ poses[0])


def test_the_files_correct_estimates_and_targets(tmp_path):
    cell = cell_with("hand_eye", "warp", "robot", more={"noise_mm": 0.02, "noise_deg": 0.01})
    (tmp_path / "estimates.csv").write_bytes(estimates_csv(cell.estimates))
    (tmp_path / "robot.csv").write_bytes(robot_csv(cell.robot, "kuka"))
    (tmp_path / "hand_eye.csv").write_bytes(hand_eye_csv(cell.hand_eye))
    (tmp_path / "bracket.obj").write_text(
        "".join(f"v {x} {y} {z}\n" for x, y, z in PART.mesh.vertices)
        + "".join(f"f {a} {b} {c}\n" for a, b, c in PART.mesh.faces + 1)
    )
    paths = {name: tmp_path / f"{name}.csv" for name in ("robot", "hand_eye")}
    pg.evaluate_files(pg.CellFiles(tmp_path / "estimates.csv", parts=tmp_path, **paths), tmp_path / "out", report=False)
    correction = pg.read_correction(tmp_path / "out/correction.json")
    hand_eye = pg.read_hand_eye(tmp_path / "out/corrected_hand_eye_kuka.csv").mount_from_camera
    assert hand_eye == pytest.approx(correction.mount_from_camera, abs=1e-6)

    joints = np.array([cells.astype(float) for cells in cell.robot.columns.values()]).T
    logged, directions = cell.robot.base_from_gripper, approach_directions(joints)
    gripper = correction.true_gripper_pose(logged, joints, directions)
    assert correction.correct_target(gripper, joints, directions) == pytest.approx(logged, abs=0.02)
    in_base = hand_eye @ correction.correct_estimate(cell.estimates.camera_from_part, PART.name)
    held = (invert(gripper)[cell.estimates.frames.astype(int)] @ in_base)[:, :3, 3]
    same = held[length(held - held[0]) < 20]
    assert len(same) == 40
    assert same.std(axis=0).max() < 0.04

    with pytest.raises(pg.InputError, match="far outside"):
        correction.correct_estimate(make_poses(None, (0, 0, 4000)), PART.name)
    with pytest.raises(pg.InputError, match="far outside"):
        correction.correct_target(logged[0], joints[0] + [170, 0, 0, 0, 0, 0])
    data = json.loads((tmp_path / "out/correction.json").read_text())
    (tmp_path / "edited.json").write_text(json.dumps(data | {"volume_mm": [1, 2]}))
    with pytest.raises(pg.InputError, match="not as expected"):
        pg.read_correction(tmp_path / "edited.json")


@pytest.mark.parametrize(("joints", "sliding"), [(6, None), (7, None), (7, 6)])
def test_a_coupled_arm_is_recovered_in_any_base_and_tool(joints, sliding):
    random = np.random.default_rng(joints)
    base, tool = make_poses(rotation_from_vector(random.normal(size=(2, 3))), random.normal(0, 300, (2, 3)))
    coupling = np.eye(joints)
    coupling[2, 1], coupling[5, 4] = -1, 0.02
    axes = np.eye(3)[[2, 1, 1, 0, 1, 0, 2][:joints]]
    arm = Arm(axes @ base[:3, :3].T, random.normal(0, 400, (joints, 3)), tool, coupling, np.arange(joints) == sliding)
    angles = random.uniform(-2, 2, (40, joints))
    poses = arm.links(angles)[:, -1] @ arm.home
    found = recover_arm(angles[:20], poses[:20], arm.is_sliding)
    assert found.links(angles)[:, -1] @ found.home == pytest.approx(poses, abs=0.01)


def test_joints_that_do_not_fit_the_poses_are_not_used():
    cell = cell_with(frames=20)
    shuffled = {name: cells[::-1] for name, cells in cell.robot.columns.items()}
    result = evaluate(
        replace(cell, robot=pg.RobotLog(cell.robot.frames, cell.robot.base_from_gripper, columns=shuffled))
    )
    assert kinds(result) == {"joints_unused"}


def test_a_laser_tracker_shows_the_robot(data):
    folder = data / "robots/tracker_fanuc"
    files = pg.CellFiles(folder / "estimates.csv", parts=folder / "parts", robot=folder / "robot.csv")
    budget = pg.evaluate_files(files).summary["budget"]
    assert budget["remedies"][0]["source"] == "robot"
    assert budget["remaining_add_mm"] < 0.35


def test_a_correction_does_what_its_fit_did_where_the_motion_hides_the_scale(data, tmp_path):
    """The evaluation reads a scale error of 5 % here, which starts the budget 20 mm from the estimates."""
    folder = data / "robots/wrist_kuka_2"
    files = pg.CellFiles(folder / "estimates.csv", parts=folder / "parts", robot=folder / "robot.csv")
    options = pg.Options(camera_on_robot=True)
    budget = pg.evaluate_files(files, tmp_path, options=options, report=False).summary["budget"]
    checked = pg.evaluate_files(files, options=options, correction=tmp_path)
    assert checked.summary["budget"]["refitted_add_mm"] < budget["remaining_add_mm"]


@pytest.mark.parametrize("frames", [15, 30])
def test_the_margins_of_a_calibration_allow_for_the_arm(frames):
    held = []
    for seed in range(4):
        cell = cell_with("robot", frames=frames, instances=1, seed=seed)
        found = pg.calibrate_hand_eye(cell.estimates.camera_from_part, cell.robot.base_from_gripper)
        held.append(np.abs(step_between(found.mount_from_camera, cell.true_hand_eye, np.zeros(3))) <= found.margins)
    assert np.mean(held) >= 0.95


def test_a_plan_for_the_budget_fixes_a_warp_better():
    def variance(plan):
        places = plan.base_from_gripper[:, :3, 3] / 500
        terms = np.column_stack([np.ones(len(places)), places, monomials(places, 2)])
        return np.trace(np.linalg.inv(terms.T @ terms))

    assert variance(pg.plan_capture(for_budget=True)) < 0.7 * variance(pg.plan_capture())
