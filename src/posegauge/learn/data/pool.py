"""Training images, cut to size once and held on the training device, so that no step decodes or renders anything."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from posegauge.geometry.poses import Floats, Indices, invert, transform
from posegauge.learn.crops import CROP_PX, MAP_CELLS, crop_at, reduced
from posegauge.learn.data.examples import LEAST_VISIBLE, Example, Picture, picture_of
from posegauge.learn.data.training_set import AT_ONCE
from posegauge.learn.model_folder import Description
from posegauge.raycast.silhouettes import PartRenderer

# A patch has a crop's scale, and room to shift and turn it.
PATCH_PX = 4 * CROP_PX // 3
# An overview is this much finer than the detector's scale, which leaves room to magnify it.
OVERVIEW_SCALE = 1.25


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """An instance is drawn in proportion to its visible share, and to its clarity to the power of `favour`."""

    examples: Sequence[Example]
    favour: float = 0.0


@dataclass(frozen=True, eq=False)
class Overview:
    """A whole image. For each instance there is its part, its centre in pixels, and its area if nothing hid it."""

    image: Tensor
    owners: Tensor
    kinds: Tensor
    centres: Floats
    areas: Tensor


@dataclass(frozen=True, eq=False)
class Pool:
    """After the overviews and their chances, all has a row for each instance that is visible enough.

    `points` are its keypoints, from -1 to 1 across its patch, and `channels` their heatmaps, or -1 as padding.
    """

    overviews: list[Overview]
    overview_chances: Floats
    patches: Tensor
    kinds: Tensor
    points: Tensor
    channels: Tensor
    chances: Tensor


@dataclass(frozen=True, eq=False)
class _Patch:
    image: np.ndarray
    kind: int
    points: Floats
    channels: Indices


def fill_pool(
    sets: Sequence[TrainingSet], renderers: Sequence[PartRenderer], description: Description, device: torch.device
) -> Pool:
    """Each set has the same chance, so that a few real frames are not lost among rendered ones."""
    overviews, patches, chances, overview_chances = [], [], [], []
    with ThreadPoolExecutor(AT_ONCE) as threads:
        for each in sets:
            cut = list(threads.map(partial(_cut, renderers, description, device, each.favour), each.examples))
            overviews += [overview for overview, _, _ in cut]
            patches += [patch for _, own, _ in cut for patch in own]
            weights = np.concatenate([own for _, _, own in cut])
            chances += (weights / weights.sum()).tolist()
            # Boxes are easier to learn than keypoints, so whole images differ less.
            weights = np.sqrt([own.sum() / max(len(own), 1) for _, _, own in cut]) + 1e-9
            overview_chances += (weights / weights.sum() / len(sets)).tolist()
    images, kinds, points, channels = (
        torch.from_numpy(np.array([getattr(patch, name) for patch in patches])).to(device)
        for name in ("image", "kind", "points", "channels")
    )
    drawn = torch.tensor(chances, device=device)
    return Pool(overviews, np.array(overview_chances), images, kinds, points.float(), channels, drawn)


def unpacked(images: Tensor, kind: str) -> tuple[Tensor, Tensor, Tensor]:
    """The light, the polarization and the parts' cover, from a batch of stored images."""
    count = 3 if kind == "rgb" else 1
    shares = (images / 255).clamp(0, 1)
    return shares[:, :count].square(), 2 * shares[:, count:-1] - 1, shares[:, -1:]


def _packed(image: np.ndarray, kind: str) -> np.ndarray:
    """Bytes, with the channels first. The root keeps the shades of dark parts."""
    count = 3 if kind == "rgb" else 1
    shares = np.dstack([np.sqrt(np.maximum(image[..., :count], 0)), (image[..., count:-1] + 1) / 2, image[..., -1]])
    return np.rint(255 * shares.clip(0, 1)).astype(np.uint8).transpose(2, 0, 1)


def _cut(
    renderers: Sequence[PartRenderer], description: Description, device: torch.device, favour: float, example: Example
) -> tuple[Overview, list[_Patch], Floats]:
    """With each patch's weight."""
    picture = picture_of(example, renderers, description.recipe.input)
    cover = cv2.GaussianBlur((picture.owners > 0).astype(np.float32), (3, 3), 0.5)
    image = np.dstack([picture.image, cover])
    in_parts = np.array([description.layouts[kind].points[0] for kind in example.kinds])
    centres = transform(example.camera_from_part, in_parts)
    most_points = max(len(layout.points) for layout in description.layouts)
    patches, rows = [], np.flatnonzero(picture.shown >= LEAST_VISIBLE)
    for row in rows:
        layout = description.layouts[example.kinds[row]]
        crop = crop_at(image, picture.camera, centres[row], layout.radius, PATCH_PX)
        pose = crop.crop_from_camera @ example.camera_from_part[row]
        cells = crop.camera.project(transform(pose, layout.seen_from(invert(pose)[:3, 3])))
        points = 2 * (cells + 0.5) / (PATCH_PX * MAP_CELLS / CROP_PX) - 1
        padding = (0, most_points - len(points))
        channels = np.pad(layout.channels, padding, constant_values=-1)
        stored = _packed(crop.image, description.recipe.input)
        patches.append(_Patch(stored, example.kinds[row], np.pad(points, (padding, (0, 0))), channels))
    weights = picture.shown[rows] * picture.clarity[rows] ** favour
    return _overview(picture, image, example.kinds, centres, description, device), patches, weights


def _overview(
    picture: Picture, image: np.ndarray, kinds: Indices, centres: Floats, description: Description, device: torch.device
) -> Overview:
    factor = OVERVIEW_SCALE * description.px_per_mm * np.median(centres[:, 2]) / picture.camera.matrix[0, 0]
    small, camera = reduced(image, picture.camera, factor)
    owners = cv2.resize(picture.owners, small.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    areas = np.bincount(owners.ravel(), minlength=len(kinds) + 1)[1:] / np.maximum(picture.shown, 1e-3)
    # Sampling repeats the outermost pixels, so these show what lies beyond the image: a plain surface without parts.
    small[[0, -1]] = small[:, [0, -1]] = [*np.median(small[::9, ::9, :-1], axis=(0, 1)), 0]
    owners[[0, -1]] = owners[:, [0, -1]] = 0
    stored = _packed(small, description.recipe.input)
    held = [torch.from_numpy(each).to(device) for each in (stored, owners, kinds, areas.astype(np.float32))]
    return Overview(held[0], held[1], held[2], camera.project(centres), held[3])
