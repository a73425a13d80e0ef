"""The steps of `calibrate`: photographs to board poses, and poses to a hand-eye transform."""

import json
from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from posegauge import progress
from posegauge.calibrate.board_scale import measure_board_scale
from posegauge.calibrate.boards import Board
from posegauge.calibrate.cameras import Views, calibrate_cameras
from posegauge.calibrate.hand_eye import PROBE, calibrate_hand_eye
from posegauge.cli.inputs import hashes_of, options_of, read_sheets, recorded_options
from posegauge.errors import InputError
from posegauge.evaluate.inputs.preparation import prepare
from posegauge.evaluate.inputs.readings import provenances
from posegauge.evaluate.reference.robot import measure_with_robot
from posegauge.evaluate.remarks import find_in_consistency
from posegauge.evaluate.run import Run, frames_of
from posegauge.formats.cameras.building import fitted_to
from posegauge.formats.cameras.intrinsics import read_intrinsics
from posegauge.formats.files import sha256
from posegauge.formats.images.reading import images_by_frame, read_grey
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.output import new_summary
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv
from posegauge.geometry.poses import Poses, invert
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.pose_formats import Provenance
from posegauge.model.poses import Estimates, RobotLog, index_of
from posegauge.wording import some_of


@dataclass
class _Target:
    """The target's poses, and what finding them left behind."""

    poses: Estimates
    symmetry: Symmetry = field(default_factory=Symmetry)
    shared_errors: list[Poses] = field(default_factory=list)
    cameras: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)


def calibrate_files(arguments: Namespace) -> tuple[dict[str, Any], dict[str, bytes]]:
    has_photographs = arguments.sources[0].is_dir()
    if has_photographs != (arguments.board is not None):
        raise InputError(
            arguments.sources[0],
            "photographs and a board go together",
            "Give a folder of images with --board, or a table of poses without it",
        )
    if not has_photographs and (arguments.robot is None or len(arguments.sources) > 1 or arguments.intrinsics):
        raise InputError(
            "command line",
            "pose pairs are one table of target poses and one robot log",
            "Pass the table and --robot LOG",
        )
    paths = {"estimates": None if has_photographs else arguments.sources[0], "robot": arguments.robot}
    sheets = read_sheets(paths, arguments, "target")
    robot = sheets.get("robot")
    target = _from_photographs(arguments, robot) if has_photographs else _Target(sheets["estimates"])
    options = {
        "camera_on_robot": arguments.camera_on_robot,
        "board": arguments.board,
        "intrinsics": arguments.intrinsics,
    }
    summary = new_summary(
        "calibrate",
        options=options | recorded_options(arguments),
        inputs=hashes_of(list(filter(None, paths.values()))) | target.hashes,
        transform="gripper_from_camera" if arguments.camera_on_robot else "base_from_camera",
        cameras=target.cameras,
        hand_eye=None,
    )
    files = {}
    if robot is not None:
        summary |= _hand_eye(arguments, target, robot)
        files["hand_eye.csv"] = hand_eye_csv(np.array(summary["hand_eye"]["matrix"]))
    if has_photographs:
        files["cameras.json"] = json.dumps(target.cameras, indent=1).encode()
        files["estimates.csv"] = estimates_csv(target.poses)
    name = "board" if has_photographs else "target"
    files[f"parts/{name}.stl"] = stl_bytes(PROBE)
    files[f"parts/{name}_symm.json"] = json.dumps({"z": {"mod": 360 / len(target.symmetry.branches)}}).encode()
    return summary | {"findings": [finding.as_data() for finding in target.findings]}, files


