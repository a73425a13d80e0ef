"""What an error budget found, in a form that corrects estimates and robot targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.geometry.poses import Floats, Mask, Poses, invert, nudge, transform
from posegauge.kinematics.arm import Arm
from posegauge.kinematics.error_terms import arm_terms, scale_terms, sum_of, warp_terms
from posegauge.model.poses import checked_poses

# How far beyond the measured ranges a correction is trusted: a share of each range, and a least amount. A cubic
# warp goes astray sooner than an arm's geometry does. After 60 random poses, under 1 % of like runs go beyond these.
_VOLUME_MARGIN, _LEAST_MARGIN_MM = 0.4, 50.0
_JOINT_MARGIN, _LEAST_JOINT_MARGIN = 0.5, np.radians(10)
# Each round takes the remaining error down by the scale error, which is a few percent at most.
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class CellCorrection:
    """Use `mount_from_camera` as the hand-eye transform, and pass estimates and targets through the two methods.

    `mount_from_camera` is also the best transform by itself, so it takes up some of the other errors, which
    `mount_from_true_camera` does not. `volume_mm` and `joint_ranges`, in radians, have the least and greatest values
    that were measured. `centres_mm` are the points in the parts' meshes whose places decide the errors.
    `fitted_on_mm` are the run's estimates. The volume and the terms are of the true place less `offset_mm`, which is
    where the fit began.
    """

    camera_on_robot: bool
    mount_from_camera: Poses
    mount_from_true_camera: Poses
    coefficients: Mapping[str, Floats]
    volume_mm: Floats
    centres_mm: Mapping[str, Floats]
    fitted_on_mm: Floats
    arm: Arm | None = None
    joint_ranges: Floats | None = None
    source: str = "correction"
    offset_mm: Floats = field(default_factory=lambda: np.zeros(3))

    def correct_estimate(self, camera_from_part: ArrayLike, part: str) -> Poses:
        """One or more (..., 4, 4) poses of `part`, in millimetres, without the camera's scale error and warp.

        Raises InputError for a pose that is far outside the measured volume.
        """
        poses = checked_poses(np.reshape(camera_from_part, (-1, 4, 4)), "camera_from_part")
        if part not in self.centres_mm:
            raise InputError(self.source, f"it was not measured with the part `{part}`", "Check the part's name")
        centres = transform(poses, self.centres_mm[part])
        if not self.covers(centres).all():
            cause = "the part is far outside the volume in which the correction was measured"
            raise InputError(self.source, cause, "Record a run that covers this place")
        moved = invert(self.mount_from_camera) @ self.mount_from_true_camera @ self.unwarped(poses, centres)
        return moved.reshape(np.shape(camera_from_part))

    def correct_target(
        self, base_from_gripper: ArrayLike, joints_deg: ArrayLike, directions: ArrayLike | None = None
    ) -> Poses:
        """The (..., 4, 4) poses to command, in millimetres, so that the gripper truly arrives at these.

        `joints_deg` are the controller's angles for each target, and millimetres for a joint that slides.
        `directions` are the signs of each joint's last move, without which backlash stays.
        Raises InputError for angles that are far outside the measured ones.
        """
        return self._moved(base_from_gripper, joints_deg, directions, -1)

    def true_gripper_pose(
        self, base_from_gripper: ArrayLike, joints_deg: ArrayLike, directions: ArrayLike | None = None
    ) -> Poses:
        """Where the gripper truly is when the controller reports these poses. Arguments as in `correct_target`."""
        return self._moved(base_from_gripper, joints_deg, directions, 1)

    def covers(self, centres: Floats) -> Mask:
        return _is_near(centres - self.offset_mm, self.volume_mm, _VOLUME_MARGIN, _LEAST_MARGIN_MM)

    def reaches(self, angles: Floats) -> Mask:
        """For each row of joint values, in radians or metres, whether it is near those that were measured."""
        assert self.joint_ranges is not None
        return _is_near(angles, self.joint_ranges, _JOINT_MARGIN, _LEAST_JOINT_MARGIN)

    def unwarped(self, poses: Poses, centres: Floats) -> Poses:
        """In the true camera's frame. The errors are functions of the true place, which is found by iteration."""
        steps = np.zeros((len(poses), 6))
        for _ in range(_ROUNDS):
            places = centres - steps[:, :3] - self.offset_mm
            steps = sum_of(scale_terms(places) | warp_terms(places, self.volume_mm), self.coefficients)
        return nudge(-steps, centres) @ poses

    def _moved(self, given: ArrayLike, joints_deg: ArrayLike, directions: ArrayLike | None, sign: int) -> Poses:
        poses = checked_poses(np.reshape(given, (-1, 4, 4)), "base_from_gripper")
        if self.arm is None or self.joint_ranges is None:
            return poses.reshape(np.shape(given))
        shape = (len(poses), self.arm.coupling.shape[1])
        joints = np.atleast_2d(np.asarray(joints_deg, dtype=float))
        signs = np.zeros(shape) if directions is None else np.sign(np.atleast_2d(np.asarray(directions, dtype=float)))
        if joints.shape != shape or signs.shape != shape or not np.isfinite(joints + signs).all():
            raise InputError(
                self.source, f"it is for an arm of {shape[1]} joints", "Give a number for each, at every pose"
            )
        joints = joints * self.arm.joint_units
        if not self.reaches(joints).all():
            cause = "the joint angles are far outside those at which the correction was measured"
            raise InputError(self.source, cause, "Record a run that covers them")
        steps = sum_of(arm_terms(self.arm, joints, signs), self.coefficients)
        # The steps are those of the measured tool, which need not be the one in these poses.
        tips = transform(self.arm.links(joints)[:, -1], self.arm.home[:3, 3])
        return (nudge(sign * steps, tips) @ poses).reshape(np.shape(given))


def _is_near(values: Floats, ranges: Floats, share: float, least: float) -> Mask:
    margins = np.maximum(share * np.ptp(ranges, axis=0), least)
    return ((values >= ranges[0] - margins) & (values <= ranges[1] + margins)).all(axis=1)
