"""How well a part fits where there is probably none."""

import numpy as np

from posegauge.estimate.options import CHOICE
from posegauge.estimate.verify.odds import UNSEEN
from posegauge.geometry.poses import Floats, Indices, length


def backgrounds_of(centres: Floats, odds: Floats) -> Floats:
    """For each pose, the usual odds of the few best doubtful spots at about its distance. `centres` are in radii."""
    spots, ranges = _doubtful_spots(centres, odds), np.log(length(centres))
    counts = np.abs(ranges[:, None] - ranges[spots]) < np.log(CHOICE.background_range_ratio)
    table = np.pad(
        np.where(counts, odds[spots], UNSEEN), [(0, 0), (0, CHOICE.background_spots)], constant_values=UNSEEN
    )
    return np.median(np.sort(table, axis=1)[:, -CHOICE.background_spots :], axis=1)


def _doubtful_spots(centres: Floats, odds: Floats) -> Indices:
    """The best pose of each spot, where even that is unlikely."""
    is_free, spots = np.ones(len(odds), bool), []
    for row in np.argsort(-odds, kind="stable"):
        if is_free[row]:
            is_free &= length(centres - centres[row]) > CHOICE.background_apart_radii
            spots.append(row)
    rows = np.array(spots, np.intp)
    return rows[odds[rows] < 0]
