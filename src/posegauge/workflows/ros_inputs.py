"""The inputs of a run that come from ROS: bags, and echoed topics."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.options import Options
from posegauge.formats.ros.estimates import read_published
from posegauge.formats.ros.frames import FrameTree
from posegauge.formats.ros.launch_files import child_frame_in
from posegauge.formats.ros.messages import frame_name
from posegauge.formats.ros.mounts import find_mounting
from posegauge.formats.ros.reading import RosFile, finished_poses
from posegauge.formats.ros.robots import frame_pair, read_robot
from posegauge.formats.ros.sources import open_log
from posegauge.formats.tables.conventions import Convention
from posegauge.model.finding import Finding
from posegauge.model.pose_formats import Provenance
from posegauge.model.poses import CAMERA_FRAME, Estimates, HandEye
from posegauge.parameters import parameter
from posegauge.workflows.sheets import RosNames, Sheets


def with_ros(
    sheets: Sheets,
    paths: Mapping[str, Path],
    convention_of: Callable[[str], Convention],
    names: RosNames,
    meshes: Sequence[str],
) -> Sheets:
    """Add the sheets in `paths`, which come from ROS. A bag that serves several is opened once."""
    with ExitStack() as stack:
        files = {path: RosFile(stack.enter_context(open_log(path))) for path in dict.fromkeys(paths.values())}
        if "estimates" in paths:
            progress.stage("Reading estimates")
            file = files[paths["estimates"]]
            published = read_published(Estimates, file, names.topic, meshes, convention_of("estimates"))
            sheets.estimates, sheets.frame, sheets.notes = published.table, published.frame, published.findings
        if "robot" in paths:
            progress.stage("Reading robot")
            file, stamps = files[paths["robot"]], None if sheets.estimates is None else sheets.estimates.times
            sheets.robot = read_robot(file, names.robot_frames, names.robot_topic, convention_of("robot"), stamps)
            if sheets.frame is None and sheets.estimates is not None:
                sheets.frame = _stated_frame(sheets.estimates)
            if sheets.frame is not None and names.robot_frames is not None:
                # A hand-eye file is the way out where tf contradicts itself about the camera.
                with suppress(InputError) if sheets.hand_eye else nullcontext():
                    sheets.mounting = find_mounting(file.tree, *frame_pair(names.robot_frames), sheets.frame)
                sheets.tree_source = file.path
                if sheets.hand_eye is not None:
                    _extend_hand_eye(sheets, sheets.hand_eye, sheets.frame, file.tree)
    return sheets


def apply_mounting(sheets: Sheets, convention: Convention, options: Options) -> Options:
    """Take from tf what the user did not say: the hand-eye transform, the mount, and whether poses are in the base."""
    mounting, frame, source = sheets.mounting, sheets.frame, sheets.tree_source
    if source is None:
        return options
    if mounting is None:
        if sheets.hand_eye is None and not options.is_in_base:
            text = f"tf fixes the estimates' frame, `{frame}`, neither to the robot's base nor to its gripper."
            sheets.notes.append(Finding("no_hand_eye_in_tf", f"{text} So the hand-eye transform is fitted."))
        return options
    if options.is_in_base or (options.estimates_in is None and not mounting.is_camera):
        if mounting.is_on_robot:
            cause = f"the estimates are in `{frame}`, which moves with the gripper"
            raise InputError(source, cause, f"Leave out {parameter('estimates_in')}")
        if sheets.estimates is not None:
            sheets.estimates = sheets.estimates.with_poses(
                mounting.mount_from_frame @ sheets.estimates.camera_from_part
            )
        if sheets.truth is not None:
            sheets.truth = sheets.truth.with_poses(mounting.mount_from_frame @ sheets.truth.camera_from_part)
        return replace(options, estimates_in="base")
    if sheets.hand_eye is None:
        if options.camera_on_robot and not mounting.is_on_robot:
            remedy = f"Leave out {parameter('camera_on_robot', True)}, or pass {parameter('estimates_in', 'base')}"
            raise InputError(source, f"tf fixes the estimates' frame, `{frame}`, to the robot's base", remedy)
        poses, provenance = finished_poses(mounting.mount_from_frame[None], source, convention)
        sheets.hand_eye, mount = HandEye(poses[0], provenance), "gripper" if mounting.is_on_robot else "base"
        text = f"The hand-eye transform is that in tf, which fixes `{frame}` to the robot's {mount}."
        sheets.notes.append(Finding("hand_eye_from_tf", text))
    return replace(options, camera_on_robot=options.camera_on_robot or mounting.is_on_robot)


def mount_camera(sheets: Sheets, bag: Path, sensor: str | None, robot_frames: str | None, options: Options) -> Options:
    """Estimates in the base frame do not say where the camera of the bag's images is, but tf may."""
    from posegauge.formats.ros.dataset import BagDataset

    dataset = BagDataset(bag, robot_frames)
    if (mounting := dataset.mounting_of(dataset.main_topic(sensor, ""))) is None:
        return options
    sheets.hand_eye = sheets.hand_eye or HandEye(mounting.mount_from_frame, Provenance(str(bag), is_measured=True))
    return replace(options, camera_on_robot=options.camera_on_robot or mounting.is_on_robot)


def _extend_hand_eye(sheets: Sheets, given: HandEye, frame: str, tree: FrameTree) -> None:
    """A calibration often ends at `camera_link`, and the camera's driver leads on from there to the optical frame."""
    child = child_frame_in(Path(given.provenance.source))
    is_in_camera = sheets.mounting is None or sheets.mounting.is_camera
    if child is None or child == frame or given.provenance.is_inverted or not is_in_camera:
        return
    if (child_from_frame := tree.fixed_pose(child, frame)) is not None:
        sheets.hand_eye = replace(given, mount_from_camera=given.mount_from_camera @ child_from_frame)
        text = f"The hand-eye file ends at `{child}`, and tf led on from there to the estimates' frame, `{frame}`."
        sheets.notes.append(Finding("hand_eye_extended", text))


def _stated_frame(estimates: Estimates) -> str | None:
    cells = estimates.column(CAMERA_FRAME)
    return frame_name(cells[0]) if cells is not None and len(set(cells)) == 1 else None
