"""What one viewpoint shows at each sample of a pose, as numbers in -1..1 that mean the same for every sensor and part.

Lengths are in the part's size or in the depth's measured noise, and contrasts are relative to the surroundings.
The signs of a sample are the model's, then the depth's, the brightness's and the colour's. Those of the setting, which
is how the part stands out from what is around it, make up for a lack of depth. An absent cue leaves zeros. Any change
to them needs new weights: see benchmarks/verifier.
"""

from typing import NamedTuple

import numpy as np

from posegauge.compiled import bare, inlined, lean
from posegauge.estimate.arithmetic import (
    compose,
    dot,
    placed,
    squashed,
    turned_back,
    vector_in,
)
from posegauge.estimate.cues.maps import (
    DEPTH_EDGES,
    IMAGE_EDGES,
    Maps,
    is_within,
    match_edge,
    pixel_of,
)
from posegauge.estimate.lanes import LANES, load, spread, store, total, where
from posegauge.estimate.parts import tiles as rows
from posegauge.estimate.parts.aspects import BESIDE_SIZES, aspect_towards
from posegauge.estimate.parts.tiles import AspectTiles
from posegauge.estimate.verify.depth_signs import DEPTH_STEPS, Scale, add_outline_depth, add_surface_depth
from posegauge.estimate.verify.picture_signs import (
    IMAGE_STEPS,
    add_outline_picture,
    add_surface_picture,
    add_surface_setting,
)
from posegauge.estimate.verify.samples import OUTLINE, SURFACE, WHOLE, nearness, outward
from posegauge.geometry.poses import Indices, Poses

LEAST_SHOWN = 0.3
"""A viewpoint counts if it has this share of the outline in view."""

_IMAGE_STEP_SIZES = 1 / 36
# No part is truer to its mesh than this.
_LEAST_NOISE_SIZES = 0.008


class Signs(NamedTuple):
    """Of one pose. The first two are tiles with a row for each sign, and `sides` are those of `Aspects`."""

    outline: np.ndarray
    surface: np.ndarray
    whole: np.ndarray
    sides: np.ndarray


class Scratch(NamedTuple):
    seen: np.ndarray
    depths: np.ndarray
    colours: np.ndarray
    """Three rows for each tap across the outline, or for each tile of the surface."""


