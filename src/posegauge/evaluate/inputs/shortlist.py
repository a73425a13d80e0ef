"""The estimates that instances are found from. Many estimators also report every low-scored guess.

Those would drown the search for the motion and the instances. All estimates are still matched and judged.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from posegauge.evaluate.inputs.diagnosis import typical_misfit
from posegauge.evaluate.instances.matching import reaches
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, Indices, Mask

# As shares of the distance from the camera.
_DROWNED_MISFIT, _CLOSE_MISFIT = 8e-3, 2e-3
_FAR_BETTER = 4.0
_DEPTHS = np.unique(np.geomspace(1, 256, 17).round())
_NEIGHBOURS = 8


def shortlisted(run: Run, expect: Mapping[str, int]) -> Run:
    """With counts, a few more than expected. Without, as many as still reappear from frame to frame."""
    if len(run.estimates) == 0 or np.ptp(run.scores) == 0:
        return run
    if all(part.name in expect for part in run.parts):
        return counted_shortlist(run, expect)
    if (run.robot is None and run.labels is not None) or typical_misfit(run) < _DROWNED_MISFIT:
        return run
    ranks = _ranks(run, run.sightings.frame)
    is_best_of_kind = _ranks(run, run.groups(run.sightings)) == 0
    # A wrong hand-eye transform would spoil every depth alike.
    tried = [
        replace(run, hand_eye=None, shortlist=ranks < depth) for depth in (*_DEPTHS[ranks.max() >= _DEPTHS], np.inf)
    ]
    misfits = np.array([typical_misfit(each) for each in tried])
    deepest = np.flatnonzero(misfits <= max(_FAR_BETTER * misfits.min(), _CLOSE_MISFIT))[-1]
    return replace(run, shortlist=tried[deepest].is_shortlisted | (is_best_of_kind & _is_usually_there(run)))


def counted_shortlist(run: Run, expect: Mapping[str, int]) -> Run:
    """Half as many again as are expected, and one more, so that a few ghosts on top hide no instance."""
    counts = np.array([expect.get(part.name, np.inf) for part in run.parts])[run.sightings.kind]
    groups = run.groups(run.sightings)
    depths = np.floor(1.5 * counts) + (counts > 0)
    if (np.bincount(groups)[groups] <= depths).all():
        return run
    return replace(run, shortlist=_ranks(run, groups) < depths)


def _is_usually_there(run: Run) -> Mask:
    """Whether each estimate's kind is reported in most frames. Its scores may be lower than another kind's guesses."""
    kinds = np.unique(run.groups(run.sightings)) % len(run.parts)
    return (2 * np.bincount(kinds) > len(run.frames))[run.sightings.kind]


def _ranks(run: Run, groups: Indices) -> Floats:
    """How many other places in its group outscore each estimate. Hypotheses for one place count once."""
    seen, scores = run.sightings, run.scores
    tree = Tree(seen.centres, run.groups(seen))
    reach = reaches(run)[seen.kind]
    distances, rows = tree.nearest(seen.centres, run.groups(seen), _NEIGHBOURS, float(reach.max()))
    is_new_place = np.count_nonzero((distances <= reach[:, None]) & (scores[rows] > scores[:, None]), axis=1) == 0

    order = np.lexsort((-scores, groups))
    places_before = np.cumsum(is_new_place[order]) - is_new_place[order]
    starts_tie = np.append(True, (np.diff(groups[order]) != 0) | (np.diff(scores[order]) != 0))
    tie_start = np.maximum.accumulate(np.where(starts_tie, np.arange(len(order)), 0))
    ranks = np.empty(len(order))
    ranks[order] = places_before[tie_start] - places_before[np.searchsorted(groups[order], groups[order])]
    return ranks
