"""Thousands of rough poses, each fitted and scored against every cue in a fraction of a millisecond.

Poses here are those of the part's centre. A score is the log odds of the part against chance, summed over the cues.
"""

import numpy as np

from posegauge.compiled import inlined, kernel
from posegauge.estimate.cues.maps import DEPTH_EDGES, SURFACE, Maps, match_edge, plainness, read_depth
from posegauge.estimate.parts.aspects import Aspects
from posegauge.geometry.poses import Floats, Poses

_LEAST_EDGE_PX, _LEAST_SURFACE_PX = 1.0, 2.5
_SHOWN_SHARE = 0.6
_HIDDEN, _ON_SURFACE, _IN_FRONT, _BEHIND = -0.5, 1.0, -0.8, -3.0
_ON_CURVED = 4.0
_OVERCOUNT, _STRAY_COST = 2.0, 0.02
_PLAIN_WEIGHT, _POOR_ASPECT = 0.5, 0.4
_DISTANCE_SHARE = 0.08


@kernel
def place_along_rays(maps: Maps, aspects: Aspects, radius: float, poses: Poses, cue: int) -> Poses:
    """Each pose moved along the ray of the cue that found it, to where depth or the other views agree best."""
    placed, normal, width = poses.copy(), np.zeros((0, 7)), 0.08 * radius
    for row in range(len(poses)):
        eye, pose = _eye(maps.camera_from_first[cue]), poses[row].copy()
        ray = poses[row, :3, 3] - eye
        distance, best = float(np.sqrt(ray @ ray)), -np.inf
        reach = _DISTANCE_SHARE * distance + 0.3 * radius
        baselines = np.array([np.sqrt(np.sum((_eye(each) - eye) ** 2)) for each in maps.camera_from_first])
        for is_surface in (True, False):
            used = (maps.kinds == SURFACE) if is_surface else (maps.kinds != SURFACE) & (baselines > 0.01 * distance)
            step = 2 * width * (1 if is_surface else distance / max(baselines.max(), 1e-9))
            top, shift = -np.inf, 0.0
            for tried in np.arange(-reach, reach, min(step, reach)) if used.any() else np.zeros(0):
                pose[:3, 3] = poses[row, :3, 3] + tried / distance * ray
                score = _weigh(maps, aspects, radius, pose, width, 16, used, normal)
                if score > top:
                    top, shift = score, tried
            pose[:3, 3] = poses[row, :3, 3] + shift / distance * ray
            has_rival = (maps.kinds == SURFACE).any()
            score = _weigh(maps, aspects, radius, pose, width, 32, maps.kinds >= 0, normal) if has_rival else top
            if used.any() and score > best:
                best, placed[row] = score, pose
    return placed


@kernel
def fit_poses(
    maps: Maps,
    aspects: Aspects,
    radius: float,
    poses: Poses,
    widths: Floats,
    samples: int,
    start: Poses,
    search_mm: float,
) -> tuple[Poses, Floats]:
    """A Gauss-Newton step at each width, in radii, but the last, at which the poses are scored.

    The part is expected within about `search_mm`, which may be infinite, of `start`.
    """
    fitted, scores, used, normal = poses.copy(), np.zeros(len(poses)), maps.kinds >= 0, np.zeros((6, 7))
    for row, pose in enumerate(fitted):
        for width in widths[:-1]:
            normal[:] = 0
            _weigh(maps, aspects, radius, pose, width * radius, samples, used, normal)
            home = _step_home(pose, start, radius)
            for axis in range(6):
                normal[axis, axis] += 1 / (0.15 * radius) ** 2 + _OVERCOUNT / search_mm**2
                normal[axis, 6] += _OVERCOUNT / search_mm**2 * home[axis]
            _move(pose, 1.3 * np.linalg.solve(normal[:, :6], normal[:, 6]), radius)
        scores[row] = _weigh(maps, aspects, radius, pose, widths[-1] * radius, samples, used, normal[:0])
        scores[row] -= _STRAY_COST * np.sum((_step_home(pose, start, radius) / search_mm) ** 2)
        if widths[-1] == 0:
            # A round, shiny part has no sharp outline.
            scores[row] += _weigh(maps, aspects, radius, pose, 0.035 * radius, samples, used, normal[:0])
    return fitted, scores


