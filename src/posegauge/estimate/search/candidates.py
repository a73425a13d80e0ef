"""From thousands of rough poses to a short list of distinct ones that are worth refining."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posegauge.estimate.cues.maps import IMAGE_EDGES
from posegauge.estimate.options import CHOICE, NEAR, SEARCH, Screening, Search
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.repeats import distinct_poses
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import Box, are_in_boxes, distance_spans, tiles_with_edges
from posegauge.estimate.search.scene import Level, PreparedCapture
from posegauge.estimate.search.screening import fit_poses, place_along_rays, score_poses
from posegauge.estimate.threads import in_pieces
from posegauge.estimate.verify.odds import odds_of
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, nudge, transform

_POSES_A_PIECE = 64


class Candidates(NamedTuple):
    """Poses of a part in the first view's camera, and scores that say which to try first."""

    poses: Poses
    scores: Floats


class FittedCandidates(Candidates):
    """Poses that fit the images so well that they can be judged before they are refined."""


def search_boxes(
    scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box], options: Search = SEARCH
) -> Candidates:
    """Point pairs vote where a box has depth, and elsewhere templates are matched."""
    found = [np.zeros((0, 4, 4))]
    for view in sorted({box.view for box in boxes}):
        found.append(rough_poses(scene, prepared, [box for box in boxes if box.view == view], options))
    return short_list(scene.suited_to(prepared.model.size), prepared, np.concatenate(found), options)


def short_list(level: Level, prepared: PreparedPart, rough: Poses, options: Search = SEARCH) -> Candidates:
    """From poses of the part's centre."""
    first, *later = options.rounds
    poses, scores = _screened(level, prepared, rough, first)
    for _ in range(options.variation_rounds):
        count = max(options.varied_poses, round(options.varied_share * len(poses)))
        best = _best_distinct(prepared, poses, scores, options.varied_apart_radii, count).poses
        more = _screened(level, prepared, prepared.variations.around(best, level.has_depth), first)
        poses, scores = np.concatenate([poses, more.poses]), np.concatenate([scores, more.scores])
        poses, scores = _survivors(prepared, poses, scores, first)
    for plan in later:
        poses, scores = _screened(level, prepared, poses, plan)
    poses, scores = _looked_again(level, prepared, Candidates(poses, scores), options)
    has_both = level.has_depth and IMAGE_EDGES in level.maps.kinds
    for spread in () if has_both else options.tremble_radii:
        poses, scores = _trembled(level, prepared, Candidates(poses, scores), spread, options)
    return FittedCandidates(poses @ prepared.centre_from_part, scores)


def _looked_again(level: Level, prepared: PreparedPart, found: Candidates, options: Search) -> Candidates:
    """Only the finest round tells the instances from their echoes, so each of them is varied once more."""
    first, *_, last = options.rounds
    best = _best_distinct(prepared, *found, options.varied_apart_radii, options.most_last_varied)
    if not len(starts := best.poses[best.scores > options.last_varied_odds]):
        return found
    varied = _screened(level, prepared, prepared.variations.around(starts, level.has_depth), first).poses
    more = _screened(level, prepared, varied[: options.last_variations * len(starts)], last)
    poses, scores = map(np.concatenate, zip(found, more, strict=True))
    return _best_distinct(prepared, poses, scores, last.apart, len(poses))


def _trembled(level: Level, prepared: PreparedPart, found: Candidates, spread: float, options: Search) -> Candidates:
    best = _best_distinct(prepared, *found, options.varied_apart_radii, options.most_trembled)
    if not len(starts := best.poses[best.scores > options.trembled_odds]):
        return found
    moved = prepared.variations.closely_around(starts, spread)
    moved = fitted(level, prepared, moved, options.tremble_widths, options.plain_samples)
    poses, scores = np.concatenate([found.poses, moved]), verified(level, prepared, moved, SAMPLES).mean(axis=1)
    return _best_distinct(prepared, poses, np.append(found.scores, scores), options.rounds[-1].apart, len(poses))


def rough_poses(
    scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box], options: Search = SEARCH
) -> Poses:
    """Of the part's centre, in boxes of one view."""
    level, index, radius = scene.suited_to(prepared.model.size), scene.cue_of(boxes[0].view), prepared.model.radius
    cue = scene.cues[index]

    def is_sought(points: Floats) -> Mask:
        return are_in_boxes(points, cue.camera, boxes)

    if level.maps.depth_of[index] >= 0:
        scan = level.scan(level.maps.depth_of[index])
        surface, edges = (own[is_sought(transform(cue.camera_from_first, own[:, :3]))] for own in scan)
        poses, votes = prepared.pairs.vote(surface, edges, options.most_references)
        count = max(options.voted_poses, round(options.voted_share * len(poses)))
        return poses[_best_here_and_there((cue.camera_from_first @ poses)[:, :3, 3], votes, radius, count)]
    if not (tiles := tiles_with_edges(level, index, is_sought, prepared.model)):
        return np.zeros((0, 4, 4))
    matches = prepared.templates.search(level.edges_beside(index), tiles)
    best = _best_here_and_there(matches.centres, matches.scores, radius, options.matched_poses)
    poses = invert(cue.camera_from_first) @ prepared.templates.poses_of(matches, best)
    spans = distance_spans(level, index, matches.centres[best], radius)
    own = np.equal(level.places, level.places[index]) & (level.maps.kinds >= 0)
    plan = np.array(options.template_widths), options.plain_samples, np.eye(4), np.inf

    def placed(rows: slice) -> Poses:
        fitting = fit_poses(level.maps, own, prepared.tiles, radius, poses[rows], *plan)
        return place_along_rays(level.maps, prepared.tiles, radius, fitting, spans[rows], index)

    return np.concatenate(in_pieces(placed, len(poses), _POSES_A_PIECE))


