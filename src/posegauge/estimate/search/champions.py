"""The poses that fit a capture best so far. A far worse pose on the same surface is not worth improving."""

from collections.abc import Iterable

import numpy as np

from posegauge.estimate.options import CHOICE, SEARCH
from posegauge.estimate.parts.skin import TOUCHING, Clouds, shares_inside
from posegauge.estimate.search.context.guesses import shown_points
from posegauge.estimate.search.judged import Judged
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.geometry.poses import Mask

_SAMPLES = 32


class Champions:
    def __init__(self, screened: Iterable[tuple[PreparedPart, Judged]] = ()) -> None:
        self._sure = [(part, own.taken(own.scores > SEARCH.champion_odds)) for part, own in screened]

    def outclass(self, prepared: PreparedPart, others: Judged) -> Mask:
        count = len(others.poses)
        points, centres = shown_points(prepared, others.poses, _SAMPLES), others.poses[:, :3, 3].copy()
        shown = Clouds(points, centres, np.full(count, prepared.model.radius), np.ones(count))
        are_outclassed = np.zeros(count, bool)
        for part, own in self._sure:
            shares = shares_inside(shown, part.skin, own.poses, np.ones(len(own.poses)), TOUCHING)
            are_ahead = own.scores > others.scores[:, None] + SEARCH.champion_lead_odds
            are_outclassed |= (are_ahead & (shares > CHOICE.rival_share)).any(axis=1)
        return are_outclassed
