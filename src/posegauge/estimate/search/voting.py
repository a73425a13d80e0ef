"""Rough poses from depth, by the votes of point pairs (Drost et al. 2010).

A pair's second point is on the surface or on an edge, since a flat part has nothing else to hold it. The pairs of the
model are those that some direction shows together.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import compose, placed, turned, turns_of, vector_in
from posegauge.estimate.cues.surface_points import Scan
from posegauge.estimate.groups import first_of_each
from posegauge.estimate.lanes import LANES, any_lane, load, spread, store, truncated, where
from posegauge.estimate.options import VOTING, Ballot
from posegauge.estimate.parts.aspects import SAMPLES, Aspects
from posegauge.estimate.parts.tiles import NORMAL, tiled
from posegauge.estimate.threads import in_pieces, in_threads
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    frame_along,
    invert,
    length,
    make_poses,
    rotate,
    rotation_from_vector,
    transform,
    unit,
)
from posegauge.geometry.symmetry.group import Symmetry

# A pair's key is its distance and height in steps, and the tilt and bearing of its second normal. The last tilt
# stands for an edge.
_REACH_STEPS, _TILTS, _BEARINGS = 16, 6, 12
_KEYS = _REACH_STEPS * (2 * _REACH_STEPS + 1) * (_TILTS + 1) * _BEARINGS
_TILT_COSINES = np.cos((np.arange(_TILTS - 1) + 0.5) * np.pi / 8)
_TURNS = 32
_ROLLS = make_poses(rotation_from_vector(np.outer(np.arange(_TURNS), [-2 * np.pi / _TURNS, 0, 0])))
# So few points of a model vote, that a slot fits in two bytes and the tally stays in the processor's cache.
_MOST_OWNERS = 1024
# The last row of a tile of second points.
_IS_EDGE = 6
# Votes are whole numbers, in these parts of a unit of information.
_VOTE_SCALE = 8


class Pairs(NamedTuple):
    """The `slots` of a key begin at its place in `starts`. A slot is a turn times `stride`, plus a point of the model.

    The stride is a power of two, so that turns wrap around with one mask.
    """

    starts: Indices
    slots: np.ndarray
    weights: np.ndarray
    spans: np.ndarray
    """Only one in so many of the scene's pairs with a key votes."""
    stride: int


