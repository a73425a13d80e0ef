"""A cue whose image changes across a part's outline."""

from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from posegauge.estimate.arithmetic import unit_crosses
from posegauge.estimate.cues.cue import Cue, Evidence, step_jacobians
from posegauge.estimate.cues.search_lines import find_edges
from posegauge.estimate.options import EDGES
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.geometry.poses import Floats, Indices, Poses, invert, transform, unit

_PROBE_MM = 1e-3


class Crossing(NamedTuple):
    """The samples of an outline that are in view, the pixels that each moves per mm, and the edges across it."""

    rows: Indices
    gradients: Floats
    edges: Floats
    per_mm: float


class EdgeCue(Cue):
    least_slope: ClassVar[float]
    """Of an edge, in the image's values per pixel."""
    sure_slope: ClassVar[float] = np.inf
    """So steep an edge always counts. Where a wire basket fills the image, its edges would pass for noise."""
    sees_creases: ClassVar[bool] = True
    has_bright_side: ClassVar[bool] = False
    """Its larger values grow into their surroundings, as light does, which shifts its edges."""
    shows_clutter: ClassVar[bool] = False
    """Edges on a part's flat faces speak against the pose."""

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Across and down, for the search of the whole image."""
        return smooth_slopes(self.image)

    def ranges(self, depths: Floats, reach_mm: float, per_mm: float) -> Floats:
        """What to clip the image to around samples at these depths. By default it is not clipped."""
        return np.zeros((0, 2))

    def cross_outline(self, model: PartModel, pose: Poses, outline: Outline, reach_mm: float) -> Crossing:
        camera, camera_from_part = self.camera, self.camera_from_first @ pose
        rows = np.flatnonzero(outline.is_occluding | self.sees_creases)
        points, tangents = outline.points[rows], outline.tangents[rows]
        aside = unit_crosses(points - invert(camera_from_part)[:3, 3], tangents)
        placed = transform(
            camera_from_part, np.stack([points, points + _PROBE_MM * tangents, points + _PROBE_MM * aside])
        )
        pixels, along, moved = camera.project(placed)
        normals = unit(along - pixels)[:, ::-1] * [1, -1]
        gradients = aside * (np.vecdot(moved - pixels, normals) / _PROBE_MM)[:, None]
        inside = (pixels >= 1).all(axis=1) & (pixels <= [camera.width - 2, camera.height - 2]).all(axis=1)
        per_mm = camera.matrix[0, 0] / transform(camera_from_part, model.centre)[2]
        ranges = self.ranges(placed[0, inside, 2:], reach_mm, per_mm)
        found = find_edges(self.image, pixels[inside], normals[inside], int(min(reach_mm * per_mm, 200)) + 2, ranges)
        return Crossing(rows[inside], gradients[inside], found, per_mm)

    def evidence(self, model: PartModel, pose: Poses, outline: Outline, rays: int, reach_mm: float) -> Evidence:
        rows, gradients, found, per_mm = self.cross_outline(model, pose, outline, reach_mm)
        # A faint edge counts in proportion to its contrast, and clear ones count alike.
        usual = np.median(found[1].max(axis=1)) if len(rows) else 0
        found[1] /= found[1] + max(EDGES.usual_contrast_share * usual, EDGES.least_contrast)
        found[1] *= np.where(outline.is_occluding[rows], 1, EDGES.crease_strength)[:, None]
        if not self.has_bright_side:
            found[2] = 0
        walls: Floats = np.zeros(len(rows))
        if self.sees_creases:
            # A narrow wall, as of a sheet, shows one edge: at its foot if it looks like the face, else at its top.
            widths, is_top = model.narrow_walls(self.camera, self.camera_from_first @ pose, outline)
            walls = widths[rows]
            found[1] *= (np.where(widths > 0, EDGES.wall_strength, 1) * ~is_top)[rows, None]
        return Evidence(step_jacobians(model, outline.points[rows], gradients), found, per_mm, walls)


def smooth_slopes(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.GaussianBlur(image, (0, 0), 1.0)
    return cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)
