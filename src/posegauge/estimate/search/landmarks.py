"""What the sure poses of a first look say about where the other parts lie."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from posegauge.estimate.plain_options import LANDMARKS
from posegauge.estimate.search.context.ground import Ground, ground_of_poses, plane_through
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.scene import Edges, Level
from posegauge.geometry.poses import Floats, Mask, invert, length, transform, unit

_OUTLINE_SAMPLES = 400


class Landmarks:
    """`layer` is the plane through their centres, or None if they are too few or lie on several levels."""

    def __init__(self, sure: Guesses) -> None:
        self._parts, self._poses = [sure.parts[kind] for kind in sure.kinds], sure.poses
        self._centres = sure.poses[:, :3, 3]
        self.ground = ground_of_poses(sure)
        self.layer: Ground | None = None
        self._edges: dict[tuple[Level, int], Edges] = {}
        if not self._parts:
            return
        radius, middle = max(part.model.radius for part in self._parts), self._centres.mean(axis=0)
        self._tree = KDTree(self._centres)
        self._reach = LANDMARKS.reach_radii * radius + length(self._centres - middle).max() / len(self._parts) ** 0.25
        if len(self._parts) >= LANDMARKS.least_poses:
            layer = plane_through(self._centres, -unit(middle)[None], radius, share=1.0)
            self._thickness = np.abs(layer.heights(self._centres)).max()
            if self._thickness < LANDMARKS.thickest_share * length(middle):
                self.layer = layer

    def are_near(self, points: Floats) -> Mask:
        return np.isfinite(self._tree.query(points, distance_upper_bound=self._reach)[0])

    def slack(self, points: Floats, radius: float) -> Floats:
        """How far from the layer the centre of a part may be, at these points on it."""
        return self._thickness + radius + LANDMARKS.slope * self._tree.query(points)[0]

    def other_edges(self, level: Level, index: int) -> Edges:
        """As `Level.edges_beside`, without those on the landmarks' outlines, whose echoes would crowd out the rest."""
        if (level, index) not in self._edges:
            cue, (rays, tangents, strengths) = level.cues[index], level.edges_beside(index)
            camera = cue.camera.pinhole
            outlines = np.zeros((cue.camera.height, cue.camera.width), np.uint8)
            for part, centred in zip(self._parts, cue.camera_from_first @ self._poses, strict=True):
                if centred[2, 3] > part.model.radius:
                    pose = centred @ part.centre_from_part
                    outline = part.model.outline(camera, pose, _OUTLINE_SAMPLES)
                    outlines[_pixels(camera.project(transform(pose, outline.points)), outlines.shape)] = 1
            side = 2 * LANDMARKS.explained_px + 1
            is_explained = cv2.dilate(outlines, np.ones((side, side), np.uint8))
            is_left = is_explained[_pixels(camera.project(rays), is_explained.shape)] == 0
            self._edges[level, index] = rays[is_left], tangents[is_left], strengths[is_left]
        return self._edges[level, index]


def distances_to(plane: Ground, height: float | Floats, camera_from_first: Floats, rays: Floats) -> Floats:
    """Along a camera's unit rays, to this height above the plane. It is infinite where they lead away from it."""
    first_from_camera = invert(camera_from_first)
    descents = -rays @ (plane.normal @ first_from_camera[:3, :3])
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = (plane.heights(first_from_camera[:3, 3]) - height) / descents
    return np.where(distances > 0, distances, np.inf)


def _pixels(places: Floats, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return tuple(np.clip(np.rint(places[:, ::-1]), 0, np.subtract(shape, 1)).astype(np.intp).T)
