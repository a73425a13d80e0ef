"""Depth in millimetres, with 0 for none: the surface that it shows, and its jumps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from posegauge.compiled import kernel
from posegauge.estimate.arithmetic import dot, row_of
from posegauge.estimate.cues.cue import Cue, Evidence, Noise, step_jacobians
from posegauge.estimate.cues.depth_images import DepthQuality, depth_quality, halved_depth
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.cues.search_lines import PEAKS
from posegauge.estimate.options import CHOICE, SCAN
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.geometry.poses import Floats, Indices, Poses, invert
from posegauge.imaging.depth import require_millimetres
from posegauge.raycast.silhouettes import whole_image


class DepthCue(Cue):
    reads = ("depth",)

    def _halve(self, image: np.ndarray) -> np.ndarray:
        return halved_depth(image[..., 0], SCAN.jump_px / self.camera.matrix[0, 0])

    @cached_property
    def quality(self) -> DepthQuality:
        return depth_quality(self.image[..., 0], self.camera.matrix[0, 0])


@dataclass(frozen=True, eq=False)
class DepthSurface(DepthCue):
    kind = "surface"
    noise = Noise(least_width=0.05, width_per_scatter=2.0, trust=1.0, independent=300)

    def __post_init__(self) -> None:
        require_millimetres(self.image, "views", "Give depth in millimetres")

    def evidence(self, model: PartModel, pose: Poses, outline: Outline, rays: int, reach_mm: float) -> Evidence:
        return self.distances(model, pose, rays)

    def distances(
        self, model: PartModel, pose: Poses, rays_wanted: int, least_facing: float = SCAN.least_facing
    ) -> Evidence:
        """Point to plane, along rays through pixel centres. A positive one is a reading in front of the part."""
        eye, rays, measured = self._readings(model, pose, rays_wanted)
        rays, measured = rays.compress(measured > 0, axis=0), measured[measured > 0]
        points, normals, found = _hits(eye, rays, *model.caster.cast(eye, rays), model.normals, measured, least_facing)
        return Evidence(step_jacobians(model, points, normals), found, 1.0, np.zeros(len(points)))

    def seen_through(self, model: PartModel, pose: Poses) -> float:
        """The share of the part's silhouette in which the readings lie well behind it."""
        eye, rays, measured = self._readings(model, pose, CHOICE.through_rays)
        depths, faces = model.caster.cast(eye, rays)
        are_behind = measured > depths + CHOICE.through_sizes * model.size
        return int(are_behind.sum()) / max(int((faces >= 0).sum()), 1)

    def _readings(self, model: PartModel, pose: Poses, count: int) -> tuple[Floats, Floats, Floats]:
        """In the part's frame: the eye, about `count` rays around the part, and the depth along each."""
        camera_from_part = self.camera_from_first @ pose
        part_from_camera = invert(camera_from_part)
        window = model.window(self.camera, camera_from_part, whole_image(self.camera))
        step = max(1, round(np.sqrt(np.prod(window.shape) / count)))
        rows, columns = np.mgrid[window.top : window.bottom : step, window.left : window.right : step].reshape(2, -1)
        rays = self.camera.rays(np.stack([columns, rows], axis=1, dtype=float)) @ part_from_camera[:3, :3].T
        return part_from_camera[:3, 3], rays, self.image[rows, columns, 0]


@kernel
def _hits(
    eye: Floats, rays: Floats, depths: Floats, faces: Indices, normals: Floats, measured: Floats, least_facing: float
) -> tuple[Floats, Floats, Floats]:
    """Where rays meet a face that is not too slanted: the points, the normals towards the eye, and the candidates."""
    met, count = np.flatnonzero(faces >= 0), 0
    points, facings, found = np.empty((len(met), 3)), np.empty((len(met), 3)), np.zeros((3, len(met), PEAKS))
    for row in met:
        ray, normal = row_of(rays, int(row)), row_of(normals, int(faces[row]))
        slant = dot(normal, ray)
        if abs(slant) > least_facing * np.sqrt(dot(ray, ray)):
            for axis in range(3):
                points[count, axis] = eye[axis] + depths[row] * ray[axis]
                facings[count, axis] = -np.sign(slant) * normal[axis]
            found[0, count, 0], found[1, count, 0] = (depths[row] - measured[row]) * abs(slant), 1
            count += 1
    return points[:count], facings[:count], found[:, :count]


class DepthEdges(DepthCue, EdgeCue):
    kind = "depth edges"
    noise = Noise(least_width=0.7, width_per_scatter=1.35, trust=0.3, independent=2)
    least_slope = 0.04
    sure_slope = 0.15
    sees_creases = False
    has_bright_side = True

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """The slopes that a steady slant does not explain, with all large jumps alike. Missing depth counts as far."""
        depth = self.image[..., 0]
        filled = np.where(depth > 0, depth, np.float32(2 * depth.max() + 1))
        filled = np.where(depth > 0, depth, cv2.morphologyEx(filled, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
        heights = np.log(filled) * np.float32(self.camera.matrix[0, 0] / 4)
        slopes = [cv2.Sobel(heights, -1, *order) for order in ((1, 0), (0, 1))]
        # The window of the steady slant must be wider than a blurred jump.
        step = max(1, round(self.quality.blur_px))
        slants = (
            cv2.medianBlur(np.ascontiguousarray(each[step // 2 :: step, step // 2 :: step]), 5) for each in slopes
        )
        across, down = (each - cv2.resize(slant, depth.shape[::-1]) for each, slant in zip(slopes, slants, strict=True))
        # The last bit of cv2.magnitude depends on where the arrays lie in memory, so runs would differ.
        sizes = np.sqrt(across * across + down * down) + SCAN.jump_px
        return cv2.GaussianBlur(across / sizes, (0, 0), 1.0), cv2.GaussianBlur(down / sizes, (0, 0), 1.0)

    def ranges(self, depths: Floats, reach_mm: float, per_mm: float) -> Floats:
        return depths + np.array([-reach_mm, reach_mm + SCAN.step_px / per_mm])


CUES = (DepthSurface, DepthEdges)


def surfaces_in(cues: Iterable[Cue]) -> list[DepthSurface]:
    return [cue for cue in cues if isinstance(cue, DepthSurface)]
