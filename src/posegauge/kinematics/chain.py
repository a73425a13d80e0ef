"""Fit `camera_from_part = left @ middle @ right` with `middle` known and both ends unknown.

| Use         | left                          | middle               | right                      |
| fixed       | camera_from_base              | base_from_gripper    | gripper_from_part, each    |
| wrist       | camera_from_gripper           | gripper_from_base    | base_from_part, each       |
| no robot    | camera_from_carrier, a frame  | identity             | carrier_from_part, each    |

A residual is the shift of the part's centre and a rotation vector, both in the camera frame. Each kind of
part is weighted by its own measured noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from posegauge.batches import in_batches
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, cross_matrix, length, nudge, step_between, transform
from posegauge.kinematics.sightings import Sightings
from posegauge.optimize.solver import Blocks, Linearised, NormalEquations, OnDemand, Solution, solve, sum_by

# Left steps are a shift, a turn and a range scale; these units make each about a millimetre at the parts.
STEP_UNITS = np.array([1, 1, 1, 1e-2, 1e-2, 1e-2, 1e-3])
EVERYTHING = np.ones(7, dtype=bool)
RIGID = np.arange(7) < 6
NOTHING = np.zeros(7, dtype=bool)

# A stuck estimator would otherwise be explained by a range scale of -100 %.
_MOST_RANGE_SCALE = 0.3
_LEAST_NOISE_MM = 1e-4
_OUTLIER_SIGMAS = 3.0
_FEWEST_FOR_OWN_NOISE = 8


@dataclass(frozen=True)
class Chain:
    """`range_scale` is the share by which every part is seen too far from the camera."""

    left: Poses
    right: Poses
    range_scale: float = 0.0


@dataclass(frozen=True)
class Links:
    """Observed poses, each with its known middle and the indices of its two ends."""

    observed: Sightings
    left_index: Indices
    middle: Poses
    right_index: Indices
    lever_mm: float | None = None
    """If given, a turn weighs as the shift that it causes at this distance, whatever the noise."""

    def __getitem__(self, rows: Indices | Mask | slice) -> "Links":
        return Links(
            self.observed[rows], self.left_index[rows], self.middle[rows], self.right_index[rows], self.lever_mm
        )

    def predict(self, chain: Chain) -> Poses:
        poses = chain.left[self.left_index] @ self.middle @ chain.right[self.right_index]
        if chain.range_scale:
            poses[:, :3, 3] += chain.range_scale * transform(poses, self.observed.local_centres)
        return poses


@dataclass(frozen=True)
class ChainFit:
    links: Links
    solution: Solution[Chain]
    pivots: Floats

    @property
    def chain(self) -> Chain:
        return self.solution.state

    @property
    def residuals(self) -> Floats:
        return self.solution.linearised.residuals

    @cached_property
    def restored_residuals(self) -> Floats:
        return self.solution.equations.restore(self.residuals)

    @property
    def restored_poses(self) -> Poses:
        """The observed poses, moved out from the fit by as much as the fit had moved towards them."""
        observed = self.links.observed
        return nudge(self.restored_residuals - self.residuals, observed.centres) @ observed.poses


def fit_chain(links: Links, start: Chain, free: Mask = RIGID, iterations: int = 25) -> ChainFit:
    """`free` says which of the left end's seven parameters may move."""
    problem = ChainProblem(links, start, free)
    return ChainFit(links, solve(problem, start, iterations), problem.pivots)


