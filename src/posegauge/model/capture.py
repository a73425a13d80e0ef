"""What cameras recorded at one moment. It holds no true poses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Poses

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class View:
    """One sensor's camera, and functions that load its images.

    Images are "rgb", "gray", "aolp" and "dolp" as stored, and "depth" in millimetres with 0 for none.
    `exposures`, by their time in milliseconds, take the place of all but depth. They may be polarizer mosaics.
    """

    camera: Camera
    camera_from_world: Poses | None = None
    images: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    exposures: Mapping[float, Callable[[], np.ndarray]] = field(default_factory=dict)
    is_mosaic: bool = False

    @property
    def has_images(self) -> bool:
        return bool(self.images or self.exposures)


def held(images: Mapping[Key, np.ndarray]) -> dict[Key, Callable[[], np.ndarray]]:
    """Loaders for images that are in memory."""
    return {key: partial(np.asarray, image) for key, image in images.items()}
