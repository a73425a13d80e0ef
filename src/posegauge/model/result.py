"""What a computation leaves behind. Reports and comparisons need nothing else."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

if TYPE_CHECKING:
    import polars as pl

    from posegauge.model.cell_correction import CellCorrection

RESULT_FORMAT = 2

Summary = TypeVar("Summary", default=Any, covariant=True)
"""`EvaluationSummary`, `ScoreSummary` or a study's. A result that was loaded may hold any of them."""


class Grasp(StrEnum):
    """Where the robot's grasps come from, which decides whether a bias fixed in the part matters."""

    CAD = "cad"
    TAUGHT = "taught"
    """Taught through this vision system, so that such a bias cancels."""


class Basis(StrEnum):
    """What the estimates were measured against."""

    LABELS = "labels"
    IMAGES = "images"
    ROBOT = "robot"
    ROBOT_FITTED = "robot-fitted"
    CARRIER = "carrier"


class Status(StrEnum):
    """What became of an expected (instance, frame) pair, or of an estimate that has none."""

    CORRECT = "correct"
    WRONG = "wrong"
    MISSED = "missed"
    UNJUDGED = "unjudged"
    DUPLICATE = "duplicate"
    FALSE_POSITIVE = "false_positive"


class Unsure(StrEnum):
    """Why a run cannot tell whether a pose is within tolerance. It then counts neither for a pass nor for a fail."""

    REFERENCE = "reference"
    SYMMETRY = "symmetry"
    TIE = "tie"
    COUNT = "count"
    SURPLUS = "surplus"
    ABSENT_PART = "absent_part"
    UNJUDGED = "unjudged"


class Outcome(StrEnum):
    """From the worst to the best."""

    FAIL = "fail"
    UNDECIDED = "undecided"
    CONSISTENT = "consistent"
    PASS = "pass"


LIMIT_USED = "limit_used"
"""Under a spec, the column with the largest share of any of its limits that a pose uses."""

REFERENCE_NOISE = "reference_noise_mm"
"""Against the run's images, the column with the root mean square of the reference's random error."""

EXPECTED = [Status.CORRECT.value, Status.WRONG.value, Status.MISSED.value, Status.UNJUDGED.value]


@dataclass(frozen=True, eq=False)
class Result(Generic[Summary]):
    """`summary` is the content of summary.json and `errors` that of errors.parquet; see docs/results.md."""

    summary: Summary
    errors: pl.DataFrame
    correction: CellCorrection | None = None
    """What an evaluation's budget can correct. It is saved as a file of its own, and not loaded with the result."""
