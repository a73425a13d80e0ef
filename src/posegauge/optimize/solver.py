"""Iteratively reweighted Gauss-Newton for residuals that each touch one block in each of two families.

The larger family is eliminated block by block (the Schur complement), so cost grows linearly with it.
Observations are taken in batches, so that memory holds nothing as large as all their Jacobians.
Parameters should be scaled to similar units. Directions that the data leaves free stay where they are,
and show as a huge variance.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np

from posegauge.batches import BATCH
from posegauge.geometry.poses import Floats, Indices

State = TypeVar("State")

_RIDGE = 1e-10
# About 30 MB of Jacobians. Those of a longer problem are worked out again each time.
_MOST_KEPT_ROWS = 12 * BATCH
# With fewer, one matrix product for each row is faster than a loop over groups of rows.
_FEWEST_ROWS_A_PRODUCT = 24
# The series of (1 - h)^-1/2, which is good to 1e-8 while h is under the limit.
_SERIES, _SERIES_LIMIT = (1, 1 / 2, 3 / 8, 5 / 16, 35 / 128, 63 / 256), 0.05


@dataclass(frozen=True)
class OnDemand:
    """Stands for an array of Jacobians, and works out the rows that are asked for."""

    shape: tuple[int, int, int]
    of_rows: Callable[[slice], Floats]

    def __getitem__(self, rows: slice) -> Floats:
        return self.of_rows(rows)


@dataclass(frozen=True)
class Blocks:
    """For each of n observations, the prediction's (d, size) Jacobian and which of `count` blocks it is for."""

    jacobians: Floats | OnDemand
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
        self._jacobians: dict[int, Floats] = {}
        self._families = families = [linearised.first, linearised.second]
        sizes = [family.jacobians.shape[2] for family in families]
        self._columns = [slice(0, sizes[0]), slice(sizes[0], None)]
        self._order = slice(None, None, 1 if families[0].count * sizes[0] <= families[1].count * sizes[1] else -1)
        self._kept, self._eliminated = kept, eliminated = families[self._order]
        self._sizes = size, other_size = sizes[self._order]

        blocks = [np.zeros((family.count, width, width)) for family, width in zip(families, sizes, strict=True)]
        pulls = [np.zeros(each.shape[:2]) for each in blocks]
        coupling = np.zeros((eliminated.count * kept.count, other_size, size))
        for rows, jacobians in self._batches():
            both = eliminated.index[rows] * kept.count + kept.index[rows]
            some, products, gradients = _products_by(both, jacobians, linearised.residuals[rows] * self._roots[rows])
            for family, columns, block, pull in zip(families, self._columns, blocks, pulls, strict=True):
                _add_by(block, family.index[rows][some], products[:, columns, columns])
                _add_by(pull, family.index[rows][some], gradients[:, columns])
            of_kept, of_eliminated = self._columns[self._order]
            _add_by(coupling, both[some], products[:, of_eliminated, of_kept])
        self._pulls = pulls[self._order]
        kept_blocks, eliminated_blocks = map(_with_ridge, blocks[self._order])

        width = kept.count * size
        coupling = coupling.reshape(eliminated.count, kept.count, other_size, size).transpose(0, 2, 1, 3)
        coupling = coupling.reshape(eliminated.count, other_size, width)
        self._inverse_blocks = _inverse(eliminated_blocks)
        self._response = self._inverse_blocks @ coupling
        reduced = -coupling.reshape(-1, width).T @ self._response.reshape(-1, width)
        each = np.arange(kept.count)
        reduced.reshape(kept.count, size, kept.count, size)[each, :, each] += kept_blocks
        self._inverse_reduced = _inverse(reduced)

    def steps(self) -> list[Floats]:
        """The least-squares step for each family."""
        kept, eliminated = self._pulls
        kept_step = self._inverse_reduced @ (kept.ravel() - np.tensordot(eliminated, self._response))
        eliminated_step = np.matvec(self._inverse_blocks, eliminated) - self._response @ kept_step
        return [kept_step.reshape(kept.shape), eliminated_step][self._order]

    @property
    def covariances(self) -> list[Floats]:
        """For each family, the covariance of each block."""
        kept, _, eliminated = self._covariances
        return [kept, eliminated][self._order]

    def joint_covariances(self, rows: slice | Indices) -> Floats:
        """For some observations, the covariance of their two blocks, the first family's first."""
        kept, cross, eliminated = self._covariances
        own, other = self._kept.index[rows], self._eliminated.index[rows]
        of_kept, of_eliminated = self._columns[self._order]
        joint = np.empty((len(own), sum(self._sizes), sum(self._sizes)))
        joint[:, of_kept, of_kept] = kept[own]
        joint[:, of_eliminated, of_eliminated] = eliminated[other]
        joint[:, of_eliminated, of_kept] = cross[other, :, own]
        joint[:, of_kept, of_eliminated] = joint[:, of_eliminated, of_kept].mT
        return joint

    def leverages(self) -> Floats:
        """The (n, d) diagonal of the hat matrix: how far each observation pulls its own prediction."""
        return np.concatenate([np.vecdot(each @ self.joint_covariances(rows), each) for rows, each in self._batches()])

    def influences(self, residuals: Floats) -> Floats:
        """How much each observation's residual moves its two blocks."""
        return np.concatenate(
            [
                np.matvec(self.joint_covariances(rows), np.vecmat(residuals[rows] * self._roots[rows], jacobians))
                for rows, jacobians in self._batches()
            ]
        )

    def restore(self, residuals: Floats) -> Floats:
        """Scale residuals by (I - H)^-1/2, which gives back the variance that the fit absorbed."""
        restored = residuals * self._roots
        for rows, jacobians in self._batches():
            restored[rows] = _undo_leverage(jacobians @ self.joint_covariances(rows) @ jacobians.mT, restored[rows])
        return restored / self._roots

    def _batches(self) -> Iterator[tuple[slice, Floats]]:
        """Rows, and their weighted Jacobians for both families side by side."""
        for start in range(0, len(self._roots), BATCH):
            rows = slice(start, start + BATCH)
            if (jacobians := self._jacobians.get(start)) is None:
                jacobians = np.concatenate([each.jacobians[rows] for each in self._families], axis=2)
                jacobians *= self._roots[rows, :, None]
                if len(self._roots) <= _MOST_KEPT_ROWS:
                    self._jacobians[start] = jacobians
            yield rows, jacobians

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
        first, second = equations.steps()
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
    width = math.prod(values.shape[1:])
    cells = index[:, None] * width + np.arange(width)
    totals = np.bincount(cells.ravel(), values.ravel(), count * width)
    return totals.astype(float, copy=False).reshape(count, *values.shape[1:])


