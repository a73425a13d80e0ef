"""A native IPD set as a BOP one: the set becomes scene 0, and its scenes that scene's images."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from posegauge import limits
from posegauge.formats.bop.writing import SceneFiles, bop_ids, camera_entry, model_files
from posegauge.formats.files import read_bytes
from posegauge.formats.images.reading import read_image
from posegauge.formats.ipd.dataset import (
    cameras_of,
    exposure_files,
    fitting_depth_scale,
    lighting,
    read_camera,
    read_lens,
    scene_folders,
    sensor_name,
)
from posegauge.formats.meshes.parts import PartFolder
from posegauge.formats.output import Content
from posegauge.geometry.poses import invert
from posegauge.model.poses import index_of
from posegauge.wording import some_of

_MAIN_EXPOSURE_US = 30_000


@dataclass
class Conversion:
    files: dict[str, Content] = field(default_factory=dict)
    object_ids: dict[str, int] = field(default_factory=dict)
    sensors: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def convert_ipd(dataset: Path, split: str = "test", depth_scale: float | None = None) -> Conversion:
    scenes = scene_folders(dataset / split)
    made = Conversion(sensors={sensor_name(folder): folder for folder in cameras_of(next(iter(scenes.values())))})
    recorded = {sensor: read_camera(dataset, scenes, folder) for sensor, folder in made.sensors.items()}
    folder = PartFolder(dataset.resolve().parent / "models", {})
    parts = folder.read(
        {name for each in recorded.values() if each.labels for name in each.labels.parts} or folder.names
    )
    if lacking := [name for name, part in parts.items() if part.mesh is None]:
        made.notes.append(f"There is no mesh for {some_of(lacking)}. BOP needs one, so those labels are left out.")
    made.object_ids = bop_ids(parts.keys() - lacking, 1)
    made.files |= model_files({number: parts[name] for name, number in made.object_ids.items()})

    target = SceneFiles(made.object_ids)
    for sensor, each in recorded.items():
        cameras = {}
        for (name, scene), camera_from_base in zip(scenes.items(), each.camera_from_base, strict=True):
            source = scene / made.sensors[sensor]
            camera, stated = read_lens(source / "scene_camera.json")
            if depth_scale is None and stated is None and (source / "depth/000000.png").exists():
                distance = np.median(each.labels.camera_from_part[:, 2, 3]) if each.labels else 0.0
                depth_scale = fitting_depth_scale(
                    read_image(source / "depth/000000.png"), distance, source / "depth/000000.png"
                )
                made.notes.append(
                    f"The set states no depth scale; {depth_scale:g} mm a unit fits the labels' distance."
                )
            cameras[int(name)] = camera_entry(camera, camera_from_base, depth_scale or stated or 1.0)
            made.files |= _images(source, target, sensor, int(name))
        labels = each.labels.take(index_of(each.labels.parts, lacking) < 0) if each.labels else None
        made.files |= target.of_sensor(sensor, cameras, labels)
    robot = dict(zip(map(int, scenes), next(iter(recorded.values())).robot.base_from_gripper, strict=True))
    hand_eyes = {sensor: invert(each.camera_from_base[0]) for sensor, each in recorded.items()}
    made.files |= target.of_cell(robot, {int(name): lighting(name) for name in scenes}, hand_eyes)
    return made


def _images(source: Path, target: SceneFiles, sensor: str, image: int) -> dict[str, Content]:
    """Every exposure is kept, and the one nearest to 30 ms also stands as the image."""
    by_modality = {kind: source / kind / "000000.png" for kind in ("rgb", "depth")}
    if exposures := exposure_files(source):
        by_modality["rgb"] = exposures[min(exposures, key=lambda time: abs(time - _MAIN_EXPOSURE_US))]
    paths = target.of_image(sensor, image, by_modality, exposures)
    return {name: partial(read_bytes, path, limits.IMAGE_BYTES) for name, path in paths.items() if path.exists()}
