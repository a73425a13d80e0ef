"""Improve the poses of a BOP result file against a data set's images."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    def names(text: str) -> list[str]:
        return list(dict.fromkeys(name.strip() for name in text.split(",")))

    parser.add_argument("results", type=Path, metavar="RESULTS.csv", help="the starts, in the first sensor's frame")
    parser.add_argument("--dataset", type=Path, required=True, metavar="DIR", help="the folder that holds the splits")
    parser.add_argument("--split", metavar="NAME", help="default: from the result file's name")
    parser.add_argument("--sensors", type=names, metavar="A,B", help="default: the one that BOP scores, then the rest")
    parser.add_argument(
        "--use", type=names, default="edges,depth,polarization", metavar="A,B", help="default: %(default)s"
    )
    parser.add_argument("--search-mm", type=float, default=5.0, metavar="MM", help="how far off starts are; default: 5")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")


def run(arguments: Namespace) -> int:
    from posegauge.cli.refine_steps import refine_file

    refine_file(arguments)
    return 0
