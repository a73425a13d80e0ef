"""The cells of a study's grid, and its summary as docs/study.md describes it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple, TypedDict

from posegauge.model.result import Outcome


class GridCell(NamedTuple):
    """One value on each axis of the grid."""

    cameras: str
    lighting: str
    fusion: str
    estimator: str
    refinement: str


class CellFigures(TypedDict):
    """What the summary adds to a cell that did not fail."""

    basis: str
    is_lower_bound: bool
    verdict: Mapping[str, Any]
    overall: Mapping[str, Any]
    parts: Mapping[str, Mapping[str, Any]]
    findings: list[str]
    cycle_seconds: float | None


class Unusable(StrEnum):
    """A rig's outcome where its accuracy has no say."""

    TOO_SLOW = "too slow"
    NOT_RUN = "not run"


class RigFigures(TypedDict):
    """A rig stands for the cells that differ only in their lighting."""

    cameras: str
    fusion: str
    estimator: str
    refinement: str
    price: float | None
    outcome: Outcome | Unusable
    obstacles: list[str]
    cycle_seconds: float | None
    share: float | None
    lower_bound: float | None
    upper_bound: float | None
    worst_lighting: str | None
    frames_needed: int | None


class Choice(TypedDict):
    outcome: Outcome
    rig: RigFigures | None
    headline: str
    notes: list[str]
