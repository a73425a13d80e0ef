"""Improve a pose against every cue at once, from coarse to fine, dropping the weaker hypotheses on the way."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.linalg import block_diag

from posegauge.estimate.alignment import Aligner, Alignment
from posegauge.estimate.confidence import confidence_in
from posegauge.estimate.cues import Cue, gather_evidence
from posegauge.estimate.outlines import PartModel
from posegauge.geometry.poses import Floats, Poses, invert, length, nudge, transform, vector_from_rotation


@dataclass(frozen=True)
class _Round:
    """Widths are shares of the expected error of the hypotheses."""

    widest: float
    narrowest: float
    outline_samples: int
    rays: int
    survivors: int


@dataclass(frozen=True)
class _Noise:
    """Neighbouring samples share their errors, so in the end a cue counts as only so many `independent` ones."""

    least_width: float
    width_per_scatter: float
    trust: float
    independent: float


_ROUNDS = (
    _Round(1.0, 0.4, 160, 500, 2),
    _Round(0.5, 0.2, 250, 1000, 1),
    _Round(0.25, 0.0, 400, 2000, 1),
    _Round(0.1, 0.0, 800, 6000, 1),
)
_NOISE = {
    "edges": _Noise(0.3, 1.35, 1.0, 10),
    "polarization": _Noise(0.5, 1.35, 0.5, 5),
    "depth edges": _Noise(0.7, 1.35, 0.3, 2),
    "surface": _Noise(0.05, 2.0, 1.0, 300),
}
_NARROWING_STEPS, _MOST_STEPS = 6, 23
_STARTS = np.vstack([np.zeros(6), 0.7 * np.random.default_rng(0).normal(size=(4, 6))])
_LEAST_SAMPLES = 20
_OVERCOUNT, _LAST_SLACK = 9, 2


@dataclass(frozen=True, eq=False)
class Refined:
    """With a `reason`, the `confidence` is 0 and there is no `covariance`.

    That is 6 x 6, in the first camera's axes: the shift of the part's box centre in mm, then a turn in radians.
    """

    pose: Poses
    confidence: float = 0.0
    covariance: Floats | None = None
    reason: str = ""


def refine_one(
    cues: list[Cue], model: PartModel, hypotheses: Poses, error_mm: float, start: Poses, search_mm: float
) -> Refined:
    """The best hypothesis is about `error_mm` off. `start`, `search_mm` off, holds what the images leave free."""
    cues = [cue for cue in cues if transform(cue.camera_from_first @ start, model.centre)[2] > model.radius]
    table = np.reshape([astuple(_NOISE[cue.kind]) for cue in cues], (-1, 4))
    least, per_scatter, trust, independent = table.T.copy()
    poses, noise, shifts = list(hypotheses), least, np.zeros(len(cues))
    for plan in _ROUNDS:
        is_first, found = plan is _ROUNDS[0], []
        for pose in poses:
            reach_mm = error_mm * (3 * plan.widest + is_first)
            evidence = gather_evidence(cues, model, pose, plan.outline_samples, plan.rays, reach_mm)
            if sum(each.candidates[1].any(axis=1).sum() for each in evidence) < _LEAST_SAMPLES:
                continue
            counts = np.array([len(each.jacobians) for each in evidence])
            weights = np.minimum(independent / np.maximum(counts, 1), trust) if plan is _ROUNDS[-1] else trust
            shares = np.interp(
                np.arange(11 if is_first else _MOST_STEPS), [0, _NARROWING_STEPS], [plan.widest, plan.narrowest]
            )
            widths = np.maximum(np.outer(error_mm * shares, [each.per_mm for each in evidence]), noise)
            prior_mm = _LAST_SLACK * search_mm if plan is _ROUNDS[-1] else search_mm / _OVERCOUNT**0.5
            aligner = Aligner(evidence, _step_to(model, pose, start), prior_mm)
            steps = error_mm * (_STARTS if is_first else _STARTS[:1])
            found += [(pose, aligner.align(np.append(step, shifts), widths, weights)) for step in steps]
        if not found:
            return Refined(start, reason="the part is out of view, or the images show nothing there")
        found.sort(key=lambda each: -float(each[1].support @ trust))
        poses, best = _distinct(model, found, plan.survivors, error_mm * plan.narrowest), found[0][1]
        shifts = best.shifts
        if plan.survivors == 1:
            noise = np.maximum(least, per_scatter * best.scatter)
    axes = block_diag(poses[0][:3, :3], poses[0][:3, :3] / model.radius)
    covariance = np.asarray(np.linalg.inv(best.information), float)
    return Refined(poses[0], confidence_in(cues, model, poses[0], covariance), axes @ covariance @ axes.T)


def judged(cues: list[Cue], model: PartModel, pose: Poses) -> Refined:
    """The pose as it is, with a confidence."""
    cues = [cue for cue in cues if transform(cue.camera_from_first @ pose, model.centre)[2] > model.radius]
    return Refined(pose, confidence_in(cues, model, pose, np.zeros((6, 6))) if cues else 0.0)


def moved(model: PartModel, pose: Poses, step: Floats) -> Poses:
    return pose @ nudge(np.append(step[:3], step[3:] / model.radius), model.centre)


def _step_to(model: PartModel, pose: Poses, target: Poses) -> Floats:
    move = invert(pose) @ target
    return np.append(transform(move, model.centre) - model.centre, model.radius * vector_from_rotation(move[:3, :3]))


def _distinct(model: PartModel, ranked: list[tuple[Poses, Alignment]], count: int, apart_mm: float) -> list[Poses]:
    probes = model.centre + model.radius * np.vstack([np.eye(3), -np.eye(3)])
    kept, places = [], np.empty((0, *probes.shape))
    for before, alignment in ranked:
        pose = moved(model, before, alignment.step)
        place = transform(pose, probes)
        if (length(places - place).max(axis=1) > apart_mm).all():
            kept.append(pose)
            places = np.append(places, [place], axis=0)
        if len(kept) == count:
            break
    return kept
