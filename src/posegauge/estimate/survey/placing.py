"""Find one instance near a guess, in a few views of the carrier. Poses are `carrier_from_part`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from posegauge.estimate.cues.cue import Cue, gather_evidence
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.kinds.depth import DepthEdges, surfaces_in
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.options import Round
from posegauge.estimate.parts.outlines import Outline
from posegauge.estimate.refine.descent import Prior, refine_one
from posegauge.estimate.refine.matches import INSET, STATE, Matcher
from posegauge.estimate.survey.options import BUDGET, PROFILES, RULES
from posegauge.estimate.survey.resolved import ResolvedModel
from posegauge.estimate.survey.shifts import GRID_STEPS, fine_directions, likeliest_shifts, strong_directions
from posegauge.estimate.survey.views import cropped, pixel_mm
from posegauge.geometry.poses import (
    Floats,
    Poses,
    frame_along,
    invert,
    make_poses,
    rotation_from_vector,
    transform,
    turn_about,
    unit,
)

_THOROUGH_PEAKS = 3
_SAMPLES = 100
_ROUNDS = (Round(1.0, 0.4, _SAMPLES, 0, 1, starts=3), Round(0.5, 0.2, 150, 0, 1))
_LEAST_ERROR_PX = 2.0
# A decoy is turned by this much more for each place, which no usual symmetry undoes.
_DECOYS, _DECOY_TURN = 4, 1.3
_DENSE_SAMPLES = 700
_SURFACE_PX = 2.5
_REACH_WIDTHS = 8
_EDGE_SHIFT = INSET - 1


@dataclass(frozen=True, eq=False)
class Placing:
    """`supports` are those of `Matcher.support` in each view that shows it, and NaN in the others.

    `narrow_supports` are the same for closer matches, and `decoy_support` is what they reach in wrong places.
    One that `is_on_surface` was found only with the help of depth, which a plain wall could also give.
    """

    kind: int
    model: ResolvedModel
    pose: Poses
    supports: Floats
    narrow_supports: Floats
    is_on_surface: bool = False
    decoy_support: float = np.inf
    glare_px: float = 0.0
    """How far bright regions spread over its edges in overexposed views."""

    @property
    def is_clear(self) -> bool:
        if self.is_on_surface:
            return False
        if np.isfinite(self.supports).sum() < 2 * BUDGET.scouts:
            return self.support >= RULES.least_support
        least = max(RULES.distinct_support, RULES.distinct_decoys * self.decoy_support)
        return self.support >= RULES.well_viewed_support or _mean(self.narrow_supports) >= least

    @property
    def is_seen(self) -> bool:
        return self.is_clear or self.support >= (RULES.faint_on_surface if self.is_on_surface else RULES.faint_support)

    @property
    def support(self) -> float:
        return _mean(self.supports)

    def leads(self, other: "Placing", share: float) -> bool:
        """Whether its support is better by that share, and by more than the views' disagreement."""
        return self._gains_on(other, self.supports - other.supports, share)

    def leads_narrowly(self, other: "Placing") -> bool:
        gains = self.narrow_supports - other.narrow_supports
        return self.support > other.support and self._gains_on(other, gains, RULES.overruling_lead)

    def _gains_on(self, other: "Placing", gains: Floats, share: float) -> bool:
        gains = gains[np.isfinite(gains)]
        if len(gains) < 2:
            return self.support > (1 + share) * other.support
        return bool(gains.mean() > max(share * other.support, RULES.lead_errors * _standard_error(gains)))


