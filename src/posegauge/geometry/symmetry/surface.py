"""How far a moved mesh lies from its own surface."""

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Poses, length, nudge, transform, unit

_SAMPLES = 20_000
_MOST_FACE_CENTRES = 60_000


class SampledSurface:
    """A mesh with a search tree. Distances to it are upper bounds that tighten on demand."""

    def __init__(self, mesh: Mesh, resolution: float) -> None:
        random = np.random.default_rng(0)
        solid = slice(None) if mesh.areas.all() else mesh.areas > 0
        self._triangles, self._normals = mesh.triangles[solid], unit(mesh.area_normals[solid])
        by_corner = np.ascontiguousarray(self._triangles.transpose(1, 0, 2))
        self._boxes = by_corner.min(axis=0), by_corner.max(axis=0)
        areas = mesh.areas[solid]
        centres = by_corner.mean(axis=0)
        self.spacing = float(np.sqrt(areas.sum() / _SAMPLES))

        self.centroid = areas @ centres / areas.sum()
        corners = np.concatenate([self._triangles, 3 * centres[:, None]], axis=1) - self.centroid
        corners[:, 3] -= 2 * self.centroid
        weighted = corners * (areas / (12 * areas.sum()))[:, None, None]
        self.second_moments = weighted.reshape(-1, 3).T @ corners.reshape(-1, 3)

        sampled = np.searchsorted(np.cumsum(areas), (np.arange(_SAMPLES) + 0.5) * areas.sum() / _SAMPLES)
        self.samples = np.einsum("ni,nij->nj", random.dirichlet([1, 1, 1], _SAMPLES), self._triangles[sampled])
        listed = random.permutation(len(centres))[:_MOST_FACE_CENTRES]
        self._faces = np.concatenate([sampled, listed])
        points = np.vstack([self.samples, centres[listed]])
        self._tree = Tree(points)

        # Small features have little area but many faces, so half the probes are drawn by face.
        pairs = self.samples[random.permutation(_SAMPLES)[:1024]], centres[np.resize(listed, 1024)]
        self.probes = np.stack(pairs, axis=1).reshape(-1, 3)
        self.witnesses = _one_per_cell(np.vstack([mesh.vertices, centres, self.samples[::4]]), resolution)

    def rough_distances(self, points: Floats, reach: float) -> Floats:
        """Distances to the nearest sample, up to `reach`. They read high by up to a few `spacing`."""
        return np.minimum(self._tree.nearest(points)[0][..., 0], reach)

    def close_distances(self, points: Floats, neighbours: int) -> Floats:
        """Distances to the faces of the nearest few samples. They are exact for most points."""
        flat = points.reshape(-1, 3)
        faces = self._faces[self._tree.nearest(flat, count=neighbours)[1]]
        return self._to_faces(flat, faces).min(axis=1).reshape(points.shape[:-1])

    def deviation(self, moves: Poses, points: Floats, *, floor: float, ceiling: float = np.inf) -> float:
        """The farthest that the moves carry a point from the surface, exact between floor and ceiling."""
        moved = transform(moves.reshape(-1, 1, 4, 4), points).reshape(-1, 3)
        # Any sample gives an upper bound, so one within twice the least distance will do.
        bounds = self._tree.nearest(moved, slack=2)[0][:, 0]
        worst = floor
        for neighbours in (1, 8):
            moved, bounds = moved[bounds > worst], bounds[bounds > worst]
            if len(moved) == 0:
                return worst
            suspect = bounds.argmax()
            worst = max(worst, self._exact_distance(moved[suspect], bounds[suspect]))
            if worst > ceiling:
                return worst
            rows = np.flatnonzero(bounds > worst)
            bounds[rows] = np.minimum(bounds[rows], self.close_distances(moved[rows], neighbours))
        for row in np.argsort(-bounds):
            if bounds[row] <= worst or worst > ceiling:
                break
            worst = max(worst, self._exact_distance(moved[row], bounds[row]))
        return worst

    def register(self, move: Poses) -> Poses:
        """Refine a move that nearly maps the surface onto itself, by point-to-plane ICP."""
        for _ in range(4):
            moved = transform(move, self.probes[:768])
            near = self._faces[self._tree.nearest(moved, count=3)[1]]
            faces = near[np.arange(len(near)), self._to_faces(moved, near).argmin(axis=1)]
            normals = self._normals[faces]
            gaps = np.vecdot(self._triangles[faces, 0] - moved, normals)
            weights = 1 / np.hypot(1, gaps / (3 * np.median(np.abs(gaps)) + 0.2 * self.spacing))
            lever = np.sqrt(np.trace(self.second_moments))
            jacobian = np.hstack([normals, np.cross(moved - self.centroid, normals) / lever])
            # The cut-off keeps the move from sliding along directions that the surface does not fix.
            step = np.linalg.lstsq(jacobian * weights[:, None], gaps * weights, rcond=0.03)[0]
            move = nudge(step / np.repeat([1, lever], 3), self.centroid) @ move
            if length(step) < 1e-3 * self.spacing:
                break
        return move

    def _exact_distance(self, point: Floats, bound: float) -> float:
        low, high = self._boxes
        faces = np.flatnonzero((low[:, 0] <= point[0] + bound) & (high[:, 0] >= point[0] - bound))
        faces = faces[length(point - np.clip(point, low[faces], high[faces])) <= bound]
        return float(self._to_faces(point[None], faces[None]).min(initial=bound))

    def _to_faces(self, points: Floats, faces: Indices) -> Floats:
        """Distances from (n, 3) points to their (n, k) faces: to the plane above a face, else to an edge."""
        corners, normals = self._triangles[faces], self._normals[faces]
        edges = np.roll(corners, -1, axis=-2) - corners
        offsets = points[:, None, None] - corners
        along = np.clip(np.vecdot(offsets, edges) / np.vecdot(edges, edges), 0, 1)
        to_edges = length(offsets - along[..., None] * edges).min(axis=-1)
        is_above = (np.vecdot(np.cross(edges, offsets), normals[..., None, :]) >= 0).all(axis=-1)
        return np.where(is_above, np.abs(np.vecdot(offsets[..., 0, :], normals)), to_edges)


def _one_per_cell(points: Floats, size: float) -> Floats:
    """The first in each."""
    x, y, z = (((column - column.min()) / size).astype(np.int64) for column in points.T)
    cells = x + (y << 21) + (z << 42)
    # `np.unique` would need a stable sort, which is several times slower.
    order = np.argsort(cells)
    return points[np.minimum.reduceat(order, np.flatnonzero(np.diff(cells.take(order), prepend=-1)))]
