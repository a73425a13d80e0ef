"""What the robot holds: a carrier with parts resting on it, in a frame whose z = 0 is the carrier's top."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from posegauge.errors import InputError
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import Floats, Poses, frame_along, length, make_poses, rotation_from_vector, transform
from posegauge.model.part import Part
from posegauge.simulate.heaps import bin_floor, bin_mesh, settle
from posegauge.simulate.lighting import Lighting
from posegauge.simulate.materials import MATERIALS, Material
from posegauge.simulate.parts import post
from posegauge.simulate.printing import Printing, draw_label

_GAP_MM = 4.0
_WIRE_MM, _WIRE_PITCH_MM, _WALL_MM = 2.0, 16.0, 64.0
_HEAP_LAYERS = 1.5
_BIN_WALL_MM, _BIN_RIM_MM = 3.0, 12.0
_BIN_PLASTIC = Material((0.06, 0.13, 0.25), 0.35)
_BOX_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_BOX_FACES = _BOX_SIDES[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Body:
    mesh: Mesh
    material: Material
    printing: Printing | None = None
    wear: Printing | None = None
    """Its picture is one of `draw_wear`."""

    def moved(self, pose: Poses) -> "Body":
        printing, wear = (each.moved(pose) if each else None for each in (self.printing, self.wear))
        return Body(self.mesh.moved(pose), self.material, printing, wear)


@dataclass(frozen=True, eq=False)
class Stage:
    """`bodies` are in the carrier's frame: first one for each of `parts`, then any others and the carrier's own."""

    bodies: tuple[Body, ...]
    parts: tuple[Part, ...] = ()
    carrier_from_part: Poses | None = None

    @cached_property
    def mesh(self) -> Mesh:
        starts = np.cumsum([0, *(len(body.mesh.vertices) for body in self.bodies)])
        faces = [body.mesh.faces + start for body, start in zip(self.bodies, starts, strict=False)]
        return Mesh(np.vstack([body.mesh.vertices for body in self.bodies]), np.vstack(faces))


@dataclass(frozen=True, eq=False)
class Scene:
    """The world is the robot's base frame, and its floor is z = 0."""

    stage: Stage
    world_from_carrier: Poses
    lighting: Lighting
    floor: Material


def build_stage(parts: Sequence[Part], carrier: str, random: np.random.Generator, others: Sequence[Body] = ()) -> Stage:
    """One instance for each of `parts`, and the `others`: heaped in a bin, or else in stable poses and apart."""
    looks = {id(part): _body(part, random) for part in {id(part): part for part in parts}.values()}
    bodies = [*(looks[id(part)] for part in parts), *others]
    shapes = [*parts, *(Part("unknown object", body.mesh) for body in others)]
    # This also refuses a mesh without thickness, which cannot be heaped either.
    resting = {id(part): resting_poses(part) for part in {id(part): part for part in shapes}.values()}
    if carrier == "bin":
        poses, holder = _heap([body.mesh for body in bodies], random)
    else:
        poses, half_size = _lay_out([body.mesh for body in bodies], [resting[id(part)] for part in shapes], random)
        holder = _carrier(carrier, half_size, random)
    placed = [body.moved(pose) for body, pose in zip(bodies, poses, strict=True)]
    arm = Body(post(90, 160).moved(make_poses(None, (0, 0, -92))), Material((0.25, 0.27, 0.3), 0.3))
    return Stage((*placed, holder, arm), tuple(parts), poses[: len(parts)])


def _body(part: Part, random: np.random.Generator) -> Body:
    assert part.mesh is not None
    material = MATERIALS[part.tags.get("material", "steel")]
    return Body(part.mesh, material, Printing.around(part.mesh, draw_label(random)) if material.is_printed else None)


def _heap(meshes: Sequence[Mesh], random: np.random.Generator) -> tuple[Poses, Body]:
    """The poses, and a bin that is as high as the heap."""
    half_size = bin_floor(meshes, _HEAP_LAYERS)
    poses = settle(meshes, half_size, random)
    height = max(transform(pose, mesh.vertices)[:, 2].max() for mesh, pose in zip(meshes, poses, strict=True))
    return poses, Body(bin_mesh(half_size, max(height, _WALL_MM), _BIN_WALL_MM, _BIN_RIM_MM), _BIN_PLASTIC)


def _lay_out(
    meshes: Sequence[Mesh], resting: Sequence[tuple[Poses, Floats]], random: np.random.Generator
) -> tuple[Poses, Floats]:
    """The poses, and half the size of a board that holds them."""
    poses, footprints = [], []
    for mesh, (options, chances) in zip(meshes, resting, strict=True):
        turn = make_poses(rotation_from_vector([0, 0, random.uniform(0, 2 * np.pi)]))
        pose = turn @ options[random.choice(len(options), p=chances)]
        poses.append(pose)
        footprints.append(length(transform(pose, mesh.vertices)[:, :2]).max() + _GAP_MM / 2)
    spots, half_size = scatter(np.array(footprints), random)
    return make_poses(None, np.pad(spots, [(0, 0), (0, 1)])) @ np.array(poses), half_size


