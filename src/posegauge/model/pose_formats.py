"""The ways in which robot makers write a pose."""

from dataclasses import dataclass

from posegauge.geometry.orientations import (
    INTRINSIC_XYZ,
    INTRINSIC_ZYZ,
    ROLL_PITCH_YAW,
    ROTATION_VECTOR,
    WXYZ,
    XYZW,
    YAW_PITCH_ROLL,
    AngleForm,
    QuaternionForm,
)
from posegauge.geometry.poses import Floats

MILLIMETRES_PER = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
UNIT_NAMES = {"mm": "millimetres", "cm": "centimetres", "m": "metres", "in": "inches"}


@dataclass(frozen=True)
class PoseFormat:
    """x, y, z and then `columns`. A format with no `orientation` is a row-major matrix."""

    unit: str | None
    orientation: AngleForm | QuaternionForm | None
    columns: tuple[str, ...] = ()
    angle_unit: str = "deg"
    is_timed: bool = False


POSE_FORMATS = {
    "ur": PoseFormat("m", ROTATION_VECTOR, ("rx", "ry", "rz"), "rad"),
    "kuka": PoseFormat("mm", YAW_PITCH_ROLL, ("a", "b", "c")),
    "fanuc": PoseFormat("mm", ROLL_PITCH_YAW, ("w", "p", "r")),
    "yaskawa": PoseFormat("mm", ROLL_PITCH_YAW, ("rx", "ry", "rz")),
    "abb": PoseFormat("mm", WXYZ, ("q1", "q2", "q3", "q4")),
    "staubli": PoseFormat("mm", INTRINSIC_XYZ, ("rx", "ry", "rz")),
    "doosan": PoseFormat("mm", INTRINSIC_ZYZ, ("a", "b", "c")),
    "ros": PoseFormat("m", XYZW, ("qx", "qy", "qz", "qw")),
    "tum": PoseFormat("m", XYZW, ("qx", "qy", "qz", "qw"), is_timed=True),
    "matrix": PoseFormat(None, None),
}


@dataclass(frozen=True)
class Provenance:
    """How poses were read, so that a diagnosis can name the option that reads them otherwise.

    `numbers` are the orientation's three or four numbers as they were written.
    """

    source: str
    unit: str = "mm"
    orientation: AngleForm | QuaternionForm | None = None
    numbers: Floats | None = None
    angle_unit: str = "deg"
    is_inverted: bool = False
    is_default_unit: bool = False
    is_measured: bool = False
    """The poses come from our own measurement, not from a file, so they have no other reading."""

    def describe(self) -> str:
        form = self.orientation.description if self.orientation else "a matrix"
        angles = f" in {self.angle_unit}" if isinstance(self.orientation, AngleForm) else ""
        return f"{UNIT_NAMES[self.unit]} and {form}{angles}" + (", inverted" if self.is_inverted else "")