class ChainProblem:
    """Ends turn about the middle of what they carry, which keeps shifts and turns nearly independent."""

    def __init__(self, links: Links, start: Chain, free: Mask) -> None:
        self._links, self._free = links, free
        observed, counts = links.observed, np.bincount(links.left_index, minlength=len(start.left))
        self.pivots = sum_by(links.left_index, observed.centres, len(counts)) / np.maximum(counts, 1)[:, None]
        self._right_pivots = np.zeros((len(start.right), 3))
        self._right_pivots[links.right_index] = observed.local_centres

    def linearise(self, state: Chain) -> Linearised:
        links, count = self._links, len(self._links.observed)

        # The residuals and both Jacobians of a batch start from the same prediction.
        @lru_cache(maxsize=1)
        def batch_from(start: int, stop: int) -> tuple[Links, Poses]:
            some = links if stop - start == count else links[start:stop]
            return some, some.predict(state)

        def residuals(rows: slice) -> Floats:
            some, predicted = batch_from(*rows.indices(count)[:2])
            return step_between(some.observed.aligned_to(predicted), predicted, some.observed.local_centres)

        def by_left(rows: slice) -> Floats:
            return self._by_left(state, *batch_from(*rows.indices(count)[:2]))

        def by_right(rows: slice) -> Floats:
            return self._by_right(state, *batch_from(*rows.indices(count)[:2]))

        return Linearised(
            in_batches(residuals, count),
            Blocks(OnDemand((count, 6, 7), by_left), links.left_index, len(state.left)),
            Blocks(OnDemand((count, 6, 6), by_right), links.right_index, len(state.right)),
        )

    def _by_left(self, state: Chain, links: Links, predicted: Poses) -> Floats:
        stretch = 1 + state.range_scale
        centres = transform(predicted, links.observed.local_centres) / stretch
        jacobians = np.zeros((len(predicted), 6, 7))
        jacobians[:, :3, :3] = stretch * np.eye(3)
        jacobians[:, :3, 3:6] = -stretch * cross_matrix(centres - self.pivots[links.left_index])
        jacobians[:, :3, 6] = centres
        for shape, some in links.observed.each_shape():
            jacobians[some, 3:, 3:6] = shape.symmetry.visible_turns(predicted[some])
        return jacobians * (STEP_UNITS * self._free)

    def _by_right(self, state: Chain, links: Links, predicted: Poses) -> Floats:
        rotations = predicted[:, :3, :3]
        visible = np.array([shape.symmetry.visible_turns(np.eye(4)) for shape in links.observed.shapes])
        jacobians = np.zeros((len(rotations), 6, 6))
        jacobians[:, :3, :3] = (1 + state.range_scale) * rotations
        jacobians[:, 3:, 3:] = rotations @ visible[links.observed.kind]
        return jacobians * STEP_UNITS[:6]

    def weigh(self, residuals: Floats, previous: NormalEquations | None) -> Floats:
        return robust_weights(self._links.observed, residuals, previous, self._links.lever_mm)

    def advance(self, state: Chain, first: Floats, second: Floats) -> Chain:
        first = first * STEP_UNITS
        return replace(
            state,
            left=nudge(first, self.pivots) @ state.left,
            right=state.right @ nudge(second * STEP_UNITS[:6], self._right_pivots),
            range_scale=float(np.clip(state.range_scale + first[0, 6], -_MOST_RANGE_SCALE, _MOST_RANGE_SCALE)),
        )


def robust_weights(
    observed: Sightings, residuals: Floats, previous: NormalEquations | None = None, lever_mm: float | None = None
) -> Floats:
    """Inverse variances, (n, 6), from each kind's own noise and lowered for outliers. `lever_mm` is as in `Links`."""
    spins = np.array([len(shape.symmetry.axes) for shape in observed.shapes])
    spare = 3.0 - np.outer(spins[observed.kind], [0, 1])
    if previous is not None:
        spare = spare - previous.leverages().reshape(-1, 2, 3).sum(axis=2)
    sizes = np.sqrt(np.square(residuals).reshape(-1, 2, 3).sum(axis=2) / np.maximum(spare, 0.05))
    # The median of sqrt(chi-square / 3) is 0.888.
    noise = np.tile(np.median(sizes, axis=0), (len(sizes), 1)) / 0.888
    for _, rows in observed.each_shape():
        if len(rows) >= _FEWEST_FOR_OWN_NOISE:
            noise[rows] = np.median(sizes[rows], axis=0) / 0.888
    # Neither half may look so exact that the fit gives up on the other.
    levers = np.column_stack([np.ones(len(sizes)), observed.radii])
    noise = np.maximum(noise, (0.1 * (noise * levers).max(axis=1, keepdims=True) + _LEAST_NOISE_MM) / levers)
    if lever_mm is not None:
        levers[:, 1] = lever_mm
        sizes = length(sizes * levers)[:, None] / levers
        noise = length(noise * levers)[:, None] / levers
    trust = np.maximum(1 / (1 + (sizes / (_OUTLIER_SIGMAS * noise)) ** 4), 1e-6)
    return np.repeat(trust / noise**2, 3, axis=1)