def _products_by(index: Indices, jacobians: Floats, residuals: Floats) -> tuple[Indices | slice, Floats, Floats]:
    """Rows, with their J^T J and J^T r. Where many share an index, one of them stands for the sum over them all."""
    order = np.argsort(index, kind="stable")
    starts = np.flatnonzero(np.diff(index[order], prepend=-1))
    if len(index) < _FEWEST_ROWS_A_PRODUCT * len(starts):
        return slice(None), jacobians.mT @ jacobians, np.vecmat(residuals, jacobians)
    both = np.concatenate([jacobians, residuals[..., None]], axis=2)
    groups = (both.take(rows, axis=0).reshape(-1, both.shape[2]) for rows in np.split(order, starts[1:]))
    sums = np.array([each.T @ each for each in groups])
    return order[starts], sums[:, :-1, :-1], sums[:, -1, :-1]


def _inverse(matrices: Floats) -> Floats:
    """Through the eigenvectors, so that the huge variance of a free direction cannot leak into the others."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors / np.maximum(values, 1e-13 * values[..., -1:])[..., None, :] @ vectors.mT


def _undo_leverage(hats: Floats, residuals: Floats) -> Floats:
    restored = np.zeros(residuals.shape)
    for coefficient in reversed(_SERIES):
        restored = coefficient * residuals + np.matvec(hats, restored)
    is_large = np.einsum("nij,nij->n", hats, hats) > _SERIES_LIMIT**2
    leverages, directions = np.linalg.eigh(hats[is_large])
    gains = np.maximum(1 - leverages, 0.01) ** -0.5
    restored[is_large] = np.matvec(directions, gains * np.vecmat(residuals[is_large], directions))
    return restored


def _add_by(totals: Floats, index: Indices, values: Floats) -> None:
    if len(totals) <= len(index):
        totals += sum_by(index, values, len(totals))
    else:
        present, index = np.unique(index, return_inverse=True)
        totals[present] += sum_by(index, values, len(present))


def _with_ridge(blocks: Floats) -> Floats:
    ridges = _RIDGE * np.einsum("nii->n", blocks) + 1e-12
    return blocks + ridges[:, None, None] * np.eye(blocks.shape[1])
