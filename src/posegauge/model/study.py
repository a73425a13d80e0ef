"""The cells of a study's grid, and its summary as docs/study.md describes it."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, TypedDict

from posegauge.model.outcomes import Change, Comparison, Difference
from posegauge.model.result import Grasp, Outcome
from posegauge.model.summaries import Figures, Heading, JudgedFigures, RunVerdict


class GridCell(NamedTuple):
    """One value on each axis of the grid."""

    cameras: str
    lighting: str
    fusion: str
    estimator: str
    refinement: str


class CellFigures(TypedDict, total=False):
    """What the summary adds to a cell that did not fail."""

    basis: str
    is_lower_bound: bool
    verdict: RunVerdict
    overall: Figures
    parts: dict[str, JudgedFigures]
    findings: list[str]
    cycle_seconds: float | None


class CellSummary(CellFigures):
    cameras: str
    lighting: str
    fusion: str
    estimator: str
    refinement: str
    frames: int
    failure: str | None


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


class RigChoice(TypedDict):
    outcome: Outcome
    rig: RigFigures | None
    headline: str
    notes: list[str]


class CellDifference(Comparison):
    """`cell` and `baseline` are positions among the cells, which differ on the `axis` alone."""

    axis: str
    cell: int
    baseline: int
    is_same_work: bool


class AxisEffect(TypedDict):
    """A `value` of an axis against the `baseline`, over the rest of the grid. A figure within its noise is None."""

    axis: str
    value: str
    baseline: str
    share: Difference | None
    error_mm: Difference | None
    text: str


class Sureness(StrEnum):
    """Whether the leading rig stays first under other sensor values. The worst comes first."""

    CHANGES = "changes"
    OPEN = "undecided"
    HOLDS = "holds"


class VariedRig(TypedDict):
    """`rig` is a position among the rigs. `share` is its share within tolerance in the study, plus the `change`."""

    rig: int
    share: float
    change: float
    outcome: Change
    error_change_mm: float | None


class Variation(TypedDict):
    """`cameras` and `depth` are factors on the study's flaws.

    `is_met` says whether a rig meets the requirement. It is None unless the leader met it, or a failed rig reaches it.
    """

    name: str
    cameras: float
    depth: float
    rigs: list[VariedRig]
    winner: int | None
    is_met: bool | None
    outcome: Sureness


class Sensitivity(TypedDict):
    outcome: Sureness
    headline: str
    leader: int
    frames: int
    variations: list[Variation]


class StudySlice(TypedDict):
    cell: int
    material: str
    geometry: str
    parts: list[str]
    figures: Figures


class FailurePicture(TypedDict):
    frame: str
    status: str
    mvd_mm: float | None
    png: str


class HardPart(TypedDict):
    part: str
    within_tolerance: float
    cell: dict[str, str]
    within_tolerance_there: float
    measures: dict[str, float]
    causes: list[str]
    pictures: list[FailurePicture]


class MethodFigures(TypedDict):
    distance_mm: float
    offset_mm: float
    spearman: float | None
    kendall: float | None
    mean_mvd_mm: list[float]


class Validation(TypedDict):
    cells: list[int]
    true_mean_mvd_mm: list[float]
    methods: dict[str, MethodFigures]
    part_bias_mm: float
    distance_without_part_bias_mm: float


class ConvergenceRow(TypedDict):
    """Means over the runs. Each also has its 95 % margin, under its key with `_margin` added."""

    views: str
    frames: int
    runs: int
    true_mm: float
    mean_pose_error_mm: float
    ours_offset_mm: float
    paper_offset_mm: float
    ours_distance_mm: float
    paper_distance_mm: float


class StudyRequirement(TypedDict):
    """The file's table of that name. There is no one tolerance under a spec."""

    tolerance_mm: float | None
    recall: float
    spec: str | None
    cycle_seconds: float | None
    grasp: Grasp
    fixed_sample: bool


class StudyFigures(TypedDict, total=False):
    """A study of convergence has `simulated` and `convergence`, and a grid has all but `convergence`."""

    simulated: bool
    convergence: list[ConvergenceRow]
    renderer: str | None
    requirement: StudyRequirement
    currency: str
    choice: RigChoice
    sensitivity: Sensitivity | None
    effects: list[AxisEffect]
    rigs: list[RigFigures]
    cells: list[CellSummary]
    differences: list[CellDifference]
    slices: list[StudySlice]
    hardest: list[HardPart]
    validation: dict[str, Validation]


class StudySummary(Heading[Mapping[str, object]], StudyFigures):
    """Its `options` are the study's file, as it was read."""

    title: str


def cell_of(rig: RigFigures) -> GridCell:
    """In its worst light."""
    return GridCell(rig["cameras"], rig["worst_lighting"] or "", rig["fusion"], rig["estimator"], rig["refinement"])


def rig_names(rigs: Sequence[RigFigures]) -> list[str]:
    """The cameras, and whatever else differs among the rigs."""
    axes = [axis for axis in ("fusion", "estimator", "refinement") if len({rig.get(axis) for rig in rigs}) > 1]
    settings = (", ".join(f"{axis} {rig.get(axis)}" for axis in axes) for rig in rigs)
    return [f"{rig['cameras']} ({own})" if own else rig["cameras"] for rig, own in zip(rigs, settings, strict=True)]


def values_on(axes: Sequence[str], cell: Mapping[str, object]) -> list[str]:
    return [str(cell[axis]) for axis in axes]


def varied_axes(cells: Sequence[CellSummary]) -> list[str]:
    return [axis for axis in GridCell._fields if len({cell.get(axis) for cell in cells}) > 1]
