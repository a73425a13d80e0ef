"""The figures of a comparison, and how they add up."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NotRequired, TypedDict

from posegauge.model.choices import Task
from posegauge.model.result import Basis
from posegauge.model.summaries import Figures, RunVerdict


class Change(StrEnum):
    NONE = "no detectable difference"
    BETTER = "better"
    WORSE = "worse"
    MIXED = "mixed"
    CHANGED = "changed"
    """The reference differs, so the errors cannot be ranked."""


class Difference(TypedDict):
    baseline: float | None
    value: float | None
    difference: float | None
    interval: list[float] | None
    outcome: Change


class Comparison(TypedDict):
    """Of one run with the baseline."""

    outcome: Change
    is_paired: bool
    frames: int
    notes: list[str]
    moved_mm: NotRequired[dict[str, float]]
    overall: dict[str, Difference]
    parts: dict[str, dict[str, Difference]]


class ComparedRun(TypedDict):
    basis: Basis
    frames: int
    verdict: RunVerdict
    overall: Figures
    recall_curve: dict[str, list[float]]


class ComparisonOptions(TypedDict, total=False):
    """Scores have a `task`, and evaluations the rest. There is no one tolerance under a spec."""

    tolerance_mm: float | None
    margin_mm: float
    task: Task


class Comparisons(TypedDict):
    options: ComparisonOptions
    baseline: str
    labels: dict[str, str]
    simulated: bool
    regression: bool
    comparisons: dict[str, Comparison]
    error: NotRequired[str]
    runs: NotRequired[dict[str, ComparedRun]]
    inputs: NotRequired[dict[str, str]]


def overall_outcome(groups: Iterable[Mapping[str, Difference]]) -> Change:
    outcomes = {figure["outcome"] for group in groups for figure in group.values()} - {Change.NONE}
    if Change.CHANGED in outcomes:
        return Change.CHANGED
    return Change.MIXED if len(outcomes) > 1 else next(iter(outcomes), Change.NONE)


def is_regression(comparisons: Mapping[str, Comparison]) -> bool:
    return any(each["outcome"] not in (Change.NONE, Change.BETTER) for each in comparisons.values())
