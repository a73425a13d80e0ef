"""Random choices that many families share."""

from dataclasses import replace

import numpy as np

from . import shapes
from .cells import Cell
from .faults import Noise
from .rigid import direction

LEAST_FACETS = 24  # With fewer, a mesh might as well mean a polygon.


def one_of(random, *choices):
    return choices[random.integers(len(choices))]


def either(random):
    return bool(random.integers(2))


def whole(random, least, most):
    return int(random.integers(least, most + 1))


def log_uniform(random, least, most):
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def vector(random, length):
    return tuple((length * direction(random)).tolist())


def plain_shape(random, size):
    return shapes.wedge(size, stretch=random.uniform(0.7, 1.2))


def symmetric_shape(random, size):
    return one_of(random, shapes.block, shapes.hexagon)(size)


def round_shape(random, size):
    return one_of(random, shapes.disc, shapes.cone)(size, facets=one_of(random, LEAST_FACETS, 25, 32, 48))


def any_shape(random, size):
    return one_of(random, plain_shape, plain_shape, plain_shape, symmetric_shape, round_shape)(random, size)


def some_parts(random, instances, kinds, size=None, shape=any_shape):
    size = size or log_uniform(random, 50, 200)
    counts = 1 + random.multinomial(instances - kinds, np.full(kinds, 1 / kinds))
    return tuple((shape(random, size * random.uniform(0.8, 1.2)), int(count)) for count in counts)


def some_noise(random, mm, **changes):
    return replace(Noise(mm, depth=random.uniform(1, 2), turn=random.uniform(0.3, 1)), **changes)


def some_cell(random, parts, faults, **changes):
    """A cell in which all that should not matter is left to chance."""
    cell = Cell(
        parts,
        tuple(faults),
        tilt_deg=random.uniform(20, 40),
        camera_on_robot=either(random),
        has_odd_cad_frames=either(random),
    )
    return replace(cell, **changes)
