"""Improve doubtful poses by the verifier alone. Among a basket's wires, a fit to edges leads away from the truth."""

import numpy as np
from scipy.special import softmax

from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.plain_options import CLIMB
from posegauge.estimate.search.judged import Judged, merged
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import Level
from posegauge.estimate.search.trials import verified
from posegauge.geometry.poses import Floats, Poses, frame_along, make_poses, rotation_from_vector


def climbed(level: Level, prepared: PreparedPart, found: Judged, up: Floats | None = None) -> Judged:
    """`found` and its improved poses. With `up`, they only slide and spin on such a plane."""
    least, most = CLIMB.doubtful_odds
    best = found.best_distinct(prepared, CLIMB.apart_radii, len(found.poses))
    best = best.taken(np.flatnonzero((least < best.scores) & (best.scores < most))[: CLIMB.poses])
    random, moves = np.random.default_rng(0), _moves(up, prepared.model.radius)
    for spread in CLIMB.spreads_radii if len(best.poses) else ():
        steps = spread * random.normal(size=(CLIMB.tries // 2, len(moves))) @ moves
        best = _after_steps(level, prepared, best, np.vstack([steps, -steps]))
    return merged(prepared, [found, best])


def _moves(up: Floats | None, radius: float) -> Floats:
    """A row for each way to move: a shift in mm and a turn, in the first camera's axes."""
    if up is None:
        return np.diag(np.repeat([CLIMB.shift_share * radius, 1], 3))
    slides = np.hstack([CLIMB.shift_share * radius * frame_along(up)[:, 1:].T, np.zeros((2, 3))])
    return np.vstack([slides, [0, 0, 0, *up]])


def _after_steps(level: Level, prepared: PreparedPart, starts: Judged, steps: Floats) -> Judged:
    """For each start the best of itself, its steps, and their mean as weighted by their odds."""

    def judged(own_steps: Floats) -> tuple[Poses, Floats]:
        poses = _moved(starts.poses[:, None], own_steps)
        return poses, verified(level, prepared, poses.reshape(-1, 4, 4), SAMPLES).reshape(len(poses), -1, 2)

    tried = judged(steps)
    weights = softmax(tried[1].mean(axis=2) / CLIMB.softness_odds, axis=1)
    kinds = (starts.poses[:, None], starts.odds[:, None]), tried, judged((weights @ steps)[:, None])
    poses, odds = (np.concatenate(each, axis=1) for each in zip(*kinds, strict=True))
    best = np.arange(len(poses)), odds.mean(axis=2).argmax(axis=1)
    return Judged(poses[best], odds[best])


def _moved(poses: Poses, steps: Floats) -> Poses:
    return make_poses(rotation_from_vector(steps[..., 3:]) @ poses[..., :3, :3], poses[..., :3, 3] + steps[..., :3])
