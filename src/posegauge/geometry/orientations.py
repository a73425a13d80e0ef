"""The ways in which robots and libraries write an orientation as three or four numbers."""

from dataclasses import dataclass

import numpy as np

from posegauge.geometry.poses import (
    Floats,
    quaternion_from_rotation,
    rotation_from_quaternion,
    rotation_from_vector,
    unit,
    vector_from_rotation,
)

QUATERNION_SLACK = 0.01
"""A file's rounding leaves a quaternion's length this near to 1."""


@dataclass(frozen=True)
class AngleForm:
    """Three angles, in radians. `sequence` is scipy's: capitals turn with the body; None is a rotation vector."""

    sequence: str | None
    description: str

    def to_rotations(self, angles: Floats) -> Floats:
        if self.sequence is None:
            return rotation_from_vector(angles)
        axes = np.eye(3)[["xyz".index(letter) for letter in self.sequence.lower()]]
        first, second, third = np.moveaxis(rotation_from_vector(np.asarray(angles)[..., None] * axes), -3, 0)
        return first @ second @ third if self.sequence.isupper() else third @ second @ first

    def from_rotations(self, rotations: Floats) -> Floats:
        if self.sequence is None:
            return vector_from_rotation(rotations)
        from scipy.spatial.transform import Rotation

        turns = Rotation.from_quat(quaternion_from_rotation(rotations))
        # At gimbal lock any of the equivalent triples will do.
        return turns.as_euler(self.sequence, suppress_warnings=True)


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
        return rotation_from_quaternion(unit(quaternions[..., [self.order.index(letter) for letter in "xyzw"]]))

    def from_rotations(self, rotations: Floats) -> Floats:
        return quaternion_from_rotation(rotations)[..., ["xyzw".index(letter) for letter in self.order]]


XYZW = QuaternionForm("xyzw")
WXYZ = QuaternionForm("wxyz")
