"""Rough poses from depth, by the votes of point pairs (Drost et al. 2010).

A pair's second point is on the surface or on an edge, since a flat part has nothing else to hold it. The pairs of the
model are those that some direction shows together.
"""

import numpy as np
from scipy.spatial import KDTree

from posegauge.compiled import inlined, kernel
from posegauge.estimate.parts.aspects import SAMPLES, Aspects
from posegauge.geometry.poses import Floats, Indices, Poses, frame_along, invert, make_poses, rotation_from_vector, unit

_STEP_RADII, _REACH_STEPS = 0.09, 16
_TURNS, _TILTS, _BEARINGS = 32, 6, 12
_KEYS = _REACH_STEPS * (2 * _REACH_STEPS + 1) * (_TILTS + 1) * _BEARINGS
_REFERENCE_RADII, _NEAR_EDGE_RADII = 0.25, 0.25
_REFERENCES_BY_PAIRS, _FEWEST_REFERENCES, _MOST_REFERENCES = 6e9, 8000, 30000
_POSES_A_REFERENCE = 4


class PairTable:
    def __init__(self, aspects: Aspects, rows: Indices, radius: float) -> None:
        """`rows` are the directions that symmetry does not repeat."""
        self._radius, self._step = radius, _STEP_RADII * radius
        rows = rows[aspects.surfaces[rows, 0, 3:].any(axis=1)]
        surfaces, outlines = aspects.surfaces[rows], aspects.outlines[rows]
        samples = surfaces.reshape(-1, 6)
        _, firsts, owners = np.unique(_cells(samples, 1.3 * self._step), return_index=True, return_inverse=True)
        self._frames = _frames(samples[firsts])
        planes = unit(np.cross(aspects.directions[rows, None], outlines[..., 3:6]))
        seconds = np.concatenate([surfaces, np.concatenate([outlines[..., :3], planes], axis=2)], axis=1)
        entries = _model_pairs(invert(self._frames), owners.reshape(len(rows), SAMPLES), seconds, self._step)
        entries.sort()
        keys, self._slots = np.divmod(entries, 2 * _TURNS * len(firsts))
        self._slots = self._slots.astype(np.uint32)
        self._most_references = int(
            np.clip(_REFERENCES_BY_PAIRS / (len(keys) + 1), _FEWEST_REFERENCES, _MOST_REFERENCES)
        )
        self._starts = np.searchsorted(keys, np.arange(_KEYS + 1))

    def vote(self, surface: Floats, edges: Floats) -> tuple[Poses, Floats]:
        """Poses of the part's centre and their votes, from rows of a point and a normal."""
        surface = thinned(surface, self._step)
        edges = thinned(np.hstack([edges[:, :3], edges[:, 3:] * np.sign(edges[:, 3:4])]), self._step)
        if not (len(surface) and len(edges) and len(self._frames)):
            return np.zeros((0, 4, 4)), np.zeros(0)
        # The middle of a floor has many pairs, and no part.
        gaps = KDTree(edges[:, :3], balanced_tree=False).query(surface[:, :3], distance_upper_bound=self._radius / 2)[0]
        references = thinned(surface[gaps < _NEAR_EDGE_RADII * self._radius], _REFERENCE_RADII * self._radius)
        references = references[np.random.default_rng(0).permutation(len(references))[: self._most_references]]
        surface = surface[np.isfinite(gaps)]
        seconds, frames = np.vstack([surface, edges]), _frames(references)
        order = np.argsort(seconds[:, 0])
        slots, votes = _vote(
            frames,
            invert(frames),
            seconds[order],
            order >= len(surface),
            self._step,
            self._starts,
            self._slots,
            len(self._frames),
        )
        owners, turns = np.divmod(slots, _TURNS)
        rolls = make_poses(rotation_from_vector(turns[..., None] * [-2 * np.pi / _TURNS, 0, 0]))
        poses = frames[:, None] @ rolls @ invert(self._frames)[owners]
        return poses[votes > 0], votes[votes > 0]


def _frames(points: Floats) -> Poses:
    return make_poses(frame_along(points[:, 3:]), points[:, :3])


def _cells(points: Floats, step: float) -> Indices:
    cells = np.hstack([np.floor(points[:, :3] / step) % 4096, np.rint(1.4 * points[:, 3:]) + 1]).astype(np.intp)
    return cells @ np.array([2**30, 2**18, 2**6, 16, 4, 1])[: cells.shape[1]]


def thinned(points: Floats, step: float) -> Floats:
    """One row for each cube and, if the rows have normals, each way of facing."""
    return points[np.unique(_cells(points, step), return_index=True)[1]]


