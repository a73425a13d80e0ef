"""Every way of writing an orientation agrees with scipy, at tiny angles and half turns too."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from posegauge.geometry import orientations
from posegauge.geometry.poses import frechet_mean, make_poses, unit

AXES = np.vstack([np.eye(3), unit(np.random.default_rng(0).normal(size=(40, 3)))])
VECTORS = np.concatenate([angle * AXES for angle in (0, 1e-12, 1e-4, 1, np.pi / 2, 2.5, np.pi - 1e-7)])
TURNS = Rotation.from_rotvec(VECTORS)
EULER = [form for form in vars(orientations).values() if isinstance(form, orientations.AngleForm) and form.sequence]


def test_rotation_vectors():
    assert orientations.ROTATION_VECTOR.to_rotations(VECTORS) == pytest.approx(TURNS.as_matrix(), abs=1e-14)
    assert orientations.ROTATION_VECTOR.from_rotations(TURNS.as_matrix()) == pytest.approx(VECTORS, abs=1e-14)


@pytest.mark.parametrize("form", [orientations.XYZW, orientations.WXYZ])
def test_quaternions(form):
    quaternions = TURNS.as_quat(canonical=True, scalar_first=form.order == "wxyz")
    assert form.from_rotations(TURNS.as_matrix()) == pytest.approx(quaternions, abs=1e-14)
    assert form.to_rotations(-1.01 * quaternions) == pytest.approx(TURNS.as_matrix(), abs=1e-14)


@pytest.mark.parametrize("form", EULER)
def test_euler_angles(form):
    rotations = Rotation.from_euler(form.sequence, VECTORS).as_matrix()
    assert form.to_rotations(VECTORS) == pytest.approx(rotations, abs=1e-14)
    assert form.to_rotations(form.from_rotations(rotations)) == pytest.approx(rotations, abs=1e-6)


def test_the_mean_is_the_quaternion_average():
    turns = Rotation.from_rotvec(1.5 * AXES)
    assert frechet_mean(make_poses(turns.as_matrix()))[:3, :3] == pytest.approx(turns.mean().as_matrix(), abs=1e-12)
