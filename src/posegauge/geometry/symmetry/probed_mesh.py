"""A mesh that is ready to have points of its own moved and compared with it."""

from functools import cached_property

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Reals
from posegauge.geometry.symmetry.face_boxes import FaceBoxes
from posegauge.geometry.symmetry.facets import Facets, cross, dot
from posegauge.geometry.symmetry.rounding import rounding_mm

# CAD kernels place vertices about this well, even before a file rounds them.
_PRECISION_OF_DIAMETER = 1e-4
# Probes are drawn from each kind of face: by place, by direction and by the size of its facet.
_CELLS_ACROSS, _NORMAL_STEPS, _SIZE_FACTOR = 6, 2.5, 16
_MOST_KINDS, _FACES_BY_AREA = 1000, 200
REACH_GROWTH = 4


class ProbedMesh:
    """Probes come in random order, in pairs: a corner of a face, where it is truest, and a point inside it.

    Points and directions are in the mesh's frame. Only `facets` are in the frame of the principal axes.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.diameter = mesh.diameter
        self.rounding = rounding_mm(mesh)
        self.precision = self.rounding + _PRECISION_OF_DIAMETER * self.diameter
        kept = np.flatnonzero(mesh.areas > (_PRECISION_OF_DIAMETER**2 * self.diameter) ** 2)
        # A closed mesh that shares its vertices has half as many of them as faces.
        shared = mesh if len(mesh.vertices) <= len(mesh.faces) / 2 + 2 else Mesh.welded(mesh.vertices, mesh.faces)
        faces, areas = np.ascontiguousarray(shared.faces.take(kept, axis=0).T), mesh.areas.take(kept)
        self._vertices, self._faces = np.ascontiguousarray(shared.vertices.T), faces
        self.normals = mesh.area_normals.take(kept, axis=0) / areas[:, None]
        self.centroid, self.moments, self.principal_axes = _moments(self._vertices, faces, areas)

        local = (self.principal_axes @ (self._vertices - self.centroid[:, None])).astype(np.float32)
        normals = (self.principal_axes @ self.normals.T).astype(np.float32)
        self.facets = Facets(local, faces, normals, areas.astype(np.float32), self.rounding)

    @cached_property
    def spans(self) -> Reals:
        """The diagonal of each face's box."""
        sizes = self._bounds[1] - self._bounds[0]
        return np.sqrt(dot(sizes, sizes))

    @cached_property
    def probe_faces(self) -> Indices:
        return np.repeat(self._drawn_faces[self._order], 2)

    @cached_property
    def probes_by_area(self) -> Indices:
        """The probes that are spread evenly over the surface."""
        return np.flatnonzero(np.repeat(self._order < _FACES_BY_AREA, 2))

    @cached_property
    def _order(self) -> Indices:
        return np.random.default_rng(3).permutation(len(self._drawn_faces))

    @cached_property
    def _drawn_faces(self) -> Indices:
        """A small feature has little area and perhaps few faces, but they face another way than those around it."""
        facets, random = self.facets, np.random.default_rng(0)
        cells = np.rint((self._bounds[0] + self._bounds[1]) * np.float32(_CELLS_ACROSS / (2 * self.diameter)))
        directions = np.rint(facets.normals * _NORMAL_STEPS)
        sizes = np.floor(np.log(facets.facet_areas) / np.log(_SIZE_FACTOR)).take(facets.facet_of)
        digits = np.vstack([cells, directions, sizes])
        kinds = np.unique((4.0 * _CELLS_ACROSS) ** np.arange(len(digits)) @ digits, return_inverse=True)[1]
        # Within a kind, the chance of a face goes with its area. Rounding can turn a sliver any way, so it has none.
        areas = facets.areas * (facets.areas > min(self.rounding, (facets.areas / self.spans).max() / 2) * self.spans)
        luck = areas / random.exponential(size=len(areas))
        best = np.zeros(kinds.max() + 1)
        np.maximum.at(best, kinds, luck)
        chosen = np.flatnonzero((luck == best.take(kinds)) & (luck > 0))
        chosen = chosen[np.argsort(areas[chosen])[:_MOST_KINDS]]
        by_area = random.choice(len(areas), _FACES_BY_AREA, p=areas / areas.sum(dtype=float))
        return np.concatenate([by_area, chosen])

    @cached_property
    def probe_corners(self) -> Indices:
        """For each pair of probes, which corner of its face the first is."""
        return np.random.default_rng(1).integers(3, size=len(self.probe_faces) // 2)

    @cached_property
    def probes(self) -> Floats:
        triangles = self._corners(self.probe_faces[::2]).T
        count = len(triangles)
        inside = np.einsum("ni,nij->nj", np.random.default_rng(2).dirichlet([3, 3, 3], count), triangles)
        return np.stack([triangles[np.arange(count), self.probe_corners], inside], axis=1).reshape(-1, 3)

    def near(self, points: Floats, reaches: Floats) -> tuple[Indices, Indices]:
        """Pairs of a point's row and a face that may lie within its reach."""
        return self._boxes.near(self.principal_axes @ (points - self.centroid).T, reaches + self.precision)

    def heights(self, points: Floats, faces: Indices) -> Reals:
        """How far each point is above its face's plane."""
        corners = self._vertices.take(self._faces[0].take(faces), axis=1)
        return dot(points.T - corners, self.normals.take(faces, axis=0).T)

    def offsets(self, points: Floats, faces: Indices) -> tuple[Reals, Reals]:
        """Within its face's plane, how far each point is from the face, and from each of its corners, (3, n)."""
        corners, normals = self._corners(faces), np.ascontiguousarray(self.normals.take(faces, axis=0).T)[:, None]
        edges = corners[:, [1, 2, 0]] - corners
        offsets = np.ascontiguousarray(points.T)[:, None] - corners
        offsets -= dot(offsets[:, :1], normals) * normals
        from_edges = offsets - np.clip(dot(offsets, edges) / dot(edges, edges), 0, 1) * edges
        is_over = (dot(cross(edges, offsets), normals) >= 0).all(axis=0)
        return np.where(is_over, 0, np.sqrt(dot(from_edges, from_edges).min(axis=0))), np.sqrt(dot(offsets, offsets))

    def distances(self, points: Floats) -> Floats:
        """To the mesh as it is."""
        distances, reach = np.full(len(points), np.inf), self.precision
        while len(left := np.flatnonzero(distances > reach)):
            reach *= REACH_GROWTH
            rows, faces = self.near(points[left], np.full(len(left), reach))
            heights = self.heights(points[left[rows]], faces)
            is_close = np.abs(heights) <= reach
            rows, faces, heights = left[rows[is_close]], faces[is_close], heights[is_close]
            np.minimum.at(distances, rows, np.hypot(heights, self.offsets(points[rows], faces)[0]))
        return distances

    def _corners(self, faces: Indices) -> Reals:
        """(coordinate, corner, face)."""
        return self._vertices.take(self._faces.take(faces, axis=1), axis=1)

    @cached_property
    def _bounds(self) -> tuple[Reals, Reals]:
        corners = self.facets.vertices.take(self._faces, axis=1)
        return corners.min(axis=1), corners.max(axis=1)

    @cached_property
    def _boxes(self) -> FaceBoxes:
        return FaceBoxes(*self._bounds)


def _moments(vertices: Floats, faces: Indices, areas: Floats) -> tuple[Floats, Floats, Floats]:
    """The surface's centroid, its second moments from the least up, and their axes as the rows of a rotation."""
    shares = areas / areas.sum()
    weights = np.bincount(faces.ravel(), np.tile(shares, 3), vertices.shape[1])
    centroid = vertices @ weights / 3
    centred = vertices - centroid[:, None]
    sums = centred.take(faces, axis=1).sum(axis=1)
    moments, columns = np.linalg.eigh(((centred * weights) @ centred.T + (sums * shares) @ sums.T) / 12)
    return centroid, moments, columns.T * np.linalg.det(columns)
