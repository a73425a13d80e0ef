"""Choose among the candidates of all parts together, refine the chosen, and say how likely each is to be right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from posegauge.estimate.options import CHOICE, GROUND, SIZES
from posegauge.estimate.parts.aspects import SAMPLES
from posegauge.estimate.refine.descent import Refined
from posegauge.estimate.search.context.background import backgrounds_of
from posegauge.estimate.search.context.guesses import Guesses, aspects_at
from posegauge.estimate.search.context.relations import Relations
from posegauge.estimate.search.context.shadows import are_flush
from posegauge.estimate.search.context.standing import chances, odds_in_context
from posegauge.estimate.search.context.traits import traits_of
from posegauge.estimate.search.judged import Candidates, FittedCandidates, distinct_rows
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.trials import verified
from posegauge.estimate.threads import side_by_side
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert
from posegauge.model.part import Part

Refinement = Callable[[Sequence[tuple[PreparedPart, Poses]]], list[Refined]]
"""Of several parts, each with its pose."""


@dataclass(frozen=True, eq=False)
class Found:
    """`pose` is in the first view's camera, and `covariance` is as in `Refined`.

    `confidence` is the probability that no vertex is off by more than a tenth of the part's diameter.
    `size_share` is 1 unless the part's instances in this capture all seem smaller or larger than its mesh.
    """

    part: Part
    pose: Poses
    confidence: float
    covariance: Floats | None
    size_share: float = 1.0


@dataclass(frozen=True, eq=False)
class Survey:
    """`best_rejected` is the most confident pose below the least confidence, if there was any candidate."""

    found: list[Found]
    best_rejected: Found | None


def select(
    scene: PreparedCapture,
    proposed: Sequence[tuple[PreparedPart, Candidates]],
    refine: Refinement,
    least_confidence: float,
) -> Survey:
    if all(isinstance(own, FittedCandidates) for _, own in proposed):
        found = _chosen_then_refined(scene, guesses_of(scene, proposed), refine, least_confidence)
    else:
        found = _refined_then_chosen(scene, proposed, refine)
    return survey_of(found, least_confidence)


def survey_of(found: Sequence[Found], least_confidence: float) -> Survey:
    found = sorted(found, key=lambda each: -each.confidence)
    count = sum(each.confidence >= least_confidence for each in found)
    return Survey(found[:count], found[count] if count < len(found) else None)


def guesses_of(scene: PreparedCapture, proposed: Sequence[tuple[PreparedPart, Candidates]]) -> Guesses:
    """The plausible and distinct ones, and at least each part's best."""
    kinds, poses, odds = [np.zeros(0, np.intp)], [np.zeros((0, 4, 4))], [np.zeros((0, 2))]
    backgrounds = [np.zeros(0)]
    for kind, (prepared, candidates) in enumerate(proposed):
        centred = candidates.poses @ invert(prepared.centre_from_part)
        level = scene.suited_to(prepared.model)
        known = candidates.odds if isinstance(candidates, FittedCandidates) else None
        own = verified(level, prepared, centred, SAMPLES) if known is None else known
        least_odds = CHOICE.least_odds if level.has_depth else CHOICE.least_plain_odds
        rows = np.flatnonzero(own[:, 0] >= min(least_odds, own[:, 0].max(initial=-np.inf)))
        rows = rows[distinct_rows(prepared, centred[rows], own[rows].sum(axis=1), CHOICE.distinct_radii, len(rows))]
        kinds.append(np.full(len(rows), kind))
        poses.append(centred[rows])
        odds.append(own[rows])
        backgrounds.append(backgrounds_of(centred[:, :3, 3] / prepared.model.radius, own[:, 0])[rows])
    parts = [prepared for prepared, _ in proposed]
    return Guesses(
        parts, np.concatenate(kinds), np.concatenate(poses), np.concatenate(odds), np.concatenate(backgrounds)
    )


def leading_guesses(scene: PreparedCapture, guesses: Guesses) -> tuple[Indices, Floats]:
    """Those that no likelier one rules out, and their log odds of being right."""
    relations, traits = side_by_side(partial(Relations, scene, guesses), partial(traits_of, scene, guesses))
    alone = guesses.odds - GROUND.flush_odds * are_flush(scene, guesses)[:, None]
    odds = odds_in_context(relations, traits, alone, scene.weights)
    odds -= SIZES.doubt_odds * np.array([[part.size_share != 1] for part in guesses.parts])[guesses.kinds]
    odds -= CHOICE.edge_on_odds * scene.has_depth * _are_edge_on(guesses)[:, None]
    leaders = relations.leaders(odds.sum(axis=1))
    return leaders, with_doubt_if_alone(odds[leaders, 0]) if scene.has_depth else odds[leaders, 0]


def with_doubt_if_alone(odds: Floats) -> Floats:
    """Unless another pose is sure, the capture may hold none of the parts, as an emptied bin does."""
    second, first = np.sort(np.append(odds, -np.inf))[-2:]
    # Two modest poses cannot vouch for each other, so the best one is company only after its own doubt.
    return odds - _doubt_beside(np.where(odds == first, second, first - _doubt_beside(second)))


def _doubt_beside(company: Floats) -> Floats:
    return np.interp(company, CHOICE.company_odds, (CHOICE.alone_odds, 0))


def _chosen_then_refined(
    scene: PreparedCapture, guesses: Guesses, refine: Refinement, least_confidence: float
) -> list[Found]:
    if not len(guesses.poses):
        return []
    leaders, odds = leading_guesses(scene, guesses)
    confidences = chances(odds, scene.weights)
    is_kept = confidences >= least_confidence
    parts = [guesses.parts[kind] for kind in guesses.kinds[leaders]]
    starts = [(part, pose @ part.centre_from_part) for part, pose in zip(parts, guesses.poses[leaders], strict=True)]
    results, found = iter(refine(list(compress(starts, is_kept)))), []
    for (part, pose), confidence, is_refined in zip(starts, confidences.tolist(), is_kept, strict=True):
        own = next(results) if is_refined else Refined(pose)
        found.append(Found(part.part, own.pose, 0.0 if own.reason else confidence, own.covariance, part.size_share))
    return found


def _are_edge_on(guesses: Guesses) -> Mask:
    are_edge_on = np.zeros(len(guesses.poses), bool)
    for part, rows in guesses.by_part():
        areas = part.aspects.shapes[:, 0]
        are_edge_on[rows] = areas[aspects_at(part, guesses.poses[rows])] < CHOICE.edge_on_share * areas.mean()
    return are_edge_on


def _refined_then_chosen(
    scene: PreparedCapture, proposed: Sequence[tuple[PreparedPart, Candidates]], refine: Refinement
) -> list[Found]:
    """Rough candidates are few, and do not cover their rivals. Each keeps the confidence of its refinement."""
    starts = [(kind, pose) for kind, (_, own) in enumerate(proposed) for pose in own.poses]
    if not starts:
        return []
    parts, kinds = [prepared for prepared, _ in proposed], np.array([kind for kind, _ in starts])
    results = refine([(parts[kind], pose) for kind, pose in starts])
    centred = [each.pose @ invert(parts[kind].centre_from_part) for kind, each in zip(kinds, results, strict=True)]
    relations = Relations(
        scene, Guesses(parts, kinds, np.array(centred), np.zeros((len(kinds), 2)), np.zeros(len(kinds)))
    )
    return [
        Found(parts[kinds[row]].part, results[row].pose, results[row].confidence, results[row].covariance)
        for row in relations.leaders(np.array([each.confidence for each in results]))
    ]
