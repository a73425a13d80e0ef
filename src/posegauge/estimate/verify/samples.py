"""Where a sample's signs go, and what the signs of all cues need."""

from typing import NamedTuple

import numpy as np

from posegauge.compiled import lean
from posegauge.estimate.arithmetic import (
    direction_in_image,
    placed,
    turned,
    vector_in,
)
from posegauge.estimate.lanes import Lanes, store, where
from posegauge.estimate.parts import tiles as rows


class SignGroups(NamedTuple):
    """Where each cue's signs begin, and how many there are in all."""

    depth: int
    brightness: int
    colour: int
    setting: int
    total: int


OUTLINE, SURFACE, WHOLE = SignGroups(7, 30, 44, 50, 59), SignGroups(4, 12, 16, 18, 21), SignGroups(6, 10, 12, 13, 15)


@lean
def put(signs: np.ndarray, first: int, is_known: Lanes, values: tuple[Lanes, ...]) -> None:
    for offset in range(len(values)):
        store(signs, first + offset, where(is_known, values[offset], 0.0))


@lean
def nearness(value: Lanes, unit: Lanes) -> Lanes:
    """1 at zero, and one half at `unit`."""
    return unit * unit / (unit * unit + value * value)


@lean
def outward(seen: np.ndarray, model: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """A sample's ray at depth 1, its depth, and the unit direction in the image that leads away from the part."""
    x, y, z = placed(seen, model)
    along_x, along_y = direction_in_image((x, y, z), turned(seen, *vector_in(model, rows.TANGENT)))
    return x / z, y / z, z, along_y, -along_x
