"""The cameras of a cell, with what a simulator must know of their sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from posegauge.errors import InputError
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Poses
from posegauge.wording import some_of

SENSOR_KINDS = ("rgb", "gray", "polarization", "structured-light")


@dataclass(frozen=True, eq=False)
class Sensor:
    """Charges are in electrons. The last three values are a structured-light sensor's."""

    name: str
    model: str
    kind: str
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
        chosen = []
        for name in names:
            found = [sensor for sensor in self.sensors if name.lower() in (sensor.name.lower(), sensor.model.lower())]
            if not found:
                known = dict.fromkeys([*(each.model for each in self.sensors), *(each.name for each in self.sensors)])
                raise InputError(
                    "--cameras", f"the rig has no camera `{name}`", f"Choose among {some_of(list(known), 20)}"
                )
            chosen += [sensor for sensor in found if sensor not in chosen]
        return replace(self, sensors=tuple(chosen))

    def scaled(self, factor: float) -> "Rig":
        """With more or fewer pixels over the same view, each as bright as before."""
        return replace(self, sensors=tuple(replace(each, camera=each.camera.scaled(factor)) for each in self.sensors))
