"""BOP's greedy matching, at many thresholds at once."""

import numpy as np

from posegauge.geometry.poses import Floats, Indices
from posegauge.kinematics.sightings import rows_by_value
from posegauge.score.entries import Entries


def assign(entries: Entries, estimate: Indices, label: Indices, errors: Floats, thresholds: Floats) -> Indices:
    """(thresholds, estimates): the label that each estimate takes, or -1.

    By falling score, an estimate takes the free label with the least error, if that is below the threshold.
    Estimates of equal rank are in different groups, so they can all choose at once.
    """
    order = np.flatnonzero(errors < thresholds.max())
    order = order[np.lexsort((label[order], errors[order], estimate[order]))]
    taken = np.full((len(thresholds), len(entries.estimates)), -1, dtype=np.intp)
    is_free = np.ones((len(thresholds), len(entries.labels)), dtype=bool)
    for rows in rows_by_value(entries.ranks[estimate[order]]).values():
        pairs = order[rows]
        is_open = (errors[pairs] < thresholds[:, None]) & is_free[:, label[pairs]]
        starts = np.flatnonzero(np.diff(estimate[pairs], prepend=-1))
        first = np.minimum.reduceat(np.where(is_open, np.arange(len(pairs)), len(pairs)), starts, axis=1)
        level, chooser = np.nonzero(first < len(pairs))
        chosen = pairs[first[level, chooser]]
        taken[level, estimate[chosen]], is_free[level, label[chosen]] = label[chosen], False
    return taken
