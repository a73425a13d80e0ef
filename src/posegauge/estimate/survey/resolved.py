"""A part's outline without the detail that the camera cannot resolve, such as a screw thread."""

import numpy as np

from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.estimate.survey.options import DETAIL
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Mask, Poses, invert, length, unit


class ResolvedModel(PartModel):
    """Fine detail can take most of the samples and match nothing, so that the part seems not to be there."""

    _resolved_share: float | None = None

    def outline(self, camera: Camera, camera_from_part: Poses, count: int) -> Outline:
        # It depends on the part and the camera, and little on the view.
        if self._resolved_share is None:
            is_resolved = self._is_resolved(camera, camera_from_part, super().outline(camera, camera_from_part, count))
            self._resolved_share = float(is_resolved.mean()) if len(is_resolved) else 1.0
        if self._resolved_share >= DETAIL.least_resolved:
            return super().outline(camera, camera_from_part, count)
        whole = super().outline(camera, camera_from_part, int(count / max(self._resolved_share, DETAIL.fewest_kept)))
        is_resolved = self._is_resolved(camera, camera_from_part, whole)
        return Outline(*(column[is_resolved] for column in vars(whole).values()))

    def _is_resolved(self, camera: Camera, camera_from_part: Poses, outline: Outline) -> Mask:
        """Whether the two sides of each sample differ, on average over the lens's blur, in depth or in direction."""
        eye, focal_px = invert(camera_from_part)[:3, 3], camera.matrix[0, 0]
        rays = outline.points - eye
        aside = length(rays)[:, None] / focal_px * unit(np.cross(rays, outline.tangents))
        places = np.outer([-1, 1], DETAIL.probes_px)
        reaches, faces = self.caster.cast(eye, rays + places[..., None, None] * aside)
        is_behind = (reaches - 1) * focal_px > DETAIL.jump_px
        one, other = self.normals[faces].mean(axis=1)
        return np.asarray(is_behind.all(axis=1).any(axis=0) | (length(one - other) > DETAIL.least_bend))
