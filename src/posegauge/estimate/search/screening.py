"""Thousands of rough poses, each fitted and scored against every cue in a fraction of a millisecond.

Poses here are those of the part's centre. A score is the log odds of the part against chance, summed over the cues.
"""

from typing import NamedTuple

import numpy as np

from posegauge.compiled import bare, inlined, kernel, lean
from posegauge.estimate.arithmetic import (
    Vector,
    bell,
    compose,
    direction_in_image,
    dot,
    placed,
    solve_in_place,
    turned,
    turned_back,
    vector_in,
)
from posegauge.estimate.cues.maps import DEPTH_EDGES, SURFACE, Maps, match_edge, plainness, read_depth
from posegauge.estimate.lanes import LANES, Lanes, any_lane, lane_numbers, load, product, spread, store, total, where
from posegauge.estimate.options import FIT
from posegauge.estimate.parts.aspects import PLAINS, aspect_towards
from posegauge.estimate.parts.tiles import IS_OCCLUDING, NORMAL, TANGENT, AspectTiles
from posegauge.geometry.poses import Floats, Mask, Poses

# The upper half of six normal equations with their right side.
_SUMS = 27
# A highlight has no edge across it for this far.
_CROSSING_PX = 4.0
# The weight that keeps a pose on its plane, per square millimetre. No evidence comes near it.
_STIFFNESS = 1e4

POSES_A_PIECE = 64


class Leash(NamedTuple):
    """A pose is within about `search_mm` of `start`. If `up` is not zero, it only slides and spins on such a plane."""

    start: Poses = np.eye(4)
    search_mm: float = np.inf
    up: Floats = np.zeros(3)


FREE = Leash()


@kernel
def place_along_rays(maps: Maps, aspects: AspectTiles, radius: float, poses: Poses, spans: Floats, cue: int) -> Poses:
    """Each pose moved along the ray of the cue that found it, to where depth or the other views agree best.

    `spans` hold the nearest and the farthest distance to try.
    """
    moved, width = poses.copy(), 0.08 * radius
    seen, no_sums = np.empty((3, 4), np.float32), np.zeros((0, LANES), np.float32)
    for row in range(len(poses)):
        eye, pose = _eye(maps.camera_from_first[cue]), poses[row].copy()
        ray = poses[row, :3, 3] - eye
        distance, best = float(np.sqrt(ray @ ray)), -np.inf
        near, far = spans[row, 0] - distance, spans[row, 1] - distance
        baselines = np.array([np.sqrt(np.sum((_eye(each) - eye) ** 2)) for each in maps.camera_from_first])
        for is_surface in (True, False):
            used = (maps.kinds == SURFACE) if is_surface else (maps.kinds != SURFACE) & (baselines > 0.01 * distance)
            step = 2 * width * (1 if is_surface else distance / max(baselines.max(), 1e-9))
            top, shift = -np.inf, 0.0
            for tried in np.arange(near, far, min(step, (far - near) / 2)) if used.any() else np.zeros(0):
                pose[:3, 3] = poses[row, :3, 3] + tried / distance * ray
                score = _weigh(maps, aspects, radius, pose, width, 16, used, seen, no_sums)
                if score > top:
                    top, shift = score, tried
            pose[:3, 3] = poses[row, :3, 3] + shift / distance * ray
            has_rival = (maps.kinds == SURFACE).any()
            score = _weigh(maps, aspects, radius, pose, width, 32, maps.kinds >= 0, seen, no_sums) if has_rival else top
            if used.any() and score > best:
                best, moved[row] = score, pose
    return moved


@kernel
def fit_poses(
    maps: Maps,
    cues: Mask,
    aspects: AspectTiles,
    radius: float,
    poses: Poses,
    widths: Floats,
    samples: int,
    leash: Leash,
) -> Poses:
    """A Gauss-Newton step at each width, in radii."""
    fitted, normal, home = poses.copy(), np.zeros((6, 7)), np.zeros(6)
    seen, sums = np.empty((3, 4), np.float32), np.zeros((_SUMS, LANES), np.float32)
    for pose in fitted:
        for width in widths:
            _weigh(maps, aspects, radius, pose, width * radius, samples, cues, seen, sums)
            _take_sums(sums, normal)
            _step_home(pose, leash.start, radius, home)
            for axis in range(6):
                normal[axis, axis] += 1 / (FIT.longest_step_radii * radius) ** 2 + FIT.overcount / leash.search_mm**2
                normal[axis, 6] += FIT.overcount / leash.search_mm**2 * home[axis]
            _hold_on_plane(normal, turned_back(pose, leash.up[0], leash.up[1], leash.up[2]))
            solve_in_place(normal)
            _move(pose, normal[:, 6], FIT.step_gain, radius)
    return fitted


