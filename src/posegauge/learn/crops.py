"""What the networks see: whole images at one scale, and crops from a camera that looks straight at a part."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Poses, frame_along, length, make_poses, rotation_from_vector

CROP_PX, MAP_CELLS = 96, 48

_CROP_RADII = 2.6
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.35 * CROP_PX + (CROP_PX - 1) / 2
_SURROUND_PX = 33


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


def crop_at(image: np.ndarray, camera: Camera, centre: Floats, radius: float, kind: str, roll: float = 0.0) -> Crop:
    """`centre` is in the camera's frame. Within a crop, distortion is taken as a homography."""
    axes = np.roll(frame_along(centre, np.array([1.0, 0, 0])), -1, axis=-1) @ rotation_from_vector([0, 0, roll])
    focal, middle = CROP_PX * float(length(centre)) / (_CROP_RADII * radius), (CROP_PX - 1) / 2
    own = Camera(np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]]), CROP_PX, CROP_PX)
    sources = camera.project(own.rays(_CORNERS) @ axes.T).astype(np.float32)
    finer = int(np.clip(np.ceil(0.8 * camera.matrix[0, 0] / focal), 1, 8))
    warp = cv2.getPerspectiveTransform(((_CORNERS + 0.5) * finer - 0.5).astype(np.float32), sources)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpPerspective(image, warp, (finer * CROP_PX,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    small = np.atleast_3d(cv2.resize(large.astype(np.float32), (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA))
    if kind == "polarization":
        # A camera that rolls clockwise sees every angle of polarization grow.
        turned = (small[..., 1] + 1j * small[..., 2]) * np.exp(2j * roll)
        small[..., 1], small[..., 2] = turned.real, turned.imag
    return Crop(small, own.scaled(MAP_CELLS / CROP_PX), make_poses(axes.T))


def standardised(image: np.ndarray, kind: str, *, locally: bool = False) -> np.ndarray:
    """(channels, rows, columns) with the brightness and contrast, of the whole or of the surroundings, taken out."""
    count = 1 if kind == "polarization" else 3

    def mean(values: np.ndarray) -> np.ndarray:
        flat = values.mean(axis=2)
        return cv2.blur(flat, (_SURROUND_PX, _SURROUND_PX))[..., None] if locally else flat.mean()

    light = np.sqrt(np.maximum(image[..., :count], 0))
    level = mean(light)
    light = (light - level) / (np.sqrt(np.maximum(mean((light - level) ** 2), 0)) + 0.05 * level + 1e-4)
    return np.ascontiguousarray(np.dstack([light, 4 * image[..., count:]]).transpose(2, 0, 1), np.float32)


def reduced(image: np.ndarray, camera: Camera, factor: float) -> tuple[np.ndarray, Camera]:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    small = np.atleast_3d(cv2.resize(image, None, fx=factor, fy=factor, interpolation=method))
    return small, replace(camera.scaled(factor), width=small.shape[1], height=small.shape[0])
