"""The images of a run, as the reference that its estimates are judged by."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from posegauge.estimate.survey.surveyor import ImageSurveyor
from posegauge.estimate.survey.views import first_picture, first_with_images, sensor_from_first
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
from posegauge.model.poses import Labels, as_names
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
        self, labels: Labels, parts: Mapping[str, Part], object_ids: Mapping[str, int], image_ids: Mapping[str, int]
    ) -> dict[str, Content]:
        """The files of a BOP set with the first camera's pictures and these labels, which `train` reads."""
        frames, scene = frames_of(labels), SceneFiles(object_ids, "train")
        files: dict[str, Content] = {**model_files({number: parts[name] for name, number in object_ids.items()})}
        cameras, poses = {}, labels.camera_from_part.copy()
        for frame in sorted(image_ids.keys() & self.views.keys(), key=image_ids.__getitem__):
            views = first_with_images(self.views[frame])
            poses[frames == frame] = sensor_from_first(views, views[-1]) @ poses[frames == frame]
            cameras[image_ids[frame]] = camera_entry(views[-1].camera, np.eye(4), 1.0)
            names = [name for name in views[-1].images if name != "depth"] or ["gray"] * bool(views[-1].exposures)
            for name in names:
                files[image_file(scene.folder, name, "", image_ids[frame])] = partial(_png, views[-1], name)
        pictured = labels.with_poses(poses).take(np.isin(frames, list(self.views)))
        numbered = pictured.at_frames(as_names([image_ids[frame] for frame in frames_of(pictured)]))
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