class Scouts:
    """One cue of edges in each of a few frames. Depth's bias is not yet known, so its surface is a last resort."""

    def __init__(self, frames: Sequence[Sequence[Cue]], camera_from_carrier: Poses) -> None:
        self._cues: list[Cue] = []
        self._surfaces: list[Cue] = []
        self._by_features: dict[frozenset[Placing], Placing | None] = {}
        for number, (cues, pose) in enumerate(zip(frames, camera_from_carrier, strict=True)):
            cue = min((cue for cue in cues if isinstance(cue, EdgeCue)), key=lambda cue: isinstance(cue, DepthEdges))
            edges, *surfaces = (
                replace(each, camera_from_first=each.camera_from_first @ pose, view=number, place=number)
                for each in (cue, *surfaces_in(cues))
            )
            self._cues.append(edges)
            self._surfaces += surfaces

    def place_thoroughly(self, kind: int, model: ResolvedModel, guess: Poses, is_faint: bool = False) -> list[Placing]:
        """A part may lose to the clutter beside it, so the guess and several shifts are fitted. The best is first."""
        placings = self.place(kind, model, guess[None], _THOROUGH_PEAKS)
        if is_faint:
            placings += self._place_finely(kind, model, guess)
            if self._may_mirror(model, guess):
                mirror = model.as_mirror()
                rivals = self.place(kind, mirror, guess[None], _THOROUGH_PEAKS) + self._place_finely(
                    kind, mirror, guess
                )
                if max(each.support for each in rivals) > RULES.mirror_lead * max(each.support for each in placings):
                    placings = rivals
        best, *others = sorted(placings, key=lambda each: -each.support)
        return [best, *others] if best.is_clear or not self._surfaces else [self._on_surface(best, model, guess)]

    def _may_mirror(self, model: ResolvedModel, pose: Poses) -> bool:
        """Whether it has much of both a round and a sharp outline."""
        outlines = [
            model.outline(cue.camera, cue.camera_from_first @ pose, _SAMPLES) for cue in self._around(model, pose, 0)
        ]
        is_round = np.concatenate([[False], *(each.is_round for each in outlines)])
        return bool(RULES.mirror_share < is_round.mean() < 1 - RULES.mirror_share)

    def with_decoys(self, placing: Placing) -> Placing:
        """Look for the part as hard on the clutter around it, where it is not."""
        model, centre = placing.model, transform(placing.pose, placing.model.centre)
        eyes = np.array([invert(cue.camera_from_first)[:3, 3] for cue in self._cues])
        axis, aside, _ = frame_along(unit(eyes - centre).mean(axis=0)).T
        turns = rotation_from_vector(_DECOY_TURN * np.arange(1, _DECOYS + 1)[:, None] * axis)
        starts = make_poses(None, margin_mm(model) * turns @ aside) @ turn_about(turns, centre) @ placing.pose
        decoys = [each for start in starts for each in self.place(placing.kind, model, start[None], _THOROUGH_PEAKS)]
        return replace(placing, decoy_support=max(_mean(each.narrow_supports) for each in decoys))

    def by_features(self, one: Placing, other: Placing) -> Placing | None:
        """The one whose own edges show while the other's do not, if there is one. The rest would drown those edges."""
        if (key := frozenset((one, other))) not in self._by_features:
            self._by_features[key] = self._compare_features(one, other)
        return self._by_features[key]

    def _compare_features(self, *pair: Placing) -> Placing | None:
        cues = self._around(pair[0].model, pair[0].pose, _reach_mm(pair[0].model))
        if not cues or any(each.is_on_surface for each in pair):
            return None
        shown = {_shown(cues, pair, own_samples) for own_samples in (_own_edges, _own_silhouette)} - {None}
        return shown.pop() if len(shown) == 1 else None

    def pixel_mm(self, placing: Placing) -> float:
        return pixel_mm(self._cues[0], placing.model, placing.pose)

    def _place_finely(self, kind: int, model: ResolvedModel, guess: Poses) -> list[Placing]:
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

    def _on_surface(self, best: Placing, model: ResolvedModel, guess: Poses) -> Placing:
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
        return Placing(best.kind, model, pose, supports, supports, is_on_surface=True) if is_on_surface else best

    def place(self, kind: int, model: ResolvedModel, guesses: Poses, peaks: int = 1) -> list[Placing]:
        """The guesses share a centre, and each may be shifted by up to the reach. There are `peaks` for each."""
        reach_mm = _reach_mm(model)
        if not (cues := self._around(model, guesses[0], reach_mm + model.radius * (len(guesses) > 1))):
            unseen = np.full(len(self._cues), np.nan)
            return [Placing(kind, model, pose, unseen, unseen) for pose in guesses]
        fields, placings = [strong_directions(cue) for cue in cues], []
        for guess in guesses:
            shifts = likeliest_shifts(cues, fields, model, guess, reach_mm)[:peaks]
            error_mm = max(reach_mm / GRID_STEPS, _LEAST_ERROR_PX * pixel_mm(cues[0], model, guess))
            starts = make_poses(None, np.vstack([shifts, np.zeros((int(peaks > 1), 3))])) @ guess
            placings += [self._fitted(kind, model, cues, start, error_mm) for start in starts]
        return placings

    def _around(self, model: ResolvedModel, pose: Poses, margin_mm: float) -> list[EdgeCue]:
        """The crops that show it, or none if there is only one."""
        crops = [cropped(cue, model, pose, margin_mm) for cue in self._cues]
        cues = [cue for cue in crops if isinstance(cue, EdgeCue)]
        return cues if len(cues) > 1 else []

    def _fitted(self, kind: int, model: ResolvedModel, cues: Sequence[Cue], start: Poses, error_mm: float) -> Placing:
        pose = refine_one(cues, model, start[None], error_mm, Prior(start, 2 * error_mm), _ROUNDS).pose
        return self._scored(kind, model, cues, pose)

    def at(self, kind: int, model: ResolvedModel, pose: Poses) -> Placing:
        """With the support of just this pose."""
        return self._scored(kind, model, self._cues, pose)

    def _scored(self, kind: int, model: ResolvedModel, cues: Sequence[Cue], pose: Poses) -> Placing:
        glare_px, widths_px = _glare_px(model, pose, cues), [RULES.support_px, RULES.narrow_support_px]
        supports, narrow_supports = self._supports(model, pose, cues, widths_px, glare_px)
        return Placing(kind, model, pose, supports, narrow_supports, glare_px=glare_px)

    def _supports(
        self, model: ResolvedModel, pose: Poses, cues: Sequence[Cue], widths_px: Sequence[float], glare_px: float = 0.0
    ) -> Floats:
        """(widths, views)."""
        widths = np.maximum.outer(widths_px, [cue.noise.least_width for cue in cues])
        matcher, states = _matcher(model, pose, cues, widths.max()), _glaring(cues, glare_px)
        found = [matcher.support(states, own) for own in widths]
        if found[0].mean() < RULES.least_support:
            states[:, INSET] = -RULES.shiny_inset_px
            # A second try also favours wrong poses, so it counts only where it is clear.
            if matcher.support(states, widths[0]).mean() >= RULES.sure_support:
                found = [matcher.support(states, own) for own in widths]
        supports = np.full((len(widths), len(self._cues)), np.nan)
        supports[:, [cue.view for cue in cues]] = np.where(matcher.counts > STATE, found, np.nan)
        return supports


