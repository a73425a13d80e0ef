"""What a model is made of and for. Two runs with the same recipe and parts can share a checkpoint."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posegauge.errors import InputError
from posegauge.geometry.mesh import Mesh
from posegauge.model.part import Part

INPUTS = ("gray", "rgb", "polarization")
_HRNETS = ("hrnet_w18_small", "hrnet_w18_small_v2", "hrnet_w18")
BACKBONES = ("resnet18", *_HRNETS, "resnet34", "resnet50", "mobilenetv3_large_100")

_SMALLEST_PART_PX, _USUAL_PART_PX = 16, 56


@dataclass(frozen=True)
class Recipe:
    """`input` is "gray", "rgb" or "polarization". The backbones, for keypoints and for boxes, have timm's names.

    `distance_mm` is the parts' usual distance from the cameras. A third more or less is covered.
    """

    input: str = "gray"
    backbone: str = "resnet18"
    detector_backbone: str = "resnet18"
    distance_mm: float = 1750.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, known in (("input", INPUTS), ("backbone", BACKBONES), ("detector_backbone", BACKBONES)):
            if getattr(self, name) not in known:
                raise InputError(name, f"`{getattr(self, name)}` is not known", f"Choose among {', '.join(known)}")
        if not (100 <= self.distance_mm <= 20_000 and self.seed >= 0):
            raise InputError(
                "recipe", "the distance or the seed is out of range", "Give 100 to 20,000 mm, and a seed from 0"
            )

    @property
    def channels(self) -> int:
        return 1 if self.input == "gray" else 3

    def px_per_mm(self, parts: Sequence[Part]) -> float:
        """The detector's resolution at the usual distance: as coarse as the parts allow."""
        sizes = [2 * part.shape.radius for part in parts]
        return max(_SMALLEST_PART_PX / min(sizes), _USUAL_PART_PX / float(np.median(sizes)))


def mesh_digest(mesh: Mesh) -> str:
    """The same for a mesh in any file format or vertex order."""
    return hashlib.sha256(np.unique(mesh.vertices.astype("<f4") + 0, axis=0).tobytes()).hexdigest()
