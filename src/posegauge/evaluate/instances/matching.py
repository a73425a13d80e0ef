"""Pair estimates with the poses that were expected of them. The truth never chooses among an instance's estimates."""

from dataclasses import dataclass

import numpy as np

from posegauge.batches import in_batches
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Mask, are_known, length, step_between
from posegauge.kinematics.sightings import Sightings, first_of_each

PAPER_GATE_MM, PAPER_GATE_ANGLE = 10.0, np.radians(10)

# The paper's gate, at the paper's tolerance of 3 mm.
_GATE_IN_TOLERANCES = PAPER_GATE_MM / 3
# What the common benchmarks accept.
_GATE_IN_DIAMETERS = 0.1
# Well short of a quarter turn, so that no flip of a small part enters a fit.
_WIDEST_GATE_ANGLE = np.radians(60)
# The nearest instances that an estimate is held against.
_CANDIDATES = 4
# A stray within a diameter of a vacant instance, or within this, is a wrong pose of it.
_LEAST_REACH_MM = 50.0


@dataclass(frozen=True)
class Gate:
    """How far a pose may be shifted and turned, for each kind of part, before it is wrong and not merely imprecise."""

    millimetres: Floats
    angles: Floats

    @classmethod
    def of(cls, run: Run) -> "Gate":
        radii = np.array([shape.radius for shape in run.shapes])
        allowed = _GATE_IN_TOLERANCES * run.widest_limits_mm
        millimetres = np.maximum(np.maximum(PAPER_GATE_MM, allowed), _GATE_IN_DIAMETERS * 2 * radii)
        angles = np.clip(allowed / np.maximum(radii, 1e-9), PAPER_GATE_ANGLE, _WIDEST_GATE_ANGLE)
        return cls(millimetres, np.where(run.has_mesh, angles, np.inf))

    @classmethod
    def of_paper(cls, run: Run) -> "Gate":
        return cls(np.full(len(run.parts), PAPER_GATE_MM), np.where(run.has_mesh, PAPER_GATE_ANGLE, np.inf))

    def admits(self, kinds: Indices, steps: Floats) -> Mask:
        return (length(steps[:, :3]) <= self.millimetres[kinds]) & (length(steps[:, 3:]) <= self.angles[kinds])


@dataclass(frozen=True)
class Matching:
    """`estimate` (a row, or -1) and `is_correct` are for each expected pose.

    `owner` (an expected pose, or -1) and `is_tied` are for each estimate. A tied one has its owner's top score too.
    """

    estimate: Indices
    is_correct: Mask
    owner: Indices
    is_tied: Mask


def offsets(run: Run, seen: Sightings, expected: Sightings) -> Floats:
    """The shift of the bounding-box centre and the rotation vector, after symmetry, in the camera frame."""

    def steps(rows: slice) -> Floats:
        own, references = seen[rows], expected.poses[rows]
        return step_between(own.aligned_to(references), references, run.box_centres[own.kind])

    return in_batches(steps, len(seen))


def reaches(run: Run) -> Floats:
    """For each kind, the distance within which an estimate is one of that instance, however it is turned."""
    return np.maximum(Gate.of(run).millimetres, [shape.radius for shape in run.shapes])


def match(run: Run, seen: Sightings, scores: Floats, expected: Sightings) -> Matching:
    """Each estimate belongs to the nearest instance in reach, which takes its top-scored one, as a robot would.

    A lot decides between equal scores. Expected poses that are NaN take none.
    """
    owner = _owners(run, seen, scores, expected)
    owned = np.flatnonzero(owner >= 0)
    lots = np.random.default_rng(0).random(len(seen))
    top = owned[first_of_each(owner[owned], -scores[owned], lots[owned])]
    chosen = np.full(len(expected), -1, dtype=np.intp)
    chosen[owner[top]] = top
    is_correct = np.zeros(len(expected), dtype=bool)
    is_correct[owner[top]] = Gate.of(run).admits(seen.kind[top], offsets(run, seen[top], expected[owner[top]]))
    is_tied = np.zeros(len(seen), dtype=bool)
    is_tied[owned] = scores[owned] == scores[chosen[owner[owned]]]
    is_tied[top] = False
    return Matching(chosen, is_correct, owner, is_tied)


def _owners(run: Run, seen: Sightings, scores: Floats, expected: Sightings) -> Indices:
    owner = np.full(len(seen), -1, dtype=np.intp)
    known = np.flatnonzero(are_known(expected.poses))
    if len(known) == 0 or len(seen) == 0:
        return owner
    tree = Tree(expected.centres[known], run.groups(expected)[known])
    distances, neighbours = tree.nearest(seen.centres, run.groups(seen), _CANDIDATES)
    targets = known[neighbours]
    rows = np.flatnonzero(distances[:, 0] <= reaches(run)[seen.kind])
    owner[rows] = targets[rows, 0]

    # Where parts cross or nest, their centres are as near as the errors, and the orientation tells them apart.
    is_close = distances[rows] <= distances[rows, :1] + run.requirement.tolerance_mm
    some, ranks = np.nonzero(is_close & is_close[:, 1:2])
    rows = rows[some]
    turns = seen[rows].angles_to(expected.poses[targets[rows, ranks]]) * seen.radii[rows]
    best = first_of_each(rows, distances[rows, ranks] + np.minimum(turns, run.requirement.tolerance_mm))
    owner[rows[best]] = targets[rows[best], ranks[best]]

    # An instance without an estimate takes a spare one: its neighbour's within tolerance, or a stray as a wrong pose.
    owned = np.flatnonzero(owner >= 0)
    gaps = length(seen.centres[owned] - expected.centres[owner[owned]])
    limits = np.where(owner >= 0, run.requirement.tolerance_mm, np.maximum(2 * seen.radii, _LEAST_REACH_MM))
    limits[owned[first_of_each(owner[owned], gaps)]] = -1
    is_vacant = np.bincount(owner[owned], minlength=len(expected)) == 0
    rows, ranks = np.nonzero((distances <= limits[:, None]) & is_vacant[targets])
    nearest = first_of_each(rows, ranks)
    rows, wanted = rows[nearest], targets[rows[nearest], ranks[nearest]]
    best = first_of_each(wanted, -scores[rows])
    owner[rows[best]] = wanted[best]
    return owner