@inlined
def room_for_signs(samples: int) -> tuple[Signs, Scratch]:
    """The surface has about half as many samples as the outline."""
    tiles = samples // LANES
    signs = Signs(
        np.zeros((tiles, OUTLINE.total, LANES), np.float32),
        np.zeros(((tiles + 1) // 2, SURFACE.total, LANES), np.float32),
        np.zeros(WHOLE.total, np.float32),
        np.zeros((tiles, LANES), np.float32),
    )
    depths = np.zeros((len(DEPTH_STEPS), LANES), np.float32)
    colours = np.zeros((3 * max(IMAGE_STEPS + 2, tiles), LANES), np.float32)
    return signs, Scratch(np.zeros((3, 4), np.float32), depths, colours)


@bare
def read_signs(
    maps: Maps, cues: Indices, aspects: AspectTiles, size: float, pose: Poses, signs: Signs, scratch: Scratch
) -> bool:
    """For a pose of the part's centre, from the `cues` of one place. Returns False if too little is in view."""
    (outline, surface, whole, sides), seen = signs, scratch.seen
    compose(maps.camera_from_first[cues[0]], pose, seen)
    if not seen[2, 3] > size:
        return False
    aspect = aspect_towards(*turned_back(seen, -seen[0, 3], -seen[1, 3], -seen[2, 3]))
    outlines, surfaces = aspects.outlines[aspect, : len(outline)], aspects.surfaces[aspect, : len(surface)]
    _clear(outline)
    _clear(surface)
    if _add_model(maps, cues[0], outlines, surfaces, seen, signs) < LEAST_SHOWN:
        return False
    for tile in range(len(outline)):
        store(sides, tile, load(outlines[tile], rows.SIDE))
    whole[:] = 0
    whole[0] = squashed(aspects.shapes[aspect, 0], 0.7)
    whole[1] = aspects.shapes[aspect, 1]
    whole[2] = squashed(aspects.shapes[aspect, 2], 1.0)
    whole[3] = squashed(aspects.shapes[aspect, 3], 0.1)
    whole[4] = aspects.richness[aspect]
    whole[5] = squashed(seen[2, 3] / maps.lenses[cues[0], 0], 0.04 * size)
    depth_cue = maps.depth_of[cues[0]]
    if depth_cue >= 0:
        compose(maps.camera_from_first[depth_cue], pose, seen)
        pixel = seen[2, 3] / maps.lenses[depth_cue, 0]
        noise_px, blur_px = maps.qualities[depth_cue, 0], maps.qualities[depth_cue, 1]
        scale = Scale(size, pixel, max(noise_px * pixel, _LEAST_NOISE_SIZES * size))
        whole[WHOLE.depth] = 1
        whole[WHOLE.depth + 1] = squashed(scale.noise, 0.03 * size)
        whole[WHOLE.depth + 2] = squashed(blur_px * pixel, 0.06 * size)
        whole[WHOLE.depth + 3] = squashed(pixel, 0.04 * size)
        for tile in range(len(surface)):
            add_surface_depth(maps, depth_cue, surfaces[tile], seen, scale, surface[tile])
        for tile in range(len(outline)):
            add_outline_depth(maps, depth_cue, outlines[tile], seen, scale, outline[tile], scratch.depths)
    for cue in cues:
        if maps.kinds[cue] != DEPTH_EDGES and maps.kinds[cue] != IMAGE_EDGES:
            continue
        compose(maps.camera_from_first[cue], pose, seen)
        step_px = max(1.0, _IMAGE_STEP_SIZES * size * maps.lenses[cue, 0] / seen[2, 3])
        is_picture = maps.kinds[cue] == IMAGE_EDGES
        width_px, first = (step_px, OUTLINE.colour - 2) if is_picture else (1.5 * step_px, OUTLINE.brightness - 2)
        for tile in range(len(outline)):
            _add_matches(maps, cue, outlines[tile], seen, width_px, outline[tile], first)
        if is_picture and not whole[WHOLE.brightness]:
            paint = add_surface_picture(maps, cue, surfaces, seen, step_px, surface, scratch.colours)
            whole[WHOLE.brightness] = 1
            whole[WHOLE.brightness + 1] = squashed(paint.spread, 0.1 * (paint.colour[0] + 0.2))
            whole[WHOLE.colour] = squashed(paint.hue_spread, 0.04)
            for tile in range(len(outline)):
                add_outline_picture(maps, cue, outlines[tile], seen, step_px, paint, outline[tile], scratch.colours)
            if depth_cue < 0:
                for tile in range(len(surface)):
                    add_surface_setting(maps, cue, surfaces[tile], seen, step_px, paint, surface[tile])
                whole[WHOLE.setting] = paint.colour[0]
                whole[WHOLE.setting + 1] = squashed(maps.lenses[cue, 0] * BESIDE_SIZES * size / seen[2, 3], 4.0)
    return True


@lean
def _clear(tiles: np.ndarray) -> None:
    for tile in range(len(tiles)):
        for row in range(tiles.shape[1]):
            store(tiles[tile], row, 0.0)


@lean
def _add_model(
    maps: Maps, cue: int, outlines: np.ndarray, surfaces: np.ndarray, seen: np.ndarray, signs: Signs
) -> float:
    """What the part should look like. Returns the share of its outline that is in view."""
    distance = np.sqrt(seen[0, 3] ** 2 + seen[1, 3] ** 2 + seen[2, 3] ** 2)
    eye = turned_back(seen, -seen[0, 3] / distance, -seen[1, 3] / distance, -seen[2, 3] / distance)
    shown = spread(0.0)
    for tile in range(len(outlines)):
        model, own = outlines[tile], signs.outline[tile]
        x, y, z = placed(seen, model)
        column, line = pixel_of(maps, cue, x / z, y / z)
        is_shown, side = (z > 0) & is_within(maps, cue, column, line, 0), load(model, rows.SIDE)
        shown += is_shown
        store(own, 0, load(model, rows.IS_OCCLUDING))
        store(own, 1, dot(vector_in(model, rows.INNER_NORMAL), eye))
        store(own, 2, squashed(load(model, rows.INNER_DROP), BESIDE_SIZES))
        store(own, 3, squashed(load(model, rows.OUTER_DROP), BESIDE_SIZES))
        store(own, 4, load(model, rows.IS_ROUND))
        store(own, 5, ~is_shown)
        store(own, 6, (side == 2) | (side == 3))
    for tile in range(len(surfaces)):
        model, own = surfaces[tile], signs.surface[tile]
        store(own, 0, dot(vector_in(model, rows.NORMAL), eye))
        store(own, 1, squashed(load(model, rows.CLEARANCE), 0.12))
        store(own, 2, squashed(load(model, rows.HEIGHT), 0.1))
        store(own, 3, squashed(load(model, rows.TILT), 0.5))
    return total(shown) / (len(outlines) * LANES)


@lean
def _add_matches(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, width_px: float, signs: np.ndarray, first: int
) -> None:
    """The odds of a detected edge near each sample, and of one a little farther off. The best cue counts."""
    u, v, z, out_x, out_y = outward(seen, model)
    odds, offset = match_edge(maps, cue, (u, v), (-out_y, out_x), 2 * width_px, z > 0)
    store(signs, first, max(load(signs, first), where(odds > 0, squashed(odds, 3.0), 0.0)))
    store(signs, first + 1, max(load(signs, first + 1), where(odds > 0, nearness(offset, width_px), 0.0)))
