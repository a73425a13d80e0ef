"""Pair estimates with the poses that were expected of them."""

from dataclasses import dataclass

import numpy as np

from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, Mask, length, step_between
from posegauge.optimize.sightings import GroupedTree, Sightings, first_of_each

GATE_MM, GATE_ANGLE = 10.0, np.radians(10)

_CANDIDATES = 4
_LEAST_REACH_MM = 50.0


@dataclass(frozen=True)
class Matches:
    """`estimate` (a row, or -1) and `is_correct` are for each expected pose, `is_duplicate` for each estimate."""

    estimate: Indices
    is_correct: Mask
    is_duplicate: Mask


def offsets(run: Run, seen: Sightings, expected: Sightings) -> Floats:
    """The shift of the bounding-box centre and the rotation vector, after symmetry, in the camera frame."""
    return step_between(seen.aligned_to(expected.poses), expected.poses, run.box_centres[seen.kind])


def within_gate(run: Run, kinds: Indices, steps: Floats) -> Mask:
    is_upright = (length(steps[:, 3:]) <= GATE_ANGLE) | ~run.has_mesh[kinds]
    return (length(steps[:, :3]) <= GATE_MM) & is_upright


def match(run: Run, seen: Sightings, scores: Floats, expected: Sightings) -> Matches:
    """Estimates inside the gate go first, by score and then by closeness, as a robot would pick them.

    An expected pose that is still free takes a leftover estimate within a diameter, as a wrong pose.
    Expected poses that are NaN take none.
    """
    chosen, is_correct = np.full(len(expected), -1, dtype=np.intp), np.zeros(len(expected), dtype=bool)
    known = np.flatnonzero(np.isfinite(expected.poses[:, 0, 0]))
    if len(known) == 0 or len(seen) == 0:
        return Matches(chosen, is_correct, np.zeros(len(seen), dtype=bool))
    kinds = len(run.parts)
    tree = GroupedTree(expected.centres[known], (expected.frame * kinds + expected.kind)[known])
    distances, neighbours = tree.nearest(seen.centres, seen.frame * kinds + seen.kind, _CANDIDATES)
    is_candidate = distances <= 1.5 * GATE_MM
    is_candidate[:, 0] = distances[:, 0] <= np.maximum(2 * seen.radii, _LEAST_REACH_MM)
    rows, ranks = np.nonzero(is_candidate)
    targets = known[neighbours[rows, ranks]]
    steps = offsets(run, seen[rows], expected[targets])
    passes = within_gate(run, seen.kind[rows], steps)
    costs = length(steps[:, :3]) + length(steps[:, 3:]) * seen.radii[rows] * run.has_mesh[seen.kind[rows]]
    is_second_choice = np.ones(len(rows), dtype=bool)
    is_second_choice[first_of_each(rows, ~passes, costs)] = False

    open_ = np.lexsort((costs, -scores[rows] * passes, is_second_choice, ~passes))
    open_ = open_[(passes | ~is_second_choice)[open_]]
    is_used = np.zeros(len(seen), dtype=bool)
    while len(open_):
        # A candidate that comes first both for its estimate and for its target is what greedy choice takes.
        for_estimate, for_target = (np.unique(side[open_], return_index=True)[1] for side in (rows, targets))
        won = open_[np.intersect1d(for_estimate, for_target)]
        chosen[targets[won]], is_correct[targets[won]], is_used[rows[won]] = rows[won], passes[won], True
        open_ = open_[~is_used[rows[open_]] & (chosen[targets[open_]] < 0)]
    return Matches(chosen, is_correct, ~is_used & (distances[:, 0] <= GATE_MM))
