"""One image from several exposures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.geometry.poses import Mask
from posegauge.imaging.bayer import demosaic
from posegauge.imaging.choices import BAYER_PATTERNS, METHODS
from posegauge.imaging.linear_merge import merge_linear
from posegauge.imaging.mertens import fuse_mertens
from posegauge.imaging.response_merges import merge_with_response, recover_response
from posegauge.imaging.stack import CLIPPED_SHARE, Image, Stack, make_stack
from posegauge.parameters import parameter

RADIANCE_METHODS = ("debevec", "robertson", "linear")

# In a tone map: the knee in usual values, and the share of the brightest value below which a pixel is black.
_KNEE, _DEEPEST_SHARE = 2.0, 1e-12
_DARK_SHARE = 0.02
_ROWS_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Fused:
    """`image` is finite: radiance from 0 up if `is_radiance`, and otherwise a picture in 0..1."""

    image: Image
    is_radiance: bool
    used: Stack

    @cached_property
    def valid(self) -> Mask:
        """False where a channel is clipped in every exposure that was used."""
        darkest = np.minimum.reduce(self.used.images)
        return np.logical_and.reduce([channel < self.used.clip_level for channel in np.moveaxis(darkest, 2, 0)])

    @property
    def picture(self) -> Image:
        return tone_map(self.image) if self.is_radiance else self.image


def fuse(
    images: Sequence[ArrayLike],
    method: str = "mertens",
    times_ms: ArrayLike | None = None,
    *,
    black_level: float = 0.0,
    white_level: float | None = None,
    response: ArrayLike | None = None,
    bayer: str | None = None,
) -> Fused:
    """Fuse grey or RGB exposures of 8, 12 or 16 bits, or floats.

    `method` is "none" (the best single exposure), "mertens", or one that needs `times_ms`: "debevec", "robertson" or
    "linear". The levels are in the images' own units; white is by default the top of the bit depth, or 1 for floats.
    `response` is a known curve for "debevec" and "robertson", (256,) or (256, channels); it is recovered otherwise.
    With `bayer`, such as "rggb", the images are a colour sensor's raw mosaics, and the result is RGB.
    """
    if method not in METHODS:
        raise InputError("method", f"`{method}` is not known", f"Choose among {', '.join(METHODS)}")
    stack = make_stack(images, times_ms, black_level, white_level, needs_times=method in RADIANCE_METHODS)
    if bayer is not None:
        return _fuse_mosaics(stack, method, bayer.lower(), response)
    return _fuse(stack, method, response, np.shape(images[0]))


def _fuse_mosaics(stack: Stack, method: str, pattern: str, response: ArrayLike | None) -> Fused:
    if pattern not in BAYER_PATTERNS:
        raise InputError(parameter("bayer"), f"`{pattern}` is not known", f"Choose among {', '.join(BAYER_PATTERNS)}")
    height, width, channels = stack.images[0].shape
    if channels != 1:
        raise InputError("image 1", "it is in colour, not a raw mosaic", f"Leave out {parameter('bayer')}")
    if method == "mertens":
        # It weighs by contrast and saturation, which a mosaic would fake.
        coloured = tuple(demosaic(image[..., 0].astype(np.float32), pattern) for image in stack.images)
        fused = Fused(fuse_mertens(replace(stack, images=coloured)), False, stack)
    else:
        fused = _fuse(stack, method, response, (height, width))
        fused = replace(fused, image=demosaic(fused.image, pattern))
    # A pixel is clipped if any of those that it is interpolated from is.
    darkest = cv2.dilate(np.minimum.reduce(fused.used.images), np.ones((3, 3), np.uint8))[..., None]
    return replace(fused, used=replace(fused.used, images=(darkest,) * len(fused.used.images)))


def _fuse(stack: Stack, method: str, response: ArrayLike | None, shape: tuple[int, ...]) -> Fused:
    if method == "none":
        best = best_exposure(stack)
        stack = Stack(stack.images[best : best + 1], stack.times_ms[best : best + 1], stack.black, stack.white)
        image = stack.shares(0)
    elif method == "mertens":
        image = fuse_mertens(stack)
    elif method == "linear":
        image = merge_linear(stack)
    else:
        kind: Literal["debevec", "robertson"] = "debevec" if method == "debevec" else "robertson"
        curve = recover_response(stack, kind) if response is None else _checked_response(response, stack)
        image = merge_with_response(stack, kind, curve)
    return Fused(image.reshape(shape), method in RADIANCE_METHODS, stack)


def best_exposure(stack: Stack) -> int:
    """The one with the most pixels that are neither dark nor clipped; of equals, the brighter."""
    step = 1 + min(stack.images[0].shape[:2]) // 300
    samples = (stack.shares(index, step) for index in range(len(stack.images)))
    return int(
        np.argmax(
            [
                np.mean((shares < CLIPPED_SHARE) * (shares > _DARK_SHARE) * (1 + 0.2 * shares)) + 1e-3 * shares.mean()
                for shares in samples
            ]
        )
    )


def tone_map(radiance: ArrayLike) -> Image:
    """From linear values of any scale to 0..1: a gamma of 2 up to a few times the usual value, then a logarithm."""
    image = np.asarray(radiance, dtype=np.float32)
    sample = image[:: 1 + len(image) // 200, :: 1 + image.shape[1] // 200].astype(float)
    if not np.isfinite(sample).all():
        raise InputError("radiance", "it holds NaN or infinity", "Replace them")
    # A recovered response curve can put black at 1e-40, which would drag the usual value past what floats can hold.
    lit = sample[sample > max(_DEEPEST_SHARE * sample.max(), 0)]
    usual = np.exp(np.log(lit).mean()) if lit.size else 1.0
    knee, top = usual * _KNEE, max(float(np.quantile(sample, 0.9995)), 2 * usual)
    picture = np.empty_like(image)
    # A few rows at a time stay in the processor's cache.
    for first in range(0, len(image), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        raised = np.clip(image[rows], 0, top) * np.float32(1 / knee) + 1
        np.sqrt(np.minimum(np.log(raised) * np.float32(1 / np.log1p(top / knee)), 1), out=picture[rows])
    return picture


def as_bytes(picture: Image) -> np.ndarray:
    return cv2.convertScaleAbs(picture, alpha=255)


def _checked_response(response: ArrayLike, stack: Stack) -> np.ndarray:
    curve, channels = np.asarray(response, dtype=float), stack.images[0].shape[2]
    if curve.size not in (256, 256 * channels) or not (
        np.isfinite(curve).all() and curve.min() >= 0 and curve.max() > 0
    ):
        raise InputError(
            "response", "it is not a response curve", "Give 256 finite values from 0 up, for all channels or for each"
        )
    return np.broadcast_to(np.maximum(curve.reshape(256, -1), curve[curve > 0].min() / 2), (256, channels))
