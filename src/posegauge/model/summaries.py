"""The blocks of a summary.json, as docs/results.md describes them. Intervals hold at 95 %."""

from typing import Any, NotRequired, TypedDict

from posegauge.model.result import Basis, Outcome

Interval = list[float | None] | None


class Evidence(TypedDict):
    tolerance_mm: float
    required_recall: float
    confidence: float
    test: str
    pairs: int
    failures: int
    trials: int
    share: float | None


class Verdict(Evidence):
    outcome: Outcome
    lower_bound: float
    upper_bound: float
    frames_needed: int | None
    frames_needed_at_this_rate: int | None
    obstacles: list[str]
    reasons: list[str]


class RunVerdict(Verdict):
    weakest_part: str | None


class Distance(TypedDict):
    count: int
    mean: float | None
    mean_interval: Interval


class Distribution(Distance):
    median: float | None
    median_interval: Interval
    p99: float | None
    p99_interval: Interval


class Figures(TypedDict):
    """Of one part, one slice or the whole run."""

    instances: int
    pairs: int
    estimates: int
    counts: dict[str, int]
    mvd_mm: Distribution
    all_mvd_mm: Distribution
    add_mm: Distance
    paper_mvd_mm: Distance
    scatter_mm: Distance
    translation_mm: Distance
    rotation_deg: Distance
    recall: float | None
    recall_interval: Interval
    precision: float | None
    precision_interval: Interval
    within_tolerance: float | None
    within_tolerance_interval: Interval


class RunFigures(TypedDict):
    basis: Basis
    is_lower_bound: bool
    frames: int
    overall: Figures
    parts: dict[str, Figures]


class Calibration(TypedDict):
    """`hand_eye` is None without a robot log. Its `matrix` is the transform that `transform` names, in millimetres."""

    options: dict[str, Any]
    inputs: dict[str, str]
    transform: str
    cameras: dict[str, Any]
    hand_eye: dict[str, Any] | None
    read_as: NotRequired[dict[str, str]]
    findings: list[dict[str, Any]]
