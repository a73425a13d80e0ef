"""Widely randomised scenes and sensors, with their true poses. Everything follows from the seed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from posegauge.geometry.camera import Camera, camera_matrix
from posegauge.geometry.poses import invert, make_poses, rotation_from_vector, transform
from posegauge.model.capture import View, held
from posegauge.model.part import Part
from posegauge.model.rig import DepthModel, Sensor
from posegauge.raycast.silhouettes import PartRenderer, Window
from posegauge.simulate import stage as staging
from posegauge.simulate.depth_cameras import sense_depth
from posegauge.simulate.draft import Shot
from posegauge.simulate.lighting import Lighting, Spot, disc_at, patchy_room
from posegauge.simulate.sensors import electrons_per_ms, photograph
from posegauge.simulate.soft import SoftRenderer

from . import layouts
from .layouts import log_uniform
from .pool import machined_pool, pool

TABLE_HEIGHT, LUX = 700.0, 1000
# Each layout's chance, and its fewest and most objects.
LAYOUTS = {
    "apart": (0.15, 4, 12),
    "basket": (0.15, 4, 12),
    "heap": (0.4, 14, 45),
    "packed": (0.2, 3, 3),
    "standing": (0.1, 3, 9),
}
# Cartons and organic shapes have layouts of their own, and pins have none.
KIND_WEIGHTS = {"carton": 0.4, "sheet": 2.0, "lathed": 2.0, "pin": 4.0}
# So many scenes hold machined parts, and in so many the absent part is a carton, which any flat face resembles.
MACHINED_SHARE, ABSENT_CARTON_SHARE = 0.3, 0.3
OVEREXPOSED, OVEREXPOSED_SHARE = (1.4, 6), 0.15
SENSORS = {"active-stereo": 0.42, "structured-light": 0.43, "time-of-flight": 0.06, "ideal": 0.09}


@dataclass(frozen=True, eq=False)
class Scene:
    """Instance i is `parts[part_rows[i]]` at `poses[i]`, which is camera_from_part in the first view, in mm.

    `visible_share` is of its whole silhouette in that view, so what lies outside the image counts as hidden. A part
    may have no instance. `absent` parts never have one. The world is the first camera's frame.
    """

    views: list[View]
    parts: list[Part]
    absent: list[Part]
    part_rows: np.ndarray
    poses: np.ndarray
    visible_share: np.ndarray
    sensor: str
    layout: str
    depth_model: DepthModel | None


def random_scene(seed, *, first_seed=0, kind="rgbd", resolution=1.0):
    """A scene with parts from the pools of `first_seed`.

    `kind` is "rgbd" for one view with depth, or "images" for three to five, of which the last has depth.
    `resolution` multiplies the width and height of each image, and changes nothing else.
    """
    random = np.random.default_rng([seed, first_seed])
    name = str(random.choice(list(LAYOUTS), p=[chance for chance, *_ in LAYOUTS.values()]))
    is_machined = name not in ("packed", "standing") and random.random() < MACHINED_SHARE
    designs, make = (machined_pool, layouts.machined) if is_machined else (pool, layouts.manufactured)
    sought, absent, strangers = choose_designs(designs(first_seed), name, random)
    if cartons := [each for each in designs(first_seed) if each.kind == "carton" and each not in sought + strangers]:
        absent = [cartons[random.integers(len(cartons))]] if random.random() < ABSENT_CARTON_SHARE else absent
    size = max(design.part.mesh.diameter for design in sought)
    layout = getattr(layouts, name)(choose_things(sought, strangers, name, size, random, make), size, random)
    layouts.surround(layout, size, random, is_oblique=name == "standing")
    smallest = min(design.part.mesh.diameter for design in sought)
    width = int(random.choice([640, 800, 1280], p=(0.84, 0.1, 0.06))) if kind == "rgbd" else 1152
    framing = Framing(width, 1 if kind == "rgbd" else None, widest=1.5 if name == "packed" else 2.6)
    shots = choose_viewpoints(layout, size, smallest, name, framing, random)
    technique = str(random.choice(list(SENSORS), p=list(SENSORS.values())))
    world = light_up(layout, shots[0], random, 0.55 if technique == "structured-light" else 0.15)
    model = choose_depth_model(technique, shots[-1], smallest, random)
    has_picture = kind == "images" or random.random() > 1 / 6
    look = choose_look(kind, random)
    views = []
    for number, shot in enumerate(shots):
        noise, camera, images = np.random.default_rng([seed, number, 1]), shot.camera.scaled(resolution), {}
        if has_picture:
            images[look.sensor.kind] = take_picture(look, world, camera, shot.camera_from_world, resolution, noise)
        if shot is shots[-1]:
            depth = sense_depth(model.scaled(resolution), world, camera, shot.camera_from_world, noise)
            images["depth"] = as_stored(depth, model, np.random.default_rng([seed, 2]))
        if kind == "images":
            camera = miscalibrated(camera, np.random.default_rng([seed, 3]), noise)
        views.append(View(camera, shot.camera_from_world @ invert(shots[0].camera_from_world), held(images)))
    sought, absent = ([design.part for design in each] for each in (sought, absent))
    truth = truth_of(layout, world, shots[0])
    return Scene(views, sought, absent, *truth, technique, name, model)


def truth_of(layout, world, viewpoint):
    """The `part_rows`, `poses` and `visible_share` of a `Scene`."""
    numbers = [number for number, (thing, _) in enumerate(layout.placed) if thing.row >= 0]
    camera_from_carrier = viewpoint.camera_from_world @ world.world_from_carrier
    return (
        np.array([layout.placed[number][0].row for number in numbers], int),
        camera_from_carrier @ np.reshape([layout.placed[number][1] for number in numbers], (-1, 4, 4)),
        visible_shares(layout, numbers, world, viewpoint),
    )


def miscalibrated(camera, rig_random, view_random, most_share=0.0012):
    """With its principal point off by up to about that share of the image."""
    shift = camera.width * log_uniform(rig_random, 0.0001, most_share) * view_random.normal(size=(2, 1))
    return replace(camera, matrix=camera.matrix + np.pad(shift, [(0, 1), (2, 0)]))


def choose_designs(designs, layout, random, kind_weights=KIND_WEIGHTS):
    """Those that are sought, those that are absent, and those that may be present though nobody seeks them."""
    suited = {"packed": ["carton"], "standing": ["carton", "lathed", "organic"]}.get(layout)
    fitting = [design for design in designs if not suited or design.kind in suited]
    chances = np.array([kind_weights.get(design.kind, 1) for design in fitting])
    first = fitting[random.choice(len(fitting), p=chances / chances.sum())]

    def unlikeness(design):
        ratio = abs(np.log(design.part.mesh.diameter / first.part.mesh.diameter))
        return max(ratio, 0.4) + random.uniform(0, 0.3) - 0.25 * (design.family == first.family)

    companions = sorted((design for design in fitting if design is not first), key=unlikeness)
    sought = [first, *companions[: random.choice(3, p=(0.3, 0.6, 0.1) if layout == "packed" else (0.68, 0.2, 0.12))]]
    others = sorted((design for design in designs if design not in sought), key=unlikeness)
    absent = others[: random.integers(1, 3)]
    families = {design.family for design in sought + absent}
    strangers = [design for design in others if design.family not in families and design in fitting]
    return sought, absent, strangers[:3]


def choose_things(sought, strangers, layout, size, random, make):
    things = [make(design, row, random) for row, design in enumerate(sought)]
    if random.random() < 0.4:
        things = [replace(t, body=replace(t.body, material=things[0].body.material)) if not t.body.printing
                  and not things[0].body.printing else t for t in things]  # fmt: skip
    others = [make(design, -1, random) for design in strangers]
    if layout != "packed":
        others += [layouts.unknown(size * log_uniform(random, 0.5, 1.3), random) for _ in range(3)]
    if others and random.random() < 0.07:
        things = others[: random.integers(1, 4)]
    if layout == "packed":
        return things + others[: int(random.random() < 0.25)]
    count = round(log_uniform(random, *LAYOUTS[layout][1:]))
    other_share = random.uniform(0.1, 0.5) * (random.random() < 0.4)
    chosen = [others[random.integers(len(others))] for _ in range(round(other_share * count))]
    chosen += [things[number % len(things)] for number in range(count - len(chosen))]
    return [chosen[number] for number in random.permutation(count)]


@dataclass(frozen=True)
class Viewpoint:
    camera: Camera
    camera_from_world: np.ndarray
    distance: float


@dataclass(frozen=True)
class Framing:
    """So many cameras, or 3 to 5, see up to `widest` times the layout. `distances` are in the width that they see."""

    width: int
    count: int | None
    widest: float
    distances: tuple[float, float] = (0.85, 1.8)
    spreads: tuple[float, float] = (0.15, 0.4)


def choose_viewpoints(layout, size, smallest, name, framing, random):
    """The layout about fills the image, as far as the parts then measure 50 to 400 pixels."""
    width, height = framing.width, framing.width * 3 // 4
    pixel_mm = max(2 * layout.half_size / (width, height)) * log_uniform(random, 0.8, framing.widest)
    if name == "standing":
        pixel_mm *= 0.75
    pixel_mm = min(max(pixel_mm, size / 400), smallest / 55)
    highest = max(pose[2, 3] for _, pose in layout.placed) - layout.height
    distance = max(pixel_mm * width * random.uniform(*framing.distances), 300, 2.5 * size, min(3 * highest, 8 * size))
    focal = distance / pixel_mm
    centre = np.array([width, height]) * random.normal(0.5, 0.015, 2)
    camera = Camera(camera_matrix(focal, focal, *centre), width, height)
    target = np.array([*layout.half_size * random.normal(0, 0.15, 2), TABLE_HEIGHT + layout.height])
    tilt = random.uniform(0.7, 1.25) if name == "standing" else min(abs(random.normal(0, 0.25)), 0.55)
    heading = random.normal(0, 0.3) if random.random() < 0.7 or name == "standing" else random.uniform(0, 7)
    first = layouts.yaw(heading) @ make_poses(rotation_from_vector([np.pi + tilt, 0, 0]))
    first = first @ layouts.yaw(random.normal(0, 0.08))
    count, spread = framing.count or random.integers(3, 6), random.uniform(*framing.spreads)
    viewpoints = []
    for number in range(count):
        around = 2 * np.pi * number / count + random.normal(0, 0.3)
        lean = spread * (number > 0) * np.array([np.cos(around), np.sin(around), 0])
        turn = first[:3, :3] @ rotation_from_vector(lean)
        viewpoints.append(Viewpoint(camera, invert(make_poses(turn, target - distance * turn[:, 2])), distance))
    return viewpoints


def light_up(layout, viewpoint, random, spot_chance):
    """One or two lamps and the room, and sometimes a lamp beside the camera."""
    bodies = [thing.body.moved(pose) for thing, pose in layout.placed]
    lux, room_share, tint = LUX, random.uniform(0.15, 0.85), tuple(np.exp(random.normal(0, 0.08, 3)))
    shares = random.dirichlet(np.ones(random.integers(1, 3))) * (1 - room_share)
    lamps = [
        disc_at(random.uniform(0, 7), random.uniform(0.5, 1.5), log_uniform(random, 0.04, 0.5), lux * share, tint)
        for share in shares
    ]
    spot = None
    if random.random() < spot_chance:
        pose = invert(viewpoint.camera_from_world)
        place = transform(pose, np.array([random.uniform(-0.25, 0.25) * viewpoint.distance, 0, 0]))
        candela = np.full(3, lux * log_uniform(random, 1, 25) * (viewpoint.distance / 1000) ** 2)
        spot, lamps = Spot(place, pose[:3, 2], candela, 0.3, 1.0), lamps[:1]
    lighting = Lighting(patchy_room(lux * room_share, lux, tint, random), tuple(lamps), spot)
    stage = staging.Stage(tuple(bodies))
    return staging.Scene(stage, make_poses(None, (0, 0, TABLE_HEIGHT)), lighting, staging.make_floor(random))


def choose_depth_model(technique, viewpoint, size, random):
    """Errors are drawn in units of a pixel's footprint, and kept within what leaves a part of `size` a shape."""
    distance = viewpoint.distance
    pixel = distance / viewpoint.camera.matrix[0, 0]

    def drawn(low, high, chance=1.0):
        return log_uniform(random, low, high) * (random.random() < chance)

    if technique == "ideal":
        return DepthModel("structured-light", distance, noise_mm=drawn(0.02, 0.15))
    side = random.choice([-1, 1])
    if technique == "active-stereo":
        flaws = {
            "baseline_mm": side * distance * drawn(0.03, 0.14),
            "noise_mm": pixel * drawn(0.03, 0.3),
            "wave_mm": min(pixel * drawn(0.25, 3), 4, 0.025 * size),
            "wave_px": drawn(2, 10),
            "step_mm": min(pixel * drawn(0.4, 3, 0.6), 0.03 * size),
            "smoothing_px": min(log_uniform(random, 1.5, 7), size / pixel / 18),
            "jump_mm": pixel * drawn(6, 130),
            "fattening_px": min(drawn(1.2, 5, 0.7), size / pixel / 22),
            "ragged_px": drawn(0.4, 2),
            "edge_loss": drawn(0.1, 0.9, 0.8),
            "least_return": drawn(0.003, 0.06),
            "false_share": drawn(0.05, 0.4, 0.5),
        }
    elif technique == "time-of-flight":
        flaws = {
            "baseline_mm": side * distance * drawn(0.01, 0.06),
            "noise_mm": min(pixel * drawn(0.15, 1.2), 0.01 * size),
            "wave_mm": min(pixel * drawn(0.1, 1), 0.01 * size),
            "wave_px": drawn(0.8, 4),
            "step_mm": drawn(0.25, 1, 0.6),
            "smoothing_px": drawn(0.6, 2.5),
            "jump_mm": pixel * drawn(8, 40),
            "edge_loss": drawn(0.2, 0.99, 0.6),
            "least_return": drawn(0.003, 0.05),
            "false_share": drawn(0.1, 0.6, 0.7),
            "multipath": min(drawn(0.03, 0.35), 0.6 * size / distance),
        }
    else:
        flaws = {
            "baseline_mm": side * distance * drawn(0.08, 0.35),
            "noise_mm": max(pixel * drawn(0.03, 0.3), 0.03),
            "wave_mm": pixel * drawn(0.04, 0.6),
            "wave_px": drawn(0.8, 4),
            "smoothing_px": drawn(0.8, 3.5, 0.95),
            "jump_mm": pixel * drawn(12, 120),
            "fattening_px": drawn(1, 2, 0.2),
            "ragged_px": drawn(0.1, 0.6, 0.5),
            "edge_loss": drawn(0.2, 0.99, 0.65),
            "least_return": drawn(0.008, 0.15),
            "false_share": drawn(0.05, 0.6, 0.9),
            "bleeding_px": drawn(0.8, 2.2, 0.7),
            "metal_loss": drawn(0.1, 0.55, 0.5),
            "glare_px": drawn(1.2, 3.2, 0.6),
        }
    flaws["most_return"] = drawn(1.5, 6) if technique == "structured-light" and random.random() < 0.5 else drawn(5, 60)
    flaws["patch_px"] = drawn(1.5, 5)
    flaws["warp_mm"] = min(pixel * drawn(0.1, 1.5, 0.75), 0.01 * size)
    offset = random.normal(0, drawn(0.1, 1.8) if technique == "structured-light" else drawn(0.7, 3), 2)
    scale_error = random.normal(0, 0.001 if technique == "structured-light" else 0.004)
    return DepthModel(technique, distance, offset_px=tuple(offset), scale_error=scale_error, **flaws)


