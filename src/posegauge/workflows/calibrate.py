"""From a target's poses, or photographs of a board, to a hand-eye transform and its files."""

import json
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import cast

import numpy as np

from posegauge.calibrate.board_scale import measure_board_scale
from posegauge.calibrate.boards import Board
from posegauge.calibrate.hand_eye import PROBE, calibrate_hand_eye, require_robot_error
from posegauge.errors import InputError
from posegauge.evaluate.inputs.preparation import prepare
from posegauge.evaluate.inputs.readings import provenances
from posegauge.evaluate.options import Options
from posegauge.evaluate.reference.robot import measure_with_robot
from posegauge.evaluate.remarks import find_in_consistency
from posegauge.evaluate.run import Run, frames_of
from posegauge.formats.images.reading import IMAGE_SUFFIXES
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.output import new_summary, require_room, write_folder
from posegauge.formats.pose_folders import pose_files_in
from posegauge.formats.pose_tables import is_pair_file
from posegauge.formats.results.folder import REPORT
from posegauge.formats.ros.sources import is_bag, is_ros
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import RobotLog
from posegauge.model.summaries import Calibration, HandEyeFigures
from posegauge.parameters import parameter
from posegauge.wording import some_of
from posegauge.workflows.board_poses import Target, target_in_photographs
from posegauge.workflows.cell_files import ReadAs, read_sheets
from posegauge.workflows.guards import guarded
from posegauge.workflows.handing_back import lens_files, ros_frames, transform_files
from posegauge.workflows.inputs import AnyPath, hashes_of
from posegauge.workflows.photographs import session_in_bag, session_in_folders
from posegauge.workflows.sheets import RosNames


@guarded
def calibrate_files(
    sources: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    robot: AnyPath | None = None,
    board: str | None = None,
    intrinsics: AnyPath | Sequence[AnyPath] = (),
    topic: str | None = None,
    robot_frames: str | None = None,
    robot_topic: str | None = None,
    camera_frame: str | None = None,
    robot_error_mm: float | None = None,
    read_as: ReadAs | None = None,
    options: Options | None = None,
    report: bool = True,
) -> Calibration:
    """Calibrate cameras and, given a `robot` log, the hand-eye transform. Write them to the folder `out`.

    `sources` is a table of camera_from_target poses, or for each camera a folder of photographs of a `board`, such as
    "chessboard:9x6:25" (inner corners, mm). Known `intrinsics` are kept: a file or "fx,fy,cx,cy" in pixels, once or
    for each camera. Of `options`, the mount, the offsets and `diagnose` apply. A file of pose pairs needs no `robot`.
    `robot_error_mm` is the arm's mean error of position, which the hand-eye transform's margins then allow for.

    Of a ROS bag, `topic` names the poses or the images, and `robot_frames` or `robot_topic` the robot, as in
    `CellFiles`. The files for ROS name `robot_frames` and `camera_frame`.
    """
    require_robot_error(robot_error_mm)
    paths, known = [*map(Path, _listed(sources))], [fspath(each) for each in _listed(intrinsics)]
    read_as, options = read_as or ReadAs(), options or Options()
    robot = _robot_for(paths, robot, board, has_intrinsics=bool(known))
    require_room(Path(out), main_files(robot, board, report), "calibrate")
    tables = {"estimates": paths[0]} if board is None else {}
    if robot is not None:
        tables["robot"] = Path(robot)
    has_bag_images = board is not None and _is_only_a_bag(paths[0])
    # Beside a table, the robot's frames are only names for the files that go back to ROS.
    frames_to_read = robot_frames if robot is not None and is_ros(Path(robot)) else None
    names = RosNames(None if has_bag_images else topic, frames_to_read, robot_topic)
    sheets = read_sheets(tables, read_as, ["target"], names)
    log, session = sheets.robot, None
    if board is not None:
        offset = options.clock_offset_s or 0.0
        session = session_in_bag(paths[0], topic, log, offset) if has_bag_images else session_in_folders(paths, log)
        log = session.robot
    frames = ros_frames(robot_frames, camera_frame, paths[0], session.albums[0].frame if session else sheets.frame)
    if board is None or session is None:
        assert sheets.estimates is not None
        target = Target(sheets.estimates, findings=sheets.notes)
    else:
        target = target_in_photographs(session, Board.parse(board), known, options.frame_offset)
    if session is not None and not known:
        known = [f"CameraInfo of {album.name}" for album in session.albums if album.camera is not None]
    ros_names = {"topic": topic, "robot_frames": robot_frames, "robot_topic": robot_topic, "camera_frame": camera_frame}
    summary = Calibration(
        options={"camera_on_robot": options.camera_on_robot, "board": board, "intrinsics": known}
        | read_as.as_data()
        | {name: value for name, value in ros_names.items() if value},
        inputs=hashes_of(list(tables.values())) | target.hashes,
        transform="gripper_from_camera" if options.camera_on_robot else "base_from_camera",
        cameras=target.cameras,
        hand_eye=None,
        findings=[],
    )
    files, handed_back = {}, lens_files(target.lenses)
    if log is not None:
        hand_eye, summary["read_as"] = _hand_eye(target, log, options, robot_error_mm)
        matrix = np.array(hand_eye["matrix"])
        summary["hand_eye"], files["hand_eye.csv"] = hand_eye, hand_eye_csv(matrix)
        handed_back |= transform_files(matrix, log.provenance, frames, camera_on_robot=options.camera_on_robot)
        target.findings += frames.findings
    files |= _board_files(target) | handed_back | _probe_files(target)
    summary["handed_back"] = list(handed_back)
    summary["findings"] = [finding.as_data() for finding in target.findings]
    saved = new_summary("calibrate", **summary)
    if report:
        from posegauge.report.calibration import render_calibration

        files[REPORT] = render_calibration(cast(Calibration, saved)).encode()
    write_folder(Path(out), saved, files)
    return summary


