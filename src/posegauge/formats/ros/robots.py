"""The robot's stream of poses, from tf or from a topic, with its joint angles."""

import re
from array import array

import numpy as np

from posegauge.batches import thinned
from posegauge.errors import InputError
from posegauge.formats.ros.detections import POSE_KINDS, poses_in
from posegauge.formats.ros.frames import SAME_TIME_S, Route
from posegauge.formats.ros.messages import MessageLog, filled_stamps, frame_name, poses_from, stamp_of, topic_name
from posegauge.formats.ros.reading import RosFile, finished_poses
from posegauge.formats.tables.conventions import Convention
from posegauge.geometry.poses import Floats, Poses
from posegauge.model.poses import RobotLog, natural_order
from posegauge.parameters import parameter

# Samples further apart are one for each stop, and say nothing of the way between.
_LONGEST_STEP_S = 0.25
# A longer stream is thinned, which leaves the poses at the estimates' stamps as they are.
_MOST_SAMPLES = 100_000
_FEWEST_JOINTS, _MOST_JOINTS = 4, 7
_NOT_OF_THE_ARM = re.compile(r"finger|gripper|knuckle|jaw|wheel|caster", re.IGNORECASE)
# Universal Robots' drivers list them alphabetically, which is not their order in the arm.
_UR_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")


def frame_pair(frames: str) -> tuple[str, str]:
    """`frames` are two names, joined by a comma."""
    names = [frame_name(each) for each in frames.split(",")]
    if len(names) != 2 or not all(names) or names[0] == names[1]:
        raise InputError(parameter("robot_frames"), f"`{frames}` is not two frames", "Give them as in base_link,tool0")
    return names[0], names[1]


def read_robot(
    file: RosFile, frames: str | None, topic: str | None, convention: Convention, stamps: Floats | None = None
) -> RobotLog:
    """base_from_gripper, from a `topic` of poses or else between the tf `frames` BASE,GRIPPER.

    The stream also has a row at each of `stamps`, for which every link is interpolated by itself, as tf2 does.
    """
    if topic is None and file.is_echo:
        topic = next(iter(file.log.of_kind(*POSE_KINDS)), None)
    if topic is not None:
        times, poses = _from_topic(file, topic_name(topic))
    else:
        route = robot_route(file, frames)
        times = _with_stamps(route, np.zeros(0) if stamps is None else stamps)
        poses = route.poses_at(times)
    if len(times) == 0:
        raise InputError(file.path, "it holds no time at which the robot's pose is known", "Record the whole motion")
    poses, provenance = finished_poses(poses, file.path, convention)
    return RobotLog(None, poses, times=times, columns=_joint_columns(file.log, times), provenance=provenance)


def robot_route(file: RosFile, frames: str | None) -> Route:
    if frames is None:
        cause = "the robot's frames are not named"
    elif lacking := [name for name in frame_pair(frames) if name not in file.tree]:
        cause = f"tf has no frame `{lacking[0]}`"
    elif (route := file.tree.route(*frame_pair(frames))) is None:
        cause = f"tf does not connect {frames}, as happens when /tf_static was not recorded"
    elif not route.moving:
        cause = f"nothing moves between the frames {frames}"
    else:
        return route
    remedy = f"Pass {parameter('robot_frames', 'BASE,GRIPPER')}, or {parameter('robot_topic')} for a topic of poses"
    if not file.tree.links:
        remedy += ". Joint states give no pose, so record /tf and /tf_static while robot_state_publisher runs"
    raise InputError(file.path, cause, f"{remedy}.{file.contents()}")


def _with_stamps(route: Route, stamps: Floats) -> Floats:
    samples = route.sample_times()
    if len(samples) < 2:
        return samples
    if len(route.moving) == 1 and len(samples) <= _MOST_SAMPLES:
        return samples
    is_dense = np.median(np.diff(samples)) <= _LONGEST_STEP_S
    samples = samples[thinned(len(samples), _MOST_SAMPLES)]
    times = np.union1d(samples, stamps[route.covers(stamps) & is_dense])
    return times[np.append(True, np.diff(times) > SAME_TIME_S)]


def _from_topic(file: RosFile, topic: str) -> tuple[Floats, Poses]:
    if topic not in file.log.of_kind(*POSE_KINDS):
        remedy = f"Give {parameter('robot_topic')} a topic of PoseStamped or TransformStamped.{file.contents()}"
        raise InputError(file.path, f"it has no poses on {topic}", remedy)
    cells = array("d")
    for _, recorded, message in file.log.messages([topic]):
        if len(found := poses_in(message)) != 1:
            raise InputError(file.path, f"a message has {len(found)} poses", "Give the gripper's alone", place=topic)
        cells.extend((stamp_of(message.header), recorded, *found[0].numbers))
    table = np.frombuffer(cells).reshape(-1, 9)
    return filled_stamps(table[:, 0], table[:, 1]), poses_from(table[:, 2:], file.path, f"topic {topic}")


def _joint_columns(log: MessageLog, times: Floats) -> dict[str, Floats]:
    """`j1_deg` and so on, if the bag has the joint states of one arm throughout."""
    topics = log.of_kind("JointState")
    topics = ["/joint_states"] if "/joint_states" in topics else topics
    rows: dict[str, array[float]] = {}
    for _, recorded, message in log.messages(topics if len(topics) == 1 else []):
        for name, angle in zip(message.name, message.position.tolist(), strict=False):
            rows.setdefault(name, array("d")).extend((stamp_of(message.header), recorded, angle))
    names = _in_arm_order([name for name in rows if not _NOT_OF_THE_ARM.search(name)])
    columns = {}
    for number, name in enumerate(names, 1):
        stamps, recorded_at, angles = np.frombuffer(rows[name]).reshape(-1, 3).T
        own, first = np.unique(filled_stamps(stamps, recorded_at), return_index=True)
        if own[0] > times.min() + 1 or own[-1] < times.max() - 1 or not np.isfinite(angles).all():
            return {}
        columns[f"j{number}_deg"] = np.degrees(np.interp(times, own, angles[first])).round(6)
    return columns if _FEWEST_JOINTS <= len(names) <= _MOST_JOINTS else {}


def _in_arm_order(names: list[str]) -> list[str]:
    of_ur = [name for joint in _UR_JOINTS for name in names if joint in name]
    if len(of_ur) == len(names) == len(_UR_JOINTS):
        return of_ur
    return sorted(names, key=natural_order) if all(re.search(r"\d", name) for name in names) else names
