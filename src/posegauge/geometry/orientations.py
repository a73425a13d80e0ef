"""The ways in which robots and libraries write an orientation as three or four numbers."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from posegauge.geometry.poses import Floats, as_rotation


@dataclass(frozen=True)
class AngleForm:
    """Three angles, in radians. `sequence` is scipy's: capitals turn with the body; None is a rotation vector."""

    sequence: str | None
    description: str

    def to_rotations(self, angles: Floats) -> Floats:
        if self.sequence is None:
            return Rotation.from_rotvec(np.array(angles)).as_matrix()
        return Rotation.from_euler(self.sequence, np.array(angles)).as_matrix()

    def from_rotations(self, rotations: Floats) -> Floats:
        if self.sequence is None:
            return as_rotation(rotations).as_rotvec()
        # At gimbal lock any of the equivalent triples will do.
        return as_rotation(rotations).as_euler(self.sequence, suppress_warnings=True)


ROTATION_VECTOR = AngleForm(None, "a rotation vector")
YAW_PITCH_ROLL = AngleForm("ZYX", "Euler angles A, B, C: Rz(A) Ry(B) Rx(C)")
ROLL_PITCH_YAW = AngleForm("xyz", "Euler angles roll, pitch, yaw: Rz(yaw) Ry(pitch) Rx(roll)")
INTRINSIC_XYZ = AngleForm("XYZ", "Euler angles rx, ry, rz: Rx Ry Rz")
INTRINSIC_ZYZ = AngleForm("ZYZ", "Euler angles Z-Y-Z")


@dataclass(frozen=True)
class QuaternionForm:
    order: str

    @property
    def description(self) -> str:
        return "a quaternion " + ", ".join(self.order)

    def to_rotations(self, quaternions: Floats) -> Floats:
        return Rotation.from_quat(np.array(quaternions), scalar_first=self.order == "wxyz").as_matrix()

    def from_rotations(self, rotations: Floats) -> Floats:
        return as_rotation(rotations).as_quat(canonical=True, scalar_first=self.order == "wxyz")


XYZW = QuaternionForm("xyzw")
WXYZ = QuaternionForm("wxyz")
