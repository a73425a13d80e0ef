"""Find a mesh that is too long or too short along one axis. The fit then follows one end, and seems precise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from posegauge.estimate.cues.cue import Evidence
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.estimate.refine.matches import STATE, Matcher
from posegauge.estimate.survey.adjustment import Adjustment
from posegauge.estimate.survey.options import BUDGET, ENDS, RULES
from posegauge.geometry.poses import Floats, Mask, Poses, invert, transform, unit

_OUTWARD = np.vstack([np.eye(3), -np.eye(3)])
# The rest of an outline is sampled so much more densely, that no gap in it is wider than a match.
_DENSER = 4


@dataclass(frozen=True, eq=False)
class _Photograph:
    cue: ImageEdges
    model: PartModel
    first_from_part: Poses

    @property
    def pose(self) -> Poses:
        return self.cue.camera_from_first @ self.first_from_part

    def outline(self, count: int = BUDGET.outline_samples) -> Outline:
        return self.model.outline(self.cue.camera, self.pose, count)

    def is_at_end(self, outline: Outline, axis: Floats) -> Mask:
        half_mm = self.model.mesh.extents @ np.abs(axis) / 2
        return np.asarray((outline.points - self.model.centre) @ axis > ENDS.beyond * half_mm)

    def across(self, outline: Outline) -> Floats:
        """The direction in which each sample's edge can show a shift."""
        return unit(np.cross(outline.points - invert(self.pose)[:3, 3], outline.tangents))

    def end(self, outline: Outline, axis: Floats) -> Outline:
        shows_shift = np.abs(self.across(outline) @ axis) > ENDS.least_cosine
        return outline.take(self.is_at_end(outline, axis) & shows_shift & ~outline.is_round)

    def off_the_rest(self, end: Outline, axis: Floats, shift_mm: float) -> Outline:
        """The samples that the shift does not lay on an edge which the rest of the mesh explains."""
        whole = self.outline(_DENSER * BUDGET.outline_samples)
        rest, moved = whole.take(~self.is_at_end(whole, axis)), replace(end, points=end.points + shift_mm * axis)
        rest = rest.take(np.abs(self.across(rest) @ axis) > ENDS.least_cosine)
        pixels, others = (self.cue.camera.project(transform(self.pose, each.points)) for each in (moved, rest))
        return end.take(KDTree(others).query(pixels)[0] > RULES.own_px)


@dataclass(frozen=True, eq=False)
class _End:
    """The samples of one end in each photograph."""

    axis: Floats
    photographs: Sequence[_Photograph]
    outlines: Sequence[Outline]
    reach_mm: float

    def without_explained(self, shift_mm: float) -> "_End":
        pairs = zip(self.photographs, self.outlines, strict=True)
        return replace(self, outlines=[each.off_the_rest(outline, self.axis, shift_mm) for each, outline in pairs])

    def supports(self, shifts: Floats) -> tuple[Floats, float]:
        """Under each shift along the axis. With the root of the number of samples, by which chance falls."""
        evidence: list[Evidence] = [
            each.cue.evidence(each.model, each.first_from_part, outline, 0, self.reach_mm)
            for each, outline in zip(self.photographs, self.outlines, strict=True)
            if len(outline.points)
        ]
        samples = sum(len(each.jacobians) for each in evidence)
        if samples < ENDS.fewest_samples:
            return np.zeros(len(shifts)), 1.0
        matcher, widths = Matcher(evidence), np.full(len(evidence), RULES.support_px)
        states = np.pad(np.outer(shifts, self.axis), [(0, 0), (0, STATE - 3)])[:, None].repeat(len(evidence), axis=1)
        supports = [np.average(matcher.support(each, widths), weights=matcher.counts) for each in states]
        return np.array(supports), float(np.sqrt(samples))


def stretch_mm(fit: Adjustment, instance: int, camera_from_part: Poses) -> float:
    """How much further out than its mesh's one end of the instance lies, or 0. There is a pose for each frame."""
    ends = _ends(fit, instance, camera_from_part)
    shifts = np.linspace(-1, 1, 2 * round(ENDS.reach_px / RULES.support_px) + 1) * ENDS.reach_px * fit.pixel_mm
    supports, roots = zip(*(end.supports(shifts) for end in ends), strict=True)
    in_place = np.array(supports)[:, np.abs(shifts) < ENDS.least_px * fit.pixel_mm].max(axis=1)
    opposites, stretches = np.roll(in_place, len(ends) // 2), [0.0]
    for end, own, root, here, opposite in zip(ends, supports, roots, in_place, opposites, strict=True):
        is_peak = (own >= np.append(own[1:], 0)) & (own >= np.append(0, own[:-1]))
        peaks = np.flatnonzero(is_peak & (own > _least_support(root, here, opposite)))
        for shift_mm in shifts[peaks[np.argsort(-own[peaks])]].tolist():
            # A dark wall's foot may not show at all, while the edge of its top lies just as the foot would.
            (support,), fewer = end.without_explained(shift_mm).supports(np.array([shift_mm]))
            if support > _least_support(fewer, here, opposite):
                stretches.append(shift_mm)
                break
    return max(stretches, key=abs)


def _ends(fit: Adjustment, instance: int, camera_from_part: Poses) -> list[_End]:
    photographs = [
        _Photograph(cue, fit.arrangement.models[instance], camera_from_part[sight.frame])
        for sight in fit.sights
        if sight.instance == instance and not sight.is_round
        for cue in sight.cues
        if isinstance(cue, ImageEdges)
    ]
    photographs = photographs[:: len(photographs) // ENDS.most_views + 1]
    outlined = [(each, each.outline()) for each in photographs]
    reach_mm = ENDS.reach_px * fit.pixel_mm
    return [_End(axis, photographs, [each.end(whole, axis) for each, whole in outlined], reach_mm) for axis in _OUTWARD]


def _least_support(root: float, here: float, opposite: float) -> float:
    """An end lies elsewhere if it shows clearly under a shift, and hardly where it is."""
    least = max(RULES.faint_support, ENDS.chance / root)
    if opposite >= RULES.least_support:
        least = min(least, max(ENDS.opposite_share * opposite, ENDS.opposite_chance / root))
    return max(least, ENDS.lead * here)
