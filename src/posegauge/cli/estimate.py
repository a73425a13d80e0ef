"""Find parts and their poses in a data set's images, from CAD alone."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_cues, add_part_options, names, positive


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dataset", type=Path, required=True, metavar="DIR",
        help="a BOP or native IPD set; with --calibration, a folder of images for each camera",
    )  # fmt: skip
    parser.add_argument("--split", metavar="NAME", help="default: test, or the only one")
    add_cues(parser)
    parser.add_argument("--objects", type=names, metavar="1,2", help="ids or names of the parts; default: all")
    parser.add_argument("--parts", type=Path, metavar="DIR", help="the meshes; default: the data set's")
    parser.add_argument("--calibration", type=Path, metavar="DIR", help="what `posegauge calibrate` wrote")
    parser.add_argument("--depth-scale", type=positive, metavar="MM", help="per unit of depth, outside BOP")
    parser.add_argument(
        "--least-confidence", type=positive, metavar="SCORE", help="leave out poses below it; default: 0.4"
    )
    parser.add_argument("--model", type=Path, metavar="DIR", help="what `posegauge train` wrote; default: no training")
    parser.add_argument("--no-refine", action="store_true", help="keep the initial poses")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    add_part_options(parser)


def run(arguments: Namespace) -> int:
    from posegauge.cli.estimate_steps import estimate_to_file

    estimate_to_file(arguments)
    return 0
