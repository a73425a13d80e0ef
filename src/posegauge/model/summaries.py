"""The blocks of a summary.json, as docs/results.md describes them. Intervals hold at 95 %."""

from collections.abc import Sequence
from typing import Generic, NotRequired, TypedDict, TypeVar

from posegauge.model.budget import ErrorBudget
from posegauge.model.choices import PoseFrame
from posegauge.model.finding import FindingData
from posegauge.model.image_figures import ImageFigures
from posegauge.model.result import RESULT_FORMAT, Basis, Outcome
from posegauge.model.tolerances import GaugeFigures, ToleranceFigures
from posegauge.version import __version__

Interval = list[float | None] | None
Matrix = list[list[float]]
Settings = TypeVar("Settings")


class Heading(TypedDict, Generic[Settings]):
    """What every summary starts with. `inputs` and `files` hold hashes by name; a workflow and saving add them."""

    format: int
    kind: str
    version: str
    options: Settings
    inputs: NotRequired[dict[str, str]]
    files: NotRequired[dict[str, str]]
    simulated: NotRequired[bool]


def heading(kind: str, options: Settings) -> Heading[Settings]:
    return {"format": RESULT_FORMAT, "kind": kind, "version": __version__, "options": options}


class GroupDescription(TypedDict):
    description: str
    order: int | None
    continuous_axes: Matrix
    point_mm: list[float]
    deviation_mm: float | None
    is_exact: bool | None
    declaration: str


class NearDescription(TypedDict):
    description: str
    order: int | None
    axis: list[float]
    deviation_mm: float


class SymmetryDescription(GroupDescription):
    """`exact` and `loosest` are None where they repeat an earlier group."""

    source: str
    exact: GroupDescription | None
    loosest: GroupDescription | None
    near: list[NearDescription]


class PartDescription(TypedDict):
    has_mesh: bool
    diameter_mm: float | None
    extents_mm: list[float] | None
    symmetry: SymmetryDescription


class VerdictEvidence(TypedDict):
    tolerance_mm: float | None
    """None under a spec."""
    required_recall: float
    confidence: float
    test: str
    pairs: int
    failures: int
    trials: int
    share: float | None


class Verdict(VerdictEvidence):
    outcome: Outcome
    lower_bound: float
    upper_bound: float
    frames_needed: int | None
    frames_needed_at_this_rate: int | None
    obstacles: list[str]
    reasons: list[str]


class RunVerdict(Verdict):
    weakest_part: str | None


class LimitData(TypedDict):
    effect: str
    text: str
    parts: Sequence[str]


class ScopedVerdict(RunVerdict):
    limits: list[LimitData]
    blind_spots: list[str]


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


class JudgedFigures(Figures):
    verdict: Verdict


class Acceptance(TypedDict):
    tolerances: list[ToleranceFigures]
    gauge: list[GaugeFigures]


class PartFigures(JudgedFigures, PartDescription, Acceptance):
    pass


class _RunOverview(TypedDict):
    basis: Basis
    is_lower_bound: bool
    frames: int
    overall: Figures


class RunFigures(_RunOverview):
    parts: dict[str, Figures]


class CorrectionTerm(TypedDict):
    value: float
    margin: float
    significant: bool


class FitDetails(TypedDict, total=False):
    """What the robot's motion says of the camera's frame. A summary has None for what was not fitted."""

    correction: dict[str, CorrectionTerm] | None
    net_shift_mm: list[float] | None
    revealed: dict[str, float] | None
    fitted_hand_eye: Matrix | None
    anchored_instances: int
    images: ImageFigures


class InstanceReference(TypedDict):
    carrier_from_part: Matrix
    covariance: Matrix


class PartReferences(TypedDict):
    centre_mm: list[float]
    radius_mm: float
    symmetry: dict[str, Sequence[object]]
    instances: dict[str, InstanceReference]


class SpecData(TypedDict):
    parts: dict[str, object]
    recall: float | None
    record: dict[str, str]
    signatures: Sequence[str]
    source: str
    sha256: str | None


class RequirementData(TypedDict):
    tolerance_mm: float
    recall: float
    spec: NotRequired[SpecData | None]


class RunOptions(TypedDict):
    """The `Options` that a reader of results needs. The others follow, and then how the files were read."""

    requirement: RequirementData
    camera_on_robot: bool
    expect: dict[str, int]
    estimates_in: NotRequired[PoseFrame | None]


class EvaluationSummary(Heading[RunOptions], _RunOverview, FitDetails):
    read_as: dict[str, str]
    verdict: ScopedVerdict
    parts: dict[str, PartFigures]
    slices: dict[str, dict[str, Figures]]
    recall_curve: dict[str, list[float]]
    axes: dict[str, dict[str, float | None]]
    given_hand_eye: Matrix | None
    references: dict[str, PartReferences] | None
    budget: ErrorBudget | None
    beside: RunFigures | None
    findings: list[FindingData]


class CameraFigures(TypedDict):
    width: int
    height: int
    camera_matrix: Matrix
    distortion: list[float]
    distortion_model: NotRequired[str]
    camera_from_first_mm: Matrix
    margins: dict[str, float]
    views: int
    reprojection_px: float
    outlier_views: list[str]


class FrameResidual(TypedDict):
    frame: str
    residual_mm: float
    held_out_mm: float
    is_outlier: bool


class HandEyeFigures(TypedDict):
    matrix: Matrix
    target: Matrix
    margins: dict[str, float]
    robot_error_mm: float
    residual_mm: float
    held_out_mm: float
    worst_held_out_mm: float
    outlier_frames: list[str]
    frames: list[FrameResidual]


class Calibration(TypedDict):
    """`hand_eye` is None without a robot log. Its `matrix` is the transform that `transform` names, in millimetres."""

    options: dict[str, object]
    inputs: dict[str, str]
    transform: str
    cameras: dict[str, CameraFigures]
    hand_eye: HandEyeFigures | None
    read_as: NotRequired[dict[str, str]]
    handed_back: NotRequired[list[str]]
    """The files that hold the calibration in the forms of the robot and of ROS."""
    findings: list[FindingData]