def _board_files(target: Target) -> dict[str, bytes]:
    if target.board is None:
        return {}
    return {"cameras.json": json.dumps(target.cameras, indent=1).encode(), "estimates.csv": estimates_csv(target.poses)}


def _probe_files(target: Target) -> dict[str, bytes]:
    """The target as a part, so that `evaluate` can take its poses."""
    name = "target" if target.board is None else "board"
    symmetry = {"z": {"mod": 360 / len(target.symmetry.branches)}}
    return {f"parts/{name}.stl": stl_bytes(PROBE), f"parts/{name}_symm.json": json.dumps(symmetry).encode()}


def main_files(robot: AnyPath | None, board: str | None, report: bool) -> list[str]:
    """The files whose names are known before the work."""
    causes = {"hand_eye.csv": robot or not board, "cameras.json": board, "estimates.csv": board, REPORT: report}
    return [name for name, cause in causes.items() if cause]


def _robot_for(paths: list[Path], robot: AnyPath | None, board: str | None, *, has_intrinsics: bool) -> AnyPath | None:
    """The robot log, which may be the file of pose pairs itself. Sources that do not go together are refused."""
    if _is_only_a_bag(paths[0]):
        if len(paths) > 1:
            remedy = f"Give one bag, with the cameras in {parameter('topic')}"
            raise InputError(paths[1], "it follows a ROS bag", remedy)
    elif (paths[0].is_dir() and (board is not None or not pose_files_in(paths[0]))) != (board is not None):
        remedy = f"Give a folder of images with {parameter('board')}, or a table of poses without it"
        raise InputError(paths[0], "photographs and a board go together", remedy)
    elif board is None and robot is None and is_pair_file(paths[0]):
        robot = paths[0]
    if board is None and (robot is None or len(paths) > 1 or has_intrinsics):
        cause = "pose pairs are one table of target poses and one robot log"
        raise InputError(parameter("arguments"), cause, f"Pass the table and {parameter('robot', 'LOG')}")
    return robot


def _is_only_a_bag(path: Path) -> bool:
    """A folder of photographs may hold the bag of the robot's poses too."""
    return is_bag(path) and not any(each.suffix.lower() in IMAGE_SUFFIXES for each in path.glob("*"))


def _listed(paths: AnyPath | Sequence[AnyPath]) -> Sequence[AnyPath]:
    return [paths] if isinstance(paths, str | PathLike) else paths


def _hand_eye(
    target: Target, robot: RobotLog, options: Options, robot_error_mm: float | None
) -> tuple[HandEyeFigures, dict[str, str]]:
    poses = target.poses
    if len(set(frames_of(poses))) < len(poses) or len(set(poses.parts)) > 1:
        remedy = f"Keep one, or run `posegauge evaluate` without {parameter('hand_eye')}, which fits one to many parts"
        raise InputError(poses.source, "it has several targets, or several poses in a frame", remedy)
    probe = Part(poses.parts[0], PROBE, target.symmetry, is_probe=True)
    if target.board:
        # Before the diagnosis, which would blame the robot log for a board of another size.
        joined = prepare(poses, [probe], robot, None, None, replace(options, diagnose=False))[0]
        target.findings += _check_board_size(target.board, target, joined, options.diagnose)
    run, findings = prepare(poses, [probe], robot, None, None, options)
    assert run.robot is not None
    frames = run.frames[run.sightings.frame].tolist()
    calibration = calibrate_hand_eye(
        run.sightings.poses,
        run.robot.base_from_gripper[run.sightings.frame],
        camera_on_robot=options.camera_on_robot,
        symmetry=target.symmetry,
        shared_errors=target.shared_errors_in(run),
        robot_error_mm=robot_error_mm,
        source=robot.source,
    )
    described = calibration.describe(frames)
    if outliers := described["outlier_frames"]:
        text = (
            f"Outlier frame {some_of(outliers)}: left out of the fit. Check that image and robot pose belong together."
        )
        findings.append(Finding("outlier_frames", text, {"frames": outliers}))
    target.findings += findings + find_in_consistency(run, measure_with_robot(run, {probe.name: 1}))
    read_as = {
        sheet: each.describe() for sheet, each in provenances(run).items() if sheet == "robot" or not target.cameras
    }
    return described, read_as


def _check_board_size(board: Board, target: Target, run: Run, may_refuse: bool) -> list[Finding]:
    mount_from_carrier = run.mount_from_carrier[run.sightings.frame]
    scale = measure_board_scale(run.sightings.poses, mount_from_carrier, board.symmetry, target.shared_errors_in(run))
    if scale is None or not scale.is_in_doubt:
        return []
    remedy = "Measure it on the print. If the size given is right, check the intrinsics and the robot log's unit"
    if may_refuse and scale.is_wrong:
        raise InputError(parameter("board"), scale.describe(board), f"{remedy}, or pass {parameter('diagnose', False)}")
    text = f"The board's size is in doubt: {scale.describe(board)}. {remedy}."
    return [Finding("board_size", text, {"size_mm": board.size_mm * scale.factor})]
