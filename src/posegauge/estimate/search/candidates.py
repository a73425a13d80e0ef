"""From thousands of rough poses of a part's centre to a short list of distinct ones that are worth refining."""

import numpy as np
from scipy.spatial.distance import cdist

from posegauge.estimate.lanes import LANES
from posegauge.estimate.options import NEAR, SEARCH, THRIFT, Retries, Screening
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.plain_options import RESTING, SIFTING
from posegauge.estimate.search.champions import Champions
from posegauge.estimate.search.climbing import climbed
from posegauge.estimate.search.judged import FittedCandidates, Judged, distinct_rows, joined, merged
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
from posegauge.geometry.poses import Floats, Poses, invert, nudge

_NO_CHAMPIONS = Champions()
_NONE = np.zeros((0, 4, 4))


def screened_with_variations(level: Level, prepared: PreparedPart, rough: Poses, variation_rounds: int) -> Judged:
    first, *later = SEARCH.rounds
    found = _first_round(level, prepared, sifted(level, prepared, rough))
    tried = _NONE
    for _ in range(variation_rounds):
        count = max(SEARCH.varied_poses, round(SEARCH.varied_share * len(found.poses)))
        count += SEARCH.varied_each_likely * _likely_spots(prepared, found) if level.has_depth else 0
        best = found.best_distinct(prepared, _retries(level, prepared).apart_radii, count)
        starts = _new_ones(level, prepared, best, tried, THRIFT.new_start).poses
        tried = np.concatenate([tried, starts])
        found = _survivors(prepared, joined([found, _varied(level, prepared, starts)]), first)
    for plan in later:
        found = _screened(level, prepared, found.poses, plan, unfitted=_unfitted(level, found, plan))
    return found


def screened_on_ground(level: Level, prepared: PreparedPart, poses: Poses, up: Floats) -> Judged:
    """They stay on the plane that they rest on. In the end each is also set free, as the plane is not exact."""
    leash, last = Leash(up=up), SEARCH.rounds[-1]
    poses = sifted(level, prepared, poses)
    for plan in RESTING.rounds:
        poses = _screened(level, prepared, poses, plan, leash).poses
    held = _screened(level, prepared, poses, last, leash)
    for spread in RESTING.tremble_radii:
        best = held.best_distinct(prepared, SEARCH.retries.apart_radii, SEARCH.retries.most_trembled)
        starts = best.poses[: max(RESTING.least_trembled, np.count_nonzero(best.scores > SEARCH.trembled_odds))]
        held = _with_moves(level, prepared, held, prepared.variations.along_ground(starts, spread, up), leash)
    freed = _screened(level, prepared, held.poses[held.scores > SEARCH.plausible_odds], last)
    return merged(prepared, [climbed(level, prepared, held, up), freed])


def finished(
    level: Level, prepared: PreparedPart, found: Judged, champions: Champions = _NO_CHAMPIONS
) -> FittedCandidates:
    """The likely poses are varied once more, since only the finest round tells instances from their echoes."""
    if len(starts := _starts(level, prepared, found, champions, SEARCH.last_varied_odds, SEARCH.most_last_varied)):
        varied = _varied(level, prepared, starts).taken(slice(SEARCH.last_variations * len(starts)))
        varied, last = _new_ones(level, prepared, varied, found.poses, THRIFT.new_variation), SEARCH.rounds[-1]
        varied = _screened(level, prepared, varied.poses, last, unfitted=_unfitted(level, varied, last))
        found = merged(prepared, [found, varied])
    retries = _retries(level, prepared)
    for turn, spread in enumerate(retries.tremble_radii):
        least_odds = SEARCH.trembled_odds + level.has_depth * turn * THRIFT.rising_odds
        if len(starts := _starts(level, prepared, found, champions, least_odds, retries.most_trembled)):
            found = _with_moves(level, prepared, found, prepared.variations.closely_around(starts, spread))
    if not level.has_depth and len(level.viewpoints) > 1:
        found = climbed(level, prepared, found)
    return found.as_candidates(prepared)


def _is_slender(level: Level, prepared: PreparedPart) -> bool:
    """Depth shows only a strip of such a part, which holds its fit loosely."""
    return level.has_depth and prepared.model.is_slender


def _retries(level: Level, prepared: PreparedPart) -> Retries:
    return SEARCH.slender_retries if _is_slender(level, prepared) else SEARCH.retries


