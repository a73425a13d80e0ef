"""Download the Industrial Plenoptic Dataset, which is for non-commercial use only."""

from argparse import ArgumentParser, Namespace

from posegauge.cli.arguments import add_out
from posegauge.cli.terminal import say, wrapped
from posegauge.errors import InputError
from posegauge.wording import some_of

_CAMERAS = ("Photoneo", "Basler-HR", "Basler-LR", "FLIR_polar")
_NOTICE = (
    "Intrinsic's Industrial Plenoptic Dataset (Kalra et al., CVPR 2024) is for non-commercial use only. The native "
    "release is under CC BY-NC-ND 4.0; the BOP release states its terms on its page. posegauge's licence covers neither"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("release", choices=("ipd-bop", "ipd-native"))
    parser.add_argument(
        "--sets", nargs="+", default=["basket_0"], metavar="SET", help="native sets (default: basket_0)"
    )
    parser.add_argument(
        "--cameras", nargs="+", choices=_CAMERAS, default=["Photoneo"], help="native cameras (default: Photoneo)"
    )
    parser.add_argument("--accept-licence", action="store_true", help="agree to the data set's licence")
    parser.add_argument("--url", metavar="URL", help="a mirror to download from")
    add_out(parser)


def run(arguments: Namespace) -> int:
    from posegauge.formats.ipd.releases import BOP_URL, NATIVE_URL, fetch_bop, fetch_native

    if not arguments.accept_licence:
        raise InputError(arguments.release, _NOTICE, "Pass --accept-licence if your use is allowed")
    url = (arguments.url or (BOP_URL if arguments.release == "ipd-bop" else NATIVE_URL)).rstrip("/")
    if not url.startswith(("https://", "http://")):
        raise InputError("--url", f"`{url}` is not a web address", "Start it with https://")
    say(wrapped(_NOTICE + ".", ""))
    if arguments.release == "ipd-bop":
        fetch_bop(arguments.out, url)
    elif lacking := fetch_native(arguments.out, arguments.sets, arguments.cameras, url):
        say(f"No mesh is published for {some_of(lacking)}.")
    say(f"Ready in {arguments.out}")
    return 0
