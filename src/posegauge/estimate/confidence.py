"""How well the images support a pose, on one scale for all parts."""

import numpy as np

from posegauge.estimate.cues import Cue, Evidence, gather_evidence
from posegauge.estimate.outlines import PartModel
from posegauge.geometry.poses import Floats, Poses, transform

_OUTLINE_SAMPLES, _RAYS = 200, 1200
_EDGE_WIDTH_PX = 0.7
_CHANCE_OFFSETS_PX = np.array([-5.0, -3.5, 3.5, 5.0])
_SURFACE_WIDTH_PX = 2.5
_LEAST_SAMPLES = 10
_LOOSE_SHARE = 0.05


def confidence_in(cues: list[Cue], model: PartModel, pose: Poses, covariance: Floats) -> float:
    """In 0..1: the geometric mean, over the kinds of cue, of the share of samples that agree beyond chance.

    It falls where the step's `covariance` leaves a direction loose, since a wrong pose can then fit as well.
    """
    pixel_mm = [transform(cue.camera_from_first @ pose, model.centre)[2] / cue.camera.matrix[0, 0] for cue in cues]
    evidence = gather_evidence(cues, model, pose, _OUTLINE_SAMPLES, _RAYS, 5 * max(pixel_mm))
    shares: dict[bool, list[float]] = {}
    for cue, found, size in zip(cues, evidence, pixel_mm, strict=True):
        if len(found.jacobians) >= _LEAST_SAMPLES:
            share = _surface_share(found, _SURFACE_WIDTH_PX * size) if cue.kind == "surface" else _edge_share(found)
            shares.setdefault(cue.kind == "surface", []).append(max(share, 0.0))
    agreement = np.prod([np.mean(each) for each in shares.values()]) ** (1 / len(shares)) if shares else 0.0
    return float(agreement / (1 + np.linalg.eigvalsh(covariance)[-1] / (_LOOSE_SHARE * model.radius) ** 2))


def _edge_share(found: Evidence) -> float:
    offsets, strengths = found.candidates[:2]
    misses = offsets - np.append(0, _CHANCE_OFFSETS_PX)[:, None, None]
    matched = (strengths * np.exp(-0.5 * (misses / _EDGE_WIDTH_PX) ** 2)).max(axis=2).mean(axis=1)
    return float(matched[0] - matched[1:].mean())


def _surface_share(found: Evidence, width_mm: float) -> float:
    """Something in front may hide the part, but nothing can be seen behind it."""
    misses = found.candidates[0, :, 0] / width_mm
    return float((np.exp(-0.5 * misses**2).sum() - 2 * (misses < -3).sum()) / (len(misses) - 0.5 * (misses > 3).sum()))
