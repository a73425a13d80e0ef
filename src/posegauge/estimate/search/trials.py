"""Many poses of a part's centre at once: fitted, scored, judged, and sifted at a glance."""

import math
from collections.abc import Sequence

import numpy as np

from posegauge.estimate.lanes import LANES
from posegauge.estimate.options import CHOICE, SEARCH, Screening
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.plain_options import SIFTING
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import Level
from posegauge.estimate.search.screening import FREE, POSES_A_PIECE, Leash, fit_poses, score_poses
from posegauge.estimate.threads import in_pieces
from posegauge.estimate.verify.odds import odds_of
from posegauge.geometry.poses import Floats, Indices, Poses


def fitted(
    level: Level,
    prepared: PreparedPart,
    poses: Poses,
    widths: Sequence[float],
    samples: int,
    leash: Leash = FREE,
) -> Poses:
    """Poses of the part's centre, after a step at each of the `widths`, in radii."""
    viewpoints = _viewpoints(level, samples) if level.has_depth else level.viewpoints
    is_used = np.isin(np.arange(len(level.cues)), np.concatenate(viewpoints))
    given = level.maps, is_used & (level.maps.kinds >= 0), prepared.tiles, prepared.model.radius
    plan = np.array(widths), samples, leash
    return np.concatenate(in_pieces(lambda rows: fit_poses(*given, poses[rows], *plan), len(poses), POSES_A_PIECE))


def fitted_in_round(level: Level, prepared: PreparedPart, poses: Poses, plan: Screening, leash: Leash = FREE) -> Poses:
    if level.has_depth or plan.widths[0] < SEARCH.plain_widths[0]:
        return fitted(level, prepared, poses, plan.widths, plan.samples, leash)
    return fitted(level, prepared, poses, SEARCH.plain_widths, SEARCH.plain_samples, leash)


def verified(level: Level, prepared: PreparedPart, poses: Poses, samples: int) -> Floats:
    """(n, 2): the log odds that poses of the part's centre are right, and that they are tight."""
    given = level.maps, _viewpoints(level, samples), prepared.tiles, prepared.model.size
    odds = odds_of(*given, poses, samples, is_scout=samples <= SEARCH.rounds[0].samples)
    if samples < SAMPLES:
        return odds
    # The network forgives what poor sensors do. The fit's own score is sharper, and errs in other ways.
    scores = fit_scores(level, prepared, poses, samples)
    right = CHOICE.score_in_right * np.clip(scores, -CHOICE.most_score, CHOICE.most_score)
    return odds + np.column_stack([right, CHOICE.score_in_tight * scores])


def fit_scores(
    level: Level, prepared: PreparedPart, poses: Poses, samples: int, widths: Sequence[float] = CHOICE.score_widths
) -> Floats:
    given = level.maps, prepared.tiles, prepared.model.radius

    def score(rows: slice) -> Floats:
        own = [score_poses(*given, poses[rows], width, samples, FREE) for width in widths]
        return np.sum(own, axis=0)

    return np.concatenate(in_pieces(score, len(poses), POSES_A_PIECE)) / np.sqrt(len(level.viewpoints))


def _viewpoints(level: Level, samples: int) -> list[Indices]:
    return level.viewpoints if samples == SAMPLES else level.leading


def sifted(level: Level, prepared: PreparedPart, poses: Poses) -> Poses:
    """Of matched templates, those that several plain cameras leave some hope for."""
    if level.has_depth or len(level.viewpoints) == 1 or len(poses) <= SIFTING.least_poses:
        return poses
    scores = rough_scores(level, prepared, poses)
    rows = best_share(scores, SIFTING.scored_share)
    glances = verified(level, prepared, poses[rows], LANES).mean(axis=1)
    return poses[rows[best_share(ranks(scores[rows]) + ranks(glances), SIFTING.glanced_share)]]


def rough_scores(level: Level, prepared: PreparedPart, poses: Poses) -> Floats:
    return fit_scores(level, prepared, poses, SEARCH.rounds[0].samples, [SIFTING.width_radii])


def ranks(scores: Floats) -> Floats:
    return scores.argsort(kind="stable").argsort().astype(float)


def best_share(scores: Floats, share: float, least: int = SIFTING.least_poses) -> Indices:
    """In their old order, since neighbours find their pixels in the processor's cache."""
    return np.sort(np.argsort(-scores, kind="stable")[: max(least, math.ceil(share * len(scores)))])
