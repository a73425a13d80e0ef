"""The signs that a depth image gives."""

from typing import NamedTuple

import numpy as np

from posegauge.compiled import lean
from posegauge.estimate.arithmetic import (
    Vector,
    dot,
    placed,
    squashed,
    turned,
    vector_in,
)
from posegauge.estimate.cues.maps import (
    Maps,
    read_depth,
)
from posegauge.estimate.lanes import Lanes, load, spread, store, where
from posegauge.estimate.parts import tiles as rows
from posegauge.estimate.parts.aspects import BESIDE_SIZES
from posegauge.estimate.verify.samples import OUTLINE, SURFACE, nearness, outward, put

# Depth is read at these steps outwards from the outline.
DEPTH_STEPS = np.array([-3, -1, 0, 1, 3, 7])


class Scale(NamedTuple):
    """In millimetres at the part's distance."""

    size: float
    pixel: float
    noise: float


@lean
def _height(normal: Vector, point: Vector, ray_x: Lanes, ray_y: Lanes, depth: Lanes) -> Lanes:
    """Of a reading, above the plane through a point."""
    return dot(normal, (ray_x * depth - point[0], ray_y * depth - point[1], depth - point[2]))


@lean
def add_surface_depth(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, scale: Scale, signs: np.ndarray
) -> None:
    step = max(BESIDE_SIZES * scale.size / 2, 1.5 * scale.pixel) / seen[2, 3]
    point, normal = placed(seen, model), turned(seen, *vector_in(model, rows.NORMAL))
    u, v, z = point[0] / point[2], point[1] / point[2], point[2]
    depth = read_depth(maps, cue, u, v)
    height = _height(normal, point, u, v, depth)
    store(signs, SURFACE.depth, depth == 0)
    fits = (
        nearness(height, 2.5 * scale.noise),
        squashed(height, 0.04 * scale.size),
        nearness(height, 0.08 * scale.size),
        squashed(z - depth, 0.4 * scale.size),
    )
    put(signs, SURFACE.depth + 1, depth > 0, fits)
    slope = bend = count = spread(0.0)
    for across, down in ((step, 0.0), (0.0, step)):
        before, after = read_depth(maps, cue, u - across, v - down), read_depth(maps, cue, u + across, v + down)
        are_read = (before > 0) & (after > 0)
        before = _height(normal, point, u - across, v - down, before)
        after = _height(normal, point, u + across, v + down, after)
        slope += where(are_read, (after - before) * (after - before), 0.0)
        bend += where(are_read, after + before - 2 * height, 0.0)
        count += are_read
    is_parallel = 1 - squashed(np.sqrt(slope / count), 0.5 * step * z + scale.noise)
    shapes = spread(1.0), is_parallel, squashed(bend / count, 3 * scale.noise)
    put(signs, SURFACE.depth + 5, (depth > 0) & (count > 0), shapes)


@lean
def add_outline_depth(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, scale: Scale, signs: np.ndarray, depths: np.ndarray
) -> None:
    step = max(BESIDE_SIZES * scale.size / 3, scale.pixel) / seen[2, 3]
    u, v, z, out_x, out_y = outward(seen, model)
    normal = turned(seen, *vector_in(model, rows.INNER_NORMAL))
    for tap, steps in enumerate(DEPTH_STEPS):
        ray_x, ray_y = u + steps * step * out_x, v + steps * step * out_y
        depth = read_depth(maps, cue, ray_x, ray_y)
        height = _height(normal, (u * z, v * z, z), ray_x, ray_y, depth)
        gaps = squashed(depth - z, 0.25 * scale.size), squashed(height, 2 * scale.noise + 0.02 * scale.size)
        put(signs, OUTLINE.depth + 3 * tap, depth > 0, gaps)
        store(signs, OUTLINE.depth + 3 * tap + 2, depth == 0)
        store(depths, tap, depth)
    (inside, before, here), after, outside = vector_in(depths, 0), load(depths, 3), load(depths, 4)
    slant = (outside - inside) / 6
    groove = max(max(before + slant, here), after - slant) - (inside + outside) / 2
    # A groove, as between packed cartons; a step; and a bend.
    shapes = (
        squashed(groove, 2 * scale.noise),
        squashed(after - before - 2 * slant, 2 * scale.noise),
        squashed(outside - after - before + inside, 3 * scale.noise),
    )
    are_read = (inside > 0) & (before > 0) & (here > 0) & (after > 0) & (outside > 0)
    put(signs, OUTLINE.depth + 3 * len(DEPTH_STEPS), are_read, shapes)
