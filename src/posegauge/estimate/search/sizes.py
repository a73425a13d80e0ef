"""Notice that a part's instances are all smaller or larger than its mesh, as castings and scanned meshes can be."""

from collections.abc import Sequence

import numpy as np

from posegauge.estimate.options import SIZES
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.search.judged import Candidates, distinct_rows
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import Level
from posegauge.estimate.search.trials import fitted, verified
from posegauge.geometry.poses import Floats, Poses, invert, length, transform


def at_seeming_size(
    level: Level, prepared: PreparedPart, found: Candidates, others: Sequence[tuple[PreparedPart, Candidates]]
) -> PreparedPart:
    """The part itself, unless its best few poses are doubtful and nearly all fit much better at another size.

    A spot where one of the `others` fits better says nothing: it may hold the next size of the same family.
    """
    centred = found.poses @ invert(prepared.centre_from_part)
    rows = distinct_rows(prepared, centred, found.scores, SIZES.apart_radii, SIZES.most_poses)
    rows = rows[found.scores[rows] > SIZES.least_odds]
    for other, (poses, scores) in others:
        gaps = length(centred[rows, None, :3, 3] - transform(poses, other.model.centre))
        is_beaten = (gaps < SIZES.apart_radii * prepared.model.radius) & (scores > found.scores[rows, None])
        rows = rows[~is_beaten.any(axis=1)]
    if len(rows) < SIZES.least_poses or found.scores[rows].max() > SIZES.clear_odds:
        return prepared
    own = _odds(level, prepared, found.poses[rows])
    best, needed = prepared, SIZES.least_gain_odds
    for shares in (SIZES.smaller, SIZES.larger):
        for share in shares:
            other = prepared.resized(share)
            gain = float(np.quantile(_odds(level, other, found.poses[rows]) - own, SIZES.dissenting_share))
            if gain < needed:
                break
            best, needed = other, gain + SIZES.step_odds
    return best


def _odds(level: Level, prepared: PreparedPart, poses: Poses) -> Floats:
    centred = fitted(level, prepared, poses @ invert(prepared.centre_from_part), SIZES.widths, SAMPLES)
    return verified(level, prepared, centred, SAMPLES).mean(axis=1)
