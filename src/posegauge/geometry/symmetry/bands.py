"""Whether a moved point of a mesh lands on the surface that the mesh stands for.

That surface lies in a band around each face: outside a convex facet, inside a concave one, and on a flat. A point fits
a face if their bands overlap and their normals agree. So a coarse facet excuses no groove, which is on its wrong side.
"""

from dataclasses import dataclass, fields

import numpy as np

from posegauge.geometry.poses import Floats, Indices, Mask, Poses, rotate, transform
from posegauge.geometry.symmetry.facets import SHARPEST_BEND, dot
from posegauge.geometry.symmetry.probed_mesh import REACH_GROWTH, ProbedMesh
from posegauge.geometry.symmetry.sags import sags_of

# Sag is estimated, so a band reaches this much farther, and a little to the other side too.
_SAG_MARGIN, _OTHER_SIDE = 1.6, 0.04
# An arc leaves its chord at half the bend.
_STEEPEST_ARC = float(np.tan(SHARPEST_BEND / 2))
# The inside of a freely meshed triangle can be this many times its band off, on either side. Its corners tell more.
_INSIDE_NET = 2.0
# Where two surfaces meet at a slant, the edge between them moves by several times their sag.
_EDGE_SHIFT_PER_SAG = 3.0
# Two facets of one surface face the same way to within a bend and this margin. Any two may differ by the least.
_FACING_MARGIN, _LEAST_FACING = np.radians([14, 30])
_REACH_STEPS = 3


@dataclass(frozen=True)
class Landings:
    """How each moved probe misses its best band. `excess` is 0 for a fit, and the reach if nothing is near."""

    excess: Floats
    normals: Floats
    gaps: Floats
    """Along the normal, from the middle of the band."""
    half_widths: Floats


class Bands:
    """Where the true surface can lie, if the bends that `is_curved` marks are tessellation. None is over `cap_mm`."""

    def __init__(self, mesh: ProbedMesh, is_curved: Mask, cap_mm: float) -> None:
        self.mesh, self.cap_mm = mesh, cap_mm
        self._sags = sags = sags_of(mesh.facets, is_curved)
        self._heights = np.minimum(_SAG_MARGIN * sags.heights, _STEEPEST_ARC / 2 * mesh.spans)
        self._largest = np.maximum(*self._heights)
        self._at_vertices = np.zeros(mesh.facets.vertices.shape[1])
        np.maximum.at(self._at_vertices, mesh.facets.faces.ravel(), np.tile(self._largest, 3))

        faces = mesh.probe_faces
        shares = np.where(sags.in_net[faces], _INSIDE_NET, 1.0)
        shares[::2] = sags.corner_shares[mesh.probe_corners, faces[::2]]
        either_side = (np.maximum(shares - 1, 0) + _OTHER_SIDE) * self._largest[faces]
        self._probe_heights = self._heights[:, faces] * shares + either_side
        self._probe_shifts = self._edge_shifts(faces)

    def misses(self, moves: Poses, probes: Indices) -> Mask:
        """Whether each probe, under its own move, is outside every band. Quicker than `land`."""
        return self._land(moves, probes, self.mesh.precision).excess > 0

    def land(self, moves: Poses, probes: Indices, reach: float) -> Landings:
        """Move each probe by its own move. A miss is measured up to `reach`."""
        # On a fine mesh a long reach takes in many faces, and few probes need it.
        looked = reach / REACH_GROWTH ** (_REACH_STEPS - 1)
        landings = self._land(moves, probes, looked)
        while looked < reach and len(left := np.flatnonzero(landings.excess == looked)):
            looked *= REACH_GROWTH
            farther = self._land(moves[left], probes[left], looked)
            for each in fields(Landings):
                getattr(landings, each.name)[left] = getattr(farther, each.name)
        return landings

    def _land(self, moves: Poses, probes: Indices, reach: float) -> Landings:
        mesh = self.mesh
        own_faces, own_shifts = mesh.probe_faces[probes], self._probe_shifts[probes]
        points, own_normals = transform(moves, mesh.probes[probes]), rotate(moves, mesh.normals[own_faces])
        rows, faces = mesh.near(points, own_shifts + reach)

        cosines = dot(own_normals.take(rows, axis=0).T, mesh.normals.take(faces, axis=0).T)
        bends = np.maximum(self._sags.angles[own_faces][rows], self._sags.angles[faces])
        is_facing = np.abs(cosines) > np.cos(np.maximum(bends + _FACING_MARGIN, _LEAST_FACING))
        rows, faces, cosines = rows[is_facing], faces[is_facing], cosines[is_facing]
        heights = mesh.heights(points.take(rows, axis=0), faces)
        beside, to_corners = mesh.offsets(points.take(rows, axis=0), faces)

        distances = np.hypot(heights, beside)
        kept = self._nearest_of_each_sheet(rows, faces, cosines > 0, distances)
        rows, faces, is_opposed = rows[kept], faces[kept], cosines[kept] < 0
        heights, beside, distances, to_corners = heights[kept], beside[kept], distances[kept], to_corners[:, kept]

        # The band narrows towards a corner that is on the true surface.
        at_corners = (self._sags.corner_shares.take(faces, axis=1) + _OTHER_SIDE) * self._largest[faces]
        theirs = np.minimum(self._heights.take(faces, axis=1), (at_corners + _STEEPEST_ARC * to_corners).min(axis=0))
        own = self._probe_heights.take(probes[rows], axis=1)
        above, below = np.minimum(theirs + np.where(is_opposed, own, own[::-1]), self.cap_mm)
        gaps = heights - (above - below) / 2
        half_widths = (above + below) / 2 + mesh.precision
        shifts = np.maximum(own_shifts[rows], self._edge_shifts(faces)) + 2 * mesh.precision
        excess = np.hypot(np.maximum(np.abs(gaps) - half_widths, 0), np.maximum(beside - shifts, 0))

        count = len(probes)
        landings = Landings(np.full(count, reach), own_normals, np.zeros(count), np.ones(count))
        np.minimum.at(landings.excess, rows, excess)
        # Among faces that fit equally, the one right under the probe is best. It comes last, and so is kept.
        best = np.flatnonzero((excess == landings.excess[rows]) & (excess < reach))
        best = best[np.argsort(-distances[best])]
        landings.normals[rows[best]] = mesh.normals[faces[best]]
        landings.gaps[rows[best]] = gaps[best]
        landings.half_widths[rows[best]] = half_widths[best]
        return landings

    def _nearest_of_each_sheet(self, rows: Indices, faces: Indices, sides: Mask, distances: Floats) -> Indices:
        """The plane of a farther facet of the same curve would pass for the surface, so only the nearest count."""
        keys = (rows * np.int64(self.mesh.facets.count) + self._sags.sheets[faces]) * 2 + sides
        groups = np.unique(keys, return_inverse=True)[1]
        least = np.full(len(groups), np.inf)
        np.minimum.at(least, groups, distances)
        return np.flatnonzero(distances <= least[groups] + self.mesh.precision)

    def _edge_shifts(self, faces: Indices) -> Floats:
        largest = self._at_vertices.take(self.mesh.facets.faces.take(faces, axis=1)).max(axis=0)
        return np.minimum(_EDGE_SHIFT_PER_SAG * largest, self.cap_mm)
