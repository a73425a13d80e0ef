"""What a bag and an echoed topic have in common: topics of messages, with their stamps and poses."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from posegauge import limits
from posegauge.errors import InputError
from posegauge.geometry.orientations import QUATERNION_SLACK, XYZW
from posegauge.geometry.poses import Floats, Poses, length, make_poses
from posegauge.model.pose_formats import MILLIMETRES_PER
from posegauge.wording import counted, some_of

Message: TypeAlias = Any
"""An object with the fields of its ROS type."""
PoseNumbers: TypeAlias = tuple[float, float, float, float, float, float, float]
"""x, y, z, qx, qy, qz, qw."""

MOST_LISTED = 40


@dataclass(frozen=True)
class Topic:
    """`kind` is the message type without its package, such as "PoseStamped"."""

    name: str
    kind: str
    count: int


class MessageLog(Protocol):
    """Topics are named with one leading slash."""

    path: Path
    topics: Mapping[str, Topic]

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, float, Message]]:
        """Each message with its topic and the time of recording in seconds, which is 0 if it is not known."""

    def of_kind(self, *kinds: str) -> list[str]:
        return [topic.name for topic in self.topics.values() if topic.kind in kinds and topic.count]

    def listing(self) -> str:
        """The topics, one a line, for a message that asks the user to choose."""
        lines = [f"{each.name} ({each.kind}, {counted(each.count, 'message')})" for each in self.topics.values()]
        more = [f"and {len(lines) - MOST_LISTED} more"] if len(lines) > MOST_LISTED else []
        return "".join(f"\n  - {line}" for line in [*lines[:MOST_LISTED], *more]) or " none"


def topic_name(name: str) -> str:
    return "/" + name.strip().strip("/")


def frame_name(name: str) -> str:
    """tf wrote a leading slash, which tf2 ignores."""
    return name.strip().lstrip("/")


def stamp_of(header: Message) -> float:
    return header.stamp.sec + header.stamp.nanosec * 1e-9


def numbers_of(pose: Message) -> PoseNumbers:
    """Of a Pose or a Transform, however deeply it is wrapped, as in PoseWithCovarianceStamped."""
    while hasattr(pose, "pose"):
        pose = pose.pose
    shift, turn = (pose.position, pose.orientation) if hasattr(pose, "position") else (pose.translation, pose.rotation)
    return shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w


def poses_from(numbers: Floats, source: str | Path, place: str) -> Poses:
    """(n, 7) numbers as poses in millimetres."""
    norms = length(numbers[:, 3:].clip(-2, 2))
    is_valid = (np.abs(numbers).max(axis=1) < limits.OPTION_NUMBER) & (np.abs(norms - 1) <= QUATERNION_SLACK)
    if not is_valid.all():
        shown = some_of([f"{number:.4g}" for number in numbers[is_valid.argmin()]])
        cause = f"{shown} is not a position and a unit quaternion"
        raise InputError(source, cause, "Check the node that publishes it", place=place)
    if len(numbers) == 0:
        return np.zeros((0, 4, 4))
    return make_poses(XYZW.to_rotations(numbers[:, 3:]), numbers[:, :3] * MILLIMETRES_PER["m"])


def filled_stamps(stamps: ArrayLike, recorded: ArrayLike) -> Floats:
    """A stamp that was left at zero becomes the time of recording, less the delay that the stamped messages show."""
    stamps, recorded = np.asarray(stamps, float), np.asarray(recorded, float)
    is_stamped = stamps != 0
    delay = np.median((recorded - stamps)[is_stamped]) if is_stamped.any() else 0.0
    return np.where(is_stamped | (recorded == 0), stamps, recorded - delay)
