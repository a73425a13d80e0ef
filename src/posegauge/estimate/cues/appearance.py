"""A photograph in the form that the verifier reads."""

from typing import NamedTuple

import cv2
import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.lanes import Lanes

# A pixel is one word, so that one lookup reads it: 12 bits of brightness and twice 10 of chromaticity, with signs.
_HUE_BITS = 10
_HUE_STEPS, _BRIGHTNESS_STEPS = 2 ** (_HUE_BITS - 1) - 1, 2 ** (31 - 2 * _HUE_BITS) - 1
_HUE_MASK = 2**_HUE_BITS - 1

# A dark pixel's colour is mostly noise, so it is drawn towards grey.
_DARK = 0.12


class Smoothing(NamedTuple):
    """Of the picture, and of its slopes. A sharper picture has steeper slopes, of which only a share counts."""

    blur_px: float
    slope_share: float
    around_px: int


_USUAL = Smoothing(blur_px=0.7, slope_share=1.0, around_px=25)
# Beside depth, colour has to show the seams between parts that touch, and its demosaicing has already blurred it.
_SHARP = Smoothing(blur_px=0.45, slope_share=0.7, around_px=13)


def appearance(image: np.ndarray, has_depth: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel: a word that can be `unpacked`, and the usual slope of brightness around it."""
    blur_px, share, around_px = _SHARP if has_depth and image.shape[2:] == (3,) else _USUAL
    words, brightness = _packed(np.atleast_3d(cv2.GaussianBlur(image, (5, 5), blur_px)))
    across, down = (np.abs(cv2.Sobel(brightness, -1, *order, ksize=1, scale=share)) for order in ((1, 0), (0, 1)))
    return words, cv2.blur(cv2.max(across, down), (around_px, around_px))


@lean
def unpacked(words: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The root of the brightness, and two chromaticities."""
    first, second = (words >> _HUE_BITS & _HUE_MASK) - _HUE_STEPS, (words & _HUE_MASK) - _HUE_STEPS
    return (words >> 2 * _HUE_BITS) * (1 / _BRIGHTNESS_STEPS), first * (1 / _HUE_STEPS), second * (1 / _HUE_STEPS)


@kernel
def _packed(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Channels other than red, green and blue, such as polarization's, are taken as they are."""
    rows, columns, channels = image.shape
    words, brightness, values = np.empty(rows * columns, np.int32), np.empty(rows * columns, np.float32), image.ravel()
    if channels == 1:
        for at in range(len(words)):
            brightness[at] = _root(values[at])
            words[at] = _word(brightness[at], 0, 0)
    elif channels == 2:
        for at in range(len(words)):
            brightness[at] = min(max(values[2 * at], -1), 1)
            words[at] = _word(brightness[at], min(max(values[2 * at + 1], -1), 1), 0)
    else:
        for at in range(len(words)):
            red, green, blue = _root(values[3 * at]), _root(values[3 * at + 1]), _root(values[3 * at + 2])
            brightness[at] = mean = (red + green + blue) / 3
            words[at] = _word(
                mean, 0.35 * (red - green) / (mean + _DARK), 0.2 * (red + green - 2 * blue) / (mean + _DARK)
            )
    return words.reshape(rows, columns), brightness.reshape(rows, columns)


@lean
def _root(value: float) -> float:
    return np.sqrt(np.minimum(abs(value), np.float32(1)))


@lean
def _word(brightness: float, first: float, second: float) -> int:
    hues = int(_HUE_STEPS * (first + 1) + 0.5) << _HUE_BITS | int(_HUE_STEPS * (second + 1) + 0.5)
    return int(np.floor(_BRIGHTNESS_STEPS * brightness + 0.5)) << 2 * _HUE_BITS | hues
