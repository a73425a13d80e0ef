"""What photographs can be trusted to show of one instance's outline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from posegauge.estimate.arithmetic import unit_crosses
from posegauge.estimate.cues.cue import Cue, Evidence, by_place
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.estimate.plain_options import TOGETHER
from posegauge.geometry.poses import Floats, Mask, Poses, invert, length, rotate, transform, unit


class Placed(NamedTuple):
    """`pose` is in the first camera's frame, and about `error_mm` off."""

    model: PartModel
    pose: Poses
    error_mm: float


class Piece(NamedTuple):
    """One image's evidence along the sharp share of an outline, or along its rim. `weight` is each sample's."""

    cue: Cue
    is_rim: bool
    evidence: Evidence
    weight: float

    @property
    def group(self) -> tuple[str, int, bool]:
        """Pieces whose edges are shifted alike. Cameras of one type have about the same focal length."""
        return self.cue.kind, round(np.log2(self.cue.camera.matrix[0, 0])), self.is_rim

    def weighed(self, support: float = 0.0) -> "Piece":
        """A rim counts little until it has shown the `support` of a matt part's."""
        share = np.interp(support, TOGETHER.rim_supports, (TOGETHER.rim_weight, 1)) if self.is_rim else 1
        return self._replace(weight=float(share * self.weight))


class Sighting:
    """An instance's outline as the `cues` of one viewpoint have it. Rays are in the part's frame."""

    def __init__(self, cues: Sequence[Cue], own: Placed, samples: int) -> None:
        camera, camera_from_part = cues[0].camera, cues[0].camera_from_first @ own.pose
        self._cues, self._own, self._eye = cues, own, invert(camera_from_part)[:3, 3]
        self._focal_px = float(camera.matrix[0, 0])
        self._outline: Outline = own.model.outline(camera, camera_from_part, samples)
        self._rays = self._outline.points - self._eye
        self._inward = length(self._rays)[:, None] / self._focal_px * unit_crosses(self._rays, self._outline.tangents)

    def pieces(self, is_kept: Mask, reach_mm: float) -> Iterator[Piece]:
        is_rim, (model, pose, _) = self._are_rims(), self._own
        for cue in self._cues:
            weight = min(cue.noise.independent / max(len(is_kept), 1), cue.noise.trust)
            for kind in (False, True):
                if (is_own := is_kept & (is_rim == kind)).any():
                    evidence = cue.evidence(model, pose, self._outline.take(is_own), 0, reach_mm)
                    if len(evidence.jacobians):
                        yield Piece(cue, kind, evidence, weight)

    def reaches(self, others: Sequence[Placed], inward_px: float = 0.0) -> Floats:
        """Where rays so far inside the outline first meet any of these, in shares of each sample's distance."""
        own, rays = self._own, self._rays + inward_px * self._inward
        reaches, middle_ray = np.full(len(rays), np.inf), unit(own.model.centre - self._eye)
        for model, pose, _ in others:
            other_from_own = invert(pose) @ own.pose
            eye, turn = transform(other_from_own, self._eye), other_from_own[:3, :3]
            if length(np.cross(model.centre - eye, turn @ middle_ray)) < model.radius + own.model.radius:
                reaches = np.minimum(reaches, model.caster.cast(eye, rotate(turn, rays))[0])
        return reaches

    def are_hidden(self, others: Sequence[Placed]) -> Mask:
        return (1 - self.reaches(others)) * length(self._rays) > TOGETHER.touch_sizes * self._own.model.size

    def drops_px(self, outward_px: float) -> Floats:
        """How much farther away the part itself is, so far outside each sample."""
        return (self.reaches([self._own], -outward_px) - 1) * self._focal_px

    def _are_rims(self) -> Mask:
        """Near a round silhouette a shiny part mirrors the background, so the edge in the image lies further in.

        A small fillet or a thread is round too, but its rim is too narrow for that to matter.
        """
        model, probes = self._own.model, self._rays + TOGETHER.rim_px * self._inward
        faces = model.caster.cast(self._eye, probes)[1]
        is_steep = np.abs(np.vecdot(model.normals[faces], unit(probes))) < TOGETHER.rim_facing
        return self._outline.is_round & self._outline.is_occluding & (faces >= 0) & is_steep


def sightings_of(cues: Sequence[Cue], own: Placed, samples: int) -> Iterator[Sighting]:
    for beside in by_place(cues):
        if transform(beside[0].camera_from_first @ own.pose, own.model.centre)[2] > own.model.radius:
            yield Sighting(beside, own, samples)


def visible_pieces(cues: Sequence[Cue], own: Placed, others: Sequence[Placed], samples: int) -> list[Piece]:
    """Without what the `others` hide."""
    reach_mm = TOGETHER.reach_errors * own.error_mm
    sightings = sightings_of(cues, own, samples)
    return [piece for each in sightings for piece in each.pieces(~each.are_hidden(others), reach_mm)]
