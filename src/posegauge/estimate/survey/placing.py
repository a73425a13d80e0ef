"""Find one instance near a guess, in a few views of the carrier. Poses are `carrier_from_part`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from posegauge.estimate.cues.cue import Cue, gather_evidence
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.kinds.depth import DepthEdges, surfaces_in
from posegauge.estimate.options import Round
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.refine.descent import Prior, refine_one
from posegauge.estimate.survey.matches import INSET, STATE, Matcher
from posegauge.estimate.survey.options import BUDGET, RULES
from posegauge.estimate.survey.shifts import GRID_STEPS, fine_directions, likeliest_shifts, strong_directions
from posegauge.estimate.survey.views import cropped, pixel_mm
from posegauge.geometry.poses import Floats, Poses, make_poses

_THOROUGH_PEAKS = 3
_SAMPLES = 100
_ROUNDS = (Round(1.0, 0.4, _SAMPLES, 0, 1, starts=3), Round(0.5, 0.2, 150, 0, 1))
_LEAST_ERROR_PX = 2.0
# The narrow width's matches by chance lie nearer too, where a wire has its second edge and a part's outline has none.
_SUPPORT_PX, _NARROW_SUPPORT_PX = 0.7, 0.4
_SURFACE_PX = 2.5


@dataclass(frozen=True, eq=False)
class Placing:
    """`supports` are those of `Matcher.support` in each view that shows it, and NaN in the others.

    `narrow_supports` are the same for closer matches, which only settle near ties.
    One that `is_on_surface` was found only with the help of depth, which a plain wall could also give.
    """

    kind: int
    pose: Poses
    supports: Floats
    narrow_supports: Floats
    is_on_surface: bool = False

    @property
    def is_clear(self) -> bool:
        is_well_viewed = np.isfinite(self.supports).sum() >= 2 * BUDGET.scouts
        return not self.is_on_surface and self.support >= (
            RULES.well_viewed_support if is_well_viewed else RULES.least_support
        )

    @property
    def is_seen(self) -> bool:
        return self.support >= (RULES.faint_on_surface if self.is_on_surface else RULES.faint_support)

    @property
    def support(self) -> float:
        known = self.supports[np.isfinite(self.supports)]
        return float(known.mean()) if len(known) > 1 else 0.0

    def leads(self, other: "Placing", share: float) -> bool:
        """Whether its support is better by that share, and by more than the views' disagreement."""
        return self._gains_on(other, self.supports - other.supports, share)

    def leads_narrowly(self, other: "Placing", share: float) -> bool:
        return self.support > other.support and self._gains_on(
            other, self.narrow_supports - other.narrow_supports, share
        )

    def _gains_on(self, other: "Placing", gains: Floats, share: float) -> bool:
        gains = gains[np.isfinite(gains)]
        if len(gains) < 2:
            return self.support > (1 + share) * other.support
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        return bool(gains.mean() > max(share * other.support, RULES.lead_errors * error))


