"""How far the curved surface that a mesh stands for can lie from each of its faces.

A facet of width w, between bends of angle t, lies up to t w / 8 from its circle. Summed over a facet's edges, the same
holds for spheres and tori. A bend counts with the narrower of its two facets, and a facet that is wider than all around
it is a flat: one beside a fillet, or one cut into a shaft.
"""

from dataclasses import dataclass, fields

import numpy as np

from posegauge.geometry.facets import SHARPEST_BEND, Bends, Facets, components
from posegauge.geometry.poses import Floats, Indices, Mask, unit

# A facet that a hole or an edge cuts short takes its sag from whole ones up to this many bends away.
_SPREAD_STEPS = 2
# The facets of one arc are equally wide, to within this factor.
_EVEN_WIDTHS = 1.25
# Lone triangles come from meshing a curved surface freely. Their sizes vary, and their bends tell less of their sag.
_UNEVEN_WIDTHS, _UNEVEN_MARGIN = 3.0, 2.0
# A bend's weight is 1 in a rectangle, and 2 in a triangle.
_TAPERED_WEIGHT = 1.3
_SMOOTH_COSINE = np.cos(SHARPEST_BEND / 2)
# This many bends meet only where the mesher put a vertex, and not where a cut through the mesh left one.
_BENDS_AT_NODE = 3
# Such a cut leaves its vertices off the true surface by about this share of the sag, even along a cylinder.
_CUT_SHARE = 0.07


@dataclass(frozen=True)
class Sags:
    """Every array is by face."""

    heights: Floats
    """How far the true surface can lie above the face, and below it: (2, n)."""
    corner_shares: Floats
    """How much of that is left at each corner: (n, 3)."""
    angles: Floats
    """Of the bends from which most of the sag comes."""
    in_net: Mask
    """Whether the face is part of a freely meshed surface."""


def sags_of(facets: Facets, is_curved: Mask) -> Sags:
    """With the chosen bends read as tessellation, and the others as edges of the part."""
    chosen = Bends(*(getattr(facets.bends, each.name).compress(is_curved, axis=-1) for each in fields(Bends)))
    return _Curves(facets, chosen).sags()


