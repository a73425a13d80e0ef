"""A requirement as a drawing states it: for each part, limits along and about axes. docs/spec.md describes the file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Literal, TypeAlias, get_args

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.geometry.poses import AXES, Floats
from posegauge.model.part import Part
from posegauge.model.poses import loose_name, plain_name

Axes: TypeAlias = Literal["part", "base", "camera"]

EVERY_PART = "*"
SIGNED = AXES
ACROSS_Z = {"radial_mm": ("x_mm", "y_mm"), "tilt_deg": ("rx_deg", "ry_deg")}
"""The limits on a distance, with its two signed components."""
MVD = "mvd_mm"
MEANINGS = {
    "x_mm": "shift along x",
    "y_mm": "shift along y",
    "radial_mm": "shift across z",
    "z_mm": "shift along z",
    "rx_deg": "turn about x",
    "ry_deg": "turn about y",
    "tilt_deg": "tilt of z",
    "rz_deg": "turn about z",
    MVD: "error of the worst point",
}

_HALF_TURN_DEG = 180
# A point may lie on a tool or a mating part, but one this far off is in another frame or unit.
_FARTHEST_POINT_IN_RADII = 20


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The largest allowed errors, each plus or minus, at one point of a part. What is None is not limited.

    `point_mm` is in the mesh's frame, and by default the part's centre. x, y and z are the `axes` of the "part", the
    robot's "base" or the "camera". `radial_mm` is across z, and `tilt_deg` tips z. `mvd_mm` holds for every point.
    """

    name: str = ""
    point_mm: Sequence[float] | None = None
    axes: Axes = "part"
    x_mm: float | None = None
    y_mm: float | None = None
    z_mm: float | None = None
    radial_mm: float | None = None
    rx_deg: float | None = None
    ry_deg: float | None = None
    rz_deg: float | None = None
    tilt_deg: float | None = None
    mvd_mm: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or len(self.name) > limits.POINT_NAME_CHARACTERS:
            raise InputError("name", "it is not a short text", 'Give one such as "bore"')
        if self.axes not in get_args(Axes):
            raise InputError("axes", f"{self.axes!r:.40} is not known", 'Give "part", "base" or "camera"')
        if self.point_mm is not None:
            vars(self)["point_mm"] = _as_point(self.point_mm)
        for key, value in self.stated.items():
            most = _HALF_TURN_DEG if key.endswith("deg") else limits.COORDINATE_MM
            if not (_is_number(value) and 1 / limits.OPTION_NUMBER <= value < most):
                remedy = f"Give one number above 0 and below {most:,.0f}, which counts as plus or minus"
                raise InputError(key, f"{value!r:.40} is not a limit", remedy)
            vars(self)[key] = float(value)

    @property
    def stated(self) -> dict[str, float]:
        return {key: value for key in MEANINGS if (value := getattr(self, key)) is not None}

    @property
    def measured(self) -> list[str]:
        """The errors at the point that the limits need: their own, and their components."""
        keys = [each for key in self.stated if key != MVD for each in (key, *ACROSS_Z.get(key, ()))]
        return list(dict.fromkeys(keys))

    def point_on(self, part: Part) -> Floats:
        return part.exact.shape.centre if self.point_mm is None else np.array(self.point_mm)

    def column(self, key: str) -> str:
        """The name of one of those errors in errors.parquet."""
        return MVD if key == MVD else "_".join(filter(None, ("spec", self.name, key)))


