"""Load a view's images, and refuse those that do not suit its camera or its depth scale."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.cameras.building import fitted_to
from posegauge.geometry.camera import Camera
from posegauge.imaging.depth import depth_scale_remedy, require_millimetres

_MOST_MM_PER_UNIT = 1e6


def image_loader(
    path: Path, modality: str | float, camera: Camera | None, source: Path, depth_scale: float = 1.0
) -> Callable[[], np.ndarray]:
    """`source` is the camera's file. Without a camera, the image may have any size."""
    # A study's cache knows a loader by its positional arguments.
    return partial(_load, path, modality, depth_scale, camera=camera, source=source)


def read_modality(path: Path, modality: str | float) -> np.ndarray:
    from posegauge.formats.images.reading import read_image

    image = read_image(path)
    return image[..., 0] if modality in ("depth", "aolp", "dolp") and image.ndim == 3 else image


def _load(path: Path, modality: str | float, depth_scale: float, *, camera: Camera | None, source: Path) -> np.ndarray:
    image = read_modality(path, modality)
    if camera is not None:
        fitted_to(camera, image.shape, f"{source}, for {path.parent.name}/{path.name}", may_be_crop=True)
    if modality != "depth":
        return image
    scaled = f"{path}, at a depth_scale of {depth_scale:g}"
    if not 0 < depth_scale < _MOST_MM_PER_UNIT:
        raise InputError(scaled, "that is not a possible scale", depth_scale_remedy())
    depth = image * np.float32(depth_scale)
    require_millimetres(depth, scaled, depth_scale_remedy())
    return depth