def _matcher(model: ResolvedModel, pose: Poses, cues: Sequence[Cue], width_px: float) -> Matcher:
    reach_mm = _REACH_WIDTHS * width_px * max(pixel_mm(cue, model, pose) for cue in cues)
    return Matcher(gather_evidence(cues, model, pose, 2 * _SAMPLES, 0, reach_mm))


def _is_overexposed(cue: Cue) -> bool:
    return isinstance(cue, ImageEdges) and bool(np.mean(cue.image > PROFILES.clipped) > RULES.overexposed_share)


def _glaring(cues: Sequence[Cue], glare_px: float) -> Floats:
    """The states in which the edges of the overexposed cues lie so far towards their dark side."""
    states = np.zeros((len(cues), STATE))
    if glare_px:
        states[list(map(_is_overexposed, cues)), _EDGE_SHIFT] = -glare_px
    return states


def _glare_px(model: ResolvedModel, pose: Poses, cues: Sequence[Cue]) -> float:
    """One for all views, since a choice in each would favour wrong poses."""
    if not (cues := list(filter(_is_overexposed, cues))):
        return 0.0
    matcher, widths = _matcher(model, pose, cues, RULES.support_px), np.full(len(cues), RULES.narrow_support_px)
    return max(RULES.glares_px, key=lambda each: matcher.support(_glaring(cues, each), widths).mean())


