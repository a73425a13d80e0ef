"""Check a BOP submission without labels. Exits with 1 if it would be rejected or misread."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_targets
from posegauge.cli.terminal import say, wrapped


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS.csv")
    parser.add_argument(
        "--dataset", type=Path, metavar="DIR", help="for its targets and object ids; no images are needed"
    )
    add_targets(parser)


def run(arguments: Namespace) -> int:
    from posegauge.workflows.check import check_submission

    checked = check_submission(arguments.results, arguments.dataset, targets=arguments.targets, task=arguments.task)
    say(
        f"{arguments.results.name}: {checked.estimates:,} estimates",
        *(wrapped(each.text, f"{each.level:8}{each.name:11}") for each in checked.remarks),
    )
    return int(checked.is_rejected)
