"""Random arrangements of parts, unknown objects and bins on a table, whose top is z = 0. Sizes are in millimetres."""

from dataclasses import dataclass, field, replace
from itertools import product

import cv2
import numpy as np
import trimesh

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import length, make_poses, rotation_from_vector, transform
from posegauge.model.part import Part
from posegauge.simulate.departures import deformed, unknown_material, unknown_object
from posegauge.simulate.heaps import bin_floor, bin_mesh, settle
from posegauge.simulate.materials import MATERIALS, Material
from posegauge.simulate.printing import PICTURE_PX, Printing, draw_label
from posegauge.simulate.stage import Body, boxes, resting_poses, scatter

METAL_SHARE = {"pin": 0.9, "sheet": 0.7, "catalogue": 0.5, "elbow": 0.4, "profile": 0.25, "carton": 0}
PRINTED_SHARE = {"carton": 0.9, "lathed": 0.8, "organic": 0.55}
ROUGH_SHARE, SWOLLEN_SHARE, MACHINED_METAL_SHARE = 0.25, 0.35, 0.7
PALE_SHARE, FRAMED_SHARE = 0.25, 0.3
METALS = [material for material in MATERIALS.values() if material.extinction]


@dataclass(frozen=True, eq=False)
class Thing:
    """A body in its own frame. `row` is its place among the sought parts, or -1."""

    body: Body
    row: int = -1

    @property
    def mesh(self):
        return self.body.mesh


@dataclass
class Layout:
    """`half_size` is that of the region of interest, and `height` that of its typical surface."""

    half_size: np.ndarray
    height: float = 0.0
    placed: list = field(default_factory=list)

    def add(self, things, poses):
        self.placed += zip(things, poses, strict=True)


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def yaw(angle, place=(0, 0, 0)):
    return make_poses(rotation_from_vector([0, 0, angle]), place)


def paint(random):
    """Black, white, grey or coloured."""
    shades = [random.uniform(0.015, 0.06), random.uniform(0.6, 0.85), random.uniform(0.1, 0.4)]
    colour = 0.02 + 0.75 * random.random(3) ** 2
    if random.random() < 0.5:
        colour = random.choice(shades) * random.uniform(0.9, 1.1, 3)
    return Material(tuple(colour), log_uniform(random, 0.15, 0.6))


def printed(mesh, picture, random, repeats=1.0):
    return Body(mesh, Material((0.9, 0.9, 0.9), random.uniform(0.2, 0.5)), Printing.around(mesh, picture, repeats))


def label(random):
    """Printing in stronger inks, and sometimes with a band of another ground, as a lid or a flap is."""
    picture = draw_label(random) ** random.uniform(1, 1.8)
    if random.random() < 0.5:
        band = slice(*np.sort(random.integers(PICTURE_PX, size=2)))
        other = draw_label(random) if random.random() < 0.5 else np.full_like(picture, random.uniform(0.6, 1))
        rows = (band, slice(None))[:: random.choice([1, -1])]
        picture[rows] = other[rows]
    if random.random() < PALE_SHARE:
        # White card with a little print, so that neighbours hardly stand apart.
        picture = 0.95 - random.uniform(0.2, 1) * np.abs(picture - np.median(picture, axis=(0, 1))) ** 2
    return picture


def manufactured(design, row, random):
    size = design.part.mesh.diameter
    mesh = deformed(design.made, size * log_uniform(random, 0.003, 0.012), random)
    if design.kind != "carton" and random.random() < ROUGH_SHARE:
        mesh = roughly_made(mesh, size, random)
    elif design.kind in ("carton", "lathed", "organic"):
        # Their meshes come from a ruler or a scanner.
        mesh = Mesh(
            mesh.vertices * random.normal(1, random.uniform(0, 0.008 if design.kind == "carton" else 0.025), 3),
            mesh.faces,
        )
    if random.random() < METAL_SHARE.get(design.kind, 0.15):
        metal = METALS[random.integers(len(METALS))]
        return Thing(Body(mesh, replace(metal, roughness=log_uniform(random, 0.12, 0.5))), row)
    if random.random() < PRINTED_SHARE.get(design.kind, 0.12):
        return Thing(printed(mesh, label(random), random, random.choice([1, 1, 1.6])), row)
    return Thing(Body(mesh, paint(random)), row)


