"""All the edges of an image, as a pinhole camera would see them."""

from dataclasses import dataclass

import cv2
import numpy as np

from posegauge.compiled import kernel
from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.options import EDGES
from posegauge.geometry.poses import Floats, unit

_LEVELS_PER_THRESHOLD, _TOP_LEVEL = 40, np.float32(np.iinfo(np.int16).max)
# The noise is measured at every few pixels, for each shade that has enough of them.
_SOME, _SHADES, _LEAST_SAMPLES = np.s_[::7, ::7], 32, 30
# Brightness, and two differences of colour, which a Bayer mosaic makes several times as noisy.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, -1 / 2, 0], [1 / 4, 1 / 4, -1 / 2]], np.float32)


@dataclass(frozen=True, eq=False)
class EdgePoints:
    """`rays` are at depth 1 and `tangents` lie in that plane. `strengths` are in 0..1."""

    pixels: np.ndarray
    rays: Floats
    tangents: Floats
    strengths: Floats


def edge_points(cue: EdgeCue, has_depth: bool = False) -> EdgePoints:
    """Images alone need their faintest edges. If the viewpoint `has_depth`, those would only mislead."""
    across, down = map(np.atleast_3d, cue.slopes())
    channels = across.shape[2]
    mix = _OPPONENTS if channels == len(_OPPONENTS) and not has_depth else np.eye(channels, dtype=np.float32)
    gains = _LEVELS_PER_THRESHOLD / _thresholds(cue, across[_SOME] @ mix.T, down[_SOME] @ mix.T, has_depth)
    gains = np.atleast_3d(cv2.resize(gains, (across.shape[1], len(gains))))
    levels = _steepest(across, down, tuple(map(tuple, mix)), np.ascontiguousarray(gains.mT))
    found = cv2.Canny(levels[0], levels[1], _LEVELS_PER_THRESHOLD, 1.6 * _LEVELS_PER_THRESHOLD, L2gradient=True)
    rows, columns = np.divmod(np.flatnonzero(found), found.shape[1])
    slopes = levels[:, rows, columns].T.astype(float)
    sizes = np.hypot(*slopes.T)
    pixels = np.column_stack([columns, rows])
    rays = cue.camera.rays(pixels.astype(float))
    tangents = unit(cue.camera.rays(pixels + slopes[:, ::-1] * [1, -1] / sizes[:, None]) - rays)
    strengths = sizes / (sizes + 1.5 * _LEVELS_PER_THRESHOLD)
    return EdgePoints(pixels, rays, tangents, strengths)


@kernel
def _steepest(
    across: np.ndarray, down: np.ndarray, mix: tuple[tuple[float, ...], ...], gains: np.ndarray
) -> np.ndarray:
    """(2, rows, columns): the slopes of whichever mix of channels is steepest, after its gain.

    `gains` are (a few rows, mixes, columns), and are interpolated between those rows.
    """
    (rows, columns, _), channels = across.shape, len(mix)
    levels, tops = np.empty((2, rows, columns), np.int16), np.empty((3, columns), np.float32)
    for row in range(rows):
        place = min(max((row + 0.5) * len(gains) / rows - 0.5, 0), len(gains) - 1)
        above, share = int(place), np.float32(place % 1)
        given_x, given_y, (top, top_x, top_y) = across[row].ravel(), down[row].ravel(), (tops[0], tops[1], tops[2])
        tops[:] = 0
        for which, weights in enumerate(mix):
            upper, lower = gains[above, which], gains[min(above + 1, len(gains) - 1), which]
            for column in range(columns):
                gain, x, y = upper[column] + share * (lower[column] - upper[column]), np.float32(0), np.float32(0)
                for channel in range(channels):
                    x += gain * weights[channel] * given_x[channels * column + channel]
                    y += gain * weights[channel] * given_y[channels * column + channel]
                is_top = x * x + y * y > top[column]
                top[column] = x * x + y * y if is_top else top[column]
                top_x[column], top_y[column] = x if is_top else top_x[column], y if is_top else top_y[column]
        for axis in range(2):
            own, into = tops[1 + axis], levels[axis, row]
            for column in range(columns):
                into[column] = np.int32(np.rint(min(max(own[column], -_TOP_LEVEL), _TOP_LEVEL)))
    return levels


def _thresholds(cue: EdgeCue, across: np.ndarray, down: np.ndarray, has_depth: bool) -> np.ndarray:
    """The least slope of an edge at every few pixels, for each channel, from the slopes at those pixels.

    A dark floor's noise must not hide the edges under a spotlight, nor the noise of colour those of brightness.
    """
    slopes = np.hypot(across, down)
    if has_depth:
        slopes[:] = slopes.max(axis=2, keepdims=True)
    share = EDGES.noise_share_with_depth if has_depth else EDGES.noise_share
    noises = np.full(slopes.shape, np.median(slopes, axis=(0, 1)), np.float32)
    if cue.has_bright_side:
        shades = (_SHADES * np.sqrt(np.abs(cue.image[_SOME]).mean(axis=2))).astype(np.int16)
        counts = np.bincount(shades.ravel())
        by_shade = np.split(slopes.reshape(shades.size, -1)[np.argsort(shades.ravel(), kind="stable")], counts.cumsum())
        own = [_noise_of(each, share) if len(each) >= _LEAST_SAMPLES else noises[0, 0] for each in by_shade]
        noises = np.minimum(noises, np.array(own, np.float32)[shades])
    # A threshold that jumped at an edge would move the edge.
    return cv2.blur(np.clip(EDGES.slope_noises * noises, cue.least_slope, cue.sure_slope), (3, 3))


def _noise_of(slopes: np.ndarray, share: float) -> np.ndarray:
    """The median slope of noise, by Rayleigh's law, from that `share` of the slopes which are least."""
    below, beyond = divmod(share * (len(slopes) - 1), 1)
    low, high = np.sort(slopes, axis=0)[int(below) : int(below) + 2]
    return (low + beyond * (high - low)) * np.sqrt(np.log(0.5) / np.log(1 - share))
