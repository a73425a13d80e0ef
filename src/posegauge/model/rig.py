"""The cameras of a cell, with what a simulator must know of their sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Poses, frame_along, length, make_poses
from posegauge.model.sensor_names import select_sensors
from posegauge.parameters import parameter
from posegauge.wording import some_of

SensorKind: TypeAlias = Literal["rgb", "gray", "polarization", "structured-light"]


@dataclass(frozen=True, eq=False)
class Sensor:
    """Charges are in electrons. The last three values are a structured-light sensor's."""

    name: str
    model: str
    kind: SensorKind
    camera: Camera
    rig_from_camera: Poses
    exposures_ms: tuple[float, ...]
    pixel_um: float = 3.45
    f_number: float = 8.0
    full_well: float = 10_000.0
    read_noise: float = 3.0
    quantum_efficiency: float = 0.5
    bits: int = 8
    blur_px: float = 0.6
    baseline_mm: float = 350.0
    projector_lux: float = 1500.0
    """In the laser's band, at 2 m."""
    ambient_share: float = 0.03
    """Of white light that passes the filter for that band."""


@dataclass(frozen=True, eq=False)
class Rig:
    """The rig's frame has z towards the middle of the work volume, which is `distance_mm` away."""

    sensors: tuple[Sensor, ...]
    distance_mm: float

    def select(self, names: Sequence[str]) -> "Rig":
        """By a sensor's name or its model's, in the order given."""
        models = {sensor.name: sensor.model for sensor in self.sensors}
        remedy = f"Choose among {some_of(list(dict.fromkeys([*models.values(), *models])), 20)}"
        chosen = select_sensors(
            names, models, lambda name: InputError(parameter("cameras"), f"the rig has no camera `{name}`", remedy)
        )
        by_name = {sensor.name: sensor for sensor in self.sensors}
        return replace(self, sensors=tuple(by_name[name] for name in chosen))

    def scaled(self, factor: float) -> "Rig":
        """With more or fewer pixels over the same view, each as bright as before."""
        return replace(self, sensors=tuple(replace(each, camera=each.camera.scaled(factor)) for each in self.sensors))

    @property
    def has_usable_sizes(self) -> bool:
        return all(16**2 <= each.camera.width * each.camera.height <= limits.SENSOR_PIXELS for each in self.sensors)

    @property
    def baseline_mm(self) -> float:
        """Between the two sensors that are farthest apart."""
        return float(length(self._positions[:, None] - self._positions).max())

    def with_baseline(self, baseline_mm: float) -> "Rig":
        """The same pattern about the same middle, aimed anew."""
        middle = self._positions.mean(axis=0)
        positions = middle + (self._positions - middle) * baseline_mm / self.baseline_mm
        poses = [aimed_from(position, self.distance_mm) for position in positions]
        return replace(
            self,
            sensors=tuple(replace(each, rig_from_camera=pose) for each, pose in zip(self.sensors, poses, strict=True)),
        )

    @property
    def _positions(self) -> Floats:
        return np.array([sensor.rig_from_camera[:3, 3] for sensor in self.sensors])


def aimed_from(position: Floats, distance_mm: float) -> Poses:
    """`rig_from_camera` for a camera that looks at the middle of the work volume."""
    axes = frame_along(np.array([0, 0, distance_mm]) - position, np.array([1.0, 0, 0]))
    return make_poses(np.roll(axes, -1, axis=1), position)
