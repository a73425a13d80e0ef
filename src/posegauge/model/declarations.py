"""A symmetry as `<part>_symm.json` states it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import (
    Floats,
    Poses,
    angle_between,
    length,
    nearest_rotation,
    rotation_from_vector,
    spread_directions,
    transform,
    turn_about,
)
from posegauge.geometry.symmetry.group import Symmetry

# Written numbers move no point of the part by more than about this share of its diameter.
_PRECISION = 1e-4
# An axis this near to x, y or z, in radians or as a share of the diameter, is that axis.
_SAME_AXIS = 1e-3
_ROTATION_DECIMALS = 6
_CENTRED_MM = 0.1


def about_own_axes(orders: Mapping[int, int | None], mesh: Mesh | None) -> Symmetry:
    """The group of turns about x, y and z, which are numbered 0 to 2. An order of None allows any angle."""
    axes = [np.eye(3)[index] for index, order in orders.items() if order is None]
    turns = [rotation_from_vector(np.eye(3)[index] * 2 * np.pi / order) for index, order in orders.items() if order]

    def about(point: Floats) -> Symmetry:
        return Symmetry.generated([turn_about(turn, point) for turn in turns], axes, point)

    at_origin = about(np.zeros(3))
    if mesh is None or length(at_origin.fixed_point_near(mesh.box_centre) - mesh.box_centre) < _CENTRED_MM:
        return at_origin
    # The file names directions only. They pass through the origin, unless the mesh is plainly off it.
    areas = mesh.areas
    centred = about(mesh.centroid if areas.any() else mesh.box_centre)
    return centred if 2 * _outline_mismatch(centred, mesh) < _outline_mismatch(at_origin, mesh) else at_origin


def declaration_of(symmetry: Symmetry, mesh: Mesh | None, millimetres: float) -> str:
    """One line of JSON, in IPD's form if that reads back as this group, else in BOP's."""
    centre = symmetry.fixed_point_near(np.zeros(3) if mesh is None else mesh.box_centre)
    size = 1.0 if mesh is None else mesh.diameter
    orders = _plain_orders(symmetry, mesh, centre, size)
    if orders is None:
        decimals = int(np.ceil(-np.log10(_PRECISION * size / millimetres))) + 1
        return json.dumps(_bop_form(symmetry, centre / millimetres, decimals))
    periods = {index: {"mod": _short(360 / order, 3) if order else 0} for index, order in orders.items()}
    return json.dumps({name: periods.get(index) for index, name in enumerate("xyz")})


def _plain_orders(symmetry: Symmetry, mesh: Mesh | None, centre: Floats, size: float) -> dict[int, int | None] | None:
    """The fewest turns about x, y and z that make the whole group, if any do."""
    about_each = {index: symmetry.order_about(np.eye(3)[index]) for index in (2, 0, 1)}
    ranked = sorted(about_each.items(), key=lambda item: -(item[1] or np.inf))
    for count in range(3):
        orders = dict(ranked[:count])
        try:
            plain = about_own_axes(orders, mesh)
        except ValueError:
            # With an odd number of turns, two flips can lie equally near y, and be counted as a third of a turn.
            return None
        is_same_group = plain.contains(symmetry, _SAME_AXIS) and symmetry.contains(plain, _SAME_AXIS)
        if is_same_group and length(plain.fixed_point_near(centre) - centre) <= _SAME_AXIS * size / 4:
            return orders
    return None


def _bop_form(symmetry: Symmetry, centre: Floats, decimals: int) -> dict[str, list[object]]:
    form: dict[str, list[object]] = {}
    if len(symmetry.axes):
        form["symmetries_continuous"] = [
            {"axis": _short(axis, _ROTATION_DECIMALS), "offset": _short(centre, decimals)} for axis in symmetry.axes[:2]
        ]
    for move in _generators(symmetry):
        rotation = move[:3, :3].round(_ROTATION_DECIMALS)
        # The shift goes with the rotation as it will be read, or rounding would displace a part far from its origin.
        shift = turn_about(nearest_rotation(rotation), centre)[:3, 3].round(decimals)
        rows = np.column_stack([rotation, shift]).ravel()
        form.setdefault("symmetries_discrete", []).append(
            [*_short(rows, max(decimals, _ROTATION_DECIMALS)), 0, 0, 0, 1]
        )
    return form


def _generators(symmetry: Symmetry) -> list[Poses]:
    moves = symmetry.branches[1:]
    chosen: list[Poses] = []
    reached = Symmetry()
    angles = angle_between(moves, np.eye(4))
    for move in moves[np.argsort(angles)]:
        if len(reached.branches) >= len(symmetry.branches):
            break
        if not reached.contains(Symmetry(move[None]), angles.min() / 3):
            chosen.append(move)
            try:
                reached = Symmetry.generated(chosen)
            except ValueError:
                # A few members of a group that only nearly closes may not close at all.
                return list(moves)
    return chosen


def _short(values: Floats | float, decimals: int) -> Any:
    """Rounded for JSON, with whole numbers as integers."""
    if np.ndim(values):
        return [_short(value, decimals) for value in np.asarray(values)]
    rounded = round(float(values), decimals)
    return int(rounded) if rounded.is_integer() else rounded


def _outline_mismatch(symmetry: Symmetry, mesh: Mesh) -> float:
    """How far the symmetry's members change the mesh's reach in a few directions."""
    moves = symmetry.branches[1:8]
    if len(symmetry.axes):
        moves = turn_about(rotation_from_vector(2 * symmetry.axes), symmetry.point)
    points, directions = mesh.cloud.outer_vertices, spread_directions(24).T
    reaches = (transform(moves[:, None], points) @ directions).max(axis=1)
    return float(np.abs(reaches - (points @ directions).max(axis=0)).max(initial=0))
