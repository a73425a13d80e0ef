"""Random scenes for several plain cameras. One rendering gives many captures, each with other cameras' flaws."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import invert, unit
from posegauge.imaging.fusion import fuse, tone_map
from posegauge.model.capture import View, held
from posegauge.model.rig import Flaws
from posegauge.simulate.lighting import Spot
from posegauge.simulate.optics import with_lens_flaws
from posegauge.simulate.sensors import electrons_per_ms, expose
from posegauge.simulate.soft import SoftRenderer

from . import layouts, scenes
from .layouts import log_uniform
from .pool import machined_pool

LAYOUT_CHANCES = {"apart": 0.22, "basket": 0.3, "heap": 0.42, "packed": 0.02, "standing": 0.04}
KIND_WEIGHTS = {"carton": 0.15, "organic": 0.3, "catalogue": 2.0, "sheet": 2.5, "wire": 2.0, "turned": 1.5}
VIEW_CHANCES = {1: 0.04, 2: 0.08, 3: 0.7, 4: 0.08, 5: 0.1}
WIDTH = 720
MOST_IN_HEAP = 30
POOL_OF_LIGHT_SHARE, MERGED_SHARE, COARSE_SHARE, BURNT_SHARE = 0.28, 0.3, 0.25, 0.1
CELL = "cell"
"""So begins the layout's name in the shoots of `cell_scenes`."""
FLOOR_SHADES = 0.2, 1.5


class Shoot(NamedTuple):
    """The light in each view, and the truth. `sought` and `absent` are places in the pool. See also `Scene`."""

    radiance: np.ndarray
    matrix: np.ndarray
    camera_from_first: np.ndarray
    sought: np.ndarray
    absent: np.ndarray
    part_rows: np.ndarray
    poses: np.ndarray
    visible_share: np.ndarray
    has_pool_of_light: np.ndarray
    layout: np.ndarray


def random_shoot(seed, first_seed):
    random, designs = np.random.default_rng([seed, first_seed, 1]), machined_pool(first_seed)
    name = str(random.choice(list(LAYOUT_CHANCES), p=list(LAYOUT_CHANCES.values())))
    sought, absent, strangers = scenes.choose_designs(designs, name, random, KIND_WEIGHTS)
    sizes = [design.part.mesh.diameter for design in sought]
    things = scenes.choose_things(sought, strangers, name, max(sizes), random, layouts.machined)[:MOST_IN_HEAP]
    layout = getattr(layouts, name)(things, max(sizes), random)
    layouts.surround(layout, max(sizes), random, is_oblique=name == "standing")
    count = random.choice(list(VIEW_CHANCES), p=list(VIEW_CHANCES.values()))
    framing = scenes.Framing(WIDTH, count, widest=1.35, distances=(0.9, 4), spreads=(0.08, 0.45))
    shots = scenes.choose_viewpoints(layout, max(sizes), min(sizes), name, framing, random)
    world, has_pool = scenes.light_up(layout, shots[0], random, 0.1), random.random() < POOL_OF_LIGHT_SHARE
    if has_pool:
        world = replace(world, lighting=replace(world.lighting, spot=pool_of_light(layout, random)))
    places = [np.array([designs.index(design) for design in each]) for each in (sought, absent)]
    return shoot_of(SoftRenderer(), layout, world, shots, *places, name, has_pool)


def shoot_of(renderer, layout, world, shots, sought, absent, name, has_pool):
    radiance = np.array([renderer.render(world, shot.camera, shot.camera_from_world) for shot in shots])
    return Shoot(
        np.minimum(radiance / np.percentile(radiance[:, ::8, ::8], 60), np.finfo(np.float16).max).astype(np.float16),
        shots[0].camera.matrix,
        np.array([shot.camera_from_world @ invert(shots[0].camera_from_world) for shot in shots]),
        sought,
        absent,
        *scenes.truth_of(layout, world, shots[0]),
        np.array(has_pool),
        np.array(name),
    )


