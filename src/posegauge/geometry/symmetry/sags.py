"""How far the curved surface that a mesh stands for can lie from each of its faces.

A facet of width w, between bends of angle t, lies up to t w / 8 from its circle. Summed over a facet's edges, the same
holds for spheres and tori. A bend counts with the narrower of its two facets, and a facet that is wider than all around
it is a flat: one beside a fillet, or one cut into a shaft.
"""

from dataclasses import dataclass, fields

import numpy as np

from posegauge.geometry.neighbours import components
from posegauge.geometry.poses import Indices, Mask, Reals
from posegauge.geometry.symmetry.facets import SHARPEST_BEND, Bends, Facets, dot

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

    heights: Reals
    """How far the true surface can lie above the face, and below it: (2, n)."""
    corner_shares: Reals
    """How much of that is left at each corner: (3, n)."""
    angles: Reals
    """Of the bends from which most of the sag comes."""
    sheets: Indices
    """Faces that gentle bends join share a number."""
    in_net: Mask
    """Whether the face is part of a freely meshed surface."""


def sags_of(facets: Facets, is_curved: Mask) -> Sags:
    """With the chosen bends read as tessellation, and the others as edges of the part."""
    if is_curved.all():
        return _Curves(facets, facets.bends).sags()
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
        self.angles = self._mean(bends.angles)
        self.sheet_of_face = components(self.sides, facets.count).take(facets.facet_of)

    def sags(self) -> Sags:
        facets, in_net = self.facets, self._in_net()
        is_curved = in_net | ~self._is_flat()
        heights = self._heights(in_net, is_curved).take(facets.facet_of, axis=1)
        angles = np.where(in_net, SHARPEST_BEND, self.angles)
        heights = np.where(facets.is_reversed, heights[::-1], heights)
        shares = self._corner_shares(np.logical_and(*is_curved[self.sides]))
        return Sags(heights, shares, angles[facets.facet_of], self.sheet_of_face, in_net[facets.facet_of])

    def _mean(self, values: Reals) -> Reals:
        """Over each facet's bends, weighted by the sag that they add."""
        return np.bincount(self.sides.ravel(), (self.added * values).ravel(), self.facets.count) / self.total

    def _largest_beside(self, values: Reals) -> Reals:
        largest = np.zeros(self.facets.count)
        np.maximum.at(largest, self.sides.ravel(), values.take(self.sides[::-1].ravel()).astype(float))
        return largest

    def _in_net(self) -> Mask:
        """Lone triangles with a bend, and small or tapered facets beside them, which are level only by chance."""
        is_triangle, areas = self.facets.is_triangle, self.facets.facet_areas
        in_net = is_triangle & (self.angles > 0)
        if in_net.all() or not in_net.any():
            return in_net
        is_tapered = self._mean(self.bends.weights) > _TAPERED_WEIGHT
        for _ in range(_SPREAD_STEPS):
            beside = self._largest_beside(areas * in_net)
            is_among = (self._mean(in_net[self.sides[::-1]].astype(float)) > 0.5) & (areas < _UNEVEN_WIDTHS * beside)
            in_net = in_net | is_among | (is_tapered & (beside > 0))
        return in_net

    def _is_flat(self) -> Mask:
        # Each facet is measured across the bend that adds most to its sag.
        most, widths = np.zeros(self.facets.count), np.zeros(self.facets.count)
        np.maximum.at(most, self.sides.ravel(), self.added.ravel().astype(float))
        is_main = self.added == most.take(self.sides)
        widths[self.sides[is_main]] = self.bends.widths[is_main]
        beside = self._largest_beside(widths)
        stands_out = widths > _EVEN_WIDTHS * beside
        # The flat may have cut its neighbours short, so look past them.
        beyond = self._largest_beside(self._largest_beside(widths * ~stands_out))
        return stands_out & (widths > _EVEN_WIDTHS * beyond)

    def _heights(self, in_net: Mask, is_curved: Mask) -> Reals:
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
            nets = components(self.sides.compress(in_net.take(self.sides).all(axis=0), axis=1), count)[in_net]
            estimates = np.maximum(
                _UNEVEN_MARGIN * np.maximum(own[:, in_net], self._edge_sags(in_net)), heights[:, in_net]
            )
            for side, each in zip(heights, estimates, strict=True):
                largest = np.zeros(count)
                np.maximum.at(largest, nets, each)
                side[in_net] = largest[nets]
        return heights

    def _edge_sags(self, chosen: Mask) -> Reals:
        """A thin triangle that lies across a curve sags along its edges, as the normals at its corners show."""
        facets, sheets = self.facets, self.sheet_of_face
        # A vertex has a normal for each smooth sheet that it is part of. Most are part of one.
        nodes = facets.faces
        if sheets.any():
            nodes = np.unique(nodes * np.int64(facets.count) + sheets, return_inverse=True)[1].reshape(3, -1)
        sums = [np.bincount(nodes.ravel(), np.tile(each, 3)) for each in facets.normals * facets.areas]
        smooth = np.array(sums, np.float32)
        smooth /= np.maximum(np.sqrt(dot(smooth, smooth)), np.finfo(np.float32).tiny)
        faces = facets.face_of[chosen]
        own, normals = facets.normals.take(faces, axis=1)[:, None], smooth.take(nodes.take(faces, axis=1), axis=1)
        normals = np.where(dot(normals, own) > _SMOOTH_COSINE, normals, own)
        corners = facets.vertices.take(facets.faces.take(faces, axis=1), axis=1)
        sags = dot(normals - normals[:, [1, 2, 0]], corners - corners[:, [1, 2, 0]]) / 8
        return np.stack([sags.max(axis=0), -sags.min(axis=0)])

    def _corner_shares(self, in_curve: Mask) -> Reals:
        """By face. The true surface passes through the ends of a bend, unless the facet also curves along that bend."""
        facets, count = self.facets, self.facets.vertices.shape[1]
        sides, ends = self.sides.compress(in_curve, axis=1), self.bends.ends.compress(in_curve, axis=1)
        valences = np.bincount(ends.ravel(), minlength=count)
        shares = (valences < _BENDS_AT_NODE).take(facets.faces).astype(np.float32)
        is_cut = (valences > 0) & (valences < _BENDS_AT_NODE)
        if not is_cut.any():
            return shares

        def keys(facet: Indices, vertex: Indices) -> Indices:
            return facet.astype(np.int64) * count + vertex

        corners, faces = np.nonzero(is_cut.take(facets.faces))
        owners, has_cut = facets.facet_of[faces], is_cut.take(ends).any(axis=0)
        is_end = np.isin(keys(owners, facets.faces[corners, faces]), keys(sides[:, None, has_cut], ends[:, has_cut]))
        shares[corners[is_end], faces[is_end]] = self._crossing_shares()[owners[is_end]] + _CUT_SHARE
        return shares

    def _crossing_shares(self) -> Reals:
        """0 where a facet's bends are parallel, as on a cylinder, and 1 where they cross, as on a sphere."""
        directions = self.bends.directions
        alignment = sum(self._mean(first * second) ** 2 for first in directions for second in directions)
        return np.sqrt(np.clip(2 * (1 - alignment), 0, 1))
