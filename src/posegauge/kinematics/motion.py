"""Robot motions, and what they reveal."""

import numpy as np

from posegauge.geometry.poses import (
    Floats,
    Poses,
    length,
    make_poses,
    rotation_from_vector,
    spread_directions,
)
from posegauge.kinematics.repeats import is_same_pose

_LEAST_SWING = np.radians(1)


def poses_in_volume(shares: Floats, size_mm: Floats, tilt: float, yaw: float = np.pi) -> Poses:
    """Poses about the origin from (n, 6) numbers in 0..1: position, yaw, tilt direction and tilt."""
    azimuth = 2 * np.pi * shares[:, 4]
    lean = np.column_stack([np.cos(azimuth), np.sin(azimuth), 0 * azimuth]) * tilt * np.sqrt(shares[:, 5:])
    spin = np.outer((2 * shares[:, 3] - 1) * yaw, [0, 0, 1])
    return make_poses(rotation_from_vector(lean) @ rotation_from_vector(spin), (shares[:, :3] - 0.5) * size_mm)


def spread_over_sphere(shares: Floats) -> Floats:
    """With a tilt of pi, these shares give rotations whose z axes point evenly in all directions."""
    x, y, z = spread_directions(len(shares)).T
    return np.column_stack([shares[:, :4], np.arctan2(y, x) / (2 * np.pi) % 1, (np.arccos(z) / np.pi) ** 2])


def revealed_shares(camera_from_carrier: Poses) -> Floats:
    """For each camera axis, the share of a constant bias along it that does not vanish into the mean pose."""
    axes_in_carrier = camera_from_carrier[:, :3, :3]
    return length(axes_in_carrier - axes_in_carrier.mean(axis=0)).mean(axis=0)


def missing_motion(base_from_gripper: Poses) -> tuple[str, str] | None:
    """The cause and remedy, if these poses cannot fix a hand-eye transform."""
    rotations = base_from_gripper[:, :3, :3]
    deviations = rotations - rotations.mean(axis=0)
    variances, directions = np.linalg.eigh((deviations @ deviations.mT).mean(axis=0))
    if variances[0] > _LEAST_SWING**2:
        return None
    if variances[2] > 2 * _LEAST_SWING**2:
        axis = directions[:, 0] * np.sign(directions[np.abs(directions[:, 0]).argmax(), 0])
        named = ", ".join(f"{value:.2f}" for value in axis.round(2) + 0.0)
        return (
            f"the robot's motion has only one rotation axis, ({named}) in the base frame",
            "Add poses that tilt the gripper by 15 degrees or more about a second axis",
        )
    remedy = "Add poses with rotations of 15 degrees or more about two different axes"
    if stands_still(base_from_gripper):
        return "the robot does not move: one pose is repeated, with no rotation or translation", remedy
    return "the robot's motion has no rotation, only translation", remedy


def stands_still(poses: Poses) -> bool:
    return bool(is_same_pose(poses, poses[0]).all())
