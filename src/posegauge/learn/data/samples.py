"""Batches for both networks, made on the training device. A batch follows from its random numbers alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, pi

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from posegauge.learn.contrast import standardised
from posegauge.learn.crops import CROP_PX, CROP_RADII, MAP_CELLS
from posegauge.learn.data.disturbance import disturbed, uniform
from posegauge.learn.data.examples import LEAST_VISIBLE
from posegauge.learn.data.pool import PATCH_PX, Overview, Pool, TrainingSet, fill_pool, unpacked
from posegauge.learn.keypoints import CHANNELS, TARGET_CELLS
from posegauge.learn.model_folder import Description
from posegauge.raycast.silhouettes import PartRenderer

TILE_PX = 160

# Of each set, at about 1.5 MB an image in grey. A larger set is held a share at a time.
_HELD_IMAGES, _MOST_SHARES = 2000, 4
# How far a box misleads about a part's place and size, as standard deviations.
_AIM_RADII, _SIZE_SPREAD = 0.1, 0.08
# An overview's pixels to one of a tile, as logarithms.
_TILE_STEPS = (-0.1, 0.55)
# Parts may fill little of a real image, so many tiles are put near one.
_NEAR_A_PART = 0.5
_LEAST_MASK_PX = 25


@dataclass(frozen=True, eq=False)
class Tile:
    image: Tensor
    kinds: Tensor
    masks: Tensor


class Sampler:
    def __init__(
        self,
        sets: Sequence[TrainingSet],
        renderers: Sequence[PartRenderer],
        description: Description,
        device: torch.device,
    ) -> None:
        self._sets, self._renderers, self._description, self._device = sets, renderers, description, device
        self._shares = min(ceil(max(len(each.examples) for each in sets) / _HELD_IMAGES), _MOST_SHARES)
        self._held: dict[int, Pool] = {}

    def pool(self, progress: float) -> Pool:
        """The images for this stage of a training, from 0 to 1."""
        share = min(int(progress * self._shares), self._shares - 1)
        if share not in self._held:
            self._held.clear()
            sets = []
            for each in self._sets:
                stride = ceil(len(each.examples) / _HELD_IMAGES)
                sets.append(replace(each, examples=each.examples[share % stride :: stride]))
            self._held[share] = fill_pool(sets, self._renderers, self._description, self._device)
        return self._held[share]


def crops(pool: Pool, count: int, kind: str) -> tuple[Tensor, Tensor, Tensor]:
    """Images, the part in each, and its heatmaps. It uses torch's random numbers, and never waits for the device."""
    device = pool.patches.device
    rows = torch.multinomial(pool.chances, count, replacement=True)
    rolls = uniform(0, 2 * pi, count, device).flatten()
    sizes = (_SIZE_SPREAD * torch.randn(count, 1, 1, device=device)).exp() * CROP_PX / PATCH_PX
    shifts = torch.randn(count, 1, 2, device=device) * 2 * _AIM_RADII / CROP_RADII * CROP_PX / PATCH_PX
    turns = torch.stack([rolls.cos(), -rolls.sin(), rolls.sin(), rolls.cos()], dim=1).view(count, 2, 2)
    grid = affine_grid(torch.cat([sizes * turns, shifts.mT], dim=2), [count, 1, CROP_PX, CROP_PX], align_corners=False)
    # A second bilinear sampling would make these softer than the crops that the model meets in use.
    images = grid_sample(pool.patches[rows].float(), grid, "bicubic", "border", align_corners=False)
    cells = ((pool.points[rows] - shifts) @ turns / sizes + 1) * MAP_CELLS / 2 - 0.5
    images = standardised(_varied(images, rolls, kind, 2 * CROP_PX / CROP_RADII), kind)
    return images, pool.kinds[rows], target_maps(cells, pool.channels[rows])


def tiles(pool: Pool, count: int, kind: str, random: np.random.Generator) -> list[Tile]:
    rolls = random.uniform(0, 2 * pi, count)
    rows = random.choice(len(pool.overviews), count, p=pool.overview_chances)
    cut = [_tile(pool.overviews[row], roll, random) for row, roll in zip(rows, rolls, strict=True)]
    images = torch.stack([tile.image for tile in cut])
    images = standardised(_varied(images, images.new_tensor(rolls), kind, TILE_PX / 4), kind, locally=True)
    return [Tile(image, tile.kinds, tile.masks) for image, tile in zip(images, cut, strict=True)]


def target_maps(cells: Tensor, channels: Tensor) -> Tensor:
    """From (crops, points, 2) and (crops, points). Each channel is a distribution over the cells, or all zero."""
    gaps = (torch.arange(MAP_CELLS, device=cells.device) - cells[..., None]) / TARGET_CELLS
    # A CPU is very slow with the denormal numbers that a bell's far tails would give.
    across, down = (torch.exp(-0.5 * gaps.square().clamp(max=60)) * (gaps.square() < 60)).unbind(2)
    is_own = channels[:, None] == torch.arange(CHANNELS, device=cells.device)[:, None]
    maps = (is_own[..., None] * down[:, None]).mT @ across[:, None]
    return maps / maps.sum(dim=(2, 3), keepdim=True).clamp(min=0.5)


def _tile(overview: Overview, roll: float, random: np.random.Generator) -> Tile:
    size, step = np.array(overview.owners.shape[::-1]), np.exp(random.uniform(*_TILE_STEPS))
    middle = random.uniform(0, size)
    if random.random() < _NEAR_A_PART:
        middle = random.choice(overview.centres) + random.uniform(-TILE_PX / 2, TILE_PX / 2, 2)
    middle = np.clip(middle, TILE_PX / 2, size - TILE_PX / 2)
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    warp = np.column_stack([step * TILE_PX * turn, 2 * middle - size]) / size[:, None]
    grid = affine_grid(overview.areas.new_tensor(warp[None]), [1, 1, TILE_PX, TILE_PX], align_corners=False)
    image = grid_sample(overview.image[None].float(), grid, "bilinear", "border", align_corners=False)[0]
    owners = grid_sample(overview.owners[None, None].float(), grid, "nearest", "border", align_corners=False)[0]
    masks = owners == torch.arange(1, len(overview.kinds) + 1, device=owners.device)[:, None, None]
    areas = masks.sum(dim=(1, 2))
    is_shown = (areas >= _LEAST_MASK_PX) & (areas * step**2 > LEAST_VISIBLE * overview.areas)
    return Tile(image, overview.kinds[is_shown], masks[is_shown])


def _varied(stored: Tensor, rolls: Tensor, kind: str, part_px: float) -> Tensor:
    light, polarization, cover = unpacked(stored, kind)
    if kind == "polarization":
        # A camera that rolls clockwise sees every angle of polarization grow.
        cosine, sine = (2 * rolls).cos()[:, None, None], (2 * rolls).sin()[:, None, None]
        first, second = polarization.unbind(1)
        polarization = torch.stack([cosine * first - sine * second, sine * first + cosine * second], dim=1)
    return torch.cat([disturbed(light, cover, part_px), polarization], dim=1)
