"""Whether the camera or the carrier has moved since the baseline.

Either move shifts and turns all the parts of a frame together, so each trial is reduced to that one rigid step. The
steps' scatter is measured, which allows for errors that a frame's parts share, such as the robot's. A camera's move is
fixed in its own frame and the carrier's turns with the robot, so a regression over the trials tells them apart.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posegauge.distributions import TAIL, f_quantile, normal_quantile
from posegauge.evaluate.monitor.samples import Layout, Sample
from posegauge.geometry.poses import Floats, Poses, cross_matrix, length, nudge, step_between, transform
from posegauge.kinematics.chain import Chain
from posegauge.model.checks import Cause, Move
from posegauge.optimize.solver import sum_by

CHANCE = 1e-3
"""Of a false alarm from any one test."""

_STEPS = {Cause.CAMERA: slice(0, 6), Cause.TOOL: slice(6, 12)}
# A turn is counted as what it does at this distance, so that both halves of a step are of a size.
_UNITS = np.repeat([1, 1 / 100], 3)
_ITERATIONS = 4
# A step that no pose can show, such as a round part's twist, gets a variance of (100 m)^2.
_RIDGE = 1e-10
# Below this share of a trial's largest eigenvalue, a direction is not seen.
_UNSEEN = 1e-10
# Twice the log of a likelihood ratio of 20.
_CLEAR_LEAD = 6.0
_TWO_SIDED, _ONE_SIDED = normal_quantile(1 - TAIL), normal_quantile(0.95)


@dataclass(frozen=True)
class Shifts:
    moves: dict[Cause, Move]
    causes: list[Cause]
    notes: list[str]


def find_shifts(baseline: Sample, run: Sample, layout: Layout, run_variances: Floats) -> Shifts:
    """`run_variances` are as `Sample.variances`, and weigh the run's poses."""
    scale = baseline.chain.range_scale
    found = _at_range_scale(scale, baseline, run, layout, run_variances)
    if len(found.causes) < len(_STEPS):
        return found
    # A lens that has changed scales all distances, which no rigid move of the camera explains.
    rescaled = _at_range_scale(run.chain.range_scale, baseline, run, layout, run_variances)
    if Cause.TOOL in rescaled.causes:
        return found
    note = f"Distances seem to have changed by {100 * (run.chain.range_scale - scale):+.2f} %. Check the lens."
    return Shifts(found.moves | {Cause.TOOL: rescaled.moves[Cause.TOOL]}, [Cause.CAMERA], [note])


def _at_range_scale(scale: float, baseline: Sample, run: Sample, layout: Layout, run_variances: Floats) -> Shifts:
    pivots = baseline.links.observed.centres.mean(axis=0), layout.places.centres.mean(axis=0)
    before = _Regression(baseline, baseline.chain, baseline.variances, *pivots)
    after = _Regression(run, replace(baseline.chain, range_scale=scale), run_variances, *pivots)
    scatters = before.scatter(), after.scatter()
    scatter = np.average(scatters, axis=0, weights=[baseline.trials, run.trials])
    excess = max(1.0, float(np.trace(np.linalg.solve(scatter, scatters[1]))) / 6)
    freedoms = baseline.trials + run.trials - 4
    start, start_covariance = before.solve(scatter)
    end, end_covariance = after.solve(scatter)

    slips, sizes = after.slips(end, np.bincount(baseline.links.right_index, minlength=len(layout.names)))
    slip_over_limit = float(sizes.max() / excess / _threshold(freedoms, CHANCE / len(sizes)))
    if slip_over_limit > 1:
        # One part's slip must not be taken for a move of the camera.
        right = nudge(slips, layout.places.centres) @ baseline.chain.right
        end, end_covariance = replace(after, chain=replace(after.chain, right=right)).solve(scatter)
    change = _Change(end - start, start_covariance + excess * end_covariance, _threshold(freedoms))
    causes, notes = change.causes()
    levers = {Cause.CAMERA: baseline.links.observed.centres - pivots[0], Cause.TOOL: layout.places.centres - pivots[1]}
    moves = {cause: change.move(cause, levers[cause], is_other_free=bool(set(causes) - {cause})) for cause in _STEPS}
    if slip_over_limit > 1:
        steps = slips + np.matvec(_rigid(levers[Cause.TOOL]), change.steps[_STEPS[Cause.TOOL]])
        moves[Cause.TOOL] = _as_slip(moves[Cause.TOOL], steps, layout, slip_over_limit)
        causes = [cause for cause in _STEPS if cause in (*causes, Cause.TOOL)]
    return Shifts(moves, causes, notes)


