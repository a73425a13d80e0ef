"""Exposures of one scene, with their levels made explicit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posegauge import limits
from posegauge.errors import InputError
from posegauge.parameters import parameter

Image: TypeAlias = NDArray[np.float32]

CLIPPED_SHARE = 0.985
"""Of the range. Sensors and JPEG both smear the top few levels."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Contiguous (height, width, channels) images of one type, and their times in milliseconds."""

    images: tuple[np.ndarray, ...]
    times_ms: Image
    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black

    @property
    def clip_level(self) -> float:
        return self.black + CLIPPED_SHARE * self.span

    def shares(self, index: int, step: int = 1) -> Image:
        """One exposure in 0..1."""
        shares = (self.images[index][::step, ::step] - np.float32(self.black)) * np.float32(1 / self.span)
        return np.clip(shares, 0, 1, out=shares)


def make_stack(
    images: Sequence[ArrayLike],
    times_ms: ArrayLike | None = None,
    black_level: float = 0.0,
    white_level: float | None = None,
    *,
    needs_times: bool = True,
) -> Stack:
    """The white level is 255 for 8 bits, 1 for floats, and for 16 bits the top of 12, 14 or 16, as fits first."""
    arrays = [np.asarray(image) for image in images]
    if not 0 < len(arrays) <= limits.EXPOSURES:
        raise InputError("images", f"there are {len(arrays)}", f"Give 1 to {limits.EXPOSURES} exposures")
    for number, array in enumerate(arrays, 1):
        if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,)) or min(array.shape[:2]) < 4:
            raise InputError(
                f"image {number}", f"it has shape {array.shape}", "Give grey or RGB images of at least 4 x 4 pixels"
            )
        if (array.shape, array.dtype) != (arrays[0].shape, arrays[0].dtype):
            cause = f"it is {array.shape} of {array.dtype}, and the first is {arrays[0].shape} of {arrays[0].dtype}"
            raise InputError(f"image {number}", cause, "Give exposures of one size and bit depth")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"image {number}", "it holds NaN or infinity", "Replace them")
    kind = arrays[0].dtype if arrays[0].dtype in (np.uint8, np.uint16) else np.dtype(np.float32)
    arrays = [np.ascontiguousarray(array, dtype=kind).reshape(*array.shape[:2], -1) for array in arrays]
    white = _white_level(arrays) if white_level is None else white_level
    if not 0 <= black_level < white < np.inf:
        remedy = f"Give 0 <= {parameter('black_level')} < {parameter('white_level')}"
        raise InputError("levels", f"black is {black_level:g} and white {white:g}", remedy)
    if times_ms is None and needs_times and len(arrays) > 1:
        remedy = f"Pass {parameter('times_ms')}, in milliseconds"
        raise InputError("images", "this method needs the exposure times", remedy)
    times = np.ones(len(arrays)) if times_ms is None else np.asarray(times_ms, dtype=float).ravel()
    if len(times) != len(arrays) or not ((times > 1e-6) & (times < 1e9)).all():
        cause = f"there are {len(times)} for {len(arrays)} images"
        raise InputError(parameter("times_ms"), cause, "Give one time above zero for each image")
    stack = Stack(tuple(arrays), times.astype(np.float32), float(black_level), float(white))
    if times_ms is not None and needs_times:
        _require_order(stack)
    return stack


def _white_level(images: list[np.ndarray]) -> float:
    if images[0].dtype == np.uint8:
        return 255
    top = max(float(image.max()) for image in images)
    if images[0].dtype == np.uint16:
        return next(level for level in (1023 * (top == 1023), 4095, 16383, 65535) if level and top <= level)
    if top > 1.001:
        cause = f"their values reach {top:g}, so their white level is unknown"
        raise InputError("images", cause, f"Pass {parameter('white_level')}")
    return 1


def _require_order(stack: Stack) -> None:
    """Times in the wrong order give a plausible picture with the wrong radiance."""
    order, step = np.argsort(stack.times_ms, kind="stable"), 1 + min(stack.images[0].shape[:2]) // 100
    means = [float(stack.shares(index, step).mean()) for index in order]
    for shorter, longer, darker, brighter in zip(order, order[1:], means, means[1:], strict=False):
        if stack.times_ms[longer] > 1.5 * stack.times_ms[shorter] and brighter < 0.8 * darker - 0.005:
            cause = f"image {longer + 1} has a longer time than image {shorter + 1}, but is darker"
            raise InputError(parameter("times_ms"), cause, "List the times in the order of the images")
