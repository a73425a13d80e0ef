"""The images of a run's frames, from plain folders."""

from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.cameras.building import camera_in
from posegauge.formats.cameras.intrinsics import read_intrinsics
from posegauge.formats.files import expecting, read_json, visible_paths
from posegauge.formats.image_folders import ImageFolders
from posegauge.formats.images.reading import IMAGE_SUFFIXES, images_by_frame
from posegauge.formats.images.views import image_loader
from posegauge.geometry.camera import Camera
from posegauge.imaging.depth import unstated_unit
from posegauge.model.capture import View
from posegauge.model.poses import plain_name

_MODALITIES = ("rgb", "gray", "depth", "aolp", "dolp")


def read_run_images(
    folder: Path, intrinsics: str, frames: Collection[str], depth_scale: float | None
) -> dict[str, list[View]]:
    """One camera's images, or its folders `rgb`, `gray`, `depth`, `aolp` and `dolp`.

    If `intrinsics` are what `calibrate` wrote, the layout is that of `ImageFolders`, which may have several cameras.
    """
    calibration = Path(intrinsics)
    if calibration.name == "cameras.json" or (calibration / "cameras.json").is_file():
        return ImageFolders(folder, calibration).captures(None, depth_scale).views
    is_by_frame = fnmatch(calibration.name.lower(), "scene_camera*.json")
    stated = _by_frame(calibration) if is_by_frame else {}
    usual = (read_intrinsics(intrinsics), None) if not stated else None
    paths = visible_paths(folder)
    folders = {path.name.lower(): path for path in paths if path.name.lower() in _MODALITIES and path.is_dir()}
    if not folders or any(path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
        folders.setdefault("rgb", folder)
    listings = {name: images_by_frame(path, frames) for name, path in folders.items()}
    views = {}
    for frame in dict.fromkeys(frame for listing in listings.values() for frame in listing):
        if (found := stated.get(frame, usual)) is None:
            raise InputError(calibration, f"it has no image {frame}", "Give the file that belongs to these images")
        camera, scale = found[0], depth_scale or found[1]
        if "depth" in folders and scale is None:
            raise unstated_unit(folders["depth"])
        # The principal point of a crop says nothing about its size.
        sized = None if stated and not camera.width else camera
        loaders = {
            name: image_loader(listing[frame], name, sized, calibration, scale or 1.0)
            for name, listing in listings.items()
            if frame in listing
        }
        views[frame] = [View(camera, np.eye(4), loaders)]
    return views


def _by_frame(path: Path) -> dict[str, tuple[Camera, float | None]]:
    """BOP's file gives each image a camera and a scale of depth."""
    with expecting(path, "cam_K for each image"):
        return {
            plain_name(frame): (camera_in(entry, path), float(entry.get("depth_scale", 0)) or None)
            for frame, entry in read_json(path, limits.TABLE_BYTES).items()
        }
