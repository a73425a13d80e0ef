"""A study's scenes from a BOP set, a native IPD set or the user's folders of images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from posegauge.estimate.estimator import require_plausible
from posegauge.evaluate.origin import origin_of
from posegauge.formats.datasets import open_dataset
from posegauge.formats.hand_eye import read_hand_eye
from posegauge.formats.meshes.parts import PartFolder
from posegauge.formats.pose_files import read_labels, read_robot_log
from posegauge.formats.ros.sources import is_bag
from posegauge.formats.tables.conventions import Convention
from posegauge.geometry.poses import invert
from posegauge.model.capture import View, held
from posegauge.model.poses import Estimates, HandEye, Labels, Record, RobotLog, loose_name, natural_order
from posegauge.model.recording import Recording
from posegauge.model.sensor_names import models_of
from posegauge.simulate.catalogue import tagged
from posegauge.study.settings import DatasetSettings, KeyMistakeError, Parts, at_key
from posegauge.study.sources.base import CameraSet, Frame, ViewFacts
from posegauge.study.sources.parts import with_materials
from posegauge.wording import some_of

ANY_LIGHTING = "as recorded"

_USUAL_MEGAPIXELS = 3.0
_LOOSE_KEYS = ("robot", "robot_format", "hand_eye", "camera_on_robot", "truth", "units")


class RecordedSource:
    def __init__(self, dataset: DatasetSettings, parts: Parts) -> None:
        self._dataset = dataset
        with at_key("dataset"):
            calibration = Path(dataset.calibration) if dataset.calibration else None
            self._data = open_dataset(Path(dataset.path), dataset.split, calibration, None, dataset.robot_frames)
        if dataset.robot_frames and not is_bag(Path(dataset.path)):
            raise KeyMistakeError("dataset.robot_frames", "it serves only a ROS bag", "Leave it out")
        serving = ("camera_on_robot",) if dataset.robot_frames else ()
        if not calibration and (loose := [key for key in _LOOSE_KEYS if getattr(dataset, key) and key not in serving]):
            raise KeyMistakeError(f"dataset.{loose[0]}", "it serves only folders of images", "Leave it out")
        self.models, self.is_simulated = models_of(self._data.sensors), self._data.is_simulated()
        self._captures = cache(partial(self._data.captures, depth_scale=dataset.depth_scale))
        with at_key("parts"):
            folder = PartFolder(Path(parts.path or self._data.models), {None: parts.units} if parts.units else {})
            listed = self._data.part_counts()
            found = folder.chosen(
                parts.objects or [name for name in listed if loose_name(name) in map(loose_name, folder.names)]
            )
            require_plausible(found)
        found = [
            replace(part, tags={**tagged(part, "not stated").tags, **folder.stated_tags(part.name)}) for part in found
        ]
        self.parts = with_materials(found, parts.materials)
        self._names = {loose_name(part.name): part.name for part in found}
        if unknown := [name for name in dataset.expect if loose_name(name) not in self._names]:
            raise KeyMistakeError(
                f"dataset.expect.{unknown[0]}",
                "there is no such part",
                f"Choose among {some_of(list(self._names.values()))}",
            )
        counts = {self._names.get(loose_name(name)): count for name, count in (listed | dataset.expect).items()}
        self._counts = {name: count for name, count in counts.items() if name}

    def frames(self, camera_sets: Sequence[CameraSet], lightings: Sequence[str] | None) -> list[Frame]:
        shared = None
        for cameras in camera_sets:
            self._require_possible(cameras)
            with at_key(cameras.key):
                views = self._captures(cameras.sensors).views
            whole = [name for name in views if sum(view.has_images for view in views[name]) == len(cameras.sensors)]
            shared = whole if shared is None else sorted(set(shared) & set(whole), key=natural_order)
        frames = [self._frame(name) for name in shared or ()]
        present = list(dict.fromkeys(frame.lighting for frame in frames))
        if not frames:
            raise KeyMistakeError(
                "dataset", "no frame has images of every sensor in the grid", "Name fewer in grid.cameras"
            )
        if unknown := [name for name in lightings or () if name not in present]:
            raise KeyMistakeError(
                "grid.lighting", f"no frame has the lighting `{unknown[0]}`", f"Choose among {some_of(present)}"
            )
        return [
            frame
            for name in lightings or present
            for _, scene in groupby((each for each in frames if each.lighting == name), lambda each: each.scene)
            for frame in islice(scene, self._dataset.frames)
        ]

    def facts(self, cameras: CameraSet, frame: Frame) -> list[ViewFacts]:
        return [
            ViewFacts(
                [
                    view.camera,
                    view.camera_from_world,
                    view.is_mosaic,
                    list(_needed(view).images.items()),
                    sorted(view.exposures.items()),
                ],
                view.camera.width * view.camera.height / 1e6 or _USUAL_MEGAPIXELS,
                "depth" in view.images,
                sorted(view.exposures),
                view.is_mosaic,
            )
            for view in self._captures(cameras.sensors).views[frame.name]
        ]

    def view(self, cameras: CameraSet, frame: Frame, number: int) -> View:
        view = _needed(self._captures(cameras.sensors).views[frame.name][number])
        return replace(
            view,
            images=held({name: load() for name, load in view.images.items()}),
            exposures=held({time: load() for time, load in view.exposures.items()}),
        )

    def reference(self, cameras: CameraSet, frames: Sequence[Frame], estimates: Estimates) -> Recording:
        """Parts that the study does not look for are left out."""
        names = [frame.name for frame in frames]
        if self._dataset.calibration:
            robot, hand_eye, labels = self._loose(cameras, names)
        else:
            found = self._data.recording_of(names, estimates, cameras.sensors[0])
            robot, hand_eye, labels = found.robot, found.hand_eye, found.labels
        labels = labels and self._ours(labels)
        shown = labels.take(~labels.is_hidden) if labels and origin_of(labels).is_counted else None
        seen = Counter(zip(shown.parts, np.asarray(shown.frames), strict=True)) if shown else Counter()
        counts = {part: count for (part, _), count in reversed(seen.most_common())} | self._counts
        return Recording(estimates, robot, hand_eye, labels, counts)

    def own_estimates(self, estimates: Estimates) -> Estimates:
        """A file's, under this source's names for frames and parts."""
        return self._ours(self._data.with_whole_names(estimates))

    def _ours(self, table: Record) -> Record:
        names = {name: self._names.get(loose_name(name), "") for name in set(table.parts)}
        return (table := table.with_parts_renamed(names)).take(table.parts != "")

    def _loose(self, cameras: CameraSet, names: list[str]) -> tuple[RobotLog | None, HandEye | None, Labels | None]:
        """The hand-eye transform and the labels are the calibration's first camera's."""
        robot, hand_eye, labels = self._sheets
        own_from_first = self._captures(cameras.sensors).views[names[0]][0].camera_from_world
        assert own_from_first is not None
        if labels is not None:
            labels = labels.take(np.isin(np.asarray(labels.frames), names))
            poses = own_from_first @ labels.camera_from_part
            labels = Labels(labels.frames, labels.parts, poses, instances=labels.instances, columns=labels.columns)
        return (
            robot and robot.take(np.isin(np.asarray(robot.frames), names)),
            hand_eye and replace(hand_eye, mount_from_camera=hand_eye.mount_from_camera @ invert(own_from_first)),
            labels,
        )

    @cached_property
    def _sheets(self) -> tuple[RobotLog | None, HandEye | None, Labels | None]:
        dataset, unit_of = self._dataset, self._dataset.units.get
        with at_key("dataset.robot"):
            convention = Convention(dataset.robot_format, default_unit=unit_of("robot"))
            robot = read_robot_log(dataset.robot, convention) if dataset.robot else None
        with at_key("dataset.hand_eye"):
            hand_eye = (
                read_hand_eye(dataset.hand_eye, Convention(default_unit=unit_of("hand_eye")))
                if dataset.hand_eye
                else None
            )
        with at_key("dataset.truth"):
            labels = read_labels(dataset.truth, Convention(default_unit=unit_of("truth"))) if dataset.truth else None
        for key, table in (("robot", robot), ("truth", labels)):
            if table and table.frames is None:
                raise KeyMistakeError(f"dataset.{key}", "it has no `frame` column", "Name each row's images")
        if hand_eye and not robot:
            raise KeyMistakeError("dataset.hand_eye", "it is of no use without a robot log", "Give dataset.robot too")
        return robot, hand_eye, labels

    @cached_property
    def _loose_lightings(self) -> dict[str, str] | None:
        if (robot := self._sheets[0]) is None:
            return None
        columns = {name.strip().casefold(): cells for name, cells in robot.columns.items()}
        return dict(zip(np.asarray(robot.frames), columns.get("lighting", [""] * len(robot)), strict=True))

    def _frame(self, name: str) -> Frame:
        if self._loose_lightings is not None and name not in self._loose_lightings:
            raise KeyMistakeError(
                "dataset.robot", f"it has no pose for the images of frame {name}", "Add it, or move them"
            )
        lighting, scene = self._data.lighting_and_scene(name)
        return Frame(lighting or (self._loose_lightings or {}).get(name) or ANY_LIGHTING, scene, name)

    def _require_possible(self, cameras: CameraSet) -> None:
        if cameras.baseline_mm is not None:
            raise KeyMistakeError(
                f"{cameras.key}.baseline_mm", "recorded cameras cannot be moved", "Choose other sensors"
            )
        if cameras.scale > 1:
            raise KeyMistakeError(f"{cameras.key}.scale", "recorded images cannot gain detail", "Give at most 1")


def _needed(view: View) -> View:
    """Exposures take the place of all images but depth."""
    return replace(
        view, images={name: view.images[name] for name in sorted(view.images) if name == "depth" or not view.exposures}
    )
