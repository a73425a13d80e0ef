"""The choice and the last fit for several plain cameras. Sure poses are fitted first, and then help the doubtful."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.plain_options import APPEAL, RESTING, TOGETHER
from posegauge.estimate.refine.descent import Refined, chosen_error_mm
from posegauge.estimate.refine.together.cameras import corrected_cues
from posegauge.estimate.refine.together.fit import fitted_among
from posegauge.estimate.refine.together.seen import Placed
from posegauge.estimate.refine.together.support import own_support
from posegauge.estimate.search.context.ground import ground_of_poses, laid_down
from posegauge.estimate.search.context.guesses import Guesses
from posegauge.estimate.search.context.relations import Relations
from posegauge.estimate.search.context.standing import chances, odds_in_context
from posegauge.estimate.search.context.traits import Traits, traits_of
from posegauge.estimate.search.judged import Candidates
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.selection import Found, Survey, guesses_of, survey_of
from posegauge.estimate.search.trials import verified
from posegauge.estimate.threads import in_threads
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import Floats, Indices, Poses, invert


def select_jointly(
    scene: PreparedCapture, proposed: Sequence[tuple[PreparedPart, Candidates]], least_confidence: float
) -> Survey:
    return survey_of(_found(scene, guesses_of(scene, proposed), least_confidence), least_confidence)


def _found(scene: PreparedCapture, guesses: Guesses, least_confidence: float) -> list[Found]:
    """Those below `least_confidence` need not be refined, and only the best few of them are kept."""
    if not len(guesses.poses):
        return []
    relations, traits = Relations(scene, guesses), traits_of(scene, guesses)
    both = odds_in_context(relations, traits, guesses.odds, scene.weights)
    leaders, odds = relations.leaders(both.sum(axis=1)), both[:, 0].copy()
    sure = leaders[chances(odds[leaders], scene.weights) >= APPEAL.sure_chance]
    heap = _Heap(scene, guesses, sure)
    doubtful = _doubtful(relations, traits, both, sure)
    odds[doubtful] += in_threads(heap.appeal, doubtful.tolist())
    confidences = chances(odds, scene.weights)

    # A fit may bring two poses together that were no rivals before it.
    rows = np.union1d(leaders[: len(sure) + APPEAL.most_poses], doubtful)
    rows = np.union1d(rows, leaders[confidences[leaders] >= least_confidence])
    in_threads(heap.fit, [row for row in rows if confidences[row] >= least_confidence and row not in sure])
    found = []
    for row in rows[Relations(scene, heap.guesses(rows)).leaders(odds[rows])]:
        part, refined = guesses.parts[guesses.kinds[row]].part, heap.results[row]
        found.append(Found(part, refined.pose, 0.0 if refined.reason else float(confidences[row]), refined.covariance))
    return found


class _Heap:
    """The guesses as they are fitted. The `sure` ones correct the cameras, and hide what lies behind them."""

    def __init__(self, scene: PreparedCapture, guesses: Guesses, sure: Indices) -> None:
        self._scene, self._guesses = scene, guesses
        self._parts = [guesses.parts[kind] for kind in guesses.kinds]
        starts = zip(self._parts, guesses.poses, strict=True)
        self.results = [Refined(pose @ part.centre_from_part) for part, pose in starts]
        self._sure = {row: self._placed(row) for row in sure.tolist()}
        self._cues = corrected_cues(scene.cues, list(self._sure.values()))
        self._odds: dict[int, float] = {}
        in_threads(self._fit_freely, list(self._sure), "Refining pose")
        self._ground = ground_of_poses(self.guesses(sure)) if len(sure) else None
        in_threads(self._settle, list(self._sure))
        self._sure = {row: self._placed(row) for row in self._sure}

    def fit(self, row: int) -> None:
        self._fit_freely(row)
        self._settle(row)

    def _fit_freely(self, row: int) -> None:
        """A start holds its fit back. So one that has come far, and the right way, is fitted again."""
        start, others = self._placed(row), self._others(row)
        fit = fitted_among(self._cues, start, others)
        is_far = mvd(self._parts[row].corners, start.pose, fit.refined.pose) > TOGETHER.far_errors * start.error_mm
        if is_far and self._has_gained(row, fit.refined.pose):
            again = fitted_among(self._cues, start._replace(pose=fit.refined.pose), others)
            fit = max(fit, again, key=lambda each: each.odds)
        self.results[row], _, self._odds[row] = fit

    def _has_gained(self, row: int, pose: Poses) -> bool:
        """In the verifier's eyes."""
        part = self._parts[row]
        odds = verified(self._scene.suited_to(part.model), part, pose[None] @ invert(part.centre_from_part), SAMPLES)
        return bool(odds.sum() > self._guesses.odds[row].sum())

    def _settle(self, row: int) -> None:
        """Where most parts rest on one plane, so does one that floats or tilts, if that fits the images as well."""
        ground, part, free, placed = self._ground, self._parts[row], self.results[row], self._placed(row)
        if ground is None or ground.share < RESTING.sufficient_share or free.reason:
            return
        start = laid_down(part, self.guesses(np.array([row])).poses, ground)[0] @ part.centre_from_part
        gap_mm = mvd(part.corners, start, free.pose)
        if RESTING.least_settled_errors * placed.error_mm < gap_mm < RESTING.most_settled_radii * part.model.radius:
            fit = fitted_among(self._cues, placed._replace(pose=start), self._others(row), up=ground.normal)
            if fit.odds >= RESTING.settled_odds_share * self._odds[row]:
                self.results[row] = replace(free, pose=fit.refined.pose)

    def _others(self, row: int) -> list[Placed]:
        return [placed for other, placed in self._sure.items() if other != row]

    def appeal(self, row: int) -> float:
        """Fit a doubtful guess widely, and give the log odds that it gains."""
        start, sure = self._placed(row), list(self._sure.values())
        wide = start._replace(error_mm=APPEAL.error_gain * start.error_mm)
        refined, edgings, _ = fitted_among(self._cues, wide, sure, APPEAL.rounds)
        support = own_support(self._cues, start._replace(pose=refined.pose), sure, edgings)
        if refined.reason or support <= APPEAL.usual_support:
            return 0.0
        self.results[row] = refined
        return APPEAL.odds_per_support * (support - APPEAL.usual_support)

    def guesses(self, rows: Indices) -> Guesses:
        poses = [self.results[row].pose @ invert(self._parts[row].centre_from_part) for row in rows]
        return self._guesses.taken(rows)._replace(poses=np.array(poses))

    def _placed(self, row: int) -> Placed:
        model, pose = self._parts[row].model, self.results[row].pose
        return Placed(model, pose, chosen_error_mm(self._scene.cues[0], model, pose))


def _doubtful(relations: Relations, traits: Traits, odds: Floats, sure: Indices) -> Indices:
    """In a heap, the likeliest guesses that no sure one rules out.

    Where the parts lie apart, what is left with sharp edges is their shadows and the carrier's wires.
    """
    is_heap = len(sure) >= APPEAL.least_sure and traits.clearances[0, 0] < RESTING.sufficient_share
    is_open = is_heap & ~relations.are_rivals[:, sure].any(axis=1)
    rows = np.flatnonzero(is_open & (odds[:, 0] > APPEAL.least_odds))
    chosen: list[int] = []
    for row in rows[np.argsort(-odds[rows].sum(axis=1), kind="stable")]:
        if relations.are_rivals[row, chosen].sum() < APPEAL.most_rivals:
            chosen.append(row)
    return np.array(chosen[: APPEAL.most_poses], np.intp)