def machined(design, row, random):
    """Mostly of metal, from polished to blasted, and close to its drawing."""
    if design.kind in PRINTED_SHARE or random.random() < ROUGH_SHARE:
        return manufactured(design, row, random)
    mesh = deformed(design.made, design.part.mesh.diameter * log_uniform(random, 0.0005, 0.005), random)
    if random.random() < MACHINED_METAL_SHARE:
        metal = [*METALS, MATERIALS["black-oxide"]][random.integers(len(METALS) + 1)]
        return Thing(Body(mesh, replace(metal, roughness=log_uniform(random, 0.05, 0.5))), row)
    return Thing(Body(mesh, paint(random)), row)


def roughly_made(mesh, size, random):
    """As a casting differs from its drawing: bent, shorter or longer, and thinner or fatter."""
    bent = deformed(mesh, size * random.uniform(0.004, 0.015), random)
    solid = trimesh.Trimesh(bent.vertices, bent.faces, process=False)
    growth = min(0.012 * size, 0.08 * mesh.extents.min()) * random.uniform(-1, 0.4)
    if random.random() < SWOLLEN_SHARE:
        # A mesh that was made from a scan is swollen, most of all at its tips.
        growth = -min(0.02 * size, 0.4 * abs(solid.volume) / solid.area) * random.uniform(0.6, 1.3)
        bent = Mesh(bent.vertices * random.uniform(0.93, 1), bent.faces)
    grown = bent.vertices + growth * solid.vertex_normals
    return Mesh(grown * random.normal(0.975, 0.04, 3), bent.faces)


def unknown(size, random):
    mesh = unknown_object(size, random)
    is_printed = random.random() < 0.35
    return Thing(printed(mesh, draw_label(random), random) if is_printed else Body(mesh, unknown_material(random)))


