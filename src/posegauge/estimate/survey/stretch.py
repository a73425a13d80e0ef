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
    found = (_end_mm(evidence, axis, shifts, fit.pixel_mm) for evidence, axis in zip(ends, outward, strict=True))
    return max(found, key=abs)


def _end_mm(evidence: Sequence[Evidence], axis: Floats, shifts: Floats, pixel_mm: float) -> float:
    """The shift under which the end shows clearly, if it hardly shows where it is."""
    if (samples := sum(len(each.jacobians) for each in evidence)) < ENDS.fewest_samples:
        return 0.0
    matcher, widths = Matcher(evidence), np.full(len(evidence), RULES.support_px)
    states = np.pad(np.outer(shifts, axis), [(0, 0), (0, STATE - 3)])[:, None].repeat(len(evidence), axis=1)
    supports = np.array([np.average(matcher.support(each, widths), weights=matcher.counts) for each in states])
    here = supports[np.abs(shifts) < ENDS.least_px * pixel_mm].max()
    is_elsewhere = supports.max() > max(RULES.faint_support, ENDS.lead * here, ENDS.chance / np.sqrt(samples))
    return float(shifts[supports.argmax()]) if is_elsewhere else 0.0
