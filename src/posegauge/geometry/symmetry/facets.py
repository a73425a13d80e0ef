"""The flat facets of a mesh, and the bends between them that are gentle enough to be tessellation.

This runs over every face and edge, so vectors are stored as (3, n) in float32, which is several times faster.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posegauge.geometry.neighbours import components
from posegauge.geometry.poses import Indices, Mask, Reals

# A circle of eight facets bends by 45 degrees. Anything sharper is an edge of the part.
SHARPEST_BEND = float(np.radians(46))
# Rounding tilts coplanar faces against each other: always by up to the first angle, and slivers by up to the second.
_LEVEL_BEND, _LEVEL_SLIVER_BEND = np.radians([0.02, 3]).tolist()
# With more than these shares of its area in lone triangles, a patch or a whole smooth sheet was meshed freely.
_FREE_PATCH_SHARE, _FREE_SHEET_SHARE = 0.15, 0.5
_MOST_PYRAMID_SIDES = 30


@dataclass(frozen=True)
class Bends:
    """The gentle edges between facets. Arrays of shape (2, n) hold a value for each side, or for each end."""

    facets: Indices
    ends: Indices
    angles: Reals
    directions: Reals
    widths: Reals
    """Of each facet, across the bend."""
    weights: Reals
    """The share of a rectangular facet's side that the bend makes up."""
    is_concave: Mask
    """Seen from the side to which each facet's normal points."""


class Facets:
    """Faces, (3, n), must have an area and share their vertices. A facet's normal is that of its face `face_of`."""

    def __init__(self, vertices: Reals, faces: Indices, normals: Reals, areas: Reals, rounding: float) -> None:
        self.vertices, self.faces, self.normals, self.areas = vertices, faces, normals, areas
        sides, ends, is_wound_alike = _shared_edges(faces)
        first = normals.take(sides[0], axis=1)
        turns = normals.take(sides[1], axis=1) * np.where(is_wound_alike, np.float32(1), np.float32(-1)) - first
        angles = 2 * np.arcsin(np.minimum(np.sqrt(dot(turns, turns)) / 2, 1))
        edges = vertices.take(ends[1], axis=1) - vertices.take(ends[0], axis=1)
        lengths = np.maximum(np.sqrt(dot(edges, edges)), np.float32(rounding))
        altitudes = 2 * areas.take(sides) / lengths

        is_level = angles < np.clip(2 * rounding / np.minimum(*altitudes), _LEVEL_BEND, _LEVEL_SLIVER_BEND)
        self.facet_of = components(sides.compress(is_level, axis=1), len(areas))
        self.facet_areas = np.bincount(self.facet_of, areas).astype(np.float32)
        self.count = len(self.facet_areas)
        self.is_triangle = np.bincount(self.facet_of) == 1
        self.face_of = np.empty(self.count, dtype=np.intp)
        self.face_of[self.facet_of] = np.arange(len(areas))
        self.is_reversed = dot(normals, normals.take(self.face_of.take(self.facet_of), axis=1)) < 0

        facets = self.facet_of.take(sides)
        bent = np.flatnonzero((facets[0] != facets[1]) & (angles < SHARPEST_BEND))

        def kept(values: NDArray[Any]) -> NDArray[Any]:
            return values.take(bent, axis=-1)

        facets, ends, lengths = kept(facets), kept(ends), kept(lengths)
        directions = kept(edges) / lengths
        is_concave = dot(cross(kept(first), kept(turns)), directions) < 0
        is_concave = np.stack([is_concave, is_concave == kept(is_wound_alike)]) ^ self.is_reversed.take(kept(sides))
        widths = np.maximum(kept(altitudes), 2 * self._centres_from(facets, ends[0], directions))
        # An edge that is cut into pieces counts once in all. A triangle's edge counts twice, as it fills half its box.
        weights = np.minimum(lengths * widths / self.facet_areas.take(facets), 2)
        self.bends = Bends(facets, ends, kept(angles), directions, widths, weights, is_concave)

    def is_meshed_freely(self, is_soft: Mask) -> Mask:
        """By facet: whether the patch that the chosen bends join it to is a net of triangles, and no polygon's side."""
        patches = components(self.bends.facets.compress(is_soft, axis=1), self.count)
        sheets = components(self.bends.facets, self.count)
        return self._is_net(patches, _FREE_PATCH_SHARE, 1) | self._is_net(
            sheets, _FREE_SHEET_SHARE, _MOST_PYRAMID_SIDES
        )

    def _is_net(self, groups: Indices, share: float, fewest: int) -> Mask:
        in_triangles = np.bincount(groups, self.facet_areas * self.is_triangle)
        is_net = (in_triangles > share * np.bincount(groups, self.facet_areas)) & (np.bincount(groups) > fewest)
        return is_net[groups]

    def _centres_from(self, facets: Indices, starts: Indices, directions: Reals) -> Reals:
        """How far the centre of each facet lies from the line of its bend."""
        weighted = self.vertices.take(self.faces, axis=1).sum(axis=1) * (self.areas / 3)
        centres = np.array([np.bincount(self.facet_of, each) for each in weighted], np.float32) / self.facet_areas
        origins = self.vertices.take(starts, axis=1)
        across = [cross(centres.take(side, axis=1) - origins, directions) for side in facets]
        return np.sqrt([dot(each, each) for each in across])


def dot(first: Reals, second: Reals) -> Reals:
    """Of vectors whose coordinates come first."""
    return np.einsum("i...,i...->...", first, second)


def cross(first: Reals, second: Reals) -> Reals:
    """Of vectors whose coordinates come first."""
    return np.stack([first[i] * second[j] - first[j] * second[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def _shared_edges(faces: Indices) -> tuple[Indices, Indices, Mask]:
    """The two faces and the two ends of each shared edge, and whether those faces agree on which side is out."""
    starts, stops = faces.T.ravel(), faces[[1, 2, 0]].T.ravel()
    keys = np.minimum(starts, stops).astype(np.int64) * (faces.max() + 1) + np.maximum(starts, stops)
    order = np.argsort(keys)
    # Back in the order of the faces, neighbours lie close in memory.
    shared = np.flatnonzero(np.diff(keys.take(order)) == 0)
    partners = np.full(len(keys), -1)
    partners[order.take(shared)] = order.take(shared + 1)
    first = np.flatnonzero(partners >= 0)
    second = partners.take(first)
    ends = np.stack([starts.take(first), stops.take(first)])
    return np.stack([first, second]) // 3, ends, ends[0] != starts.take(second)
