"""Find the physical instances among estimates that are expressed in the carrier's frame.

There each instance is a tight cluster with at most one member a frame. Duplicates and repeated wrong poses
form clusters too; they are told apart because two parts cannot share a place, and because a wrong pose
appears instead of its instance, not beside it.
"""

import math
from dataclasses import dataclass

import numpy as np

from posegauge.batches import spread_rows, thinned
from posegauge.evaluate.instances.matching import PAPER_GATE_ANGLE, PAPER_GATE_MM, Gate
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Poses, angle_between, frechet_mean, length, rotate, transform
from posegauge.kinematics.sightings import Sightings, first_of_each

_CHANCE_OF_FALSE_INSTANCE = 0.02
# A cluster's orientation is the candidate that most of its voters agree with.
_MOST_VOTERS, _MOST_CANDIDATES = 48, 16
# The reach is this many times the lower quartile of the gaps between frames, which outliers do not spoil.
_REACH_IN_QUARTILES = 2.5
# Estimates are taken as seeds in the order of their distance to so many neighbours.
_SEED_NEIGHBOURS = 5
# A cluster at the place of one that is seen so many times as often is that part, taken for another kind.
_MISTAKEN_RATIO = 3
# Two parts overlap if their centres are within this share of the mesh's extent along each axis.
_OVERLAP_SHARE = 0.7
# A thin part counts as this thick, since two estimates of one part differ by about that much.
_LEAST_THICKNESS_MM = 4
# Two real parts share at least this much of the frames that they would share by chance.
_TOGETHER_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Cluster:
    """`rows` agree with `pose`. `frames` show something at its place, however it is turned."""

    kind: int
    pose: Poses
    centre: Floats
    rows: Indices
    frames: frozenset[int]


@dataclass(frozen=True)
class _Reach:
    millimetres: float
    angle: float


def find_instances(run: Run, held: Sightings, rows: Indices) -> list[Cluster]:
    """The instances among `held`, which are the run's estimates `rows`. The best supported come first."""
    frame_count = len(np.unique(held.frame))
    found = []
    for kind, own in held.rows_by_kind.items():
        seen = held[own]
        reach = _measure_reach(seen, float(Gate.of(run).millimetres[kind]))
        clusters = _clusters(seen, rows[own], run.scores[rows[own]], reach, bool(run.has_mesh[kind]))
        found += _real_ones(run, seen, clusters, reach, frame_count)
    found.sort(key=lambda cluster: -len(cluster.rows))
    centres, support = np.array([each.centre for each in found]), np.array([len(each.rows) for each in found])

    def is_mistaken(cluster: Cluster) -> bool:
        is_at_its_place = length(centres - cluster.centre) < PAPER_GATE_MM
        return bool(np.any(is_at_its_place & (support > _MISTAKEN_RATIO * len(cluster.rows))))

    return [cluster for cluster in found if not is_mistaken(cluster)]


def _measure_reach(seen: Sightings, gate_mm: float) -> _Reach:
    """The paper's gate, widened for an estimator that scatters more, so that it still gets its instances."""
    frames = np.random.default_rng(0).permutation(np.unique(seen.frame))
    if len(frames) < 3:
        return _Reach(PAPER_GATE_MM, PAPER_GATE_ANGLE)
    partner = np.zeros(frames.max() + 1, dtype=np.intp)
    partner[frames] = np.roll(frames, 1)
    distances, nearest = Tree(seen.centres, seen.frame).nearest(seen.centres, partner[seen.frame])
    usual_gap = np.quantile(np.minimum(distances, 1e6), 0.25)
    millimetres = float(np.clip(_REACH_IN_QUARTILES * usual_gap, PAPER_GATE_MM, max(1.5 * seen.radii[0], gate_mm)))
    close = np.flatnonzero(distances[:, 0] <= millimetres)
    angles = seen[close].angles_to(seen.poses[nearest[close, 0]]) if len(close) else np.zeros(1)
    angle = np.clip(_REACH_IN_QUARTILES * np.quantile(angles, 0.25), PAPER_GATE_ANGLE, 4 * PAPER_GATE_ANGLE)
    return _Reach(millimetres, float(angle))


