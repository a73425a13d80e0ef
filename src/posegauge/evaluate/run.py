"""The inputs of an evaluation, joined by frame and numbered."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.evaluate.options import Requirement
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert
from posegauge.kinematics.repeats import number_trials
from posegauge.kinematics.sightings import Shape, Sightings
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, HandEye, Labels, Names, Record, RobotLog, as_names, index_of, natural_order
from posegauge.parameters import parameter
from posegauge.wording import counted, some_of


@dataclass(frozen=True, eq=False)
class Run:
    """`robot` has one row for each of `frames`. Rows are sorted, so that their order in a file cannot matter."""

    frames: Names
    parts: list[Part]
    estimates: Estimates
    robot: RobotLog | None = None
    hand_eye: HandEye | None = None
    labels: Labels | None = None
    camera_on_robot: bool = False
    requirement: Requirement = field(default_factory=Requirement)
    shortlist: Mask | None = None
    """The estimates that the motion and the instances are found from, if not all."""

    @cached_property
    def shapes(self) -> list[Shape]:
        """Under the loosest symmetry, for finding and tracking instances."""
        return [part.loosest.shape for part in self.parts]

    @cached_property
    def exact_shapes(self) -> list[Shape]:
        """Under the exact or declared symmetry, for judging poses."""
        return [part.exact.shape for part in self.parts]

    @cached_property
    def widest_limits_mm(self) -> Floats:
        """For each kind of part, about how far off a pose may be that meets the requirement."""
        spec = self.requirement.spec
        if spec is None:
            return np.full(len(self.parts), self.requirement.tolerance_mm)
        return np.array([spec.widest_mm(part.name, part.loosest.shape.radius) for part in self.parts])

    @cached_property
    def has_looser_symmetry(self) -> Mask:
        return np.array([part.loosest is not part.exact for part in self.parts])

    @cached_property
    def is_shortlisted(self) -> Mask:
        return np.ones(len(self.estimates), dtype=bool) if self.shortlist is None else self.shortlist

    @cached_property
    def sightings(self) -> Sightings:
        return self._numbered(self.estimates)

    @cached_property
    def labelled(self) -> Sightings:
        assert self.labels is not None
        return self._numbered(self.labels)

    @cached_property
    def scores(self) -> Floats:
        return np.zeros(len(self.estimates)) if self.estimates.scores is None else self.estimates.scores

    @cached_property
    def has_mesh(self) -> Mask:
        return np.array([part.mesh is not None for part in self.parts])

    @cached_property
    def box_centres(self) -> Floats:
        return np.array([part.mesh.box_centre if part.mesh else np.zeros(3) for part in self.parts])

    @cached_property
    def mount_from_carrier(self) -> Poses:
        assert self.robot is not None
        return invert(self.robot.base_from_gripper) if self.camera_on_robot else self.robot.base_from_gripper

    @property
    def camera_from_mount(self) -> Poses | None:
        return None if self.hand_eye is None else invert(self.hand_eye.mount_from_camera)

    @cached_property
    def robot_trials(self) -> Indices:
        """Each frame's trial by the robot's pose, wherever in the log it was first taken."""
        assert self.robot is not None
        return number_trials(self.robot.base_from_gripper)

    @cached_property
    def most_labels(self) -> Indices:
        """For each kind of part, the most that any frame's labels list."""
        most = np.zeros(len(self.parts), dtype=np.intp)
        if self.labels is not None:
            groups, counts = np.unique(self.groups(self.labelled), return_counts=True)
            np.maximum.at(most, groups % len(self.parts), counts)
        return most

    def groups(self, poses: Sightings) -> Indices:
        """One number for each kind of part in each frame."""
        return poses.frame * len(self.parts) + poses.kind

    def only_shortlist(self) -> "Run":
        if self.shortlist is None:
            return self
        return replace(self, estimates=self.estimates.take(self.shortlist), shortlist=None)

    def in_frames(self, frames: Indices) -> "Run":
        is_kept = np.isin(self.sightings.frame, frames)
        return replace(
            self,
            frames=self.frames[frames],
            estimates=self.estimates.take(is_kept),
            robot=self.robot and self.robot.take(frames),
            labels=self.labels and self.labels.take(np.isin(self.labelled.frame, frames)),
            shortlist=None if self.shortlist is None else self.shortlist[is_kept],
        )

    def _numbered(self, table: Estimates) -> Sightings:
        kinds = index_of(table.parts, [part.name for part in self.parts])
        return Sightings(index_of(frames_of(table), self.frames), kinds, table.camera_from_part, self.shapes)


