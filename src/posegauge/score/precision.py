"""Average precision, as BOP computes it."""

import numpy as np

from posegauge.geometry.poses import Floats, Mask

_RECALL_GRID = np.linspace(0, 1, 101)


def average_precision(is_hit: Mask, weights: Floats, targets: Floats) -> Floats:
    """101-point AP of estimates in order of falling score, under each row of `weights`. NaN with no targets.

    A weight says how often an estimate counts: 0 to leave it out, more than 1 in a resample.
    """
    hits = np.cumsum(weights[:, is_hit], axis=1)
    precision = hits / np.maximum(np.cumsum(weights, axis=1)[:, is_hit], 1)
    best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    recall = np.minimum(hits / np.maximum(targets, 1)[:, None], 1)
    nearest = (100 * recall + 0.5).astype(np.intp)
    points_reached = nearest + (_RECALL_GRID[nearest] <= recall)
    area = np.vecdot(np.diff(points_reached, axis=1, prepend=0), best_from_here) / len(_RECALL_GRID)
    return np.where(targets > 0, area, np.nan)
