"""The options and files that `fuse` and `polar` share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from posegauge import limits
from posegauge.errors import InputError

if TYPE_CHECKING:
    import numpy as np


def add_exposures(parser: ArgumentParser, name: str) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar=name, help="8, 12 or 16 bits, or float")
    parser.add_argument("--times", type=numbers, metavar="MS,...", help="the exposure times, in the images' order")
    parser.add_argument("--black-level", type=float, default=0.0, metavar="LEVEL", help="default: 0")
    parser.add_argument(
        "--white-level", type=float, metavar="LEVEL", help="default: the top of the bit depth; 1 for floats"
    )


def numbers(text: str) -> list[float]:
    try:
        return [float(cell) for cell in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"`{text}` is not a list of numbers with commas between them") from None


def read_exposures(arguments: Namespace) -> list[np.ndarray]:
    """Grey images that were saved with three equal channels become grey again."""
    from posegauge.formats.images.reading import read_image

    if len(arguments.images) > limits.EXPOSURES:
        raise InputError(
            "command line",
            f"there are {len(arguments.images)} images",
            f"Give at most {limits.EXPOSURES} exposures of one scene",
        )
    images: list[np.ndarray] = []
    for path in arguments.images:
        images.append(image := read_image(path))
        if image.shape[0] * image.shape[1] * len(arguments.images) > limits.EXPOSURE_PIXELS:
            cause = f"so many images of this size are past the limit of {limits.EXPOSURE_PIXELS // 10**6} megapixels"
            raise InputError(path, cause, "Give fewer exposures, or crop them")
    for path, image in zip(arguments.images, images, strict=True):
        if (image.shape[:2], image.dtype) != (images[0].shape[:2], images[0].dtype):
            cause = f"it is {image.shape[1]} x {image.shape[0]} of {image.dtype}, unlike {arguments.images[0].name}"
            raise InputError(path, cause, "Give exposures of one size and bit depth")
    if all(image.ndim == 2 or all((each[..., :1] == each).all() for each in (image[::16], image)) for image in images):
        return [image if image.ndim == 2 else image[..., 0] for image in images]
    return images
