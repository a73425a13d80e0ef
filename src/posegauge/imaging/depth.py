"""Whether a depth image can be in millimetres."""

from os import PathLike

import numpy as np

from posegauge.errors import InputError
from posegauge.parameters import parameter

_NEAREST_MM, _FARTHEST_MM = 20, 50_000
# A scene's distance is in metres below the first number, and in millimetres above the second.
_MOST_METRES, _LEAST_MILLIMETRES = 10, 100
_SAMPLE_STEP_PX = 7
# Shares of the readings: a part may be a small thing in front, and stray readings lie anywhere.
_NEAR_SHARE, _FAR_SHARE = 0.005, 0.95


def depth_scale_remedy() -> str:
    option = parameter("depth_scale")
    return f"Set {option}, or depth_scale in a BOP set's scene_camera.json, to the millimetres per unit, not metres"


def unstated_unit(source: str | PathLike[str]) -> InputError:
    remedy = f"Pass {parameter('depth_scale')} with the millimetres per unit"
    return InputError(source, "the unit of depth is not stated", remedy)


def unit_of_distance(distance: float) -> str | None:
    """The unit "m" or "mm", if a scene can be this far away in only one of them."""
    if distance < _MOST_METRES:
        return "m"
    return "mm" if distance > _LEAST_MILLIMETRES else None


def depth_span(depth: np.ndarray) -> tuple[float, float] | None:
    """The nearest and the farthest of what the image shows, without stray readings. None if it shows nothing."""
    sample = depth[::_SAMPLE_STEP_PX, ::_SAMPLE_STEP_PX]
    readings = sample[np.isfinite(sample) & (sample > 0)]
    if readings.size == 0:
        return None
    near, far = np.quantile(readings, [_NEAR_SHARE, _FAR_SHARE]).tolist()
    return near, far


def require_millimetres(depth: np.ndarray, source: str | PathLike[str], remedy: str) -> None:
    """Refuse depth that no camera cell has, since nothing would ever be found in it."""
    span = depth_span(depth)
    if span and (span[1] < _NEAREST_MM or span[0] > _FARTHEST_MM):
        guess = "metres read as millimetres" if span[1] < _NEAREST_MM else "a depth scale that is far too large"
        cause = f"the scene would be {span[0]:.3g} to {span[1]:.3g} mm from the camera, which suggests {guess}"
        raise InputError(source, cause, remedy)
