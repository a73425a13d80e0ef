"""Find a rigid carrier's pose in one frame from its parts, without knowing which estimate is which."""

import numpy as np

from posegauge.evaluate.instances.matching import PAPER_GATE_ANGLE, PAPER_GATE_MM
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    frame_along,
    invert,
    length,
    make_poses,
    rotate,
    transform,
    unit,
)
from posegauge.kinematics.sightings import Sightings, first_of_each

# The search draws so many pairs of estimates, and keeps the best so many at each later step.
_PAIRS = 12
_MOST_MATCHED_PAIRS = 96
_MOST_HYPOTHESES = 400
_FINALISTS = 12
_REACH_MM, _REACH_ANGLE = 2 * PAPER_GATE_MM, 2 * PAPER_GATE_ANGLE
# Two estimates may stand for two parts if their distances agree to this.
_SAME_GAP_MM = 1.5 * PAPER_GATE_MM


class CarrierMap:
    """Parts in the carrier's frame.

    Two estimates as far apart as two of these fix the carrier up to a spin about their line. A third centre,
    or the first one's orientation, fixes the spin. The pose that explains the most estimates wins.
    """

    def __init__(self, parts: Sightings) -> None:
        self._parts = parts
        self._tree = Tree(parts.centres, parts.kind)
        self._gaps = length(parts.centres[:, None] - parts.centres)
        np.fill_diagonal(self._gaps, np.inf)

    def register(self, seen: Sightings, guess: Poses | None = None) -> tuple[Poses, float]:
        """`camera_from_carrier` and its support: one for each estimate that it explains in full, or 0 if unsure."""
        hypotheses = self._hypotheses(seen)
        if guess is not None:
            hypotheses = np.concatenate([guess[None], hypotheses])
        if len(hypotheses) == 0:
            return np.eye(4), 0.0
        distances = self._tree.nearest(transform(invert(hypotheses)[:, None], seen.centres), seen.kind, 1, _REACH_MM)[0]
        placed = _closeness(distances[..., 0], _REACH_MM)
        finalists = hypotheses[np.argsort(-placed.sum(axis=1), kind="stable")[: _FINALISTS * (1 + 32 // len(seen))]]
        distances, angles = self.misfits(seen, finalists)
        placed = _closeness(distances, _REACH_MM)
        turned = _closeness(angles, _REACH_ANGLE) * placed
        best = (placed + turned).sum(axis=1).argmax()
        is_sure = np.count_nonzero(placed[best]) >= 3 or np.count_nonzero(turned[best]) >= 2
        return finalists[best], is_sure * float((placed[best] + turned[best]).sum() / 2)

    def misfits(self, seen: Sightings, camera_from_carrier: Poses) -> tuple[Floats, Floats]:
        """For each carrier pose and estimate, the distance and angle to the nearest part of its kind."""
        held = seen[np.tile(np.arange(len(seen)), len(camera_from_carrier))]
        held = held.with_poses(np.repeat(invert(camera_from_carrier), len(seen), axis=0) @ held.poses)
        distances, nearest = self._tree.nearest(held.centres, held.kind)
        angles = held.angles_to(self._parts.poses[nearest[:, 0]])
        return distances.reshape(-1, len(seen)), angles.reshape(-1, len(seen))

    def _hypotheses(self, seen: Sightings) -> Poses:
        parts, random = self._parts, np.random.default_rng(0)
        if len(seen) < 2:
            return np.empty((0, 4, 4))
        picks = random.permuted(np.tile(np.arange(len(seen)), (_PAIRS, 1)), axis=1)
        # The first estimates score highest, and are the likeliest to be real.
        leading = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]])[: 3 * (len(seen) > 2)]
        picks = np.unique(np.vstack([picks[:, [0, 1, -1]], leading]), axis=0)
        same_kind = seen.kind[picks][..., None] == parts.kind
        spans = length(seen.centres[picks[:, 1]] - seen.centres[picks[:, 0]])
        mismatch = np.abs(self._gaps - spans[:, None, None])
        pick, start, end = np.nonzero((mismatch < _SAME_GAP_MM) & same_kind[:, 0, :, None] & same_kind[:, 1, None])
        best = np.argsort(mismatch[pick, start, end] / (spans[pick] + 1), kind="stable")[:_MOST_MATCHED_PAIRS]
        (first, second, third), start, end = picks[pick[best]].T, start[best], end[best]
        if len(best) == 0:
            return np.empty((0, 4, 4))
        seen_line, line = (seen.centres[second] - seen.centres[first], parts.centres[end] - parts.centres[start])

        third_mismatch = sum(
            np.abs(self._gaps[own] - length(seen.centres[third] - seen.centres[other])[:, None])
            for own, other in ((start, first), (end, second))
        )
        last = np.where(same_kind[pick[best], 2], third_mismatch, np.inf).argmin(axis=1)
        by_centre = (
            np.arange(len(best)),
            seen.centres[third] - seen.centres[first],
            parts.centres[last] - parts.centres[start],
        )
        spins = [by_centre, *self._spins_from_orientation(seen[first], start, unit(seen_line), unit(line))]
        rows, seen_side, side = (np.concatenate(column)[:_MOST_HYPOTHESES] for column in zip(*spins, strict=True))
        rotations = frame_along(seen_line[rows], seen_side) @ frame_along(line[rows], side).mT
        middles = (seen.centres[first] + seen_line / 2)[rows], (parts.centres[start] + line / 2)[rows]
        return make_poses(rotations, middles[0] - rotate(rotations, middles[1]))

    def _spins_from_orientation(
        self, first: Sightings, start: Indices, seen_line: Floats, line: Floats
    ) -> list[tuple[Indices, Floats, Floats]]:
        """Rows, and a direction across the line in the camera's frame and in the carrier's."""
        spins = []
        for shape, rows in first.each_shape():
            symmetry, poses = shape.symmetry, self._parts.poses[start[rows]]
            if symmetry.is_spherical:
                continue
            turns = (first.poses[rows, None] @ symmetry.branches @ invert(poses)[:, None])[..., :3, :3]
            side = rotate(poses, symmetry.axes[0]) if len(symmetry.axes) else frame_along(line[rows])[..., 1]
            seen_side = rotate(turns, side[:, None])
            if len(symmetry.axes):
                errors = np.abs(np.vecdot(seen_side, seen_line[rows, None]) - np.vecdot(side, line[rows])[:, None])
                row, branch = np.nonzero(errors < _REACH_ANGLE)
            else:
                errors = length(rotate(turns, line[rows, None]) - seen_line[rows, None])
                row, branch = np.nonzero(errors < _REACH_ANGLE)
                keep = first_of_each(row * 2 + branch % 2, errors[row, branch])
                row, branch = row[keep], branch[keep]
            spins.append((rows[row], seen_side[row, branch], side[row]))
        return spins


def _closeness(values: Floats, reach: float) -> Floats:
    return np.square(1 - np.minimum(values / reach, 1))
