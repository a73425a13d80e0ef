"""Scenes for training, in which everything but the parts' shapes is drawn at random."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np
from scipy.spatial.transform import Rotation

from posegauge.errors import InputError
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Poses, invert, make_poses, rotation_from_vector, transform
from posegauge.imaging.fusion import as_bytes, fuse
from posegauge.model.part import Part
from posegauge.model.rig import Sensor, SensorKind
from posegauge.simulate.departures import unknown_object
from posegauge.simulate.draft import DraftRenderer, Shot
from posegauge.simulate.lighting import make_lighting
from posegauge.simulate.materials import MATERIALS, Material
from posegauge.simulate.optics import with_lens_flaws
from posegauge.simulate.parts import post
from posegauge.simulate.printing import Printing, draw_label
from posegauge.simulate.realism import Realism
from posegauge.simulate.sensors import electrons_per_ms, expose
from posegauge.simulate.session import develop
from posegauge.simulate.stage import Body, Scene, Stage, build_stage, make_floor
from posegauge.simulate.wear import worn

_VIEWS_A_STAGE = 3
_INSTANCES, _HEAPED_INSTANCES = 16, 30
# Each choice with its chance. The fusions that must first recover a response curve are slow, and look much like linear.
_CARRIERS = {"basket": 0.35, "dark-board": 0.15, "patterned-board": 0.2, "bin": 0.3}
_LIGHTINGS = {"room": 0.45, "daylight": 0.25, "spotlight": 0.3}
_FUSIONS = {"linear": 0.5, "none": 0.26, "mertens": 0.14, "debevec": 0.05, "robertson": 0.05}
_MATERIALS = ("steel", "polished-steel", "aluminium", "brass", "black-oxide", "black-plastic", "plastic")
_TUMBLED_STAGES, _TUMBLED_SHARE = 0.25, 0.4
# Neighbours of one material are the hardest to tell apart.
_ALIKE_STAGES, _ALIKE_HEAPS = 0.3, 0.7
# A mesh does not show what is printed on the part.
_PRINTED_STAGES = 0.15
_REPAINTED_CARRIERS = 0.5
_MOST_UNKNOWN, _MOST_POSTS = 3, 2
_UNKNOWN_SIZES = (0.5, 1.3)
# From an ideal sensor to one with half as much again of each typical flaw.
_MOST_FLAWS = 1.5
_BLUR_PX = (0.3, 0.7)
# The longest exposure fills a quantile of the pixels to this share, from far too little to far too much.
_METERED_QUANTILE, _FILL = (0.5, 0.95), (0.1, 0.8)
_EXPOSURES, _EXPOSURE_RATIO = 3, (8.0, 200.0)
# A single exposure is linear from an industrial camera, and has a gamma from any other.
_GAMMA_CHANCE = 0.5
_TILT, _OFF_AXIS = np.radians([32, 20])
_LARGEST_SIDE_PX = 1000
# A part that is mostly behind a bin's wall gets no label.
_MOST_BLOCKED, _SIGHT_LINES = 0.6, 40


@dataclass(frozen=True, eq=False)
class Rendered:
    """`kinds` number the parts."""

    camera: Camera
    images: dict[str, np.ndarray]
    kinds: np.ndarray
    camera_from_part: Poses


def random_views(
    parts: Sequence[Part], kind: str, distance_mm: float, px_per_mm: float, random: np.random.Generator
) -> Iterator[Rendered]:
    """A few views of one stage, by a sensor of this kind, at one to two times `px_per_mm`."""
    carrier = _one_of(_CARRIERS, random)
    kinds = np.resize(random.permutation(len(parts)), _HEAPED_INSTANCES if carrier == "bin" else _INSTANCES)
    realism = Realism(random.uniform(0, _MOST_FLAWS))
    stage = worn(_random_stage([parts[index] for index in kinds.tolist()], carrier, random), realism.cameras, random)
    assert stage.carrier_from_part is not None
    floor = replace(make_floor(random), colour=(10 ** random.uniform(-1.7, -0.3),) * 3)
    points = np.vstack([body.mesh.bounds for body in stage.bodies[: len(kinds)]])
    corners = np.array(list(product(*np.transpose([points.min(axis=0), points.max(axis=0)]))))
    for _ in range(_VIEWS_A_STAGE):
        world_from_carrier = make_poses(_leaning(_TILT, random), (0, 0, random.uniform(500, 1000)))
        # Large parts make a stage so wide that a camera at their usual distance would stand among them.
        distance = max(distance_mm, float(np.ptp(corners, axis=0).max())) * random.uniform(0.8, 1.2)
        world_from_camera = make_poses(_leaning(_OFF_AXIS, random), world_from_carrier[:3, 3])
        camera_from_world = invert(world_from_camera @ make_poses(np.diag([1.0, -1, -1]), (0, 0, distance)))
        focal = px_per_mm * distance * random.uniform(1, 2)
        camera = _framing(transform(camera_from_world @ world_from_carrier, corners), focal)
        lighting = make_lighting(_one_of(_LIGHTINGS, random), world_from_carrier[:3, 3], random)
        scene = Scene(stage, world_from_carrier, lighting, floor)
        sensor = Sensor(
            "random", "random", cast(SensorKind, kind), camera, np.eye(4), (), blur_px=random.uniform(*_BLUR_PX)
        )
        images = _photographed(realism.of_sensor(sensor, distance), scene, camera_from_world, random)
        camera_from_carrier = camera_from_world @ world_from_carrier
        rows = np.flatnonzero(_blocked_shares(Shot(scene, camera, camera_from_world), stage) < _MOST_BLOCKED)
        yield Rendered(camera, images, kinds[rows], camera_from_carrier @ stage.carrier_from_part[rows])


def _blocked_shares(shot: Shot, stage: Stage) -> np.ndarray:
    """Of each part, by bodies that have no label. What the parts hide of each other follows from their labels."""
    meshes, eye = [body.mesh for body in stage.bodies[: len(stage.parts)]], shot.carrier_from_camera[:3, 3]
    part_faces = sum(len(mesh.faces) for mesh in meshes)
    # Faces are drawn evenly by area.
    shares = (np.arange(_SIGHT_LINES) + 0.5) / _SIGHT_LINES
    faces = [np.searchsorted(np.cumsum(mesh.areas), shares * mesh.areas.sum()) for mesh in meshes]
    points = np.vstack([mesh.triangles[own].mean(axis=1) for mesh, own in zip(meshes, faces, strict=True)])
    return np.mean(shot.caster.faces(eye, points - eye).reshape(len(meshes), -1) >= part_faces, axis=1)


def _photographed(
    sensor: Sensor, scene: Scene, camera_from_world: Poses, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """With exposures and a way of fusing them that are drawn at random."""
    is_polarized = sensor.kind == "polarization"
    radiance = DraftRenderer().render(scene, sensor.camera, camera_from_world, polarized=is_polarized)
    rates = electrons_per_ms(sensor, with_lens_flaws(sensor, scene, camera_from_world, radiance))
    metered = float(np.quantile(rates[::4, ::4], random.uniform(*_METERED_QUANTILE)))
    longest = sensor.full_well / max(metered, 1e-6) * _between(_FILL, random)
    method = _one_of(_FUSIONS, random)
    times = longest / np.geomspace(1, _between(_EXPOSURE_RATIO, random), 1 if method == "none" else _EXPOSURES)
    exposures = {time: expose(sensor, rates, time, random) for time in times[::-1].tolist()}
    if is_polarized:
        return develop(sensor, exposures)
    picture = fuse(list(exposures.values()), method, list(exposures), white_level=2**sensor.bits - 1).picture
    if method == "none" and random.random() < _GAMMA_CHANCE:
        picture = picture ** np.float32(1 / sensor.gamma)
    return {sensor.kind: as_bytes(picture)}


def _random_stage(parts: list[Part], name: str, random: np.random.Generator) -> Stage:
    size = float(np.median([part.shape.radius for part in parts]))
    others = [
        Body(unknown_object(2 * size * random.uniform(*_UNKNOWN_SIZES), random), _random_material(random))
        for _ in range(random.integers(_MOST_UNKNOWN + 1))
    ]
    try:
        stage = build_stage(parts, name, random, others)
    except InputError:
        # A heap of very unlike parts may not settle. Any fault of a mesh is raised again here.
        name = "basket"
        stage = build_stage(parts, name, random, others)
    assert stage.carrier_from_part is not None
    poses, bodies = stage.carrier_from_part.copy(), []
    tumbled_share = _TUMBLED_SHARE if name != "bin" and random.random() < _TUMBLED_STAGES else 0
    shared_material = (
        _random_material(random) if random.random() < (_ALIKE_HEAPS if name == "bin" else _ALIKE_STAGES) else None
    )
    label = draw_label(random) if random.random() < _PRINTED_STAGES else None
    for part, pose in zip(parts, poses, strict=True):
        assert part.mesh is not None
        if random.random() < tumbled_share:
            # Out of its place and in any rotation, it lies over its neighbours.
            pose[:3, :3] = Rotation.random(rng=random).as_matrix()
            pose[:2, 3] += random.normal(0, part.shape.radius / 2, 2)
            pose[2, 3] += random.uniform(0, part.shape.radius / 2) - transform(pose, part.mesh.vertices)[:, 2].min()
        if label is None:
            body = Body(part.mesh, shared_material or _random_material(random))
        else:
            body = Body(part.mesh, MATERIALS["printed"], Printing.around(part.mesh, label))
        bodies.append(body.moved(pose))
    *unknown, carrier, arm = stage.bodies[len(parts) :]
    if random.random() < _REPAINTED_CARRIERS:
        material = replace(_random_material(random), texture=carrier.material.texture)
        carrier = Body(carrier.mesh, replace(material, texture_mm=random.uniform(150, 900)))
    for _ in range(random.integers(_MOST_POSTS + 1)):
        place = np.append(random.uniform(*carrier.mesh.bounds[:, :2]), 0)
        shape = post(*(size * random.uniform([0.05, 0.3], [0.7, 3])))
        unknown.append(Body(shape.moved(make_poses(_leaning(np.pi / 2, random), place)), _random_material(random)))
    return Stage((*bodies, *unknown, carrier, arm), stage.parts, poses)


def _one_of(chances: dict[str, float], random: np.random.Generator) -> str:
    return str(random.choice(list(chances), p=list(chances.values())))


def _between(limits: tuple[float, float], random: np.random.Generator) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(random.uniform(*np.log(limits))))


def _random_material(random: np.random.Generator) -> Material:
    if random.random() < 0.3:
        red, green, blue = np.minimum(10 ** random.uniform(-1.9, -0.1) * random.uniform(0.4, 1.6, 3), 0.9)
        return Material((red, green, blue), random.uniform(0.1, 0.5))
    material = MATERIALS[_MATERIALS[random.integers(len(_MATERIALS))]]
    return replace(material, roughness=material.roughness * random.uniform(0.7, 1.4))


def _leaning(most: float, random: np.random.Generator) -> np.ndarray:
    first, second = rotation_from_vector(np.outer(random.uniform(0, 2 * np.pi, 2), [0, 0, 1]))
    return first @ rotation_from_vector([most * np.sqrt(random.random()), 0, 0]) @ second


def _framing(points: np.ndarray, focal: float) -> Camera:
    """A camera whose image just holds the points, or their middle. Its sides are even, as a mosaic needs."""
    lens = Camera(np.diag([focal, focal, 1.0]))
    pixels = lens.project(points)
    width, height = (2 * np.clip(0.45 * np.ptp(pixels, axis=0) + 8, 32, _LARGEST_SIDE_PX / 2).astype(int)).tolist()
    left, top = np.rint((pixels.min(axis=0) + pixels.max(axis=0) - [width, height]) / 2).astype(int).tolist()
    return lens.cropped(left, top, width, height)
