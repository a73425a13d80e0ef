"""The signs that a photograph gives."""

from typing import NamedTuple

import numpy as np

from posegauge.compiled import lean
from posegauge.estimate.arithmetic import (
    Vector,
    direction_in_image,
    extent,
    placed,
    squashed,
    turned,
    vector_in,
)
from posegauge.estimate.cues.maps import (
    Maps,
    is_within,
    pixel_of,
    plainness,
    read_colour,
    read_usual_slope,
)
from posegauge.estimate.lanes import Lanes, load, spread, store, total
from posegauge.estimate.parts import tiles as rows
from posegauge.estimate.verify.samples import OUTLINE, SURFACE, outward, put

# It is read at each step from -4 to 4 across the outline.
IMAGE_STEPS = 9
# The patterns beside the outline are read so many steps from it, and how busy the image is so many.
_PATTERN_STEPS, _FAR_STEPS = 3, 10
# No contrast counts below the first share of white, and above the second a pixel is clipped.
_LEAST_CONTRAST, _CLIPPED = 0.002, 0.98


class Paint(NamedTuple):
    """A surface's mean colour, and how far its samples are from that on average."""

    colour: Vector
    spread: float
    hue_spread: float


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
def add_surface_picture(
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
        put(signs[tile], first, is_shown, (spread(1.0), squashed(slope, unit), squashed(slope, 0.08 * (own[0] + 0.2))))
        put(signs[tile], SURFACE.colour, is_shown, (squashed(max(hue_across, hue_down), 0.03),))
        _keep(colours, tile, own)
        counts, brightnesses = counts + is_shown, brightnesses + is_shown * own[0]
        reds, yellows = reds + is_shown * own[1], yellows + is_shown * own[2]
    count = max(total(counts), 1)
    usual = total(brightnesses) / count, total(reds) / count, total(yellows) / count
    gaps = hue_gaps = spread(0.0)
    for tile in range(len(signs)):
        is_shown, (gap, hue_gap) = load(signs[tile], first) > 0, _gaps(_kept(colours, tile), usual)
        gaps, hue_gaps = gaps + is_shown * gap, hue_gaps + is_shown * hue_gap
        put(signs[tile], first + 3, is_shown, (squashed(gap, 0.15 * (usual[0] + 0.2)),))
        put(signs[tile], SURFACE.colour + 1, is_shown, (squashed(hue_gap, 0.06),))
    return Paint(usual, total(gaps) / count, total(hue_gaps) / count)


@lean
def add_outline_picture(
    maps: Maps,
    cue: int,
    model: np.ndarray,
    seen: np.ndarray,
    step_px: float,
    paint: Paint,
    signs: np.ndarray,
    line: np.ndarray,
) -> None:
    middle = IMAGE_STEPS // 2
    u, v, z, out_x, out_y = outward(seen, model)
    (x, y), right, down, is_shown = pixel_of(maps, cue, u, v), step_px * out_x, step_px * out_y, z > 0
    for tap in range(IMAGE_STEPS + 2):
        # The last two taps lie along the outline.
        across, along = (tap - middle, 0) if tap < IMAGE_STEPS else (0, 2 * (tap - IMAGE_STEPS) - 1)
        column, row = x + across * right - along * down, y + across * down + along * right
        is_shown &= is_within(maps, cue, column, row, 1)
        _keep(line, tap, read_colour(maps, cue, column, row))
    unit = 2 * (read_usual_slope(maps, cue, x, y) + _LEAST_CONTRAST)
    on, hue_on = _gaps(_kept(line, middle - 1), _kept(line, middle + 1))
    along, hue_along = _gaps(_kept(line, IMAGE_STEPS), _kept(line, IMAGE_STEPS + 1))
    near, hue_near = _steepest(line, middle - 1, middle + 1)
    inner, hue_inner = _steepest(line, middle - 3, middle - 2)
    outer, hue_outer = _steepest(line, middle + 2, middle + 3)
    groove = spread(0.0)
    for tap in range(middle - 1, middle + 2):
        groove = max(groove, min(_kept(line, tap - 2)[0], _kept(line, tap + 2)[0]) - _kept(line, tap)[0])
    inside, outside = _kept(line, 1), _kept(line, IMAGE_STEPS - 2)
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
    if maps.depth_of[cue] >= 0:
        # Where both sides are clipped the picture says nothing, and the depth decides.
        is_shown &= min(min(inside[0], outside[0]), _kept(line, middle)[0]) < _CLIPPED
    put(signs, OUTLINE.brightness, is_shown, shades)
    put(signs, OUTLINE.colour, is_shown, hues)
    if maps.depth_of[cue] < 0:
        put(signs, OUTLINE.setting, is_shown, _outline_setting(maps, cue, (x, y), (right, down), unit, line))


@lean
def _outline_setting(
    maps: Maps, cue: int, pixel: tuple[Lanes, Lanes], step: tuple[Lanes, Lanes], unit: Lanes, line: np.ndarray
) -> tuple[Lanes, ...]:
    """Which side is brighter, which is busier, and whether patterns outside end at the outline."""
    (x, y), (right, down), middle = pixel, step, IMAGE_STEPS // 2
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
def add_surface_setting(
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
    put(signs, SURFACE.setting, load(signs, SURFACE.brightness) > 0, values)


@lean
def _steepest(line: np.ndarray, one: int, other: int) -> tuple[Lanes, Lanes]:
    """The larger of the slopes at two taps."""
    first = _gaps(_kept(line, one - 1), _kept(line, one + 1))
    second = _gaps(_kept(line, other - 1), _kept(line, other + 1))
    return max(first[0], second[0]), max(first[1], second[1])
