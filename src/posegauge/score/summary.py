"""The figures in a score's summary.json; see docs/results.md."""

from typing import TypedDict

from posegauge.model.choices import Task
from posegauge.model.finding import FindingData
from posegauge.model.summaries import Heading


class ScoreFigures(TypedDict):
    """Scores are shares from 0 to 1, but for the seconds per image. An interval is None for a single trial."""

    instances: int
    scores: dict[str, float | None]
    intervals: dict[str, list[float] | None]


class Loss(TypedDict):
    """A cause's mean count over the thresholds, and what the score would gain were it alone put right."""

    count: float
    cost: float


class Breakdown(ScoreFigures):
    """`slices` are by `visibility` and `sensor`, and `failures` by score and then by cause."""

    parts: dict[str, ScoreFigures]
    slices: dict[str, dict[str, ScoreFigures]]
    failures: dict[str, dict[str, Loss]]


class ScoreOptions(TypedDict):
    """`targets` is the name of their file."""

    task: Task
    dataset: str
    split: str
    sensor: str
    targets: str


class ScoreSummary(Heading[ScoreOptions], Breakdown):
    images: int
    resampled_by: str
    dropped: dict[str, int]
    findings: list[FindingData]
