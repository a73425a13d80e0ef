"""Batches for both networks from labelled BOP sets. A batch follows from its random numbers alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.cues.pictures import DEFAULT_FUSION, pictures_of
from posegauge.formats.bop.dataset import BopDataset
from posegauge.formats.meshes.parts import PartFolder
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Indices, Poses, invert, transform
from posegauge.learn.crops import CROP_PX, crop_at, network_image, reduced, standardised
from posegauge.learn.data.clutter import cluttered
from posegauge.learn.keypoints import KeypointSet, target_maps
from posegauge.learn.recipe import Recipe
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.parameters import parameter
from posegauge.raycast.silhouettes import PartRenderer
from posegauge.raycast.visibility import instance_map

TILE_PX = 160

_HELD_BYTES, _USUAL_PIXELS, _CROPS_AN_IMAGE = 3e9, 3e6, 4
_LEAST_VISIBLE, _LEAST_MASK_PX = 0.3, 25
_SAME_MESH_MM = 1.0


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled image. `kinds` number the parts in training."""

    view: View
    kinds: Indices
    camera_from_part: Poses


@dataclass(frozen=True, eq=False)
class Tile:
    image: np.ndarray
    kinds: Indices
    masks: np.ndarray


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
            labels = labels.take(np.isin(labels.part, list(kinds)) & ~(labels.visible < _LEAST_VISIBLE))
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
    return float(np.quantile(part.mesh.tree.query(other.mesh.vertices)[0], 0.9)) + gap / 10


