"""Parts whose true symmetry is known because they were built to have it. Each is centred, with its axis along z."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from .rigid import about_z, pose

END_FOR_END = pose(turn=(np.pi, 0, 0))
HALF_TURN = about_z(np.pi)
QUARTER_TURN = about_z(np.pi / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    kind: str
    mesh: trimesh.Trimesh
    order: int = 1  # Of the symmetry about z. A round part has 0, however few facets its mesh has.
    is_reversible: bool = False  # END_FOR_END is a symmetry.
    mistake: np.ndarray = field(default_factory=END_FOR_END.copy)  # The wrong turn that an estimator is tempted by

    def __repr__(self):
        return f"{self.kind} of {self.size:.3g} mm"

    @cached_property
    def corners(self):
        """The vertices at which a displacement can be largest."""
        vertices = np.asarray(self.mesh.vertices)
        return vertices[ConvexHull(vertices).vertices]

    @cached_property
    def size(self):
        return 2 * float(np.linalg.norm(self.corners, axis=1).max())

    def equivalent_turns(self, random, count):
        """Random members of the true symmetry group."""
        is_round = self.order == 0
        revolutions = random.random(count) if is_round else random.integers(self.order, size=count) / self.order
        turns = about_z(2 * np.pi * revolutions)
        if self.is_reversible:
            turns[random.random(count) < 0.5] @= END_FOR_END
        return turns


def circle(radius, facets):
    angles = 2 * np.pi * np.arange(facets) / facets
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def ring(outline, height):
    return np.column_stack([outline, np.broadcast_to(height, len(outline))])


def skin(rings, *, is_hollow=False):
    """A closed mesh through rings of equally many points: with two lids, or with the last ring joined to the first."""
    count = len(rings[0])
    here = np.arange(count)
    beside = np.roll(here, -1)
    vertices = np.concatenate(rings)
    faces = []
    for index in range(len(rings) if is_hollow else len(rings) - 1):
        low = index * count
        high = (index + 1) % len(rings) * count
        faces.append(np.column_stack([low + here, low + beside, high + beside]))
        faces.append(np.column_stack([low + here, high + beside, high + here]))
    if not is_hollow:
        top = len(vertices) - count
        faces.append(np.column_stack([beside, here, np.full(count, len(vertices))]))
        faces.append(np.column_stack([top + here, top + beside, np.full(count, len(vertices) + 1)]))
        vertices = np.vstack([vertices, rings[0].mean(axis=0), rings[-1].mean(axis=0)])
    return trimesh.Trimesh(vertices, np.concatenate(faces))


def prism(outline, height):
    return skin([ring(outline, -height / 2), ring(outline, height / 2)])


def lathe(profile, facets):
    """A solid from (radius, height) pairs."""
    return skin([ring(circle(radius, facets), height) for radius, height in profile])


def wedge(size=80.0, stretch=1.0):
    """Five unequal sides under a slanted top, so that no turn comes near to a symmetry."""
    outline = np.array([(-0.42, -0.2), (0.44, -0.16), (0.3, 0.05), (-0.1, 0.27), (-0.36, 0.2)]) * (1, stretch)
    top = 0.08 - 0.22 * outline[:, 0] + 0.1 * outline[:, 1]
    return Shape("wedge", skin([size * ring(outline, -0.14), size * ring(outline, top)]))


def block(size=80.0):
    mesh = trimesh.creation.box(size * np.array([0.84, 0.48, 0.24]))
    return Shape("block", mesh, order=2, is_reversible=True, mistake=QUARTER_TURN)


def hexagon(size=40.0):
    mesh = prism(circle(0.47 * size, 6), 0.34 * size)
    return Shape("hexagon", mesh, order=6, is_reversible=True, mistake=about_z(np.pi / 6))


def disc(size=300.0, facets=24):
    mesh = prism(circle(size / 2, facets), size / 15)
    return Shape("disc", mesh, order=0, is_reversible=True, mistake=pose(turn=(np.pi / 2, 0, 0)))


def cone(size=60.0, facets=32):
    return Shape("cone", lathe(size * np.array([(0.35, -0.35), (0.15, 0.35)]), facets), order=0)


def grooved_shaft(depth=0.5):
    profile = [(10, -40), (10, 28), (10 - depth, 28), (10 - depth, 31), (10, 31), (10, 40)]
    return Shape("grooved_shaft", lathe(profile, 48), order=0)


def stepped_shaft(step=0.8):
    return Shape("stepped_shaft", lathe([(10, -40), (10, 0), (10 - step, 0), (10 - step, 40)], 48), order=0)


def taper_pin(step=0.6):
    return Shape("taper_pin", lathe([(5, -30), (5 - step, 30)], 48), order=0)


def d_shaft(depth=0.7):
    outline = circle(10, 48)
    outline[:, 0] = np.minimum(outline[:, 0], 10 - depth)
    return Shape("d_shaft", prism(outline, 80), is_reversible=True, mistake=HALF_TURN)


def plate(step=0.75):
    """Nearly square: two edges stand out by `step` each."""
    mesh = trimesh.creation.box((60, 60 + 2 * step, 6))
    return Shape("plate", mesh, order=2, is_reversible=True, mistake=QUARTER_TURN)


def eccentric_bush(offset=0.4):
    outside = circle(20, 48)
    bore = circle(8, 48) + np.array([offset, 0])
    mesh = skin([ring(outside, -8), ring(outside, 8), ring(bore, 8), ring(bore, -8)], is_hollow=True)
    return Shape("eccentric_bush", mesh, is_reversible=True, mistake=HALF_TURN)


# Each takes the height, in mm, of the one feature that spoils its symmetry.
NEARLY_SYMMETRIC = (grooved_shaft, stepped_shaft, taper_pin, d_shaft, plate, eccentric_bush)