def surface_picture(random):
    """Wood, squares, a perforated plate, stains, or print."""
    kind, side = random.integers(5), PICTURE_PX
    if kind == 4:
        return draw_label(random)
    cells = (side // 2, 4) if kind == 0 else (12, 12)
    shade = np.exp(random.uniform(0.03, 0.3) * cv2.resize(random.normal(size=cells), (side, side)))
    x, y = np.indices((side, side)) / 32
    if kind == 1:
        shade *= np.where((x // 1 + y // 1) % 2, 1, random.uniform(0.1, 0.6))
    if kind == 2:
        shade *= np.where(np.hypot(x % 1 - 0.5, y % 1 - 0.5) < 0.15, 0.1, 1)
    return np.minimum(shade[..., None] * paint(random).colour, 1).astype(np.float32)


def slab(bounds, random, repeats=1.0):
    mesh = boxes(np.array([bounds], float))
    is_plain = random.random() < 0.35
    return Thing(Body(mesh, paint(random)) if is_plain else printed(mesh, surface_picture(random), random, repeats))


def container(half_size, height, random):
    """A bin, sometimes with ribs on its walls, or stained."""
    wall = half_size.min() * random.uniform(0.015, 0.04)
    mesh = bin_mesh(half_size, height, wall, wall * random.uniform(1.1, 5))
    if random.random() < 0.3:
        places = product(np.linspace(-0.8, 0.8, random.integers(3, 8)) * half_size[0], (-1, 1))
        ends = [(x, sign * half_size[1], sign * (half_size[1] + 0.1 * height)) for x, sign in places]
        ribs = boxes(np.array([[(x, min(ys), 0), (x + wall, max(ys), 0.9 * height)] for x, *ys in ends]))
        mesh = Mesh(np.vstack([mesh.vertices, ribs.vertices]), np.vstack([mesh.faces, ribs.faces + len(mesh.vertices)]))
    if random.random() < 0.2:
        return Thing(printed(mesh, surface_picture(random), random))
    return Thing(Body(mesh, MATERIALS["aluminium"] if random.random() < 0.08 else paint(random)))


def lay_down(things, random, spacing=1.0, standing_share=0.0):
    """Each in a stable pose, apart from the others."""
    resting = {id(thing): resting_poses(Part("", thing.mesh)) for thing in dict.fromkeys(things)}
    poses = []
    for thing in things:
        options, chances = resting[id(thing)]
        if random.random() < standing_share:
            chances = chances * options[:, 2, 3] ** 4
        poses.append(yaw(random.uniform(0, 7)) @ options[random.choice(len(options), p=chances / chances.sum())])
    outlines = [transform(pose, thing.mesh.vertices)[:, :2] for thing, pose in zip(things, poses, strict=True)]
    radii = np.array([length(outline).max() for outline in outlines]) * spacing
    # The scatter's least board suits parts of about this radius.
    unit = radii.mean() / 60
    spots, half_size = scatter(radii / unit, random)
    layout = Layout(half_size * unit, float(np.mean([pose[2, 3] for pose in poses])))
    layout.add(things, make_poses(None, np.pad(spots * unit, [(0, 0), (0, 1)])) @ np.array(poses))
    return layout


def apart(things, size, random):
    layout = lay_down(things, random, random.uniform(1, 1.25))
    if random.random() < 0.55:
        layout.add([container(layout.half_size, size * random.uniform(0.3, 1.5), random)], [np.eye(4)])
    return layout


def basket(things, size, random):
    """Apart on a grid of wires, which mostly has walls. Thin parts on edge fit its wires anywhere."""
    layout = lay_down(things, random, random.uniform(1, 1.25))
    lift, pitch, wire = size * random.uniform((0.1, 0.06, 0.01), (3, 0.25, 0.025))
    layout.placed = [(thing, yaw(0, (0, 0, lift)) @ pose) for thing, pose in layout.placed]
    layout.height += lift
    wide, deep = layout.half_size
    rods = [[(x, -deep, lift - wire), (x + wire, deep, lift)] for x in np.arange(-wide, wide, pitch)]
    rods += [[(-wide, y, lift - 2 * wire), (wide, y + wire, lift - wire)] for y in np.arange(-deep, deep, pitch)]
    top = lift + size * random.uniform(0.3, 0.9)
    for side in (-1, 1) if random.random() < 0.75 else ():
        x, y = side * wide, side * deep
        rods += [[(at, y, lift), (at + wire, y + wire, top)] for at in np.arange(-wide, wide, pitch)]
        rods += [[(x, at, lift), (x + wire, at + wire, top)] for at in np.arange(-deep, deep, pitch)]
        for z in np.arange(top, lift, -pitch):
            rods += [[(-wide, y, z - wire), (wide, y + wire, z)], [(x, -deep, z - wire), (x + wire, deep, z)]]
    layout.add(
        [Thing(Body(boxes(np.array(rods)), random.choice([MATERIALS["aluminium"], paint(random)])))], [np.eye(4)]
    )
    return layout


def standing(things, size, random):
    return lay_down(things, random, standing_share=0.75)


def heap(things, size, random):
    meshes = [thing.mesh for thing in things]
    layout = Layout(bin_floor(meshes, log_uniform(random, 0.45, 3.5)))
    poses = settle(meshes, layout.half_size, random, seconds=1.0)
    layout.add(things, poses)
    layout.height = float(np.percentile(poses[:, 2, 3], 75))
    height = layout.height + size * random.uniform(0.1, 1.3)
    layout.add([container(layout.half_size, height, random)], [np.eye(4)])
    return layout


def packed(things, size, random):
    """A block or two of cartons for each kind, side by side. The top layer may have gaps, and a stray carton on it."""
    kinds, placed, left, deepest = list(dict.fromkeys(things)), [], 0.0, 0.0
    kinds += kinds[: int(len(kinds) < 3 and random.random() < 0.5)]
    for thing in sorted(kinds, key=kinds.index):
        turn = make_poses(np.eye(3)[random.permutation(3) if random.random() < 0.5 else [0, 1, 2]])
        turn[0] *= np.linalg.det(turn)
        sides = np.abs(turn[:3, :3]) @ thing.mesh.extents
        pitch = sides + np.array([1, 1, 0]) * size * log_uniform(random, 0.002, 0.02)
        lean = log_uniform(random, 0.003, 0.04)
        room = size * random.uniform(1.4, 3.2, 2) / (len(kinds) ** 0.7, 1)
        columns, rows = np.clip(np.rint(room / pitch[:2]), 1, 5).astype(int)
        layers, fullness = random.integers(1, 3), random.choice([1, 1, 0.85, 0.55])
        for cell in product(range(columns), range(rows), range(layers)):
            if cell[2] == layers - 1 and any(cell) and random.random() > fullness:
                continue
            slack = np.append(pitch[:2] - sides[:2], 0.012 * size)
            place = (
                (np.array(cell) + 0.5) * pitch + (left, -rows * pitch[1] / 2, 0) + slack * random.uniform(-0.4, 0.4, 3)
            )
            angle = np.pi * (random.random() < 0.3) + random.normal() * slack[0] / size / 2
            tilt = make_poses(rotation_from_vector(lean * random.normal(size=3) * (sides.min() / sides)[[1, 0, 2]]))
            flip = make_poses(np.diag([1.0, -1, -1]) if random.random() < 0.25 else np.eye(3))
            placed.append((thing, yaw(angle, place) @ tilt @ flip @ turn))
        left, deepest = left + columns * pitch[0], max(deepest, rows * pitch[1])
    top = max(transform(pose, thing.mesh.bounds)[:, 2].max() for thing, pose in placed)
    if random.random() < 0.25:
        placed.append((kinds[0], yaw(random.uniform(0, 7), (left / 2, 0, top + kinds[0].mesh.extents[2] / 2))))
    layout = Layout(np.array([left, deepest]) / 2 + size * random.uniform(0.02, 0.4, 2), top)
    layout.placed = [(thing, yaw(0, (-left / 2, 0, 0)) @ pose) for thing, pose in placed]
    if random.random() < 0.8:
        layout.add([container(layout.half_size, top * random.uniform(0.6, 1.1) + 0.2 * size, random)], [np.eye(4)])
    return layout


def rail(long, width, random):
    """Along x from the origin: a slotted aluminium profile, an angle, or a flat bar with holes."""
    slot, deep = width * random.uniform((0.12, 0.4), (0.35, 1.2))
    lanes = np.linspace(0, width, random.integers(2, 4))
    ribs = [[(0, y - slot, 0), (long, y + slot * random.uniform(0.3, 1), deep)] for y in lanes]
    bars = [[(0, 0, 0), (long, width, deep * random.uniform(0.1, 0.8))], *ribs[: random.choice([1, 3, 3])]]
    for x in np.arange(0, long, width * random.uniform(1, 6)) if random.random() < 0.4 else ():
        bars.append([(x, 0, 0), (x + width * random.uniform(0.3, 1.5), width * random.uniform(1, 2), 1.05 * deep)])
    material = METALS[random.integers(len(METALS))] if random.random() < 0.6 else paint(random)
    return Thing(Body(boxes(np.array(bars)), replace(material, roughness=random.uniform(0.25, 0.6))))


def add_frame(layout, size, random):
    """Rails along the layout's sides, which also cross, as a carrier's frame does."""
    width = size * log_uniform(random, 0.08, 0.4)
    for side in np.flatnonzero(random.random(4) < 0.75):
        along, out = np.roll(layout.half_size, side) + size * random.uniform(0.1, 0.7, 2)
        lift = layout.height * random.uniform(0.3, 1.2)
        for y in out + width * np.array([0, random.uniform(1.5, 5)])[: random.integers(1, 3)]:
            start = -along * random.uniform(0.3, 1.5)
            layout.add([rail(2.2 * along, width, random)], [yaw(side * np.pi / 2) @ yaw(0, (start, y, lift))])


def surround(layout, size, random, is_oblique):
    """The table, and round about the layout perhaps a frame, other bins and other objects."""
    if not is_oblique and random.random() < FRAMED_SHARE:
        add_frame(layout, size, random)
    reach = layout.half_size + 0.35 * size + 0.1 * layout.height
    table = reach * random.uniform(1.05, 1.8) if is_oblique else reach * random.uniform(1.3, 5)
    lowered = -0.005 * size
    layout.add([slab([(*-table, -size / 3), (*table, lowered)], random, random.uniform(1, 4))], [np.eye(4)])
    for side in (-1, 1):
        if not is_oblique and random.random() < 0.25:
            place = np.array([2.1 * side * reach[0], 0, 0])
            others = [unknown(size * log_uniform(random, 0.4, 1.3), random)] * random.integers(2, 9)
            beside = lay_down(others, random)
            fits = [(np.abs(pose[:2, 3]) < layout.half_size - size / 2).all() for _, pose in beside.placed]
            layout.placed += [(t, yaw(0, place) @ p) for (t, p), fit in zip(beside.placed, fits, strict=True) if fit]
            layout.add([container(layout.half_size, size * random.uniform(0.4, 1.2), random)], [yaw(0, place)])
    for _ in range(random.integers(4, 14) if is_oblique else random.integers(4)):
        other = unknown(size * log_uniform(random, 0.6, 4 if is_oblique else 1.5), random)
        # An oblique camera stands towards -y, so the clutter is behind the parts.
        side = 1 if is_oblique else random.choice([-1, 1])
        y = side * (reach[1] + length(other.mesh.extents) / 2 + size * random.uniform(0, 4 if is_oblique else 0.5))
        place = (reach[0] * random.uniform(-2, 2), y, other.mesh.extents[2] / 2 - is_oblique * size * random.random())
        layout.add([other], [yaw(random.uniform(0, 7), place)])
