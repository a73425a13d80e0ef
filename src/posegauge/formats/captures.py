"""The captures of a BOP set, a native IPD set or plain folders of images. No file of labels is opened."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.bop.benchmark import models_folder
from posegauge.formats.bop.dataset import BopDataset, is_bop
from posegauge.formats.cameras.building import camera_in
from posegauge.formats.files import expecting, opening, read_json
from posegauge.formats.images.reading import IMAGE_SUFFIXES, images_by_frame
from posegauge.formats.images.views import image_loader, read_modality
from posegauge.formats.ipd.dataset import (
    cameras_of,
    exposure_files,
    fitting_depth_scale,
    read_lens,
    read_links,
    scene_folders,
    sensor_name,
)
from posegauge.geometry.camera import Camera
from posegauge.model.benchmark import ImageId, frame_name
from posegauge.model.capture import View
from posegauge.model.poses import checked_poses, natural_order
from posegauge.wording import some_of

_MODEL_FOLDERS = ("models", "models_eval", "models_cad")
_CAMERAS = "the cameras that `posegauge calibrate` writes"


@dataclass(frozen=True, eq=False)
class Captures:
    """Each frame's views. The first sensor's view comes first, even without an image. Only BOP has `image_ids`."""

    sensors: list[str]
    views: dict[str, list[View]]
    models: Path
    image_ids: dict[str, ImageId] = field(default_factory=dict)


@dataclass(frozen=True)
class FolderKind:
    kind: Literal["bop", "ipd", "folders"]
    sensors: list[str]
    models: Path


def layout_of(root: Path, split: str | None, calibration: Path | None) -> FolderKind:
    if calibration:
        with expecting(path := _cameras_file(calibration), _CAMERAS):
            return FolderKind("folders", list(read_json(path).keys()), root / (split or "") / "parts")
    if any(root.glob("*/*/*/scene_pose.json")) and not is_bop(root, split):
        folders = cameras_of(next(iter(scene_folders(root / (split or "test")).values())))
        return FolderKind("ipd", list(map(sensor_name, folders)), root.resolve().parent / "models")
    if root.is_dir() and not is_bop(root, None):
        raise InputError(root, "it is neither a BOP nor a native IPD set", "For plain images, give --calibration too")
    dataset = BopDataset(root, split)
    return FolderKind("bop", dataset.sensors, models_folder(dataset, _MODEL_FOLDERS))


def open_captures(
    root: Path, split: str | None, calibration: Path | None, wanted: Sequence[str] | None, depth_scale: float | None
) -> Captures:
    if calibration:
        return folder_captures(root / (split or ""), calibration, wanted, depth_scale)
    if layout_of(root, split, None).kind == "ipd":
        return ipd_captures(root, split, wanted, depth_scale)
    if depth_scale:
        raise InputError("--depth-scale", "a BOP set states its own scale of depth", "Leave it out")
    return bop_captures(BopDataset(root, split), wanted)


def choose_sensors(wanted: Sequence[str], present: Sequence[str], source: Path) -> list[str]:
    """A name also stands for its numbered sensors, as basler-hr does for basler-hr1 to basler-hr5."""
    chosen = []
    for name in wanted:
        family = [each for each in present if re.fullmatch(re.escape(name) + r"\d+", each)]
        if name not in present and not family:
            remedy = f"Choose among {some_of(present, 16)}" if any(present) else "Leave out --sensors"
            raise InputError(source, f"there is no sensor `{name}`", remedy)
        chosen += [name] if name in present else sorted(family, key=natural_order)
    return list(dict.fromkeys(chosen))


def bop_captures(
    dataset: BopDataset, wanted: Sequence[str] | None, only: Collection[ImageId] | None = None
) -> Captures:
    source = dataset.root / dataset.split
    sensors = choose_sensors(
        wanted or [dataset.choose_sensor(None, "sensors"), *dataset.sensors], dataset.sensors, source
    )
    listed = {sensor: set(dataset.images(sensor)) for sensor in sensors}
    images = {frame_name(image): image for image in sorted(listed[sensors[0]]) if only is None or image in only}
    views = {
        frame: [dataset.view(image, sensor) for sensor in sensors if image in listed[sensor]]
        for frame, image in images.items()
    }
    models = models_folder(dataset, _MODEL_FOLDERS)
    return Captures(sensors, _on_disk(views, source), models, images)


def ipd_captures(dataset: Path, split: str | None, wanted: Sequence[str] | None, depth_scale: float | None) -> Captures:
    scenes = scene_folders(source := dataset / (split or "test"))
    folders = {sensor_name(folder): folder for folder in cameras_of(next(iter(scenes.values())))}
    sensors = choose_sensors([sensor_name(name.lower()) for name in wanted or folders.values()], list(folders), source)
    views = {
        frame: [
            _ipd_view(scene / folders[sensor], depth_scale)
            for sensor in sensors
            if sensor == sensors[0] or (scene / folders[sensor]).is_dir()
        ]
        for frame, scene in scenes.items()
    }
    return Captures(sensors, _on_disk(views, source), dataset.resolve().parent / "models")


def folder_captures(root: Path, calibration: Path, wanted: Sequence[str] | None, depth_scale: float | None) -> Captures:
    """ROOT/<camera>/ holds images, or folders of them named `depth` or by their exposure, such as `30ms`."""
    with expecting(path := _cameras_file(calibration), _CAMERAS):
        entries = read_json(path)
        sensors = choose_sensors(wanted or list(entries.keys()), list(entries), path)
        cameras = [camera_in(entries[sensor], path) for sensor in sensors]
        poses = checked_poses([entries[sensor]["camera_from_first_mm"] for sensor in sensors], str(path), sensors)
    folders = [root if len(entries) == 1 and not (root / sensor).is_dir() else root / sensor for sensor in sensors]
    listings = [_listed(folder, depth_scale) for folder in folders]
    views: dict[str, list[View]] = {}
    for frame in sorted(
        {frame for listing in listings for files in listing.values() for frame in files}, key=natural_order
    ):
        views[frame] = []
        for camera, pose, listing in zip(cameras, poses, listings, strict=True):
            loaders = {
                key: image_loader(files[frame], key, camera, path, depth_scale or 1.0)
                for key, files in listing.items()
                if frame in files
            }
            images = {key: load for key, load in loaders.items() if isinstance(key, str)}
            views[frame].append(
                View(camera, pose, images, {key: load for key, load in loaders.items() if isinstance(key, float)})
            )
    return Captures(sensors, _on_disk(views, root), root / "parts")


def _cameras_file(calibration: Path) -> Path:
    return calibration / "cameras.json" if calibration.is_dir() else calibration


def _on_disk(views: dict[str, list[View]], source: Path) -> dict[str, list[View]]:
    kept = {frame: [first, *(view for view in others if view.has_images)] for frame, (first, *others) in views.items()}
    if not (kept := {frame: own for frame, own in kept.items() if own[-1].has_images}):
        raise InputError(source, "none of the images wanted is on the disk", "Check --split and --sensors")
    return kept


def _ipd_view(folder: Path, depth_scale: float | None) -> View:
    camera, stated = read_lens(source := folder / "scene_camera.json")
    base_from_gripper, camera_from_base = checked_poses(read_links(path := folder / "scene_pose.json"), str(path))

    scale, distance = depth_scale or stated, float((camera_from_base @ base_from_gripper)[2, 3])
    images: dict[str, Callable[[], np.ndarray]] = {}
    if (picture := folder / "rgb/000000.png").exists():
        images["rgb"] = image_loader(picture, "rgb", camera, source)
    if (depth := folder / "depth/000000.png").exists():
        images["depth"] = partial(_ipd_depth, depth, scale, distance, camera=camera, source=source)
    exposures = {
        time / 1000: image_loader(file, "rgb", camera, source) for time, file in exposure_files(folder).items()
    }
    return View(camera, camera_from_base, images, exposures, sensor_name(folder.name).startswith("flir"))


def _ipd_depth(path: Path, scale: float | None, distance_mm: float, *, camera: Camera, source: Path) -> np.ndarray:
    scale = scale or fitting_depth_scale(read_modality(path, "depth"), distance_mm, path.parent)
    return image_loader(path, "depth", camera, source, scale)()


def _listed(folder: Path, depth_scale: float | None) -> dict[str | float, dict[str, Path]]:
    with opening(folder):
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    found: dict[str | float, dict[str, Path]] = {}
    if any(path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
        found["rgb"] = images_by_frame(folder)
    for path in filter(Path.is_dir, paths):
        if named := re.fullmatch(r"(\d+(?:\.\d+)?) ?ms", path.name.lower()):
            found[float(named[1])] = images_by_frame(path)
        elif path.name.lower() == "depth":
            if depth_scale is None:
                raise InputError(
                    path, "the unit of depth is not stated", "Pass --depth-scale with the millimetres per unit"
                )
            found["depth"] = images_by_frame(path)
    if not found:
        raise InputError(folder, "it holds no images", "Give each camera a folder named as in the calibration")
    return found