def hypotheses_near(scene: PreparedCapture, prepared: PreparedPart, start: Poses, search_mm: float) -> Poses:
    """The few best distinct poses of the part about `search_mm` and a few degrees from a start."""
    radius, middle = prepared.model.radius, start @ invert(prepared.centre_from_part)
    level = scene.suited_to(min(prepared.model.size, NEAR.size_searches * search_mm))
    turn = np.clip(search_mm / radius, *np.radians(NEAR.turns_deg))
    steps = NEAR.scatter * np.random.default_rng(0).normal(size=(NEAR.poses - 1, 6)) * np.repeat([search_mm, turn], 3)
    poses, reach_mm = middle @ nudge(np.vstack([np.zeros(6), steps]), np.zeros(3)), max(search_mm, turn * radius)
    for plan in NEAR.rounds:
        *widths, last = np.array(plan.widths) * search_mm / radius
        poses = fitted(level, prepared, poses, widths, plan.samples, middle, reach_mm)
        scores = score_poses(level.maps, prepared.tiles, radius, poses, last, plan.samples, middle, float(reach_mm))
        poses = _best_distinct(prepared, poses, scores, plan.apart * search_mm / radius, plan.survivors).poses
    return poses @ prepared.centre_from_part


def fitted(
    level: Level,
    prepared: PreparedPart,
    poses: Poses,
    widths: Sequence[float],
    samples: int,
    start: Poses | None = None,
    search_mm: float = np.inf,
) -> Poses:
    """Poses of the part's centre, after a step at each of the `widths`, in radii."""
    viewpoints = _viewpoints(level, samples) if level.has_depth else level.viewpoints
    is_used = np.isin(np.arange(len(level.cues)), np.concatenate(viewpoints))
    given = level.maps, is_used & (level.maps.kinds >= 0), prepared.tiles, prepared.model.radius
    plan = np.array(widths), samples, np.eye(4) if start is None else start, float(search_mm)
    return np.concatenate(in_pieces(lambda rows: fit_poses(*given, poses[rows], *plan), len(poses), _POSES_A_PIECE))


def fitted_in_round(level: Level, prepared: PreparedPart, poses: Poses, plan: Screening) -> Poses:
    if level.has_depth or plan.widths[0] < SEARCH.plain_widths[0]:
        return fitted(level, prepared, poses, plan.widths, plan.samples)
    return fitted(level, prepared, poses, SEARCH.plain_widths, SEARCH.plain_samples)


def verified(level: Level, prepared: PreparedPart, poses: Poses, samples: int) -> Floats:
    """(n, 2): the log odds that poses of the part's centre are right, and that they are tight."""
    odds = odds_of(level.maps, _viewpoints(level, samples), prepared.tiles, prepared.model.size, poses, samples)
    if samples < SAMPLES:
        return odds
    # The network forgives what poor sensors do. The fit's own score is sharper, and errs in other ways.
    given = level.maps, prepared.tiles, prepared.model.radius

    def score(rows: slice) -> Floats:
        own = [score_poses(*given, poses[rows], width, samples, np.eye(4), np.inf) for width in CHOICE.score_widths]
        return np.sum(own, axis=0)

    scores = np.concatenate(in_pieces(score, len(poses), _POSES_A_PIECE)) / np.sqrt(len(level.viewpoints))
    right = CHOICE.score_in_right * np.clip(scores, -CHOICE.most_score, CHOICE.most_score)
    return odds + np.column_stack([right, CHOICE.score_in_tight * scores])


def _viewpoints(level: Level, samples: int) -> list[Indices]:
    return level.viewpoints if samples == SAMPLES else level.leading


def _screened(level: Level, prepared: PreparedPart, poses: Poses, plan: Screening) -> Candidates:
    poses = fitted_in_round(level, prepared, poses, plan)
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


def _best_here_and_there(centres: Floats, scores: Floats, radius: float, count: int) -> Indices:
    """By score, lowered by the rank among neighbours, lest the echoes of a clear part crowd out a faint one."""
    distance = np.median(centres[:, 2]) if len(centres) else 1.0
    cells = np.floor(centres[:, :2] / centres[:, 2:] * (2 * distance / radius)) @ [1, 1e6]
    order = np.lexsort((-scores, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    # Neighbours stay together, and find their pixels in the processor's cache.
    return order[np.sort(np.argsort(-scores[order] / (1 + ranks) ** SEARCH.rank_power, kind="stable")[:count])]
