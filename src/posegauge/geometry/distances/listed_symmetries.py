"""The largest vertex distance, in space and in the image, least over a finite list of symmetries."""

from collections.abc import Callable

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Poses

_CANDIDATES_AT_ONCE = 2**15


def mspd(
    mesh: Mesh, poses: Poses, references: Poses, matrices: Floats, branches: Poses, ceiling: float = np.inf
) -> Floats:
    """The maximum distance in pixels under (n, 3, 3) camera matrices, least over the branches of `poses`."""
    moved, fixed = matrices @ poses[:, :3], matrices @ references[:, :3]

    def farthest(rows: Indices, branch: Indices) -> Floats:
        return mesh.cloud.farthest_in_image(moved[rows] @ branches[branch], fixed[rows])

    return _least_over_branches(mesh, moved, fixed, branches, farthest, _squared_pixels, ceiling)[0]


def mssd(
    mesh: Mesh, poses: Poses, references: Poses, branches: Poses, ceiling: float = np.inf
) -> tuple[Floats, Indices]:
    """MVD over a plain list of symmetries, and the one that gives it. The matrices need not be exactly rigid."""

    def farthest(rows: Indices, branch: Indices) -> Floats:
        return mesh.cloud.farthest(poses[rows] @ branches[branch] - references[rows])[1]

    return _least_over_branches(mesh, poses[:, :3], references[:, :3], branches, farthest, _squared_lengths, ceiling)


def _least_over_branches(
    mesh: Mesh,
    moved: Floats,
    fixed: Floats,
    branches: Poses,
    farthest: Callable[[Indices, Indices], Floats],
    squared: Callable[[Floats, Floats], Floats],
    ceiling: float,
) -> tuple[Floats, Indices]:
    """Minimise a maximum over vertices by exchange. Distances at or past the ceiling come out infinite.

    Any one vertex bounds every branch from below. The branch with the least bound is measured, and its farthest
    vertex tightens all the bounds, until the least of them belongs to a measured branch.
    """
    distances, chosen = np.full(len(moved), np.inf), np.zeros(len(moved), dtype=np.intp)
    stacked = np.ascontiguousarray(branches.transpose(2, 1, 0).reshape(4, -1))
    probes = mesh.cloud.extremes[: 1 if len(branches) == 1 else 3]

    def bounds_from(rows: Indices, vertices: Floats) -> Floats:
        points = np.append(np.broadcast_to(vertices, (len(rows), 3)), np.ones((len(rows), 1)), axis=1)
        return squared(moved[rows] @ (points @ stacked).reshape(len(rows), 4, -1), fixed[rows] @ points[..., None])

    size = max(256, _CANDIDATES_AT_ONCE // len(branches))
    for start in range(0, len(moved), size):
        rows = np.arange(start, min(start + size, len(moved)))
        bounds = np.maximum.reduce([bounds_from(rows, probe) for probe in probes])
        is_measured = np.zeros(bounds.shape, dtype=bool)
        while len(rows):
            each, branch = np.arange(len(rows)), bounds.argmin(axis=1)
            least = np.sqrt(bounds[each, branch])
            is_settled = is_measured[each, branch] & (least < ceiling)
            distances[rows[is_settled]], chosen[rows[is_settled]] = least[is_settled], branch[is_settled]
            is_measured[each, branch], is_open = True, ~is_settled & (least < ceiling)
            rows, bounds, is_measured = rows[is_open], bounds[is_open], is_measured[is_open]
            if len(rows):
                np.maximum(bounds, bounds_from(rows, farthest(rows, branch[is_open])), out=bounds)
    return distances, chosen


def _squared_lengths(points: Floats, others: Floats) -> Floats:
    points -= others
    return np.einsum("nik,nik->nk", points, points)


def _squared_pixels(points: Floats, others: Floats) -> Floats:
    first, second = (each[:, :2] / np.where(each[:, 2:] == 0, 1e-100, each[:, 2:]) for each in (points, others))
    return _squared_lengths(first, second)