def _hand_eye(arguments: Namespace, target: _Target, robot: RobotLog) -> dict[str, Any]:
    poses = target.poses
    if len(set(frames_of(poses))) < len(poses) or len(set(poses.parts)) > 1:
        remedy = "Keep one, or run `posegauge evaluate` without --hand-eye, which fits one to many parts"
        raise InputError(poses.source, "it has several targets, or several poses in a frame", remedy)
    probe = Part(poses.parts[0], PROBE, target.symmetry, is_probe=True)
    options = options_of(arguments)
    if arguments.board:
        # Before the diagnosis, which would blame the robot log for a board of another size.
        joined = prepare(poses, [probe], robot, None, None, replace(options, diagnose=False))[0]
        target.findings += _check_board_size(Board.parse(arguments.board), target, joined, options.diagnose)
    run, findings = prepare(poses, [probe], robot, None, None, options)
    assert run.robot is not None
    frames = run.frames[run.sightings.frame].tolist()
    rows = index_of(frames_of(run.estimates), frames_of(poses))
    calibration = calibrate_hand_eye(
        run.sightings.poses,
        run.robot.base_from_gripper[run.sightings.frame],
        camera_on_robot=arguments.camera_on_robot,
        symmetry=target.symmetry,
        shared_errors=[errors[rows] for errors in target.shared_errors],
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
    return {"hand_eye": described, "read_as": read_as}


def _check_board_size(board: Board, target: _Target, run: Run, may_refuse: bool) -> list[Finding]:
    assert run.robot is not None
    robot, rows = (
        run.robot.base_from_gripper[run.sightings.frame],
        index_of(frames_of(run.estimates), frames_of(target.poses)),
    )
    scale = measure_board_scale(
        run.sightings.poses,
        invert(robot) if run.camera_on_robot else robot,
        target.symmetry,
        [errors[rows] for errors in target.shared_errors],
    )
    if scale is None or not scale.is_in_doubt:
        return []
    remedy = "Measure it on the print. If the size given is right, check the intrinsics and the robot log's unit"
    if may_refuse and scale.is_wrong:
        raise InputError("--board", scale.describe(board), f"{remedy}, or pass --no-diagnose")
    text = f"The board's size is in doubt: {scale.describe(board)}. {remedy}."
    return [Finding("board_size", text, {"size_mm": board.size_mm * scale.factor})]


def _from_photographs(arguments: Namespace, robot: RobotLog | None) -> _Target:
    board, folders = Board.parse(arguments.board), arguments.sources
    if robot is not None and robot.frames is None:
        raise InputError(
            robot.source, "photographs need a robot pose for each frame, not a stream", "Add a `frame` column"
        )
    if len(arguments.intrinsics) not in (0, 1, len(folders)):
        raise InputError(
            "--intrinsics",
            f"there are {len(arguments.intrinsics)} for {len(folders)} cameras",
            "Give it once, or once for each",
        )
    known_frames = set() if robot is None else set(frames_of(robot))
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else [f"{name}-{number}" for number, name in enumerate(names, 1)]
    rig, findings, hashes = [], [], {}
    for index, (name, folder) in enumerate(zip(names, folders, strict=True)):
        images = images_by_frame(folder, known_frames)
        intrinsics = arguments.intrinsics[index % len(arguments.intrinsics)] if arguments.intrinsics else None
        known = None
        if intrinsics is not None:
            known = fitted_to(
                read_intrinsics(intrinsics, name), read_grey(next(iter(images.values()))).shape, intrinsics
            )
        views = _find_board(name, images, board)
        rig.append(replace(views, known=known))
        hashes[f"{name} (images)"] = sha256(images.values())
        if blank := [path.name for frame, path in images.items() if frame not in views.corners]:
            findings.append(
                Finding("board_not_found", f"{name}: the board was not found in {some_of(blank)}.", {"images": blank})
            )
    calibration = calibrate_cameras(rig, board)
    cameras = calibration.describe()
    for name, camera in cameras.items():
        if frames := camera["outlier_views"]:
            findings.append(
                Finding(
                    "outlier_views", f"{name}: the corners fit badly in frame {some_of(frames)}, and count for little."
                )
            )
    poses = Estimates(
        calibration.frames,
        "board",
        calibration.scene.first_from_board,
        provenance=Provenance(str(folders[0]), is_measured=True),
    )
    rows = np.flatnonzero(
        [robot is None or bool(arguments.frame_offset) or frame in known_frames for frame in calibration.frames]
    )
    if robot is not None and len(rows) == 0:
        cause = f"none of its frames is among those of the images ({some_of(calibration.frames, 4)})"
        raise InputError(robot.source, cause, "End each image's name with its frame number")
    if extra := np.delete(calibration.frames, rows).tolist():
        findings.append(
            Finding(
                "frames_left_out",
                f"Frame {some_of(extra)} has no robot pose, and served the cameras alone.",
                {"frames": extra},
            )
        )
    return _Target(
        poses.take(rows),
        board.symmetry,
        [errors[rows] for errors in calibration.shared_errors],
        cameras,
        findings,
        hashes,
    )


def _find_board(name: str, images: dict[str, Path], board: Board) -> Views:
    corners, size = {}, None
    for frame in progress.track(list(images), "Finding the board in image"):
        image = read_grey(images[frame])
        size = size or image.shape
        if image.shape != size:
            cause = f"it has {image.shape[1]} x {image.shape[0]} pixels, and the images before it {size[1]} x {size[0]}"
            raise InputError(images[frame], cause, "Keep each camera's images in a folder of their own")
        if found := board.find(image):
            corners[frame] = found
    if not corners or size is None:
        remedy = "Check --board: a chessboard is counted in inner corners, a ChArUco board in squares"
        raise InputError(images[frame].parent, f"the board is in none of the {len(images)} images", remedy)
    return Views(name, size[1], size[0], corners)
