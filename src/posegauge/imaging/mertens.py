"""Exposure fusion (Mertens, Kautz and Van Reeth), with the weights and pyramids of OpenCV's MergeMertens."""

import cv2
import numpy as np

from posegauge.compiled import kernel
from posegauge.imaging.stack import CLIPPED_SHARE, Image, Stack

# Rounding leaves a flat or grey area a weight of about 1e-9, which would otherwise decide its blend at random.
_LEAST_WEIGHT = 1e-8


def fuse_mertens(stack: Stack) -> Image:
    """In 0..1."""
    count, (height, width, channels) = len(stack.images), stack.images[0].shape
    shares = np.empty((height, width, channels), dtype=np.float32)
    weights = np.empty((count, height, width), dtype=np.float32)
    levels = np.array([stack.black, 1 / stack.span], np.float32)
    for image, weight in zip(stack.images, weights, strict=True):
        _normalise(image.reshape(-1), levels, shares.reshape(-1))
        grey = cv2.cvtColor(shares, cv2.COLOR_RGB2GRAY) if channels == 3 else shares[..., 0]
        cv2.Laplacian(grey, cv2.CV_32F, dst=weight)
        _weigh(shares.reshape(-1), weight.reshape(-1))
    weights /= weights.sum(axis=0)

    depth = int(np.log2(min(height, width)))
    blended: list[np.ndarray] = []
    enlarged = np.empty_like(shares)
    for image, weight in zip(stack.images, weights, strict=True):
        _normalise(image.reshape(-1), levels, shares.reshape(-1))
        finer: np.ndarray = shares
        for level in range(depth + 1):
            if len(blended) == level:
                blended.append(np.zeros_like(finer))
            coarser, below = cv2.pyrDown(finer), enlarged.reshape(-1)[: finer.size].reshape(finer.shape)
            if level < depth:
                cv2.pyrUp(coarser, below, dstsize=finer.shape[1::-1])
            else:
                below[:] = 0
            _blend(finer.reshape(-1), below.reshape(-1), weight.reshape(-1), blended[level].reshape(-1))
            finer, weight = np.asarray(coarser), np.asarray(cv2.pyrDown(weight))
    for level in range(depth, 0, -1):
        target = blended[level - 1]
        target += cv2.pyrUp(
            blended[level], enlarged.reshape(-1)[: target.size].reshape(target.shape), dstsize=target.shape[1::-1]
        ).reshape(target.shape)
    return np.clip(blended[0], 0, 1, out=blended[0])


@kernel
def _normalise(image: np.ndarray, levels: Image, shares: Image) -> None:
    for index in range(len(image)):
        shares[index] = min(max((np.float32(image[index]) - levels[0]) * levels[1], np.float32(0)), np.float32(1))


@kernel
def _weigh(shares: Image, weights: Image) -> None:
    """Turn the Laplacian into contrast times saturation. A clipped pixel counts only where all exposures are."""
    least, clipped, third = np.float32(_LEAST_WEIGHT), np.float32(CLIPPED_SHARE), np.float32(1 / 3)
    if len(shares) == len(weights):
        for index in range(len(weights)):
            weights[index] = abs(weights[index]) + 100 * least if shares[index] < clipped else least * least
        return
    for index in range(len(weights)):
        red, green, blue = shares[3 * index], shares[3 * index + 1], shares[3 * index + 2]
        mean = (red + green + blue) * third
        saturation = np.sqrt(
            (red - mean) * (red - mean) + (green - mean) * (green - mean) + (blue - mean) * (blue - mean)
        )
        weights[index] = abs(weights[index]) * saturation + least if min(red, green, blue) < clipped else least * least


@kernel
def _blend(finer: Image, below: Image, weights: Image, blended: Image) -> None:
    if len(finer) == len(weights):
        for index in range(len(weights)):
            blended[index] += weights[index] * (finer[index] - below[index])
        return
    for index in range(len(weights)):
        for channel in range(3):
            blended[3 * index + channel] += weights[index] * (finer[3 * index + channel] - below[3 * index + channel])
