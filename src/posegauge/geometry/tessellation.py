"""Whether a moved point of a mesh lands on the surface that the mesh stands for.

That surface lies in a band around each face: outside a convex facet, inside a concave one, and on a flat. A point fits
a face if their bands overlap and their normals agree. So a coarse facet excuses no groove, which is on its wrong side.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posegauge.geometry.face_boxes import FaceBoxes
from posegauge.geometry.facets import SHARPEST_BEND, Facets
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, length, rotate, transform
from posegauge.geometry.rounding import rounding_mm
from posegauge.geometry.sags import sags_of

# Sag is estimated, so a band reaches this much farther, and a little to the other side too.
_SAG_MARGIN, _OTHER_SIDE = 1.4, 0.04
# An arc leaves its chord at half the bend.
_STEEPEST_ARC = np.tan(SHARPEST_BEND / 2)
# The inside of a lone triangle can be far off, on either side. Its corners tell more.
_INSIDE_TRIANGLE = 2.0
# Where two surfaces meet at a slant, the edge between them moves by several times their sag.
_EDGE_SHIFT_PER_SAG = 3.0
# CAD kernels place vertices about this well, even before a file rounds them.
_PRECISION_OF_DIAMETER = 5e-5
# Two facets of one surface face the same way to within a bend and this margin. Any two may differ by the least.
_FACING_MARGIN, _LEAST_FACING = np.radians([14, 30])
# Probes are drawn from each kind of face: by place, by direction and by the size of its facet.
_CELLS_ACROSS, _NORMAL_STEPS = 6, 2.5
_MOST_PROBED_FACES, _FEWEST_PROBED_FACES = 1500, 200


@dataclass(frozen=True)
class Landings:
    """How each moved probe misses its best band. `excess` is 0 for a fit, and the reach if nothing is near."""

    excess: Floats
    found: Mask
    normals: Floats
    gaps: Floats
    """Along the normal, from the middle of the band."""
    half_widths: Floats


class Tessellation:
    """A mesh and some probes on it, in random order. `cap_mm` limits what the tessellation may excuse."""

    def __init__(self, mesh: Mesh, cap_mm: float = np.inf) -> None:
        self.diameter, self.cap = mesh.diameter, cap_mm
        self.rounding = rounding_mm(mesh)
        self.precision = self.rounding + _PRECISION_OF_DIAMETER * self.diameter
        welded = Mesh.welded(mesh.vertices, mesh.faces)
        has_area = mesh.areas > (_PRECISION_OF_DIAMETER**2 * self.diameter) ** 2
        self.facets = Facets(welded.vertices, welded.faces[has_area], mesh.area_normals[has_area], self.rounding)
        self.triangles = mesh.triangles[has_area]
        areas = self.facets.areas
        self.centroid = areas @ self.facets.centres / areas.sum()
        corners = self.triangles.transpose(1, 0, 2) - self.centroid
        moments = sum((each.T * areas) @ each for each in (*corners, corners.sum(axis=0)))
        self.moments, columns = np.linalg.eigh(moments / (12 * areas.sum()))
        self.principal_axes = columns.T

        # Boxes along the part's own axes are tightest.
        first, second, third = corners @ columns
        self._low, self._high = (
            np.minimum(np.minimum(first, second), third),
            np.maximum(np.maximum(first, second), third),
        )
        self.spans = length(self._high - self._low)
        self._boxes = FaceBoxes(self._low, self._high)

        faces = self._probed_faces()
        self.probe_faces = np.repeat(faces, 2)
        # Each face gives a corner, where it is truest, and a point inside, which no neighbour can stand in for.
        random = np.random.default_rng(0)
        self.probe_corners = random.integers(3, size=len(faces))
        inside = np.einsum("ni,nij->nj", random.dirichlet([3, 3, 3], len(faces)), self.triangles[faces])
        self.probes = np.stack([self.triangles[faces, self.probe_corners], inside], axis=1).reshape(-1, 3)

    @cached_property
    def gentle_bands(self) -> "Bands":
        """With every bend up to that of eight facets a turn read as tessellation."""
        return Bands(self, np.ones(len(self.facets.bends.angles), dtype=bool))

    def near(self, points: Floats, reaches: Floats) -> tuple[Indices, Indices]:
        return self._boxes.near((points - self.centroid) @ self.principal_axes.T, reaches + self.precision)

    def offsets(self, points: Floats, faces: Indices) -> tuple[Floats, Floats, Floats]:
        """How far each point is above its face's plane; and within that plane, from the face and from each corner."""
        corners, normals = self.triangles[faces], self.facets.normals[faces]
        edges = np.roll(corners, -1, axis=1) - corners
        offsets = points[:, None] - corners
        heights = np.vecdot(offsets[:, 0], normals)
        offsets -= (heights[:, None] * normals)[:, None]
        along = np.clip(np.vecdot(offsets, edges) / np.vecdot(edges, edges), 0, 1)
        is_over = (np.vecdot(np.cross(edges, offsets), normals[:, None]) >= 0).all(axis=1)
        return heights, np.where(is_over, 0, length(offsets - along[..., None] * edges).min(axis=1)), length(offsets)

    def distances(self, points: Floats) -> Floats:
        """To the mesh as it is."""
        distances, reach = np.full(len(points), np.inf), self.precision
        while len(left := np.flatnonzero(distances > reach)):
            reach *= 3
            rows, faces = self.near(points[left], np.full(len(left), reach))
            np.minimum.at(distances, left[rows], np.hypot(*self.offsets(points[left[rows]], faces)[:2]))
        return distances

    def _probed_faces(self) -> Indices:
        """A small feature has little area and perhaps few faces, but they face another way than those around it."""
        facets, random = self.facets, np.random.default_rng(0)
        # Rounding can turn a sliver any way.
        is_sliver = facets.areas < self.rounding * self.spans
        faces = np.flatnonzero(~is_sliver | is_sliver.all())
        faces = faces[np.argsort(random.exponential(size=len(faces)) / facets.areas[faces])]
        cells = np.round((self._low + self._high)[faces] / (2 * self.diameter) * _CELLS_ACROSS)
        directions = np.round(facets.normals[faces] @ self.principal_axes.T * _NORMAL_STEPS)
        sizes = np.log2(facets.facet_areas[facets.facet_of[faces]]) // 4
        digits = np.column_stack([cells, directions, sizes]).astype(np.int64)
        kinds = digits @ (4 * _CELLS_ACROSS) ** np.arange(digits.shape[1])
        chosen = faces[np.sort(np.unique(kinds, return_index=True)[1])[-_MOST_PROBED_FACES:]]
        by_area = random.choice(faces, _FEWEST_PROBED_FACES, p=facets.areas[faces] / facets.areas[faces].sum())
        return random.permutation(np.concatenate([chosen, by_area]))


