"""The search for several parts in one capture. Images alone get a second look, which the first one guides."""

from collections.abc import Iterable, Sequence

import numpy as np

from posegauge.estimate.options import SEARCH
from posegauge.estimate.plain_options import RESTING
from posegauge.estimate.search.candidates import finished, screened_on_ground, screened_with_variations
from posegauge.estimate.search.champions import Champions
from posegauge.estimate.search.context.ground import laid_down
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.context.relations import sure_ones
from posegauge.estimate.search.judged import Candidates, Judged, merged
from posegauge.estimate.search.landmarks import Landmarks
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import Box
from posegauge.estimate.search.rough import Lookout, lookouts
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.selection import guesses_of
from posegauge.estimate.threads import in_threads
from posegauge.geometry.poses import Poses


def search_boxes(scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> Candidates:
    return search_together(scene, [(prepared, boxes)])[0]


def search_together(scene: PreparedCapture, sought: Sequence[tuple[PreparedPart, Sequence[Box]]]) -> list[Candidates]:
    """The candidates of each part, in its boxes."""
    parts, rows = [prepared for prepared, _ in sought], range(len(sought))
    posts = [lookouts(scene, prepared, boxes) for prepared, boxes in sought]
    if scene.has_depth or not scene.tells_range:
        return _only_look(scene, parts, posts)
    firsts = _first_looks(scene, parts, [own[:1] for own in posts], SEARCH.first_variation_rounds)
    landmarks = Landmarks(sure_among(scene, zip(parts, firsts, strict=True)))
    return in_threads(
        lambda row: _second_look(scene, parts[row], posts[row], firsts[row], landmarks), rows, "Looking again for part"
    )


def _only_look(
    scene: PreparedCapture, parts: Sequence[PreparedPart], posts: Sequence[Sequence[Lookout]]
) -> list[Candidates]:
    screened = list(zip(parts, _first_looks(scene, parts, posts, SEARCH.variation_rounds), strict=True))
    # One image alone leaves the range open, so it cannot tell which poses share a surface.
    champions = Champions(screened if scene.has_depth else ())
    return in_threads(lambda each: finished(scene.suited_to(each[0].model), *each, champions), screened, "Fitting part")


def _first_looks(
    scene: PreparedCapture, parts: Sequence[PreparedPart], posts: Sequence[Sequence[Lookout]], variation_rounds: int
) -> list[Judged]:
    def look(row: int) -> Judged:
        level, rough = scene.suited_to(parts[row].model), _joined(each.anywhere() for each in posts[row])
        return screened_with_variations(level, parts[row], rough, variation_rounds)

    return in_threads(look, range(len(parts)), "Searching for part")


def sure_among(scene: PreparedCapture, screened: Iterable[tuple[PreparedPart, Judged]]) -> Guesses:
    return sure_ones(scene, guesses_of(scene, [(part, own.as_candidates(part)) for part, own in screened]))


def _second_look(
    scene: PreparedCapture, prepared: PreparedPart, posts: Sequence[Lookout], first: Judged, landmarks: Landmarks
) -> Candidates:
    level, ground, layer = scene.suited_to(prepared.model), landmarks.ground, landmarks.layer
    resting = []
    if ground:
        # The landmarks' edges are set aside, so no template would right a landmark that is tilted.
        tipped = laid_down(prepared, first.poses[first.scores > SEARCH.plausible_odds], ground)
        rough = _joined([tipped, *(each.on_ground(landmarks, ground) for each in posts)])
        resting.append(screened_on_ground(level, prepared, rough, ground.normal))
    if ground and layer and ground.share >= RESTING.sufficient_share:
        rough = _joined([])
    elif layer:
        rough = _joined(each.in_layer(landmarks, layer) for each in posts[1:] or posts)
    else:
        rough = _joined(each.anywhere() for each in posts[1:])
    others = screened_with_variations(level, prepared, rough, SEARCH.variation_rounds)
    return finished(level, prepared, merged(prepared, [first, others, *resting]))


def _joined(poses: Iterable[Poses]) -> Poses:
    return np.concatenate([np.zeros((0, 4, 4)), *poses])
