"""Typical values for the flaws that a rig file or a study leaves open. docs/simulator.md says where each is from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

from posegauge.model.rig import DepthModel, Flaws, Sensor

_CAMERA_FLAWS = {"flare": 0.01, "nonlinearity": 0.01}
# The power of the cosine with which light falls off.
_VIGNETTING = 3.0
# The Gaussian that fits Airy's disc is 0.42 wavelengths times the f-number wide. The light is green.
_DIFFRACTION_UM = 0.42 * 0.55
_DEPTH_SCALE_ERROR = 0.001
_SCANNER_FLAWS = {
    "speckle": 0.05,
    "edge_loss": 0.5,
    "metal_loss": 0.2,
    "false_share": 0.3,
    "bleeding_px": 0.6,
    "warp_mm": 0.4,
    "scale_error": _DEPTH_SCALE_ERROR,
}
_CELL_ERRORS = {
    "robot_mm": 0.05,
    "robot_deg": 0.005,
    "hand_eye_mm": 0.5,
    "hand_eye_deg": 0.05,
    "extrinsics_mm": 0.2,
    "extrinsics_deg": 0.02,
    "focal_percent": 0.03,
    "principal_px": 0.3,
}
# An RGB-D camera's errors, and the shares of its pixels that fail.
_DEPTH_ERRORS = ("noise_mm", "wave_mm", "warp_mm", "bleeding_px")
_DEPTH_SHARES = ("edge_loss", "metal_loss", "false_share", "least_return", "multipath")


@dataclass(frozen=True)
class Realism:
    """Factors on the typical flaws, of which 0 leaves none.

    `cameras` is for lenses, response, calibration and the wear of surfaces, and `depth` for the measuring of depth.
    """

    cameras: float = 1.0
    depth: float = 1.0

    def of_sensor(self, sensor: Sensor, distance_mm: float) -> Sensor:
        """With typical flaws for all that its rig file does not state. It is focused at `distance_mm`."""
        if self == IDEAL:
            return sensor
        typical = {name: self.cameras * size for name, size in _CAMERA_FLAWS.items()}
        typical |= {name: self.depth * size for name, size in _SCANNER_FLAWS.items()}
        typical |= {name: min(typical[name], 1.0) for name in _DEPTH_SHARES if name in typical}
        typical["vignetting"] = self.cameras * _VIGNETTING
        typical["softness_px"] = self.cameras * _DIFFRACTION_UM * sensor.f_number / sensor.pixel_um
        # The blur of an RGB-D camera's model is that of its whole picture.
        if sensor.depth:
            typical["softness_px"] = 0.0
        flaws = Flaws(bayer=True, focus_mm=distance_mm, **typical)
        flaws = replace(flaws, **{name: size for name, size in asdict(sensor.flaws).items() if name in sensor.stated})
        return replace(sensor, flaws=flaws, depth=sensor.depth and self._of_depth(sensor.depth, sensor.stated))

    def cell_errors(self, stated: Mapping[str, float]) -> dict[str, float]:
        """The fields of `CellErrors`."""
        return {name: self.cameras * size for name, size in _CELL_ERRORS.items()} | dict(stated)

    def _of_depth(self, model: DepthModel, stated: tuple[str, ...]) -> DepthModel:
        sizes = {name: self.depth * getattr(model, name) for name in _DEPTH_ERRORS}
        sizes |= {name: min(self.depth * getattr(model, name), 1.0) for name in _DEPTH_SHARES}
        # The models were matched to real frames less a plane for each part, which hides an error of scale.
        sizes["scale_error"] = self.depth * _DEPTH_SCALE_ERROR
        return replace(model, **{name: size for name, size in sizes.items() if f"depth.{name}" not in stated})


IDEAL = Realism(0.0, 0.0)
REALISMS = {"realistic": Realism(), "ideal": IDEAL}
