"""Shoots as `posegauge simulate` stages them: worn metal on its carriers, in its three lights. The parts are random."""

from dataclasses import replace

import numpy as np

from posegauge.geometry.poses import make_poses
from posegauge.simulate import stage as staging
from posegauge.simulate.departures import deformed
from posegauge.simulate.draft import DraftRenderer
from posegauge.simulate.lighting import make_lighting
from posegauge.simulate.materials import MATERIALS
from posegauge.simulate.soft import SoftRenderer
from posegauge.simulate.wear import worn

from . import scenes
from .layouts import Layout, Thing, log_uniform
from .plain_scenes import CELL, WIDTH, shoot_of
from .pool import machined_pool

CARRIER_CHANCES = {"basket": 0.45, "patterned-board": 0.22, "dark-board": 0.18, "bin": 0.15}
LIGHT_CHANCES = {"room": 0.2, "daylight": 0.3, "spotlight": 0.5}
# Round mirrors and thin parts are the hardest, since their outlines show what lies beside them.
KIND_WEIGHTS = {"carton": 0.05, "organic": 0.3, "lathed": 0.5, "sheet": 1.5, "plate": 1.5, "wire": 4.0, "roller": 4.5}
MATERIAL_CHANCES = {"polished-steel": 0.15, "steel": 0.5, "aluminium": 0.15, "black-oxide": 0.1, "brass": 0.1}
POLISHED_ROUND_SHARE = 0.55
INSTANCES, HEAPED_INSTANCES, STRANGER_SHARE = (8, 14), (14, 24), 0.15
FRAMING = scenes.Framing(WIDTH, 3, widest=1.1, distances=(2, 5))


def cell_shoot(seed, first_seed):
    random = np.random.default_rng([seed, first_seed, 2])
    designs = [replace(each, kind="roller") if is_roller(each.part) else each for each in machined_pool(first_seed)]
    carrier, light = drawn(CARRIER_CHANCES, random), drawn(LIGHT_CHANCES, random)
    sought, absent, strangers = scenes.choose_designs(designs, carrier, random, KIND_WEIGHTS)
    count = random.integers(*(HEAPED_INSTANCES if carrier == "bin" else INSTANCES))
    rows = np.where(random.random(count) < STRANGER_SHARE, -1, np.arange(count) % len(sought))
    made = [as_made(design, random) for design in (*sought, strangers[0])]
    stage = staging.build_stage([made[row] for row in rows], carrier, random)
    stage = worn(stage, log_uniform(random, 0.3, 2), random)
    things = [Thing(staging.Body(made[row].mesh, MATERIALS["steel"]), row) for row in rows]
    holder = stage.bodies[count].mesh
    layout = Layout(holder.extents[:2] / 2, float(np.median(stage.carrier_from_part[:, 2, 3])))
    layout.add(things, stage.carrier_from_part)
    sizes = [design.part.mesh.diameter for design in sought]
    shots = scenes.choose_viewpoints(layout, max(sizes), min(sizes), carrier, FRAMING, random)
    middle = np.array([0, 0, scenes.TABLE_HEIGHT])
    lighting = make_lighting(light, middle, random)
    world = staging.Scene(stage, make_poses(None, middle), lighting, staging.make_floor(random))
    renderer = SoftRenderer() if carrier == "bin" else DraftRenderer()
    places = [np.array([designs.index(design) for design in each]) for each in (sought, absent)]
    return shoot_of(renderer, layout, world, shots, *places, f"{CELL} with {carrier}", light == "spotlight")


def drawn(chances, random):
    return str(random.choice(list(chances), p=list(chances.values())))


def as_made(design, random):
    mesh = deformed(design.made, design.part.mesh.diameter * log_uniform(random, 0.0003, 0.003), random)
    is_polished = len(design.part.symmetry.axes) and random.random() < POLISHED_ROUND_SHARE
    material = "polished-steel" if is_polished else drawn(MATERIAL_CHANCES, random)
    return replace(design.part, mesh=mesh, tags={"material": material})


def is_roller(part):
    """Round, and alike at both ends."""
    return len(part.symmetry.axes) > 0 and len(part.symmetry.branches) > 1
