"""BOP's records. Rotations stay exactly as written, since the official scores use them so."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Mask, Poses
from posegauge.model.capture import View

ImageId: TypeAlias = tuple[int, int]
"""A scene and an image in it."""

LEAST_VISIBLE = 0.1


@dataclass(frozen=True, eq=False)
class BopPoses:
    """One `camera_from_part` a row. Estimates have `scores` and `seconds`; labels have `visible`, NaN if unknown."""

    scene: Indices
    image: Indices
    part: Indices
    poses: Poses
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    seconds: Floats = field(default_factory=lambda: np.zeros(0))
    visible: Floats = field(default_factory=lambda: np.zeros(0))
    source: str = "poses"

    def __len__(self) -> int:
        return len(self.part)

    def take(self, rows: Indices | Mask) -> Self:
        columns: dict[str, Any] = {
            name: value[rows]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and len(value) == len(self)
        }
        return replace(self, **columns)

    @property
    def image_ids(self) -> list[ImageId]:
        return list(zip(self.scene.tolist(), self.image.tolist(), strict=True))

    def positions_in(self, images: list[ImageId]) -> Indices:
        """Each row's image's position in the list, or -1."""
        positions = {image: position for position, image in enumerate(images)}
        return np.array([positions.get(image, -1) for image in self.image_ids], dtype=np.intp)


@dataclass(frozen=True, eq=False)
class BopPart:
    """`symmetries` are listed one by one, the identity first and a continuous axis in 315 steps."""

    mesh: Mesh
    diameter: float
    symmetries: Poses


@dataclass(frozen=True, eq=False)
class Targets:
    """The images to score, in order. For localization, `counts` says how many of each part are wanted in each."""

    images: list[ImageId]
    counts: Mapping[tuple[int, int, int], int] | None = None
    source: str = ""


@dataclass(frozen=True, eq=False)
class Benchmark:
    """One sensor's side of a split. `views` go with `targets.images`."""

    name: str
    split: str
    sensor: str
    targets: Targets
    views: list[View]
    labels: BopPoses
    parts: Mapping[int, BopPart]
    most_estimates: int = 100
    visibility_margin_mm: float = 15.0
    is_simulated: bool = False
    notes: tuple[str, ...] = ()


def frame_name(image: ImageId) -> str:
    return f"{image[0]}/{image[1]}"
