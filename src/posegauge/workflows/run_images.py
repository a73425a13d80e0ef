"""The images of a run, as the reference that its estimates are judged by."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from posegauge.estimate.survey.surveyor import ImageSurveyor
from posegauge.estimate.survey.views import first_picture, sensor_from_first
from posegauge.evaluate.labels import Annotation
from posegauge.evaluate.run import frames_of
from posegauge.formats.bop.writing import SceneFiles, camera_entry, image_file, model_files
from posegauge.formats.datasets import open_dataset
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.output.folders import Content
from posegauge.formats.run_images import read_run_images
from posegauge.model.backdrop import backdrop
from posegauge.model.capture import View
from posegauge.model.image_figures import PicturedCase
from posegauge.model.part import Part
from posegauge.model.poses import as_names
from posegauge.model.recording import Recording
from posegauge.model.summaries import EvaluationSummary
from posegauge.report.image_crops import crops_of
from posegauge.workflows.bag_images import read_bag_images
from posegauge.workflows.cell_files import CellFiles


@dataclass(frozen=True, eq=False)
class RunImages:
    """Each frame's views, of which the first is the estimates' camera."""

    views: Mapping[str, list[View]]

    @property
    def surveyor(self) -> ImageSurveyor:
        return ImageSurveyor(self.views, self.views.__getitem__, user_cache_path("posegauge"))

    def crops(self, summary: EvaluationSummary, parts: Mapping[str, Part]) -> list[PicturedCase]:
        cases = summary["images"]["worst"] if "images" in summary else []
        return crops_of(cases, parts, lambda frame: first_picture(self.views[frame]))

    def as_dataset(
        self, made: Annotation, parts: Mapping[str, Part], object_ids: Mapping[str, int], image_ids: Mapping[str, int]
    ) -> dict[str, Content]:
        """The files of a BOP set that `train` reads, with a scene of pictures and labels for each camera."""
        files: dict[str, Content] = {**model_files({number: parts[name] for name, number in object_ids.items()})}
        rigs = {
            frame: self.views[frame] for frame in sorted(image_ids, key=image_ids.__getitem__) if frame in self.views
        }
        numbers = sorted({number for rig in rigs.values() for number, view in enumerate(rig) if view.has_images})
        for scene, number in enumerate(numbers):
            own = {frame: rig for frame, rig in rigs.items() if number < len(rig) and rig[number].has_images}
            files |= _scene(SceneFiles(object_ids, "train", scene), made, own, number, image_ids)
        return files


def _scene(
    scene: SceneFiles, made: Annotation, rigs: Mapping[str, list[View]], number: int, image_ids: Mapping[str, int]
) -> dict[str, Content]:
    """Of the view that has this number in each frame's rig."""
    labels = made.labels.take(np.isin(frames_of(made.labels), list(rigs)))
    frames, poses = frames_of(labels), made.view_corrections.get(number, np.eye(4)) @ labels.camera_from_part
    files: dict[str, Content] = {}
    for frame, rig in rigs.items():
        view = rig[number]
        poses[frames == frame] = sensor_from_first(rig, view) @ poses[frames == frame]
        for name in [name for name in view.images if name != "depth"] or ["gray"] * bool(view.exposures):
            files[image_file(scene.folder, name, "", image_ids[frame])] = partial(_png, view, name)
    cameras = {image_ids[frame]: camera_entry(rig[number].camera, np.eye(4), 1.0) for frame, rig in rigs.items()}
    numbered = labels.with_poses(poses).at_frames(as_names([image_ids[frame] for frame in frames]))
    return files | scene.of_sensor("", cameras, numbered)


def _png(view: View, name: str) -> bytes:
    if name in view.images:
        return png_bytes(view.images[name]())
    return png_bytes(np.asarray(backdrop(first_picture([view])[0])))


def open_images(files: CellFiles, cell: Recording) -> RunImages:
    if files.image_bag is not None:
        return RunImages(read_bag_images(files.image_bag, files, cell))
    if files.images is not None and files.intrinsics is not None:
        frames = () if cell.robot is None or cell.robot.frames is None else set(cell.robot.frames)
        return RunImages(read_run_images(Path(files.images), str(files.intrinsics), frames, files.depth_scale))
    assert files.dataset is not None
    dataset = open_dataset(Path(files.dataset), files.split, results=Path(files.estimates))
    wanted = None if files.sensor is None else [files.sensor, *dataset.sensors]
    return RunImages(dataset.captures(wanted, files.depth_scale).views)
