"""Lists of poses with the verifier's judgement, and how they are sorted and joined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posegauge.estimate.options import SEARCH
from posegauge.estimate.repeats import distinct_poses
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.geometry.poses import Floats, Indices, Mask, Poses


class Candidates(NamedTuple):
    """Poses of a part in the first view's camera, and scores that say which to try first."""

    poses: Poses
    scores: Floats


class FittedCandidates(Candidates):
    """Poses that fit the images so well that they can be judged before they are refined."""

    odds: Floats | None = None
    """As in `Judged`. A changed copy has none, and is judged again."""


class Judged(NamedTuple):
    """Poses of a part's centre, and the log odds that each is right and that it is tight."""

    poses: Poses
    odds: Floats

    @property
    def scores(self) -> Floats:
        return self.odds.mean(axis=1)

    def taken(self, rows: Indices | Mask | slice) -> "Judged":
        return Judged(self.poses[rows], self.odds[rows])

    def best_distinct(self, prepared: PreparedPart, apart_radii: float, count: int) -> "Judged":
        return self.taken(distinct_rows(prepared, self.poses, self.scores, apart_radii, count))

    def as_candidates(self, prepared: PreparedPart) -> FittedCandidates:
        candidates = FittedCandidates(self.poses @ prepared.centre_from_part, self.scores)
        candidates.odds = self.odds
        return candidates


def joined(lists: Sequence[Judged]) -> Judged:
    return Judged(*map(np.concatenate, zip(*lists, strict=True)))


def merged(prepared: PreparedPart, lists: Sequence[Judged]) -> Judged:
    """The best first, without repeats."""
    everything = joined(lists)
    return everything.best_distinct(prepared, SEARCH.rounds[-1].apart, len(everything.poses))


def distinct_rows(prepared: PreparedPart, poses: Poses, scores: Floats, apart_radii: float, count: int) -> Indices:
    """The best `count` poses of the part's centre that repeat no better one."""
    order = np.argsort(-scores, kind="stable")
    own = poses[order] @ prepared.centre_from_part
    return order[distinct_poses(prepared.symmetry, prepared.pivot, prepared.model.radius, own, apart_radii, count)]
