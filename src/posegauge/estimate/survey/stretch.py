"""Find a mesh that is too long or too short along one axis. The fit then follows one end, and seems precise."""

from collections.abc import Sequence

import numpy as np

from posegauge.estimate.cues.cue import Evidence
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.refine.matches import STATE, Matcher
from posegauge.estimate.survey.adjustment import Adjustment
from posegauge.estimate.survey.options import BUDGET, ENDS, RULES
from posegauge.geometry.poses import Floats, Poses, invert, unit


def stretch_mm(fit: Adjustment, instance: int, camera_from_part: Poses) -> float:
    """How much further out than its mesh's one end of the instance lies, or 0. There is a pose for each frame."""
    model = fit.arrangement.models[instance]
    sights = [sight for sight in fit.sights if sight.instance == instance and not sight.is_round]
    cues = [
        (cue, camera_from_part[sight.frame]) for sight in sights for cue in sight.cues if isinstance(cue, ImageEdges)
    ]
    outward = np.vstack([np.eye(3), -np.eye(3)])
    reach_mm, ends = ENDS.reach_px * fit.pixel_mm, [list[Evidence]() for _ in outward]
    for cue, pose in cues[:: len(cues) // ENDS.most_views + 1]:
        own = cue.camera_from_first @ pose
        outline = model.outline(cue.camera, own, BUDGET.outline_samples)
        across = unit(np.cross(outline.points - invert(own)[:3, 3], outline.tangents))
        for evidence, axis in zip(ends, outward, strict=True):
            is_at_end = (outline.points - model.centre) @ axis > ENDS.beyond * model.mesh.extents @ np.abs(axis) / 2
            is_kept = is_at_end & (np.abs(across @ axis) > ENDS.least_cosine) & ~outline.is_round
            if is_kept.any():
                evidence.append(cue.evidence(model, pose, outline.take(is_kept), 0, reach_mm))
    shifts = np.linspace(-reach_mm, reach_mm, 2 * round(ENDS.reach_px / RULES.support_px) + 1)
    supports = np.array([_supports(evidence, axis, shifts) for evidence, axis in zip(ends, outward, strict=True)])
    here = supports[:, np.abs(shifts) < ENDS.least_px * fit.pixel_mm].max(axis=1)
    roots, opposite = np.sqrt([max(_samples(evidence), 1) for evidence in ends]), np.roll(here, len(ends) // 2)
    least = np.maximum(RULES.faint_support, ENDS.chance / roots)
    by_opposite = np.maximum(ENDS.opposite_share * opposite, ENDS.opposite_chance / roots)
    least = np.where(opposite >= RULES.least_support, np.minimum(least, by_opposite), least)
    # An end lies elsewhere if it shows clearly under a shift, and hardly where it is.
    is_elsewhere = supports.max(axis=1) > np.maximum(least, ENDS.lead * here)
    return float(max(shifts[supports.argmax(axis=1)] * is_elsewhere, key=abs))


def _samples(evidence: Sequence[Evidence]) -> int:
    return sum(len(each.jacobians) for each in evidence)


def _supports(evidence: Sequence[Evidence], axis: Floats, shifts: Floats) -> Floats:
    """Of one end, under each shift along the axis."""
    if _samples(evidence) < ENDS.fewest_samples:
        return np.zeros(len(shifts))
    matcher, widths = Matcher(evidence), np.full(len(evidence), RULES.support_px)
    states = np.pad(np.outer(shifts, axis), [(0, 0), (0, STATE - 3)])[:, None].repeat(len(evidence), axis=1)
    return np.array([np.average(matcher.support(each, widths), weights=matcher.counts) for each in states])
