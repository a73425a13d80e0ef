"""How much a mesh's file rounded its coordinates."""

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats

_FLOAT32_STEP = float(np.finfo(np.float32).eps)
# A writer that works in float32 rounds several times on its way.
_FLOAT32_ROUNDINGS = 4
# Every other unit is one of these times a power of ten.
_UNITS_MM = (1.0, 25.4)
_MOST_VERTICES = 500
# A few short numbers, or a coarse step, are the designer's dimensions and no sign of rounding.
_FEWEST_VALUES = 10
_LARGEST_STEP_OF_DIAMETER = 1e-3
_DIGITS = range(3, 7)


def rounding_mm(mesh: Mesh) -> float:
    """The farthest that rounding can have moved two vertices apart."""
    sizes = np.unique(np.abs(mesh.vertices[:: 1 + len(mesh.vertices) // _MOST_VERTICES]))
    sizes = sizes[sizes > 0]
    steps = [_FLOAT32_ROUNDINGS * _FLOAT32_STEP * float(np.abs(mesh.bounds).max())]
    if len(sizes) >= _FEWEST_VALUES:
        printed = (unit * _printed_step(sizes / unit) for unit in _UNITS_MM)
        steps += [step for step in printed if step <= _LARGEST_STEP_OF_DIAMETER * mesh.diameter]
    return float(np.sqrt(3) * max(steps))


def _printed_step(sizes: Floats) -> float:
    """The last place of the largest number, if all have the same few decimals or significant digits. Else 0."""
    decades = 10 ** np.ceil(np.log10(sizes))
    for digits in _DIGITS:
        for steps in (decades.max() / 10**digits, decades / 10**digits):
            if np.all(np.abs(sizes - steps * np.round(sizes / steps)) <= _FLOAT32_STEP * sizes):
                return float(np.max(steps))
    return 0.0
