"""The `budget` block of a summary, as docs/budget.md describes it."""

from enum import StrEnum
from typing import TypedDict


class Source(StrEnum):
    HAND_EYE = "hand_eye"
    SCALE = "scale"
    WARP = "warp"
    ROBOT = "robot"
    DRIFT = "drift"


SOURCE_NAMES = {
    Source.HAND_EYE: "the hand-eye transform",
    Source.SCALE: "the range scale",
    Source.WARP: "a warp of the camera's field",
    Source.ROBOT: "the robot",
    Source.DRIFT: "drift",
}


class SourceShare(TypedDict):
    removes_mm: float
    is_named: bool
    is_upper_bound: bool
    looks_like: list[str]


class Forecast(TypedDict):
    mvd_mm: float
    mvd_mm_interval: list[float]
    within_tolerance: float | None
    within_tolerance_interval: list[float] | None


class Remedy(Forecast):
    """The forecast is for this remedy together with those before it."""

    source: str
    action: str


class ErrorBudget(TypedDict):
    hand_eye: SourceShare
    scale: SourceShare
    warp: SourceShare
    robot: SourceShare
    drift: SourceShare
    remaining_mm: float | None
    remaining_add_mm: float | None
    refitted_mm: float | None
    refitted_add_mm: float | None
    shared_mm: float | None
    part_bias_mm: float | None
    remedies: list[Remedy]
    corrected: Forecast | None
    notes: list[str]