class _Curves:
    """Arrays are by facet, or by side of a bend, unless they say otherwise."""

    def __init__(self, facets: Facets, bends: Bends) -> None:
        self.facets, self.bends, self.sides = facets, bends, bends.facets
        uneven = np.minimum(bends.widths, _UNEVEN_WIDTHS * bends.widths[::-1])
        widths = np.where(facets.is_triangle[self.sides], uneven, bends.widths.min(axis=0))
        self.added = bends.angles * widths * bends.weights / 16
        self.total = np.maximum(np.bincount(self.sides.ravel(), self.added.ravel(), facets.count), np.finfo(float).tiny)

    def sags(self) -> Sags:
        facets, in_net = self.facets, self._in_net()
        is_curved = in_net | ~self._is_flat()
        heights = self._heights(in_net, is_curved)[:, facets.facet_of]
        is_reversed = np.vecdot(facets.normals, facets.normals[facets.face_of[facets.facet_of]]) < 0
        angles = np.where(in_net, SHARPEST_BEND, self._mean(self.bends.angles))
        heights = np.where(is_reversed, heights[::-1], heights)
        return Sags(heights, self._corner_shares(is_curved[self.sides].all(axis=0)), angles[facets.facet_of], in_net[facets.facet_of])

    def _mean(self, values: Floats) -> Floats:
        """Over each facet's bends, weighted by the sag that they add."""
        return np.bincount(self.sides.ravel(), (self.added * values).ravel(), self.facets.count) / self.total

    def _largest_beside(self, values: Floats) -> Floats:
        largest = np.zeros(self.facets.count)
        np.maximum.at(largest, self.sides.ravel(), values[self.sides[::-1].ravel()])
        return largest

    def _in_net(self) -> Mask:
        """Lone triangles with a bend, and small or tapered facets beside them, which are level only by chance."""
        is_triangle, areas = self.facets.is_triangle, self.facets.facet_areas
        is_tapered = self._mean(self.bends.weights) > _TAPERED_WEIGHT
        in_net = is_triangle & (self._mean(self.bends.angles) > 0)
        for _ in range(_SPREAD_STEPS):
            beside = self._largest_beside(areas * in_net)
            is_among = (self._mean(in_net[self.sides[::-1]].astype(float)) > 0.5) & (areas < _UNEVEN_WIDTHS * beside)
            in_net = in_net | is_among | (is_tapered & (beside > 0))
        return in_net

    def _is_flat(self) -> Mask:
        widths = self._mean(self.bends.widths)
        beside = self._largest_beside(widths)
        stands_out = widths > _EVEN_WIDTHS * beside
        # The flat may have cut its neighbours short, so look past them.
        beyond = self._largest_beside(self._largest_beside(widths * ~stands_out))
        return stands_out & (widths > _EVEN_WIDTHS * beyond)

    def _heights(self, in_net: Mask, is_curved: Mask) -> Floats:
        count = self.facets.count
        slots = self.sides + count * self.bends.is_concave
        heights = np.bincount(slots.ravel(), self.added.ravel(), 2 * count).reshape(2, -1).astype(float)
        heights *= is_curved
        own = heights.copy()
        takes = is_curved[self.sides]
        takers, givers, flat_heights = slots[takes], slots[::-1][takes], heights.ravel()
        for _ in range(_SPREAD_STEPS):
            np.maximum.at(flat_heights, takers, flat_heights[givers])
        if in_net.any():
            # No one triangle's bends tell its sag, so each may have the largest of its net.
            nets = components(self.sides[:, in_net[self.sides].all(axis=0)], count)[in_net]
            estimates = np.maximum(
                _UNEVEN_MARGIN * np.maximum(own[:, in_net], self._edge_sags(in_net)), heights[:, in_net]
            )
            for side, each in zip(heights, estimates, strict=True):
                largest = np.zeros(count)
                np.maximum.at(largest, nets, each)
                side[in_net] = largest[nets]
        return heights

    def _edge_sags(self, chosen: Mask) -> Floats:
        """A thin triangle that lies across a curve sags along its edges, as the normals at its corners show."""
        facets = self.facets
        sheets = components(self.sides, facets.count)[facets.facet_of]
        nodes = np.unique(facets.faces * np.int64(facets.count) + sheets[:, None], return_inverse=True)[1]
        weighted = np.repeat(facets.normals.T * facets.areas, 3, axis=1)
        smooth = unit(np.column_stack([np.bincount(nodes.ravel(), column) for column in weighted]))
        faces = facets.face_of[chosen]
        own, normals = facets.normals[faces], smooth[nodes[faces].T]
        normals = np.where((np.vecdot(normals, own) > _SMOOTH_COSINE)[..., None], normals, own)
        corners = facets.vertices[facets.faces[faces].T]
        sags = np.vecdot(normals - normals[[1, 2, 0]], corners - corners[[1, 2, 0]]) / 8
        return np.stack([sags.max(axis=0), -sags.min(axis=0)])

    def _corner_shares(self, in_curve: Mask) -> Floats:
        """By face. The true surface passes through the ends of a bend, unless the facet also curves along that bend."""
        facets, sides, ends = self.facets, self.sides[:, in_curve], self.bends.ends[:, in_curve]
        is_node = np.bincount(ends.ravel(), minlength=len(facets.vertices)) >= _BENDS_AT_NODE
        shares = np.where(is_node[facets.faces], 0.0, 1.0)

        def keys(facet: Indices, vertex: Indices) -> Indices:
            return facet.astype(np.int64) * len(facets.vertices) + vertex

        faces, corners = np.nonzero(shares)
        owners, has_cut = facets.facet_of[faces], ~is_node[ends].all(axis=0)
        at_ends = keys(sides[:, None, has_cut], ends[:, has_cut])
        if (is_end := np.isin(keys(owners, facets.faces[faces, corners]), at_ends)).any():
            shares[faces[is_end], corners[is_end]] = self._crossing_shares()[owners[is_end]] + _CUT_SHARE
        return shares

    def _crossing_shares(self) -> Floats:
        """0 where a facet's bends are parallel, as on a cylinder, and 1 where they cross, as on a sphere."""
        directions = self.bends.directions
        alignment = sum(self._mean(first * second) ** 2 for first in directions for second in directions)
        return np.sqrt(np.clip(2 * (1 - alignment), 0, 1))
