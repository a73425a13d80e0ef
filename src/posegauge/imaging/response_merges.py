"""Radiance through an unknown response curve: Debevec and Malik's merge, and Robertson's.

OpenCV recovers the curve. The merges follow OpenCV's, for any bit depth and with clipped values masked.
"""

from typing import Literal

import cv2
import numpy as np

from posegauge.compiled import kernel
from posegauge.geometry.poses import Floats
from posegauge.imaging.stack import CLIPPED_SHARE, Image, Stack

_CURVE_PIXELS = 40_000
_LEVELS = np.arange(256.0)
_LAST_USABLE_LEVEL = 255 * CLIPPED_SHARE


def recover_response(stack: Stack, method: Literal["debevec", "robertson"]) -> Floats:
    """(256, channels): the exposure that gives each 8-bit level, rising and finite, and 1 at level 128."""
    channels, (height, width) = stack.images[0].shape[2], stack.images[0].shape[:2]
    linear = np.tile(np.maximum(_LEVELS, 0.5)[:, None] / 128, channels)
    if len(set(stack.times_ms.tolist())) < 2:
        return linear
    # Debevec's calibration picks its own few pixels; Robertson's iterates over all that it is given.
    step = 1 if method == "debevec" else max(1, int(np.sqrt(height * width / _CURVE_PIXELS)))
    small = [cv2.convertScaleAbs(stack.shares(index, step), alpha=255) for index in range(len(stack.images))]
    calibrator = cv2.createCalibrateDebevec() if method == "debevec" else cv2.createCalibrateRobertson()
    # OpenCV's Robertson calibration corrupts the heap on grey images, so those go in as three equal channels.
    small = [image if channels == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) for image in small]
    curves = calibrator.process(small, stack.times_ms).reshape(256, 3)[:, :channels].astype(float)
    for channel, curve in enumerate(curves.T):
        # Robertson's curve is NaN at a level that never occurs, and everywhere if that level is 128.
        is_known = np.isfinite(curve) & (curve > 0)
        if is_known.sum() < 16:
            curve[:] = linear[:, channel] if method == "debevec" else recover_response(stack, "debevec")[:, channel]
        else:
            curve[:] = np.maximum.accumulate(np.exp(np.interp(_LEVELS, _LEVELS[is_known], np.log(curve[is_known]))))
    is_ever_lost = (np.minimum.reduce(small) > _LAST_USABLE_LEVEL).any()
    if method == "robertson" and is_ever_lost:
        return np.minimum(curves, _smooth_top(curves, recover_response(stack, "debevec"), np.stack(small)))
    return curves


def _smooth_top(curves: Floats, smooth: Floats, images: np.ndarray) -> Floats:
    """For each channel, where a smooth curve clips, on the scale that `curves` give to the well-exposed values.

    Robertson's curve ripples with the ratio of the times. A merge evens that out, but a pixel that is always
    clipped rests on one level, and on a crest would read brighter than it is known to be.
    """
    tops = []
    for channel, (own, other) in enumerate(zip(curves.T, smooth.T, strict=True)):
        counts = np.bincount(images[..., channel].ravel(), minlength=len(_LEVELS))
        weights = (counts + 1) * _robertson_weights(_LEVELS) * (_LEVELS < _LAST_USABLE_LEVEL)
        scale = np.exp(np.average(np.log(own / other), weights=weights))
        tops.append(scale * np.interp(_LAST_USABLE_LEVEL, _LEVELS, other))
    return np.array(tops)


def _robertson_weights(levels: Floats) -> Floats:
    """OpenCV's bell, which is 0 at black and at white."""
    return (np.exp(4 - (levels / 63.75 - 2) ** 2) - 1) / (np.exp(4) - 1)


def merge_with_response(stack: Stack, method: Literal["debevec", "robertson"], response: Floats) -> Image:
    """The response's unit of exposure per millisecond."""
    images = np.stack(stack.images)
    if images.dtype == np.float32:
        images = np.stack([np.rint(65535 * stack.shares(index)).astype(np.uint16) for index in range(len(images))])
        stack = Stack(stack.images, stack.times_ms, 0, 65535)
    codes = np.arange(np.iinfo(images.dtype).max + 1)
    levels = 255 * np.clip((codes - stack.black) / stack.span, 0, 1)
    # A clipped value says only that the light reached the clip level. The curve above it is fitted to no exposure.
    exposures = np.stack([np.interp(np.minimum(levels, _LAST_USABLE_LEVEL), _LEVELS, curve) for curve in response.T])
    is_usable, times = (levels > 0) & (codes < stack.clip_level), stack.times_ms.astype(float)
    if method == "debevec":
        weights, values = np.minimum(levels, 255 - levels), np.log(exposures)
        gains, factors, offsets = np.ones_like(times), np.ones_like(times), -np.log(times)
    else:
        weights, values = _robertson_weights(levels), exposures
        gains, factors, offsets = np.square(times / times.max()), 1 / times, np.zeros_like(times)
    merged = np.empty(images.shape[1:], dtype=np.float32)
    per_exposure = np.array([gains, factors, offsets], np.float32)
    tables = np.asarray(weights, np.float32), is_usable.astype(np.float32), np.asarray(values, np.float32), per_exposure
    _merge(
        images,
        *tables,
        method == "debevec",
        int(times.argmin()),
        int(times.argmax()),
        int(np.argmax(levels > 127)),
        merged,
    )
    return np.exp(merged, out=merged) if method == "debevec" else merged


@kernel
def _merge(
    images: np.ndarray,
    weights: Image,
    is_usable: Image,
    values: Image,
    of_exposure: Image,
    shares_weight: bool,
    shortest: int,
    longest: int,
    middle: int,
    merged: Image,
) -> None:
    """Where no exposure is usable, a bright pixel takes the shortest and a dark one the longest."""
    count, height, width, channels = images.shape
    totals, sums = np.empty((2, width * channels), dtype=np.float32)
    shared = np.empty(width * channels, dtype=np.float32)
    for y in range(height):
        totals[:], sums[:] = 0, 0
        for index in range(count):
            gain, factor, offset = of_exposure[:, index]
            row = images[index, y].reshape(-1)
            if shares_weight and channels == 3:
                for x in range(0, len(row), 3):
                    shared[x] = shared[x + 1] = shared[x + 2] = (
                        weights[row[x]] + weights[row[x + 1]] + weights[row[x + 2]]
                    )
            else:
                for x in range(len(row)):
                    shared[x] = gain * weights[row[x]]
            for channel in range(channels):
                table = values[channel]
                for x in range(channel, len(row), channels):
                    weight = shared[x] * is_usable[row[x]]
                    totals[x] += weight * (table[row[x]] * factor + offset)
                    sums[x] += weight
        for x in range(width):
            for channel in range(channels):
                if sums[x * channels + channel] > 0:
                    merged[y, x, channel] = totals[x * channels + channel] / sums[x * channels + channel]
                else:
                    index = shortest if images[longest, y, x, channel] >= middle else longest
                    value = values[channel, images[index, y, x, channel]]
                    merged[y, x, channel] = value * of_exposure[1, index] + of_exposure[2, index]
