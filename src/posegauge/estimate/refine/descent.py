"""Improve a pose against every cue at once, from coarse to fine, dropping the weaker hypotheses on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias, TypeVar

import numpy as np
from scipy.linalg import block_diag

from posegauge.estimate.cues.cue import Cue, Evidence, gather_evidence
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.kinds.depth import DepthSurface, surfaces_in
from posegauge.estimate.options import DESCENT, POLISH, Round
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.refine.alignment import Aligner, Alignment
from posegauge.estimate.refine.uncertainty import Spread, covariance_of
from posegauge.estimate.repeats import without_repeats
from posegauge.geometry.poses import Floats, Poses, invert, length, nudge, transform, unit, vector_from_rotation

Kind = TypeVar("Kind", bound=Cue)
EdgeShifts: TypeAlias = Mapping[tuple[int, str], float]
"""How far bright regions grow, in pixels, by view and kind of cue."""

OUT_OF_VIEW = "the part is out of view, or the images show nothing there"
STARTS = np.vstack([np.zeros(6), np.random.default_rng(0).normal(size=(19, 6))])


@dataclass(frozen=True, eq=False)
class Refined:
    """With a `reason`, the `confidence` is 0 and there is no `covariance`.

    That is 6 x 6, in the first camera's axes: the shift of the part's box centre in mm, then a turn in radians.
    """

    pose: Poses
    confidence: float = 0.0
    covariance: Floats | None = None
    reason: str = ""
    edge_shifts: EdgeShifts = field(default_factory=dict, repr=False)
    tightness: float = field(default=-np.inf, repr=False)
    """The log odds that the pose is not only right but precise."""
    spread: Spread | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Prior:
    """The start, about `search_mm` off, holds what the images leave free, such as the range in a single view."""

    start: Poses
    search_mm: float
    edge_shifts: EdgeShifts = field(default_factory=dict)


def chosen_error_mm(first: Cue, model: PartModel, pose: Poses) -> float:
    """About how far off a pose is that the search has chosen. `first` is the first camera's cue."""
    pixel_mm = abs(transform(pose, model.centre)[2]) / first.camera.matrix[0, 0]
    return float(max(POLISH.error_radii * model.radius, POLISH.least_error_px * pixel_mm))


def refine_one(
    cues: Sequence[Cue],
    model: PartModel,
    hypotheses: Poses,
    error_mm: float,
    prior: Prior,
    rounds: Sequence[Round] = (),
) -> Refined:
    """The best hypothesis is about `error_mm` off. The result has no confidence yet."""
    cues = in_front(cues, model, prior.start)
    rounds = rounds or (DESCENT.with_depth if surfaces_in(cues) else DESCENT.usual)
    least, per_scatter, trust, independent = np.reshape([cue.noise for cue in cues], (-1, 4)).T.copy()
    names = [(cue.view, cue.kind) for cue in cues]
    shifts = usual_shifts = np.array([prior.edge_shifts.get(name, 0.0) for name in names])
    shift_slack = [DESCENT.known_shift_px if name in prior.edge_shifts else DESCENT.unknown_shift_px for name in names]
    biased = _surfaces_that_images_check(cues)
    for row in biased:
        distance = float(length(transform(cues[row].camera_from_first @ prior.start, model.centre)))
        shift_slack[row] = shift_slack[row] if names[row] in prior.edge_shifts else DESCENT.depth_bias_share * distance
    poses, noise = list(hypotheses), least
    for plan in rounds:
        found, is_last = [], plan is rounds[-1]
        steps = np.arange(DESCENT.steps_from_many if plan.starts > 1 else DESCENT.most_steps)
        widths_mm = error_mm * np.interp(steps, [0, DESCENT.narrowing_steps], [plan.widest, plan.narrowest])
        slack = np.append(
            np.full(6, prior.search_mm * (DESCENT.last_slack if is_last else DESCENT.early_slack)), shift_slack
        )
        for pose in poses:
            reach_mm = error_mm * (3 * plan.widest + (plan.starts > 1))
            evidence = gather_evidence(cues, model, pose, plan.outline_samples, plan.rays, reach_mm)
            if sum(each.candidates[1].any(axis=1).sum() for each in evidence) < DESCENT.least_samples:
                continue
            for row in biased:
                _allow_bias(evidence[row], model, cues[row].camera_from_first @ pose)
            counts = np.array([len(each.jacobians) for each in evidence])
            weights = np.minimum(independent / np.maximum(counts, 1), trust) if is_last else trust
            widths = np.maximum(np.outer(widths_mm, [each.per_mm for each in evidence]), noise)
            aligner = Aligner(evidence, np.append(step_to(model, pose, prior.start), usual_shifts), slack)
            found += [
                (pose, aligner.align(np.append(error_mm * step, shifts), widths, weights))
                for step in STARTS[: plan.starts]
            ]
        if not found:
            return Refined(prior.start, reason=OUT_OF_VIEW)
        found.sort(key=lambda each: -float(each[1].support @ trust))
        poses, best = _distinct(model, found, plan.survivors, error_mm * plan.narrowest), found[0][1]
        shifts = best.shifts
        if plan.survivors == 1:
            noise = np.maximum(least, per_scatter * best.scatter)
    spread = spread_of(cues, model, poses[0], best)
    shifts_by_name = dict(zip(names, shifts, strict=True))
    return Refined(poses[0], 0.0, covariance_of(spread), edge_shifts=shifts_by_name, spread=spread)


