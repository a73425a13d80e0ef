"""A Mask R-CNN and a keypoint network, each on the first stages of a timm backbone."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import MultiScaleRoIAlign

from posegauge.errors import InputError
from posegauge.learn.keypoints import CHANNELS
from posegauge.learn.recipe import Recipe
from posegauge.parameters import parameter

HUB, RANDOM = "hub", "none"

_DETECTOR_WIDTH, _DECODER_WIDTH = 64, 48


class Pyramid(nn.Module):
    """A backbone's maps, merged from the coarsest down to `stride`."""

    def __init__(self, name: str, channels: int, stride: int, width: int, weights: str) -> None:
        super().__init__()
        self.backbone = _backbone(name, channels, weights)
        info: Any = self.backbone.feature_info
        self._levels = [level for level, each in enumerate(info.reduction()) if each >= stride][::-1]
        self.laterals = nn.ModuleList(nn.Conv2d(info.channels()[level], width, 1) for level in self._levels)
        # A full convolution at the finest map would cost as much as the backbone.
        self.blends = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1, bias=False, groups=width if info.reduction()[level] == 2 else 1),
                nn.BatchNorm2d(width),
                nn.ReLU(inplace=True),
            )
            for level in self._levels
        )
        self.out_channels = width

    def forward(self, images: Tensor) -> Tensor:
        maps, merged = self.backbone(images.contiguous(memory_format=torch.channels_last)), None
        for level, lateral, blend in zip(self._levels, self.laterals, self.blends, strict=True):
            own = lateral(maps[level])
            merged = blend(own if merged is None else own + nn.functional.interpolate(merged, own.shape[-2:]))
        assert merged is not None
        return merged


class KeypointNetwork(nn.Module):
    def __init__(self, recipe: Recipe, parts: int, weights: str = RANDOM) -> None:
        super().__init__()
        self.pyramid = Pyramid(recipe.backbone, recipe.channels, 2, _DECODER_WIDTH, weights)
        self.readouts = nn.Parameter(0.01 * torch.randn(parts, CHANNELS, _DECODER_WIDTH))

    def forward(self, images: Tensor, kinds: Tensor) -> Tensor:
        """The logarithms of each crop's heatmaps. They are in float32, since bfloat16 would quantise the peaks."""
        features = self.pyramid(images)
        with torch.autocast(images.device.type, enabled=False):
            logits = 3 * self.readouts[kinds] @ features.float().flatten(2)
            return logits.log_softmax(2).unflatten(2, features.shape[2:])


class _AsGiven(GeneralizedRCNNTransform):  # type: ignore[misc]
    """Images come at the right scale already."""

    def resize(self, image: Tensor, target: dict[str, Tensor] | None = None) -> tuple[Tensor, dict[str, Tensor] | None]:
        return image, target


def make_detector(recipe: Recipe, sizes_px: list[float], weights: str = RANDOM) -> MaskRCNN:
    """`sizes_px` are the parts' diameters. Heads and proposal counts are cut down to suit a CPU."""
    width, classes = _DETECTOR_WIDTH, len(sizes_px) + 1
    anchors = np.geomspace(0.7 * min(sizes_px), 0.85 * max(sizes_px), 2 + int(np.log2(max(sizes_px) / min(sizes_px))))
    detector = MaskRCNN(
        Pyramid(recipe.detector_backbone, recipe.channels, 8, width, weights),
        rpn_anchor_generator=AnchorGenerator((tuple(anchors.tolist()),), ((0.5, 1.0, 2.0),)),
        rpn_pre_nms_top_n_train=300,
        rpn_post_nms_top_n_train=64,
        rpn_pre_nms_top_n_test=600,
        rpn_post_nms_top_n_test=200,
        rpn_fg_iou_thresh=0.55,
        rpn_batch_size_per_image=96,
        box_roi_pool=MultiScaleRoIAlign(["0"], 5, 1),
        box_head=TwoMLPHead(width * 25, 256),
        box_predictor=FastRCNNPredictor(256, classes),
        box_batch_size_per_image=32,
        box_positive_fraction=0.4,
        box_score_thresh=0.05,
        mask_roi_pool=MultiScaleRoIAlign(["0"], 7, 1),
        mask_head=MaskRCNNHeads(width, [32], 1),
        mask_predictor=MaskRCNNPredictor(32, 16, classes),
    )
    detector.transform = _AsGiven(0, 0, [0.0] * recipe.channels, [1.0] * recipe.channels, size_divisible=16)
    return detector


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_device(network: nn.Module) -> Any:
    return network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def _backbone(name: str, channels: int, weights: str) -> nn.Module:
    """`weights` is HUB, RANDOM, or a folder with <name>.safetensors. HRNet keeps all its branches."""
    options: dict[str, Any] = {"feature_location": ""} if name.startswith("hrnet") else {"out_indices": (0, 1, 2, 3)}
    if weights not in (HUB, RANDOM):
        if not (file := Path(weights) / f"{name}.safetensors").is_file():
            raise InputError(file, "the file is missing", "Save timm's model.safetensors under this name")
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    try:
        return timm.create_model(name, features_only=True, in_chans=channels, pretrained=weights != RANDOM, **options)
    except Exception as error:
        if weights == RANDOM:
            raise
        cause = f"the pretrained weights of {name} could not be loaded ({type(error).__name__})"
        remedy = "Give a folder that holds them, or `none` to start without"
        raise InputError(parameter("weights"), cause, remedy) from error
