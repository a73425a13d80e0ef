"""Polarization sensors with colour filters, such as Sony's IMX250MYR, where each cell of polarizers has one colour."""

import cv2
import numpy as np

from posegauge.imaging.stack import Image

_TILE_PX, _MOST_TILES_ACROSS = 32, 16
_PERIOD_PX = 4
# The pattern's contrast in a tile: over the tile's brightness, and over its own scatter, which texture and noise have.
_LEAST_CONTRAST, _LEAST_CLARITY = 0.02, 2.0
_LEAST_COLOURED_TILES = 0.01


def has_colour_filters(mosaic: Image) -> bool:
    """Whether each polarizer's brightness repeats every second cell, as under a Bayer filter in coloured light."""
    side = min(_TILE_PX, *mosaic.shape) // _PERIOD_PX * _PERIOD_PX
    if side < 3 * _PERIOD_PX:
        return False
    step = [side * (1 + size // (side * _MOST_TILES_ACROSS)) for size in mosaic.shape]
    tiles = np.lib.stride_tricks.sliding_window_view(mosaic, (side, side))[:: step[0], :: step[1]]
    tiles = tiles.reshape(-1, side, side)
    # A pixel against the four nearest behind the same polarizer. That is 0 on any ramp, and alike for one colour.
    around = (tiles[:, :-4, 2:-2] + tiles[:, 4:, 2:-2] + tiles[:, 2:-2, :-4] + tiles[:, 2:-2, 4:]) / 4
    excess = tiles[:, 2:-2, 2:-2] - around
    places = np.ndindex(_PERIOD_PX, _PERIOD_PX)
    by_colour = np.stack([excess[:, y::_PERIOD_PX, x::_PERIOD_PX].reshape(len(tiles), -1) for y, x in places])
    usual = np.median(by_colour, axis=2)
    scatter = np.median(np.abs(by_colour - usual[..., None]), axis=2)
    least = np.maximum(_LEAST_CONTRAST * tiles.mean(axis=(1, 2)), _LEAST_CLARITY * scatter)
    return bool((np.abs(usual) > least).any(axis=0).mean() > _LEAST_COLOURED_TILES)


def without_colour(mosaic: Image) -> Image:
    """Each polarizer's (R + 2 G + B) / 4, which these taps give at every pixel, wherever the pattern starts."""
    grey, taps = np.empty_like(mosaic), np.array([0.25, 0.5, 0.25], np.float32)
    for row, column in np.ndindex(2, 2):
        grey[row::2, column::2] = cv2.sepFilter2D(mosaic[row::2, column::2], cv2.CV_32F, taps, taps)
    return grey