def _surfaces_that_images_check(cues: Sequence[Cue]) -> list[int]:
    """Enough viewpoints measure the range themselves, and more truly than a depth camera does."""
    places = {cue.place for cue in cues if isinstance(cue, EdgeCue) and cue.sees_creases}
    return [row for row, cue in enumerate(cues) if isinstance(cue, DepthSurface) and len(places) >= DESCENT.range_views]


def _allow_bias(surface: Evidence, model: PartModel, camera_from_part: Poses) -> None:
    """The cue's shift then moves all its readings along the line of sight."""
    normals = surface.jacobians[:, :3]
    surface.candidates[2, :, 0] = normals @ unit(invert(camera_from_part)[:3, 3] - model.centre)


def spread_of(cues: Sequence[Cue], model: PartModel, pose: Poses, alignment: Alignment) -> Spread:
    is_surface = np.array([isinstance(cue, DepthSurface) for cue in cues])
    eyes = invert(np.array([cue.camera_from_first for cue in cues]))[:, :3, 3]
    rays = transform(pose, model.centre) - eyes
    pixels_mm = length(rays) / np.array([cue.camera.matrix[0, 0] for cue in cues])
    edges, depths = (alignment.scatter * pixels_mm)[~is_surface], alignment.scatter[is_surface]
    scatters = [each.mean() if len(each) else 0 for each in (edges, depths)]
    ray = rays[is_surface.argmax()]
    lengths = np.array([pixels_mm.mean(), model.radius / 100, length(ray) / 1000, *scatters])
    axes = block_diag(pose[:3, :3], pose[:3, :3] / model.radius)
    fit = axes @ np.linalg.inv(alignment.information) @ axes.T
    return Spread(fit, unit(ray), model.radius, lengths, bool(is_surface.any()))


def moved(model: PartModel, pose: Poses, step: Floats) -> Poses:
    return pose @ nudge(np.append(step[:3], step[3:] / model.radius), model.centre)


def in_front(cues: Sequence[Kind], model: PartModel, pose: Poses) -> list[Kind]:
    return [cue for cue in cues if transform(cue.camera_from_first @ pose, model.centre)[2] > model.radius]


def step_to(model: PartModel, pose: Poses, target: Poses) -> Floats:
    move = invert(pose) @ target
    return np.append(transform(move, model.centre) - model.centre, model.radius * vector_from_rotation(move[:3, :3]))


def _distinct(model: PartModel, ranked: list[tuple[Poses, Alignment]], count: int, apart_mm: float) -> list[Poses]:
    probes = model.centre + model.radius * np.vstack([np.eye(3), -np.eye(3)])
    poses = (moved(model, before, alignment.step) for before, alignment in ranked)
    placed = ((pose, transform(pose, probes)) for pose in poses)
    kept = without_repeats(placed, lambda one, other: length(one[1] - other[1]).max() <= apart_mm)
    return [pose for pose, _ in islice(kept, count)]