def _clusters(seen: Sightings, rows: Indices, scores: Floats, reach: _Reach, is_oriented: bool) -> list[Cluster]:
    tree, shape = Tree(seen.centres), seen.shapes[seen.kind[0]]
    spreads = tree.nearest(seen.centres, count=1 + _SEED_NEIGHBOURS, reach=reach.millimetres)[0][:, 1:]
    seeds = np.argsort(np.minimum(spreads, 2 * reach.millimetres).sum(axis=1), kind="stable")
    is_free = np.ones(len(seen), dtype=bool)
    clusters = []
    for seed in seeds[np.isfinite(spreads[seeds, 0])]:
        if not is_free[seed]:
            continue
        centre = seen.centres[seed]
        for _ in range(2):
            near = tree.within(centre, reach.millimetres)
            near = np.union1d(near[is_free[near]], [seed])
            distances = length(seen.centres[near] - centre)
            nearest = near[first_of_each(seen.frame[near], distances)]
            centre = np.median(seen.centres[nearest], axis=0)
        if len(nearest) < 2:
            is_free[seed] = False
            continue
        mode = _usual_pose(seen[nearest], scores[nearest], reach.angle)
        aligned = shape.symmetry.align(seen.poses[near], mode)
        agrees = angle_between(aligned, mode) <= reach.angle
        members = first_of_each(seen.frame[near], ~agrees, distances)
        is_free[near[members]] = False
        agreeing = members[agrees[members]]
        pose = frechet_mean(aligned[agreeing])
        pose[:3, 3] += centre - transform(pose, shape.centre)
        # Without a mesh, positions that agree over many frames are evidence enough.
        counted = members if not is_oriented and len(members) > 3 else agreeing
        frames = frozenset(seen.frame[near[members]].tolist())
        clusters.append(Cluster(int(seen.kind[0]), pose, centre, rows[near[counted]], frames))
    return sorted(clusters, key=lambda cluster: -len(cluster.rows) - len(cluster.frames))


def _usual_pose(seen: Sightings, scores: Floats, reach_angle: float) -> Poses:
    """The one whose orientation most others are near. Scores only break ties."""
    voters = spread_rows(len(seen), _MOST_VOTERS)
    candidates = seen.poses[voters[thinned(len(voters), _MOST_CANDIDATES)], None]
    aligned = seen.shapes[seen.kind[0]].symmetry.align(seen.poses[voters], candidates)
    closeness = np.maximum(1 - angle_between(aligned, candidates) / reach_angle, 0)
    return candidates[(closeness @ (1 + 0.01 * np.tanh(scores[voters]))).argmax(), 0]


def _real_ones(run: Run, seen: Sightings, clusters: list[Cluster], reach: _Reach, frame_count: int) -> list[Cluster]:
    most_at_once, common = int(np.bincount(seen.frame).max()), max(3, frame_count // 4)
    strays = len(seen) - sum(len(cluster.frames) for cluster in clusters if len(cluster.frames) >= common)
    neighbours_by_chance = max(strays, 1) * _chance_of_agreeing(seen, reach)
    real: list[Cluster] = []
    for cluster in clusters:
        # A rare cluster counts only if strays would seldom gather so, by Poisson's law.
        others = len(cluster.rows) - 1
        log_chance = math.log(max(strays, 1)) + others * math.log(neighbours_by_chance) - math.lgamma(others + 1)
        if len(cluster.frames) < common and (others < 1 or log_chance > math.log(_CHANCE_OF_FALSE_INSTANCE)):
            continue
        # One too many that never shows beside some other is a wrong pose of that one.
        if len(real) >= most_at_once and any(cluster.frames.isdisjoint(other.frames) for other in real):
            continue
        distances = length(np.array([other.centre for other in real]).reshape(-1, 3) - cluster.centre)
        close = np.flatnonzero(distances < max(1.2 * seen.radii[0], 2 * reach.millimetres))
        if all(_are_two_parts(run, cluster, real[index], reach, frame_count) for index in close):
            real.append(cluster)
    return real


def _are_two_parts(run: Run, cluster: Cluster, stronger: Cluster, reach: _Reach, frame_count: int) -> bool:
    mesh = run.parts[cluster.kind].mesh
    gap = np.abs(rotate(stronger.pose[:3, :3].T, cluster.centre - stronger.centre))
    overlaps = mesh is None or bool(np.all(gap < np.maximum(_OVERLAP_SHARE * mesh.extents, _LEAST_THICKNESS_MM)))
    if overlaps and (length(gap) < reach.millimetres or 2 * len(cluster.rows) < len(stronger.rows)):
        return False
    together = len(cluster.frames & stronger.frames)
    return together >= max(2, _TOGETHER_SHARE * len(cluster.frames) * len(stronger.frames) / frame_count)


def _chance_of_agreeing(seen: Sightings, reach: _Reach) -> float:
    """That two stray estimates, anywhere among the parts and turned at random, fall within the reach."""
    symmetry = seen.shapes[seen.kind[0]].symmetry
    low, high = np.quantile(seen.centres, [0.1, 0.9], axis=0)
    # A ball over the box of the parts, and the share of all rotations, or of all directions, within the angle.
    place = 4.2 * reach.millimetres**3 / np.prod(high - low + 2 * max(seen.radii[0], 3 * reach.millimetres))
    turn = {0: reach.angle**3 / (6 * np.pi), 1: reach.angle**2 / 4}.get(len(symmetry.axes), 1.0)
    return float(place * min(1.0, turn * len(symmetry.branches)))