class PairTable:
    def __init__(self, aspects: Aspects, rows: Indices, radius: float, symmetry: Symmetry) -> None:
        """`rows` are the directions that are searched. The points on one circle of a round part vote as one."""
        self._radius, self._step = radius, VOTING.step_radii * radius
        rows = rows[aspects.surfaces[rows, 0, 3:].any(axis=1)]
        surfaces, outlines = aspects.surfaces[rows], aspects.outlines[rows]
        samples = surfaces.reshape(-1, 6)
        folds = _folds(samples[:, :3], symmetry)
        folded = np.hstack([transform(folds, samples[:, :3]), rotate(folds, samples[:, 3:])])
        firsts, owners = _model_points(folded, VOTING.model_step_radii * radius)
        self._frames = _frames(folded[firsts])
        planes = unit(np.cross(aspects.directions[rows, None], outlines[..., 3:6]))
        seconds = np.concatenate([surfaces, np.concatenate([outlines[..., :3], planes], axis=2)], axis=1)
        are_edges = np.broadcast_to(np.arange(2 * SAMPLES) >= SAMPLES, seconds.shape[:2])
        seconds = tiled(np.dstack([seconds, are_edges]))
        stride = 1 << max(len(firsts) - 1, 0).bit_length()
        entries = _model_pairs(invert(self._frames)[owners] @ folds, owners, seconds, self._step, stride)
        self._pairs = _sorted_pairs(entries, len(firsts), stride)

    def vote(self, scan: Scan, ballot: Ballot, most_references: int, is_sheet: bool = False) -> tuple[Poses, Floats]:
        """Poses of the part's centre and their votes."""
        unsigned = np.hstack([scan.edges[:, :3], scan.edges[:, 3:] * np.sign(scan.edges[:, 3:4])])
        surface, edges = in_threads(lambda points: thinned(points, self._step), [scan.surface, unsigned])
        if is_sheet:
            edges = edges[np.isfinite(_gaps(edges[:, :3], surface[:, :3], VOTING.near_face_radii * self._radius))]
        if not (len(surface) and len(edges) and len(self._frames)):
            return np.zeros((0, 4, 4)), np.zeros(0)
        # The middle of a floor has many pairs, and no part.
        gaps = _gaps(surface[:, :3], edges[:, :3], 2 * VOTING.near_edge_radii * self._radius)
        frames = self._references(surface[gaps < VOTING.near_edge_radii * self._radius], ballot, most_references)
        seconds = self._second_points(surface[np.isfinite(gaps)], edges, scan.has_picture)
        places = _strip_places(seconds[:, :2], self._step)
        order = np.argsort(places, kind="stable")
        given = tiled(seconds[order]), places[order], self._step, self._pairs, ballot.poses_each

        def voted(rows: slice) -> tuple[Poses, Floats]:
            own = frames[rows]
            slots, votes = _vote(invert(own), _strip_places(own[:, :2, 3], self._step), *given)
            return _voted_poses(own, invert(self._frames), slots, votes, self._pairs.stride), votes[votes > 0]

        poses, votes = zip(*in_pieces(voted, len(frames), least_size=32), strict=True)
        return np.concatenate(poses), np.concatenate(votes)

    def _second_points(self, surface: Floats, edges: Floats, has_picture: bool) -> Floats:
        """With a last column that says which are edges."""
        step = VOTING.pair_step_radii * self._radius
        surface = thinned(surface, step)
        # A picture's edges are often printing, and a part with many pairs needs only some.
        if has_picture and len(self._pairs.slots) > VOTING.many_pairs:
            edges = edges[_one_a_cell(edges[:, :3].copy(), step)]
        return np.column_stack([np.vstack([surface, edges]), np.repeat([0, 1], [len(surface), len(edges)])])

    def _references(self, points: Floats, ballot: Ballot, most: int) -> Poses:
        """The frames of the points that collect votes."""
        points = points[_one_a_cell(_drawn_in(points), ballot.reference_step_radii * self._radius)]
        return _frames(points[np.sort(np.random.default_rng(0).permutation(len(points))[:most])])


def _gaps(points: Floats, others: Floats, reach: float) -> Floats:
    """From each point to the nearest of the `others`, or infinity beyond the `reach`."""
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)
    return np.concatenate(
        in_pieces(lambda rows: tree.query(points[rows], distance_upper_bound=reach)[0], len(points), least_size=2000)
    )


def _folds(points: Floats, symmetry: Symmetry) -> Poses:
    """For each point of a round part, the turn that takes it onto one meridian. The points of other parts stay."""
    if not len(symmetry.axes):
        return np.broadcast_to(np.eye(4), (len(points), 4, 4))
    _, x, y = ((points - symmetry.point) @ frame_along(symmetry.axes[0])).T
    return symmetry.turn(-np.arctan2(y, x))


def _model_points(samples: Floats, step: float) -> tuple[Indices, Indices]:
    """The samples that stand for the model, and which of them stands for each. An intricate part gets a longer step."""
    _, firsts, owners = np.unique(_cells(samples, step), return_index=True, return_inverse=True)
    return (firsts, owners) if len(firsts) <= _MOST_OWNERS else _model_points(samples, 1.1 * step)


def _sorted_pairs(entries: Indices, owners: int, stride: int) -> Pairs:
    entries.sort()
    keys, slots = np.divmod(entries, _TURNS * stride)
    starts = np.searchsorted(keys, np.arange(_KEYS + 1))
    shares = np.diff(starts) / (_TURNS * max(owners, 1))
    # A pair that the part has everywhere says little, and is the dearest to count.
    common = VOTING.common_pairs * np.sqrt(max(owners, 1) / _MOST_OWNERS)
    spans = 2 ** np.clip(np.floor(np.log2(np.diff(starts) / common + 1)), 0, 4)
    weights = _VOTE_SCALE * np.log1p(1 / (shares + 0.001)) * np.sqrt(spans)
    return Pairs(starts, slots.astype(np.uint16), weights.astype(np.uint16), spans.astype(np.uint8), stride)


