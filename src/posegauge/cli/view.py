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
    from posegauge.cli.view_files import mask_files, picture_files
    from posegauge.formats.ledger import separate_run
    from posegauge.formats.output import new_summary, require_room, write_folder

    require_room(arguments.out, [], "view")
    if arguments.masks:
        # Labels are read with their scene_gt_info, which the masks do not depend on, and which a repeat writes anew.
        with separate_run():
            files = mask_files(arguments)
    else:
        files = picture_files(arguments)
    options = {name: getattr(arguments, name) for name in ("split", "sensor", "scene", "image", "depth", "masks")}
    write_folder(arguments.out, new_summary("view", options=options), files)
    say(f"Wrote {counted(len(files), 'file')} to {arguments.out}")
    return 0
