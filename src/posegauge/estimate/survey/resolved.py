"""A part's outline without the detail that the camera cannot resolve, such as a screw thread."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.estimate.survey.options import DETAIL
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Mask, Poses, invert, length, unit
from posegauge.geometry.symmetry.surface import SampledSurface

# An even number keeps the rays off the edge itself.
_PROBES = 6


class ResolvedModel(PartModel):
    """Fine detail can take most of the samples and match nothing, so that the part seems not to be there."""

    _resolved_share: float | None = None
    _is_mirror = False

    @cached_property
    def _surface(self) -> SampledSurface:
        return SampledSurface(self.mesh, self.radius)

    def maps_onto_itself(self, move: Poses, within_mm: float) -> bool:
        return self._surface.deviation(move, self._surface.probes, floor=within_mm, ceiling=within_mm) <= within_mm

    def as_mirror(self) -> Self:
        """Without its round outline. Where that mirrors the background it is unseen, and highlights pass for it."""
        mirror = copy(self)
        mirror._is_mirror = True
        return mirror

    def outline(self, camera: Camera, camera_from_part: Poses, count: int) -> Outline:
        if not self._is_mirror:
            return self._resolved_outline(camera, camera_from_part, count)
        whole = self._resolved_outline(camera, camera_from_part, 2 * count)
        return whole.take(~whole.is_round)

    def is_on_silhouette(self, camera: Camera, camera_from_part: Poses, outline: Outline, within_px: float) -> Mask:
        """Whether it has both the part and the background so near to each sample, which may be another pose's."""
        is_hit = self._beside(camera, camera_from_part, outline, np.linspace(-within_px, within_px, _PROBES))[1] >= 0
        return np.asarray(is_hit.any(axis=0) & ~is_hit.all(axis=0))

    def _resolved_outline(self, camera: Camera, camera_from_part: Poses, count: int) -> Outline:
        # It depends on the part and the camera, and little on the view.
        if self._resolved_share is None:
            is_resolved = self._is_resolved(camera, camera_from_part, super().outline(camera, camera_from_part, count))
            self._resolved_share = float(is_resolved.mean()) if len(is_resolved) else 1.0
        if self._resolved_share >= DETAIL.least_resolved and not self._is_mirror:
            return super().outline(camera, camera_from_part, count)
        whole = super().outline(camera, camera_from_part, int(count / max(self._resolved_share, DETAIL.fewest_kept)))
        return whole.take(self._is_resolved(camera, camera_from_part, whole))

    def _is_resolved(self, camera: Camera, camera_from_part: Poses, outline: Outline) -> Mask:
        """Whether the two sides of each sample differ, on average over the lens's blur, in depth or in direction."""
        reaches, faces = self._beside(camera, camera_from_part, outline, np.outer([-1, 1], DETAIL.probes_px))
        is_behind = (reaches - 1) * camera.matrix[0, 0] > DETAIL.jump_px
        one, other = self.normals[faces].mean(axis=1)
        return np.asarray(is_behind.all(axis=1).any(axis=0) | (length(one - other) > DETAIL.least_bend))

    def _beside(
        self, camera: Camera, camera_from_part: Poses, outline: Outline, places_px: Floats
    ) -> tuple[np.ndarray, np.ndarray]:
        """The reaches and the faces of the rays that pass so many pixels to the side of each sample."""
        eye = invert(camera_from_part)[:3, 3]
        rays = outline.points - eye
        aside = length(rays)[:, None] / camera.matrix[0, 0] * unit(np.cross(rays, outline.tangents))
        return self.caster.cast(eye, rays + places_px[..., None, None] * aside)
