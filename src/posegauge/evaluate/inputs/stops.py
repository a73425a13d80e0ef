"""The captures that gave no estimate. In time-stamped input they leave no row, so the robot's stream must show them."""

from dataclasses import dataclass, field

import numpy as np

from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, angle_between, interpolate, length, spread_directions
from posegauge.kinematics.repeats import SAME_POSE_ANGLE, SAME_POSE_MM, is_same_pose
from posegauge.kinematics.sightings import ranks_within
from posegauge.model.finding import Finding
from posegauge.wording import counted

_MM_PER_RADIAN = SAME_POSE_MM / SAME_POSE_ANGLE
# Below this share of its travelling speed, the robot stands.
_STILL_SHARE_OF_SPEED = 0.05
# A pause is a way point if it is under half as long as the shorter captures, and no longer than braking and starting.
_SHORT_CAPTURES, _WAY_POINT_SHARE, _LONGEST_WAY_POINT_S = 0.1, 0.5, 0.3
# Nine gaps in ten lie within a quarter of a beat of a whole number of beats.
_STEADY_SHARE, _BEAT_SLACK = 0.9, 0.25
# Of the stream's time, before the first estimate and after the last.
_MOST_IDLE_SHARE = 0.1
# What one stop in ten achieves is what all should: the most captures, and the least wait before and after them.
_BEST_STOPS = 0.1
# The volume's margin is a share of its width, plus so many diameters over the number of poses.
_MARGIN_SHARE_OF_WIDTH, _SPACING_IN_DIAMETERS = 0.1, 4.0
_MOST_SHARE_OF_HOMES = 0.1
# The robot comes home at least so often, and so many times as often as to a usual pose.
_FEWEST_HOME_VISITS, _HOME_VISITS_RATIO = 3, 2
_DIRECTIONS = np.vstack([np.eye(3), spread_directions(60)])


@dataclass(frozen=True)
class Missed:
    """The times of the captures without an estimate. A finding says so where they cannot be known."""

    times: Floats = field(default_factory=lambda: np.zeros(0))
    findings: list[Finding] = field(default_factory=list)


def has_row_a_stop(times: Floats, poses: Poses) -> bool:
    """Whether the robot logs one row at each stop and nothing of its way, so that it cannot be interpolated."""
    if len(times) < 3:
        return False
    between = interpolate(poses[:-2], poses[2:], (times[1:-1] - times[:-2]) / (times[2:] - times[:-2]))
    is_near_next = _distances(poses[1:], poses[:-1]) < SAME_POSE_MM
    return bool((is_same_pose(between, poses[1:-1]) | is_near_next[1:] | is_near_next[:-1]).mean() < 0.5)


def missed_captures(times: Floats, poses: Poses, captured: Floats) -> Missed:
    """`times` and `poses` are the robot's dense stream, and `captured` the times of its frames, in order."""
    starts, ends = _stops(times, poses)
    slack = np.median(np.diff(times)) / 2
    stop = np.maximum(np.searchsorted(starts, captured + slack) - 1, 0)
    is_at_stop = np.zeros(len(captured), dtype=bool)
    if len(starts):
        is_at_stop = (captured >= starts[stop] - slack) & (captured <= ends[stop] + slack)
    runs_through_moves = np.count_nonzero(~is_at_stop) >= len(starts) and _beat_of(np.diff(captured))
    if is_at_stop.mean() < 0.5 or runs_through_moves:
        return _missed_beats(times, captured)
    durations = ends - starts
    shortest = min(_WAY_POINT_SHARE * np.quantile(durations[stop[is_at_stop]], _SHORT_CAPTURES), _LONGEST_WAY_POINT_S)
    is_empty = np.bincount(stop[is_at_stop], minlength=len(starts)) == 0
    within = missed_within_stops(starts, ends, stop[is_at_stop], captured[is_at_stop])
    findings = within.findings
    if count := int(np.count_nonzero(is_empty & (durations < shortest))):
        text = f"Taken for way points, and not for misses: {counted(count, 'pause')} of under {shortest:.2g} s."
        findings.append(Finding("way_points", text, {"count": count}))
    return Missed(np.append((starts + durations / 2)[is_empty & (durations >= shortest)], within.times), findings)