@kernel
def _step_home(pose: Poses, start: Poses, radius: float) -> Floats:
    """To first order in the turn."""
    step = np.zeros(6)
    for axis in range(3):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        for row in range(3):
            step[axis] += pose[row, axis] * (start[row, 3] - pose[row, 3])
            step[3 + axis] += (
                radius / 2 * (pose[row, second] * start[row, first] - pose[row, first] * start[row, second])
            )
    return step


@kernel
def _move(pose: Poses, step: Floats, radius: float) -> None:
    """The step is in the part's frame, and turns by Cayley's formula."""
    x, y, z = step[3:] / (2 * radius)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    rotation = pose[:3, :3].copy()
    pose[:3, 3] += rotation @ step[:3]
    pose[:3, :3] = rotation @ (np.eye(3) + 2 / (1 + x * x + y * y + z * z) * (cross + cross @ cross))


@inlined
def _eye(pose: Poses) -> Floats:
    return -(pose[0, :3] * pose[0, 3] + pose[1, :3] * pose[1, 3] + pose[2, :3] * pose[2, 3])


@inlined
def _turned(pose: Poses, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inlined
def _add_residual(
    normal: Floats, point: Floats, gradient: tuple[float, float, float], radius: float, miss: float, weight: float
) -> None:
    (x, y, z), (a, b, c) = (point[0] / radius, point[1] / radius, point[2] / radius), gradient
    row = a, b, c, y * c - z * b, z * a - x * c, x * b - y * a, miss
    for first in range(6):
        for second in range(7):
            normal[first, second] += weight * row[first] * row[second]


@kernel
def _weigh(
    maps: Maps,
    aspects: Aspects,
    radius: float,
    pose: Poses,
    width_mm: float,
    samples: int,
    used: np.ndarray,
    normal: Floats,
) -> float:
    """The pose's score. Its normal equations are added to `normal`, unless that is empty."""
    total, seen = 0.0, np.empty((3, 4))
    for cue in range(len(used)):
        if not used[cue]:
            continue
        for column in range(4):
            seen[:, column] = _turned(maps.camera_from_first[cue], pose[0, column], pose[1, column], pose[2, column])
        for axis in range(3):
            seen[axis, 3] += maps.camera_from_first[cue, axis, 3]
        if seen[2, 3] <= radius:
            continue
        aspect = _nearest_aspect(aspects.directions, seen)
        if maps.kinds[cue] == SURFACE:
            odds = _weigh_surface(maps, cue, aspects.surfaces[aspect, :samples], seen, radius, width_mm, normal)
        else:
            odds = _weigh_outline(maps, cue, aspects.outlines[aspect, :samples], seen, radius, width_mm, normal)
            if not len(normal):
                odds += _PLAIN_WEIGHT * samples * _weigh_plains(maps, cue, aspects.plains[aspect], seen)
        total += odds / samples * np.sqrt(aspects.richness[aspect]) - _POOR_ASPECT * (1 - aspects.richness[aspect])
    return total


@inlined
def _nearest_aspect(directions: Floats, seen: Poses) -> int:
    x, y, z = _turned(seen.T, seen[0, 3], seen[1, 3], seen[2, 3])
    aspect, nearest = 0, np.inf
    for row in range(len(directions)):
        along = directions[row, 0] * x + directions[row, 1] * y + directions[row, 2] * z
        if along < nearest:
            aspect, nearest = row, along
    return aspect


@inlined
def _placed(seen: Poses, samples: Floats, row: int) -> tuple[float, float, float]:
    x, y, z = _turned(seen, samples[row, 0], samples[row, 1], samples[row, 2])
    return x + seen[0, 3], y + seen[1, 3], z + seen[2, 3]


@inlined
def _weigh_surface(
    maps: Maps, cue: int, samples: Floats, seen: Poses, radius: float, width_mm: float, normal: Floats
) -> float:
    odds, width = 0.0, max(width_mm, _LEAST_SURFACE_PX * seen[2, 3] / maps.lenses[cue, 0])
    # Any floor agrees with a flat face.
    mean = samples[:, 3].mean(), samples[:, 4].mean(), samples[:, 5].mean()
    reward = _ON_SURFACE + _ON_CURVED * min(1 - np.sqrt(mean[0] ** 2 + mean[1] ** 2 + mean[2] ** 2), 0.3)
    for row in range(len(samples)):
        (x, y, z), facing = _placed(seen, samples, row), (samples[row, 3], samples[row, 4], samples[row, 5])
        a, b, c = _turned(seen, *facing)
        slant, depth = (a * x + b * y + c * z) / z, read_depth(maps, cue, x, y, z)
        if slant < -0.1 and depth > 0:
            miss = (depth - z) * slant
            near = max(1 - (miss / width) ** 2 / 6, 0.0) ** 3
            odds += near * reward + (1 - near) ** 2 * (_IN_FRONT if miss > 0 else _BEHIND)
            if len(normal) and near > 0:
                _add_residual(normal, samples[row], facing, radius, miss, near / width**2)
    return odds


@inlined
def _weigh_outline(
    maps: Maps, cue: int, samples: Floats, seen: Poses, radius: float, width_mm: float, normal: Floats
) -> float:
    odds, pixel_mm, surface = 0.0, seen[2, 3] / maps.lenses[cue, 0], maps.depth_of[cue]
    width = max(width_mm, _LEAST_EDGE_PX * pixel_mm)
    for row in range(len(samples)):
        if maps.kinds[cue] == DEPTH_EDGES and not samples[row, 6]:
            continue
        x, y, z = _placed(seen, samples, row)
        depth = read_depth(maps, surface, x, y, z) if surface >= 0 else -1.0
        if 0 < depth < z - 3 * width - 6 * pixel_mm:
            odds += _HIDDEN
            continue
        a, b, c = _turned(seen, samples[row, 3], samples[row, 4], samples[row, 5])
        along_x, along_y = a - x / z * c, b - y / z * c
        size = np.sqrt(along_x**2 + along_y**2) + 1e-12
        ratio, offset = match_edge(maps, cue, x / z, y / z, along_x / size, along_y / size, width / pixel_mm)
        shown = _SHOWN_SHARE / 2 if depth == 0 and maps.kinds[cue] == DEPTH_EDGES else _SHOWN_SHARE
        likelihood = 1 - shown + shown * ratio
        odds += _HIDDEN if ratio < 0 else np.log(likelihood)
        if len(normal) and ratio > 0:
            across = _turned(seen.T, -along_y / size, along_x / size, (along_y * x - along_x * y) / (size * z))
            _add_residual(
                normal, samples[row], across, radius, offset * pixel_mm, shown * ratio / likelihood / width**2
            )
    return odds


@inlined
def _weigh_plains(maps: Maps, cue: int, samples: Floats, seen: Poses) -> float:
    odds = 0.0
    for row in range(len(samples)):
        x, y, z = _placed(seen, samples, row)
        own = plainness(maps, cue, x / z, y / z)
        a, b, c = _turned(seen, samples[row, 3], samples[row, 4], samples[row, 5])
        size = np.hypot(a - x / z * c, b - y / z * c)
        # Highlights along a round face belong to it.
        if (
            own < 0
            and size > 0
            and match_edge(maps, cue, x / z, y / z, (a - x / z * c) / size, (b - y / z * c) / size, 1.5)[0] > 0
        ):
            own = 0.0
        odds += own
    return odds / len(samples)
