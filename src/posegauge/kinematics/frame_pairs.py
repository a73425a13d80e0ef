"""Find the hand-eye transform with no correspondences, from how parts move between pairs of frames.

The mount is what the camera is fixed to: the base, or the gripper. The carrier is what the parts are fixed
to: the other one. Between two frames the carrier moves by B in the mount's frame and by A = X B X^-1 in the
camera's, with X = camera_from_mount. A and B share their angle and their advance along the axis, which
picks likely matches; any two matched motions then give an X, and the best X explains the most sightings.
"""

import numpy as np

from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    invert,
    length,
    make_poses,
    nearest_rotation,
    rotate,
    rotation_from_vector,
    transform,
    unit,
    vector_from_rotation,
)
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.kinematics.chain import Chain, Links, fit_chain
from posegauge.kinematics.sightings import Sightings, first_of_each, rows_by_value

_PROBES = 192
_MOST_CANDIDATES = 20_000
_HYPOTHESES = 192
# What turns a mismatch of angles into millimetres.
_ANGLE_LEVER_MM = 300.0
_TRACK_TRIALS, _TRACK_FRAMES = 12, 6


class FramePairs:
    """A sample of sightings (probes), each with its candidates: the same kind of part in one other frame."""

    def __init__(self, sightings: Sightings) -> None:
        random = np.random.default_rng(0)
        probes: list[Indices] = []
        candidates: list[Indices] = []
        views = {
            kind: [rows[some] for some in rows_by_value(sightings.frame[rows]).values()]
            for kind, rows in sightings.rows_by_kind.items()
        }
        budget = _MOST_CANDIDATES
        for row in np.resize(random.permutation(len(sightings)), min(_PROBES, 8 * len(sightings))):
            others = views[sightings.kind[row]]
            rows = others[random.integers(len(others))]
            if sightings.frame[rows[0]] != sightings.frame[row] and budget > 0:
                probes.append(np.full(len(rows), row))
                candidates.append(rows)
                budget -= len(rows)
        sizes = np.array([len(rows) for rows in probes], dtype=np.intp)
        self._probe = np.repeat(np.arange(len(sizes)), sizes)
        self._starts = np.cumsum(sizes) - sizes
        self.before, self.after = (np.concatenate([sizes[:0], *rows]) for rows in (probes, candidates))

    def __len__(self) -> int:
        return len(self._starts)

    def misfits(self, sightings: Sightings, camera_from_carrier: Poses) -> tuple[Floats, Floats]:
        """For each probe, the distance and angle from where it should reappear to the nearest candidate."""
        best, distances, moved = self._match(sightings, camera_from_carrier)
        return distances, sightings[self.after[best]].angles_to(moved)

    def angle_mismatch(self, sightings: Sightings, turned: Floats) -> Floats:
        """For each probe, how near a candidate comes to having turned by `turned`, (..., candidates)."""
        before, after = sightings[self.before], sightings[self.after]
        mismatch = np.zeros(turned.shape)
        for shape, rows in before.each_shape():
            if shape.symmetry.order is not None:
                turns = _possible_turns(before.poses[rows], after.poses[rows], shape.symmetry, turned)
                angles = length(vector_from_rotation(turns))
                mismatch[..., rows] = np.abs(angles - turned[..., rows, None]).min(axis=-1)
        return np.minimum.reduceat(mismatch, self._starts, axis=-1)

    def find_hand_eye(
        self, sightings: Sightings, mount_from_carrier: Poses, guess: Poses | None = None, *, is_quick: bool = False
    ) -> Poses:
        """The `camera_from_mount` that best explains the sightings. A quick search gives up on hopeless data."""
        before, after = sightings[self.before], sightings[self.after]
        motions = mount_from_carrier[after.frame] @ invert(mount_from_carrier[before.frame])
        hypotheses = self._from_motions(before, after, motions)
        if guess is not None:
            hypotheses = np.concatenate([guess[None], hypotheses])
        distances = self._distances(before, after, motions, hypotheses)
        working_range = np.median(length(sightings.centres))
        misfit = np.quantile(distances, 0.25, axis=1).min() / working_range
        has_axes = any(len(shape.symmetry.axes) for shape, _ in sightings.each_shape())
        if misfit > 0.02 and (not is_quick or (has_axes and len(self.after) < 4 * len(self))):
            more = _from_centroid_tracks(sightings, mount_from_carrier)
            hypotheses = np.concatenate([hypotheses, more])
            distances = np.vstack([distances, self._distances(before, after, motions, more)])
        best = np.log(distances + 2e-3 * working_range + 1e-9).sum(axis=1).argmin()
        found = hypotheses[best]
        if not is_quick or np.quantile(distances[best], 0.25) < 0.05 * working_range:
            for _ in range(2):
                found = self._polished(sightings, mount_from_carrier, found)
        return found

    def _match(self, sightings: Sightings, camera_from_carrier: Poses) -> tuple[Indices, Floats, Poses]:
        probes, after = sightings[self.before[self._starts]], sightings[self.after]
        moved = camera_from_carrier[after.frame[self._starts]] @ invert(camera_from_carrier[probes.frame])
        distances = length(transform(moved, probes.centres)[self._probe] - after.centres)
        best = first_of_each(self._probe, distances)
        return best, distances[best], moved @ probes.poses

    def _distances(self, before: Sightings, after: Sightings, motions: Poses, hypotheses: Poses) -> Floats:
        """(hypotheses, probes). Coordinates lie along the middle axis, so that each step is one matrix product."""
        points = np.append(before.centres[self._starts], np.ones((len(self), 1)), axis=1)
        moved = motions[self._starts] @ (invert(hypotheses) @ points.T).T
        gaps = (hypotheses[:, :3] @ np.ascontiguousarray(moved.T)).take(self._probe, axis=2) - after.centres.T
        return np.sqrt(np.minimum.reduceat(np.einsum("hin,hin->hn", gaps, gaps), self._starts, axis=1))

    def _from_motions(self, before: Sightings, after: Sightings, motions: Poses) -> Poses:
        robot_turns = vector_from_rotation(motions)
        angles, advances = length(robot_turns), np.vecdot(unit(robot_turns), motions[:, :3, 3])
        seen_turns, costs = np.empty_like(robot_turns), np.empty(len(motions))
        for shape, rows in before.each_shape():
            turns = vector_from_rotation(
                _possible_turns(before.poses[rows], after.poses[rows], shape.symmetry, angles[rows])
            )
            advanced = np.vecdot(unit(turns), (after.centres[rows] - before.centres[rows])[:, None])
            cost = _ANGLE_LEVER_MM * np.abs(length(turns) - angles[rows, None])
            cost += np.abs(advanced - advances[rows, None])
            seen_turns[rows], costs[rows] = turns[np.arange(len(rows)), cost.argmin(axis=1)], cost.min(axis=1)
        matches = first_of_each(self._probe, costs)
        # Small turns fix their axis badly, so a cost counts relative to its turn.
        ranked = matches[np.argsort(costs[matches] / (angles[matches] + 1e-3))]
        shares = np.random.default_rng(0).random((_HYPOTHESES, 3)) ** 1.5
        picks = ranked[(shares * len(ranked)).astype(np.intp)]
        picks[::2, 2] = picks[::2, 0]
        rotations = nearest_rotation(seen_turns[picks].mT @ robot_turns[picks])
        turns = rotations[:, None] @ motions[picks, :3, :3] @ rotations[:, None].mT
        targets = after.centres[picks] - rotate(turns, before.centres[picks])
        targets -= rotate(rotations[:, None], motions[picks, :3, 3])
        equations = (np.eye(3) - turns).reshape(_HYPOTHESES, 9, 3)
        normal = equations.mT @ equations + 1e-9 * np.eye(3)
        shifts = np.linalg.solve(normal, equations.mT @ targets.reshape(_HYPOTHESES, 9, 1))
        return make_poses(rotations, shifts[..., 0])

    def _polished(self, sightings: Sightings, mount_from_carrier: Poses, camera_from_mount: Poses) -> Poses:
        """Fit the chain with each well-matched probe as an instance of its own, seen twice."""
        best, distances, _ = self._match(sightings, camera_from_mount @ mount_from_carrier)
        best = best[distances <= 4 * np.quantile(distances, 0.2)]
        observed = sightings[np.concatenate([self.before[best], self.after[best]])]
        middle = mount_from_carrier[observed.frame]
        links = Links(observed, np.zeros(len(observed), np.intp), middle, np.tile(np.arange(len(best)), 2))
        held = (invert(camera_from_mount @ middle) @ observed.poses)[: len(best)]
        return fit_chain(links, Chain(camera_from_mount[None], held), iterations=3).chain.left[0]