def make_floor(random: np.random.Generator) -> Material:
    """Mottled, glossy paint with the seams of its tiles."""
    texture = np.exp(0.12 * cv2.resize(random.normal(size=(24, 24)), (256, 256), interpolation=cv2.INTER_CUBIC))
    texture[::128], texture[:, ::128] = 0.4, 0.4
    return Material((0.055, 0.06, 0.065), 0.25, texture=texture.astype(np.float32), texture_mm=1200)


def resting_poses(part: Part) -> tuple[Poses, Floats]:
    """Poses on z = 0 with the centre of mass over the hull's face, and the chance of each."""
    assert part.mesh is not None
    try:
        hull = ConvexHull(part.mesh.vertices)
    except QhullError:
        raise InputError(part.source or part.name, "the mesh has no thickness", "Export a solid") from None
    corners, normals = hull.points[hull.simplices], hull.equations[:, :3]
    # The surface's centroid stands in for the centre of mass, since meshes are often not closed.
    centre = part.mesh.centroid
    sides = np.vecdot(np.cross(np.roll(corners, -1, axis=1) - corners, centre - corners), normals[:, None])
    slack = 1e-6 * np.abs(sides).max(axis=1, keepdims=True)
    is_stable = (sides >= -slack).all(axis=1) | (sides <= slack).all(axis=1)
    heights, areas = -(normals @ centre + hull.equations[:, 3]), np.abs(sides.sum(axis=1))
    # A face is as likely as it looks large from the centre, and a low pose far likelier than a tall one.
    chances = (np.minimum(areas / heights**2, 4) / heights**2)[is_stable]
    rotations = np.roll(frame_along(-normals[is_stable]), -1, axis=2).mT
    poses = make_poses(rotations, np.outer(heights[is_stable], (0, 0, 1))) @ make_poses(None, -centre)
    return poses, chances / chances.sum()


def scatter(radii: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Places for circles that do not touch, the largest first, on a board that grows until they fit."""
    half_size = np.maximum(np.array([1.15, 0.87]) * np.sqrt(np.pi * (radii @ radii) / 0.5) / 2, 1.1 * radii.max())
    while True:
        spots = np.full((len(radii), 2), np.inf)
        for index in np.argsort(-radii):
            tried = random.uniform(-1, 1, (300, 2)) * (half_size - radii[index])
            is_clear = (length(tried[:, None] - spots) >= radii + radii[index]).all(axis=1)
            if not is_clear.any():
                break
            spots[index] = tried[is_clear.argmax()]
        else:
            return spots, np.maximum(half_size + 10, (120, 90))
        half_size *= 1.04


def _carrier(kind: str, half_size: Floats, random: np.random.Generator) -> Body:
    if kind == "basket":
        wires = _basket(np.ceil(half_size / _WIRE_PITCH_MM) * _WIRE_PITCH_MM)
        return Body(wires, Material((0.9, 0.92, 0.95), 0.3, 2.8, 3.3))
    board = boxes(np.array([[(*-half_size, -12), (*half_size, 0)]]))
    if kind == "dark-board":
        return Body(board, Material((0.012, 0.012, 0.014), 0.08))
    pattern = np.full((512, 512), 0.5, dtype=np.float32)
    for left, top, width, height, shade in random.random((260, 5)):
        corner, reach = (512 * np.array([left, top])).astype(int), (6 + 40 * np.array([width, height])).astype(int)
        cv2.ellipse(pattern, corner.tolist(), reach.tolist(), 180 * shade, 0, 360, 0.05 + 0.95 * shade**2, -1)
    return Body(board, Material((0.7, 0.66, 0.58), 0.35, texture=pattern, texture_mm=500))


def _basket(half_size: Floats) -> Mesh:
    (x, y), lines = half_size, []
    for across in np.arange(-x, x + 1, _WIRE_PITCH_MM):
        lines += [
            [(across, -y, 0), (across, y, 0)],
            *([(across, side, 0), (across, side, _WALL_MM)] for side in (-y, y)),
        ]
    for across in np.arange(-y, y + 1, _WIRE_PITCH_MM):
        lines += [
            [(-x, across, -0.1), (x, across, -0.1)],
            *([(side, across, 0), (side, across, _WALL_MM)] for side in (-x, x)),
        ]
    for height, sign in product(np.arange(_WIRE_PITCH_MM, _WALL_MM + 1, _WIRE_PITCH_MM), (-1, 1)):
        lines += [[(-x, sign * y, height), (x, sign * y, height)], [(sign * x, -y, height), (sign * x, y, height)]]
    return boxes(np.array(lines) + _WIRE_MM * np.array([(-0.5, -0.5, -1), (0.5, 0.5, 0)]))


def boxes(bounds: Floats) -> Mesh:
    """From (n, 2, 3) low and high corners."""
    vertices = bounds[:, np.array(list(product((0, 1), repeat=3))), np.arange(3)]
    return Mesh(vertices.reshape(-1, 3), (_BOX_FACES + 8 * np.arange(len(bounds))[:, None, None]).reshape(-1, 3))
