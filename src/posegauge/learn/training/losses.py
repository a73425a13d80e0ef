"""Each network's loss on a random batch."""

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import masks_to_boxes

from posegauge.learn.data.pool import Pool
from posegauge.learn.data.samples import Sampler, crops, tiles

# By the type of device. A CPU learns most from many small steps, in which a GPU would only wait for its host.
TILES = {"cpu": 4, "cuda": 32}
CROPS = {"cpu": 16, "cuda": 256}


class Losses:
    """The methods are what `fit` takes as a `Loss`. `kind` is the model's input."""

    def __init__(self, training: Sampler, validation: Sampler, kind: str) -> None:
        self._training, self._validation, self._kind = training, validation, kind

    def detector(self, network: nn.Module, random: np.random.Generator, share: float | None) -> Tensor:
        pool = self._pool(share)
        batch = tiles(pool, TILES[pool.patches.device.type], self._kind, random)
        masks = torch.cat([tile.masks for tile in batch])
        boxes = masks_to_boxes(masks)
        boxes[:, 2:] += 1
        targets = [
            {"boxes": own, "labels": tile.kinds + 1, "masks": tile.masks.byte()}
            for tile, own in zip(batch, boxes.split([len(tile.kinds) for tile in batch]), strict=True)
        ]
        with reduced_precision(masks.device):
            losses = network([tile.image for tile in batch], targets)
        return torch.stack(list(losses.values())).sum()

    def keypoints(self, network: nn.Module, random: np.random.Generator, share: float | None) -> Tensor:
        """The divergence from the target heatmaps, with each crop counting alike however many keypoints it has."""
        pool = self._pool(share)
        images, kinds, maps = crops(pool, CROPS[pool.patches.device.type], self._kind)
        with reduced_precision(images.device):
            logs = network(images, kinds)
        divergences = (maps * (maps.clamp(min=1e-12).log() - logs)).sum(dim=(1, 2, 3))
        return (divergences / maps.sum(dim=(1, 2, 3)).clamp(min=1)).mean()

    def _pool(self, share: float | None) -> Pool:
        return self._validation.pool(0) if share is None else self._training.pool(share)


def reduced_precision(device: torch.device) -> torch.autocast:
    """bfloat16, unless it is emulated, which is slower."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)
