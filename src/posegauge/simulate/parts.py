"""Parametric parts, one for each kind of symmetry. `size` is roughly the part's length in millimetres."""

import numpy as np
import trimesh

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import make_poses
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.part import Part

_Z_AXIS = [(0, 0, 1)]
_FLIP = make_poses(np.diag([1.0, -1, -1]))


def bracket(size: float = 80) -> Part:
    """An angle with unequal legs: no symmetry."""
    outline = [(0, 0), (1, 0), (1, 0.12), (0.12, 0.12), (0.12, 0.6), (0, 0.6)]
    return Part("bracket", _extruded(outline, [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)], 0.45, size))


def clamp(size: float = 80) -> Part:
    """A tapered channel: a half turn about y."""
    half = [(0.5, 0), (0.4, 0.45), (0.28, 0.45), (0.3, 0.12)]
    outline = half + [(-x, y) for x, y in reversed(half)]
    faces = [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 7), (4, 5, 6), (4, 6, 7)]
    return Part("clamp", _extruded(outline, faces, 0.35, size), Symmetry.cyclic(2, (0, 1, 0)))


def nut(size: float = 50) -> Part:
    """A hexagonal ring: twelve rotations."""
    profile = [(0.25, -0.2), (0.5, -0.2), (0.5, 0.2), (0.25, 0.2), (0.25, -0.2)]
    return Part("nut", _revolved(profile, size, 6), Symmetry.generated([Symmetry.cyclic(6).branches[1], _FLIP]))


def bushing(size: float = 60) -> Part:
    """A flanged sleeve: a continuous axis."""
    profile = [(0.18, -0.35), (0.5, -0.35), (0.5, -0.2), (0.3, -0.2), (0.3, 0.35), (0.18, 0.35), (0.18, -0.35)]
    return Part("bushing", _revolved(profile, size), Symmetry.generated(axes=_Z_AXIS))


def capsule(size: float = 90) -> Part:
    """A rod with round ends: a continuous axis and a flip."""
    cap = [(0.2 * np.cos(angle), 0.3 + 0.2 * np.sin(angle)) for angle in np.linspace(0, np.pi / 2, 7)]
    profile = [(radius, -height) for radius, height in reversed(cap)] + cap
    return Part("capsule", _revolved(profile, size), Symmetry.generated([_FLIP], _Z_AXIS))


def ball(size: float = 40) -> Part:
    sphere = trimesh.creation.icosphere(subdivisions=3, radius=size / 2)
    return Part("ball", Mesh.welded(sphere.vertices, sphere.faces), Symmetry(axes=np.eye(3)))


def tee(size: float = 120) -> Part:
    """A T of sheet metal, a sixtieth as thick as it is wide: a half turn about y."""
    half = [(0.09, 0), (0.09, 0.62), (0.5, 0.62), (0.5, 0.8)]
    outline = half + [(-x, y) for x, y in reversed(half)]
    faces = [(0, 1, 6), (0, 6, 7), (1, 2, 3), (1, 3, 4), (1, 4, 6), (4, 5, 6)]
    return Part("tee", _extruded(outline, faces, 1 / 60, size), Symmetry.cyclic(2, (0, 1, 0)))


def gear(size: float = 64, teeth: int = 12) -> Part:
    """A flat spur gear with a bore; `teeth` is even."""
    turns = (np.arange(teeth)[:, None] + (-0.3, -0.13, 0.13, 0.3)).ravel() * 2 * np.pi / teeth
    rim, count = np.column_stack([np.cos(turns), np.sin(turns)]), 4 * teeth
    outline = np.vstack([rim * np.tile([0.4, 0.5, 0.5, 0.4], teeth)[:, None], 0.13 * rim])
    ahead = np.roll(np.arange(count), -1)
    faces = [
        face
        for one, other in enumerate(ahead.tolist())
        for face in ((one, other, count + other), (one, count + other, count + one))
    ]
    symmetry = Symmetry.generated([Symmetry.cyclic(teeth).branches[1], _FLIP])
    return Part("gear", _extruded([(x, y) for x, y in outline], faces, 0.18, size), symmetry)


def post(diameter: float, height: float) -> Mesh:
    return _revolved([(0, -height / 2), (diameter / 2, -height / 2), (diameter / 2, height / 2), (0, height / 2)], 1)


def _extruded(outline: list[tuple[float, float]], faces: list[tuple[int, int, int]], depth: float, size: float) -> Mesh:
    solid = trimesh.creation.extrude_triangulation(np.array(outline) * size, np.array(faces), depth * size)
    return Mesh.welded(solid.vertices - solid.bounds.mean(axis=0), solid.faces)


def _revolved(profile: list[tuple[float, float]], size: float, sections: int = 48) -> Mesh:
    solid = trimesh.creation.revolve(np.array(profile) * size, sections=sections)
    return Mesh.welded(solid.vertices, solid.faces)
