"""Boxes from Mask R-CNN, in tiles over a full frame."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

from posegauge.geometry.poses import Floats, Indices

_TILE_PX, _LEAST_OVERLAP_PX = 1100, 64
_CUT_PX = 2
_SAME_BOX = 0.5


@dataclass(frozen=True, eq=False)
class Detections:
    """`boxes` are left, top, right and bottom, with the image's corner at 0."""

    kinds: Indices
    boxes: Floats
    scores: Floats


def detect(detector: nn.Module, image: Tensor, largest_px: float) -> Detections:
    """`image` is (channels, rows, columns). Tiles overlap by the largest part, so that one holds each part whole."""
    overlap = int(max(_LEAST_OVERLAP_PX, 1.4 * largest_px))
    side, size, found = max(_TILE_PX, 2 * overlap), np.array(image.shape[:0:-1]), []
    for left, top in product(*(range(0, max(each - overlap, 1), side - overlap) for each in size)):
        with torch.inference_mode():
            (own,) = detector([image[:, top : top + side, left : left + side]])
        boxes, corner = own["boxes"].cpu().numpy(), np.array([left, top])
        is_cut = ((boxes[:, :2] < _CUT_PX) & (corner > 0)) | ((boxes[:, 2:] > side - _CUT_PX) & (corner + side < size))
        rows = np.column_stack([boxes + np.tile(corner, 2), own["scores"].cpu(), own["labels"].cpu() - 1])
        found.append(rows[~is_cut.any(axis=1)])
    table = torch.from_numpy(np.vstack(found))
    kept = table[batched_nms(table[:, :4], table[:, 4], table[:, 5], _SAME_BOX)].numpy()
    return Detections(kept[:, 5].astype(np.intp), kept[:, :4], kept[:, 4])
