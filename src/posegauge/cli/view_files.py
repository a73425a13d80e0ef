"""The files that `view` writes, each made only when it is written."""

from argparse import Namespace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.bop.benchmark import models_folder, read_posed_mesh, sized_views, visibility_margin
from posegauge.formats.bop.dataset import SCORED_SENSORS, sensor_file
from posegauge.formats.bop.results import read_bop_results
from posegauge.formats.bop.writing import image_file, json_bytes
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.output import Content
from posegauge.model.backdrop import backdrop
from posegauge.model.benchmark import BopPoses, ImageId, frame_name
from posegauge.raycast.overlay import overlay
from posegauge.raycast.silhouettes import PartRenderer
from posegauge.raycast.visibility import Visibility, measure_visibility, require_depth_in_range
from posegauge.score.submission import check_units
from posegauge.workflows.bop_inputs import carried_to, open_dataset


class _Selection:
    def __init__(self, arguments: Namespace) -> None:
        self.dataset = open_dataset(arguments.dataset, arguments.split, arguments.results)
        self.sensor = self.dataset.choose_sensor(arguments.sensor)
        self.images = [
            (scene, image)
            for scene, image in self.dataset.images(self.sensor)
            if scene in (arguments.scene or [scene]) and image in (arguments.image or [image])
        ]
        self.labelled = set(self.dataset.images(self.sensor, "scene_gt"))
        self._renderers: dict[int, PartRenderer] = {}

    def read_meshes(self, rows: BopPoses) -> None:
        """All rows at once, so that one wild pose does not put a mesh's unit in doubt."""
        folder = models_folder(self.dataset, ("models", "models_eval", "models_cad"))
        for part in sorted(set(rows.part.tolist()) - set(self._renderers)):
            self._renderers[part] = PartRenderer(read_posed_mesh(folder, part, rows.poses[rows.part == part]))

    def drawn(self, rows: BopPoses) -> list[tuple[PartRenderer, np.ndarray]]:
        return [(self._renderers[part], pose) for part, pose in zip(rows.part.tolist(), rows.poses, strict=True)]

    def labels(self, *images: ImageId) -> BopPoses:
        return self.dataset.labels([image for image in images if image in self.labelled], self.sensor)

    def refuse(self, what: str) -> InputError:
        cause = f"no {what} of the chosen scenes and images is on the disk"
        return InputError(self.dataset.root / self.dataset.split, cause, "Check --sensor, --scene and --image")


def picture_files(arguments: Namespace) -> dict[str, Content]:
    chosen, estimates = _Selection(arguments), None
    dataset, sensor = chosen.dataset, chosen.sensor
    if arguments.results:
        estimates = read_bop_results(arguments.results)
        if (units := check_units(estimates)).level == "error":
            raise InputError(estimates.source, units.text.rstrip("."), "Convert t to millimetres")
        usual = SCORED_SENSORS.get(dataset.name) or dataset.cell(next(iter(dataset.scenes))).get("first_sensor")
        source = dataset.choose_sensor(
            arguments.results_sensor or (usual if usual in dataset.sensors else arguments.sensor)
        )
        estimates = carried_to(dataset, estimates.take(estimates.scores >= arguments.least_score), source, sensor)

    def draw(image: ImageId) -> bytes:
        view = dataset.view(image, sensor)
        picture = backdrop(view, arguments.depth)
        assert picture is not None
        own = (
            chosen.drawn(estimates.take((estimates.scene == image[0]) & (estimates.image == image[1])))
            if estimates
            else []
        )
        return png_bytes(overlay(picture, view.camera, chosen.drawn(chosen.labels(image)), own))

    wanted = {"depth"} if arguments.depth else {"rgb", "gray", "depth"}
    images = [image for image in chosen.images if wanted & set(dataset.view(image, sensor).images)]
    if not images:
        raise chosen.refuse("depth image" if arguments.depth else "picture")
    chosen.read_meshes(chosen.labels(*images))
    if estimates:
        chosen.read_meshes(estimates.take(estimates.positions_in(images) >= 0))
    return {
        sensor_file(f"{scene:06d}_{image:06d}", sensor, ".png"): partial(draw, (scene, image))
        for scene, image in images
    }


def mask_files(arguments: Namespace) -> dict[str, Content]:
    chosen = _Selection(arguments)
    dataset, sensor, images = (
        chosen.dataset,
        chosen.sensor,
        [image for image in chosen.images if image in chosen.labelled],
    )
    if not images:
        raise chosen.refuse("label")
    chosen.read_meshes(chosen.labels(*images))
    views = dict(zip(images, sized_views(dataset, images, sensor), strict=True))
    infos: dict[int, dict[str, list[dict[str, Any]]]] = {scene: {} for scene, _ in images}

    @lru_cache(maxsize=1)
    def measure(image: ImageId) -> list[Visibility]:
        view, labels = views[image], chosen.labels(image)
        depth = view.images["depth"]() if "depth" in view.images else None
        if depth is not None:
            require_depth_in_range(depth, view.camera, labels.poses, f"image {frame_name(image)}")
        renderers = [renderer for renderer, _ in chosen.drawn(labels)]
        found = measure_visibility(view.camera, renderers, labels.poses, depth, visibility_margin(dataset.name))
        infos[image[0]][str(image[1])] = [each.info for each in found]
        return found

    def mask(image: ImageId, index: int, only_visible: bool) -> bytes:
        return png_bytes(measure(image)[index].as_image(views[image].camera, only_visible=only_visible))

    files: dict[str, Content] = {}
    for image in images:
        infos[image[0]][str(image[1])] = []
        for index in range(len(chosen.labels(image))):
            for kind in ("mask", "mask_visib"):
                name = image_file(f"{dataset.split}/{image[0]:06d}", kind, sensor, image[1], f"_{index:06d}.png")
                files[name] = partial(mask, image, index, kind == "mask_visib")
    # These come last, when the masks have filled them in.
    return files | {
        f"{dataset.split}/{scene:06d}/{sensor_file('scene_gt_info', sensor)}": partial(json_bytes, info)
        for scene, info in infos.items()
    }
