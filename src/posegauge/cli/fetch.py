"""Download the Industrial Plenoptic Dataset, which is for non-commercial use only."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from posegauge.cli.arguments import add_out
from posegauge.cli.terminal import say, wrapped
from posegauge.model.choices import Release, ReleasedCamera
from posegauge.wording import some_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("release", choices=get_args(Release))
    parser.add_argument(
        "--sets", nargs="+", default=["basket_0"], metavar="SET", help="native sets (default: basket_0)"
    )
    parser.add_argument(
        "--cameras",
        nargs="+",
        choices=get_args(ReleasedCamera),
        default=["Photoneo"],
        help="native cameras (default: Photoneo)",
    )
    parser.add_argument("--accept-licence", action="store_true", help="agree to the data set's licence")
    parser.add_argument("--url", metavar="URL", help="a mirror to download from")
    add_out(parser)


def run(arguments: Namespace) -> int:
    from posegauge.workflows.fetch import fetch_dataset

    names = ("release", "out", "accept_licence", "sets", "cameras", "url")
    options = {name: getattr(arguments, name) for name in names}
    if lacking := fetch_dataset(on_start=lambda text: say(wrapped(text, "")), **options):
        say(f"No mesh is published for {some_of(lacking)}.")
    say(f"Ready in {arguments.out}")
    return 0
