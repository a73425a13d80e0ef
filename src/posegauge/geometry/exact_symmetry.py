"""The symmetry that a mesh has within its own tessellation error, and the loosest that it might be meant to have.

Where a part is not quite round, the probes that say so lie on its features. They alone decide which turns and flips are
worth testing, however small those features are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from posegauge import limits
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import (
    Floats,
    Indices,
    frame_along,
    length,
    rotation_from_vector,
    transform,
    turn_about,
    unit,
    vector_from_rotation,
)
from posegauge.geometry.symmetry import Symmetry
from posegauge.geometry.symmetry_check import REACH_OF_DIAMETER, check, deviation_mm, members
from posegauge.geometry.symmetry_search import TOLERANCE_MM, NearSymmetry, distinct, scaled_tolerance
from posegauge.geometry.tessellation import Bands, Tessellation

# Between the bends of 16 facets a turn, which are a circle, and of 15, which may be a polygon.
_ROUND_BEND = np.radians(23.25)
# Within this share of a part's radius, coarse facets around the axis are a drilled hole.
_HOLE_OF_RADIUS = 0.5
# The sine of the angle within which an edge lies in a plane through an axis.
_IN_PLANE = 0.05
_EQUAL_MOMENTS = 0.1
_ORDERS = np.arange(limits.SYMMETRY_ORDER // 2, 1, -1)
_FEATURE_PROBES, _TELLING_PROBES = 256, 16
# An order stays plausible if its turns leave at most this share of the miss that other turns give a feature.
_PLAUSIBLE_MISS = 0.3
_MOST_ORDERS_CHECKED, _MOST_FLIPS_CHECKED = 6, 3
# More than any order has divisors: the probes then lie on no feature that repeats.
_MOST_PLAUSIBLE_ORDERS = 60
_FLIP_STEPS = 180


@dataclass(frozen=True, eq=False)
class MeshSymmetries:
    """What one mesh allows, given what `find_symmetry` found at a tolerance. Each answer is worked out on demand."""

    mesh: Mesh
    found: Symmetry
    near: tuple[NearSymmetry, ...]
    tolerance_mm: float

    @cached_property
    def exact(self) -> Symmetry:
        return self._same_as_found(self._groups[0])

    @cached_property
    def loosest(self) -> Symmetry:
        joined = self.found.joined(self.exact).joined(self._groups[1])
        return self.exact if self.exact.contains(joined) else self._same_as_found(joined)

    def deviation_mm(self, symmetry: Symmetry) -> float:
        """The farthest that one of these groups carries the mesh from itself."""
        if symmetry.order != 1 and symmetry not in self._deviations:
            self._deviations[symmetry] = deviation_mm(symmetry, self._tessellation)
        return self._deviations.get(symmetry, 0.0)

    @cached_property
    def _deviations(self) -> dict[Symmetry, float]:
        return {}

    @cached_property
    def _tessellation(self) -> Tessellation:
        is_tightened = self.tolerance_mm < TOLERANCE_MM
        return Tessellation(self.mesh, scaled_tolerance(self.mesh, self.tolerance_mm) if is_tightened else np.inf)

    @cached_property
    def _groups(self) -> tuple[Symmetry, Symmetry]:
        """With 8 to 15 facets around an axis read as a polygon, and read as a circle."""
        if self.found.order == 1 and not self.near:
            return self.found, self.found
        search = _Search(self._tessellation, self.found, self.near)
        lenient = search.largest(self._tessellation.gentle_bands, scaled_tolerance(self.mesh, self.tolerance_mm))
        return search.without_polygons(lenient), lenient

    def _same_as_found(self, symmetry: Symmetry) -> Symmetry:
        return self.found if self.found.contains(symmetry) and symmetry.contains(self.found) else symmetry


class _Search:
    def __init__(self, mesh: Tessellation, found: Symmetry, near: tuple[NearSymmetry, ...]) -> None:
        self.mesh, self.found, self.near = mesh, found, near
        self.reach = REACH_OF_DIAMETER * mesh.diameter
        self.is_tied = np.diff(mesh.moments) < _EQUAL_MOMENTS * mesh.moments[1:]

    def largest(self, bands: Bands, tolerance: float = 0.0) -> Symmetry:
        """The largest group that holds. Those within `tolerance` of the mesh are known to be part of `found`."""
        best, has_held = Symmetry(), self.found.order == 1
        if not has_held and (checked := check(self.found, bands)).holds:
            best, has_held = checked.symmetry, True
        if has_held and (best.is_spherical or (2 * bands.widest < tolerance and not self.near)):
            return best
        if self.is_tied.all() and (checked := check(Symmetry(axes=np.eye(3), point=self.mesh.centroid), bands)).holds:
            return checked.symmetry
        for hub in self._hubs():
            group = self._about(hub, bands)
            if _size(joined := best.joined(group)) > max(_size(best), _size(group)):
                checked = check(joined, bands)
                group = checked.symmetry if checked.holds else group
            best = max(best, group, key=_size)
            if len(best.axes):
                break
        return best

    def without_polygons(self, lenient: Symmetry) -> Symmetry:
        """What is left of a group once 8 to 15 facets around its axis are taken at face value."""
        bends = self.mesh.facets.bends
        is_sharp = bends.angles > _ROUND_BEND
        if lenient.order == 1 or not is_sharp.any():
            return lenient
        is_sharp &= ~self.mesh.facets.is_meshed_freely(~is_sharp)[bends.facets].any(axis=0)
        ends = self.mesh.facets.vertices[bends.ends] - self.mesh.centroid
        is_polygon = np.zeros_like(is_sharp)
        for axis in _main_axes(lenient):
            around = np.cross(axis, ends.mean(axis=0))
            is_around = np.abs(np.vecdot(unit(around), bends.directions.T)) < _IN_PLANE
            if lenient.order:
                is_around &= self._is_centred(axis, around, is_sharp & is_around)
            is_polygon |= is_sharp & (is_around | lenient.is_spherical)
        if not is_polygon.any():
            return lenient
        bands = Bands(self.mesh, ~is_polygon)
        checked = check(lenient, bands)
        return checked.symmetry if checked.holds else self.largest(bands)

    def _is_centred(self, axis: Floats, around: Floats, is_candidate: np.ndarray) -> np.ndarray:
        """Which bends are corners of a large polygon around the axis, and not of a hole in or beside it."""
        facets = self.mesh.facets
        radius = length(np.cross(axis, self.mesh.probes - self.mesh.centroid)).max()
        # At such a corner, the facets lean equally to either side of the plane through the axis.
        leans = np.vecdot(facets.normals[facets.face_of[facets.bends.facets]], unit(around))
        is_even = np.abs(np.abs(leans) - np.sin(facets.bends.angles / 2)).max(axis=0) < _IN_PLANE
        is_circle = np.abs(facets.bends.widths.min(axis=0) / (length(around) * facets.bends.angles + 1e-300) - 1) < 0.25
        return is_candidate & is_even & is_circle & (length(around) > _HOLE_OF_RADIUS * radius)

    def _hubs(self) -> list[Floats]:
        """The directions that can be a group's main axis."""
        principal = self.mesh.principal_axes
        if not self.is_tied.all():
            return [principal[0 if self.is_tied[1] else 2]]
        hubs = [*_main_axes(self.found), *(near.axis for near in self.near), *principal]
        return distinct(hubs)

    def _about(self, hub: Floats, bands: Bands) -> Symmetry:
        """The largest group of turns about a direction through the centroid, and of flips across it."""
        turns = Symmetry(axes=hub[None], point=self.mesh.centroid)
        checked = check(turns, bands)
        if checked.holds:
            turns = checked.symmetry
            flipped = check(self._flipped(turns, turns.axes[0], frame_along(turns.axes[0])[:, 1]), bands)
            return flipped.symmetry if flipped.holds else turns
        features, misses = self._features(turns, bands, checked.misfits)
        turns = self._turns(hub, bands, features[:_TELLING_PROBES], misses[:_TELLING_PROBES])
        if turns.order != 1:
            hub = unit(vector_from_rotation(turns.branches[1]))
        for across in self._flip_directions(hub, len(turns.branches), features):
            checked = check(self._flipped(turns, hub, across), bands, features)
            if checked.holds:
                return checked.symmetry
        return turns

    def _features(self, turns: Symmetry, bands: Bands, misfits: Indices) -> tuple[Indices, Floats]:
        """The probes that most turns carry off the surface, worst first, and how far."""
        probes = np.arange(len(self.mesh.probes))
        missed = probes[bands.excess(members(turns, len(probes)), probes) > 0]
        probes = np.unique(np.concatenate([misfits, missed[:_FEATURE_PROBES]]))
        excess = bands.land(members(turns, 3 * len(probes)), np.tile(probes, 3), self.reach).excess
        misses = np.median(excess.reshape(3, -1), axis=0) + excess.reshape(3, -1).mean(axis=0) / 100
        order = np.argsort(-misses, kind="stable")
        order = order[misses[order] >= _PLAUSIBLE_MISS * misses.max()]
        return probes[order], misses[order]

    def _turns(self, hub: Floats, bands: Bands, probes: Indices, misses: Floats) -> Symmetry:
        orders, random = _ORDERS, np.random.default_rng(0)
        for _ in range(_MOST_ORDERS_CHECKED):
            for rows in np.split(np.arange(len(probes)), [1, 4]):
                shares = random.integers(1, orders[:, None], (len(orders), len(rows))) / orders[:, None]
                moves = turn_about(rotation_from_vector(2 * np.pi * shares.reshape(-1, 1) * hub), self.mesh.centroid)
                allowed = _PLAUSIBLE_MISS * misses[rows] + self.mesh.precision
                excess = bands.land(moves, np.tile(probes[rows], len(orders)), 2 * allowed.max(initial=0)).excess
                orders = orders[(excess.reshape(shares.shape) <= allowed).all(axis=1)]
            if not 0 < len(orders) < _MOST_PLAUSIBLE_ORDERS:
                break
            checked = check(Symmetry.cyclic(int(orders[0]), hub, self.mesh.centroid), bands, probes)
            if checked.holds:
                return checked.symmetry
            orders = orders[1:]
        return Symmetry()

    def _flip_directions(self, hub: Floats, order: int, features: Indices) -> list[Floats]:
        """The directions across the hub about which a half turn best carries the features onto each other."""
        points = self.mesh.probes[features] - self.mesh.centroid
        images = transform(Symmetry.cyclic(order, hub).branches[:, None], points).reshape(-1, 3)
        angles = np.linspace(0, np.pi / order, max(_FLIP_STEPS // order, 12), endpoint=False)
        directions = np.column_stack([np.cos(angles), np.sin(angles)]) @ frame_along(hub)[:, 1:].T
        flipped = points[: 2 * _TELLING_PROBES] @ rotation_from_vector(np.pi * directions)
        costs = KDTree(images).query(flipped)[0].mean(axis=1)
        dips = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
        best = list(directions[dips[np.argsort(costs[dips])[:_MOST_FLIPS_CHECKED]]])
        if order > 2:
            return best
        # Unless two moments are equal, only a principal axis can be one.
        principal = [axis for axis in self.mesh.principal_axes if abs(axis @ hub) < _IN_PLANE]
        return best + principal if self.is_tied.any() else principal

    def _flipped(self, turns: Symmetry, hub: Floats, across: Floats) -> Symmetry:
        point = turns.fixed_point_near(self.mesh.centroid)
        flip = turn_about(rotation_from_vector(np.pi * frame_along(hub, across)[:, 1]), point)
        return Symmetry(np.concatenate([turns.branches, turns.branches @ flip]), turns.axes, point)


def _size(symmetry: Symmetry) -> tuple[int, int]:
    return len(symmetry.axes), len(symmetry.branches)


def _main_axes(symmetry: Symmetry) -> list[Floats]:
    """The continuous axis, or else those of the members, smallest turn first. Flips of a larger group are left out."""
    if len(symmetry.axes):
        return [symmetry.axes[0]]
    turns = vector_from_rotation(symmetry.branches[1:])
    turns = turns[np.argsort(length(turns))]
    is_flip = length(turns) > 3
    return distinct(list(unit(turns if is_flip.all() else turns[~is_flip])))
