"""Convert a native IPD set to BOP's multi-sensor layout."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_out, positive
from posegauge.cli.terminal import say, wrapped
from posegauge.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="ROOT/SET")
    parser.add_argument("--split", default="test", metavar="NAME", help="default: test")
    parser.add_argument("--depth-scale", type=positive, metavar="MM", help="millimetres per unit of the depth images")
    add_out(parser)


def run(arguments: Namespace) -> int:
    from posegauge.workflows.convert import convert_dataset

    made = convert_dataset(arguments.dataset, arguments.out, split=arguments.split, depth_scale=arguments.depth_scale)
    say(
        f"Wrote {counted(len(made.object_ids), 'part')} and {counted(len(made.sensors), 'sensor')} to {arguments.out}",
        *map(wrapped, made.notes),
    )
    return 0
