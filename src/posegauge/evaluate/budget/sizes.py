"""Figures of the budget's small steps: MVD, ADD and the share within tolerance."""

import numpy as np

from posegauge.distributions import t_quantile
from posegauge.evaluate.budget.design import Design
from posegauge.evaluate.run import Run
from posegauge.evaluate.statistics import bounds
from posegauge.geometry.poses import Floats, cross_matrix, length, rotate
from posegauge.model.budget import Forecast

_ADD_VERTICES = 128
_DOUBT_SIGMAS = 2.0
# A shorter run misses causes, and flatters those that it chose. In simulated cells its intervals hold again if their
# worse side grows by the ratio of this to its trials.
_ENOUGH_TRIALS = 30


class Sizes:
    """A budget measures each pose many times, so it takes MVD on the outermost vertices, and ADD on a sample."""

    def __init__(self, run: Run, design: Design) -> None:
        self._run, self._design = run, design

    def mvd(self, steps: Floats) -> Floats:
        return self._distances(steps, is_largest=True)

    def mean_mvd(self, steps: Floats) -> float:
        return float(self.mvd(steps).mean())

    def mean_add(self, steps: Floats) -> float:
        return float(self._distances(steps, is_largest=False).mean())

    def forecast(self, steps: Floats, doubt_mm: Floats, kept: float = 1.0) -> Forecast:
        """Misses and wrong poses stay failures. There is no share under a spec, whose limits are not on the MVD.

        `doubt_mm` is one sigma of a shift that all poses may keep. Held-out frames hide it, so it widens the intervals.
        All but the share `kept` of the poses fail, however near they are to their references.
        """

        design, errors = self._design, self.mvd(steps)
        trials, mean = len(np.unique(design.trial)), float(errors.mean())
        spread = np.linalg.norm(np.bincount(design.trial, errors - mean)) * np.sqrt(trials / (trials - 1)) / len(errors)
        margin = float(t_quantile(trials - 1, 0.975) * spread)
        doubted = self.mvd(steps + np.append(_DOUBT_SIGMAS * doubt_mm, np.zeros(3)))
        excess = float(np.hypot(margin, max(doubted.mean() - mean, 0)))
        widening = max(_ENOUGH_TRIALS / trials - 1, 0) * excess
        doubted += widening
        figure = Forecast(
            mvd_mm=mean,
            mvd_mm_interval=[max(mean - margin, 0.0), mean + excess + widening],
            within_tolerance=None,
            within_tolerance_interval=None,
        )
        if self._run.requirement.mvd_mm is None:
            return figure
        expected = np.bincount(design.trials, design.expected) / design.repeats
        outcomes, worse = (
            bounds.tally(kept * np.bincount(design.trial, is_within, len(expected)) / design.repeats, expected)
            for is_within in np.array([errors, doubted]) <= self._run.requirement.tolerance_mm
        )
        least, most = bounds.interval(outcomes)
        return figure | {
            "within_tolerance": bounds.share(outcomes),
            "within_tolerance_interval": [min(least, bounds.interval(worse)[0]), most],
        }

    def _distances(self, steps: Floats, *, is_largest: bool) -> Floats:
        references, found = self._design.references, length(steps[:, :3])
        shifts, turns = np.swapaxes(rotate(references.poses[:, None, :3, :3].mT, steps.reshape(-1, 2, 3)), 0, 1)
        for kind, rows in references.rows_by_kind.items():
            if (mesh := self._run.parts[kind].mesh) is None:
                continue
            points = (
                mesh.cloud.outer_vertices if is_largest else mesh.vertices[:: 1 + len(mesh.vertices) // _ADD_VERTICES]
            )
            moves = cross_matrix(turns[rows]).reshape(-1, 3) @ (points - references.shapes[kind].centre).T
            moves = moves.reshape(len(rows), 3, -1) + shifts[rows, :, None]
            squares = np.einsum("nij,nij->nj", moves, moves)
            found[rows] = np.sqrt(squares.max(axis=1)) if is_largest else np.sqrt(squares).mean(axis=1)
        return found
