"""ISO dates and times."""

from collections.abc import Callable, Sequence

import polars as pl

from posegauge.errors import InputError
from posegauge.geometry.poses import Floats

_DATE_AND_TIME = "%Y-%m-%d %H:%M:%S%.f"


def parse_times(cells: Sequence[str], refuse: Callable[[int, str, str], InputError]) -> Floats:
    """Seconds since 1970. Times without an offset are taken as UTC. `refuse(row, cause, remedy)` makes the error."""
    text = pl.Series(cells).str.to_uppercase().str.replace(r"(\d)T", "$1 ").str.replace(",", ".", literal=True)
    text = text.str.replace(r"\s*(Z|UTC)$", "+00:00")
    local = text.str.to_datetime(_DATE_AND_TIME, time_unit="us", strict=False).dt.epoch("us")
    zoned = text.str.to_datetime(_DATE_AND_TIME + "%#z", time_unit="us", strict=False).dt.epoch("us")
    microseconds = zoned.fill_null(local)
    if microseconds.has_nulls():
        remedy = "Give seconds, or times such as 2026-03-01 14:05:09.250 or 2026-03-01T14:05:09.250+01:00"
        raise refuse(microseconds.is_null().arg_true()[0], "this is not a time", remedy)
    has_offset = zoned.is_not_null()
    if has_offset.any() and not has_offset.all():
        row = (has_offset != has_offset[0]).arg_true()[0]
        raise refuse(row, "some times have an offset from UTC and some have none", "Give every time its offset")
    return microseconds.to_numpy() / 1e6
