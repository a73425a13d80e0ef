"""A cue is one image, and what it says about a pose, to first order.

A step is a translation and a rotation vector times the part's radius, in the part's frame and about its centre.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import cv2
import numpy as np

from posegauge.compiled import kernel
from posegauge.estimate.arithmetic import cross, put_row, row_of
from posegauge.estimate.parts.outlines import Outline, PartModel
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Poses


class Noise(NamedTuple):
    """Neighbouring samples share their errors, so in the end a cue counts as only so many `independent` ones."""

    least_width: float
    width_per_scatter: float
    trust: float
    independent: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each sample. `candidates` are the offsets, strengths in 0..1 and signs of what it may match.

    Offsets are in pixels, or for a surface in millimetres along its normal; `per_mm` converts. A sample with a width in
    `walls` may also match an edge that lies so much further in, where offsets are negative.
    """

    jacobians: Floats
    candidates: Floats
    per_mm: float
    walls: Floats


@dataclass(frozen=True, eq=False)
class Cue(ABC):
    """`image` is (rows, columns, channels). `view` numbers its view, and `place` the first cue from the same spot."""

    kind: ClassVar[str]
    reads: ClassVar[tuple[str, ...]]
    """The names of the view's images that it is made from."""
    noise: ClassVar[Noise]

    camera: Camera
    camera_from_first: Poses
    image: np.ndarray
    view: int = 0
    place: int = 0

    @classmethod
    def picture(cls, images: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """Its `image`, from a view's fused ones. None if they lack what it needs."""
        return next((images[name] for name in cls.reads if name in images), None)

    def halved(self) -> Self:
        """With pixels twice as wide."""
        height, width = self.camera.height // 2, self.camera.width // 2
        image = self._halve(self.image[: 2 * height, : 2 * width]).reshape(height, width, -1)
        return replace(self, camera=replace(self.camera.scaled(0.5), width=width, height=height), image=image)

    def doubled(self) -> Self:
        """With pixels half as wide."""
        image = cv2.resize(self.image, None, fx=2, fy=2)
        return replace(self, camera=self.camera.scaled(2), image=np.atleast_3d(image))

    def _halve(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    @abstractmethod
    def evidence(self, model: PartModel, pose: Poses, outline: Outline, rays: int, reach_mm: float) -> Evidence:
        """From the samples of the `outline`, searched within `reach_mm`, or from about so many `rays`."""


def by_place(cues: Sequence[Cue]) -> list[list[Cue]]:
    """Cues from one viewpoint share their outline."""
    places: dict[int, list[Cue]] = {}
    for cue in cues:
        places.setdefault(cue.place, []).append(cue)
    return list(places.values())


def gather_evidence(
    cues: Sequence[Cue], model: PartModel, pose: Poses, outline_samples: int, rays: int, reach_mm: float
) -> list[Evidence]:
    outlines = {
        own[0].place: model.outline(own[0].camera, own[0].camera_from_first @ pose, outline_samples)
        for own in by_place(cues)
    }
    return [cue.evidence(model, pose, outlines[cue.place], rays, reach_mm) for cue in cues]


def step_jacobians(model: PartModel, points: Floats, gradients: Floats) -> Floats:
    return _jacobians((points - model.centre) / model.radius, gradients)


@kernel
def _jacobians(arms: Floats, gradients: Floats) -> Floats:
    jacobians = np.empty((len(arms), 6))
    for row in range(len(arms)):
        gradient = row_of(gradients, row)
        put_row(jacobians, row, gradient + cross(row_of(arms, row), gradient))
    return jacobians
