"""The Industrial Plenoptic Dataset's native layout: ROOT/<set>/<split>/<scene>/<camera>/."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.cameras.building import camera_in
from posegauge.formats.files import Document, expecting, opening, read_json
from posegauge.formats.images.views import image_loader, read_modality
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Poses, invert, make_poses
from posegauge.imaging.depth import unstated_unit
from posegauge.model.capture import View
from posegauge.model.dataset import Captures, Dataset, on_disk
from posegauge.model.finding import Finding
from posegauge.model.pose_formats import Provenance
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog, checked_poses, plain_name
from posegauge.model.recording import Recording
from posegauge.model.sensor_names import choose_sensors
from posegauge.parameters import parameter
from posegauge.wording import some_of

CAMERAS = {
    "photoneo": ("000",),
    "basler-hr": ("40406684", "40406686", "40406687", "40406688", "40406689"),
    "basler-lr": ("24466147", "24466154", "24466161"),
    "flir": ("21095966", "21192436", "21192442", "21196067"),
}
_LIGHTINGS = ("daylight", "room", "spotlight")
_SCENES_PER_LIGHTING = 30


@dataclass(frozen=True, eq=False)
class CameraRecord:
    """One camera's scenes. `camera_from_base` has a pose for each."""

    robot: RobotLog
    camera_from_base: Poses
    labels: Labels | None
    files: list[Path]


class IpdSet(Dataset):
    def __init__(self, root: Path, split: str | None) -> None:
        self._root, self._split = root, root / (split or "test")
        self._scenes = scene_folders(self._split)
        self._folders = {sensor_name(folder): folder for folder in cameras_of(next(iter(self._scenes.values())))}
        self.sensors, self.models = list(self._folders), root.resolve().parent / "models"

    def captures(self, wanted: Sequence[str] | None, depth_scale: float | None = None) -> Captures:
        sensors = choose_sensors(map(sensor_name, wanted or self.sensors), self.sensors, self._split)
        first, *others = (self._folders[sensor] for sensor in sensors)
        views = {
            frame: [
                _view(scene / each, depth_scale)
                for each in (first, *others)
                if each == first or (scene / each).is_dir()
            ]
            for frame, scene in self._scenes.items()
        }
        return Captures(sensors, on_disk(views, self._split), self.models)

    def recording(self, estimates: Estimates, sensor: str | None) -> Recording:
        """The scenes of every lighting condition that the estimates cover."""
        covered = {lighting(name) for name in set(() if estimates.frames is None else estimates.frames)}
        left_out = [name for name in _LIGHTINGS if name not in covered and name in map(lighting, self._scenes)]
        frames = [name for name in self._scenes if lighting(name) not in left_out] or list(self._scenes)
        recording = self.recording_of(frames, estimates, self._only_sensor(sensor, estimates.source))
        text = f"The estimates cover no {' or '.join(left_out)} scene, so that lighting is left out."
        return replace(recording, notes=[Finding("lighting_left_out", text, blocks_pass=True)] if left_out else [])

    def recording_of(self, frames: Sequence[str], estimates: Estimates, sensor: str) -> Recording:
        own = read_camera(self._root, {name: self._scenes[name] for name in frames}, self._folders[sensor])
        hand_eye = HandEye(invert(own.camera_from_base[0]), own.robot.provenance)
        counts = {} if own.labels else self.part_counts()
        return Recording(estimates, own.robot, hand_eye, own.labels, counts, models=self.models, files=own.files)

    def lighting_and_scene(self, frame: str) -> tuple[str | None, int]:
        return lighting(frame), 0

    def part_counts(self) -> dict[str, int]:
        if not (path := self._root / "dataset_info.json").exists():
            return {}
        with expecting(path, "a list of part_id and part_count"):
            return {plain_name(entry["part_id"]): int(entry["part_count"]) for entry in read_json(path)}

    def _only_sensor(self, wanted: str | None, estimates_name: str) -> str:
        if not wanted and "photoneo" in Path(estimates_name).name.lower() and "photoneo" in self.sensors:
            return "photoneo"
        chosen = choose_sensors([sensor_name(wanted)], self.sensors, self._split) if wanted else self.sensors
        if len(chosen) > 1:
            remedy = f"Pass {parameter('sensor')} with one of {some_of([self._folders[name] for name in chosen], 13)}"
            scene = next(iter(self._scenes.values()))
            raise InputError(scene, "the estimates could be in any of several cameras' frames", remedy)
        return chosen[0]