def missed_within_stops(starts: Floats, ends: Floats, stop: Indices, captured: Floats) -> Missed:
    """The gaps in the beat at stops with several captures. `stop` is each capture's, and the times are in order."""
    stops, first, counts = np.unique(stop, return_index=True, return_counts=True)
    full = int(np.quantile(counts, 1 - _BEST_STOPS, method="lower"))
    if full == 1:
        return Missed()
    before = np.flatnonzero(np.diff(stop) == 0)
    gaps = captured[before + 1] - captured[before]
    beat = _beat_of(gaps)
    # Where most stops have one capture, the others may be second tries.
    if beat is None or np.median(counts) == 1:
        cause = "The stops have different numbers of captures, at no common rate"
        return Missed(findings=[_uncounted(cause)] if counts.min() < full else [])
    inside = np.maximum(np.rint(gaps / beat) - 1, 0)
    # A longer gap is a wait, after which the robot's program starts again.
    inside[inside >= full] = 0
    room = np.maximum(full - counts - np.bincount(np.searchsorted(stops, stop[before]), inside, len(stops)), 0)
    earliest, latest = captured[first], captured[first + counts - 1]
    early = np.minimum(_idle_beats((earliest - starts[stops]) / beat), room)
    late = np.minimum(_idle_beats((ends[stops] - latest) / beat), room - early)
    runs = (captured[before], beat, inside), (earliest, -beat, early), (latest, beat, late)
    return Missed(np.concatenate([_following(*run) for run in runs]))


def without_homes(run: Run, is_stream: bool) -> tuple[Run, list[Finding]]:
    """Leave out the frames that have no estimate and lie outside the volume that the estimates cover."""
    is_used = np.bincount(run.sightings.frame, minlength=len(run.frames)) > 0
    if run.robot is None or is_used.all() or not is_used.any():
        return run, []
    is_away = ~_in_volume(run.robot.base_from_gripper[:, :3, 3], is_used, _is_homelike(run.robot_trials, is_used))
    if run.labels is not None:
        is_away[run.labelled.frame] = False
    homes, others = (len(np.unique(run.robot_trials[some])) for some in (is_away, ~is_away))
    # So many different poses are a second work area and no home. A log by frames says that they were captures.
    is_work_area = homes > _MOST_SHARE_OF_HOMES * others
    if homes == 0 or (is_work_area and not is_stream):
        return run, []
    text = (
        f"Left out, as at home or at a tool change: {counted(int(is_away.sum()), 'robot stop')} without an estimate, "
        f"at {counted(homes, 'pose')} outside the volume that the estimates cover. The verdict does not hold there."
    )
    if is_work_area:
        text += " That is too many for a home. If they are no captures, give both files a `frame` column."
    finding = Finding("stops_left_out", text, {"frames": run.frames[is_away].tolist()}, is_work_area)
    return run.in_frames(np.flatnonzero(~is_away)), [finding]


def _stops(times: Floats, poses: Poses) -> tuple[Floats, Floats]:
    """When each stop starts and ends."""
    steps = _distances(poses[1:], poses[:-1])
    speeds = steps / np.diff(times)
    order = np.argsort(speeds)
    travelling = speeds[order[np.searchsorted(np.cumsum(steps[order]), steps.sum() / 2)]]
    is_still = (speeds <= _STILL_SHARE_OF_SPEED * travelling) & (steps < SAME_POSE_MM)
    edges = np.diff(np.concatenate([[0], is_still, [0]]))
    first, last = np.flatnonzero(edges == 1), np.flatnonzero(edges == -1)
    if len(first) == 0:
        return times[:0], times[:0]
    # Noise can split a stop, but then the robot has gone nowhere in between.
    travelled = np.append(0, np.cumsum(steps))
    is_apart = travelled[first[1:]] - travelled[last[:-1]] > SAME_POSE_MM
    return times[first[np.append(True, is_apart)]], times[last[np.append(is_apart, True)]]


