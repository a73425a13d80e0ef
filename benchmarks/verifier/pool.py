"""Parts of many kinds, each made from a seed. Sizes are in millimetres."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold

from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import make_poses, rotation_from_vector
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.part import Part
from posegauge.simulate import parts as catalogue

ROUND = Symmetry.generated(axes=[(0, 0, 1)])
SCANNED_KINDS, SCANNED_SHARE = ("carton", "lathed", "organic"), 0.4
HALF_TURNS = [make_poses(np.diag(signs)) for signs in ([1.0, -1, -1], [-1.0, 1, -1])]


@dataclass(frozen=True, eq=False)
class Design:
    """`part` is the CAD, and `made` the shape that is manufactured. Designs of one `family` look alike."""

    part: Part
    made: Mesh
    kind: str
    family: str


@cache
def pool(first_seed=0):
    """42 designs. Pools whose `first_seed`s differ by 100 or more share no mesh."""
    makers = {
        "catalogue": (standard, 5),
        "carton": (carton, 6),
        "lathed": (lathed, 6),
        "pin": (pin, 4),
        "profile": (profiles, 3),
        "sheet": (sheet, 3),
        "elbow": (elbow, 2),
        "organic": (organic, 7),
    }
    return designs_by(makers, first_seed)


@cache
def machined_pool(first_seed=0):
    """37 designs, with more of the thin, round and toothed parts that cameras alone find hard."""
    makers = {
        "catalogue": (standard, 5),
        "carton": (carton, 2),
        "lathed": (lathed, 3),
        "pin": (pin, 4),
        "profile": (profiles, 1),
        "sheet": (sheet, 3),
        "elbow": (elbow, 2),
        "organic": (organic, 4),
        "wire": (wire, 3),
        "turned": (turned_part, 5),
        "plate": (plate, 3),
    }
    return designs_by(makers, first_seed)


def designs_by(makers, first_seed):
    """`makers` has, for each kind, its function and how many different ones that makes."""
    recipes = [(kind, make, number) for kind, (make, count) in makers.items() for number in range(count)]
    designs = []
    for seed, (kind, make, number) in enumerate(recipes, first_seed):
        for letter, (cad, made, symmetry) in zip("abc", make(np.random.default_rng(seed), number), strict=False):
            is_scanned = kind in SCANNED_KINDS and np.random.default_rng([seed, 1]).random() < SCANNED_SHARE
            part = Part(f"{kind}-{seed}{letter}", scanned(cad, seed) if is_scanned else mesh_of(cad), symmetry)
            designs.append(Design(part, mesh_of(made), kind, f"{kind}-{seed}"))
    return tuple(map(centred, designs))


def centred(design):
    part = design.part
    move = make_poses(None, -part.symmetry.fixed_point_near(part.mesh.box_centre))
    part = replace(part, mesh=part.mesh.moved(move), symmetry=part.symmetry.moved(move))
    return replace(design, part=part, made=design.made.moved(move))


def mesh_of(solid):
    if isinstance(solid, Mesh):
        return solid
    mesh = solid.to_mesh()
    return Mesh.welded(np.array(mesh.vert_properties)[:, :3], np.array(mesh.tri_verts))


def scanned(solid, seed):
    """As a scanner gives it: even triangles, rounded edges and a rough surface."""
    if isinstance(solid, Mesh):
        return solid
    random, size = np.random.default_rng([seed, 2]), mesh_of(solid).diameter
    fine = mesh_of(solid.refine_to_length(size / 60))
    surface = trimesh.Trimesh(fine.vertices, fine.faces)
    surface.vertices += surface.vertex_normals * random.normal(
        0, size * random.uniform(0.001, 0.004), (len(surface.vertices), 1)
    )
    trimesh.smoothing.filter_laplacian(surface, iterations=random.integers(2, 6), volume_constraint=False)
    return Mesh(np.array(surface.vertices), np.array(surface.faces))


def polygon(points):
    return CrossSection.even_odd([np.array(points, float)])


def turned(profile, sections=40):
    """From (radius, height) pairs, closed along the axis."""
    return polygon([(0, profile[0][1]), *profile, (0, profile[-1][1])]).revolve(sections)


def rod(radius, start, end, sections=20):
    return Manifold.cylinder(end - start, radius, radius, sections).translate((0, 0, start))


def rounded_box(sides, radius, sections=8):
    corners = Manifold.cube(np.array(sides) - 2 * radius, True).to_mesh().vert_properties
    return Manifold.batch_hull([Manifold.sphere(radius, sections).translate(corner) for corner in corners])


def standard(random, number):
    makers = [catalogue.bracket, catalogue.clamp, catalogue.gear, catalogue.bushing, catalogue.nut]
    makers += [catalogue.tee, catalogue.capsule]
    part = makers[number if number < 4 else random.integers(4, 7)](random.uniform(45, 110))
    return [(part.mesh, part.mesh, part.symmetry)]


def carton(random, number):
    longest = random.uniform(70, 230)
    middle = longest * random.uniform(*[(0.22, 0.4), (0.55, 0.85)][number % 3 > 0])
    sides = np.array([longest, middle, middle * random.uniform(*[(0.7, 0.9), (0.3, 0.8)][number % 3 > 0])])
    made = rounded_box(sides, random.uniform(0.8, 2))
    cad = made if number % 2 else Manifold.cube(sides, True)
    return [(cad, made, Symmetry.generated(HALF_TURNS))]


def lathed(random, number):
    """A cup with a lid, an open cup, a bottle, a can, a pulley and a stepped shaft."""
    height, radius, taper = random.uniform(70, 170), random.uniform(0.25, 0.4), random.uniform(0.62, 0.85)
    neck, shoulder = random.uniform(0.3, 0.5), random.uniform(0.5, 0.7)
    slope = [(neck + (1 - neck) * np.cos(t * np.pi / 2) ** 2, shoulder + t * 0.2) for t in np.linspace(0, 1, 7)]
    steps = zip(random.permutation([0.25, 0.45, 0.7]).repeat(2), [0, neck, neck, 0.8, 0.8, 1], strict=True)
    profile = [
        [(taper, 0), (1, 0.86), (1.08, 0.86), (1.08, 0.92), (0.95, 0.93), (0.9, 1), (0.75, 1), (0.72, 0.96)],
        [(taper, 0), (1, 0.97), (1.06, 0.97), (1.06, 1), (0.95, 1), (taper - 0.05, 0.05)],
        [(0.62, 0), (0.7, 0.03), *[(0.7 * r, z) for r, z in slope], (0.8 * neck, 0.9), (0.8 * neck, 1)],
        [(0.92, 0.02), (0.94, 0), (1, 0), (1, 1), (0.94, 1), (0.92, 0.98)],
        [(1.2, 0), (1.2, 0.04), (0.95, 0.08), (1.2, 0.13), (1.2, 0.17), (neck, 0.17), (neck, 0.3)],
        list(steps),
    ][number]
    solid = turned(np.array(profile) * (radius * height, height))
    if number == 4:
        solid -= rod(0.07 * height, -1, height)
    solid = solid.translate((0, 0, -height / 2))
    return [(solid, solid, Symmetry.generated(HALF_TURNS[:1], [(0, 0, 1)]) if number == 3 else ROUND)]


def pin(random, number):
    """A dowel, a shouldered pin, and bolts with a round and a hexagonal head. The CAD omits thread and chamfer."""
    long = random.uniform(22, 55)
    radius = long * random.uniform(0.07, 0.14)
    crests = np.linspace(-long / 2, random.uniform(-0.25, 0.1) * long, 13)
    thread = [(radius * (0.8 + 0.2 * (index % 2)), z) for index, z in enumerate(crests)]
    start = thread if number else [(0.75 * radius, -long / 2), (radius, -long / 2 + 0.4 * radius)]
    made = turned([*start, (radius, start[-1][1] + 0.1), (radius, long / 2 - 0.3), (radius - 0.3, long / 2)], 18)
    cad = rod(radius, -long / 2, long / 2, 32)
    if number == 0:
        return [(cad, made, Symmetry.generated(HALF_TURNS[:1], [(0, 0, 1)]))]
    width, depth, sides = [
        (random.uniform(1.25, 1.8), random.uniform(0.5, 1) * radius, 32),
        (1.6, 1.8 * radius, 32),
        (1.85, 1.3 * radius, 6),
    ][number - 1]
    head = rod(width * radius, long / 2 - depth, long / 2 + 0.1, sides)
    socket = rod(0.8 * radius * (number == 2) + 0.01, long / 2 - 0.6 * depth, long, 6)
    return [(cad + head, made + head - socket, Symmetry.cyclic(6) if sides == 6 else ROUND)]


def profiles(random, number):
    """Three flat parts with one outline. The second has another hole and a boss, and the third a pocket."""
    size = random.uniform(60, 140)
    thick = size * random.uniform(0.08, 0.2)
    angles = (np.arange(7) + random.uniform(-0.35, 0.35, 7)) * 2 * np.pi / 7
    radii = size * random.permutation([0.25, 0.33, 0.45, 0.5, 0.5, 0.55, 0.6])
    corners = radii[:, None] * np.column_stack([np.cos(angles), random.uniform(0.55, 0.9) * np.sin(angles)])
    outline = polygon(corners).offset(-0.03 * size).offset(0.03 * size, quality=12)
    spots = [(*corner, 0) for corner in 0.68 * corners[np.argsort(-radii)]]
    plain = outline.extrude(thick) - Manifold.cube((0.12 * size, 0.07 * size, 3 * thick), True)
    for spot in spots[:2]:
        plain -= rod(size * random.uniform(0.02, 0.045), -1, 2 * thick, 16).translate(spot)
    bossed = plain + rod(0.06 * size, 1, 1.5 * thick).translate(spots[2])
    bossed -= rod(0.05 * size, -1, 2 * thick).translate(spots[3])
    pocket = outline.offset(-0.07 * size) ^ CrossSection.square((size, size)).translate((-0.15 * size, -size / 2))
    pocketed = plain - pocket.extrude(thick).translate((0, 0, 0.45 * thick))
    return [(solid, solid, Symmetry()) for solid in (plain, bossed, pocketed)]


def sheet(random, number):
    """An L, a Z and a U of sheet metal, with holes that leave no symmetry."""
    size, thick = random.uniform(50, 130), random.uniform(1.2, 3)
    width, first, second = size * random.uniform((0.3, 0.3, 0.12), (0.6, 0.55, 0.25))
    solid = Manifold.cube((size, width, thick)) + Manifold.cube((thick, width, first))
    if number:
        solid += Manifold.cube((thick, width, second)).translate((size - thick, 0, (thick - second) * (number == 1)))
    for x, y in ((0.35, 0.35), (0.75, 0.6)):
        solid -= rod(width * random.uniform(0.08, 0.18), -1, 5).translate((x * size, y * width, 0))
    solid -= rod(0.12 * width, -1, 5).rotate((0, 90, 0)).translate((0, width / 2, 0.6 * first))
    return [(solid, solid, Symmetry())]


def elbow(random, number):
    """A pipe bend with collars. With equal legs it has a half turn."""
    radius = random.uniform(10, 22)
    bend, bore = radius * random.uniform(1.3, 2), radius * random.uniform(0.65, 0.85)
    ring = CrossSection.circle(radius, 20) - CrossSection.circle(bore, 20)
    solid = ring.translate((bend, 0)).revolve(32, 90)
    legs = [rod(1.2 * radius, -0.2, long) - rod(bore, -1, long + 1) for long in (radius, radius * (1 + 1.5 * number))]
    solid += legs[0].rotate((90, 0, 0)).translate((bend, 0, 0))
    solid += legs[1].rotate((0, -90, 0)).translate((0, bend, 0))
    return [(solid, solid, Symmetry() if number else Symmetry.cyclic(2, (1, 1, 0)))]


def wire(random, number):
    """A staple with collars, a hook and a zigzag, bent from round rod."""
    size = random.uniform(70, 180)
    radius, bend, leg = size * random.uniform((0.015, 0.15, 0.4), (0.04, 0.35, 0.7))
    arc = [(bend * np.cos(angle), -bend * np.sin(angle), 0) for angle in np.linspace(0, np.pi, 11)]
    strides = random.permutation(np.diag([leg, bend, 0.5 * bend]))
    path = [
        [(bend, leg, 0), *arc, (-bend, leg, 0)],
        [(bend, leg, 0.3 * leg), (bend, 0.6 * leg, 0), *arc[: random.integers(8, 12)]],
        [(0, 0, 0), *np.cumsum(strides + random.normal(0, 0.1 * size, (3, 3)), axis=0)],
    ][number]
    balls = [Manifold.sphere(radius, 12).translate(tuple(place)) for place in path]
    pieces = [Manifold.batch_hull(balls[index : index + 2]) for index in range(len(balls) - 1)]
    if number == 0:
        collar = rod(1.8 * radius, 0, 1.5 * radius, 6).rotate((90, 0, 0))
        pieces += [collar.translate((side * bend, 0.8 * leg, 0)) for side in (-1, 1)]
    solid = sum(pieces[1:], pieces[0]).as_original().simplify(0.01)
    turn = make_poses(np.diag([-1.0, 1, -1]))
    return [(solid, solid, Symmetry.generated([turn]) if number == 0 else Symmetry())]


def turned_part(random, number):
    """A dome-ended roller, a ball stud, a flanged sleeve, a ring and a sprocket with a hub."""
    size = random.uniform(30, 110)
    radius, neck = size * random.uniform(0.15, 0.3), random.uniform(0.4, 0.7)
    dome = [(radius * np.cos(angle), radius * np.sin(angle)) for angle in np.linspace(0, 0.49 * np.pi, 8)]
    if number == 0:
        half = [(r, size / 2 - radius + z) for r, z in dome]
        solid = turned([(r, -z) for r, z in half[::-1]] + half)
        return [(solid, solid, Symmetry.generated(HALF_TURNS[:1], [(0, 0, 1)]))]
    if number == 3:
        solid = rod(size / 2, -radius / 2, radius / 2, 48) - rod(neck * size / 2, -size, size, 48)
        return [(solid, solid, Symmetry.generated(HALF_TURNS[:1], [(0, 0, 1)]))]
    if number == 4:
        teeth = int(random.integers(9, 22))
        angles, radii = np.arange(2 * teeth) * np.pi / teeth, np.resize([0.5, random.uniform(0.38, 0.44)], 2 * teeth)
        solid = polygon(size * radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])).extrude(0.4 * radius)
        solid = solid + rod(radius, 0, 1.5 * radius, 2 * teeth) - rod(neck * radius, -1, size, 2 * teeth)
        return [(solid, solid, Symmetry.cyclic(teeth))]
    if number == 1:
        lower = [(r, -z) for r, z in dome[:0:-1] if r > neck * radius]
        solid = turned([(neck * radius, radius - size), (neck * radius, lower[0][1] - 0.1), *lower, *dome])
    else:
        solid = turned([(1.7 * radius, 0), (1.7 * radius, 0.12 * size), (radius, 0.12 * size), (radius, neck * size)])
        solid -= rod(neck * radius, -1, size, 40)
    return [(solid, solid, ROUND)]


def plate(random, number):
    """Thin and flat: an angle, a cross and a strap, with holes or slots."""
    size, thick = random.uniform(60, 150), random.uniform(1.5, 4)
    width, arm, place = size * random.uniform((0.12, 0.4, 0.25), (0.3, 0.8, 0.4))
    outline = CrossSection.square((size, width * (1 + (number == 2))))
    if number < 2:
        outline += CrossSection.square((width, arm)).translate((place * number, -0.3 * arm * number))
    hole = CrossSection.circle(width * random.uniform(0.12, 0.25), 16)
    slot = (hole + hole.translate((0.15 * size * (number == 2), 0))).hull()
    holes = slot.translate((0.65 * size, width / 2)) + hole.translate((0.1 * size, width / 2))
    solid = (outline - holes).extrude(thick)
    return [(solid, solid, Symmetry())]


def organic(random, number):
    size = random.uniform(90, 210)
    solid = [bent_tube, blob, drill, lever, bent_tube, flask, drill][number](random).scale((size, size, size))
    return [(solid, solid, Symmetry.cyclic(2) if number == 5 else Symmetry())]


def bent_tube(random):
    along = np.linspace(0, 1, 9)
    angles, radius = (along - 0.5) * random.uniform(0.9, 2), random.uniform(0.07, 0.12)
    centres = np.column_stack([np.sin(angles), np.cos(angles), 0.15 * along**2]) / (2 * np.sin(angles[-1]))
    radii = radius * np.interp(along, [0, 0.15, 0.55, 0.85, 1], [0.6, 1, 1, 0.65, 0.3])
    balls = [Manifold.sphere(r, 16).translate(centre) for r, centre in zip(radii, centres, strict=True)]
    pieces = [Manifold.batch_hull(balls[index : index + 2]) for index in range(len(balls) - 1)]
    return sum(pieces[1:], pieces[0]).as_original().simplify(0.001)


def blob(random):
    ball = mesh_of(Manifold.sphere(1, 40))
    lumps = rotation_from_vector(random.normal(0, 2, (6, 3)))[:, 0]
    radii = 1 + np.exp(6 * (ball.vertices @ lumps.T - 1)) @ random.uniform(0.2, 0.9, 6)
    return Lump(ball.vertices * radii[:, None] * (0.33, 0.24, 0.17), ball.faces)


class Lump(Mesh):
    def scale(self, factors):
        return Mesh(self.vertices * factors, self.faces)


def drill(random):
    body, grip, foot = random.uniform((0.1, 0.06, 0.3), (0.15, 0.085, 0.42))
    barrel = turned([(0.7 * body, -0.25), (body, -0.2), (body, 0.2), (0.6 * body, 0.3), (0.5 * body, 0.48)], 20)
    handle = rod(grip, -0.55, 0).scale((1.3, 1, 1)).rotate((0, random.uniform(0, 20), 0))
    battery = rounded_box((foot, 0.24, 0.15), 0.04, 12).translate((-0.02, 0, -0.58))
    return barrel.rotate((0, 90, 0)) + handle + battery


def lever(random):
    """A casting: two eyes on a cranked arm."""
    large, small, crank = random.uniform((0.11, 0.06, 0.08), (0.16, 0.09, 0.25))
    places = [(0, 0, 0), (0.45, crank, 0), (0.8, 0, 0.05)]
    knots = [Manifold.sphere(0.06, 12).scale((1, 1, 0.6)).translate(place) for place in places]
    solid = Manifold.batch_hull(knots[:2]) + Manifold.batch_hull(knots[1:])
    for radius, place in ((large, places[0]), (small, places[2])):
        solid = solid + rod(radius, -0.06, radius).translate(place) - rod(radius / 2, -1, 1).translate(place)
    return solid


def flask(random):
    """A flattened bottle with a round cap."""
    radius, waist, flat = random.uniform((0.2, 0.8, 0.5), (0.27, 1, 0.7))
    widths = [(0.9, 0), (1, 0.04), (1, 0.25), (waist, 0.45), (0.95, 0.62), (0.8, 0.72), (0.4, 0.82)]
    return turned(np.array(widths) * (radius, 1), 32).scale((1, flat, 1)) + rod(0.07, 0.7, 0.92) + rod(0.03, 0.9, 1)
