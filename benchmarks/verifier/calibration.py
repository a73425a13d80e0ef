"""Turn the network's odds into probabilities, and the fit's scatter into covariances, on scenes new to it."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, logit
from scipy.stats import chi2
from verifier.examples import sensed_poses

from posegauge.estimate.estimator import LEAST_CONFIDENCE, refine_candidate
from posegauge.estimate.options import CHOICE
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.refine.uncertainty import Spread, covariance_of
from posegauge.estimate.search.context.standing import chances
from posegauge.estimate.search.selection import leading_guesses
from posegauge.estimate.search.trials import verified
from posegauge.estimate.verify.odds import odds_terms
from posegauge.geometry.distances.measures import closest_equivalents
from posegauge.geometry.poses import invert, transform, vector_from_rotation

# Poses with lower odds in context are not refined, as in the estimator.
_LEAST_REFINED_ODDS = -1.5
_DEFAULT_ODDS_WITH_DEPTH = 0.6535
"""These odds get the default least confidence. On the real frames, lower ones admit too many false cartons."""
_TAILS = 6
"""The degrees of freedom of the Student's t that the errors are fitted with."""


class Outcome(NamedTuple):
    """A chosen pose. `miss` is its error in the terms of a covariance, if it is right and was refined."""

    odds: float
    lone_odds: float
    is_right: bool
    is_wanted: bool
    spread: Spread | None
    miss: np.ndarray | None


def outcomes_of(searched):
    """What the estimator chooses in these scenes, and how many parts it should find."""
    outcomes, wanted = [], 0
    for scene, capture, guesses in searched:
        outcomes += _chosen(scene, capture, guesses) if len(guesses.poses) else []
        wanted += np.count_nonzero(scene.visible_share >= 0.5)
    return outcomes, wanted


def _chosen(scene, capture, guesses):
    free = set(range(len(scene.poses)))
    for leader, odds in zip(*leading_guesses(capture, guesses), strict=True):
        prepared, lone_odds = guesses.parts[guesses.kinds[leader]], guesses.odds[leader, 0]
        pose, spread, miss = guesses.poses[leader] @ prepared.centre_from_part, None, None
        if odds > _LEAST_REFINED_ODDS:
            refined = refine_candidate(capture, prepared, pose)
            if refined.reason:
                continue
            pose, spread = refined.pose, refined.spread
            level = capture.suited_to(prepared.model)
            lone_odds = verified(level, prepared, pose[None] @ invert(prepared.centre_from_part), SAMPLES)[0, 0]
        rows = [row for row in free if scene.parts[scene.part_rows[row]] is prepared.part]
        gaps = prepared.gaps(pose, sensed_poses(scene)[rows]) if rows else np.ones(1)
        is_right, is_wanted = gaps.min() < CHOICE.right_diameters, False
        if is_right:
            free.remove(row := rows[gaps.argmin()])
            is_wanted = scene.visible_share[row] >= 0.5
            miss = miss_of(prepared, pose, scene.poses[row]) if spread else None
        yield Outcome(odds, lone_odds, is_right, is_wanted, spread, miss)


def miss_of(prepared, pose, truth):
    truth = closest_equivalents(prepared.corners, truth, pose, prepared.look_alike)[1]
    shift = transform(pose, prepared.model.centre) - transform(truth, prepared.model.centre)
    return np.append(shift, vector_from_rotation(pose[:3, :3] @ truth[:3, :3].T))


def fitted_chances(outcomes, has_depth):
    signs = np.where([each.is_right for each in outcomes], 1, -1)
    chosen, lone = np.array([(each.odds, each.lone_odds) for each in outcomes]).T
    regression = _regression_through_default if has_depth else _regression
    return {"chosen": regression(odds_terms(chosen), signs), "lone": _regression(odds_terms(lone), signs)}


def _regression_through_default(terms, signs):
    def weights(slopes):
        return np.append(slopes, logit(LEAST_CONFIDENCE) - slopes[0] * _DEFAULT_ODDS_WITH_DEPTH)

    return weights(minimize(lambda slopes: -log_expit(signs * (terms @ weights(slopes))).sum(), [1.0, 1]).x)


def _regression(terms, signs):
    """Logistic, with a slight pull towards the network's own odds."""
    start = np.array([1.0, 1, 0])
    return minimize(lambda own: -log_expit(signs * (terms @ own)).sum() + 0.1 * np.sum((own - start) ** 2), start).x


def fitted_spreads(outcomes):
    """The likeliest rates, scaled so that the 95 % region holds that share of the errors."""
    own = [each for each in outcomes if each.miss is not None]
    count = 1 + 4 * len(own[0].spread.lengths_mm)
    # A covariance is linear in its rates.
    bases = np.array([[covariance_of(each.spread, {"spread": rates}) for rates in np.eye(count)] for each in own])
    misses = np.array([each.miss for each in own])
    rates = np.exp(minimize(_surprise, np.full(count, -2.0), (bases, misses), bounds=[(-8, 5)] * count).x)
    sizes = _sizes(np.einsum("k,nkij->nij", rates, bases), misses)
    return {"spread": rates * np.quantile(sizes, 0.95) / chi2.ppf(0.95, 6)}


def _surprise(logarithms, bases, misses):
    covariances = np.einsum("k,nkij->nij", np.exp(logarithms), bases)
    return np.mean(np.linalg.slogdet(covariances)[1] + (_TAILS + 6) * np.log1p(_sizes(covariances, misses) / _TAILS))


def _sizes(covariances, misses):
    return np.vecdot(misses, np.linalg.solve(covariances, misses[..., None])[..., 0])


def report(outcomes, wanted, weights):
    confidences = chances(np.array([each.odds for each in outcomes]), weights)
    is_right = np.array([each.is_right for each in outcomes])
    kept = [each for each, chance in zip(outcomes, confidences, strict=True) if chance >= LEAST_CONFIDENCE]
    yield f"found {sum(each.is_wanted for each in kept)} of {wanted} parts that are half visible"
    yield f"{sum(not each.is_right for each in kept)} of {len(kept)} poses are false"
    for low, high in ((0.2, 0.4), (0.4, 0.6), (0.7, 0.9), (0.92, 0.98), (0.98, 1)):
        rows = (low < confidences) & (confidences <= high)
        yield f"confidence {low} to {high}: {is_right[rows].mean():.1%} of {rows.sum()} right"
    own = [each for each in kept if each.miss is not None]
    covariances = np.array([covariance_of(each.spread, weights) for each in own])
    share = np.mean(_sizes(covariances, np.array([each.miss for each in own])) < chi2.ppf(0.95, 6))
    yield f"the 95 % region holds {share:.1%} of {len(own)} true poses"
