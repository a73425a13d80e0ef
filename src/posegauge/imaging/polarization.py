"""Linear polarization from a sensor with a 2 x 2 mosaic of polarizers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from posegauge.compiled import kernel
from posegauge.errors import InputError
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Mask
from posegauge.imaging.choices import SONY_LAYOUT
from posegauge.imaging.colour_mosaic import has_colour_filters, without_colour
from posegauge.imaging.linear_merge import merge_linear
from posegauge.imaging.stack import Image, Stack, make_stack
from posegauge.imaging.undistortion import undistorted
from posegauge.parameters import parameter

_DARK_SHARE = 0.01
# The raw pixels that a decoded one depends on. Taking out colour reaches a cell further on each side.
_WINDOW_PX, _COLOUR_WINDOW_PX = 3, 7


@dataclass(frozen=True, eq=False)
class Polarization:
    """Stokes images, in shares of the white level per millisecond. Filter and warp these, never the angle."""

    s0: Image
    s1: Image
    s2: Image
    valid: Mask
    has_colour_filters: bool = False

    @property
    def aolp(self) -> Image:
        """The angle of linear polarization, in radians from 0 up to but not including pi."""
        return self._angle_and_degree[0]

    @property
    def dolp(self) -> Image:
        """The degree of linear polarization, in 0..1."""
        return self._angle_and_degree[1]

    @cached_property
    def _angle_and_degree(self) -> tuple[Image, Image]:
        angle, degree = np.empty(self.s0.shape, dtype=np.float32), np.empty(self.s0.shape, dtype=np.float32)
        _angle_and_degree(*(np.ravel(each) for each in (self.s0, self.s1, self.s2, angle, degree)))
        return angle, degree

    def undistorted(self, camera: Camera) -> "Polarization":
        """As a camera with the same matrix and no distortion would see it."""
        s0, s1, s2, valid = undistorted([self.s0, self.s1, self.s2, self.valid.astype(np.float32)], camera)
        return Polarization(s0, s1, s2, valid > 0.999, self.has_colour_filters)

    def edges(self, blur_px: float = 1.0) -> Image:
        """How fast (S1, S2) / S0 changes per pixel. That vector has no wrap, unlike the angle. 0 where invalid."""
        s0, s1, s2 = (cv2.GaussianBlur(each, (0, 0), blur_px) for each in (self.s0, self.s1, self.s2))
        np.maximum(s0, 1e-20, out=s0)
        squares = np.zeros(s0.shape, np.float32)
        for share in (np.divide(s1, s0, out=s1), np.divide(s2, s0, out=s2)):
            for order in ((1, 0), (0, 1)):
                slope = cv2.Sobel(share, cv2.CV_32F, *order, scale=1 / 8)
                squares += np.square(slope, out=slope)
        reach = np.ones((2 * int(2 * blur_px) + 3,) * 2, dtype=np.uint8)
        strength = np.sqrt(squares, out=squares)
        strength *= cv2.erode(self.valid.view(np.uint8), reach)
        return strength


def decode_polarization(
    mosaics: Sequence[ArrayLike],
    times_ms: ArrayLike | None = None,
    *,
    layout: Sequence[int] = SONY_LAYOUT,
    black_level: float = 0.0,
    white_level: float | None = None,
) -> Polarization:
    """Merge raw exposures linearly, with one weight a cell, and demosaic them at full resolution.

    `layout` is the first cell's angles in degrees, row by row. `times_ms` and the levels are as in `fuse`.
    A colour sensor's mosaic is recognised, and gives the polarization of its luminance.
    """
    if sorted(layout) != [0, 45, 90, 135]:
        remedy = "Give 0, 45, 90 and 135 in the cell's order"
        raise InputError(parameter("layout"), f"{list(layout)} is not a polarizer cell", remedy)
    stack = make_stack(mosaics, times_ms, black_level, white_level)
    height, width, channels = stack.images[0].shape
    if channels != 1:
        raise InputError(
            "image 1", "it is in colour, not a raw mosaic", "Give the sensor's single-channel image, unscaled"
        )
    mosaic = _merged(stack)
    if is_colour := has_colour_filters(mosaic):
        mosaic = without_colour(mosaic)
    # The brightness under all four polarizers is known at every pixel, so only each one's difference from it is
    # interpolated. An edge in brightness then leaves far less false polarization than interpolating the channels.
    taps = np.array([0.25, 0.5, 0.25], np.float32)
    mean = cv2.sepFilter2D(mosaic, cv2.CV_32F, taps, taps)
    angles = np.radians(2 * np.reshape(layout, (2, 2)))
    stokes = np.empty((3, height, width), dtype=np.float32)
    signs = np.rint([np.ones((2, 2)), 2 * np.cos(angles), 2 * np.sin(angles)]).astype(np.float32)
    _demosaic(mosaic, np.asarray(mean), signs, stokes)
    return Polarization(
        stokes[0], stokes[1], stokes[2], _valid(stack, _COLOUR_WINDOW_PX if is_colour else _WINDOW_PX), is_colour
    )


def _merged(stack: Stack) -> Image:
    if len(stack.images) > 1:
        return merge_linear(stack, tuple(map(_cell_maxima, stack.images)))[..., 0]
    mosaic = stack.shares(0)[..., 0]
    mosaic /= stack.times_ms[0]
    return mosaic


def _valid(stack: Stack, window_px: int) -> Mask:
    """A pixel is valid if its neighbours are unclipped in some exposure, and it is not dark in all."""
    darkest, brightest = (
        cv2.dilate(extreme.reduce(stack.images), np.ones((window_px, window_px), np.uint8))
        for extreme in (np.minimum, np.maximum)
    )
    levels = [stack.clip_level, stack.black + _DARK_SHARE * stack.span]
    clip_level, dark_level = np.array(np.ceil(levels) if darkest.dtype.kind == "u" else levels).tolist()
    is_unclipped, is_lit = cv2.compare(darkest, clip_level, cv2.CMP_LT), cv2.compare(brightest, dark_level, cv2.CMP_GE)
    return cv2.bitwise_and(is_unclipped, is_lit) > 0


def _cell_maxima(image: np.ndarray) -> np.ndarray:
    corners = cv2.dilate(image, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2]
    return cv2.resize(corners, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[: image.shape[0], : image.shape[1]]


@kernel
def _demosaic(mosaic: Image, mean: Image, signs: Image, stokes: Image) -> None:
    """Bilinear interpolation of each polarizer's difference from the mean, summed with its sign in S0, S1 and S2."""
    height, width = mosaic.shape
    own, others, line = np.empty((3, width + 2), dtype=np.float32)
    patterns = np.empty((3, 2, width), dtype=np.float32)
    for x in range(width):
        patterns[:, :, x] = signs[:, :, x % 2]
    quarter, half = np.float32(0.25), np.float32(0.5)
    for y in range(height):
        above, below = abs(y - 1), y + 1 if y + 1 < height else y - 1
        for x in range(width):
            own[x] = mosaic[y, x] - mean[y, x]
            others[x] = half * (mosaic[above, x] - mean[above, x] + mosaic[below, x] - mean[below, x])
        for component in range(3):
            here, there, out = patterns[component, y % 2], patterns[component, 1 - y % 2], stokes[component, y]
            for x in range(width):
                line[x + 1] = here[x] * own[x] + there[x] * others[x]
            line[0], line[width + 1] = line[2], line[width - 1]
            for x in range(width):
                out[x] = half * line[x + 1] + quarter * (line[x] + line[x + 2])
        for x in range(width):
            stokes[0, y, x] = max(stokes[0, y, x] + mean[y, x] + mean[y, x], np.float32(0))


@kernel
def _angle_and_degree(s0: Image, s1: Image, s2: Image, angle: Image, degree: Image) -> None:
    """The arctangent is Abramowitz and Stegun's 4.4.47, good to 1e-5, because the library's is not vectorised."""
    a1, a3, a5, a7, a9 = np.array([0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351], dtype=np.float32)
    pi, half, zero, tiny = np.float32(np.pi), np.float32(0.5), np.float32(0), np.float32(1e-30)
    for index in range(len(s0)):
        x, y = s1[index], s2[index]
        ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), tiny)
        square = ratio * ratio
        turn = ratio * (a1 + square * (a3 + square * (a5 + square * (a7 + square * a9))))
        turn = half * pi - turn if abs(y) > abs(x) else turn
        turn = half * (pi - turn if x < 0 else turn)
        turn = pi - turn if y < 0 else turn
        angle[index] = turn if turn < pi else zero
        degree[index] = min(np.sqrt(x * x + y * y) / max(s0[index], tiny), np.float32(1))
