"""The symmetry that a mesh has within its own tessellation error, and the loosest that it might be meant to have.

Where a part is not quite round, the probes that say so lie on its features. They alone decide which turns and flips are
worth testing, however small those features are.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from posegauge import limits
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Mask,
    frame_along,
    length,
    rotation_from_vector,
    transform,
    turn_about,
    unit,
    vector_from_rotation,
)
from posegauge.geometry.symmetry.bands import Bands
from posegauge.geometry.symmetry.check import REACH_OF_DIAMETER, centred, check, deviation_mm, members
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.geometry.symmetry.probed_mesh import ProbedMesh
from posegauge.geometry.symmetry.search import (
    EQUAL_MOMENTS,
    TOLERANCE_MM,
    NearSymmetry,
    deepest_dips,
    directions_across,
    distinct,
    scaled_tolerance,
)

# Between the bends of 16 facets a turn, which are a circle, and of 15, which may be a polygon.
_ROUND_BEND = np.radians(23.25)
# Within this share of a part's radius, coarse facets around the axis are a drilled hole.
_HOLE_OF_RADIUS = 0.5
# The sine of the angle within which an edge lies in a plane through an axis.
_IN_PLANE = 0.05
# Uneven and doubly curved facets lie up to this many times farther from their surface than one bend suggests.
_SAG_BOUND = 3
# Facets are of a circle around the axis if their width differs from its by less than this share.
_OFF_CENTRE = 0.25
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
    _centred: dict[Symmetry, Symmetry] = field(default_factory=dict, init=False)
    _deviations: dict[Symmetry, float] = field(default_factory=dict, init=False)

    @cached_property
    def exact(self) -> Symmetry:
        return self._groups[0]

    @cached_property
    def loosest(self) -> Symmetry:
        return self.centred(self.centred(self.found).joined(self.exact).joined(self._groups[1]))

    def centred(self, symmetry: Symmetry) -> Symmetry:
        """One of these groups, with its axes where they fit best. A groove off centre draws those of `found` aside.

        Equal groups give the same object.
        """

        def known_like(group: Symmetry) -> Symmetry | None:
            known = (self.exact, *self._centred.values())
            return next((each for each in known if each.contains(group) and group.contains(each)), None)

        if symmetry not in self._centred:
            is_placed = symmetry.order == 1 or known_like(symmetry) is not None
            moved = symmetry if is_placed else self._placed(symmetry)
            self._centred[symmetry] = known_like(moved) or moved
        return self._centred[symmetry]

    def deviation_mm(self, symmetry: Symmetry) -> float:
        """The farthest that one of these groups carries the mesh from itself."""
        symmetry = self.centred(symmetry)
        if symmetry.order != 1 and symmetry not in self._deviations:
            self._deviations[symmetry] = deviation_mm(symmetry, self._probed)
        return self._deviations.get(symmetry, 0.0)

    def _placed(self, symmetry: Symmetry) -> Symmetry:
        if not len(symmetry.axes) == len(self.exact.axes) == 1:
            return centred(symmetry, self._search.gentle_bands)
        # Only the flip is in doubt. It keeps the exact axis, which a step would tilt, and swaps the part's ends.
        axis, point = self.exact.axes[0], self.exact.point
        heights = (self.mesh.vertices - point) @ axis
        middle = point + axis * (heights.min() + heights.max()) / 2
        flip = turn_about(rotation_from_vector(np.pi * frame_along(axis)[:, 1]), middle)
        return Symmetry.generated([flip][: len(symmetry.branches) - 1], [axis], middle)

    @cached_property
    def _probed(self) -> ProbedMesh:
        return ProbedMesh(self.mesh)

    @cached_property
    def _groups(self) -> tuple[Symmetry, Symmetry]:
        """With 8 to 15 facets around an axis read as a polygon, and read as a circle."""
        if self.found.order == 1 and not self.near:
            return self.found, self.found
        facets_may_hide_turns = _largest_sag(self._probed) > scaled_tolerance(self.mesh, self.tolerance_mm)
        if self.found.order == 1 and not facets_may_hide_turns:
            return self.found, self.found
        lenient = self._search.with_circles(may_be_larger=facets_may_hide_turns)
        return self._search.without_polygons(lenient), lenient

    @cached_property
    def _search(self) -> "_ExactSearch":
        cap = scaled_tolerance(self.mesh, self.tolerance_mm) if self.tolerance_mm < TOLERANCE_MM else np.inf
        return _ExactSearch(self._probed, self.found, self.near, cap)


class _ExactSearch:
    def __init__(self, mesh: ProbedMesh, found: Symmetry, near: tuple[NearSymmetry, ...], cap_mm: float) -> None:
        self.mesh, self.found, self.near, self.cap_mm = mesh, found, near, cap_mm
        self.reach = REACH_OF_DIAMETER * mesh.diameter
        self.is_tied = np.diff(mesh.moments) < EQUAL_MOMENTS * mesh.moments[1:]
        self.gentle_bands = Bands(mesh, np.ones(len(mesh.facets.bends.angles), dtype=bool), cap_mm)

    def with_circles(self, *, may_be_larger: bool) -> Symmetry:
        """The largest group that holds if every gentle bend is tessellation. It may be larger than `found`."""
        return self._largest(self.gentle_bands, may_be_larger=may_be_larger or bool(self.near and self.is_tied.any()))

    def _largest(self, bands: Bands, *, may_be_larger: bool) -> Symmetry:
        best = Symmetry()
        if self.found.order != 1 and (checked := check(self.found, bands)).holds:
            best = checked.symmetry
            is_maximal = best.is_spherical or (_size(best) == (1, 2) and not self.is_tied.all())
            if is_maximal or not may_be_larger:
                return best
        sphere = Symmetry(axes=np.eye(3), point=self.mesh.centroid)
        if self.is_tied.all() and not self.found.is_spherical and (checked := check(sphere, bands)).holds:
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
        is_polygon = np.zeros_like(is_sharp)
        for axis in _main_axes(lenient):
            is_polygon[is_sharp] |= lenient.is_spherical or self._go_around(axis, is_sharp, lenient.order is None)
        if not is_polygon.any():
            return lenient
        # A part that is a polygon around one axis, as a regular solid is, must not pass for round around another.
        bands = Bands(self.mesh, ~(is_polygon if lenient.order else is_sharp), self.cap_mm)
        checked = check(lenient, bands)
        return checked.symmetry if checked.holds else self._largest(bands, may_be_larger=True)

    def _go_around(self, axis: Floats, chosen: Mask, is_round: bool) -> Mask:
        """Which of the chosen bends are corners of a polygon around the axis.

        A part that is not round anyway may have holes with few facets, on its axis or beside it.
        """
        facets, bends = self.mesh.facets, self.mesh.facets.bends
        local_axis = self.mesh.principal_axes @ axis
        around = np.cross(local_axis, facets.vertices[:, bends.ends[:, chosen]].mean(axis=1).T)
        radii, around = length(around), unit(around)
        is_along = np.abs(np.vecdot(around, bends.directions[:, chosen].T)) < _IN_PLANE
        if is_round:
            return is_along
        angles, widths = bends.angles[chosen], bends.widths[:, chosen].min(axis=0)
        leans = np.vecdot(facets.normals.T[facets.face_of[bends.facets[:, chosen]]], around)
        is_even = np.abs(np.abs(leans) - np.sin(angles / 2)).max(axis=0) < _IN_PLANE
        is_centred = np.abs(widths - radii * angles) < _OFF_CENTRE * radii * angles
        outermost = length(np.cross(axis, self.mesh.probes - self.mesh.centroid)).max()
        return is_along & is_even & is_centred & (radii > _HOLE_OF_RADIUS * outermost)

    def _hubs(self) -> list[Floats]:
        """The directions that can be a group's main axis."""
        principal = self.mesh.principal_axes
        if not self.is_tied.all():
            return [principal[0 if self.is_tied[1] else 2]]
        if self.found.is_spherical:
            # Its axes are arbitrary, and a nearly round part may fit one that is degrees off its own.
            gaps = np.diff(self.mesh.moments)
            return list(principal[:: 1 if gaps[0] > gaps[1] else -1])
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
        missed = probes[bands.misses(members(turns, len(probes)), probes)]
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
        directions = directions_across(hub, order, _FLIP_STEPS)
        flipped = points[: 2 * _TELLING_PROBES] @ rotation_from_vector(np.pi * directions)
        costs = Tree(images).nearest(flipped)[0].mean(axis=(1, 2))
        best = list(directions[deepest_dips(costs)[:_MOST_FLIPS_CHECKED]])
        if order > 2:
            return best
        # Unless two moments are equal, only a principal axis can be one.
        principal = [axis for axis in self.mesh.principal_axes if abs(axis @ hub) < _IN_PLANE]
        return best + principal if self.is_tied.any() else principal

    def _flipped(self, turns: Symmetry, hub: Floats, across: Floats) -> Symmetry:
        point = turns.fixed_point_near(self.mesh.centroid)
        flip = turn_about(rotation_from_vector(np.pi * frame_along(hub, across)[:, 1]), point)
        return Symmetry(np.concatenate([turns.branches, turns.branches @ flip]), turns.axes, point)


def _largest_sag(mesh: ProbedMesh) -> float:
    """A generous bound on the mesh's tessellation error."""
    bends = mesh.facets.bends
    return _SAG_BOUND * float((bends.angles * np.minimum(*bends.widths)).max(initial=0)) / 8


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
