"""Find a mesh's symmetries, wherever it lies and however it is turned.

Every symmetry fixes the surface's centroid and commutes with its moments, which leaves few candidate axes.
Each is tested by moving points of the surface and measuring their distance back to it.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from posegauge.batches import spread_rows
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    frame_along,
    length,
    rotate,
    rotation_from_vector,
    spread_directions,
    transform,
    turn_about,
    unit,
    vector_from_rotation,
)
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.geometry.symmetry.surface import SampledSurface

TOLERANCE_MM = 1.0
_FULL_TOLERANCE_FROM_MM = 50
_CONTINUOUS = 10**6
_ORDERS = np.arange(200, 1, -1)
# Multiples of the golden angle stay clear of every discrete symmetry.
_CONTINUOUS_SHARES = np.append(np.arange(1, 12) * (3 - 5**0.5) / 2 % 1, 0.5)
_TRIAL_SHARES = (0.38, 0.0, 0.23, 0.5)
_NEAR_SHARE_OF_DIAMETER = 0.06
# Principal moments that agree to this share do not fix their axes.
EQUAL_MOMENTS = 0.1
_FLIP_STEPS = 120
_SAME_AXIS = np.cos(np.radians(3))


@dataclass(frozen=True)
class NearSymmetry:
    """Turns about an axis that almost map the mesh onto itself. `order` is None for any angle."""

    axis: Floats
    point: Floats
    order: int | None
    deviation_mm: float

    def describe(self) -> str:
        turn = {None: "any turn", 2: "half turn"}.get(self.order, f"1/{self.order} turn")
        axis = ", ".join(f"{value:.2f}" for value in self.axis.round(2) + 0.0)
        return f"{turn} about ({axis}), off by {self.deviation_mm:.2g} mm"


@dataclass(frozen=True)
class _Axis:
    direction: Floats
    point: Floats
    order: int = 1

    def turns(self, shares: Floats) -> Poses:
        return turn_about(rotation_from_vector(2 * np.pi * shares[..., None] * self.direction), self.point)

    def member_near(self, share: float, orders: Indices) -> Poses:
        """For each order, its turn that is nearest to a share of the circle."""
        return self.turns(np.maximum(np.round(orders * share), 1) / orders)

    def members(self, order: int) -> Poses:
        return self.turns(_CONTINUOUS_SHARES if order == _CONTINUOUS else np.arange(1, order) / order)


def find_symmetry(mesh: Mesh, tolerance_mm: float = TOLERANCE_MM) -> tuple[Symmetry, list[NearSymmetry]]:
    """The symmetry that holds within the tolerance, and the turns that nearly do.

    On a part under 50 mm across the tolerance shrinks in proportion.
    """
    if not mesh.areas.sum() > 0:
        return Symmetry(), []
    search = _AxisSearch(mesh, scaled_tolerance(mesh, tolerance_mm))
    axes = sorted(search.measured_axes(), key=lambda axis: -axis.order)
    symmetry = search.group(axes)
    return symmetry, search.near_symmetries(axes, symmetry)


def scaled_tolerance(mesh: Mesh, tolerance_mm: float) -> float:
    return tolerance_mm * min(1.0, mesh.diameter / _FULL_TOLERANCE_FROM_MM)


class _AxisSearch:
    def __init__(self, mesh: Mesh, tolerance: float) -> None:
        self.surface = SampledSurface(mesh, tolerance)
        self.tolerance = tolerance
        self.near_limit = max(_NEAR_SHARE_OF_DIAMETER * mesh.diameter, 2 * tolerance)

    def measured_axes(self) -> list[_Axis]:
        moments, columns = np.linalg.eigh(self.surface.second_moments)
        is_tied = np.diff(moments) < EQUAL_MOMENTS * moments[1:]
        directions = list(columns.T)
        if is_tied.all():
            directions += self._extreme_directions()
        axes = [self._measured(direction) for direction in distinct(directions)]
        main = max(axes, key=lambda axis: axis.order)
        if main.order == _CONTINUOUS or not is_tied.any():
            return axes
        # Equal moments leave the direction of a half turn across the third axis open.
        if main.order > 2:
            hubs = [main.direction]
        else:
            hubs = [axis.direction for axis in axes] if is_tied.all() else [columns[:, 2 if is_tied[0] else 0]]
        flips = [flip for hub in hubs for flip in self._flip_directions(hub, main.order)]
        found = [axis.direction for axis in axes if axis.order > 1]
        return axes + [self._measured(flip) for flip in distinct(found + flips)[len(distinct(found)) :]]

    def group(self, axes: list[_Axis]) -> Symmetry:
        main, others = axes[0], [axis for axis in axes[1:] if axis.order > 1]
        others = [axis for axis in others if abs(axis.direction @ main.direction) < _SAME_AXIS]
        if main.order == _CONTINUOUS and any(axis.order == _CONTINUOUS for axis in others):
            return Symmetry(axes=np.eye(3), point=self.surface.centroid)
        for group in self._polyhedral_groups([main, *others]):
            if self._holds(group[1:]):
                return Symmetry(group)
        is_continuous = main.order == _CONTINUOUS
        turns = np.eye(4)[None] if is_continuous else main.turns(np.arange(main.order) / main.order)
        branches = turns
        for other in others:
            if other.order % 2 == 0 and abs(other.direction @ main.direction) < 0.05:
                crossing = main.point + main.direction * ((other.point - main.point) @ main.direction)
                across = _Axis(frame_along(main.direction, other.direction)[:, 1], crossing)
                flips = turns @ across.members(2)
                if self._holds(flips):
                    branches = np.concatenate([turns, flips])
                    break
        if is_continuous:
            return Symmetry(branches, main.direction[None], main.point)
        return Symmetry(branches)

    def near_symmetries(self, axes: list[_Axis], symmetry: Symmetry) -> list[NearSymmetry]:
        found: list[NearSymmetry] = []
        for axis in axes[:6]:
            if axis.order == _CONTINUOUS or symmetry.is_spherical:
                continue
            if any(_is_image(axis.direction, earlier.axis, symmetry) for earlier in found):
                continue
            for order in self._plausible_orders(axis, self.near_limit, np.array([12, 8, 6, 5, 4, 3, 2])):
                if order <= axis.order:
                    break
                members = axis.members(order)
                if self._deviation(members, 0, self.near_limit, self.surface.probes[:256]) > self.near_limit:
                    continue
                deviation = self._deviation(members[:2], self.tolerance, self.near_limit)
                if self.tolerance < deviation <= self.near_limit:
                    count = None if order == _CONTINUOUS else order
                    found.append(NearSymmetry(axis.direction, axis.point, count, deviation))
                    break
        return found

    def _measured(self, direction: Floats) -> _Axis:
        """The axis with the highest order that holds about it, moved a little if that helps."""
        axis = _Axis(direction * np.sign(direction[np.abs(direction).argmax()]), self.surface.centroid)
        orders = self._plausible_orders(axis, 3 * self.tolerance, _ORDERS)
        if orders and self._holds(axis.members(orders[0])):
            return replace(axis, order=orders[0])
        if len(orders) > 8:
            orders = self._sifted(self._polished(axis, orders[0]), np.array(orders))
        for order in orders:
            if self._holds(axis.members(order)):
                return replace(axis, order=order)
            polished = self._polished(axis, order)
            if self._holds(polished.members(order)):
                return replace(polished, order=order)
        return axis

    def _plausible_orders(self, axis: _Axis, limit: float, orders: Indices) -> list[int]:
        """The orders, highest first, that a few points do not rule out."""
        reach = limit + 2.5 * self.surface.spacing
        for count, share in zip((8, 32, 32, 32), _TRIAL_SHARES, strict=True):
            moved = transform(axis.member_near(share, orders)[:, None], self.surface.probes[:count])
            orders = orders[self.surface.rough_distances(moved, reach).max(axis=1) < reach]
        moved = transform(axis.members(_CONTINUOUS)[:, None], self.surface.probes[:32])
        is_round = self.surface.rough_distances(moved, reach).max() < reach
        return [_CONTINUOUS] * bool(is_round) + orders.tolist()

    def _sifted(self, axis: _Axis, orders: Indices) -> list[int]:
        """A nearly round part leaves every order plausible, so try each on the points that are least round."""
        moved = transform(axis.members(_CONTINUOUS)[:3, None], self.surface.probes)
        telling = self.surface.probes[np.argsort(-self.surface.close_distances(moved, 2).sum(axis=0))[:12]]
        for share in _TRIAL_SHARES:
            moved = transform(axis.member_near(share, orders)[:, None], telling)
            orders = orders[self.surface.close_distances(moved, 12).max(axis=1) < 1.25 * self.tolerance]
        return orders.tolist()

    def _holds(self, moves: Poses) -> bool:
        def within(some_moves: Poses, points: Floats) -> bool:
            return self._deviation(some_moves, self.tolerance, self.tolerance, points) <= self.tolerance

        probes = self.surface.probes
        spread = moves[spread_rows(len(moves), 3)]
        return (
            within(moves[len(moves) // 3], probes[:128])
            and within(moves, probes[: max(64, 4096 // len(moves))])
            and all(within(move, self.surface.witnesses) for move in spread)
        )

    def _deviation(self, moves: Poses, floor: float, ceiling: float, points: Floats | None = None) -> float:
        points = self.surface.witnesses if points is None else points
        return self.surface.deviation(moves, points, floor=floor, ceiling=ceiling)

    def _polished(self, axis: _Axis, order: int) -> _Axis:
        """Features under the tolerance still shift the centroid and the moments, so ask the surface itself."""
        move = self.surface.register(axis.turns(np.array(order // 2 / order)))
        direction = unit(vector_from_rotation(move))
        direction *= np.sign(direction @ axis.direction)
        gap = transform(move, axis.point) - axis.point
        return _Axis(direction, axis.point + np.linalg.lstsq(np.eye(3) - move[:3, :3], gap, rcond=1e-6)[0])

    def _flip_directions(self, hub: Floats, order: int) -> list[Floats]:
        """The directions across the hub about which a half turn fits best."""
        directions = directions_across(hub, order, _FLIP_STEPS)
        moves = turn_about(rotation_from_vector(np.pi * directions), self.surface.centroid)
        moved = transform(moves[:, None], self.surface.probes[:192])
        costs = np.square(self.surface.rough_distances(moved, self.near_limit)).mean(axis=1)
        best = directions[deepest_dips(costs)[:2]]
        return [self._polished(_Axis(each, self.surface.centroid), 2).direction for each in best]

    def _extreme_directions(self) -> list[Floats]:
        """Peaks and pits of higher moments, where the axes of cubes and the like must lie."""
        points = self.surface.samples - self.surface.centroid
        directions = spread_directions(600)
        is_neighbour = directions @ directions.T > np.cos(np.radians(17))
        columns = (points / length(points).max()).T.astype(np.float32)
        # A few directions at a time stay in the processor's cache.
        squares = (np.square(some @ columns) for some in np.split(directions.astype(np.float32), 75))
        moments = np.concatenate([np.einsum("ij,ij,ij->i", each, each, each) for each in squares])
        if np.ptp(moments) < 0.01 * moments.mean():
            return []
        found = []
        for signed in (moments, -moments):
            peaks = np.flatnonzero(signed >= np.where(is_neighbour, signed, -np.inf).max(axis=1))
            for peak in distinct(list(directions[peaks[np.argsort(-signed[peaks])]]), 0.95)[:3]:
                axis = _Axis(peak, self.surface.centroid)
                shares = 1 / np.arange(2, 6)
                moved = transform(axis.turns(shares)[:, None], self.surface.probes[:256])
                order = 2 + int(self.surface.rough_distances(moved, self.near_limit).mean(axis=1).argmin())
                found.append(self._polished(self._polished(axis, order), order).direction)
        return found

    def _polyhedral_groups(self, axes: list[_Axis]) -> list[Poses]:
        """The groups of the regular solids, largest first, laid onto two of the axes."""
        groups = []
        pairs = list(combinations([axis for axis in axes if axis.order <= 5], 2))
        for name in "IOT" if pairs and axes[0].order > 2 else "":
            members = _turns_of_solid(name)
            vectors = vector_from_rotation(members)
            for first, second in pairs:
                own, other = (
                    unit(vectors[np.isclose(length(vectors), 2 * np.pi / axis.order)]) for axis in (first, second)
                )
                if len(own) == 0 or len(other) == 0 or first.order == 2:
                    continue
                mismatch = np.abs(other @ own[0] - first.direction @ second.direction)
                if mismatch.min() < 0.03:
                    placed = frame_along(first.direction, second.direction)
                    placed = placed @ frame_along(own[0], other[mismatch.argmin()]).T
                    groups.append(turn_about(placed @ members @ placed.T, (first.point + second.point) / 2))
                    break
        return groups


def _turns_of_solid(name: str) -> Floats:
    """The smallest first. Few parts need these, so scipy is imported late."""
    from scipy.spatial.transform import Rotation

    members = Rotation.create_group(name).as_matrix()
    return members[np.argsort(-np.einsum("nii->n", members), kind="stable")]


def directions_across(hub: Floats, order: int, steps: int) -> Floats:
    """Axes for a half turn, as far round the hub as its order leaves them distinct. `steps` are in half a circle."""
    angles = np.linspace(0, np.pi / order, max(12, steps // order), endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]) @ frame_along(hub)[:, 1:].T


def deepest_dips(costs: Floats) -> Indices:
    """The local minima of costs round a circle, the lowest first."""
    dips = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
    return dips[np.argsort(costs[dips])]


def distinct(directions: list[Floats], same: float = _SAME_AXIS) -> list[Floats]:
    kept: list[Floats] = []
    for direction in directions:
        if all(abs(direction @ other) < same for other in kept):
            kept.append(direction)
    return kept


def _is_image(direction: Floats, other: Floats, symmetry: Symmetry) -> bool:
    """Whether the symmetry carries one axis onto the other, so that both tell the same."""
    if len(symmetry.axes):
        return bool(abs(abs(direction @ symmetry.axes[0]) - abs(other @ symmetry.axes[0])) < 0.05)
    return bool(np.abs(rotate(symmetry.branches, direction) @ other).max() > _SAME_AXIS)