def _shown(cues: Sequence[Cue], pair: Sequence[Placing], own_samples: Callable[..., Outline]) -> Placing | None:
    found = [[_matches(cue, one, own_samples(cue, one, other)) for one, other in (pair, pair[::-1])] for cue in cues]
    counts, matched = np.transpose(found)
    # A second look needs no more samples than the first, or the views that hide a feature would count against it.
    supports = matched.sum(axis=1) / np.maximum(counts.sum(axis=1), STATE * min(len(cues), BUDGET.scouts))
    ahead, behind = np.argsort(-supports)
    gains = matched[ahead] - matched[behind]
    # A feature that half of the views hide cannot lead by many errors, however clear it is in the rest.
    errors = RULES.lead_errors if supports[ahead] >= RULES.sure_support else RULES.own_errors
    is_sure = gains.mean() > errors * _standard_error(gains)
    is_clear = supports[ahead] >= max(RULES.own_support, RULES.own_lead * supports[behind])
    return pair[int(ahead)] if is_sure and is_clear else None


def _dense_outline(cue: Cue, placing: Placing) -> tuple[Outline, Floats]:
    """With its pixels."""
    pose = cue.camera_from_first @ placing.pose
    outline = placing.model.outline(cue.camera, pose, _DENSE_SAMPLES)
    return outline, cue.camera.project(transform(pose, outline.points))


def _own_edges(cue: Cue, one: Placing, other: Placing) -> Outline:
    """The samples of one that are not on the other's outline."""
    (outline, pixels), (_, others) = _dense_outline(cue, one), _dense_outline(cue, other)
    return outline.take(KDTree(others).query(pixels)[0] > RULES.own_px)


def _own_silhouette(cue: Cue, one: Placing, other: Placing) -> Outline:
    """The same for silhouettes alone. Unseen inner detail of the other may lie just where this one has a notch."""
    pose, move = cue.camera_from_first @ one.pose, invert(other.pose) @ one.pose
    outline = one.model.outline(cue.camera, pose, _DENSE_SAMPLES)
    outline = outline.take(one.model.is_on_silhouette(cue.camera, pose, outline, RULES.narrow_support_px))
    moved = replace(outline, points=transform(move, outline.points), tangents=outline.tangents @ move[:3, :3].T)
    is_shared = other.model.is_on_silhouette(cue.camera, cue.camera_from_first @ other.pose, moved, RULES.own_px)
    return outline.take(~is_shared)


def _matches(cue: Cue, placing: Placing, outline: Outline) -> tuple[int, float]:
    """The samples that are in view, and how many of them match beyond chance."""
    width = max(RULES.narrow_support_px, cue.noise.least_width)
    reach_mm = _REACH_WIDTHS * width * pixel_mm(cue, placing.model, placing.pose)
    matcher = Matcher([cue.evidence(placing.model, placing.pose, outline, 0, reach_mm)])
    (count,), (support,) = matcher.counts, matcher.support(_glaring([cue], placing.glare_px), np.array([width]))
    # Fewer matches than by chance only say that another edge runs beside these.
    return count, count * max(support, 0)


def _mean(supports: Floats) -> float:
    known = supports[np.isfinite(supports)]
    return float(known.mean()) if len(known) > 1 else 0.0


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def _reach_mm(model: ResolvedModel) -> float:
    return max(RULES.reach_mm, RULES.reach_radii * model.radius)


def margin_mm(model: ResolvedModel) -> float:
    """How much of an image the scouts use around a guess: room for a shift, and for a flip."""
    return _reach_mm(model) + model.radius / 2
