import json

import cv2
import numpy as np
import pytest
from helpers import findings, write_cell

import posegauge as pg
from posegauge.calibrate.hand_eye import OPENCV_METHODS, PROBE, opencv_hand_eye
from posegauge.formats.tables.writing import robot_csv
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import invert, length, make_poses, rotation_from_vector, step_between, transform
from posegauge.simulate import parts as shapes

CAMERA = Camera(np.array([[800.0, 0, 405], [0, 802, 296], [0, 0, 1]]), 800, 600, np.array([-0.12, 0.08, 0, 0, 0]))
SECOND_FROM_FIRST = make_poses(rotation_from_vector([0.02, 0.2, 0.05]), (-120, 5, 20))


def target_cell(faults=None, **options):
    return pg.simulate_cell([shapes.bracket()], faults or pg.Faults(0.3, 0.2), instances=1, **options)


def calibrate(cell, **options):
    return pg.calibrate_hand_eye(cell.estimates.camera_from_part, cell.robot.base_from_gripper, **options)


def test_intervals_cover_the_truth_for_both_mounts():
    ratios = []
    for seed in range(30):
        cell = target_cell(frames=15, camera_on_robot=seed % 2, seed=seed)
        found = calibrate(cell, camera_on_robot=seed % 2, robot_error_mm=0)
        ratios.append(np.abs(step_between(found.mount_from_camera, cell.true_hand_eye, np.zeros(3))) / found.margins)
    assert 0.9 <= np.mean(np.less(ratios, 1)) < 1
    # Exact margins would give 0.31, and leaving out one of so few poses errs a little wide.
    assert np.median(ratios) > 0.22


def test_the_margins_say_how_much_robot_error_they_allow_for():
    cell = target_cell(pg.Faults(0.1, 0.05), frames=15)
    perfect, usual, poor = (calibrate(cell, robot_error_mm=size) for size in (0, None, 1))
    # Fifteen poses can hide five times their noise, and many poses leave the usual error.
    assert usual.robot_error_mm == pytest.approx(0.5, abs=0.1)
    assert calibrate(target_cell(pg.Faults(0.05, 0.05), frames=60)).robot_error_mm == 0.2
    assert (perfect.margins < usual.margins).all()
    assert (usual.margins < poor.margins).all()
    assert calibrate(target_cell(pg.Faults(0.001, 0.001), frames=15)).robot_error_mm < 0.02
    assert calibrate(target_cell(pg.Faults(0.1, 0.05, warp_mm=20), frames=15)).robot_error_mm == 3
    with pytest.raises(pg.InputError, match="robot_error_mm"):
        calibrate(cell, robot_error_mm=float("nan"))


def test_a_third_of_the_frames_may_be_outliers():
    cell = target_cell(pg.Faults(0.3, 0.2, outlier_rate=0.33))
    found = calibrate(cell)
    assert np.array_equal(found.is_outlier, pg.mvd(PROBE, cell.estimates.camera_from_part, cell.true_poses) > 10)
    assert length(found.mount_from_camera[:3, 3] - cell.true_hand_eye[:3, 3]) < 2


@pytest.mark.parametrize(
    ("motion", "words"),
    [({"tilt_deg": 0}, "second axis"), ({"tilt_deg": 0, "yaw_deg": 0}, "no rotation"), ({"frames": 4}, "at least 5")],
)
def test_degenerate_motion_is_refused_with_what_is_missing(tmp_path, command, motion, words):
    write_cell(target_cell(**motion), tmp_path)
    command("calibrate", tmp_path / "estimates.csv", "--robot", tmp_path / "robot.csv").assert_refused(
        "robot.csv", words
    )


def test_unrelated_files_give_no_transform():
    with pytest.raises(pg.InputError, match="no hand-eye transform explains"):
        pg.calibrate_hand_eye(
            target_cell(seed=1).estimates.camera_from_part, target_cell(seed=2).robot.base_from_gripper
        )


@pytest.mark.parametrize(
    "name", ["fixed_kuka_zivid_a", "fixed_ur5_basler", "fixed_franka_visp", "wrist_aubo_i10", "wrist_kuka_2"]
)
def test_held_out_residuals_beat_opencv_on_real_sets(data, name):
    seen = pg.read_estimates(data / "robots" / name / "estimates.csv").camera_from_part
    robot, on_robot = (
        pg.read_robot_log(data / "robots" / name / "robot.csv").base_from_gripper,
        name.startswith("wrist"),
    )
    middle = invert(robot) if on_robot else robot

    def held_out(method, frame):
        others = np.arange(len(seen)) != frame
        moved = opencv_hand_eye(seen[others], middle[others], method) @ middle
        return pg.add(PROBE, seen[frame], moved[frame] @ pg.frechet_mean((invert(moved) @ seen)[others]))

    best = min(np.mean([held_out(method, frame) for frame in range(len(seen))]) for method in OPENCV_METHODS.values())
    found = pg.calibrate_hand_eye(seen, robot, camera_on_robot=on_robot)
    assert not found.is_outlier.any()
    assert found.held_out_mm.mean() <= best


def test_the_ur5_outlier_is_named_and_left_out(data, command):
    folder = data / "robots/fixed_ur5_basler/with_outlier"
    hand_eye = command("calibrate", folder / "estimates.csv", "--robot", folder / "robot.csv", "--no-report").summary[
        "hand_eye"
    ]
    assert hand_eye["outlier_frames"] == ["1"]
    assert hand_eye["held_out_mm"] < 2.5


