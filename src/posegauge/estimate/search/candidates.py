"""From thousands of rough poses to a short list of distinct ones that are worth refining."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posegauge.estimate.lanes import LANES
from posegauge.estimate.options import NEAR, SEARCH, Screening
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.plain_options import RESTING, SIFTING
from posegauge.estimate.repeats import distinct_poses
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import Level, PreparedCapture
from posegauge.estimate.search.screening import FREE, Leash, score_poses
from posegauge.estimate.search.trials import (
    best_share,
    fit_scores,
    fitted,
    fitted_in_round,
    ranks,
    rough_scores,
    sifted,
    verified,
)
from posegauge.geometry.poses import Floats, Indices, Poses, invert, nudge


class Candidates(NamedTuple):
    """Poses of a part in the first view's camera, and scores that say which to try first."""

    poses: Poses
    scores: Floats


class FittedCandidates(Candidates):
    """Poses that fit the images so well that they can be judged before they are refined."""


def short_list(level: Level, prepared: PreparedPart, rough: Poses) -> Candidates:
    """From poses of the part's centre."""
    return finished(level, prepared, screened_with_variations(level, prepared, rough, SEARCH.variation_rounds))


def screened_with_variations(level: Level, prepared: PreparedPart, rough: Poses, variation_rounds: int) -> Candidates:
    """Here, and until they are `finished`, the poses are those of the part's centre."""
    first, *later = SEARCH.rounds
    poses, scores = _first_round(level, prepared, sifted(level, prepared, rough))
    for _ in range(variation_rounds):
        count = max(SEARCH.varied_poses, round(SEARCH.varied_share * len(poses)))
        best = _best_distinct(prepared, poses, scores, SEARCH.varied_apart_radii, count).poses
        more = _varied(level, prepared, best)
        poses, scores = np.concatenate([poses, more.poses]), np.concatenate([scores, more.scores])
        poses, scores = _survivors(prepared, poses, scores, first)
    for plan in later:
        poses, scores = _screened(level, prepared, poses, plan)
    return Candidates(poses, scores)


def screened_on_ground(level: Level, prepared: PreparedPart, poses: Poses, up: Floats) -> Candidates:
    """They stay on the plane that they rest on. In the end each is also set free, as the plane is not exact."""
    leash, last = Leash(up=up), SEARCH.rounds[-1]
    poses = sifted(level, prepared, poses)
    for plan in RESTING.rounds:
        poses = _screened(level, prepared, poses, plan, leash).poses
    held = _screened(level, prepared, poses, last, leash)
    for spread in RESTING.tremble_radii:
        best = _best_distinct(prepared, *held, SEARCH.varied_apart_radii, SEARCH.most_trembled)
        starts = best.poses[: max(RESTING.least_trembled, np.count_nonzero(best.scores > SEARCH.trembled_odds))]
        held = _with_moves(level, prepared, held, prepared.variations.along_ground(starts, spread, up), leash)
    return merged(prepared, [held, _screened(level, prepared, held.poses[held.scores > SEARCH.plausible_odds], last)])


def merged(prepared: PreparedPart, lists: Sequence[Candidates]) -> Candidates:
    poses, scores = map(np.concatenate, zip(*lists, strict=True))
    return _best_distinct(prepared, poses, scores, SEARCH.rounds[-1].apart, len(poses))


def finished(level: Level, prepared: PreparedPart, found: Candidates) -> Candidates:
    found = _looked_again(level, prepared, found)
    for spread in (
        SEARCH.slender_tremble_radii if level.has_depth and prepared.model.is_slender else SEARCH.tremble_radii
    ):
        found = _trembled(level, prepared, found, spread)
    return FittedCandidates(found.poses @ prepared.centre_from_part, found.scores)


def _looked_again(level: Level, prepared: PreparedPart, found: Candidates) -> Candidates:
    """Only the finest round tells the instances from their echoes, so each of them is varied once more."""
    if not len(starts := _starts(level, prepared, found, SEARCH.last_varied_odds, SEARCH.most_last_varied)):
        return found
    varied = _varied(level, prepared, starts).poses[: SEARCH.last_variations * len(starts)]
    return merged(prepared, [found, _screened(level, prepared, varied, SEARCH.rounds[-1])])


def _varied(level: Level, prepared: PreparedPart, starts: Poses) -> Candidates:
    poses = prepared.variations.around(starts, level.has_depth)
    if not level.has_depth:
        poses = fitted(level, prepared, poses, SEARCH.plain_widths[: SEARCH.sifted_steps], SEARCH.rounds[0].samples)
        poses = poses[best_share(rough_scores(level, prepared, poses), SIFTING.varied_share)]
    return _first_round(level, prepared, poses)