def _likely_spots(prepared: PreparedPart, found: Judged) -> int:
    likely = found.taken(found.odds[:, 0] > 0)
    return len(likely.best_distinct(prepared, SEARCH.likely_apart_radii, len(likely.poses)).poses)


def _new_ones(level: Level, prepared: PreparedPart, offered: Judged, known: Poses, apart: float) -> Judged:
    if not level.has_depth:
        return offered
    rows = ((each[:, :3] / [1, 1, 1, prepared.model.radius]).reshape(-1, 12) for each in (offered.poses, known))
    return offered.taken((cdist(*rows, "chebyshev") > apart).all(axis=1))


def _unfitted(level: Level, found: Judged, plan: Screening) -> Poses:
    """Highlights and holes in the depth can lead the finest fit astray, so its likelier starts stay in the running."""
    return found.poses[(found.scores > THRIFT.unfitted_odds) & (level.has_depth and plan.samples == SAMPLES)]


def _varied(level: Level, prepared: PreparedPart, starts: Poses) -> Judged:
    poses = prepared.variations.around(starts, level.has_depth)
    if _is_slender(level, prepared):
        poses = np.concatenate([poses, prepared.variations.slipped(starts)])
    if not level.has_depth:
        poses = fitted(level, prepared, poses, SEARCH.plain_widths[: SEARCH.sifted_steps], SEARCH.rounds[0].samples)
        poses = poses[best_share(rough_scores(level, prepared, poses), SIFTING.varied_share)]
    return _first_round(level, prepared, poses)


def _first_round(level: Level, prepared: PreparedPart, poses: Poses) -> Judged:
    """Depth shows most poses to be hopeless at a glance, halfway through their fit."""
    plan = SEARCH.rounds[0]
    if level.has_depth:
        poses = fitted(level, prepared, poses, plan.widths[: SEARCH.sifted_steps], plan.samples)
        glances = verified(level, prepared, poses, LANES).mean(axis=1)
        poses = poses[best_share(glances, SEARCH.sifted_share, least=0)]
        plan = plan._replace(widths=plan.widths[SEARCH.sifted_steps :])
    return _screened(level, prepared, poses, plan)


def _starts(
    level: Level, prepared: PreparedPart, found: Judged, champions: Champions, least_odds: float, most: int
) -> Poses:
    """The distinct poses above these odds. Where depth shows many likely ones, as many of the next best join them."""
    best = found.best_distinct(prepared, _retries(level, prepared).apart_radii, most)
    best = best.taken(~champions.outclass(prepared, best))
    count = np.count_nonzero(best.scores > least_odds) + level.has_depth * np.count_nonzero(best.odds[:, 0] > 0)
    return best.poses[:count]


def _with_moves(level: Level, prepared: PreparedPart, found: Judged, moved: Poses, leash: Leash = FREE) -> Judged:
    moved = fitted(level, prepared, moved, SEARCH.tremble_widths, SEARCH.plain_samples, leash)
    scores = fit_scores(level, prepared, moved, SEARCH.plain_samples)
    are_best = ranks(-scores.reshape(-1, SEARCH.trembles)).ravel() < _retries(level, prepared).judged_trembles
    moved, scores = moved[are_best], scores[are_best]
    if level.has_depth:
        moved = moved[distinct_rows(prepared, moved, scores, THRIFT.trembles_apart_radii, len(moved))]
    return merged(prepared, [found, Judged(moved, verified(level, prepared, moved, SAMPLES))])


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
        poses = poses[distinct_rows(prepared, poses, scores, plan.apart * search_mm / radius, plan.survivors)]
    return poses @ prepared.centre_from_part


def _screened(
    level: Level, prepared: PreparedPart, poses: Poses, plan: Screening, leash: Leash = FREE, unfitted: Poses = _NONE
) -> Judged:
    """The `unfitted` are judged as they are, beside the fitted `poses`."""
    poses = np.concatenate([fitted_in_round(level, prepared, poses, plan, leash), unfitted])
    found = Judged(poses, verified(level, prepared, poses, plan.samples))
    if plan.samples == SAMPLES:
        return found.best_distinct(prepared, plan.apart, len(poses))
    return _survivors(prepared, found, plan)


def _survivors(prepared: PreparedPart, found: Judged, plan: Screening) -> Judged:
    fewest, most = (round(share * plan.survivors) for share in SEARCH.survivor_range)
    best = found.best_distinct(prepared, plan.apart, most)
    return best.taken(slice(max(fewest, np.count_nonzero(best.scores > SEARCH.plausible_odds))))
