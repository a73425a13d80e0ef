"""Rigid transforms as (..., 4, 4) arrays, in millimetres."""

import numpy as np
from scipy.spatial.transform import Rotation


def pose(shift=(0, 0, 0), turn=(0, 0, 0)):
    """Transforms from shifts and rotation vectors in radians, which broadcast."""
    shift, turn = np.broadcast_arrays(np.asarray(shift, float), np.asarray(turn, float))
    poses = np.zeros((*shift.shape[:-1], 4, 4))
    poses[..., :3, :3] = Rotation.from_rotvec(turn.reshape(-1, 3).copy()).as_matrix().reshape(*shift.shape, 3)
    poses[..., :3, 3] = shift
    poses[..., 3, 3] = 1
    return poses


def inverse(poses):
    result = np.zeros_like(poses)
    result[..., :3, :3] = poses[..., :3, :3].swapaxes(-1, -2)
    result[..., :3, 3] = -np.einsum("...ji,...j->...i", poses[..., :3, :3], poses[..., :3, 3])
    result[..., 3, 3] = 1
    return result


def about_z(angles):
    return pose(turn=np.multiply.outer(angles, [0, 0, 1]))


def direction(random, count=()):
    vectors = random.normal(size=(*np.atleast_1d(count).astype(int), 3))
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def any_turn(random, count=None):
    """Rotation vectors, uniform over all orientations."""
    return Rotation.random(count, rng=random).as_rotvec()


def nudged(poses, shifts, turns):
    """Poses moved along the outer frame's axes, and turned about their own origins."""
    result = pose(turn=turns) @ poses
    result[..., :3, 3] = poses[..., :3, 3] + shifts
    return result


def columns(poses):
    """x, y, z, qx, qy, qz, qw for each pose."""
    return np.column_stack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()])