class Sampler:
    """Each of `sets` is drawn from equally often, so that a few real frames are not lost among rendered ones."""

    def __init__(
        self, sets: Sequence[Sequence[Example]], parts: Sequence[Part], layouts: Sequence[KeypointSet], recipe: Recipe
    ) -> None:
        self._sets, self._layouts, self._kind = sets, layouts, recipe.input
        self._renderers = [PartRenderer(part.mesh) for part in parts if part.mesh]
        self._px_per_mm = recipe.px_per_mm(parts)
        sizes = [
            np.mean([each.view.camera.width * each.view.camera.height or _USUAL_PIXELS for each in own]) for own in sets
        ]
        held = int(_HELD_BYTES / (np.mean(sizes) * (recipe.channels + 1) * (4 if self._kind == "polarization" else 1)))
        self._image, self._overview = lru_cache(held)(self._load), lru_cache(2 * held)(self._reduce)

    def crops(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, Indices, np.ndarray]:
        """Images, the part in each, and its heatmaps."""
        found = []
        for _ in range(count // _CROPS_AN_IMAGE):
            example = self._choose(random)
            image, camera = self._image(example)
            in_parts = np.array([self._layouts[kind].points[0] for kind in example.kinds])
            centres = transform(example.camera_from_part, in_parts)
            pixels = camera.project(centres)
            is_inside = ((pixels > 0) & (pixels < [camera.width, camera.height])).all(axis=1) + 1e-9
            for row in random.choice(len(centres), _CROPS_AN_IMAGE, p=is_inside / is_inside.sum()):
                layout = self._layouts[example.kinds[row]]
                aim, size = centres[row] + random.normal(0, 0.1 * layout.radius, 3), np.exp(random.normal(0, 0.08))
                crop = crop_at(image, camera, aim, size * layout.radius, self._kind, random.uniform(0, 2 * np.pi))
                pose = crop.crop_from_camera @ example.camera_from_part[row]
                cells = crop.camera.project(transform(pose, layout.seen_from(invert(pose)[:3, 3])))
                picture = standardised(self._disturbed(crop.image, 0.75 * CROP_PX, random), self._kind)
                found.append((picture, example.kinds[row], target_maps(cells, layout.channels)))
        images, kinds, maps = map(np.array, zip(*found, strict=True))
        return images, kinds, maps

    def tile(self, random: np.random.Generator) -> Tile:
        example = self._choose(random)
        image, owners = self._overview(example)
        middle = random.uniform(-0.05, 1.05, 2) * owners.shape[::-1]
        angle = 0 if self._kind == "polarization" else random.uniform(0, 360)
        warp = cv2.getRotationMatrix2D(middle.tolist(), angle, np.exp(random.uniform(-0.55, 0.1)))
        middle = np.clip(middle, TILE_PX / 2, np.array(owners.shape[::-1]) - TILE_PX / 2)
        warp[:, 2] = TILE_PX / 2 - warp[:, :2] @ middle
        border = [*np.median(image[::9, ::9, :-1], axis=(0, 1)).tolist(), 0]
        picture = cv2.warpAffine(image.astype(np.float32), warp, (TILE_PX, TILE_PX), borderValue=border)
        shown = cv2.warpAffine(owners, warp, (TILE_PX, TILE_PX), flags=cv2.INTER_NEAREST, borderValue=[-1])
        areas, whole = (np.bincount(each.ravel() + 1, minlength=len(example.kinds) + 1)[1:] for each in (shown, owners))
        rows = np.flatnonzero((areas >= _LEAST_MASK_PX) & (areas > _LEAST_VISIBLE * whole * np.linalg.det(warp[:, :2])))
        picture = standardised(self._disturbed(picture, TILE_PX / 4, random), self._kind, locally=True)
        return Tile(picture, example.kinds[rows], shown == rows[:, None, None])

    def _choose(self, random: np.random.Generator) -> Example:
        examples = self._sets[int(random.integers(len(self._sets)))]
        return examples[int(random.integers(len(examples)))]

    def _load(self, example: Example) -> tuple[np.ndarray, Camera]:
        """The last channel is 255 on the parts."""
        by_cue = pictures_of(example.view, ("edges", "polarization"), DEFAULT_FUSION)
        pictures = {cue.kind: picture for cue, picture in by_cue.items()}
        if (image := network_image(pictures, self._kind)) is None:
            raise InputError("training data", "an image lacks polarization", f"Train with {parameter('input', 'gray')}")
        camera = replace(example.view.camera, width=image.shape[1], height=image.shape[0])
        cover = cv2.GaussianBlur(255 * (self._owners(example, camera) >= 0).astype(np.uint8), (3, 3), 0.5)
        stored = image if self._kind == "polarization" else cv2.convertScaleAbs(image, alpha=255)
        return np.dstack([stored, cover]), camera

    def _owners(self, example: Example, camera: Camera) -> np.ndarray:
        return instance_map(camera, [self._renderers[kind] for kind in example.kinds], example.camera_from_part)

    def _reduce(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        """A little finer than the detector's scale, and the instance at each pixel."""
        image, camera = self._image(example)
        distance = np.median(example.camera_from_part[:, 2, 3])
        image, camera = reduced(image, camera, 1.25 * self._px_per_mm * distance / camera.matrix[0, 0])
        return image, self._owners(example, camera)

    def _disturbed(self, image: np.ndarray, part_px: float, random: np.random.Generator) -> np.ndarray:
        """Other clutter, response curve, exposure, focus and noise."""
        count = 3 if self._kind == "rgb" else 1
        light = image[..., :count] / np.float32(1 if self._kind == "polarization" else 255)
        light = cluttered(light, image[..., -1:] / np.float32(255), part_px, random)
        if random.random() < 0.3:
            light = np.atleast_3d(cv2.GaussianBlur(light, (0, 0), random.uniform(0.4, 1.0)))
        gamma = np.float32(np.exp(random.uniform(-0.4, 0.7)))
        light = np.minimum(np.maximum(light, 0) ** gamma * random.uniform(0.7, 1.5), 1)
        light = light + random.uniform(0, 0.03) * light.mean() * random.standard_normal(light.shape, np.float32)
        return np.dstack([light, image[..., count:-1]])
