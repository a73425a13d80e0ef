"""Rigid transforms as (..., 4, 4) arrays. Every function broadcasts over the leading axes."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Reals: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Poses: TypeAlias = NDArray[np.float64]

AXES = ("x_mm", "y_mm", "z_mm", "rx_deg", "ry_deg", "rz_deg")
"""The names of a step's six numbers, as results give them."""


def make_poses(rotation: ArrayLike | None = None, translation: ArrayLike = (0, 0, 0)) -> Poses:
    rotation = np.eye(3) if rotation is None else np.asarray(rotation)
    translation = np.asarray(translation)
    poses = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    poses[..., :3, :3] = rotation
    poses[..., :3, 3] = translation
    poses[..., 3, 3] = 1
    return poses


def invert(poses: Poses) -> Poses:
    rotation = poses[..., :3, :3].mT
    return make_poses(rotation, -rotate(rotation, poses[..., :3, 3]))


def are_known(*poses: Poses) -> Mask:
    """Where none of these poses is NaN, which stands for one that is not known."""
    return np.isfinite(sum(each[..., 0, 0] for each in poses))


def rotate(rotations: Floats, vectors: Floats) -> Floats:
    """Turn vectors by 3 x 3 rotations, or by the rotation part of poses."""
    if rotations.ndim == 2:
        return vectors @ rotations[:3, :3].T
    return np.einsum("...ij,...j->...i", rotations[..., :3, :3], vectors)


def transform(poses: Poses, points: Floats) -> Floats:
    return rotate(poses, points) + poses[..., :3, 3]


def scale_translation(poses: Poses, factor: float) -> Poses:
    return make_poses(poses[..., :3, :3], poses[..., :3, 3] * factor)


def turn_about(rotations: Floats, points: Floats) -> Poses:
    """The transforms that rotate while leaving the points where they are."""
    return make_poses(rotations, points - rotate(rotations, points))


def nudge(steps: Floats, pivots: Floats) -> Poses:
    """Transforms from (..., 6) steps: a translation, then a rotation vector that turns about the pivot."""
    poses = turn_about(rotation_from_vector(steps[..., 3:6]), pivots)
    poses[..., :3, 3] += steps[..., :3]
    return poses


def step_between(poses: Poses, references: Poses, points: Floats) -> Floats:
    """How far `poses` carry the points from where `references` do, and the rotation vector between them."""
    shift = transform(poses, points) - transform(references, points)
    turn = vector_from_rotation(poses[..., :3, :3] @ references[..., :3, :3].mT)
    return np.concatenate([shift, turn], axis=-1)


def rotation_from_vector(vectors: ArrayLike) -> Floats:
    vectors = np.asarray(vectors, dtype=float)
    angles = length(vectors)[..., None]
    scales = np.sin(angles / 2) / np.maximum(angles, 1e-300)
    return rotation_from_quaternion(np.concatenate([scales * vectors, np.cos(angles / 2)], axis=-1))


def vector_from_rotation(rotations: Floats) -> Floats:
    """Most turns are small, and for those the skew part is precise, and faster than the quaternion."""
    flat = rotations[..., :3, :3].reshape(-1, 9)
    skews = (flat[:, [7, 2, 3]] - flat[:, [5, 6, 1]]) / 2
    sines, cosines = length(skews), (flat[:, 0] + flat[:, 4] + flat[:, 8] - 1) / 2
    vectors = skews * (np.arctan2(sines, cosines) / np.maximum(sines, 1e-300))[:, None]
    if (is_large := cosines < 0).any():
        axes, half_cosines = np.hsplit(quaternion_from_rotation(flat[is_large].reshape(-1, 3, 3)), [3])
        vectors[is_large] = unit(axes) * 2 * np.arccos(half_cosines)
    return vectors.reshape(*rotations.shape[:-2], 3)


def rotation_from_quaternion(quaternions: Floats) -> Floats:
    """For unit quaternions x, y, z, w."""
    products = np.einsum("...i,...j->...ij", quaternions, quaternions).reshape(-1, 16)
    return (products @ _quaternion_terms()).reshape(*quaternions.shape[:-1], 3, 3)


def quaternion_from_rotation(rotations: Floats) -> Floats:
    """Unit quaternions x, y, z, w, whose w is not negative. Takes poses too."""
    products = (rotations[..., :3, :3].reshape(-1, 9) @ _quaternion_terms().T).reshape(-1, 4, 4) + np.eye(4)
    # That is 4 q q^T. Each of its rows is a multiple of q, and the longest is the most precise.
    rows = products[np.arange(len(products)), np.einsum("nii->ni", products).argmax(axis=1)]
    return unit(np.where(rows[:, 3:] < 0, -rows, rows)).reshape(*rotations.shape[:-2], 4)


@cache
def _quaternion_terms() -> Floats:
    """(16, 9): what each product of two components adds to the rotation (w^2 - v.v) I + 2 v v^T + 2 w [v]x."""
    identity = np.eye(3)
    terms = np.empty((4, 4, 3, 3))
    pairs = np.einsum("ik,jl->ijkl", identity, identity)
    terms[:3, :3] = pairs + pairs.mT - np.multiply.outer(identity, identity)
    terms[:3, 3] = terms[3, :3] = cross_matrix(identity)
    terms[3, 3] = identity
    return terms.reshape(16, 9)


def angle_between(first: Floats, second: Floats) -> Floats:
    """From the chord, which unlike the trace stays precise at small angles."""
    gap = first[..., :3, :3] - second[..., :3, :3]
    return 2 * np.arcsin(np.minimum(np.sqrt(np.einsum("...ij,...ij->...", gap, gap) / 8), 1))


def nearest_rotation(matrices: Floats) -> Floats:
    """The rotation closest in the Frobenius norm (Kabsch)."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def frechet_mean(poses: Poses) -> Poses:
    """The mean translation and the quaternion average of (n, 4, 4) poses."""
    # That average is the rotation nearest to the mean of the matrices.
    mean = poses.mean(axis=0)
    return make_poses(nearest_rotation(mean[:3, :3]), mean[:3, 3])


def interpolate(first: Poses, second: Poses, share: Floats) -> Poses:
    """Straight-line motion at constant speed, with the shortest turn."""
    step = step_between(second, first, np.zeros(3)) * share[..., None]
    return nudge(step, first[..., :3, 3]) @ first


def cross_matrix(vectors: Floats) -> Floats:
    """The matrices that take w to `vectors` x w."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., [2, 0, 1], [1, 2, 0]] = vectors
    return matrices - matrices.mT


def length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(length(vectors), 1e-300)[..., None]


def frame_along(first: Floats, second: Floats | None = None) -> Floats:
    """Rotations whose x axis is `first` and whose y axis leans towards `second`, or anywhere without one."""
    x = unit(first)
    anywhere = np.eye(3)[np.abs(x).argmin(axis=-1)]
    z = unit(np.cross(x, anywhere if second is None else second + 1e-9 * anywhere))
    return np.stack([x, np.cross(z, x), z], axis=-1)


def spread_directions(count: int) -> Floats:
    """Unit vectors spread evenly over the sphere, on a Fibonacci lattice."""
    index = np.arange(count) + 0.5
    height = 1 - 2 * index / count
    azimuth = np.pi * (1 + 5**0.5) * index
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth), height])