def as_stored(depth, model, random):
    """With a limit to the range, and sometimes a blank margin where the depth camera's view ends."""
    depth[depth > model.reference_mm * random.uniform(1.8, 5)] = 0
    if model.baseline_mm and random.random() < 0.3:
        columns, rows = (random.uniform(0, 0.08, 2) * depth.shape[::-1]).astype(int)
        depth[:rows], depth[:, :columns] = 0, 0
    return depth


@dataclass(frozen=True)
class Look:
    """A camera, and what its software does to the picture."""

    sensor: Sensor
    vignetting: float
    sharpening: float
    jpeg_quality: int | None
    saturation: float
    has_mosaic: bool


def choose_look(kind, random):
    colour = "gray" if random.random() < (0.15 if kind == "rgbd" else 0.5) else "rgb"
    sensor = Sensor(
        "camera", "camera", colour, None, np.eye(4), (),
        full_well=log_uniform(random, 600, 20_000),
        read_noise=random.uniform(1, 4),
        blur_px=log_uniform(random, 0.45, 1.6),
        gamma=random.choice([1, random.uniform(1.3, 2), 2.2], p=(0.15, 0.35, 0.5)),
        brightness=log_uniform(random, *(OVEREXPOSED if random.random() < OVEREXPOSED_SHARE else (0.25, 1.4))),
    )  # fmt: skip
    quality = int(random.integers(60, 96)) if random.random() < 0.3 else None
    vignetting, sharpening = random.uniform(0, 0.45), random.uniform(0, 1) * (random.random() < 0.4)
    return Look(sensor, vignetting, sharpening, quality, random.uniform(0.9, 1.9), random.random() < 0.5)