def pool_of_light(layout, random):
    """A narrow lamp that lights some of the parts 5 to 1,500 times as brightly as the room does."""
    reach = layout.half_size.mean()
    aim = np.array([*random.normal(0, 0.4 * reach, 2), scenes.TABLE_HEIGHT + layout.height])
    towards, distance = unit(np.append(random.normal(0, 0.35, 2), 1)), 8 * reach
    beam = reach * random.uniform(0.3, 0.9) / distance
    candela = np.full(3, scenes.LUX * log_uniform(random, 5, 1500) * (distance / 1000) ** 2)
    return Spot(aim + distance * towards, -towards, candela, beam, beam * random.uniform(1.1, 1.6))


def plain_scene(shoot, first_seed, seed, take=0):
    """Every `take` of a shoot has other cameras, but the same errors of calibration."""
    random, designs = np.random.default_rng([seed, take, 4]), machined_pool(first_seed)
    look, flare = scenes.choose_look("images", random), log_uniform(random, 0.001, 0.02)
    is_cell = str(shoot.layout).startswith(CELL)
    if random.random() < BURNT_SHARE:
        look = replace(look, sensor=replace(look.sensor, brightness=log_uniform(random, 2, 10)))
    is_merged = random.random() < (1 - MERGED_SHARE / 2 if shoot.has_pool_of_light or is_cell else MERGED_SHARE)
    factor = random.uniform(0.5, 0.8) if random.random() < COARSE_SHARE else 1
    camera, views, merge = Camera(shoot.matrix, *shoot.radiance.shape[2:0:-1]), [], choose_merge(look, random)
    floor = log_uniform(random, *FLOOR_SHADES) if is_cell else None
    lens = replace(look.sensor, camera=camera, flaws=Flaws(flare=flare))
    for number, (radiance, pose) in enumerate(zip(shoot.radiance, shoot.camera_from_first, strict=True)):
        radiance = with_lens_flaws(lens, None, pose, radiance.astype(np.float32))
        radiance = cv2.resize(radiance, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        if is_merged:
            picture = merged_picture(*merge, radiance, floor, random)
        else:
            picture = scenes.developed(look, radiance, 1, random)
        errors = np.random.default_rng([seed, 3]), np.random.default_rng([seed, number, 3])
        own = replace(scenes.miscalibrated(camera, *errors, most_share=0.002).scaled(factor), width=0, height=0)
        views.append(View(own, pose, held({look.sensor.kind: picture})))
    sought, absent = ([designs[row].part for row in rows] for rows in (shoot.sought, shoot.absent))
    truth = shoot.part_rows, shoot.poses, shoot.visible_share
    return scenes.Scene(views, sought, absent, *truth, "images", str(shoot.layout), None)


def choose_merge(look, random):
    """A linear camera, how its exposures are fused, and how full the longest one leaves the usual pixel."""
    sensor = replace(look.sensor, full_well=log_uniform(random, 5000, 20_000), flaws=Flaws(bayer=look.has_mosaic))
    return sensor, "mertens" if random.random() < 0.15 else "linear", log_uniform(random, 0.01, 0.7)


def merged_picture(sensor, method, fullness, radiance, floor, random):
    """Unless `floor` is None, the tones suit a wider view, most of which is so many times as bright as this one."""
    rates = electrons_per_ms(sensor, radiance)
    usual, brightest = np.maximum(np.percentile(rates[::6, ::6], [30, 99.5]), 1e-9)
    longest = fullness * sensor.full_well / usual
    times = np.geomspace(min(0.7 * sensor.full_well / brightest, longest / 4), longest, 3)
    fused = fuse([expose(sensor, rates, time, random) for time in times], method, times)
    if floor is None or not fused.is_radiance:
        return fused.picture
    around = np.full_like(fused.image, floor * np.percentile(fused.image[::6, ::6], 30))
    return tone_map(np.vstack([fused.image, around, around]))[: len(around)]
