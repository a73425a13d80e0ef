"""Decode raw polarization mosaics into intensity, angle and degree of linear polarization."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.exposures import add_exposures, numbers
from posegauge.cli.terminal import say
from posegauge.imaging.choices import SONY_LAYOUT


def add_arguments(parser: ArgumentParser) -> None:
    add_exposures(parser, "MOSAIC")
    parser.add_argument(
        "--layout",
        type=numbers,
        default=SONY_LAYOUT,
        metavar="A,B,C,D",
        help="the first cell's angles, row by row (default: 90,45,135,0)",
    )
    parser.add_argument(
        "--intrinsics", metavar="FILE", help="undistort afterwards: a file, or fx,fy,cx,cy,k1,k2,p1,p2,k3"
    )
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="also draw intensity, angle, degree and edges")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.npz")


def run(arguments: Namespace) -> int:
    import numpy as np

    from posegauge.workflows.exposures import POLAR_ARRAYS, polar_files

    names = ("layout", "black_level", "white_level", "intrinsics", "picture")
    options = {name: getattr(arguments, name) for name in names}
    light = polar_files(arguments.images, arguments.out, times_ms=arguments.times, **options)
    usual = f"; median DoLP {np.median(light.dolp[light.valid]):.3f}" if light.valid.any() else ""
    say(f"{arguments.out}: {', '.join(POLAR_ARRAYS)}")
    say(f"{100 * light.valid.mean():.1f} % of the pixels are valid{usual}.")
    if light.has_colour_filters:
        say("The sensor has colour filters, so this is the polarization of (R + 2 G + B) / 4, with half the detail.")
    return 0
