"""Errors that change during a run: drift in the camera's frame, and slip in the carrier's."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from posegauge.distributions import f_quantile
from posegauge.evaluate.instances.matching import offsets
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, length, rotate
from posegauge.kinematics.error_terms import drift_courses
from posegauge.kinematics.sightings import rows_by_value
from posegauge.model.finding import Finding

_FEWEST_FRAMES = 10
_FEWEST_ON_A_SIDE = 3
_LEAST_T = 6.5
_CHANCE = 1e-4
_LEAST_NOISE_MULTIPLE = 3.0
_LEAST_MM = 0.3


@dataclass(frozen=True)
class _StepOrTrend:
    """`frame` is the first after a step, or None for a trend, which has a column of `drift_courses`."""

    size_mm: float
    frame: int | None
    explained: float
    move: Floats
    trend: int

    def of(self, frames: Indices) -> Floats:
        course = _trends(frames)[self.trend] if self.frame is None else frames >= self.frame
        return np.outer(course - course.mean(), self.move)


def find_changes(run: Run, measured: Measurement) -> list[Finding]:
    tracks = measured.tracks
    if tracks is None or tracks.fit is None:
        return []
    pairs = np.flatnonzero((measured.estimate >= 0) & np.isfinite(tracks.references[:, 0, 0]))
    seen, expected = (
        run.sightings[measured.estimate[pairs]].with_shapes(tracks.expected.observed.shapes),
        tracks.expected.observed.with_poses(tracks.references)[pairs],
    )
    # Shifts and turns alike, as millimetres at the part's rim.
    in_camera = offsets(run, seen, expected).reshape(-1, 2, 3)
    in_camera[:, 1] *= (seen.radii * run.has_mesh[seen.kind])[:, None]
    camera_from_carrier = tracks.fit.chain.left[tracks.expected.left_index[pairs]] @ tracks.expected.middle[pairs]
    in_carrier = rotate(camera_from_carrier[:, None, :3, :3].mT, in_camera).reshape(-1, 6)
    frames, first_rows = np.unique(seen.frame, return_index=True)
    drift, shared = (_medians(seen.frame, values) for values in (in_camera.reshape(-1, 6), in_carrier))

    def when(change: _StepOrTrend) -> str:
        return "steadily over the run" if change.frame is None else f"at frame {run.frames[change.frame]}"

    def finding(kind: str, text: str, change: _StepOrTrend, **details: str) -> Finding:
        frame = None if change.frame is None else run.frames[change.frame]
        return Finding(kind, text, {"size_mm": change.size_mm, "frame": frame, **details})

    findings = []
    views = camera_from_carrier[:, :3, :3].reshape(-1, 9)
    frame_views = views[first_rows]
    drifted, slipped = _drift_and_slip(frames, drift, shared, frame_views)
    instances = rows_by_value(tracks.expected.right_index[pairs])
    if drifted:
        text = (
            f"Drift: all estimates moved by {drifted.size_mm:.1f} mm in the camera's frame, {when(drifted)}. "
            "Check for warm-up or a loose camera."
        )
        findings.append(finding("drift", text, drifted))
    if slipped:
        text = f"Slip: all parts seem to have moved by {slipped.size_mm:.1f} mm, {when(slipped)}. Check the fixture."
        findings.append(finding("slip", text, slipped))
    if drifted or slipped:
        if len(instances) < 3:
            return findings
        in_carrier -= shared[np.searchsorted(frames, seen.frame)]
    for number, rows in instances.items():
        if change := _find_change(seen.frame[rows], in_carrier[rows], views[rows]):
            part, name = run.parts[tracks.roster.kinds[number]].name, tracks.roster.names[number]
            text = f"Slip: {part} {name} seems to have moved by {change.size_mm:.1f} mm in its fixture, {when(change)}."
            findings.append(finding("slip", text, change, part=part, instance=name))
    return findings


def _drift_and_slip(
    frames: Indices, in_camera: Floats, in_carrier: Floats, views: Floats
) -> tuple[_StepOrTrend | None, _StepOrTrend | None]:
    """The change that explains most, and then whichever of the other kind it was hiding."""
    drifted, slipped = _find_change(frames, in_camera, views), _find_change(frames, in_carrier, views)
    camera_from_carrier = views.reshape(-1, 1, 3, 3)

    def behind(change: _StepOrTrend, values: Floats, turns: Floats) -> _StepOrTrend | None:
        rest = rotate(turns, (values - change.of(frames)).reshape(-1, 2, 3)).reshape(-1, 6)
        hidden = _find_change(frames, rest, views)
        # One event that is fitted badly leaves a trace of itself.
        return hidden if hidden and (hidden.frame is None) != (change.frame is None) else None

    # Along the optical axis the two look alike, and then a trend is likelier drift and a step likelier slip.
    if slipped and (not drifted or slipped.explained * (0.9 if slipped.frame is None else 1.1) > drifted.explained):
        return behind(slipped, in_carrier, camera_from_carrier), slipped
    return drifted, drifted and behind(drifted, in_camera, camera_from_carrier.mT)


def _trends(frames: Indices) -> Floats:
    return drift_courses((frames - frames.min()) / np.ptp(frames)).T


def _medians(frames: Indices, values: Floats) -> Floats:
    table = pl.DataFrame(values, orient="row").with_columns(frame=frames)
    return table.group_by("frame").median().sort("frame").drop("frame").to_numpy()


def _find_change(frames: Indices, values: Floats, views: Floats) -> _StepOrTrend | None:
    """The best single step or trend in an (n, 6) series, if it stands well clear of the noise.

    Robots often visit their poses in a sweep, so a change only counts for what the views cannot explain.
    """
    if len(frames) < _FEWEST_FRAMES:
        return None
    jitter = np.median(length(np.diff(values, axis=0)))
    windows = sliding_window_view(np.pad(values, [(2, 2), (0, 0)], mode="reflect"), 5, axis=0)
    is_kept = length(values - np.median(windows, axis=2)) <= 3 * jitter
    frames, values = frames[is_kept], values[is_kept]
    count = len(frames)
    if count < _FEWEST_FRAMES:
        return None
    values = values - values.mean(axis=0)
    before = np.arange(_FEWEST_ON_A_SIDE, count - _FEWEST_ON_A_SIDE + 1)
    explained = np.square(np.cumsum(values, axis=0)[before - 1]).sum(axis=1) * count / (before * (count - before))
    split = int(before[explained.argmax()])
    views = views[is_kept] - views[is_kept].mean(axis=0)
    patterns = np.linalg.svd(views, full_matrices=False)[0][:, : count // 5]
    changes, trends = [], _trends(frames)
    freedoms = count - 2 - patterns.shape[1]
    rough_t = np.sqrt(6 * f_quantile(6, freedoms, 1 - _CHANCE))
    # A quick warm-up is nearer to a step than to a steady trend, and would pass for a slip.
    for trend, course in enumerate([*trends, 1.0 * (np.arange(count) >= split)]):
        frame = None if trend < len(trends) else int(frames[split])
        course = course - course.mean()
        own_course, own_values = (series - patterns @ (patterns.T @ series) for series in (course, values))
        move = own_course @ own_values / max(own_course @ own_course, 1e-12)
        size = max(float(length(move)), 1e-12)
        left_over = own_values - np.outer(own_course, move)
        noise = length(left_over @ move / size) / np.sqrt(freedoms)
        usual_noise = np.linalg.norm(left_over) / np.sqrt(6 * freedoms)
        # In few frames the noise along the move may be small by chance. So the move must also stand out of the noise
        # in all six directions, or else stand out further.
        least = max(_LEAST_T * noise, min(_LEAST_T * usual_noise, rough_t * noise))
        if size * length(own_course) > least and size > max(_LEAST_MM, _LEAST_NOISE_MULTIPLE * noise):
            gain = float(np.square(course @ values).sum() / (course @ course))
            changes.append(_StepOrTrend(size, frame, gain, move, trend))
    return max(changes, key=lambda change: change.explained, default=None)
