"""Improve the poses of a BOP result file against a data set's images."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_cues


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS.csv", help="the starts, in the first sensor's frame")
    parser.add_argument("--dataset", type=Path, required=True, metavar="DIR", help="the folder that holds the splits")
    parser.add_argument("--split", metavar="NAME", help="default: from the result file's name")
    add_cues(parser)
    parser.add_argument("--search-mm", type=float, default=5.0, metavar="MM", help="how far off starts are; default: 5")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")


def run(arguments: Namespace) -> int:
    from posegauge.cli.refine_steps import refine_file

    refine_file(arguments)
    return 0
