"""What a computation leaves behind. Reports and comparisons need nothing else."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

RESULT_FORMAT = 1


class Status(StrEnum):
    """What became of an expected (instance, frame) pair, or of an estimate that has none."""

    CORRECT = "correct"
    WRONG = "wrong"
    MISSED = "missed"
    UNJUDGED = "unjudged"
    DUPLICATE = "duplicate"
    FALSE_POSITIVE = "false_positive"


EXPECTED = [Status.CORRECT.value, Status.WRONG.value, Status.MISSED.value, Status.UNJUDGED.value]


@dataclass(frozen=True, eq=False)
class Result:
    """`summary` is the content of summary.json and `errors` that of errors.parquet; see docs/results.md."""

    summary: dict[str, Any]
    errors: pl.DataFrame
