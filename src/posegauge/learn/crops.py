"""What the networks see: whole images at one scale, and crops from a camera that looks straight at a part."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Poses, frame_along, length, make_poses

CROP_PX, MAP_CELLS = 96, 48
CROP_RADII = 2.6

_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.35 * CROP_PX


@dataclass(frozen=True, eq=False)
class Crop:
    """`image` is (rows, columns, channels). `camera` is that of the heatmaps."""

    image: np.ndarray
    camera: Camera
    crop_from_camera: Poses


def network_image(pictures: Mapping[str, np.ndarray], kind: str) -> np.ndarray | None:
    """(rows, columns, channels) from a view's cues, or None if it lacks one that a model of this kind needs."""
    if "edges" not in pictures or (kind == "polarization" and "polarization" not in pictures):
        return None
    picture = pictures["edges"]
    if kind == "rgb":
        return picture if picture.shape[2] == 3 else picture.repeat(3, axis=2)
    grey = picture if picture.shape[2] == 1 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None]
    return grey if kind == "gray" else np.dstack([grey, pictures["polarization"]]).astype(np.float32)


def crop_at(image: np.ndarray, camera: Camera, centre: Floats, radius: float, side: int = CROP_PX) -> Crop:
    """`centre` is in the camera's frame, and a larger `side` adds a margin. Distortion is taken as a homography."""
    axes = np.roll(frame_along(centre, np.array([1.0, 0, 0])), -1, axis=-1)
    focal, middle = CROP_PX * float(length(centre)) / (CROP_RADII * radius), (side - 1) / 2
    own = Camera(np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]]), side, side)
    sources = camera.project(own.rays(_CORNERS + middle) @ axes.T).astype(np.float32)
    finer = int(np.clip(np.ceil(0.8 * camera.matrix[0, 0] / focal), 1, 8))
    warp = cv2.getPerspectiveTransform(((_CORNERS + middle + 0.5) * finer - 0.5).astype(np.float32), sources)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpPerspective(image, warp, (finer * side,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    small = np.atleast_3d(cv2.resize(large.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA))
    return Crop(small, own.scaled(MAP_CELLS / CROP_PX), make_poses(axes.T))


def reduced(image: np.ndarray, camera: Camera, factor: float) -> tuple[np.ndarray, Camera]:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    small = np.atleast_3d(cv2.resize(image, None, fx=factor, fy=factor, interpolation=method))
    return small, replace(camera.scaled(factor), width=small.shape[1], height=small.shape[0])
