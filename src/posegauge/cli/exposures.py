"""The options that `fuse` and `polar` share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def add_exposures(parser: ArgumentParser, name: str) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar=name, help="8, 12 or 16 bits, or float")
    parser.add_argument("--times", type=numbers, metavar="MS,...", help="the exposure times, in the images' order")
    parser.add_argument("--black-level", type=float, default=0.0, metavar="LEVEL", help="default: 0")
    parser.add_argument(
        "--white-level", type=float, metavar="LEVEL", help="default: the top of the bit depth; 1 for floats"
    )


def numbers(text: str) -> list[float]:
    try:
        return [float(cell) for cell in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"`{text}` is not a list of numbers with commas between them") from None
