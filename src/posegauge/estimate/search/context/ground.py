"""The plane that the parts rest on. It tells how far a part reaches on its hidden side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from posegauge.estimate.cues.maps import SURFACE
from posegauge.estimate.options import GROUND
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.plain_options import RESTING
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    invert,
    length,
    make_poses,
    rotate,
    rotation_from_vector,
    transform,
    unit,
)


class Ground(NamedTuple):
    """`normal` points up. `share` of the readings around the parts lie on it."""

    normal: Floats
    level: float
    share: float

    def heights(self, points: Floats) -> Floats:
        return points @ self.normal - self.level


def ground_in_depth(
    scene: PreparedCapture, model: PartModel, centres: Floats, reach_mm: float
) -> tuple[Ground | None, float]:
    """By the first depth image's readings so near these `centres`. Also how far from it a point is still on it."""
    level = scene.suited_to(model)
    maps, cue = level.maps, int(np.argmax(level.maps.kinds == SURFACE))
    pixel_mm = abs(transform(maps.camera_from_first[cue], centres[0])[2]) / maps.lenses[cue, 0]
    tolerance = max(GROUND.tolerance_sizes * model.size, GROUND.tolerance_noises * maps.qualities[cue, 0] * pixel_mm)
    readings, eye = level.scan(cue, model.radius).surface[:, :3], invert(maps.camera_from_first[cue])[:3, 3]
    return ground_under(readings, centres, reach_mm, tolerance, eye), tolerance


def ground_under(readings: Floats, centres: Floats, reach_mm: float, tolerance: float, eye: Floats) -> Ground | None:
    """The plane with many of the readings around these `centres` on it and few beneath it, by random trials."""
    random = np.random.default_rng(0)
    readings = readings[:: len(readings) // GROUND.most_readings + 1]
    gaps = KDTree(centres).query(readings, distance_upper_bound=reach_mm)[0]
    readings = random.permutation(readings[np.isfinite(gaps)])[: GROUND.tested_readings]
    if len(readings) < GROUND.least_readings:
        return None
    # Most readings in a full bin are on the parts, so half of the trials draw from the farther ones.
    towards = unit(centres.mean(axis=0) - eye)
    farthest = np.argsort(readings @ towards)[::-1]
    counts = np.resize([len(readings), len(readings) // 3], GROUND.trials)
    first, second, third = readings[farthest[random.integers(counts, size=(3, GROUND.trials))]]
    normals = unit(np.cross(second - first, third - first))
    normals *= -np.sign(normals @ towards)[:, None]
    heights = normals @ readings.T - np.vecdot(normals, first)[:, None]
    beneath = np.mean(heights < -GROUND.beneath_tolerances * tolerance, axis=1)
    scores = np.mean(np.abs(heights) < tolerance, axis=1) - GROUND.beneath_cost * beneath
    scores[~(normals @ towards < -GROUND.least_facing)] = 0
    if not scores.max() > 0:
        return None
    is_on = np.abs(heights[scores.argmax()]) < tolerance
    middle = readings[is_on].mean(axis=0)
    normal = np.linalg.svd(readings[is_on] - middle, full_matrices=False)[2][-1]
    normal *= -np.sign(normal @ towards)
    return Ground(normal, float(normal @ middle), float(is_on.mean()))


def plane_through(points: Floats, ups: Floats, radius: float, share: float) -> Ground:
    """Each of the `ups` counts as much as a point one `radius` away, and so settles what the points leave open."""
    middle = points.mean(axis=0)
    normal = np.linalg.eigh((points - middle).T @ (points - middle) - radius**2 * ups.T @ ups)[1][:, 0]
    normal *= np.sign(normal @ ups[0])
    return Ground(normal, float(normal @ middle), share)


def ground_of_poses(sure: Guesses) -> Ground | None:
    """The plane on which most of these rest, if several do. Its `share` is theirs."""
    parts, poses = [sure.parts[kind] for kind in sure.kinds], sure.poses
    best = np.zeros(0, np.intp), np.zeros((0, 3)), np.zeros((0, 3))
    for part, pose in zip(parts, poses, strict=True):
        ups = part.footings.ups @ pose[:3, :3].T
        rows = np.flatnonzero(ups @ unit(pose[:3, 3]) < -GROUND.least_facing)
        for row in rows[:: len(rows) // RESTING.tried_footings + 1]:
            foot = pose[:3, 3] - part.footings.heights[row] * ups[row]
            best = max(best, _resting_on(parts, poses, ups[row], foot), key=lambda each: len(each[0]))
    ground = None
    for _ in range(RESTING.refits):
        rows, ups, feet = best
        if len(rows) < RESTING.least_poses:
            return None
        radius = float(np.mean([parts[row].model.radius for row in rows]))
        ground = plane_through(feet, ups, radius, len(rows) / (len(poses) + 1))
        best = _resting_on(parts, poses, ground.normal, feet.mean(axis=0), RESTING.fitted_slope)
    return ground


def laid_down(part: PreparedPart, poses: Poses, ground: Ground) -> Poses:
    """Poses of the part's centre, tipped onto their nearest footings and moved along their rays onto the ground."""
    rotations, centres = poses[:, :3, :3], poses[:, :3, 3]
    footings = part.footings.nearest(ground.normal @ rotations)[0]
    ups = rotate(rotations, part.footings.ups[footings])
    tips = unit(np.cross(ups, ground.normal)) * np.arccos(np.clip(ups @ ground.normal, -1, 1))[:, None]
    shares = (ground.level + part.footings.heights[footings]) / (centres @ ground.normal)
    return make_poses(rotation_from_vector(tips) @ rotations, shares[:, None] * centres)


def _resting_on(
    parts: Sequence[PreparedPart], poses: Poses, up: Floats, point: Floats, slope: float = RESTING.tried_slope
) -> tuple[Indices, Floats, Floats]:
    """Which poses rest on a plane that may be off by this `slope`, with each one's own way up, and its foot."""
    ups, heights = np.empty((len(poses), 3)), np.empty(len(poses))
    for row, (part, pose) in enumerate(zip(parts, poses, strict=True)):
        footing = part.footings.nearest(up @ pose[:3, :3])[0]
        ups[row], heights[row] = pose[:3, :3] @ part.footings.ups[footing], part.footings.heights[footing]
    feet, sizes = poses[:, :3, 3] - heights[:, None] * up, np.array([part.model.size for part in parts])
    is_near = np.abs((feet - point) @ up) < GROUND.resting_sizes * sizes + slope * length(feet - point)
    rows = np.flatnonzero(is_near & (ups @ up > np.cos(np.radians(RESTING.tilt_deg))))
    return rows, ups[rows], feet[rows]