def _strip_places(points: Floats, step: float) -> Floats:
    """Points in order of this lie in strips, each half a reach wide, and within a strip in order of y."""
    return np.floor(points[:, 0] / (step * _REACH_STEPS / 2)) * 2**20 + points[:, 1] / step


def _frames(points: Floats) -> Poses:
    return make_poses(frame_along(points[:, 3:]), points[:, :3])


@kernel
def _cells(points: Floats, step: float) -> Indices:
    """One number for each cube and way of facing. Cubes repeat only after thousands of steps."""
    cells = np.zeros(len(points), np.intp)
    for row, point in enumerate(points):
        for place in point[:3]:
            cells[row] = cells[row] << 12 | int(np.floor(place / step)) & 4095
        for facing in point[3:]:
            cells[row] = cells[row] << 2 | int(np.rint(1.4 * facing)) + 1
    return cells


def thinned(points: Floats, step: float) -> Floats:
    """One row for each cube and, if the rows have normals, each way of facing."""
    return points[_one_a_cell(points, step)]


def _one_a_cell(points: Floats, step: float) -> Indices:
    return first_of_each(_cells(points, step))


def _drawn_in(points: Floats) -> Floats:
    """With the far ones moved nearer. A room behind the parts has few pixels, but would have most of the cubes."""
    distances = length(points[:, :3])
    limit = VOTING.far_medians * np.median(distances) if len(points) else 0
    return np.hstack([points[:, :3] * np.minimum(limit / distances, 1)[:, None], points[:, 3:]])


@lean
def _describe(frame: Poses, seconds: np.ndarray, step: float, described: np.ndarray) -> bool:
    """The keys of a tile's pairs, or -1, and their turns about the first point's normal, as two rows of `described`.

    `frame` takes that point to the x axis. Returns whether any pair has a key.
    """
    height, u, v = placed(frame, seconds)
    height, u, v = height * (1 / step), u * (1 / step), v * (1 / step)
    has_key = (u * u + v * v >= 2) & (u * u + v * v + height * height < _REACH_STEPS**2)
    if not any_lane(has_key):
        return False
    upright, normal_u, normal_v = turned(frame, *vector_in(seconds, NORMAL))
    tilt, is_edge = spread(0), load(seconds, _IS_EDGE) > 0
    for cosine in _TILT_COSINES:
        tilt += upright < cosine
    tilt = where(is_edge, _TILTS, tilt)
    turns = turns_of(u * normal_u + v * normal_v, u * normal_v - v * normal_u)
    # An edge's normal has no sign.
    bearing = where(tilt > 0, truncated(turns * where(is_edge, 2 * _BEARINGS, _BEARINGS) + 0.5) % _BEARINGS, 0)
    place = truncated(np.sqrt(u * u + v * v)) * (2 * _REACH_STEPS + 1) + truncated(height + (_REACH_STEPS + 0.5))
    store(described, 0, where(has_key, (place * (_TILTS + 1) + tilt) * _BEARINGS + bearing, -1))
    store(described, 1, truncated(turns_of(u, v) * _TURNS) % _TURNS)
    return True