def read_camera(dataset: Path, scenes: dict[str, Path], camera: str) -> CameraRecord:
    files, links, rows, poses = [], [], [], []
    for name in progress.track(list(scenes), "Reading scene"):
        files.append(path := scenes[name] / camera / "scene_pose.json")
        links.append(read_links(path))
        if (path := path.with_name("scene_gt.json")).exists():
            files.append(path)
            with expecting(path, "a list of obj_name, obj_id, cam_R_m2w and cam_t_m2w under the key 0"):
                listed = read_json(path)["0"]
                rows += [(name, each["obj_name"], each["obj_id"]) for each in listed]
                poses.append(_poses(listed, "cam_R_m2w", "cam_t_m2w"))
    source, places = Provenance(str(dataset)), [f"scene {name}, scene_pose.json" for name in scenes]
    base_from_gripper, camera_from_base = (
        checked_poses(side, str(dataset), places) for side in np.swapaxes(links, 0, 1)
    )
    # A calibration that changes between scenes is folded into the robot's poses, which keeps their product.
    base_from_camera = invert(camera_from_base[0])
    robot = RobotLog(
        list(scenes),
        base_from_camera @ camera_from_base @ base_from_gripper,
        columns={"lighting": [lighting(name) for name in scenes]},
        provenance=source,
    )
    labels = None
    if rows:
        frames, parts, instances = zip(*rows, strict=True)
        checked = checked_poses(
            np.concatenate(poses), str(dataset), [f"scene {name}, scene_gt.json" for name in frames]
        )
        labels = Labels(frames, parts, checked, instances=instances, provenance=source)
    return CameraRecord(robot, camera_from_base, labels, files)


def sensor_name(folder: str) -> str:
    for family, folders in CAMERAS.items():
        if folder in folders:
            return family if len(folders) == 1 else f"{family}{folders.index(folder) + 1}"
    return folder


def read_lens(path: Path) -> tuple[Camera, float | None]:
    with expecting(path, "cam_K and cam_dist under the key 0"):
        entry = read_json(path)["0"]
        scale = entry.get("depth_scale")
        return camera_in(entry, path), None if scale is None else float(scale)


def read_links(path: Path) -> list[Poses]:
    """`base_from_gripper` and `camera_from_base`."""
    with expecting(path, "rob_R_r2s, rob_T_r2s, cam_R_c2r and cam_T_c2r under the key 0"):
        entry = read_json(path)["0"]
        return [*_poses([entry], "rob_R_r2s", "rob_T_r2s"), *_poses([entry], "cam_R_c2r", "cam_T_c2r")]


def exposure_files(folder: Path) -> dict[int, Path]:
    """By microseconds."""
    return {int(found[1]): path for path in folder.glob("rgb/*.png") if (found := re.fullmatch(r"0_(\d+)", path.stem))}


def fitting_depth_scale(depth: np.ndarray, distance_mm: float, path: Path) -> float:
    """The power of ten that brings the depth near a distance at which something is known to be."""
    if distance_mm > 0 and depth.any():
        power = np.log10(distance_mm / np.median(depth[depth > 0]))
        if abs(power - round(power)) < 0.3:
            return 10.0 ** round(power)
    raise unstated_unit(path)


def lighting(scene: str) -> str:
    block = int(scene) // _SCENES_PER_LIGHTING if scene.isdecimal() else len(_LIGHTINGS)
    return _LIGHTINGS[block] if block < len(_LIGHTINGS) else "other"


def scene_folders(split: Path) -> dict[str, Path]:
    with opening(split):
        scenes = {plain_name(path.name): path for path in sorted(split.iterdir()) if path.name.isdecimal()}
    if not scenes:
        remedy = f"Point {parameter('dataset')} at ROOT/<set>, and check {parameter('split')}"
        raise InputError(split, "there are no numbered scene folders", remedy)
    return scenes


def cameras_of(scene: Path) -> list[str]:
    present = sorted(path.parent.name for path in scene.glob("*/scene_pose.json"))
    if not present:
        raise InputError(scene, "no camera folder has a scene_pose.json", "Check that this is IPD's native layout")
    return present


def _view(folder: Path, depth_scale: float | None) -> View:
    camera, stated = read_lens(source := folder / "scene_camera.json")
    base_from_gripper, camera_from_base = checked_poses(read_links(path := folder / "scene_pose.json"), str(path))

    scale, distance = depth_scale or stated, float((camera_from_base @ base_from_gripper)[2, 3])
    images: dict[str, Callable[[], np.ndarray]] = {}
    if (picture := folder / "rgb/000000.png").exists():
        images["rgb"] = image_loader(picture, "rgb", camera, source)
    if (depth := folder / "depth/000000.png").exists():
        images["depth"] = partial(_depth, depth, scale, distance, camera=camera, source=source)
    exposures = {
        time / 1000: image_loader(file, "rgb", camera, source) for time, file in exposure_files(folder).items()
    }
    return View(camera, camera_from_base, images, exposures, sensor_name(folder.name).startswith("flir"))


def _depth(path: Path, scale: float | None, distance_mm: float, *, camera: Camera, source: Path) -> np.ndarray:
    scale = scale or fitting_depth_scale(read_modality(path, "depth"), distance_mm, path.parent)
    return image_loader(path, "depth", camera, source, scale)()


def _poses(entries: Sequence[Document], rotation: str, translation: str) -> Poses:
    rotations, translations = (np.array([each[key] for each in entries], float) for key in (rotation, translation))
    return make_poses(rotations.reshape(len(entries), 3, 3), translations.reshape(len(entries), 3))
