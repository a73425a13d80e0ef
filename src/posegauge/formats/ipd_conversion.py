"""A native IPD set as a BOP one: the set becomes scene 0, and its scenes that scene's images."""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.bop import CELL_FILE, sensor_file
from posegauge.formats.bop_writing import (
    bop_ids,
    camera_entry,
    cell_file,
    image_file,
    json_bytes,
    model_files,
    scene_gt,
)
from posegauge.formats.files import expecting, read_bytes, read_json
from posegauge.formats.folders import Content
from posegauge.formats.images import read_image
from posegauge.formats.ipd import CAMERAS, cameras_of, lighting, read_camera, scene_folders
from posegauge.formats.parts import PartFolder
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import invert
from posegauge.model.poses import Labels, index_of
from posegauge.wording import some_of

_SCENE = "test/000000"
_MAIN_EXPOSURE_US = 30_000


@dataclass
class Conversion:
    files: dict[str, Content] = field(default_factory=dict)
    object_ids: dict[str, int] = field(default_factory=dict)
    sensors: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def convert_ipd(dataset: Path, split: str = "test", depth_scale: float | None = None) -> Conversion:
    scenes = scene_folders(dataset / split)
    made = Conversion(sensors={_sensor_name(folder): folder for folder in cameras_of(next(iter(scenes.values())))})
    recorded = {sensor: read_camera(dataset, scenes, folder) for sensor, folder in made.sensors.items()}
    folder = PartFolder(dataset.resolve().parent / "models", {})
    parts = folder.read(
        {name for each in recorded.values() if each.labels for name in each.labels.parts} or folder.names
    )
    if lacking := [name for name, part in parts.items() if part.mesh is None]:
        made.notes.append(f"There is no mesh for {some_of(lacking)}. BOP needs one, so those labels are left out.")
    made.object_ids = bop_ids(parts.keys() - lacking, 1)
    made.files |= model_files({number: parts[name] for name, number in made.object_ids.items()})

    image_ids = {name: int(name) for name in scenes}
    for sensor, each in recorded.items():
        cameras = {}
        for (name, scene), camera_from_base in zip(scenes.items(), each.camera_from_base, strict=True):
            source = scene / made.sensors[sensor]
            camera, stated = _camera(source / "scene_camera.json")
            if depth_scale is None and stated is None and (source / "depth/000000.png").exists():
                depth_scale = _fitting_depth_scale(source / "depth/000000.png", each.labels)
                made.notes.append(
                    f"The set states no depth scale; {depth_scale:g} mm a unit fits the labels' distance."
                )
            cameras[name] = camera_entry(camera, camera_from_base, depth_scale or stated or 1.0)
            made.files |= _images(source, sensor, image_ids[name])
        made.files[f"{_SCENE}/{sensor_file('scene_camera', sensor)}"] = json_bytes(cameras)
        if each.labels:
            labels = each.labels.take(index_of(each.labels.parts, lacking) < 0)
            made.files[f"{_SCENE}/{sensor_file('scene_gt', sensor)}"] = json_bytes(
                scene_gt(labels, image_ids, made.object_ids)
            )
    robot = dict(zip(image_ids.values(), next(iter(recorded.values())).robot.base_from_gripper, strict=True))
    hand_eyes = {sensor: invert(each.camera_from_base[0]) for sensor, each in recorded.items()}
    made.files[f"{_SCENE}/{CELL_FILE}"] = cell_file(
        robot, {number: lighting(name) for name, number in image_ids.items()}, hand_eyes
    )
    made.files["test_targets_bop24.json"] = json_bytes(
        [{"scene_id": 0, "im_id": number} for number in image_ids.values()]
    )
    return made


def _sensor_name(folder: str) -> str:
    for family, folders in CAMERAS.items():
        if folder in folders:
            return family if len(folders) == 1 else f"{family}{folders.index(folder) + 1}"
    return folder


def _camera(path: Path) -> tuple[Camera, float | None]:
    with expecting(path, "cam_K and cam_dist under the key 0"):
        entry = read_json(path)["0"]
        distortion = np.append(np.array(entry.get("cam_dist", ()), dtype=float), np.zeros(5))
        if distortion[5:].any():
            raise ValueError("it has more than five distortion terms")
        return Camera(np.array(entry["cam_K"], dtype=float).reshape(3, 3), distortion=distortion[:5]), entry.get(
            "depth_scale"
        )


def _images(source: Path, sensor: str, image: int) -> dict[str, Content]:
    """Every exposure is kept, and the one nearest to 30 ms also stands as the image."""
    paths = {image_file(_SCENE, kind, sensor, image): source / kind / "000000.png" for kind in ("rgb", "depth")}
    exposures = {
        int(found[1]): path for path in source.glob("rgb/*.png") if (found := re.fullmatch(r"0_(\d+)", path.stem))
    }
    paths |= {image_file(_SCENE, "exposures", sensor, image, f"_{time}.png"): path for time, path in exposures.items()}
    if exposures:
        paths[image_file(_SCENE, "rgb", sensor, image)] = exposures[
            min(exposures, key=lambda time: abs(time - _MAIN_EXPOSURE_US))
        ]
    return {name: partial(read_bytes, path, limits.IMAGE_BYTES) for name, path in paths.items() if path.exists()}


def _fitting_depth_scale(path: Path, labels: Labels | None) -> float:
    depth = read_image(path)
    if labels and depth.any():
        power = np.log10(np.median(labels.camera_from_part[:, 2, 3]) / np.median(depth[depth > 0]))
        if abs(power - round(power)) < 0.3:
            return 10.0 ** round(power)
    raise InputError(
        path, "the unit of this depth image is not stated", "Pass --depth-scale with the millimetres per unit"
    )
