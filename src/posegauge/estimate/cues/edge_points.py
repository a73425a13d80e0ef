"""All the edges of an image, as a pinhole camera would see them."""

from dataclasses import dataclass

import cv2
import numpy as np

from posegauge.estimate.cues.evidence import Cue
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, unit

_LEAST_SLOPE = {"edges": 0.003, "polarization": 0.004, "depth edges": 0.04}
_SLOPE_PER_NOISE = 3.0
_JUMP_PX = 6.0
_LEVELS_PER_THRESHOLD = 40


@dataclass(frozen=True, eq=False)
class EdgePoints:
    """`rays` are at depth 1 and `tangents` lie in that plane. `strengths` are in 0..1."""

    pixels: np.ndarray
    rays: Floats
    tangents: Floats
    strengths: Floats


def edge_points(cue: Cue) -> EdgePoints:
    if cue.kind == "depth edges":
        across, down = _jumps(cue.image[..., 0], cue.camera)
    else:
        # The root evens out the shot noise, so that one threshold serves shadow and highlight.
        smooth = cv2.GaussianBlur(np.sqrt(np.abs(cue.image)) if cue.kind == "edges" else cue.image, (0, 0), 1.0)
        across, down = cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)
    across, down = np.atleast_3d(across), np.atleast_3d(down)
    if across.shape[2] == 2:
        # Canny takes one channel or three.
        across, down = (np.ascontiguousarray(each[..., [0, 1, 1]]) for each in (across, down))
    noise = float(np.median(np.hypot(across[::7, ::7], down[::7, ::7]).max(axis=2)))
    threshold = max(_LEAST_SLOPE[cue.kind], _SLOPE_PER_NOISE * noise)
    levels = [
        cv2.multiply(each.reshape(len(each), -1), _LEVELS_PER_THRESHOLD / threshold, dtype=cv2.CV_16S)
        for each in (across, down)
    ]
    found = cv2.Canny(
        levels[0].reshape(across.shape),
        levels[1].reshape(across.shape),
        _LEVELS_PER_THRESHOLD,
        1.6 * _LEVELS_PER_THRESHOLD,
        L2gradient=True,
    )
    rows, columns = np.divmod(np.flatnonzero(found), found.shape[1])
    slopes = np.stack([across[rows, columns], down[rows, columns]], axis=-1)
    sizes = np.hypot(slopes[..., 0], slopes[..., 1])
    slopes, sizes = slopes[np.arange(len(rows)), sizes.argmax(axis=1)], sizes.max(axis=1)
    pixels = np.column_stack([columns, rows])
    rays = cue.camera.rays(pixels.astype(float))
    tangents = unit(cue.camera.rays(pixels + slopes[:, ::-1] * [1, -1] / sizes[:, None]) - rays)
    return EdgePoints(pixels, rays, tangents, (sizes / (sizes + 1.5 * threshold)).astype(float))


def _jumps(depth: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The slopes that a steady slant does not explain, with all large jumps alike. Missing depth counts as far."""
    filled = np.where(depth > 0, depth, np.float32(2 * depth.max() + 1))
    filled = np.where(depth > 0, depth, cv2.morphologyEx(filled, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
    heights = np.log(filled) * np.float32(camera.matrix[0, 0] / 4)
    slopes = [cv2.Sobel(heights, -1, *order) for order in ((1, 0), (0, 1))]
    across, down = (each - cv2.medianBlur(each, 5) for each in slopes)
    # The last bit of cv2.magnitude depends on where the arrays lie in memory, so runs would differ.
    sizes = np.sqrt(across * across + down * down) + _JUMP_PX
    return cv2.GaussianBlur(across / sizes, (0, 0), 1.0), cv2.GaussianBlur(down / sizes, (0, 0), 1.0)
