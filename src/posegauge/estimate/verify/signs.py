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
    Vector,
    compose,
    direction_in_image,
    dot,
    extent,
    placed,
    squashed,
    turned,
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
    plainness,
    read_colour,
    read_depth,
    read_usual_slope,
)
from posegauge.estimate.lanes import LANES, Lanes, load, spread, store, total, where
from posegauge.estimate.parts import tiles as rows
from posegauge.estimate.parts.aspects import BESIDE_SIZES, aspect_towards
from posegauge.estimate.parts.tiles import AspectTiles
from posegauge.geometry.poses import Indices, Poses


class SignGroups(NamedTuple):
    """Where each cue's signs begin, and how many there are in all."""

    depth: int
    brightness: int
    colour: int
    setting: int
    total: int


OUTLINE, SURFACE, WHOLE = SignGroups(7, 30, 44, 50, 59), SignGroups(4, 12, 16, 18, 21), SignGroups(6, 10, 12, 13, 15)

LEAST_SHOWN = 0.3
"""A viewpoint counts if it has this share of the outline in view."""

# Depth is read at these steps outwards from the outline, and an image at each step from -4 to 4.
_DEPTH_STEPS = np.array([-3, -1, 0, 1, 3, 7])
_IMAGE_STEPS, _IMAGE_STEP_SIZES = 9, 1 / 36
# The patterns beside the outline are read so many steps from it, and how busy the image is so many.
_PATTERN_STEPS, _FAR_STEPS = 3, 10
_CLIPPED = 0.98
# No part is truer to its mesh than this, in sizes, and no contrast counts below this share of white.
_LEAST_NOISE_SIZES, _LEAST_CONTRAST = 0.008, 0.002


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


class Paint(NamedTuple):
    """A surface's mean colour, and how far its samples are from that on average."""

    colour: Vector
    spread: float
    hue_spread: float


class Scale(NamedTuple):
    """In millimetres at the part's distance."""

    size: float
    pixel: float
    noise: float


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
    depths = np.zeros((len(_DEPTH_STEPS), LANES), np.float32)
    colours = np.zeros((3 * max(_IMAGE_STEPS + 2, tiles), LANES), np.float32)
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
            _add_surface_depth(maps, depth_cue, surfaces[tile], seen, scale, surface[tile])
        for tile in range(len(outline)):
            _add_outline_depth(maps, depth_cue, outlines[tile], seen, scale, outline[tile], scratch.depths)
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
            paint = _add_surface_picture(maps, cue, surfaces, seen, step_px, surface, scratch.colours)
            whole[WHOLE.brightness] = 1
            whole[WHOLE.brightness + 1] = squashed(paint.spread, 0.1 * (paint.colour[0] + 0.2))
            whole[WHOLE.colour] = squashed(paint.hue_spread, 0.04)
            for tile in range(len(outline)):
                _add_outline_picture(maps, cue, outlines[tile], seen, step_px, paint, outline[tile], scratch.colours)
            if depth_cue < 0:
                for tile in range(len(surface)):
                    _add_surface_setting(maps, cue, surfaces[tile], seen, step_px, paint, surface[tile])
                whole[WHOLE.setting] = paint.colour[0]
                whole[WHOLE.setting + 1] = squashed(maps.lenses[cue, 0] * BESIDE_SIZES * size / seen[2, 3], 4.0)
    return True


@lean
def _clear(tiles: np.ndarray) -> None:
    for tile in range(len(tiles)):
        for row in range(tiles.shape[1]):
            store(tiles[tile], row, 0.0)


@lean
def _put(signs: np.ndarray, first: int, is_known: Lanes, values: tuple[Lanes, ...]) -> None:
    for offset in range(len(values)):
        store(signs, first + offset, where(is_known, values[offset], 0.0))


