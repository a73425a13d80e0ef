"""CAD outlines over an image or a depth map."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Mask, Poses, unit
from posegauge.raycast.silhouettes import PartRenderer, Silhouette, Window, whole_image

LABEL_COLOUR, ESTIMATE_COLOUR = (40, 220, 90), (255, 60, 200)

_CREASE_COSINE = np.cos(np.radians(35))
_CROP_PIXELS = 300

Drawn = Sequence[tuple[PartRenderer, Poses]]


def overlay(picture: np.ndarray, camera: Camera, labels: Drawn, estimates: Drawn) -> np.ndarray:
    """Labels in green, and estimates in magenta over them."""
    picture = picture.copy()
    camera = replace(camera, width=picture.shape[1], height=picture.shape[0])
    thickness = np.ones((1 + camera.width // 2500,) * 2, dtype=np.uint8)
    for drawn, colour in ((labels, LABEL_COLOUR), (estimates, ESTIMATE_COLOUR)):
        for renderer, pose in drawn:
            silhouette = renderer.render(camera, pose)
            if silhouette.depth.size:
                lines = cv2.dilate(_edges(silhouette, renderer).view(np.uint8), thickness)
                picture[silhouette.window.within(whole_image(camera))][lines > 0] = colour
    return picture


def close_up(picture: np.ndarray, camera: Camera, labels: Drawn, estimates: Drawn) -> np.ndarray:
    """A square around the first label, at a fixed size."""
    renderer, pose = labels[0]
    box = renderer.window(camera, pose, Window(-(10**5), -(10**5), 10**5, 10**5))
    zoom = _CROP_PIXELS / (1.5 * max(*box.shape, 8))
    middle = np.array([box.left + box.right, box.top + box.bottom]) / 2
    warp = np.array([[zoom, 0, 0], [0, zoom, 0], [0, 0, 1]])
    warp[:2, 2] = _CROP_PIXELS / 2 - zoom * middle
    crop = cv2.warpAffine(picture, warp[:2], (_CROP_PIXELS, _CROP_PIXELS))
    return overlay(crop, replace(camera, matrix=warp @ camera.matrix), labels, estimates)


def _edges(silhouette: Silhouette, renderer: PartRenderer) -> Mask:
    """Where the outline, a crease or a step in depth lies between a pixel and the next."""
    normals, depth = unit(renderer.mesh.area_normals[silhouette.faces]), silhouette.depth
    edges, step = np.zeros(depth.shape, dtype=bool), 0.05 * max(renderer.mesh.extents)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        is_crease = (np.abs(np.vecdot(normals[here], normals[there])) < _CREASE_COSINE) & (depth[here] > 0)
        edges[here] |= is_crease | (np.abs(depth[here] - depth[there]) > step)
    return edges
