"""A refined pose's covariance.

The fit sees only the scatter of its matches. Most of a real error is shared by them: calibration, a bias of the depth,
a part unlike its mesh. Those grow with the pixel, the distance, the part and the misfit, at rates that
benchmarks/verifier fits to simulated sensors.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from posegauge.estimate.verify.network import Weights, fitted_weights
from posegauge.geometry.poses import Floats


class Spread(NamedTuple):
    """In the first camera's axes. `ray` is the unit direction in which the part is seen."""

    fit: Floats
    ray: Floats
    radius_mm: float
    lengths_mm: Floats
    """A pixel, a hundredth of the radius, a thousandth of the distance, and the scatter of edges and of depth."""
    has_depth: bool


def covariance_of(spread: Spread, weights: Weights | None = None) -> Floats:
    gain, *rates = (weights or fitted_weights(spread.has_depth))["spread"]
    shift, along, turn, tilt = np.reshape(rates, (4, -1)) @ spread.lengths_mm**2
    on_ray = np.outer(spread.ray, spread.ray)
    turns = (turn * np.eye(3) + tilt * (np.eye(3) - on_ray)) / spread.radius_mm**2
    return gain * spread.fit + block_diag(shift * np.eye(3) + along * on_ray, turns)