@kernel
def score_poses(
    maps: Maps,
    aspects: AspectTiles,
    radius: float,
    poses: Poses,
    width: float,
    samples: int,
    leash: Leash,
) -> Floats:
    """It tells neighbouring poses of one instance apart, but not the right instances from the wrong."""
    scores, home = np.zeros(len(poses)), np.zeros(6)
    seen, no_sums = np.empty((3, 4), np.float32), np.zeros((0, LANES), np.float32)
    cues = maps.kinds >= 0
    for row, pose in enumerate(poses):
        _step_home(pose, leash.start, radius, home)
        scores[row] = _weigh(maps, aspects, radius, pose, width * radius, samples, cues, seen, no_sums)
        scores[row] -= FIT.stray_cost * np.sum((home / leash.search_mm) ** 2)
    return scores


@lean
def _hold_on_plane(normal: Floats, up: Vector) -> None:
    for first in range(3):
        normal[3 + first, 3 + first] += _STIFFNESS * dot(up, up)
        for second in range(first, 3):
            normal[first, second] += _STIFFNESS * up[first] * up[second]
            normal[3 + first, 3 + second] -= _STIFFNESS * up[first] * up[second]


@lean
def _step_home(pose: Poses, start: Poses, radius: float, step: Floats) -> None:
    """To first order in the turn."""
    for axis in range(3):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        shift = turn = 0.0
        for row in range(3):
            shift += pose[row, axis] * (start[row, 3] - pose[row, 3])
            turn += pose[row, second] * start[row, first] - pose[row, first] * start[row, second]
        step[axis], step[3 + axis] = shift, radius / 2 * turn


@lean
def _move(pose: Poses, step: Floats, gain: float, radius: float) -> None:
    """The step is in the part's frame, and turns by Cayley's formula."""
    shift = turned(pose, gain * step[0], gain * step[1], gain * step[2])
    half = gain / (2 * radius)
    x, y, z = half * step[3], half * step[4], half * step[5]
    share = 2 / (1 + x * x + y * y + z * z)
    for row in range(3):
        a, b, c = pose[row, 0], pose[row, 1], pose[row, 2]
        u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
        pose[row, 0] += share * (u + v * z - w * y)
        pose[row, 1] += share * (v + w * x - u * z)
        pose[row, 2] += share * (w + u * y - v * x)
        pose[row, 3] += shift[row]


@inlined
def _eye(pose: Poses) -> Floats:
    return -(pose[0, :3] * pose[0, 3] + pose[1, :3] * pose[1, 3] + pose[2, :3] * pose[2, 3])


@lean
def _add_residuals(
    sums: np.ndarray, tile: np.ndarray, gradient: Vector, radius: float, miss: Lanes, weight: Lanes
) -> None:
    """Each lane keeps its own sums."""
    (x, y, z), (a, b, c), scale = vector_in(tile, 0), gradient, 1 / radius
    row = a, b, c, (y * c - z * b) * scale, (z * a - x * c) * scale, (x * b - y * a) * scale, miss
    at = 0
    for first in range(6):
        weighted = weight * row[first]
        for second in range(first, 7):
            store(sums, at, load(sums, at) + weighted * row[second])
            at += 1


@lean
def _take_sums(sums: np.ndarray, normal: Floats) -> None:
    at = 0
    for first in range(6):
        for second in range(first, 7):
            normal[first, second] = total(load(sums, at))
            store(sums, at, 0.0)
            at += 1