@lean
def _nearness(value: Lanes, unit: Lanes) -> Lanes:
    """1 at zero, and one half at `unit`."""
    return unit * unit / (unit * unit + value * value)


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
def _outward(seen: np.ndarray, model: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """A sample's ray at depth 1, its depth, and the unit direction in the image that leads away from the part."""
    x, y, z = placed(seen, model)
    along_x, along_y = direction_in_image((x, y, z), turned(seen, *vector_in(model, rows.TANGENT)))
    return x / z, y / z, z, along_y, -along_x


@lean
def _height(normal: Vector, point: Vector, ray_x: Lanes, ray_y: Lanes, depth: Lanes) -> Lanes:
    """Of a reading, above the plane through a point."""
    return dot(normal, (ray_x * depth - point[0], ray_y * depth - point[1], depth - point[2]))


@lean
def _add_surface_depth(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, scale: Scale, signs: np.ndarray
) -> None:
    step = max(BESIDE_SIZES * scale.size / 2, 1.5 * scale.pixel) / seen[2, 3]
    point, normal = placed(seen, model), turned(seen, *vector_in(model, rows.NORMAL))
    u, v, z = point[0] / point[2], point[1] / point[2], point[2]
    depth = read_depth(maps, cue, u, v)
    height = _height(normal, point, u, v, depth)
    store(signs, SURFACE.depth, depth == 0)
    fits = (
        _nearness(height, 2.5 * scale.noise),
        squashed(height, 0.04 * scale.size),
        _nearness(height, 0.08 * scale.size),
        squashed(z - depth, 0.4 * scale.size),
    )
    _put(signs, SURFACE.depth + 1, depth > 0, fits)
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
    _put(signs, SURFACE.depth + 5, (depth > 0) & (count > 0), shapes)


@lean
def _add_outline_depth(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, scale: Scale, signs: np.ndarray, depths: np.ndarray
) -> None:
    step = max(BESIDE_SIZES * scale.size / 3, scale.pixel) / seen[2, 3]
    u, v, z, out_x, out_y = _outward(seen, model)
    normal = turned(seen, *vector_in(model, rows.INNER_NORMAL))
    for tap, steps in enumerate(_DEPTH_STEPS):
        ray_x, ray_y = u + steps * step * out_x, v + steps * step * out_y
        depth = read_depth(maps, cue, ray_x, ray_y)
        height = _height(normal, (u * z, v * z, z), ray_x, ray_y, depth)
        gaps = squashed(depth - z, 0.25 * scale.size), squashed(height, 2 * scale.noise + 0.02 * scale.size)
        _put(signs, OUTLINE.depth + 3 * tap, depth > 0, gaps)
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
    _put(signs, OUTLINE.depth + 3 * len(_DEPTH_STEPS), are_read, shapes)


@lean
def _add_matches(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, width_px: float, signs: np.ndarray, first: int
) -> None:
    """The odds of a detected edge near each sample, and of one a little farther off. The best cue counts."""
    u, v, z, out_x, out_y = _outward(seen, model)
    odds, offset = match_edge(maps, cue, (u, v), (-out_y, out_x), 2 * width_px, z > 0)
    store(signs, first, max(load(signs, first), where(odds > 0, squashed(odds, 3.0), 0.0)))
    store(signs, first + 1, max(load(signs, first + 1), where(odds > 0, _nearness(offset, width_px), 0.0)))


@lean
def _gaps(one: Vector, other: Vector) -> tuple[Lanes, Lanes]:
    """Between two colours, in brightness and in hue."""
    return abs(one[0] - other[0]), extent(one[1] - other[1], one[2] - other[2])


@lean
def _keep(colours: np.ndarray, place: int, colour: Vector) -> None:
    for channel in range(3):
        store(colours, 3 * place + channel, colour[channel])


@lean
def _kept(colours: np.ndarray, place: int) -> Vector:
    return vector_in(colours, 3 * place)


@lean
def _add_surface_picture(
    maps: Maps, cue: int, surfaces: np.ndarray, seen: np.ndarray, step_px: float, signs: np.ndarray, colours: np.ndarray
) -> Paint:
    first = SURFACE.brightness
    counts = brightnesses = reds = yellows = spread(0.0)
    for tile in range(len(signs)):
        x, y, z = placed(seen, surfaces[tile])
        x, y = pixel_of(maps, cue, x / z, y / z)
        left, right, upper, lower = x - step_px, x + step_px, y - step_px, y + step_px
        is_shown = is_within(maps, cue, left, upper, 1) & is_within(maps, cue, right, lower, 1)
        own = read_colour(maps, cue, left, upper)
        across, hue_across = _gaps(read_colour(maps, cue, right, upper), own)
        down, hue_down = _gaps(read_colour(maps, cue, left, lower), own)
        slope, unit = extent(across, down), 2 * (read_usual_slope(maps, cue, left, upper) + _LEAST_CONTRAST)
        _put(signs[tile], first, is_shown, (spread(1.0), squashed(slope, unit), squashed(slope, 0.08 * (own[0] + 0.2))))
        _put(signs[tile], SURFACE.colour, is_shown, (squashed(max(hue_across, hue_down), 0.03),))
        _keep(colours, tile, own)
        counts, brightnesses = counts + is_shown, brightnesses + is_shown * own[0]
        reds, yellows = reds + is_shown * own[1], yellows + is_shown * own[2]
    count = max(total(counts), 1)
    usual = total(brightnesses) / count, total(reds) / count, total(yellows) / count
    gaps = hue_gaps = spread(0.0)
    for tile in range(len(signs)):
        is_shown, (gap, hue_gap) = load(signs[tile], first) > 0, _gaps(_kept(colours, tile), usual)
        gaps, hue_gaps = gaps + is_shown * gap, hue_gaps + is_shown * hue_gap
        _put(signs[tile], first + 3, is_shown, (squashed(gap, 0.15 * (usual[0] + 0.2)),))
        _put(signs[tile], SURFACE.colour + 1, is_shown, (squashed(hue_gap, 0.06),))
    return Paint(usual, total(gaps) / count, total(hue_gaps) / count)


@lean
def _add_outline_picture(
    maps: Maps,
    cue: int,
    model: np.ndarray,
    seen: np.ndarray,
    step_px: float,
    paint: Paint,
    signs: np.ndarray,
    line: np.ndarray,
) -> None:
    middle = _IMAGE_STEPS // 2
    u, v, z, out_x, out_y = _outward(seen, model)
    (x, y), right, down, is_shown = pixel_of(maps, cue, u, v), step_px * out_x, step_px * out_y, z > 0
    for tap in range(_IMAGE_STEPS + 2):
        # The last two taps lie along the outline.
        across, along = (tap - middle, 0) if tap < _IMAGE_STEPS else (0, 2 * (tap - _IMAGE_STEPS) - 1)
        column, row = x + across * right - along * down, y + across * down + along * right
        is_shown &= is_within(maps, cue, column, row, 1)
        _keep(line, tap, read_colour(maps, cue, column, row))
    unit = 2 * (read_usual_slope(maps, cue, x, y) + _LEAST_CONTRAST)
    on, hue_on = _gaps(_kept(line, middle - 1), _kept(line, middle + 1))
    along, hue_along = _gaps(_kept(line, _IMAGE_STEPS), _kept(line, _IMAGE_STEPS + 1))
    near, hue_near = _steepest(line, middle - 1, middle + 1)
    inner, hue_inner = _steepest(line, middle - 3, middle - 2)
    outer, hue_outer = _steepest(line, middle + 2, middle + 3)
    groove = spread(0.0)
    for tap in range(middle - 1, middle + 2):
        groove = max(groove, min(_kept(line, tap - 2)[0], _kept(line, tap + 2)[0]) - _kept(line, tap)[0])
    inside, outside = _kept(line, 1), _kept(line, _IMAGE_STEPS - 2)
    between, inside_gaps, outside_gaps = (
        _gaps(inside, outside),
        _gaps(inside, paint.colour),
        _gaps(outside, paint.colour),
    )
    shade_unit, hue_unit = 2 * paint.spread + 0.02, 2 * paint.hue_spread + 0.02
    shades = (
        spread(1.0),
        squashed(on, unit),
        squashed(near, unit),
        squashed(inner, unit),
        squashed(outer, unit),
        squashed(along, unit),
        squashed(max(on, near), 0.08 * (_kept(line, middle)[0] + 0.2)),
        squashed(max(on, near), 3 * along + _LEAST_CONTRAST),
        squashed(groove, unit / 2),
        squashed(between[0], shade_unit),
        squashed(inside_gaps[0], shade_unit),
        squashed(outside_gaps[0], shade_unit),
    )
    hues = (
        squashed(max(hue_on, hue_near), 0.03),
        squashed(max(hue_inner, hue_outer), 0.03),
        squashed(hue_along, 0.03),
        squashed(between[1], hue_unit),
        squashed(inside_gaps[1], hue_unit),
        squashed(outside_gaps[1], hue_unit),
    )
    _put(signs, OUTLINE.brightness, is_shown, shades)
    _put(signs, OUTLINE.colour, is_shown, hues)
    if maps.depth_of[cue] < 0:
        _put(signs, OUTLINE.setting, is_shown, _outline_setting(maps, cue, (x, y), (right, down), unit, line))


@lean
def _outline_setting(
    maps: Maps, cue: int, pixel: tuple[Lanes, Lanes], step: tuple[Lanes, Lanes], unit: Lanes, line: np.ndarray
) -> tuple[Lanes, ...]:
    """Which side is brighter, which is busier, and whether patterns outside end at the outline."""
    (x, y), (right, down), middle = pixel, step, _IMAGE_STEPS // 2
    inside, outside = _kept(line, 0)[0] + _kept(line, 1)[0], _kept(line, middle + 3)[0] + _kept(line, middle + 4)[0]
    here, before, after = _kept(line, middle)[0], _kept(line, middle - 2)[0], _kept(line, middle + 2)[0]
    inner_pattern = _slope_along(maps, cue, x - _PATTERN_STEPS * right, y - _PATTERN_STEPS * down, right, down)
    outer_pattern = _slope_along(maps, cue, x + _PATTERN_STEPS * right, y + _PATTERN_STEPS * down, right, down)
    within = read_usual_slope(maps, cue, x - _FAR_STEPS * right, y - _FAR_STEPS * down)
    beyond = read_usual_slope(maps, cue, x + _FAR_STEPS * right, y + _FAR_STEPS * down)
    return (
        squashed(_kept(line, middle - 1)[0] - _kept(line, middle + 1)[0], unit),
        squashed(inside - outside, 4 * unit),
        squashed(abs(after - here) - abs(here - before), unit),
        squashed(before + after - 2 * here, unit),
        squashed(inner_pattern, unit),
        squashed(outer_pattern, unit),
        (beyond - within) / (beyond + within + _LEAST_CONTRAST),
        squashed(unit, 0.03),
        1.0 * (min(before, after) > _CLIPPED),
    )


@lean
def _slope_along(maps: Maps, cue: int, x: Lanes, y: Lanes, right: Lanes, down: Lanes) -> Lanes:
    return abs(read_colour(maps, cue, x - down, y + right)[0] - read_colour(maps, cue, x + down, y - right)[0])


@lean
def _add_surface_setting(
    maps: Maps, cue: int, model: np.ndarray, seen: np.ndarray, step_px: float, paint: Paint, signs: np.ndarray
) -> None:
    """A round, shiny face is streaked along its axis, whereas a background's pattern runs any way."""
    point = placed(seen, model)
    x, y = pixel_of(maps, cue, point[0] / point[2], point[1] / point[2])
    right, down = direction_in_image(point, turned(seen, *vector_in(model, rows.NORMAL)))
    right, down, unit = step_px * right, step_px * down, 2 * (read_usual_slope(maps, cue, x, y) + _LEAST_CONTRAST)
    values = (
        squashed(_slope_along(maps, cue, x, y, right, down), unit),
        squashed(read_colour(maps, cue, x, y)[0] - paint.colour[0], 2 * paint.spread + 0.02),
        squashed(plainness(maps, cue, point[0] / point[2], point[1] / point[2]) - 1, 1.0),
    )
    _put(signs, SURFACE.setting, load(signs, SURFACE.brightness) > 0, values)


@lean
def _steepest(line: np.ndarray, one: int, other: int) -> tuple[Lanes, Lanes]:
    """The larger of the slopes at two taps."""
    first = _gaps(_kept(line, one - 1), _kept(line, one + 1))
    second = _gaps(_kept(line, other - 1), _kept(line, other + 1))
    return max(first[0], second[0]), max(first[1], second[1])