@inlined
def _describe(frame: Poses, seconds: Floats, row: int, is_edge: bool, step: float) -> tuple[int, int]:
    """A pair's key, or -1, and its turn about the first point's normal. `frame` takes that point to the x axis."""
    x, y, z, a, b, c = (
        seconds[row, 0],
        seconds[row, 1],
        seconds[row, 2],
        seconds[row, 3],
        seconds[row, 4],
        seconds[row, 5],
    )
    height = (frame[0, 0] * x + frame[0, 1] * y + frame[0, 2] * z + frame[0, 3]) / step
    u = (frame[1, 0] * x + frame[1, 1] * y + frame[1, 2] * z + frame[1, 3]) / step
    v = (frame[2, 0] * x + frame[2, 1] * y + frame[2, 2] * z + frame[2, 3]) / step
    if u * u + v * v < 2 or u * u + v * v + height * height >= _REACH_STEPS**2:
        return -1, 0
    normal_u, normal_v = (
        frame[1, 0] * a + frame[1, 1] * b + frame[1, 2] * c,
        frame[2, 0] * a + frame[2, 1] * b + frame[2, 2] * c,
    )
    upright = min(max(frame[0, 0] * a + frame[0, 1] * b + frame[0, 2] * c, -1.0), 1.0)
    tilt = _TILTS if is_edge else min(int(np.arccos(upright) * (8 / np.pi) + 0.5), _TILTS - 1)
    bearing = 0
    if tilt:
        angle = np.arctan2(u * normal_v - v * normal_u, u * normal_u + v * normal_v) / (2 * np.pi) + 1
        bearing = int(angle * _BEARINGS * (2 if is_edge else 1) + 0.5) % _BEARINGS
    place = int(np.sqrt(u * u + v * v)) * (2 * _REACH_STEPS + 1) + int(height + _REACH_STEPS + 0.5)
    return (place * (_TILTS + 1) + tilt) * _BEARINGS + bearing, int(
        (np.arctan2(v, u) / (2 * np.pi) + 1) * _TURNS
    ) % _TURNS


@kernel
def _model_pairs(frames: Poses, owners: Indices, seconds: Floats, step: float) -> Indices:
    """Each distinct key, first point and turn, as one number."""
    entries, count, last = np.empty(owners.size * seconds.shape[1], np.int64), 0, np.full((_KEYS, _TURNS), -1, np.int32)
    for owner, frame in enumerate(frames):
        for aspect in np.unique(np.nonzero(owners == owner)[0]):
            for row in range(seconds.shape[1]):
                key, turn = _describe(frame, seconds[aspect], row, row >= SAMPLES, step)
                if key >= 0 and last[key, turn] != owner:
                    last[key, turn], entries[count] = owner, (key * len(frames) + owner) * 2 * _TURNS + turn
                    count += 1
    return entries[:count].copy()


@kernel
def _vote(
    frames: Poses,
    inverses: Poses,
    seconds: Floats,
    is_edge: np.ndarray,
    step: float,
    starts: Indices,
    slots: np.ndarray,
    owners: int,
) -> tuple[Indices, Floats]:
    """For each reference the best few model points and turns. `seconds` are sorted by x."""
    chosen, votes = np.zeros((len(frames), _POSES_A_REFERENCE), np.intp), np.zeros((len(frames), _POSES_A_REFERENCE))
    # A row holds two full turns, which spares the inner loop a remainder.
    tally, last = np.zeros(owners * 2 * _TURNS, np.float32), np.full((_KEYS, _TURNS), -1, np.int32)
    xs, ys, reach = seconds[:, 0].copy(), seconds[:, 1].copy(), _REACH_STEPS * step
    for reference, inverse in enumerate(inverses):
        x, y = frames[reference, 0, 3], frames[reference, 1, 3]
        tally[:] = 0
        for row in range(np.searchsorted(xs, x - reach), np.searchsorted(xs, x + reach)):
            if abs(ys[row] - y) > reach:
                continue
            key, turn = _describe(inverse, seconds, row, is_edge[row], step)
            if key < 0 or last[key, turn] == reference:
                continue
            last[key, turn] = reference
            own, shifted = slots[starts[key] : starts[key + 1]], tally[_TURNS - turn :]
            # A pair that the part has everywhere says little.
            weight = np.float32(np.log(1 + owners * _TURNS / (len(own) + 0.001 * owners * _TURNS)))
            for slot in own:
                shifted[slot] += weight
        for owner in range(owners):
            first, best, best_turn = owner * 2 * _TURNS, np.float32(0), 0
            for turn in range(_TURNS):
                total = tally[first + turn] + tally[first + _TURNS + turn]
                if total > best:
                    best, best_turn = total, turn
            weakest = 0
            for place in range(1, _POSES_A_REFERENCE):
                if votes[reference, place] < votes[reference, weakest]:
                    weakest = place
            if best > votes[reference, weakest]:
                votes[reference, weakest], chosen[reference, weakest] = best, owner * _TURNS + best_turn
    return chosen, votes