def _missed_beats(times: Floats, captured: Floats) -> Missed:
    """A camera that runs while the robot moves keeps a beat, and a gap in it is a miss."""
    gaps = np.diff(captured)
    if (beat := _beat_of(gaps)) is None:
        return Missed(findings=[_uncounted("The estimates come neither at the robot's stops nor at a steady rate")])
    # More misses than this would fail any requirement, and only cost memory.
    beats = np.clip(np.rint(gaps / beat), 1, 4 * len(captured))
    findings = []
    if np.ptp(captured) + 2 * beat < (1 - _MOST_IDLE_SHARE) * np.ptp(times):
        findings.append(_uncounted("The robot's stream goes on long before the first estimate or after the last"))
    return Missed(_following(captured[:-1], gaps / beats, beats - 1), findings)


def _beat_of(gaps: Floats) -> float | None:
    """The step of which nearly all the gaps are whole multiples, if there is one."""
    if len(gaps) == 0:
        return None
    beat = float(np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.25)]))
    beats = np.rint(gaps / beat)
    return beat if np.mean((np.abs(gaps / beat - beats) <= _BEAT_SLACK) & (beats > 0)) >= _STEADY_SHARE else None


def _idle_beats(waits: Floats) -> Floats:
    """How many captures would have fitted into each wait, which is in beats, beyond the shortest waits.

    Captures that the robot triggers all wait alike, but for whole beats. A camera that runs freely waits for any part
    of a beat, so it gets the benefit of the doubt.
    """
    is_triggered = abs(np.exp(2j * np.pi * waits).mean()) > 0.5
    slack = _BEAT_SLACK if is_triggered else -_BEAT_SLACK
    return np.maximum(np.floor(waits - np.quantile(waits, _BEST_STOPS) + slack), 0)


def _following(times: Floats, steps: Floats | float, counts: Floats) -> Floats:
    """After each time, so many more at its step."""
    rows = np.repeat(np.arange(len(times)), counts.astype(np.intp))
    return times[rows] + (1 + ranks_within(rows)) * np.broadcast_to(steps, times.shape)[rows]


def _uncounted(cause: str) -> Finding:
    text = (
        f"{cause}, so a capture without an estimate would leave no trace. "
        "Give the robot's pose at each capture, with a `frame` column in both files."
    )
    return Finding("captures_uncounted", text, blocks_pass=True)


def _is_homelike(trials: Indices, is_used: Mask) -> Mask:
    """The frames at a pose to which the robot keeps returning, and which never gives an estimate."""
    visits = np.bincount(trials[np.diff(trials, prepend=-1) != 0])
    has_estimate = np.bincount(trials, is_used) > 0
    often = max(_FEWEST_HOME_VISITS, _HOME_VISITS_RATIO * np.median(visits[has_estimate]))
    return (~has_estimate & (visits >= often))[trials]


def _in_volume(positions: Floats, is_inside: Mask, is_homelike: Mask) -> Mask:
    """The hull of some positions, with a margin for all but a home.

    It grows by those that it takes in, so a blind corner stays inside.
    """
    heights = positions @ _DIRECTIONS.T
    widths = np.ptp(heights[is_inside], axis=0)
    spacing = _SPACING_IN_DIAMETERS * widths.max() / is_inside.sum()
    margins = np.outer(~is_homelike, _MARGIN_SHARE_OF_WIDTH * widths + spacing) + SAME_POSE_MM
    while True:
        low, high = heights[is_inside].min(axis=0) - margins, heights[is_inside].max(axis=0) + margins
        is_reached = ((heights >= low) & (heights <= high)).all(axis=1)
        if np.array_equal(is_reached, is_inside):
            return is_inside
        is_inside = is_reached


def _distances(first: Poses, second: Poses) -> Floats:
    return length(first[:, :3, 3] - second[:, :3, 3]) + _MM_PER_RADIAN * angle_between(first, second)
