"""Join time-stamped streams: the robot's pose is interpolated at each estimate's time, plus a clock offset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from posegauge import progress
from posegauge.batches import spread_rows
from posegauge.errors import InputError
from posegauge.evaluate.inputs.stops import Missed, has_row_a_stop, missed_captures, missed_within_stops
from posegauge.evaluate.reference.robot import track_with_robot
from posegauge.evaluate.run import Run, frames_of, with_robot_pose
from posegauge.geometry.poses import Floats, Mask, Poses, angle_between, interpolate, invert, length
from posegauge.kinematics.chain import EVERYTHING, Links, fit_chain
from posegauge.kinematics.frame_pairs import FramePairs
from posegauge.model.finding import Finding
from posegauge.model.poses import Estimates, Labels, Names, RobotLog, as_names
from posegauge.parameters import parameter
from posegauge.wording import counted

# Offsets up to this are tried in these steps. If none fits, so many are tried over the whole stream.
_USUAL_OFFSET_S, _USUAL_STEP_S = 2.0, 0.02
_FAR_OFFSETS = 600
# Of the angles that the robot and the parts turn through, in radians: a good mean mismatch, and the most that counts.
_GOOD_MISMATCH, _WORST_MISMATCH = 0.02, 0.2
# An offset must leave less than this share of the mismatch that none does.
_CLEARLY_BETTER = 0.8
# The fine search narrows from this reach to this precision, on at most so many frames.
_FINE_REACH_S, _PRECISION_S = 0.25, 2e-5
_MOST_FRAMES = 400
# Samples that are this many usual steps apart are not interpolated.
_GAP_IN_STEPS = 5
# A frame or two at either end of a log that was started by hand.
_MOST_FRAMES_LOST_AT_ENDS = 0.01


@dataclass(frozen=True, eq=False)
class Stream:
    """A robot log in time order, with no time twice. A sparse one has one row a stop, and is not interpolated."""

    log: RobotLog
    times: Floats
    is_sparse: bool

    @classmethod
    def of(cls, log: RobotLog) -> "Stream":
        assert log.times is not None
        times, rows = np.unique(log.times, return_index=True)
        if len(times) < 2:
            raise InputError(log.source, "the stream has fewer than two times", "Record the whole motion")
        return cls(log.take(rows), times, has_row_a_stop(times, log.base_from_gripper[rows]))

    def covers(self, times: Floats) -> Mask:
        """Whether a time lies on a sample, or between two that are not unusually far apart."""
        steps = np.diff(self.times)
        if self.is_sparse:
            return np.abs(self.times[self.nearest(times)] - times) <= np.median(steps) / 2
        before, share = self._locate(times)
        is_between = (share >= 0) & (share <= 1) & (steps[before] <= _GAP_IN_STEPS * np.median(steps))
        return is_between | (np.minimum(np.abs(share), np.abs(share - 1)) * steps[before] < 1e-5)

    def nearest(self, times: Floats) -> np.ndarray:
        before, share = self._locate(times)
        return before + (share > 0.5)

    def poses_at(self, times: Floats) -> Poses:
        if self.is_sparse:
            return self.log.base_from_gripper[self.nearest(times)]
        before, share = self._locate(times)
        poses = self.log.base_from_gripper
        return interpolate(poses[before], poses[before + 1], np.clip(share, 0, 1))

    def sample(
        self, estimates: Estimates, offset_s: float, labels: Labels | None = None
    ) -> tuple[Estimates, RobotLog, list[Finding]]:
        """The estimates that the stream covers, and the robot's pose at every capture, with or without an estimate."""
        if estimates.times is None:
            cause = f"it has no `time` column to go with the times of {self.log.source}"
            raise InputError(estimates.source, cause, "Give both files a `frame` column, or both a `time` column")
        timed = [table for table in (estimates, labels) if table is not None and table.times is not None]
        form, empty_times = "{:.6f}" if estimates.frames is None else "at {:.6f} s", estimates.empty_times
        captures = [*map(frames_of, timed), as_names([form.format(time) for time in empty_times])]
        names, first = np.unique(np.concatenate(captures).astype(str), return_index=True)
        times = np.concatenate([*(np.asarray(table.times) for table in timed), empty_times])[first] + offset_s
        is_covered = self.covers(times)
        if not is_covered.any():
            cause = (
                f"its times, {self.times[0]:.3f} to {self.times[-1]:.3f} s, do not cover those of "
                f"{estimates.source}, {times.min():.3f} to {times.max():.3f} s"
            )
            remedy = f"Pass {parameter('clock_offset_s')} with the seconds to add to the estimates' times"
            raise InputError(self.log.source, cause, remedy)
        missed = self._missed(np.unique(times))
        more_names = as_names([form.format(time - offset_s) for time in missed.times])
        robot = self._log_at(np.append(names[is_covered], more_names), np.append(times[is_covered], missed.times))
        kept = with_robot_pose(estimates, robot)
        return kept, robot, [*self._on_lost(times[~is_covered], len(times)), *missed.findings]

    def _missed(self, captured: Floats) -> Missed:
        if not self.is_sparse:
            return missed_captures(self.times, self.log.base_from_gripper, captured)
        captured = captured[self.covers(captured)]
        stop = self.nearest(captured)
        # The log does not say how long a stop lasts, so the captures may lie on either side of its row.
        within = missed_within_stops(self.times, self.times, stop, captured)
        return replace(within, times=np.append(np.delete(self.times, stop), within.times))

    def _log_at(self, frames: Names, times: Floats) -> RobotLog:
        nearest = self.nearest(times)
        return RobotLog(
            frames,
            self.poses_at(times),
            columns={name: column[nearest] for name, column in self.log.columns.items()},
            provenance=replace(self.log.provenance, numbers=self._numbers_at(nearest)),
        )

    def _on_lost(self, times: Floats, total: int) -> list[Finding]:
        if len(times) == 0:
            return []
        is_in_gap = (times > self.times[0]) & (times < self.times[-1])
        blocks_pass = bool(is_in_gap.any()) or len(times) > _MOST_FRAMES_LOST_AT_ENDS * total
        frames = counted(len(times), "frame")
        text = f"{frames} fell outside the robot's stream or in a gap of it, and could not be judged."
        return [Finding("frames_left_out", text, {"count": len(times)}, blocks_pass)]

    def _numbers_at(self, rows: np.ndarray) -> Floats | None:
        return None if self.log.provenance.numbers is None else self.log.provenance.numbers[rows]

    def _locate(self, times: Floats) -> tuple[np.ndarray, Floats]:
        before = np.clip(np.searchsorted(self.times, times) - 1, 0, len(self.times) - 2)
        return before, (times - self.times[before]) / (self.times[before + 1] - self.times[before])