@bare
def _weigh(
    maps: Maps,
    aspects: AspectTiles,
    radius: float,
    pose: Poses,
    width_mm: float,
    samples: int,
    used: Mask,
    seen: np.ndarray,
    sums: np.ndarray,
) -> float:
    """The pose's score, if `sums` is empty; else its normal equations are added to those. `seen` is scratch space."""
    score, tiles = 0.0, samples // LANES
    for cue in range(len(used)):
        if not used[cue]:
            continue
        compose(maps.camera_from_first[cue], pose, seen)
        if not seen[2, 3] > radius:
            continue
        aspect = aspect_towards(*turned_back(seen, -seen[0, 3], -seen[1, 3], -seen[2, 3]))
        if maps.kinds[cue] == SURFACE:
            odds = _weigh_surface(maps, cue, aspects.surfaces[aspect, :tiles], seen, radius, width_mm, sums)
        else:
            odds = _weigh_outline(maps, cue, aspects.outlines[aspect, :tiles], seen, radius, width_mm, sums)
            if not len(sums):
                count = min(samples // 2, PLAINS)
                odds += FIT.plain_weight * samples * _weigh_plains(maps, cue, aspects.plains[aspect], count, seen)
        richness = aspects.richness[aspect]
        score += odds / samples * np.sqrt(richness) - FIT.poor_aspect_cost * (1 - richness)
    return score


@lean
def _weigh_surface(
    maps: Maps, cue: int, tiles: np.ndarray, seen: np.ndarray, radius: float, width_mm: float, sums: np.ndarray
) -> float:
    least_px = max(FIT.least_surface_px, FIT.surface_noises * maps.qualities[cue, 0])
    width = max(least_px * seen[2, 3] / maps.lenses[cue, 0], width_mm)
    on = off = a = b = c = spread(0.0)
    for at in range(len(tiles)):
        tile = tiles[at]
        point, facing = placed(seen, tile), vector_in(tile, NORMAL)
        x, y, z = point
        slant, depth = dot(turned(seen, *facing), point) / z, read_depth(maps, cue, x / z, y / z)
        is_read = (slant < -0.1) & (depth > 0)
        miss = where(is_read, (depth - z) * slant, 0.0)
        near = where(is_read, bell(miss, width), 0.0)
        if len(sums):
            _add_residuals(sums, tile, facing, radius, miss, near * (1 / width**2))
        else:
            on += near
            off += is_read * (1 - near) * (1 - near) * where(miss > 0, FIT.in_front_odds, FIT.behind_odds)
            a, b, c = a + facing[0], b + facing[1], c + facing[2]
    if len(sums):
        return 0.0
    # Any floor agrees with a flat face.
    flatness = np.sqrt(total(a) ** 2 + total(b) ** 2 + total(c) ** 2) / (len(tiles) * LANES)
    return total(on) * (FIT.on_surface_odds + FIT.on_curved_odds * min(1 - flatness, 0.3)) + total(off)


@lean
def _weigh_outline(
    maps: Maps, cue: int, tiles: np.ndarray, seen: np.ndarray, radius: float, width_mm: float, sums: np.ndarray
) -> float:
    odds, pixel_mm, surface = 0.0, seen[2, 3] / maps.lenses[cue, 0], maps.depth_of[cue]
    width, is_of_depth = max(width_mm, FIT.least_edge_px * pixel_mm), maps.kinds[cue] == DEPTH_EDGES
    for at in range(len(tiles)):
        tile = tiles[at]
        counts, point = (load(tile, IS_OCCLUDING) > 0) | (not is_of_depth), placed(seen, tile)
        x, y, z = point
        depth = read_depth(maps, surface, x / z, y / z) if surface >= 0 else spread(-1.0)
        is_hidden = (depth > 0) & (depth < z - (3 * width + 6 * pixel_mm))
        along_x, along_y = direction_in_image(point, turned(seen, *vector_in(tile, TANGENT)))
        is_asked = counts & ~is_hidden
        ratio, offset = match_edge(maps, cue, (x / z, y / z), (along_x, along_y), width / pixel_mm, is_asked)
        shown = where((depth == 0) & is_of_depth, FIT.shown_share / 2, FIT.shown_share)
        likelihood = 1 - shown + shown * ratio
        if not len(sums):
            likelihood = where(is_hidden | (ratio < 0), np.exp(FIT.hidden_odds), likelihood)
            odds += np.log(product(where(counts, likelihood, 1.0)))
        elif any_lane(ratio > 0):
            lean_back = where(ratio > 0, (along_y * x - along_x * y) / z, 0.0)
            across = turned_back(seen, where(ratio > 0, -along_y, 0.0), where(ratio > 0, along_x, 0.0), lean_back)
            weight = where(ratio > 0, shown * ratio / likelihood * (1 / width**2), 0.0)
            _add_residuals(sums, tile, across, radius, offset * pixel_mm, weight)
    return odds


@lean
def _weigh_plains(maps: Maps, cue: int, tiles: np.ndarray, count: int, seen: np.ndarray) -> float:
    odds = 0.0
    for first in range(0, count, LANES):
        tile = tiles[first // LANES]
        point = placed(seen, tile)
        ray = point[0] / point[2], point[1] / point[2]
        own = where(lane_numbers() < count - first, plainness(maps, cue, *ray), 1.0)
        # Highlights along a round face belong to it, unlike the wires of a grid.
        along = direction_in_image(point, turned(seen, *vector_in(tile, TANGENT)))
        may_shine = (own < 1) & ((along[0] != 0) | (along[1] != 0))
        if any_lane(may_shine):
            is_along = match_edge(maps, cue, ray, along, 1.5, may_shine)[0] > 0
            is_crossed = match_edge(maps, cue, ray, (-along[1], along[0]), _CROSSING_PX, is_along)[0] > 0
            own = where(is_along & ~is_crossed, 1.0, own)
        odds += np.log(product(own))
    return odds / count
