"""Plain folders of images, with the cameras that `calibrate` found for them."""

import re
from collections.abc import Sequence
from pathlib import Path

from posegauge.errors import InputError
from posegauge.formats.cameras.building import camera_in
from posegauge.formats.files import expecting, read_json, visible_paths
from posegauge.formats.images.reading import IMAGE_SUFFIXES, images_by_frame
from posegauge.formats.images.views import image_loader
from posegauge.imaging.depth import unstated_unit
from posegauge.model.capture import View
from posegauge.model.dataset import Captures, Dataset, on_disk
from posegauge.model.poses import checked_poses, natural_order
from posegauge.model.sensor_names import choose_sensors

_CAMERAS = "the cameras that `posegauge calibrate` writes"


class ImageFolders(Dataset):
    """ROOT/<camera>/ holds images, or folders of them named `depth` or by their exposure, such as `30ms`."""

    def __init__(self, root: Path, calibration: Path) -> None:
        self._root, self.models = root, root / "parts"
        self._path = calibration / "cameras.json" if calibration.is_dir() else calibration
        with expecting(self._path, _CAMERAS):
            self._entries = read_json(self._path)
            self.sensors = list(self._entries.keys())

    def captures(self, wanted: Sequence[str] | None, depth_scale: float | None = None) -> Captures:
        root, path, entries = self._root, self._path, self._entries
        sensors = choose_sensors(wanted, self.sensors, path) if wanted else self.sensors
        with expecting(path, _CAMERAS):
            cameras = [camera_in(entries[sensor], path) for sensor in sensors]
            poses = checked_poses([entries[sensor]["camera_from_first_mm"] for sensor in sensors], str(path), sensors)
        folders = [root if len(entries) == 1 and not (root / sensor).is_dir() else root / sensor for sensor in sensors]
        listings = [_listed(folder, depth_scale) for folder in folders]
        views: dict[str, list[View]] = {}
        frames = {frame for listing in listings for files in listing.values() for frame in files}
        for frame in sorted(frames, key=natural_order):
            views[frame] = []
            for camera, pose, listing in zip(cameras, poses, listings, strict=True):
                loaders = {
                    key: image_loader(files[frame], key, camera, path, depth_scale or 1.0)
                    for key, files in listing.items()
                    if frame in files
                }
                images = {key: load for key, load in loaders.items() if isinstance(key, str)}
                exposures = {key: load for key, load in loaders.items() if isinstance(key, float)}
                views[frame].append(View(camera, pose, images, exposures))
        return Captures(sensors, on_disk(views, root), self.models)


def _listed(folder: Path, depth_scale: float | None) -> dict[str | float, dict[str, Path]]:
    paths = visible_paths(folder)
    found: dict[str | float, dict[str, Path]] = {}
    if any(path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
        found["rgb"] = images_by_frame(folder)
    for path in filter(Path.is_dir, paths):
        if named := re.fullmatch(r"(\d+(?:\.\d+)?) ?ms", path.name.lower()):
            found[float(named[1])] = images_by_frame(path)
        elif path.name.lower() == "depth":
            if depth_scale is None:
                raise unstated_unit(path)
            found["depth"] = images_by_frame(path)
    if not found:
        raise InputError(folder, "it holds no images", "Give each camera a folder named as in the calibration")
    return found