def test_the_ur5_photographs_calibrate_and_feed_evaluate(data, command):
    folder = data / "robots/fixed_ur5_basler"
    robot = ["--robot", folder / "robot.csv"]
    done = command("calibrate", folder / "original/Eye_to_hand_calibration", "--board", "chessboard:18x11:13", *robot)
    assert done.summary["hand_eye"]["held_out_mm"] < 2.5
    assert findings(done.summary)["frames_left_out"]["frames"] == ["1", "36"]
    files = done.folder
    summary = command(
        "evaluate",
        files / "estimates.csv",
        "--parts",
        files / "parts",
        "--hand-eye",
        files / "hand_eye.csv",
        *robot,
        "--no-report",
    ).summary
    assert (summary["basis"], summary["overall"]["recall"]) == ("robot", 1)
    assert summary["overall"]["add_mm"]["mean"] < 2.6


def test_the_franka_apriltag_photographs_agree_with_their_published_poses(data, command):
    folder = data / "robots/fixed_franka_visp"
    robot = ["--robot", folder / "robot.csv", "--no-report"]
    photographs = ["calibrate", folder / "original", "--board", "apriltag:36h11:48", *robot]
    command(*photographs).assert_refused("--intrinsics")
    ours = command(*photographs, "--intrinsics", "607.593,607.575,323.463,243.255").summary["hand_eye"]["matrix"]
    assert np.array(ours) == pytest.approx(
        np.array(command("calibrate", folder / "estimates.csv", *robot).summary["hand_eye"]["matrix"]), abs=0.5
    )


def pattern(board):
    """The printed board at 4 pixels a millimetre, with a white margin."""
    kind, size = board.split(":")[:2]
    columns, rows = map(int, size.split("x"))
    if kind == "chessboard":
        squares = np.kron(np.indices((rows + 1, columns + 1)).sum(axis=0) % 2 * 255, np.ones((100, 100)))
    else:
        layout = cv2.aruco.CharucoBoard(
            (columns, rows), 25, 18, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        )
        squares = layout.generateImage((100 * columns, 100 * rows))
    return cv2.GaussianBlur(np.pad(squares, 100, constant_values=255).astype(np.float32), (0, 0), 2)


def photograph(printed, camera_from_board):
    board_from_camera = invert(camera_from_board)
    rays = RAYS @ board_from_camera[:3, :3].T
    hits = board_from_camera[:3, 3] - rays * board_from_camera[2, 3] / rays[..., 2:]
    places = (4 * hits[..., :2] + (np.array(printed.shape[::-1]) - 1) / 2).astype(np.float32)
    return (30 + 0.75 * cv2.remap(printed, places, None, cv2.INTER_LINEAR, borderValue=128)).astype(np.uint8)


RAYS = CAMERA.rays(np.stack(np.meshgrid(np.arange(800.0), np.arange(600.0)), axis=-1))


@pytest.mark.parametrize("board", ["chessboard:8x5:25", "chessboard:7x5:25", "charuco:8x6:25:18:4x4_50"])
def test_two_rendered_cameras_give_back_their_intrinsics_extrinsics_and_hand_eye(tmp_path, command, board):
    views = pg.plan_capture(pg.WorkVolume((0, 0, 600), (120, 80, 150)), 14).base_from_gripper
    base_from_camera, gripper_from_board = (
        target_cell().hand_eye,
        make_poses(rotation_from_vector([0.1, 0, 1]), (10, 20, 90)),
    )
    (tmp_path / "robot.csv").write_bytes(
        robot_csv(pg.RobotLog(range(14), base_from_camera @ views @ invert(gripper_from_board)))
    )
    for name, camera_from_first in (("left", np.eye(4)), ("right", SECOND_FROM_FIRST)):
        (tmp_path / name).mkdir()
        for frame, view in enumerate(camera_from_first @ views):
            cv2.imwrite(str(tmp_path / name / f"cam2_{frame:03d}.png"), photograph(pattern(board), view))
    done = command(
        "calibrate", tmp_path / "left", tmp_path / "right", "--board", board, "--robot", tmp_path / "robot.csv"
    )
    assert done.status == 0, done.err
    cameras = json.loads((done.folder / "cameras.json").read_text())
    for camera in cameras.values():
        assert np.array(camera["camera_matrix"]) == pytest.approx(CAMERA.matrix, abs=3)
    point = np.array([0, 0, 600.0])
    assert length(transform(np.array(cameras["right"]["camera_from_first_mm"]) - SECOND_FROM_FIRST, point)) < 2.5
    assert length(transform(np.array(done.summary["hand_eye"]["matrix"]) - base_from_camera, point)) < 2.5
    assert done.summary["hand_eye"]["held_out_mm"] < 0.3
    again = command(
        "calibrate", tmp_path / "right", "--board", board, "--intrinsics", done.folder / "cameras.json", "--no-report"
    )
    assert again.summary["cameras"]["right"]["camera_matrix"] == cameras["right"]["camera_matrix"]


def test_a_board_that_is_never_tilted_or_never_found_is_refused(tmp_path, command):
    (tmp_path / "flat").mkdir()
    for frame in range(6):
        view = make_poses(rotation_from_vector([0, 0, frame]), (10 * frame, 0, 500 + 30 * frame))
        cv2.imwrite(str(tmp_path / "flat" / f"{frame}.png"), photograph(pattern("chessboard:8x5"), view))
    command("calibrate", tmp_path / "flat", "--board", "chessboard:8x5:25").assert_refused("tilted")
    command("calibrate", tmp_path / "flat", "--board", "chessboard:9x6:25").assert_refused("inner corners")
    command("calibrate", tmp_path / "flat", "--board", "chess").assert_refused("chessboard:COLUMNSxROWS")