def _threshold(freedoms: int, chance: float = CHANCE) -> float:
    """Hotelling's, for six values whose covariance was measured with these degrees of freedom."""
    spare = max(freedoms - 5, 1)
    return float(6 * freedoms / spare * f_quantile(6, spare, 1 - chance))


def _rigid(levers: Floats) -> Floats:
    """How a step in `_UNITS` shifts and turns what lies at these levers from its pivot, (n, 6, 6)."""
    jacobians = np.tile(np.eye(6), (len(levers), 1, 1))
    jacobians[:, :3, 3:] = -cross_matrix(levers)
    return jacobians * _UNITS


def _twice(rotations: Floats) -> Floats:
    """What turns both halves of a step."""
    turns = np.zeros((len(rotations), 6, 6))
    turns[:, :3, :3] = turns[:, 3:, 3:] = rotations[:, :3, :3]
    return turns


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of one run's trials on twelve steps away from `chain`: the camera's, and the carrier's, each about its pivot."""

    sample: Sample
    chain: Chain
    variances: Floats
    camera_pivot: Floats
    carrier_pivot: Floats

    @cached_property
    def camera_from_carrier(self) -> Poses:
        """For each trial."""
        first = np.unique(self.sample.trial, return_index=True)[1]
        return self.chain.left[0] @ self.sample.links.middle[first]

    @cached_property
    def pivots(self) -> Floats:
        return transform(self.camera_from_carrier, self.carrier_pivot)

    @cached_property
    def jacobians(self) -> Floats:
        """Of each residual, by its trial's rigid step."""
        links = self.sample.links
        centres = transform(self.chain.left[0] @ links.middle @ self.chain.right[links.right_index], self.centres)
        jacobians = _rigid(centres - self.pivots[self.sample.trial])
        jacobians[:, 3:] = self.sample.visible_turns @ jacobians[:, 3:]
        return jacobians

    @property
    def centres(self) -> Floats:
        return self.sample.links.observed.local_centres

    @cached_property
    def weighted(self) -> Floats:
        return self.jacobians / self.variances[self.sample.links.observed.kind, :, None]

    @cached_property
    def roots(self) -> tuple[Floats, Floats]:
        """The square root of each trial's information on its step, and its pseudo-inverse."""
        information = sum_by(self.sample.trial, self.weighted.mT @ self.jacobians, self.sample.trials)
        values, vectors = np.linalg.eigh(information)
        is_seen = values > _UNSEEN * values[:, -1:]
        roots = np.sqrt(np.where(is_seen, values, 1))
        return (vectors * (is_seen * roots)[:, None]) @ vectors.mT, (vectors * (is_seen / roots)[:, None]) @ vectors.mT

    def scores(self, residuals: Floats) -> Floats:
        """Each trial's rigid step, scaled so that independent noise gives it a variance of 1."""
        pulls = sum_by(self.sample.trial, np.vecmat(residuals, self.weighted), self.sample.trials)
        return np.matvec(self.roots[1], pulls)

    def scatter(self) -> Floats:
        """The scores' covariance, where a direction that a trial cannot see counts as usual."""
        scores = self.scores(self.sample.residuals)
        unseen = np.eye(6) - (self.roots[0] @ self.roots[1]).mean(axis=0)
        return scores.T @ scores / len(scores) + unseen + _RIDGE * np.eye(6)

    def residuals(self, steps: Floats) -> Floats:
        camera, carrier = steps.reshape(2, 6) * _UNITS
        left = nudge(camera, self.camera_pivot) @ self.chain.left
        chain = replace(self.chain, left=left, right=nudge(carrier, self.carrier_pivot) @ self.chain.right)
        predicted = self.sample.links.predict(chain)
        return step_between(self.sample.links.observed.aligned_to(predicted), predicted, self.centres)

    def solve(self, scatter: Floats) -> tuple[Floats, Floats]:
        """The steps and their covariance, by generalised least squares."""
        by_camera = _rigid(self.pivots - self.camera_pivot) / _UNITS[:, None]
        design = self.roots[0] @ np.concatenate([by_camera, _twice(self.camera_from_carrier)], axis=2)
        weighted = np.linalg.inv(scatter) @ design
        information = (design.mT @ weighted).sum(axis=0)
        covariance = np.linalg.inv(information + _RIDGE * max(1, information.max()) * np.eye(12))
        steps = np.zeros(12)
        for _ in range(_ITERATIONS):
            steps += covariance @ np.vecmat(self.scores(self.residuals(steps)), weighted).sum(axis=0)
        return steps, covariance

    def slips(self, steps: Floats, baseline_counts: np.ndarray) -> tuple[Floats, Floats]:
        """Each instance's mean step against the others, in the carrier's axes, and its squared size in errors."""
        trial, instance, count = self.sample.trial, self.sample.links.right_index, len(baseline_counts)
        residuals = self.residuals(steps)
        residuals -= np.matvec(self.jacobians, np.matvec(self.roots[1], self.scores(residuals))[trial])
        turns = _twice(self.camera_from_carrier)[trial]
        counts = np.maximum(np.bincount(instance, minlength=count), 1)
        means = sum_by(instance, np.vecmat(residuals, turns), count) / counts[:, None]
        noise = turns.mT @ (self.variances[self.sample.links.observed.kind, :, None] * turns)
        shares = (1 / counts + 1 / np.maximum(baseline_counts, 1)) / counts
        covariances = sum_by(instance, noise, count) * shares[:, None, None]
        return means, np.vecdot(means, np.matvec(np.linalg.pinv(covariances), means))