def _possible_turns(before: Poses, after: Poses, symmetry: Symmetry, angles: Floats) -> Floats:
    """The rotations, (n, k, 3, 3), that take one pose to an equivalent of the other.

    A continuous axis contributes the two twists at which the rotation has the robot's angle.
    """
    ends = after[:, None] @ symmetry.branches
    if len(symmetry.axes) == 1:
        ends = symmetry.untwist(ends, before[:, None])
        least = np.einsum("nkij,nij->nk", ends[..., :3, :3], before[:, :3, :3])
        # The trace is 4 cos^2(tilt / 2) cos^2(twist / 2) - 1.
        ratio = (2 + 2 * np.cos(angles))[:, None] / np.maximum(least + 1, 1e-9)
        twists = 2 * np.arccos(np.sqrt(np.minimum(ratio, 1)))
        ends = np.concatenate([ends @ symmetry.turn(twists), ends @ symmetry.turn(-twists)], axis=1)
    return ends[..., :3, :3] @ before[:, None, :3, :3].mT


def _from_centroid_tracks(sightings: Sightings, mount_from_carrier: Poses) -> Poses:
    """Hypotheses from positions alone, for parts whose orientation tells nothing.

    The centroid of a kind's sightings is one point of the carrier in the frames that show them all. Given
    X's rotation the rest is linear, so the cost is a quadratic form in that rotation, searched at random.
    """
    random = np.random.default_rng(0)
    kinds = list(sightings.rows_by_kind.values())
    hypotheses = []
    for trial in range(_TRACK_TRIALS):
        seen = sightings[kinds[trial % len(kinds)]]
        frames, index, counts = np.unique(seen.frame, return_inverse=True, return_counts=True)
        centroids = np.column_stack([np.bincount(index, column) for column in seen.centres.T]) / counts[:, None]
        usual = np.bincount(counts).argmax() if trial % 2 else counts.max()
        picks = np.argsort(np.abs(counts - usual) + random.random(len(counts)))[:_TRACK_FRAMES]
        middle = mount_from_carrier[frames[picks]]
        # mount_from_camera's rotation times the centroid, less the robot's position, is linear in the rest.
        known = np.concatenate([np.kron(np.eye(3), centroids[picks, None]), -middle[:, :3, 3:]], axis=2)
        unknown = np.concatenate([np.broadcast_to(-np.eye(3), (len(picks), 3, 3)), middle[:, :3, :3]], axis=2)
        known, unknown = known.reshape(-1, 10), unknown.reshape(-1, 6)
        solution = np.linalg.lstsq(unknown, known, rcond=1e-4)[0]
        rotation, entries = np.eye(3), np.zeros(10)
        for spread in (3, 0.4, 0.15, 0.05, 0.015, 0.004):
            tried = rotation_from_vector(random.normal(0, spread, (160, 3))) @ rotation
            vectors = np.column_stack([tried.reshape(-1, 9), np.ones(len(tried))])
            best = length(vectors @ (known - unknown @ solution).T).argmin()
            rotation, entries = tried[best], vectors[best]
        hypotheses.append(invert(make_poses(rotation, solution[:3] @ entries)))
    return np.array(hypotheses)