def take_picture(look, world, camera, camera_from_world, resolution, random):
    return developed(look, SoftRenderer().render(world, camera, camera_from_world), resolution, random)


def developed(look, radiance, resolution, random):
    sensor = replace(look.sensor, blur_px=max(look.sensor.blur_px * resolution, 0.4))
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in radiance.shape[:2])
    radiance *= (1 - np.float32(look.vignetting / 2) * np.add.outer(rows, columns))[..., None]
    picture = photograph(sensor, electrons_per_ms(sensor, radiance), random)
    blurred = cv2.GaussianBlur(picture, (0, 0), 1.5 * resolution)
    picture = cv2.addWeighted(picture, 1 + look.sharpening, blurred, -look.sharpening, 0)
    if picture.ndim == 3:
        picture = with_colour_flaws(picture, look)
    if look.jpeg_quality:
        stored = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, look.jpeg_quality])[1]
        picture = cv2.imdecode(stored, cv2.IMREAD_UNCHANGED)
    return picture


def with_colour_flaws(picture, look):
    """Stronger colours, and the false ones that a Bayer mosaic leaves along edges and highlights."""
    grey = picture.mean(axis=2, keepdims=True)
    picture = np.clip(grey + look.saturation * (picture - grey), 0, 255).astype(np.uint8)
    if not look.has_mosaic:
        return picture
    rows, columns = np.indices(picture.shape[:2])
    return cv2.cvtColor(picture[rows, columns, rows % 2 + columns % 2], cv2.COLOR_BayerRGGB2RGB)


def visible_shares(layout, numbers, world, viewpoint):
    """Counted on a grid of about 40 samples across each instance."""
    camera, shot = viewpoint.camera, Shot(world, viewpoint.camera, viewpoint.camera_from_world)
    renderers = {thing: PartRenderer(thing.mesh) for thing, _ in layout.placed}
    shares = np.zeros(len(numbers))
    for row, number in enumerate(numbers):
        thing, pose = layout.placed[number]
        factor = 40 * viewpoint.distance / (camera.matrix[0, 0] * thing.mesh.extents.max())
        coarse = camera.scaled(factor)
        around = Window(-coarse.width, -coarse.height, 2 * coarse.width, 2 * coarse.height)
        alone = renderers[thing].render(coarse, invert(shot.carrier_from_camera) @ pose, around)
        pixels = (alone.window.pixels()[alone.faces >= 0] + 0.5) / factor - 0.5
        inside = pixels[((pixels > -0.5) & (pixels < (camera.width - 0.5, camera.height - 0.5))).all(axis=1)]
        if len(inside):
            shares[row] = np.sum(shot.surface(inside).materials == number + 1) / len(pixels)
    return shares