def join(
    estimates: Estimates,
    parts: Mapping[str, Part],
    robot: RobotLog | None = None,
    hand_eye: HandEye | None = None,
    labels: Labels | None = None,
    *,
    more_parts: tuple[str, ...] = (),
) -> Run:
    tables = [table for table in (estimates, labels) if table is not None]
    if robot is None:
        frames = sorted({name for table in tables for name in frames_of(table)}, key=natural_order)
    else:
        frames = sorted(frames_of(robot), key=natural_order)
        robot = robot.take(index_of(np.array(frames, object), frames_of(robot)))
        for table in tables:
            _require_robot_poses(table, robot)
    names = sorted({*more_parts, *(name for table in tables for name in table.parts)}, key=natural_order)
    if len(names) > limits.PART_TYPES:
        cause = f"it names {len(names)} kinds of part, past the limit of {limits.PART_TYPES}"
        raise InputError(estimates.source, cause, "Check that the `part` column holds the kind, not a serial number")

    def in_order(table: Estimates) -> Indices:
        frame = index_of(frames_of(table), frames)
        if len(frame) and np.bincount(frame).max() > limits.ESTIMATES_PER_FRAME:
            cause = f"it has more rows than the limit of {limits.ESTIMATES_PER_FRAME} a frame"
            place = f"frame {frames[np.bincount(frame).argmax()]}"
            raise InputError(table.source, cause, "Check the `frame` column, or drop low scores", place=place)
        return np.lexsort((*table.camera_from_part[:, :3, 3].T.round(2), index_of(table.parts, names), frame))

    return Run(
        np.array(frames, object),
        [parts.get(name) or Part(name, symmetry_source="unknown") for name in names],
        estimates.take(in_order(estimates)),
        robot,
        hand_eye,
        labels.take(in_order(labels)) if labels else None,
    )


def frames_of(table: Estimates | RobotLog) -> Names:
    """Frame names; a table with times alone is named by them."""
    if table.frames is not None:
        return table.frames
    assert table.times is not None
    return as_names([f"{time:.6f}" for time in table.times])


def with_robot_pose(table: Record, robot: RobotLog) -> Record:
    """The rows whose frame is in the log."""
    return table.take(index_of(frames_of(table), frames_of(robot)) >= 0)


def offset_frames(estimates: Estimates, robot: RobotLog, offset: int) -> tuple[Estimates, RobotLog, list[Finding]]:
    """Rename the robot's frames so that each goes with the estimates `offset` frames earlier."""
    names = np.array(sorted(frames_of(robot), key=natural_order), object)
    robot, wanted = robot.take(index_of(names, frames_of(robot))), frames_of(estimates)
    if all(name.isdecimal() for name in names) and not set(wanted) <= set(names):
        return estimates, robot.at_frames(as_names([int(name) - offset for name in names])), []
    if abs(offset) >= len(names):
        cause = f"{offset} leaves no frame with a robot pose, since the log has {len(names):,}"
        raise InputError(parameter("frame_offset"), cause, "Give a smaller one")
    rows = np.arange(max(offset, 0), len(names) + min(offset, 0))
    robot = robot.take(rows).at_frames(names[rows - offset])
    lost = sorted(set(wanted) & (set(names) - set(frames_of(robot))), key=natural_order)
    text = f"The frame offset leaves no robot pose for frame {some_of(lost)}, which is left out."
    findings = [Finding("frames_left_out", text, {"frames": lost})] if lost else []
    return estimates.take(index_of(wanted, lost) < 0), robot, findings


def _require_robot_poses(table: Estimates, robot: RobotLog) -> None:
    wanted, known = set(frames_of(table)), set(frames_of(robot))
    if wanted <= known:
        return
    lacking = sorted(wanted - known, key=natural_order)
    remedy = f"Add them to the log, or remove their rows from {table.source}"
    if all(name.isdecimal() for name in wanted):
        for offset in (-1, 1):
            if {str(int(name) + offset) for name in wanted} <= known:
                remedy += f". If the frames are shifted by one, pass {parameter('frame_offset', offset)}"
    cause = f"it has no pose for {counted(len(lacking), 'frame')} of {table.source}"
    raise InputError(robot.source, cause, remedy, place=f"frame {some_of(lacking)}")
