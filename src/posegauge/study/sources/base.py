"""What a study needs from its scenes, whether they are simulated or recorded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.model.poses import Estimates
from posegauge.model.recording import Recording

NO_ESTIMATES = Estimates([], [], np.zeros((0, 4, 4)))


@dataclass(frozen=True)
class CameraSet:
    """`key` is where the study file defines it."""

    name: str
    key: str
    sensors: tuple[str, ...]
    use: tuple[str, ...]
    scale: float = 1.0
    baseline_mm: float | None = None
    capture_seconds: float | None = None


class Frame(NamedTuple):
    """Within a scene the parts stay fixed on their carrier. Frames of one name share their robot pose."""

    lighting: str
    scene: int
    name: str


@dataclass(frozen=True, eq=False)
class ViewFacts:
    """What decides a view's images, as data for `digest`, and what it costs to get them."""

    content: Any
    megapixels: float
    has_depth: bool
    exposures_ms: Sequence[float]
    is_mosaic: bool


class FrameSource(Protocol):
    parts: list[Part]
    is_simulated: bool
    models: dict[str, str]
    """Each sensor's model, by the sensor's name."""

    def frames(self, camera_sets: Sequence[CameraSet], lightings: Sequence[str] | None) -> list[Frame]:
        """Those that every camera set has. It refuses what this source cannot give."""

    def facts(self, cameras: CameraSet, frame: Frame) -> list[ViewFacts]: ...

    def view(self, cameras: CameraSet, frame: Frame, number: int) -> View:
        """With its images in memory."""

    def reference(self, cameras: CameraSet, frames: Sequence[Frame], estimates: Estimates) -> Recording: ...