@kernel
def _model_pairs(frames: Poses, owners: Indices, seconds: np.ndarray, step: float, stride: int) -> Indices:
    """Each distinct key, turn and first point, as one number. There are a frame and an owner for each sample."""
    entries, count = np.empty(owners.size * seconds.shape[1] * LANES, np.int64), 0
    seen, described, previous = np.zeros(_KEYS, np.uint32), np.zeros((2, LANES), np.int32), -1
    for sample in np.argsort(owners):
        owner = owners[sample]
        if owner != previous:
            seen[:], previous = 0, owner
        for tile in range(seconds.shape[1]):
            has_keys = _describe(frames[sample], seconds[sample // SAMPLES, tile], step, described)
            for lane in range(LANES if has_keys else 0):
                key, turn = described[0, lane], described[1, lane]
                if key >= 0 and not seen[key] >> turn & 1:
                    seen[key] |= 1 << turn
                    entries[count] = (key * _TURNS + turn) * stride + owner
                    count += 1
    return entries[:count].copy()


@kernel
def _vote(
    inverses: Poses, own_places: Floats, seconds: np.ndarray, places: Floats, step: float, pairs: Pairs, count: int
) -> tuple[Indices, Floats]:
    """For each reference the best `count` slots. `seconds` are tiles of points, in the order of their `places`."""
    chosen, votes = np.zeros((len(inverses), count), np.intp), np.zeros((len(inverses), count))
    tally, tops = np.zeros((_TURNS, pairs.stride), np.uint16), np.zeros(pairs.stride, np.uint16)
    seen, described = np.zeros(_KEYS, np.uint32), np.zeros((2, LANES), np.int32)
    listed = np.zeros((len(seconds) * LANES + 1, 2), np.uint32)
    for reference, inverse in enumerate(inverses):
        filled = 0
        for strip in range(-2, 3):
            middle = own_places[reference] + strip * 2**20
            first, last = np.searchsorted(places, middle - _REACH_STEPS), np.searchsorted(places, middle + _REACH_STEPS)
            for tile in range(first // LANES, (last + LANES - 1) // LANES):
                if _describe(inverse, seconds[tile], step, described):
                    filled = _list_new(described, pairs, seen, listed, filled)
        tally[:] = 0
        _tally(listed[:filled], pairs, seen, tally.reshape(-1))
        _keep_best(tally, tops, chosen[reference], votes[reference])
    return chosen, votes


@kernel
def _voted_poses(references: Poses, model_inverses: Poses, slots: Indices, votes: Floats, stride: int) -> Poses:
    """Of each reference's slots that got votes."""
    poses, rolled, count = np.zeros((slots.size, 4, 4)), np.eye(4), 0
    for row, column in np.ndindex(slots.shape):
        if votes[row, column] > 0:
            turn, owner = divmod(slots[row, column], stride)
            compose(references[row], _ROLLS[turn], rolled)
            compose(rolled, model_inverses[owner], poses[count])
            poses[count, 3, 3] = 1
            count += 1
    return poses[:count]


@lean
def _list_new(described: np.ndarray, pairs: Pairs, seen: np.ndarray, listed: np.ndarray, filled: int) -> int:
    """Adds each key and turn that votes and was not yet `seen`. It has no branch, since none could be predicted."""
    for lane in range(LANES):
        key, turn = np.uint64(max(described[0, lane], 0)), described[1, lane]
        votes = (described[0, lane] >= 0) & (lane & (pairs.spans[key] - 1) == 0)
        is_new = np.uint32(votes & (pairs.starts[key + 1] > pairs.starts[key])) & ~(seen[key] >> turn) & 1
        seen[key] |= is_new << turn
        listed[np.uint64(filled), 0], listed[np.uint64(filled), 1] = key, turn
        filled += is_new
    return filled


@lean
def _tally(listed: np.ndarray, pairs: Pairs, seen: np.ndarray, tally: np.ndarray) -> None:
    """It also clears `seen`."""
    mask = np.uint64(len(tally) - 1)
    for row in range(len(listed)):
        key, turn = listed[row, 0], listed[row, 1]
        weight, back = pairs.weights[key], np.uint64((_TURNS - turn) * pairs.stride)
        seen[key] = 0
        for index in range(np.uint64(pairs.starts[key]), np.uint64(pairs.starts[key + 1])):
            tally[(np.uint64(pairs.slots[index]) + back) & mask] += weight


@lean
def _keep_best(tally: np.ndarray, tops: np.ndarray, chosen: Indices, votes: Floats) -> None:
    """Each point of the model offers only its best turn. `tops` is scratch space."""
    tops[:] = 0
    for turn in range(_TURNS):
        for owner in range(len(tops)):
            tops[owner] = max(tops[owner], tally[turn, owner])
    weakest = 0
    for owner in range(len(tops)):
        if tops[owner] > votes[weakest]:
            votes[weakest], chosen[weakest] = tops[owner], owner
            for place in range(len(votes)):
                weakest = place if votes[place] < votes[weakest] else weakest
    for place in range(len(chosen)):
        owner, turn = chosen[place], 0
        while tally[turn, owner] != tops[owner]:
            turn += 1
        chosen[place] = turn * len(tops) + owner