@dataclass(frozen=True, eq=False)
class _Change:
    """The twelve steps from the baseline to the run, with their covariance."""

    steps: Floats
    covariance: Floats
    threshold: float

    @cached_property
    def precision(self) -> Floats:
        return np.linalg.inv(self.covariance).astype(float)

    def fitted(self, cause: Cause, is_other_free: bool) -> tuple[Floats, Floats, float]:
        """One cause's step, its covariance, and how much of the misfit it explains."""
        own = _STEPS[cause]
        if is_other_free:
            step, covariance = self.steps[own], self.covariance[own, own]
        else:
            covariance = np.linalg.inv(self.precision[own, own]).astype(float)
            step = covariance @ (self.precision @ self.steps)[own]
        return step, covariance, float(step @ np.linalg.solve(covariance, step))

    def causes(self) -> tuple[list[Cause], list[str]]:
        """The one that explains most, and the other too only if it is needed beside it."""
        gains = {cause: self.fitted(cause, is_other_free=False)[2] for cause in _STEPS}
        other, likelier = sorted(gains, key=gains.__getitem__)
        if self.fitted(other, is_other_free=True)[2] > self.threshold:
            return list(_STEPS), []
        if gains[likelier] <= self.threshold:
            return [], []
        note = f"A move of the {other} explains this nearly as well. More poses, with wider tilts, tell them apart."
        return [likelier], [note] if gains[likelier] - gains[other] < _CLEAR_LEAD else []

    def move(self, cause: Cause, levers: Floats, is_other_free: bool) -> Move:
        """Its size is the root mean square of what it does at the levers."""
        step, covariance, gain = self.fitted(cause, is_other_free)
        at_levers = _rigid(levers)[:, :3]
        form = (at_levers.mT @ at_levers).mean(axis=0)
        size, margin = np.sqrt(step @ form @ step), _TWO_SIDED * np.sqrt(np.trace(form @ covariance))
        turn = np.degrees(length((step * _UNITS)[3:]))
        turn_variances = np.linalg.eigvalsh(covariance[3:, 3:]) * _UNITS[3] ** 2
        # A round part's twist is not known at all, and does not matter.
        turn_margin = _TWO_SIDED * np.degrees(np.sqrt(turn_variances[turn_variances < 1].sum()))
        shift_variance = 1 / np.linalg.eigvalsh(self.precision[_STEPS[cause], _STEPS[cause]][:3, :3])[0]
        whose = "The camera has" if cause == Cause.CAMERA else "The tool or fixture has"
        return Move(
            value=float(size),
            limit=float(size * np.sqrt(self.threshold / gain)) if gain > 0 else float(margin),
            text=(
                f"{whose} moved, by {size:.2f} \N{PLUS-MINUS SIGN} {margin:.2f} mm at the parts and "
                f"{turn:.3f} \N{PLUS-MINUS SIGN} {turn_margin:.3f} degrees."
            ),
            margin_mm=float(margin),
            turn_deg=float(turn),
            margin_deg=float(turn_margin),
            shift_mm=step[:3].tolist(),
            least_seen_mm=float((np.sqrt(self.threshold) + _ONE_SIDED) * np.sqrt(shift_variance)),
        )


def _as_slip(move: Move, steps: Floats, layout: Layout, over_limit: float) -> Move:
    """The tool's move, where its instances have not kept together: that of the one which moved most."""
    shifts, turns = length(steps.reshape(-1, 2, 3)).T
    worst = int(np.argmax(shifts + turns * layout.places.radii))
    size, turn = float(shifts[worst]), float(np.degrees(turns[worst]))
    text = (
        f"The parts have moved against each other, and {layout.names[worst]} most: by about {size:.2f} mm and "
        f"{turn:.2f} degrees. A part has slipped, or the estimator's bias in it has changed."
    )
    shift = steps[worst, :3].tolist()
    return move | {"value": size, "limit": size / over_limit**0.5, "turn_deg": turn, "shift_mm": shift, "text": text}