@dataclass(frozen=True)
class Spec:
    """`parts` holds the limits at one or several points, by the part's name or "*" for all others.

    The share `recall` of each part's poses must meet all its limits at once. `record` holds what the report says of
    the test, such as the customer, and `signatures` the roles that sign it. `sha256` is that of the file `source`.
    """

    parts: Mapping[str, Limits | Sequence[Limits]]
    recall: float | None = None
    _: KW_ONLY
    record: Mapping[str, str] = field(default_factory=dict)
    signatures: Sequence[str] = ()
    source: str = "spec"
    sha256: str | None = None

    def __post_init__(self) -> None:
        if self.recall is not None and not (_is_number(self.recall) and 0 < self.recall < 1):
            cause = f"{self.recall!r:.40} is not a share that a finite run can prove"
            raise self.mistake("recall", cause, "Give a number between 0 and 1, such as 0.99")
        if not 0 < len(self.parts) <= limits.PART_TYPES:
            cause = f"it names no part, or more than the limit of {limits.PART_TYPES}"
            raise self.mistake("parts", cause, 'Give a table such as [parts.housing] or [parts."*"]')
        named: dict[str, str] = {}
        for name in self.parts:
            if (first := named.setdefault(loose_name(plain_name(name)), name)) != name:
                raise self.mistake(key_of(name), f"it is the same part as `{first}`", "Keep one of them")
        vars(self)["parts"] = {plain_name(name): self._checked(name, given) for name, given in self.parts.items()}
        if len(self.columns) > limits.SPEC_ERRORS:
            cause = f"its points have more differently named errors than the limit of {limits.SPEC_ERRORS}"
            raise self.mistake("parts", cause, "Use fewer points, or the same names in every part")

    def entry_of(self, part: str) -> str | None:
        """The key of `parts` that covers a part. Names are matched as those of meshes are."""
        own = next((name for name in self.parts if loose_name(name) == loose_name(part)), EVERY_PART)
        return own if own in self.parts else None

    def of(self, part: str) -> Sequence[Limits]:
        points = self.parts.get(self.entry_of(part) or EVERY_PART, ())
        assert not isinstance(points, Limits)
        return points

    @property
    def columns(self) -> list[str]:
        names = (each.column(key) for part in self.parts for each in self.of(part) for key in each.measured)
        return list(dict.fromkeys(names))

    @property
    def lengths_mm(self) -> list[float]:
        """Every limit that is a length."""
        stated = (pair for part in self.parts for each in self.of(part) for pair in each.stated.items())
        return [value for key, value in stated if key.endswith("mm")]

    def widest_mm(self, part: str, radius_mm: float) -> float:
        """The part's widest limit, where a turn counts as what it does at the radius."""
        stated = (pair for each in self.of(part) for pair in each.stated.items())
        sizes = (value if key.endswith("mm") else math.radians(value) * radius_mm for key, value in stated)
        return max(sizes, default=0.0)

    def require_for(self, part: Part) -> None:
        """Refuse a part that has no limits, or whose points cannot be meant for its mesh."""
        entry = self.entry_of(part.name)
        if entry is None:
            remedy = 'Add that table, or [parts."*"] for all other parts'
            raise self.mistake(key_of(part.name), "there is no limit for this part", remedy)
        for each in self.of(part.name) if part.mesh else ():
            distance = math.dist(each.point_on(part), part.shape.centre)
            if distance > _FARTHEST_POINT_IN_RADII * part.shape.radius:
                cause = f"it is {distance:,.0f} mm from the centre of {part.name}"
                raise self.mistake(f"{key_of(entry)}.point_mm", cause, "Give millimetres in the mesh's own frame")

    def mistake(self, key: str, cause: str, remedy: str) -> InputError:
        return InputError(self.source, cause, remedy, place=key)

    def _checked(self, part: str, given: Limits | Sequence[Limits]) -> tuple[Limits, ...]:
        """Several points without names are numbered."""
        points = [given] if isinstance(given, Limits) else list(given)
        if not points or not all(isinstance(each, Limits) and each.stated for each in points):
            raise self.mistake(key_of(part), "a point has no limit", f"Give one of {', '.join(MEANINGS)}")
        if sum(bool(each.measured) for each in points) > 1:
            points = [replace(each, name=each.name or str(number)) for number, each in enumerate(points, 1)]
        names = [each.name for each in points if each.measured]
        if len(set(names)) < len(names):
            raise self.mistake(f"{key_of(part)}.name", "two points have the same name", "Give each its own")
        return tuple(points)


def key_of(part: str) -> str:
    """As a spec file spells it."""
    return f"parts.{part}" if part.replace("-", "_").isidentifier() and part.isascii() else f'parts."{part}"'


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _as_point(given: Sequence[float]) -> tuple[float, ...]:
    values = list(given) if hasattr(given, "__iter__") else []
    if len(values) != 3 or not all(_is_number(each) and abs(each) < limits.COORDINATE_MM for each in values):
        raise InputError("point_mm", f"{given!r:.40} is not a point", "Give three millimetres, as [35, 20, 35]")
    return tuple(map(float, values))
