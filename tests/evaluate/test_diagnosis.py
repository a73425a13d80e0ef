"""Each mistake is refused with its cause, and the option that the message names cures it."""

import re

import numpy as np
import pytest
from helpers import findings, write_cell
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.tables.writing import csv_bytes, estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import interpolate, invert, make_poses, scale_translation
from posegauge.simulate import parts as shapes


def rewrite(folder, cell, sheet, change):
    if sheet == "robot":
        (folder / "robot.csv").write_bytes(
            robot_csv(pg.RobotLog(cell.robot.frames, change(cell.robot.base_from_gripper)))
        )
    elif sheet == "hand-eye":
        (folder / "hand_eye.csv").write_bytes(hand_eye_csv(change(cell.hand_eye[None])[0]))
    else:
        estimates = pg.Estimates(cell.estimates.frames, cell.estimates.parts, change(cell.estimates.camera_from_part))
        (folder / "estimates.csv").write_bytes(estimates_csv(estimates))


def in_metres(poses):
    return scale_translation(poses, 1e-3)


def scalar_first(poses):
    quaternions = Rotation.from_matrix(poses[:, :3, :3]).as_quat(scalar_first=True)
    return make_poses(Rotation.from_quat(quaternions).as_matrix(), poses[:, :3, 3])


MISTAKES = {
    "inverted robot": ("robot", invert, "--invert robot"),
    "inverted estimates": ("estimates", invert, "--invert estimates"),
    "inverted hand-eye": ("hand-eye", invert, "--invert hand-eye"),
    "robot in metres": ("robot", in_metres, "--units robot=m"),
    "estimates in metres": ("estimates", in_metres, "--units estimates=m"),
    "hand-eye in metres": ("hand-eye", in_metres, "--units hand-eye=m"),
    "robot quaternion": ("robot", scalar_first, "--quaternion robot=wxyz"),
    "estimates quaternion": ("estimates", scalar_first, "--quaternion estimates=wxyz"),
    "hand-eye quaternion": ("hand-eye", scalar_first, "--quaternion hand-eye=wxyz"),
    "late frames": ("robot", lambda poses: np.roll(poses, 1, axis=0), "--frame-offset 1"),
    "early frames": ("robot", lambda poses: np.roll(poses, -1, axis=0), "--frame-offset -1"),
}
FAULTS = pg.Faults(0.5, 0.4, miss_rate=0.1, outlier_rate=0.1)


@pytest.fixture(params=[(6, False, True), (6, True, False), (1, True, True), (1, False, False)], ids=str)
def setup(request, tmp_path):
    instances, on_robot, has_hand_eye = request.param
    cell = pg.simulate_cell(faults=FAULTS, instances=instances, camera_on_robot=on_robot)
    words = write_cell(cell, tmp_path)[: None if has_hand_eye else -2]
    return cell, ["evaluate", *words, "--no-report", *["--camera-on-robot"] * on_robot]


def assert_cured(outcome):
    assert outcome.summary["overall"]["mvd_mm"]["mean"] < 1.4
    assert outcome.summary["overall"]["recall"] > 0.6


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_its_option_cures_it(setup, tmp_path, command, name):
    (cell, words), (sheet, change, option) = setup, MISTAKES[name]
    rewrite(tmp_path, cell, sheet, change)
    if sheet == "hand-eye" and "--hand-eye" not in words:
        return assert_cured(command(*words))
    command(*words).assert_refused(option)
    return assert_cured(command(*words, *option.split()))


def test_the_other_mount_is_named_beside_the_inversion_that_fits_as_well(setup, command):
    _, words = setup
    other = words[:-1] if words[-1] == "--camera-on-robot" else [*words, "--camera-on-robot"]
    command(*other).assert_refused("other camera mount", "--camera-on-robot", "--invert robot")
    assert command(*other, "--no-diagnose").summary["verdict"]["outcome"] == "fail"


@pytest.mark.parametrize(
    ("written", "assumed", "cause"),
    [
        ("ur", "fanuc", "rotation vector"),
        ("fanuc", "kuka", "angle order"),
        ("staubli", "yaskawa", "angle order"),
        ("kuka", "doosan", "angle order"),
    ],
)
def test_angles_in_another_form(setup, tmp_path, command, written, assumed, cause):
    cell, words = setup
    lines = robot_csv(cell.robot, written).decode().splitlines()[1:]
    (tmp_path / "robot.csv").write_text("\n".join(lines))
    outcome = command(*words, "--robot-format", assumed, *["--units", "m"] * (written == "ur"))
    outcome.assert_refused(cause, f"--robot-format {written}")
    option = re.search(rf"(--robot-format {written}.*) \(misfit", outcome.err)[1]
    assert_cured(command(*words, *option.split()))


def test_every_file_in_metres_is_no_perfect_score(setup, tmp_path, command):
    cell, words = setup
    for sheet in ("robot", "estimates", "hand-eye"):
        rewrite(tmp_path, cell, sheet, in_metres)
    command(*words).assert_refused("metres", "--units estimates=m --units robot=m")


