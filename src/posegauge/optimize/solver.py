"""Iteratively reweighted Gauss-Newton for residuals that each touch one block in each of two families.

The larger family is eliminated block by block (the Schur complement), so cost grows linearly with it.
Parameters should be scaled to similar units. Directions that the data leaves free stay where they are,
and show as a huge variance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.sparse import csr_array

from posegauge.geometry.poses import Floats, Indices

State = TypeVar("State")

_RIDGE = 1e-10


@dataclass(frozen=True)
class Blocks:
    """For each of n observations, the prediction's (d, size) Jacobian and which of `count` blocks it is for."""

    jacobians: Floats
    index: Indices
    count: int


@dataclass(frozen=True)
class Linearised:
    """`residuals`, (n, d), are observed minus predicted."""

    residuals: Floats
    first: Blocks
    second: Blocks


class NormalEquations:
    """The weighted linear problem. Weights, (n, d), are inverse variances."""

    def __init__(self, linearised: Linearised, weights: Floats) -> None:
        self._roots = np.sqrt(weights)
        families = [linearised.first, linearised.second]
        sizes = [family.count * family.jacobians.shape[2] for family in families]
        self._order = slice(None, None, 1 if sizes[0] <= sizes[1] else -1)
        self._kept, self._eliminated = kept, eliminated = [
            Blocks(family.jacobians * self._roots[..., None], family.index, family.count)
            for family in families[self._order]
        ]
        self._sizes = size, other_size = kept.jacobians.shape[2], eliminated.jacobians.shape[2]
        self._inverse_blocks = _inverse(_diagonal_blocks(eliminated))
        coupling: Floats = sum_by(
            eliminated.index * kept.count + kept.index,
            eliminated.jacobians.mT @ kept.jacobians,
            eliminated.count * kept.count,
        ).reshape(eliminated.count, kept.count, other_size, size)
        coupling = coupling.transpose(0, 2, 1, 3).reshape(eliminated.count, other_size, kept.count * size)
        self._response = self._inverse_blocks @ coupling
        width = kept.count * size
        reduced = -coupling.reshape(-1, width).T @ self._response.reshape(-1, width)
        each = np.arange(kept.count)
        reduced.reshape(kept.count, size, kept.count, size)[each, :, each] += _diagonal_blocks(kept)
        self._inverse_reduced = _inverse(reduced)

    def steps(self, residuals: Floats) -> list[Floats]:
        """The least-squares step for each family."""
        kept, eliminated = (
            sum_by(family.index, np.vecmat(residuals * self._roots, family.jacobians), family.count)
            for family in (self._kept, self._eliminated)
        )
        kept_step = self._inverse_reduced @ (kept.ravel() - np.tensordot(eliminated, self._response))
        eliminated_step = np.matvec(self._inverse_blocks, eliminated) - self._response @ kept_step
        return [kept_step.reshape(kept.shape), eliminated_step][self._order]

    @property
    def covariances(self) -> list[Floats]:
        """For each family, the covariance of each block."""
        kept, _, eliminated = self._covariances
        return [kept, eliminated][self._order]

    @cached_property
    def observed_covariances(self) -> Floats:
        """For each observation, the joint covariance of its two blocks, the first family's first."""
        kept, cross, eliminated = self._covariances
        cross = cross[self._eliminated.index, :, self._kept.index]
        rows = [[kept[self._kept.index], cross.mT], [cross, eliminated[self._eliminated.index]]]
        return np.block([row[self._order] for row in rows[self._order]])

    @cached_property
    def _jacobians(self) -> Floats:
        return np.concatenate([self._kept.jacobians, self._eliminated.jacobians][self._order], axis=2)

    @cached_property
    def leverages(self) -> Floats:
        """The (n, d, d) diagonal blocks of the hat matrix: how far each observation pulls its own prediction."""
        return self._jacobians @ self.observed_covariances @ self._jacobians.mT

    def influences(self, residuals: Floats) -> Floats:
        """How much each observation's residual moves its two blocks."""
        return np.matvec(self.observed_covariances, np.vecmat(residuals * self._roots, self._jacobians))

    def restore(self, residuals: Floats) -> Floats:
        """Scale residuals by (I - H)^-1/2, which gives back the variance that the fit absorbed."""
        leverages, directions = np.linalg.eigh(self.leverages)
        gains = np.maximum(1 - leverages, 0.01) ** -0.5
        return np.matvec(directions, gains * np.vecmat(residuals * self._roots, directions)) / self._roots

    @cached_property
    def _covariances(self) -> tuple[Floats, Floats, Floats]:
        (size, other_size), count = self._sizes, self._kept.count
        cross = -(self._response.reshape(-1, count * size) @ self._inverse_reduced).reshape(self._response.shape)
        each = np.arange(count)
        return (
            self._inverse_reduced.reshape(count, size, count, size)[each, :, each],
            cross.reshape(-1, other_size, count, size),
            self._inverse_blocks - cross @ self._response.mT,
        )


class Problem(Protocol[State]):
    def linearise(self, state: State) -> Linearised: ...

    def weigh(self, residuals: Floats, previous: NormalEquations | None) -> Floats:
        """Inverse variances, lowered for outliers."""

    def advance(self, state: State, first: Floats, second: Floats) -> State: ...


@dataclass(frozen=True)
class Solution(Generic[State]):
    state: State
    linearised: Linearised
    weights: Floats
    equations: NormalEquations


def solve(problem: Problem[State], state: State, iterations: int = 25) -> Solution[State]:
    """Stops when a step moves the predictions by less than a hundredth of their noise."""
    linearised, equations = problem.linearise(state), None
    for iteration in range(iterations):
        weights = problem.weigh(linearised.residuals, equations)
        equations = NormalEquations(linearised, weights)
        first, second = equations.steps(linearised.residuals)
        before = linearised.residuals
        for damping in (1, 0.3, 0.03):
            moved = problem.advance(state, damping * first, damping * second)
            tried = problem.linearise(moved)
            if (weights * tried.residuals**2).sum() <= (weights * before**2).sum():
                state, linearised = moved, tried
                break
        if iteration > 0 and (weights * (linearised.residuals - before) ** 2).mean() < 1e-4:
            break
    assert equations is not None
    return Solution(state, linearised, weights, equations)


def sum_by(index: Indices, values: Floats, count: int) -> Floats:
    """Add up the rows of `values` that share an index."""
    if count == 1:
        return values.sum(axis=0, keepdims=True, dtype=float)
    rows = len(index)
    selector = csr_array((np.ones(rows), index, np.arange(rows + 1)), shape=(rows, count)).T
    width = int(np.prod(values.shape[1:]))
    return (selector @ values.reshape(rows, width)).reshape(count, *values.shape[1:])


def _inverse(matrices: Floats) -> Floats:
    """Through the eigenvectors, so that the huge variance of a free direction cannot leak into the others."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors / np.maximum(values, 1e-13 * values[..., -1:])[..., None, :] @ vectors.mT


def _diagonal_blocks(family: Blocks) -> Floats:
    blocks = sum_by(family.index, family.jacobians.mT @ family.jacobians, family.count)
    ridges = _RIDGE * np.einsum("nii->n", blocks) + 1e-12
    return blocks + ridges[:, None, None] * np.eye(blocks.shape[1])
