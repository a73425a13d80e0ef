"""What bop_toolkit's own reader (commit cea62d6) refuses in a result file that ours can read."""

from pathlib import Path

import polars as pl

from posegauge import limits
from posegauge.formats.bop.results import HEADER, parse_result_name
from posegauge.formats.files import read_bytes

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_IDS = r"^(?:\s*[-+]?\d+\s*,){3}"
_ROW = (
    rf"{_IDS}\s*{_NUMBER}\s*,\s*(?:{_NUMBER}\s+){{8}}{_NUMBER}\s*,\s*(?:{_NUMBER}\s+){{2}}{_NUMBER}\s*,\s*{_NUMBER}\s*$"
)


def is_toolkit_name(path: Path) -> bool:
    """The toolkit reads a name only up to its first dot."""
    named = parse_result_name(path)
    return named is not None and "." not in named.method


def toolkit_objection(path: Path) -> str | None:
    """The first thing that the toolkit would stop at, with its line."""
    try:
        text = read_bytes(path, limits.TABLE_BYTES).decode("utf-8")
    except UnicodeDecodeError:
        return "It is compressed, or not UTF-8 text."
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    is_bad = ~pl.Series(lines).str.contains(_ROW)
    is_bad[0] = is_bad[0] and HEADER not in lines[0]
    if not is_bad.any():
        return None
    row = is_bad.arg_true()[0]
    return f"Line {row + 1} {_fault(lines[row], is_first=row == 0)}."


def _fault(line: str, *, is_first: bool) -> str:
    if not line.strip():
        return "is blank"
    if "scene_id" in line.lower():
        return f"must be exactly {HEADER}" if is_first else "repeats the header"
    if line.startswith("\ufeff"):
        return "begins with a byte-order mark"
    if any(mark in line for mark in "[(\"'"):
        return "has brackets or quotes; R and t must be bare numbers with spaces between them"
    if line.count(",") != HEADER.count(","):
        return f"must have the seven cells {HEADER}, with commas between them and -1 for an unknown time"
    if not pl.Series([line]).str.contains(_IDS)[0]:
        return "has an id that is not written as a whole number, such as 1.0 for 1"
    return "must have nine numbers in R and three in t, with spaces between them"