class Bands:
    """Where the true surface can lie, if the bends that `is_curved` marks are tessellation."""

    def __init__(self, tessellation: Tessellation, is_curved: Mask) -> None:
        self.tessellation = tessellation
        facets, faces = tessellation.facets, tessellation.probe_faces
        sags = sags_of(facets, is_curved)
        self._heights = np.minimum(_SAG_MARGIN * sags.heights, _STEEPEST_ARC / 2 * tessellation.spans)
        largest = self._heights.max(axis=0)
        self.widest = float(largest.max())
        self.typical = float(largest @ facets.areas / facets.areas.sum())
        at_vertices = np.zeros(len(facets.vertices))
        np.maximum.at(at_vertices, facets.faces.ravel(), np.repeat(largest, 3))
        self._edge_shifts = _EDGE_SHIFT_PER_SAG * np.maximum.reduce(at_vertices[facets.faces.T])
        self._facing = np.cos(np.maximum(sags.angles + _FACING_MARGIN, _LEAST_FACING))
        self._at_corners = (sags.corner_shares + _OTHER_SIDE) * largest[:, None]
        shares = np.where(sags.in_net[faces], _INSIDE_TRIANGLE, 1.0)
        shares[::2] = sags.corner_shares[faces[::2], tessellation.probe_corners]
        self._probe_heights = (
            self._heights[:, faces] * shares + (np.maximum(shares - 1, 0) + _OTHER_SIDE) * largest[faces]
        )

    def excess(self, moves: Poses, probes: Indices) -> Floats:
        """Above 0 for each probe that misses. Quicker than `land`, as it does not look far."""
        return self.land(moves, probes, self.tessellation.precision).excess

    def land(self, moves: Poses, probes: Indices, reach: float) -> Landings:
        """Move each probe by its own move. A miss is measured up to `reach`."""
        mesh = self.tessellation
        own_faces = mesh.probe_faces[probes]
        points, own_normals = transform(moves, mesh.probes[probes]), rotate(moves, mesh.facets.normals[own_faces])
        own_shifts = self._edge_shifts[own_faces]
        rows, faces = mesh.near(points, own_shifts + reach)
        cosines = np.vecdot(own_normals[rows], mesh.facets.normals[faces])
        is_facing = np.abs(cosines) > np.minimum(self._facing[own_faces][rows], self._facing[faces])
        rows, faces, cosines = rows[is_facing], faces[is_facing], cosines[is_facing]

        heights, beside, to_corners = mesh.offsets(points[rows], faces)
        own = self._probe_heights[:, probes[rows]]
        # The band narrows towards a corner that is on the true surface.
        tapered = (self._at_corners[faces] + _STEEPEST_ARC * to_corners).min(axis=1)
        above, below = np.minimum(
            np.minimum(self._heights[:, faces], tapered) + np.where(cosines > 0, own[::-1], own), mesh.cap
        )
        gaps = heights - (above - below) / 2
        half_widths = (above + below) / 2 + mesh.precision
        shifts = np.minimum(np.maximum(own_shifts[rows], self._edge_shifts[faces]), mesh.cap) + 2 * mesh.precision
        excess = np.hypot(np.maximum(np.abs(gaps) - half_widths, 0), np.maximum(beside - shifts, 0))

        # Among faces that fit, the one right under the probe is best.
        order = np.lexsort((np.hypot(heights, beside), excess, rows))
        best = order[np.diff(rows[order], prepend=-1) > 0]
        best = best[excess[best] < reach]
        count = len(probes)
        landings = Landings(np.full(count, reach), np.zeros(count, bool), own_normals, np.zeros(count), np.ones(count))
        landings.found[rows[best]] = True
        landings.excess[rows[best]] = excess[best]
        landings.normals[rows[best]] = mesh.facets.normals[faces[best]]
        landings.gaps[rows[best]] = gaps[best]
        landings.half_widths[rows[best]] = half_widths[best]
        return landings
