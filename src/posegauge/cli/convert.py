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
    from posegauge.formats.ipd.conversion import convert_ipd
    from posegauge.formats.output import new_summary, require_room, write_folder

    require_room(arguments.out, [], "convert")
    made = convert_ipd(arguments.dataset, arguments.split, arguments.depth_scale)
    options = {"split": arguments.split, "depth_scale": arguments.depth_scale}
    summary = new_summary(
        "convert", options=options, object_ids=made.object_ids, sensors=made.sensors, notes=made.notes
    )
    write_folder(arguments.out, summary, made.files)
    say(
        f"Wrote {counted(len(made.object_ids), 'part')} and {counted(len(made.sensors), 'sensor')} to {arguments.out}",
        *map(wrapped, made.notes),
    )
    return 0