@pytest.mark.parametrize("reference", [[], ["--truth", "truth.csv"]])
@pytest.mark.parametrize("name", ["estimates in metres", "estimates quaternion", "inverted estimates"])
def test_mistakes_without_a_robot_log(tmp_path, command, monkeypatch, name, reference):
    cell, (sheet, change, option) = pg.simulate_cell(faults=FAULTS), MISTAKES[name]
    words = write_cell(cell, tmp_path)[:3]
    monkeypatch.chdir(tmp_path)
    rewrite(tmp_path, cell, sheet, change)
    command("evaluate", *words, *reference).assert_refused(option)


@pytest.mark.parametrize(("unit", "factor"), [("m", 1000), ("in", 25.4)])
def test_a_mesh_in_another_unit(tmp_path, command, unit, factor):
    cell = pg.simulate_cell(faults=FAULTS)
    words, mesh = ["evaluate", *write_cell(cell, tmp_path), "--no-report"], cell.parts[0].mesh
    (tmp_path / "parts/bracket.stl").write_bytes(stl_bytes(pg.Mesh(mesh.vertices / factor, mesh.faces)))
    command(*words).assert_refused("bracket.stl", f"--part-units {unit}")
    assert command(*words, "--part-units", f"bracket={unit}").summary["parts"]["bracket"][
        "diameter_mm"
    ] == pytest.approx(mesh.diameter)
    command(*words, "--part-units", "m").assert_refused("implausible")


def test_frames_that_count_from_one_against_a_log_that_counts_from_zero(tmp_path, command):
    cell = pg.simulate_cell(faults=FAULTS)
    words = ["evaluate", *write_cell(cell, tmp_path), "--no-report"]
    (tmp_path / "estimates.csv").write_bytes(
        estimates_csv(cell.estimates.at_frames(cell.estimates.frames.astype(int) + 1))
    )
    command(*words).assert_refused("frame 30", "--frame-offset -1")
    assert_cured(command(*words, "--frame-offset", -1))


@pytest.mark.parametrize("is_converted", [False, True])
def test_the_real_ur5_log_read_as_roll_pitch_yaw(data, tmp_path, command, is_converted):
    folder = data / "robots/fixed_ur5_basler"
    logged = re.findall(r"Pose_of_robot: +\[(.*?)\]", (folder / "original/Result_calib.txt").read_text(), re.DOTALL)
    numbers, frames = np.array([line.split() for line in logged], float)[:39], np.arange(1, 40)
    names = ["x_m", "y_m", "z_m", "roll_rad", "pitch_rad", "yaw_rad"]
    content = csv_bytes({"frame": frames, **dict(zip(names, numbers.T, strict=True))})
    if is_converted:
        content = robot_csv(
            pg.RobotLog(
                frames, make_poses(Rotation.from_euler("xyz", numbers[:, 3:]).as_matrix(), 1000 * numbers[:, :3])
            )
        )
    (tmp_path / "robot.csv").write_bytes(content)
    words = [
        "evaluate",
        folder / "estimates.csv",
        "--parts",
        folder / "parts",
        "--robot",
        tmp_path / "robot.csv",
        "--no-report",
    ]
    command(*words).assert_refused("rotation vector", "--robot-format ur")
    if not is_converted:
        assert command(*words, "--robot-format", "ur").summary["overall"]["add_mm"]["mean"] == pytest.approx(
            2.16, abs=0.01
        )


@pytest.mark.parametrize(
    ("make", "offset"),
    [
        (shapes.bracket, 0),
        (shapes.bracket, 0.083),
        (shapes.clamp, -1.3),
        (shapes.bracket, 3600.25),
        (shapes.bushing, 0.04),
    ],
)
def test_a_clock_offset_is_fitted(make, offset):
    cell = pg.simulate_cell([make()], instances=1, frames=12)
    stops, held = (
        cell.robot.base_from_gripper,
        invert(cell.robot.base_from_gripper[0]) @ cell.hand_eye @ cell.labels.camera_from_part[0],
    )

    def robot_at(times):
        leg, share = np.divmod(times / 4, 1)
        return interpolate(stops[leg.astype(int)], stops[leg.astype(int) + 1], (1 - np.cos(np.pi * share)) / 2)

    logged, shot = np.arange(0, 43.9, 0.008), np.arange(1, 43, 0.21)
    noise = make_poses(None, np.random.default_rng(0).normal(0, 0.2, (len(shot), 3)))
    estimates = pg.Estimates(
        None, cell.parts[0].name, noise @ invert(cell.hand_eye) @ robot_at(shot) @ held, times=shot - offset
    )
    summary = pg.evaluate_poses(
        estimates, cell.parts, robot=pg.RobotLog(None, robot_at(logged), times=logged), hand_eye=cell.hand_eye
    ).summary
    assert findings(summary)["clock_offset"]["seconds"] == pytest.approx(offset, abs=5e-4)
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(0.32, abs=0.03)
