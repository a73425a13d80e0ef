"""From the user's records to a run that is joined, in step and read the right way."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.evaluate.inputs.base_frame import in_base_frame, in_camera_frame, remark_on_base
from posegauge.evaluate.inputs.clock import Stream, fine_offset, rough_offset
from posegauge.evaluate.inputs.diagnosis import diagnose
from posegauge.evaluate.inputs.hidden import without_hidden
from posegauge.evaluate.inputs.robot_rows import require_one_tool, with_stops_as_frames
from posegauge.evaluate.inputs.shortlist import counted_shortlist, shortlisted
from posegauge.evaluate.inputs.stops import without_homes
from posegauge.evaluate.options import Options
from posegauge.evaluate.origin import find_copies, origin_of
from posegauge.evaluate.run import Run, join, offset_frames, with_robot_pose
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog, plain_name
from posegauge.parameters import parameter
from posegauge.wording import counted, some_of


def prepare(
    estimates: Estimates,
    given_parts: Iterable[Part] | Mapping[str, Part],
    robot: RobotLog | None,
    given_hand_eye: HandEye | ArrayLike | None,
    labels: Labels | None,
    options: Options,
) -> tuple[Run, list[Finding]]:
    parts = parts_by_name(given_parts)
    hand_eye = given_hand_eye if isinstance(given_hand_eye, HandEye | None) else HandEye(np.asarray(given_hand_eye))
    _require_sense(estimates, parts, robot, hand_eye, labels, options)
    used = Counter([*estimates.parts, *(labels.parts if labels else ())])
    names = _one_name_per_part(parts, [*options.expect, *(name for name, _ in used.most_common())])
    estimates, labels = estimates.with_parts_renamed(names), labels and labels.with_parts_renamed(names)
    findings: list[Finding] = []
    if robot is not None and estimates.times is None:
        robot, findings = with_stops_as_frames(robot)
    if labels and hand_eye and origin_of(labels).is_lower_bound:
        text = "The labels come from a run that could only bound its error, so the robot's motion is used instead."
        findings.append(Finding("labels_ignored", text))
        labels = None

    if robot is None and estimates.empty_times:
        text = f"Without a robot log, {counted(len(estimates.empty_times), 'empty message')} could not be judged."
        findings.append(Finding("frames_left_out", text, blocks_pass=True))
    joiner = _Joiner(parts, hand_eye, options, findings)
    if robot is None or (robot.frames is not None and estimates.frames is not None):
        return joiner.by_frames(estimates, robot, labels), findings
    return joiner.by_times(estimates, robot, labels), findings


@dataclass(frozen=True)
class _Joiner:
    """Joins the tables into a checked run, and adds to `findings` what it notices."""

    parts: Mapping[str, Part]
    hand_eye: HandEye | None
    options: Options
    findings: list[Finding]

    def by_frames(self, estimates: Estimates, robot: RobotLog | None, labels: Labels | None) -> Run:
        if robot is not None and self.options.frame_offset:
            estimates, robot, lost = offset_frames(estimates, robot, self.options.frame_offset)
            self.findings.extend(lost)
            labels = labels and with_robot_pose(labels, robot)
        run, homes = without_homes(self._joined(estimates, robot, labels), is_stream=False)
        run = self._checked(run)
        self.findings.extend(homes)
        return run

    def by_times(self, estimates: Estimates, robot: RobotLog, labels: Labels | None) -> Run:
        if robot.times is None:
            cause = f"it has frames but no times, and {estimates.source} has times but no frames"
            raise InputError(robot.source, cause, "Give both files a `frame` column, or both a `time` column")
        stream = Stream.of(robot)
        estimates, robot, lost = stream.sample(estimates, self._clock_offset(stream, estimates), labels)
        labels = labels and with_robot_pose(labels, robot)
        run, homes = without_homes(self._joined(estimates, robot, labels), is_stream=True)
        # The estimates were checked on the way to the offset.
        run = self._checked(run) if labels else shortlisted(run, self.options.expect)
        self.findings.extend(lost + homes)
        return run

    def _clock_offset(self, stream: Stream, estimates: Estimates) -> float:
        options, given = self.options, self.options.clock_offset_s
        if given is None and options.is_in_base and options.camera_on_robot:
            # Parts that stand still in the base frame show nothing of the robot's motion.
            given = 0.0
        offset = given
        if offset is None:
            offset = rough_offset(stream, counted_shortlist(self._joined(estimates, None, None), options.expect))
        covered, robot, _ = stream.sample(estimates, offset)
        run = self._checked(self._joined(covered, robot, None))
        if given is None:
            offset = fine_offset(stream, run, offset, options.expect)
        text = (
            f"The robot's stream was read at the estimates' times plus a "
            f"{'fitted' if given is None else 'given'} clock offset of {1000 * offset:.1f} ms. "
            "A cell that picks while moving must allow for that offset too."
        )
        self.findings.append(Finding("clock_offset", text, {"seconds": offset}))
        return offset

    def _joined(self, estimates: Estimates, robot: RobotLog | None, labels: Labels | None) -> Run:
        options = self.options
        expected = tuple(name for name, count in options.expect.items() if count)
        run = join(estimates, self.parts, robot, self.hand_eye, labels, more_parts=expected)
        run = replace(run, camera_on_robot=options.camera_on_robot, requirement=options.requirement)
        return in_camera_frame(run) if options.is_in_base and robot is not None else run

    def _checked(self, run: Run) -> Run:
        require_one_tool(run)
        run, hidden = without_hidden(run)
        remarks = [*hidden, *find_copies(run)]
        run = shortlisted(run, self.options.expect)
        as_given, is_in_base = run.only_shortlist(), self.options.is_in_base and run.robot is not None
        if is_in_base:
            as_given = in_base_frame(as_given, self.hand_eye)
            remarks += remark_on_base(as_given)
        if self.options.diagnose:
            remarks += diagnose(as_given, self.options.frame_offset, is_in_base=is_in_base)
        self.findings.extend(each for each in remarks if each not in self.findings)
        return run


def parts_by_name(parts: Iterable[Part] | Mapping[str, Part]) -> dict[str, Part]:
    named = parts.items() if isinstance(parts, Mapping) else ((part.name, part) for part in parts)
    return {plain_name(name): _named(part, plain_name(name)) for name, part in named}


def _named(part: Part, name: str) -> Part:
    """The same part where it can be, since it keeps what has been worked out about its symmetry."""
    return part if part.name == name else replace(part, name=name)


def _one_name_per_part(parts: Mapping[str, Part], used: list[str]) -> dict[str, str]:
    """`Bolt` and `bolt`, or `8` and `obj_000008`, are one part if they lead to one file. The first name wins."""

    def identity(name: str) -> object:
        part = parts.get(name)
        return name.casefold() if part is None or part.mesh is None else (part.source or name,)

    first: dict[object, str] = {}
    return {name: first.setdefault(identity(name), name) for name in used}


def _require_sense(
    estimates: Estimates,
    parts: Mapping[str, Part],
    robot: RobotLog | None,
    hand_eye: HandEye | None,
    labels: Labels | None,
    options: Options,
) -> None:
    for table in (estimates, robot, labels):
        if table is not None and len(table) == 0:
            raise InputError(table.source, "it holds no poses", "Check that the export finished")
    if robot is None and hand_eye is not None:
        cause = "a hand-eye transform is of no use without a robot log"
        raise InputError(hand_eye.provenance.source, cause, f"Pass {parameter('robot')} too")
    if labels is not None and labels.is_hidden.all():
        raise InputError(labels.source, "every label is under 10 % visible", "Check the `visible` column")
    known = sorted({*parts, *estimates.parts, *(labels.parts if labels else ())})
    spec = options.requirement.spec
    for name, count in options.expect.items():
        is_only_in_spec = count == 0 and spec is not None and name in spec.parts
        if name not in known and not is_only_in_spec:
            cause = f"there is no mesh and no estimate for `{name}`"
            raise InputError(parameter("expect"), cause, f"Choose among {some_of(known)}")
