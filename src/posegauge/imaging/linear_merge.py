"""Radiance from a linear sensor: each exposure is weighted by the inverse of its variance."""

import numpy as np

from posegauge.compiled import kernel
from posegauge.imaging.stack import Image, Stack

# Read variance over gain, as a share of the range: the signal at which read noise equals shot noise.
_READ_EQUIVALENT = 0.003


def merge_linear(stack: Stack, guides: tuple[np.ndarray, ...] | None = None) -> Image:
    """Shares of the white level per millisecond. `guides` decide the weights in place of the images themselves."""
    merged = np.empty(stack.images[0].shape, dtype=np.float32)
    images = np.stack(stack.images).reshape(len(stack.images), len(merged), -1)
    deciding = images if guides is None else np.stack(guides).reshape(images.shape)
    levels = np.array([stack.black, stack.span, stack.clip_level], np.float32)
    _merge(images, deciding, stack.times_ms, levels, merged.reshape(len(merged), -1))
    return merged


@kernel
def _merge(images: np.ndarray, guides: np.ndarray, times: Image, levels: Image, merged: Image) -> None:
    """Weights follow a first estimate of the radiance; following each noisy value instead would bias it low."""
    black, span, clip_level = levels
    floor, zero, one, tiny = np.float32(_READ_EQUIVALENT * span), np.float32(0), np.float32(1), np.float32(1e-20)
    shortest = np.argmin(times)
    rough, total, weights = np.empty((3, merged.shape[1]), dtype=np.float32)
    for row in range(len(merged)):
        total[:], weights[:] = 0, 0
        for index, time in enumerate(times):
            guide = guides[index, row]
            for x in range(len(guide)):
                counts = one if np.float32(guide[x]) < clip_level or index == shortest else zero
                total[x] += counts * (np.float32(guide[x]) - black)
                weights[x] += counts * time
        for x in range(len(rough)):
            rough[x] = max(total[x] / weights[x], zero)
        total[:], weights[:] = 0, 0
        for index, time in enumerate(times):
            guide, image = guides[index, row], images[index, row]
            # Where everything is clipped, the shortest exposure is the best lower bound.
            if_clipped = tiny if index == shortest else zero
            for x in range(len(guide)):
                # A value that should have clipped only got through by noise, and reads low.
                is_usable = (np.float32(guide[x]) < clip_level) & (
                    (rough[x] * time < clip_level - black) | (index == shortest)
                )
                weight = time / (rough[x] * time + floor) if is_usable else if_clipped
                total[x] += weight * (np.float32(image[x]) - black)
                weights[x] += weight * time
        for x in range(len(rough)):
            merged[row, x] = max(total[x], zero) / (max(weights[x], np.float32(1e-30)) * span)
