"""All the edges of an image, as a pinhole camera would see them."""

from dataclasses import dataclass

import cv2
import numpy as np

from posegauge.estimate.cues.edge_cue import EdgeCue
from posegauge.estimate.options import EDGES
from posegauge.geometry.poses import Floats, unit

_LEVELS_PER_THRESHOLD = 40
# The noise is measured at every few pixels, for each shade that has enough of them.
_SAMPLE_STEP, _SHADES, _LEAST_SAMPLES = 7, 32, 30
# Brightness, and two differences of colour, which a Bayer mosaic makes several times as noisy.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, -1 / 2, 0], [1 / 4, 1 / 4, -1 / 2]])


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
    if across.shape[2] == 2:
        # Canny takes one channel or three.
        across, down = (np.ascontiguousarray(each[..., [0, 1, 1]]) for each in (across, down))
    elif across.shape[2] == len(_OPPONENTS) and not has_depth:
        across, down = (cv2.transform(each, _OPPONENTS) for each in (across, down))
    gains = cv2.resize(_LEVELS_PER_THRESHOLD / _thresholds(cue, across, down, has_depth), across.shape[1::-1])
    levels = [np.atleast_3d(cv2.multiply(each, gains, dtype=cv2.CV_16S)) for each in (across, down)]
    found = cv2.Canny(levels[0], levels[1], _LEVELS_PER_THRESHOLD, 1.6 * _LEVELS_PER_THRESHOLD, L2gradient=True)
    rows, columns = np.divmod(np.flatnonzero(found), found.shape[1])
    slopes = np.stack([each[rows, columns] for each in levels], axis=-1).astype(float)
    sizes = np.hypot(slopes[..., 0], slopes[..., 1])
    slopes, sizes = slopes[np.arange(len(rows)), sizes.argmax(axis=1)], sizes.max(axis=1)
    pixels = np.column_stack([columns, rows])
    rays = cue.camera.rays(pixels.astype(float))
    tangents = unit(cue.camera.rays(pixels + slopes[:, ::-1] * [1, -1] / sizes[:, None]) - rays)
    strengths = sizes / (sizes + 1.5 * _LEVELS_PER_THRESHOLD)
    return EdgePoints(pixels, rays, tangents, strengths)


def _thresholds(cue: EdgeCue, across: np.ndarray, down: np.ndarray, has_depth: bool) -> np.ndarray:
    """The least slope of an edge at every few pixels, for each channel.

    A dark floor's noise must not hide the edges under a spotlight, nor the noise of colour those of brightness.
    """
    some = np.s_[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    slopes = np.hypot(across[some], down[some])
    if has_depth:
        slopes[:] = slopes.max(axis=2, keepdims=True)
    share = EDGES.noise_share_with_depth if has_depth else EDGES.noise_share
    noises = np.full(slopes.shape, np.median(slopes, axis=(0, 1)), np.float32)
    if cue.has_bright_side:
        shades = (_SHADES * np.sqrt(np.abs(cue.image[some]).mean(axis=2))).astype(np.intp)
        for shade in np.flatnonzero(np.bincount(shades.ravel()) >= _LEAST_SAMPLES):
            is_own = shades == shade
            noises[is_own] = np.minimum(noises[is_own], _noise_of(slopes[is_own], share))
    # A threshold that jumped at an edge would move the edge.
    return cv2.blur(np.clip(EDGES.slope_noises * noises, cue.least_slope, cue.sure_slope), (3, 3))


def _noise_of(slopes: np.ndarray, share: float) -> np.ndarray:
    """The median slope of noise, by Rayleigh's law, from that `share` of the slopes which are least."""
    return np.quantile(slopes, share, axis=0) * np.sqrt(np.log(0.5) / np.log(1 - share))