class Scouts:
    """One cue of edges in each of a few frames. Depth's bias is not yet known, so its surface is a last resort."""

    def __init__(self, frames: Sequence[Sequence[Cue]], camera_from_carrier: Poses) -> None:
        self._cues: list[Cue] = []
        self._surfaces: list[Cue] = []
        for number, (cues, pose) in enumerate(zip(frames, camera_from_carrier, strict=True)):
            cue = min((cue for cue in cues if isinstance(cue, EdgeCue)), key=lambda cue: isinstance(cue, DepthEdges))
            edges, *surfaces = (
                replace(each, camera_from_first=each.camera_from_first @ pose, view=number, place=number)
                for each in (cue, *surfaces_in(cues))
            )
            self._cues.append(edges)
            self._surfaces += surfaces

    def place_thoroughly(self, kind: int, model: PartModel, guess: Poses, is_faint: bool = False) -> list[Placing]:
        """A part may lose to the clutter beside it, so the guess and several shifts are fitted. The best is first."""
        placings = self.place(kind, model, guess[None], _THOROUGH_PEAKS)
        if is_faint:
            placings += self._place_finely(kind, model, guess)
        best, *others = sorted(placings, key=lambda each: -each.support)
        return [best, *others] if best.is_clear or not self._surfaces else [self._on_surface(best, model, guess)]

    def _place_finely(self, kind: int, model: PartModel, guess: Poses) -> list[Placing]:
        """The fits start narrow, since a wide one would slide onto the stronger edges."""
        if not (cues := self._around(model, guess, _reach_mm(model))):
            return []
        step_mm = _reach_mm(model) / GRID_STEPS
        fields = [fine_directions(cue, step_mm / pixel_mm(cue, model, guess)) for cue in cues]
        shifts = likeliest_shifts(cues, fields, model, guess, _reach_mm(model))[:_THOROUGH_PEAKS]
        error_mm = max(step_mm / 2, pixel_mm(cues[0], model, guess))
        return [
            self._fitted(kind, model, cues, start, error_mm) for start in [*make_poses(None, shifts) @ guess, guess]
        ]

    def _on_surface(self, best: Placing, model: PartModel, guess: Poses) -> Placing:
        prior, error_mm = Prior(guess, RULES.reach_mm), RULES.reach_mm / 3
        pose = refine_one(self._cues + self._surfaces, model, np.array([best.pose, guess]), error_mm, prior).pose
        edges, surfaces = (
            [crop for cue in own if (crop := cropped(cue, model, pose, error_mm))]
            for own in (self._cues, self._surfaces)
        )
        if not (edges and surfaces):
            return best
        widths_mm = np.array([_SURFACE_PX * pixel_mm(cue, model, pose) for cue in surfaces])
        matcher = Matcher(gather_evidence(surfaces, model, pose, _SAMPLES, BUDGET.rays, error_mm))
        share = np.median(matcher.support(np.zeros((len(surfaces), STATE)), widths_mm))
        # Depth's bias has moved the pose, so its outline gets more room.
        (supports,) = self._supports(model, pose, edges, [_LEAST_ERROR_PX])
        is_on_surface = share >= RULES.least_on_surface
        return Placing(best.kind, pose, supports, supports, is_on_surface=True) if is_on_surface else best

    def place(self, kind: int, model: PartModel, guesses: Poses, peaks: int = 1) -> list[Placing]:
        """The guesses share a centre, and each may be shifted by up to the reach. There are `peaks` for each."""
        reach_mm = _reach_mm(model)
        if not (cues := self._around(model, guesses[0], reach_mm + model.radius * (len(guesses) > 1))):
            unseen = np.full(len(self._cues), np.nan)
            return [Placing(kind, pose, unseen, unseen) for pose in guesses]
        fields, placings = [strong_directions(cue) for cue in cues], []
        for guess in guesses:
            shifts = likeliest_shifts(cues, fields, model, guess, reach_mm)[:peaks]
            error_mm = max(reach_mm / GRID_STEPS, _LEAST_ERROR_PX * pixel_mm(cues[0], model, guess))
            starts = make_poses(None, np.vstack([shifts, np.zeros((int(peaks > 1), 3))])) @ guess
            placings += [self._fitted(kind, model, cues, start, error_mm) for start in starts]
        return placings

    def _around(self, model: PartModel, pose: Poses, margin_mm: float) -> list[EdgeCue]:
        """The crops that show it, or none if there is only one."""
        crops = [cropped(cue, model, pose, margin_mm) for cue in self._cues]
        cues = [cue for cue in crops if isinstance(cue, EdgeCue)]
        return cues if len(cues) > 1 else []

    def _fitted(self, kind: int, model: PartModel, cues: Sequence[Cue], start: Poses, error_mm: float) -> Placing:
        pose = refine_one(cues, model, start[None], error_mm, Prior(start, 2 * error_mm), _ROUNDS).pose
        supports, narrow_supports = self._supports(model, pose, cues, [_SUPPORT_PX, _NARROW_SUPPORT_PX])
        return Placing(kind, pose, supports, narrow_supports)

    def _supports(self, model: PartModel, pose: Poses, cues: Sequence[Cue], widths_px: Sequence[float]) -> Floats:
        """(widths, views)."""
        widths = np.maximum.outer(widths_px, [cue.noise.least_width for cue in cues])
        reach_mm = 8 * widths.max() * max(pixel_mm(cue, model, pose) for cue in cues)
        matcher = Matcher(gather_evidence(cues, model, pose, 2 * _SAMPLES, 0, reach_mm))
        states = np.zeros((len(cues), STATE))
        found = [matcher.support(states, own) for own in widths]
        if found[0].mean() < RULES.least_support:
            states[:, INSET] = -RULES.shiny_inset_px
            # A second try also favours wrong poses, so it counts only where it is clear.
            if matcher.support(states, widths[0]).mean() >= RULES.sure_support:
                found = [matcher.support(states, own) for own in widths]
        supports = np.full((len(widths), len(self._cues)), np.nan)
        supports[:, [cue.view for cue in cues]] = np.where(matcher.counts > STATE, found, np.nan)
        return supports


def _reach_mm(model: PartModel) -> float:
    return max(RULES.reach_mm, RULES.reach_radii * model.radius)


def margin_mm(model: PartModel) -> float:
    """How much of an image the scouts use around a guess: room for a shift, and for a flip."""
    return _reach_mm(model) + model.radius / 2