def rough_offset(stream: Stream, alone: Run) -> float:
    """The offset at which the robot turns through the same angles as the parts do.

    Angles need no hand-eye transform, and survive inverted poses and wrong units. `alone` has no robot log.
    """
    alone = alone.only_shortlist()
    times, pairs = alone.estimates.times, FramePairs(alone.sightings)
    if times is None or len(pairs) == 0:
        return 0.0
    progress.stage("Aligning the clocks")
    moments, index = np.unique(times[np.stack([pairs.before, pairs.after])], return_inverse=True)

    def mismatch(offsets: Floats) -> Floats:
        poses = stream.poses_at(np.add.outer(offsets, moments))
        turned = angle_between(poses[:, index[0]], poses[:, index[1]])
        return np.minimum(pairs.angle_mismatch(alone.sightings, turned), _WORST_MISMATCH).mean(axis=1)

    def best(offsets: Floats) -> tuple[float, float]:
        offsets = offsets[np.argsort(np.abs(offsets), kind="stable")]
        costs = np.concatenate([mismatch(some) for some in np.array_split(offsets, 1 + len(offsets) // 32)])
        return float(costs.min()), float(offsets[costs.argmin()])

    near_mismatch, near = best(np.arange(-_USUAL_OFFSET_S, _USUAL_OFFSET_S, _USUAL_STEP_S).round(6))
    if near_mismatch > _GOOD_MISMATCH:
        middle = float(np.median(times))
        offsets = np.linspace(stream.times[0] - middle, stream.times[-1] - middle, _FAR_OFFSETS)
        step = offsets[1] - offsets[0]
        far_mismatch, far = best(best(offsets)[1] + np.linspace(-step, step, 65))
        if 2 * far_mismatch < near_mismatch:
            return far
    return near if near_mismatch < _CLEARLY_BETTER * mismatch(np.zeros(1))[0] else 0.0


def fine_offset(stream: Stream, run: Run, rough: float, expect: Mapping[str, int]) -> float:
    """The offset with the least scatter. `run` was sampled at `rough`."""
    if stream.is_sparse and (moments := run.estimates.times) is not None:
        # Many offsets give the same rows. This one leaves each estimate the most room for its own delay.
        return float(np.median(stream.times[stream.nearest(moments + rough)] - moments))
    run = run.in_frames(spread_rows(len(run.frames), _MOST_FRAMES))
    tracks = track_with_robot(run, expect)
    if tracks.fit is None or run.estimates.times is None:
        return rough
    # Wrong poses take part too, since a wrong offset is what puts the fastest frames outside the gate.
    pairs = np.flatnonzero(tracks.matches.estimate >= 0)
    rows, chain = tracks.matches.estimate[pairs], tracks.fit.chain
    times, ends = run.estimates.times[rows], tracks.expected[pairs]

    def scatter(offset: float) -> float:
        poses = stream.poses_at(times + offset)
        links = Links(
            run.sightings[rows], ends.left_index, invert(poses) if run.camera_on_robot else poses, ends.right_index
        )
        residuals = fit_chain(links, chain, EVERYTHING, iterations=3).residuals
        sizes = np.hypot(length(residuals[:, :3]), links.observed.radii * length(residuals[:, 3:]))
        return float(np.log(sizes + 0.01).mean())

    offset, reach = rough, _FINE_REACH_S
    while reach > _PRECISION_S:
        offset = min((offset + reach * step for step in (0, -0.4, 0.4, -0.8, 0.8)), key=scatter)
        reach *= 0.3
    # Clocks that agree, or a robot that stood still for each image, leave nothing to gain but noise.
    return offset if abs(offset) > _USUAL_OFFSET_S or scatter(offset) < scatter(0) - 2 / len(run.frames) else 0.0
