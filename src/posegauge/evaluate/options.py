"""What the user asks of an evaluation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import cast, get_args

from posegauge import limits
from posegauge.errors import InputError
from posegauge.model.choices import PoseFrame, require_among
from posegauge.model.poses import plain_name
from posegauge.model.result import Grasp
from posegauge.model.spec import EVERY_PART, Limits, Spec
from posegauge.model.summaries import RunOptions
from posegauge.parameters import parameter


@dataclass(frozen=True)
class Requirement:
    """For every part, at least the share `recall` of its (instance, frame) pairs has an MVD within `tolerance_mm`.

    A `spec` sets each part's own limits in place of that, and may set the share. `tolerance_mm` then becomes its
    widest length, which only says how near an estimate must be to belong to an instance.
    """

    tolerance_mm: float = 3.0
    recall: float = 0.99
    spec: Spec | None = None

    @classmethod
    def stated(cls, tolerance_mm: float | None, recall: float | None, spec: Spec | None) -> "Requirement":
        """From what a user has stated, which is None for the rest. What contradicts the spec is refused."""
        _require_agreement(spec, tolerance_mm, recall)
        return cls(
            cls.tolerance_mm if tolerance_mm is None or spec else tolerance_mm,
            cls.recall if recall is None else recall,
            spec,
        )

    @property
    def mvd_mm(self) -> float | None:
        """The one limit for all parts, unless there is a spec."""
        return None if self.spec else self.tolerance_mm

    def limits_of(self, part: str) -> Sequence[Limits]:
        return self.spec.of(part) if self.spec else (Limits(mvd_mm=self.tolerance_mm),)

    def __post_init__(self) -> None:
        if self.spec is not None:
            widest = max(self.spec.lengths_mm, default=Requirement.tolerance_mm)
            tolerance = None if self.tolerance_mm in (Requirement.tolerance_mm, widest) else self.tolerance_mm
            _require_agreement(self.spec, tolerance, None if self.recall == Requirement.recall else self.recall)
            vars(self).update(tolerance_mm=widest, recall=self.spec.recall or self.recall)
        if not 0 < self.tolerance_mm < limits.COORDINATE_MM:
            cause = f"{self.tolerance_mm} is not a length"
            raise InputError(parameter("tolerance_mm"), cause, "Give millimetres above 0")
        if not 0 < self.recall < 1:
            cause = f"{self.recall:g} is not a share that a finite run can prove"
            raise InputError(parameter("recall"), cause, "Give a number between 0 and 1, such as 0.99")


def _require_agreement(spec: Spec | None, tolerance_mm: float | None, recall: float | None) -> None:
    if spec is None:
        return
    if tolerance_mm is not None and tolerance_mm not in (each.mvd_mm for each in spec.of(EVERY_PART)):
        remedy = 'Leave it out, or state it there as `mvd_mm`, under a part or under [parts."*"]'
        raise InputError(parameter("tolerance_mm"), f"the limits are those of {spec.source}", remedy)
    if recall is not None and spec.recall not in (None, recall):
        cause = f"it is {recall:g}, and {spec.source} says {spec.recall:g}"
        raise InputError(parameter("recall"), cause, "Leave one of them out")


@dataclass(frozen=True)
class Options:
    """How a run is read and judged. `by` names columns to slice by; `diagnose` refuses files that seem misread."""

    requirement: Requirement = field(default_factory=Requirement)
    camera_on_robot: bool = False
    expect: Mapping[str, int] = field(default_factory=dict)
    """How many instances of each part there are."""
    by: Sequence[str] = ()
    frame_offset: int = 0
    """The estimates' frame f goes with the robot's frame f + offset."""
    clock_offset_s: float | None = None
    """Added to the estimates' times. None fits it."""
    diagnose: bool = True
    grasp: Grasp | str = Grasp.CAD
    fixed_sample: bool = False
    """The number of frames was fixed beforehand, and none will be added, so the classical test applies."""
    estimates_in: PoseFrame | None = None
    """The frame of the estimates and the labels. None is the camera's, unless a bag names the robot's base."""

    @property
    def is_in_base(self) -> bool:
        return self.estimates_in == "base"

    def as_data(self) -> RunOptions:
        return cast(RunOptions, asdict(self) | {"by": list(self.by), "grasp": str(self.grasp)})

    def __post_init__(self) -> None:
        if self.grasp not in list(Grasp):
            raise InputError(parameter("grasp"), f"`{self.grasp}` is unknown", f"Choose {' or '.join(Grasp)}")
        require_among("estimates_in", self.estimates_in, get_args(PoseFrame))
        vars(self)["expect"] = {plain_name(part): count for part, count in dict(self.expect).items()}
        vars(self)["by"] = tuple(dict.fromkeys(self.by))
        for part, count in self.expect.items():
            if not 0 <= count <= limits.ESTIMATES_PER_FRAME:
                remedy = f"Give a count from 0 to {limits.ESTIMATES_PER_FRAME}"
                raise InputError(parameter("expect"), f"{part}={count} is not a possible count", remedy)
        if self.clock_offset_s is not None and not math.isfinite(self.clock_offset_s):
            raise InputError(parameter("clock_offset_s"), "it is not a finite number", "Give seconds")
