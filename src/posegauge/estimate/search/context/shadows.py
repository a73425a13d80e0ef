"""Poses that a bare floor can fake. Shadows on it draw outlines, in pictures and as gaps in depth."""

import numpy as np

from posegauge.estimate.options import GROUND
from posegauge.estimate.search.context.ground import ground_in_depth
from posegauge.estimate.search.context.guesses import Guesses, shown_points
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.geometry.poses import Mask

_SAMPLES = 64


def are_flush(scene: PreparedCapture, guesses: Guesses) -> Mask:
    """Which stand tall on the floor, but show only a face that is level with it, since their walls are seen on edge."""
    found = np.zeros(len(guesses.poses), bool)
    for part, rows in guesses.by_part():
        if not (scene.has_depth and part.skin.is_sheet):
            continue
        poses = guesses.poses[rows]
        floor, tolerance = ground_in_depth(scene, part.model, poses[:, :3, 3], reach_mm=np.inf)
        if floor:
            are_level = np.abs(floor.heights(shown_points(part, poses, _SAMPLES))) < tolerance
            rises = (floor.normal @ poses[:, :3, :3] @ part.footings.corners.T).max(axis=1)
            are_tall = floor.heights(poses[:, :3, 3]) + rises > GROUND.tall_sizes * part.model.size
            found[rows] = are_tall & (are_level.mean(axis=1) > GROUND.flush_share)
    return found
