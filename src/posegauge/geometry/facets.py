"""The flat facets of a mesh, and the bends between them that are gentle enough to be tessellation."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from posegauge.geometry.poses import Floats, Indices, Mask, length, unit

# A circle of eight facets bends by 45 degrees. Anything sharper is an edge of the part.
SHARPEST_BEND = np.radians(46)
# Rounding tilts coplanar faces against each other: always by up to the first angle, and slivers by up to the second.
_LEVEL_BEND, _LEVEL_SLIVER_BEND = np.radians([0.02, 3])
# A patch with more than this share of its area in lone triangles was meshed freely.
_FREE_SHARE = 0.15


@dataclass(frozen=True)
class Bends:
    """The gentle edges between facets. Arrays of shape (2, n) hold a value for each side, or for each end."""

    facets: Indices
    ends: Indices
    angles: Floats
    directions: Floats
    """(3, n)."""
    widths: Floats
    """Of each facet, across the bend."""
    weights: Floats
    """The share of a rectangular facet's side that the bend makes up."""
    is_concave: Mask
    """Seen from the side to which each facet's normal points."""


class Facets:
    """Faces must have an area, and share their vertices."""

    def __init__(self, vertices: Floats, faces: Indices, area_normals: Floats, rounding: float) -> None:
        self.vertices, self.faces = vertices, faces
        self.areas = length(area_normals)
        self.normals = area_normals / self.areas[:, None]
        self.centres = sum(vertices[corner] for corner in faces.T) / 3
        sides, ends, is_wound_alike = _shared_edges(faces)
        first, second = self.normals[sides]
        cosines = np.vecdot(first, second) * np.where(is_wound_alike, 1, -1)
        is_gentle = cosines > np.cos(SHARPEST_BEND)
        sides, ends = sides[:, is_gentle], ends[:, is_gentle]
        angles = np.arccos(np.minimum(cosines[is_gentle], 1))
        edges = vertices[ends[1]] - vertices[ends[0]]
        lengths = length(edges)
        altitudes = 2 * self.areas[sides] / lengths

        is_level = angles < np.clip(2 * rounding / altitudes.min(axis=0), _LEVEL_BEND, _LEVEL_SLIVER_BEND)
        self.facet_of = components(sides[:, is_level], len(faces))
        self.count = int(self.facet_of.max()) + 1
        self.facet_areas = np.bincount(self.facet_of, self.areas)
        self.is_triangle = np.bincount(self.facet_of) == 1
        self.face_of = np.empty(self.count, dtype=np.intp)
        self.face_of[self.facet_of] = np.arange(len(faces))

        bent = np.flatnonzero(self.facet_of[sides[0]] != self.facet_of[sides[1]])
        self.bends = self._bends(sides[:, bent], ends[:, bent], angles[bent], edges[bent], altitudes[:, bent])

    def is_meshed_freely(self, is_soft: Mask) -> Mask:
        """By facet: whether the patch that the chosen bends join it to is a net of triangles, and no polygon's side."""
        patches = components(self.bends.facets[:, is_soft], self.count)
        in_triangles = np.bincount(patches, self.facet_areas * self.is_triangle)
        is_free = (in_triangles > _FREE_SHARE * np.bincount(patches, self.facet_areas)) & (np.bincount(patches) > 1)
        return is_free[patches]

    def _bends(self, sides: Indices, ends: Indices, angles: Floats, edges: Floats, altitudes: Floats) -> Bends:
        facets, directions = self.facet_of[sides].astype(np.intp), unit(edges)
        sums = np.column_stack([np.bincount(self.facet_of, self.areas * column) for column in self.centres.T])
        offsets = (sums / self.facet_areas[:, None])[facets] - self.vertices[ends[0]]
        across = np.sqrt(np.maximum(np.vecdot(offsets, offsets) - np.vecdot(offsets, directions) ** 2, 0))
        widths = np.maximum(altitudes, 2 * across)
        # An edge that is cut into pieces counts once in all. A triangle's edge counts twice, as it fills half its box.
        weights = np.minimum(length(edges) * widths / self.facet_areas[facets], 2)
        towards_other = self.centres[sides[::-1]] - self.vertices[ends[0]]
        is_concave = np.vecdot(towards_other, self.normals[self.face_of[facets]]) > 0
        return Bends(facets, ends, angles, directions.T, widths, weights, is_concave)


def components(pairs: Indices, count: int) -> Indices:
    graph = coo_array((np.ones(pairs.shape[1], dtype=bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def _shared_edges(faces: Indices) -> tuple[Indices, Indices, Mask]:
    """The two faces and the two ends of each shared edge, and whether those faces agree on which side is out."""
    starts, stops = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, stops).astype(np.int64) * (faces.max() + 1) + np.maximum(starts, stops)
    order = np.argsort(keys)
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    halves = order[np.stack([shared, shared + 1])]
    return halves // 3, np.stack([starts[halves[0]], stops[halves[0]]]), starts[halves[0]] != starts[halves[1]]
