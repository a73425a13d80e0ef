"""Labelled images from BOP sets, and what each shows of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.cues.pictures import DEFAULT_FUSION, pictures_of
from posegauge.formats.bop.dataset import BopDataset
from posegauge.formats.meshes.parts import PartFolder
from posegauge.geometry.camera import Camera
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Poses
from posegauge.learn.crops import network_image
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.parameters import parameter
from posegauge.raycast.silhouettes import PartRenderer, whole_image
from posegauge.raycast.visibility import measure_visibility

LEAST_VISIBLE = 0.3

_SAME_MESH_MM = 1.0
# Only the rounding of a depth may lie between a visible surface and the nearest one.
_SAME_DEPTH_MM = 0.01
_NEIGHBOURS, _GREY_LEVEL = np.ones((3, 3), np.uint8), 1 / 255


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled image. `kinds` number the parts in training."""

    view: View
    kinds: Indices
    camera_from_part: Poses


@dataclass(frozen=True, eq=False)
class Picture:
    """`owners` has the instance at each pixel, counted from 1, and `shown` the visible share of each instance.

    An instance's `clarity` is how many times as steep the image is on its outline as in its whole box.
    """

    image: np.ndarray
    camera: Camera
    owners: np.ndarray
    shown: Floats
    clarity: Floats


def read_examples(root: Path, parts: Sequence[Part], split: str | None = None) -> list[Example]:
    """The set's objects are recognised by their meshes' extents and surface. Others count as clutter."""
    dataset, examples = BopDataset(root, split), []
    folder = PartFolder(dataset.models_folder(), {None: "mm"})
    kinds = {}
    for name, other in folder.read(folder.names).items():
        gaps = [_gap(part, other) for part in parts]
        if min(gaps) < _SAME_MESH_MM and name.removeprefix("obj_").isdecimal():
            kinds[int(name.removeprefix("obj_"))] = int(np.argmin(gaps))
    for sensor in dataset.sensors:
        for image in dataset.images(sensor, "scene_gt"):
            view, labels = dataset.view(image, sensor), dataset.labels([image], sensor)
            labels = labels.take(np.isin(labels.part, list(kinds)) & ~(labels.visible < LEAST_VISIBLE))
            if len(labels) and (view.exposures or {"rgb", "gray"} & set(view.images)):
                examples.append(Example(view, np.array([kinds[number] for number in labels.part]), labels.poses))
    if not examples:
        raise InputError(root, "it has no labelled image of these parts", "Check that its models are the same meshes")
    return examples


def _gap(part: Part, other: Part) -> float:
    assert part.mesh is not None
    assert other.mesh is not None
    if (gap := float(np.abs(part.mesh.bounds - other.mesh.bounds).max())) > _SAME_MESH_MM:
        return gap
    return float(np.quantile(Tree(part.mesh.vertices).nearest(other.mesh.vertices)[0], 0.9)) + gap / 10


def picture_of(example: Example, renderers: Sequence[PartRenderer], kind: str) -> Picture:
    """For a model of this kind of input. There is a renderer for each part in training."""
    by_cue = pictures_of(example.view, ("edges", "polarization"), DEFAULT_FUSION)
    pictures = {cue.kind: picture for cue, picture in by_cue.items()}
    if (image := network_image(pictures, kind)) is None:
        raise InputError("training data", "an image lacks polarization", f"Train with {parameter('input', 'gray')}")
    camera = replace(example.view.camera, width=image.shape[1], height=image.shape[0])
    own = [renderers[each] for each in example.kinds]
    instances = measure_visibility(camera, own, example.camera_from_part, None, _SAME_DEPTH_MM, offset=0.0)
    owners, clarity = np.zeros(image.shape[:2], np.int16), np.zeros(len(instances))
    steepness = cv2.morphologyEx(np.sqrt(np.abs(image[..., 0])), cv2.MORPH_GRADIENT, _NEIGHBOURS) + _GREY_LEVEL
    for number, instance in enumerate(instances, 1):
        if instance.visible.any():
            box = instance.window.within(whole_image(camera))
            owners[box][instance.visible] = number
            outline = cv2.morphologyEx(instance.visible.astype(np.uint8), cv2.MORPH_GRADIENT, _NEIGHBOURS)
            clarity[number - 1] = cv2.mean(steepness[box], outline)[0] / steepness[box].mean()
    return Picture(image, camera, owners, np.array([each.info["visib_fract"] for each in instances]), clarity)
