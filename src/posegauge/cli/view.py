"""Draw the outlines of labels (green) and estimates (magenta) over a data set's images."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_bop_dataset, add_out
from posegauge.cli.terminal import say
from posegauge.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results", type=Path, nargs="?", metavar="RESULTS.csv", help="estimates; without it, labels alone"
    )
    add_bop_dataset(parser)
    parser.add_argument(
        "--results-sensor", metavar="NAME", help="the frame that the estimates are in (default: the scored sensor)"
    )
    parser.add_argument("--scene", type=int, nargs="+", metavar="N")
    parser.add_argument("--image", type=int, nargs="+", metavar="N")
    parser.add_argument("--depth", action="store_true", help="draw over the depth image")
    parser.add_argument(
        "--least-score", type=float, default=float("-inf"), metavar="S", help="leave out estimates below it"
    )
    parser.add_argument("--masks", action="store_true", help="write BOP's mask, mask_visib and scene_gt_info instead")
    add_out(parser)


def run(arguments: Namespace) -> int:
    from posegauge.workflows.view import view_dataset

    names = ("results", "split", "sensor", "results_sensor", "scene", "image", "depth", "least_score", "masks")
    files = view_dataset(arguments.dataset, arguments.out, **{name: getattr(arguments, name) for name in names})
    say(f"Wrote {counted(len(files), 'file')} to {arguments.out}")
    return 0
