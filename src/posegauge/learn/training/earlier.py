"""What a training takes from an earlier model: its detector as it is, or all its weights as a start."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from posegauge.errors import InputError
from posegauge.formats.files import sha256
from posegauge.learn.model_folder import Description, read_model
from posegauge.learn.model_state import NETWORKS, weights_file

# The tensors that have a row for each part, or for each size of part.
_OF_THE_PARTS = ("readouts", "box_predictor", "mask_fcn_logits", "rpn.head.cls_logits", "rpn.head.bbox_pred")


class EarlierModel:
    """The finished model in `folder`, for the training of `wanted`."""

    def __init__(self, folder: Path, wanted: Description) -> None:
        self.folder, self._wanted = folder, wanted
        self._own, self._networks = read_model(folder)
        self.has_same_parts = self._own.digests == wanted.digests

    @property
    def suits_scenes(self) -> bool:
        """Whether its training scenes would be like the wanted model's own."""
        return self.has_same_parts and self._agrees_in("input", "distance_mm")

    def hash_as_base(self) -> str:
        if not (self.suits_scenes and self._agrees_in("detector_backbone")):
            cause = "it is for other parts, another input or another distance"
            raise InputError(self.folder, cause, "Give both the same")
        return sha256([weights_file(self.folder, "detector")])

    def hash_as_start(self) -> str:
        if not self._agrees_in("input", "backbone", "detector_backbone"):
            raise InputError(self.folder, "it has another input or other backbones", "Give both the same")
        return sha256([weights_file(self.folder, name) for name in NETWORKS])

    def with_own_keypoints(self) -> Description:
        """The wanted model, with the keypoints that these weights have learned, unless a part's symmetry has changed.

        Corners tie for a place among the keypoints, so another file of the same mesh may give them in another order.
        """
        if not self.has_same_parts:
            return self._wanted
        pairs = zip(self._own.layouts, self._wanted.layouts, strict=True)
        layouts = [own if np.array_equal(own.channels, wanted.channels) else wanted for own, wanted in pairs]
        return replace(self._wanted, layouts=layouts)

    def network(self, name: str) -> nn.Module:
        """The wanted network with these weights. For other parts, its last layers start anew."""
        network, tensors = self._wanted.network(name), self._networks[name].state_dict()
        if not self.has_same_parts:
            tensors = {key: each for key, each in tensors.items() if not any(word in key for word in _OF_THE_PARTS)}
        network.load_state_dict(tensors, strict=False)
        return network

    def _agrees_in(self, *fields: str) -> bool:
        return all(getattr(self._own.recipe, name) == getattr(self._wanted.recipe, name) for name in fields)
