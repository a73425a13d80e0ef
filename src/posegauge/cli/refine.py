"""Improve the poses of a BOP result file against a data set's images."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from posegauge.cli.arguments import add_cues
from posegauge.cli.terminal import say
from posegauge.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS.csv", help="the starts, in the first sensor's frame")
    parser.add_argument("--dataset", type=Path, required=True, metavar="DIR", help="the folder that holds the splits")
    parser.add_argument("--split", metavar="NAME", help="default: from the result file's name")
    add_cues(parser)
    parser.add_argument("--search-mm", type=float, default=5.0, metavar="MM", help="how far off starts are; default: 5")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")


def run(arguments: Namespace) -> int:
    from posegauge.formats.output.estimate_files import details_file
    from posegauge.workflows.refine import refine_dataset

    options = {name: getattr(arguments, name) for name in ("split", "sensors", "use", "fusion", "search_mm")}
    done = refine_dataset(arguments.results, arguments.dataset, arguments.out, **options)
    say(f"Wrote {counted(len(done.poses), 'pose')} to {arguments.out} and covariances to {details_file(arguments.out)}")
    for reason, count in Counter(each.reason for each in done.refined if each.reason).items():
        say(f"Score 0 for {counted(count, 'pose')}: {reason}.")
    if done.left_out:
        say(f"Left out {counted(done.left_out, 'pose')} whose images are not on the disk.")
    return 0
