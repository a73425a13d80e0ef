import numpy as np
import pytest
from helpers import random_poses

from posegauge.calibrate.bundle import Bundle, BundleState
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import make_poses, rotation_from_vector
from posegauge.kinematics.chain import EVERYTHING, Chain, ChainProblem, Links
from posegauge.kinematics.sightings import Sightings
from posegauge.optimize.solver import Blocks, Linearised, NormalEquations
from posegauge.simulate import parts as shapes


def dense(family):
    count, rows, size = family.jacobians.shape
    matrix = np.zeros((count, rows, family.count, size))
    matrix[np.arange(count), :, family.index] = family.jacobians[:]
    return matrix.reshape(count * rows, -1)


@pytest.mark.parametrize("batch", [7, 100])
@pytest.mark.parametrize("counts", [(2, 9), (9, 2)])
def test_elimination_equals_dense_least_squares(monkeypatch, counts, batch):
    monkeypatch.setattr("posegauge.optimize.solver.BATCH", batch)
    random = np.random.default_rng(0)
    first, second = (
        Blocks(random.normal(size=(60, 3, size)), random.permutation(60) % count, count)
        for size, count in zip((4, 5), counts, strict=True)
    )
    residuals, weights = random.normal(size=(60, 3)), random.uniform(0.5, 2, (60, 3))
    equations = NormalEquations(Linearised(residuals, first, second), weights)
    matrix = np.hstack([dense(first), dense(second)]) * np.sqrt(weights).reshape(-1, 1)
    covariance = np.linalg.inv(matrix.T @ matrix)
    steps = covariance @ matrix.T @ (residuals * np.sqrt(weights)).ravel()
    assert np.concatenate([step.ravel() for step in equations.steps()]) == pytest.approx(steps, abs=1e-7)
    variances = np.concatenate([np.einsum("nii->ni", blocks).ravel() for blocks in equations.covariances])
    assert variances == pytest.approx(np.diag(covariance))
    assert equations.leverages().ravel() == pytest.approx(np.diag(matrix @ covariance @ matrix.T))


def assert_jacobians(problem, state):
    linearised, random = problem.linearise(state), np.random.default_rng(1)
    families = (linearised.first, linearised.second)
    steps = [random.normal(0, 1e-4, (family.count, family.jacobians.shape[2])) for family in families]
    ahead, behind = (problem.linearise(problem.advance(state, *(sign * step for step in steps))) for sign in (1, -1))
    predicted = sum(dense(family) @ step.ravel() for family, step in zip(families, steps, strict=True))
    assert (behind.residuals - ahead.residuals).ravel() / 2 == pytest.approx(predicted, rel=1e-4, abs=1e-9)


def test_chain_jacobians_match_finite_differences():
    kinds, chain = np.arange(12) % 3, Chain(random_poses(1, 1), random_poses(3, 2), 0.01)
    blank = Sightings(
        np.arange(12), kinds, random_poses(12), [make().shape for make in (shapes.clamp, shapes.capsule, shapes.ball)]
    )
    ends = np.zeros(12, int), random_poses(12, 3), kinds
    links = Links(blank.with_poses(Links(blank, *ends).predict(chain)), *ends)
    assert_jacobians(ChainProblem(links, chain, EVERYTHING), chain)


def test_bundle_jacobians_match_finite_differences():
    random = np.random.default_rng(0)
    camera = Camera(np.array([[900.0, 0, 320], [0, 910, 240], [0, 0, 1]]), 640, 480, np.array([-0.2, 0.1, 1e-3, 0, 0]))
    cameras, boards = (
        make_poses(rotation_from_vector(random.normal(0, 0.1, (count, 3))), shift)
        for count, shift in ((2, (30, 0, 0)), (3, (0, 0, 700)))
    )
    bundle = Bundle(
        np.arange(30) % 2, np.arange(30) % 3, random.normal(0, 80, (30, 3)), np.zeros((30, 2)), np.ones((2, 15), bool)
    )
    assert_jacobians(bundle, BundleState([camera, camera], cameras, boards))