def _first_round(level: Level, prepared: PreparedPart, poses: Poses) -> Candidates:
    """Depth shows most poses to be hopeless at a glance, halfway through their fit."""
    plan = SEARCH.rounds[0]
    if level.has_depth:
        poses = fitted(level, prepared, poses, plan.widths[: SEARCH.sifted_steps], plan.samples)
        glances = verified(level, prepared, poses, LANES).mean(axis=1)
        poses = poses[best_share(glances, SEARCH.sifted_share, least=0)]
        plan = plan._replace(widths=plan.widths[SEARCH.sifted_steps :])
    return _screened(level, prepared, poses, plan)


def _trembled(level: Level, prepared: PreparedPart, found: Candidates, spread: float) -> Candidates:
    if not len(starts := _starts(level, prepared, found, SEARCH.trembled_odds, SEARCH.most_trembled)):
        return found
    return _with_moves(level, prepared, found, prepared.variations.closely_around(starts, spread))


def _starts(level: Level, prepared: PreparedPart, found: Candidates, least_odds: float, most: int) -> Poses:
    """The distinct poses above these odds. Where depth shows many likely ones, as many of the next best join them."""
    poses, scores = _best_distinct(prepared, *found, SEARCH.varied_apart_radii, most)
    return poses[: np.count_nonzero(scores > least_odds) + level.has_depth * np.count_nonzero(scores > 0)]


def _with_moves(
    level: Level, prepared: PreparedPart, found: Candidates, moved: Poses, leash: Leash = FREE
) -> Candidates:
    moved = fitted(level, prepared, moved, SEARCH.tremble_widths, SEARCH.plain_samples, leash)
    scores = fit_scores(level, prepared, moved, SEARCH.plain_samples).reshape(-1, SEARCH.trembles)
    moved = moved[(ranks(-scores) < SEARCH.judged_trembles).ravel()]
    return merged(prepared, [found, Candidates(moved, verified(level, prepared, moved, SAMPLES).mean(axis=1))])


def hypotheses_near(scene: PreparedCapture, prepared: PreparedPart, start: Poses, search_mm: float) -> Poses:
    """The few best distinct poses of the part about `search_mm` and a few degrees from a start."""
    radius, middle = prepared.model.radius, start @ invert(prepared.centre_from_part)
    level = scene.suited_to(prepared.model, NEAR.size_searches * search_mm)
    turn = np.clip(search_mm / radius, *np.radians(NEAR.turns_deg))
    steps = NEAR.scatter * np.random.default_rng(0).normal(size=(NEAR.poses - 1, 6)) * np.repeat([search_mm, turn], 3)
    poses = middle @ nudge(np.vstack([np.zeros(6), steps]), np.zeros(3))
    leash = Leash(middle, float(max(search_mm, turn * radius)))
    for plan in NEAR.rounds:
        *widths, last = np.array(plan.widths) * search_mm / radius
        poses = fitted(level, prepared, poses, widths, plan.samples, leash)
        scores = score_poses(level.maps, prepared.tiles, radius, poses, last, plan.samples, leash)
        poses = _best_distinct(prepared, poses, scores, plan.apart * search_mm / radius, plan.survivors).poses
    return poses @ prepared.centre_from_part


def _screened(level: Level, prepared: PreparedPart, poses: Poses, plan: Screening, leash: Leash = FREE) -> Candidates:
    starts, poses = poses, fitted_in_round(level, prepared, poses, plan, leash)
    if level.has_depth and plan.samples == SAMPLES:
        # Highlights and holes in the depth can lead the finest fit astray.
        poses = np.concatenate([poses, starts])
    odds = verified(level, prepared, poses, plan.samples)
    if plan.samples == SAMPLES:
        return _best_distinct(prepared, poses, odds.mean(axis=1), plan.apart, len(poses))
    return _survivors(prepared, poses, odds.mean(axis=1), plan)


def _survivors(prepared: PreparedPart, poses: Poses, scores: Floats, plan: Screening) -> Candidates:
    fewest, most = (round(share * plan.survivors) for share in SEARCH.survivor_range)
    poses, scores = _best_distinct(prepared, poses, scores, plan.apart, most)
    count = max(fewest, np.count_nonzero(scores > SEARCH.plausible_odds))
    return Candidates(poses[:count], scores[:count])


def _best_distinct(prepared: PreparedPart, poses: Poses, scores: Floats, apart_radii: float, count: int) -> Candidates:
    kept = distinct_rows(prepared, poses, scores, apart_radii, count)
    return Candidates(poses[kept], scores[kept])


def distinct_rows(prepared: PreparedPart, poses: Poses, scores: Floats, apart_radii: float, count: int) -> Indices:
    """The best `count` poses of the part's centre that repeat no better one."""
    order = np.argsort(-scores, kind="stable")
    own = poses[order] @ prepared.centre_from_part
    return order[distinct_poses(prepared.symmetry, prepared.pivot, prepared.model.radius, own, apart_radii, count)]
