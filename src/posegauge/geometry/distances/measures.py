"""MVD and ADD: the largest and the mean distance between a vertex under two poses."""

from collections.abc import Callable

import numpy as np

from posegauge import progress
from posegauge.geometry.distances.listed_symmetries import mssd
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Poses, invert, length, transform
from posegauge.geometry.symmetry.group import Symmetry

_PRECISION_MM = 1e-5
# Only a distance that barely depends on the angle needs this many, and then any angle is as good.
_MOST_EXCHANGES = 32
_PAIRS_AT_ONCE = 2**14


def mvd(mesh: Mesh, poses: Poses, references: Poses, symmetry: Symmetry | None = None) -> Floats:
    """The maximum vertex distance in millimetres, least over the `symmetry` for each pair.

    `poses` and `references` are (..., 4, 4) poses of the `mesh`, in millimetres, and broadcast against each other.
    """
    return closest_equivalents(mesh, poses, references, symmetry)[0]


def add(mesh: Mesh, poses: Poses, references: Poses, symmetry: Symmetry | None = None) -> Floats:
    """The mean vertex distance in millimetres, under the symmetry that gives the least MVD. Arguments as in `mvd`."""
    return mvd_and_add(mesh, poses, references, symmetry)[1]


def add_s(mesh: Mesh, poses: Poses, references: Poses) -> Floats:
    """ADD-S: the mean distance from each vertex under the reference to the nearest one under the pose."""
    # Only this needs the compiler, which is slow to import.
    from posegauge.geometry.distances.nearest import NearestPoints

    relative, points = invert(poses) @ references, NearestPoints(mesh.vertices)
    means = [points.mean_distance(move) for move in progress.track(list(relative.reshape(-1, 4, 4)), "ADD-S of pose")]
    return np.reshape(means, relative.shape[:-2])


def mvd_and_add(mesh: Mesh, poses: Poses, references: Poses, symmetry: Symmetry | None = None) -> tuple[Floats, Floats]:
    largest, equivalents = closest_equivalents(mesh, poses, references, symmetry)
    mean = mesh.cloud.mean((equivalents - references).reshape(-1, 4, 4)).reshape(largest.shape)
    return largest, np.minimum(mean, largest)


def closest_equivalents(
    mesh: Mesh, poses: Poses, references: Poses, symmetry: Symmetry | None = None
) -> tuple[Floats, Poses]:
    """The least MVD, and the equivalent of each pose that has it."""
    symmetry = symmetry or Symmetry()
    poses, references = np.broadcast_arrays(poses, references)
    shape = poses.shape
    poses, references = poses.reshape(-1, 4, 4), references.reshape(-1, 4, 4)
    distances, equivalents = np.empty(len(poses)), np.empty(poses.shape)
    for start in range(0, len(poses), _PAIRS_AT_ONCE):
        rows = slice(start, start + _PAIRS_AT_ONCE)
        distances[rows], equivalents[rows] = _over_branches(mesh, poses[rows], references[rows], symmetry)
    return distances.reshape(shape[:-2]), equivalents.reshape(shape)


def _over_branches(mesh: Mesh, poses: Poses, references: Poses, symmetry: Symmetry) -> tuple[Floats, Poses]:
    if symmetry.is_spherical:
        # Any other turn of a sphere moves some vertex at least as far as the centre moves.
        poses = symmetry.align(poses, references)
        return mesh.cloud.farthest(poses - references)[0], poses
    if len(symmetry.axes) == 0:
        distances, branch = mssd(mesh, poses, references, symmetry.branches)
        return distances, poses @ symmetry.branches[branch]
    candidates = poses[:, None] @ symmetry.branches
    waves = _waves((invert(candidates) @ references[:, None])[:, :, None], mesh.cloud.extremes, symmetry)
    bounds = np.sqrt(np.maximum(waves[..., 0] - length(waves[..., 1:]), 0).max(axis=-1))
    distances, equivalents = np.full(len(poses), np.inf), poses.copy()
    for branch in bounds.argsort(axis=1).T:
        rows = np.flatnonzero(bounds[np.arange(len(poses)), branch] < distances)
        if len(rows) == 0:
            break
        found, tried = _over_axis(mesh.cloud.farthest, candidates[rows, branch[rows]], references[rows], symmetry)
        better = found < distances[rows]
        distances[rows[better]], equivalents[rows[better]] = found[better], tried[better]
    return distances, equivalents


def _over_axis(
    farthest: Callable[[Floats], tuple[Floats, Floats]], poses: Poses, references: Poses, symmetry: Symmetry
) -> tuple[Floats, Poses]:
    """Minimise over a continuous axis by exchange.

    Each vertex's squared distance is a sinusoid in the angle. The least of the upper envelope of a few
    vertices bounds the answer from below, and lies at a trough or a crossing. The vertex that is farthest
    at that angle joins them, until the bound meets the best distance found.
    """
    poses = symmetry.untwist(poses, references)
    relative = invert(poses) @ references
    distances, equivalents = np.full(len(poses), np.inf), poses.copy()
    rows, tried = np.arange(len(poses)), poses
    waves, stops, heights = np.empty((len(rows), 0, 3)), np.empty((len(rows), 0, 3)), np.empty((len(rows), 0))
    for _ in range(_MOST_EXCHANGES):
        found, vertices = farthest(tried - references[rows])
        better = found < distances[rows]
        distances[rows[better]], equivalents[rows[better]] = found[better], tried[better]

        wave = _waves(relative[rows], vertices, symmetry)[:, None]
        new_stops = _trough_and_crossings(wave, waves)
        waves = np.concatenate([waves, wave], axis=1)
        heights = np.hstack([np.maximum(heights, (stops @ wave.mT)[..., 0]), (waves @ new_stops.mT).max(axis=1)])
        stops = np.concatenate([stops, new_stops], axis=1)

        is_open = distances[rows] > np.sqrt(np.maximum(heights.min(axis=1), 0)) + _PRECISION_MM
        if not is_open.any():
            break
        rows, waves, stops, heights = rows[is_open], waves[is_open], stops[is_open], heights[is_open]
        _, cosine, sine = stops[np.arange(len(rows)), heights.argmin(axis=1)].T
        tried = poses[rows] @ symmetry.turn(np.arctan2(sine, cosine))
    return distances, equivalents


def _waves(relative: Poses, vertices: Floats, symmetry: Symmetry) -> Floats:
    """(a, b, c) such that |turn(angle) v - relative v|^2 = a + b cos(angle) + c sin(angle)."""
    axis = symmetry.axes[0]
    hubs = symmetry.point + ((vertices - symmetry.point) @ axis)[..., None] * axis
    spokes, targets = vertices - hubs, transform(relative, vertices) - hubs
    constant = np.vecdot(spokes, spokes) + np.vecdot(targets, targets)
    return np.stack(
        [constant, -2 * np.vecdot(spokes, targets), -2 * np.vecdot(np.cross(axis, spokes), targets)], axis=-1
    )


def _trough_and_crossings(wave: Floats, others: Floats) -> Floats:
    """(1, cos, sin) of the angles at which a sinusoid is lowest, or meets one of the others."""
    gap = others - wave
    phase = np.arctan2(gap[..., 2], gap[..., 1])
    half_width = np.arccos(np.clip(-gap[..., 0] / np.maximum(length(gap[..., 1:]), 1e-100), -1, 1))
    angles = np.hstack([np.arctan2(-wave[..., 2], -wave[..., 1]), phase - half_width, phase + half_width])
    return np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=-1)
