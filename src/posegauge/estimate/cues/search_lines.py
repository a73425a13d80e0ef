"""The edges of an image that cross short lines."""

import numpy as np

from posegauge.compiled import inlined, kernel
from posegauge.estimate.options import EDGES
from posegauge.geometry.poses import Floats

PEAKS = 5


@kernel
def find_edges(image: np.ndarray, pixels: Floats, normals: Floats, reach: int, ranges: Floats) -> Floats:
    """For each line the offsets, contrasts and biases of its strongest edges: (3, lines, PEAKS), padded with zeros.

    A bias points to the brighter side, and is as large as the edge is apt to be displaced.
    `image` is (rows, columns, channels). With `ranges`, (lines, 2), it is depth, and is clipped to each line's range.
    """
    found, size = np.zeros((3, len(pixels), PEAKS)), 2 * reach + 5
    values, slopes, signs, fits = np.empty((3, size, image.shape[2])), np.zeros(size), np.zeros(size), np.zeros(size)
    for line in range(len(pixels)):
        across_x, across_y = normals[line, 0], normals[line, 1]
        near, far = (ranges[line, 0], ranges[line, 1]) if len(ranges) else (0.0, 0.0)
        for side in range(3):
            for step in range(size):
                x = pixels[line, 0] + (step - reach - 2) * across_x - 1.5 * (side - 1) * across_y
                y = pixels[line, 1] + (step - reach - 2) * across_y + 1.5 * (side - 1) * across_x
                x, y = min(max(x, 0.0), image.shape[1] - 1.001), min(max(y, 0.0), image.shape[0] - 1.001)
                column, row = int(x), int(y)
                x, y = x - column, y - row
                for channel in range(image.shape[2]):
                    upper = (1 - x) * _read(image[row, column, channel], near, far)
                    upper += x * _read(image[row, column + 1, channel], near, far)
                    lower = (1 - x) * _read(image[row + 1, column, channel], near, far)
                    lower += x * _read(image[row + 1, column + 1, channel], near, far)
                    values[side, step, channel] = (1 - y) * upper + y * lower
        for step in range(1, size - 1):
            across = along = signed = 0.0
            for channel in range(image.shape[2]):
                rise = 0.0
                for side in range(3):
                    rise += (values[side, step + 1, channel] - values[side, step - 1, channel]) / 6
                across, signed = across + rise * rise, signed + rise
                along += ((values[2, step, channel] - values[0, step, channel]) / 3) ** 2
            slopes[step], signs[step], fits[step] = np.sqrt(across), np.sign(signed), across / (across + along + 1e-20)
        for step in range(2, size - 2):
            before, here, after = slopes[step - 1], slopes[step], slopes[step + 1]
            if here > before and here >= after:
                weakest, contrast = np.argmin(found[1, line]), here * fits[step] ** 4
                if contrast > found[1, line, weakest]:
                    found[0, line, weakest] = step - reach - 2 + _summit(before, here, after)
                    found[1, line, weakest] = contrast
                    found[2, line, weakest] = signs[step] * (1.0 if len(ranges) else _bleeding(values, step))
    return found


@inlined
def _summit(before: float, here: float, after: float) -> float:
    """Of the parabola through three values, from the middle one. On a plateau its bend may round to zero."""
    return min(max((after - before) / max(2 * (2 * here - before - after), 1e-300), -0.5), 0.5)


@inlined
def _bleeding(values: Floats, step: int) -> float:
    """A camera's curve moves an edge in proportion to its relative contrast, and clipping moves it further."""
    before = after = 0.0
    for channel in range(values.shape[2]):
        before += abs(values[1, step - 2, channel]) / values.shape[2]
        after += abs(values[1, step + 2, channel]) / values.shape[2]
    return abs(after - before) / (after + before + 1e-9) + EDGES.clipping_bias * (max(before, after) > EDGES.clipped)


@kernel
def _read(value: float, near: float, far: float) -> float:
    """Missing depth counts as far, since a part's outline often borders on its own shadow."""
    if far == 0:
        return value
    return min(max((value - near) / (far - near), 0.0), 1.0) if value > 0 else 1.0
