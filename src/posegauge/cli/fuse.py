"""Fuse exposures of one scene into one image."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.exposures import add_exposures, read_exposures
from posegauge.cli.terminal import say
from posegauge.errors import InputError

_PICTURES, _FLOATS = (".png", ".jpg", ".jpeg"), (".tif", ".tiff", ".hdr", ".npy")


def add_arguments(parser: ArgumentParser) -> None:
    add_exposures(parser, "IMAGE")
    parser.add_argument(
        "--method",
        choices=("none", "mertens", "debevec", "robertson", "linear"),
        default="mertens",
        help="default: mertens",
    )
    parser.add_argument("--mask", type=Path, metavar="FILE.png", help="also write which pixels are not clipped")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="PNG or JPEG: a picture; TIFF, HDR or NPY: floats"
    )


def run(arguments: Namespace) -> int:
    import numpy as np

    from posegauge.formats.images.reading import image_bytes, png_bytes
    from posegauge.formats.images.writing import npy_bytes, require_replaceable, write_marked
    from posegauge.imaging.fusion import as_bytes, fuse

    out, suffix = arguments.out, arguments.out.suffix.lower()
    if suffix not in _PICTURES + _FLOATS:
        raise InputError(
            out, "this kind of file cannot be written", f"End the name with one of {', '.join(_PICTURES + _FLOATS)}"
        )
    require_replaceable(*filter(None, (out, arguments.mask)))
    fused = fuse(
        read_exposures(arguments),
        arguments.method,
        arguments.times,
        black_level=arguments.black_level,
        white_level=arguments.white_level,
    )
    image = as_bytes(fused.picture) if suffix in _PICTURES else fused.image
    files = {out: npy_bytes(image) if suffix == ".npy" else image_bytes(image, suffix)}
    if arguments.mask:
        files[arguments.mask] = png_bytes(np.uint8(255) * fused.valid)
    write_marked(files)
    content = (
        "8-bit picture"
        if suffix in _PICTURES
        else f"radiance, 0 to {image.max():.4g} per ms"
        if fused.is_radiance
        else "floats, 0 to 1"
    )
    say(
        f"{out}: {content}",
        f"Black level {fused.used.black:g}, white level {fused.used.white:g}; "
        f"{100 * (1 - fused.valid.mean()):.2f} % of the pixels stay clipped.",
    )
    return 0
