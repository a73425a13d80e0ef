"""Decode raw polarization mosaics into intensity, angle and degree of linear polarization."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.exposures import add_exposures, numbers, read_exposures
from posegauge.cli.terminal import say
from posegauge.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_exposures(parser, "MOSAIC")
    parser.add_argument(
        "--layout",
        type=numbers,
        default=[90, 45, 135, 0],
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

    from posegauge.formats.cameras.building import fitted_to
    from posegauge.formats.cameras.intrinsics import read_intrinsics
    from posegauge.formats.images.writing import npz_bytes, require_replaceable, write_marked
    from posegauge.imaging.polarization import decode_polarization

    if arguments.out.suffix.lower() != ".npz":
        raise InputError(arguments.out, "the arrays are written as NumPy's npz", "End the name with .npz")
    require_replaceable(arguments.out)
    levels = {"black_level": arguments.black_level, "white_level": arguments.white_level}
    light = decode_polarization(read_exposures(arguments), arguments.times, layout=arguments.layout, **levels)
    if arguments.intrinsics:
        light = light.undistorted(
            fitted_to(read_intrinsics(arguments.intrinsics), light.s0.shape, arguments.intrinsics)
        )
    arrays = {name: getattr(light, name) for name in ("s0", "s1", "s2", "aolp", "dolp", "valid")} | {
        "edges": light.edges()
    }
    files = {arguments.out: npz_bytes(arrays)}
    if arguments.picture:
        from posegauge.report.polarization_picture import polarization_picture

        files[arguments.picture] = polarization_picture(light)
    write_marked(files)
    usual = f"; median DoLP {np.median(light.dolp[light.valid]):.3f}" if light.valid.any() else ""
    say(f"{arguments.out}: {', '.join(arrays)}", f"{100 * light.valid.mean():.1f} % of the pixels are valid{usual}.")
    if light.has_colour_filters:
        say("The sensor has colour filters, so this is the polarization of (R + 2 G + B) / 4, with half the detail.")
    return 0
