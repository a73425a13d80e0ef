"""A part's aspects as the compiled loops read them: in tiles, with a row for each quantity and a lane a sample."""

from typing import NamedTuple

import numpy as np

from posegauge.estimate.lanes import LANES
from posegauge.estimate.parts.aspects import Aspects

# The rows of a tile, which begins with the point. The comments in `Aspects` say what they mean.
TANGENT, IS_OCCLUDING, INNER_NORMAL, INNER_DROP, OUTER_DROP, IS_ROUND, SIDE = 3, 6, 7, 10, 11, 12, 13
NORMAL, CLEARANCE, HEIGHT, TILT = 3, 6, 7, 8


class AspectTiles(NamedTuple):
    """The first three are (directions, tiles, rows, LANES)."""

    outlines: np.ndarray
    surfaces: np.ndarray
    plains: np.ndarray
    richness: np.ndarray
    shapes: np.ndarray


def tiles_of(aspects: Aspects) -> AspectTiles:
    outlines = np.dstack([aspects.outlines, aspects.borders, aspects.sides])
    surfaces = np.dstack([aspects.surfaces, aspects.reliefs])
    return AspectTiles(tiled(outlines), tiled(surfaces), tiled(aspects.plains), aspects.richness, aspects.shapes)


def tiled(samples: np.ndarray) -> np.ndarray:
    """From (..., samples, rows) to (..., tiles, rows, LANES). The last tile is filled up with NaN."""
    *others, count, rows = samples.shape
    tiles = -(-count // LANES)
    padded = np.full((*others, tiles * LANES, rows), np.nan, np.float32)
    padded[..., :count, :] = samples
    return padded.reshape(*others, tiles, LANES, rows).mT.copy()
