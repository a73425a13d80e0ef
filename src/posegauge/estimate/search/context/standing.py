"""A guess's odds beside all the others, by a small network that is asked a few times over.

Each round reads how the guess stands to its rivals and to the likeliest other poses, as the round before judged
them. benchmarks/verifier fits the weights to simulated captures, so any change to the signs needs new ones.
"""

import numpy as np
from scipy.special import expit

from posegauge.estimate.options import CHOICE, GROUND
from posegauge.estimate.plain_options import RESTING
from posegauge.estimate.search.context.relations import Relations
from posegauge.estimate.search.context.traits import Traits
from posegauge.estimate.verify.network import Array, Weights
from posegauge.estimate.verify.odds import UNSEEN, odds_terms
from posegauge.geometry.poses import Floats, Indices, Mask, length

ROUNDS = 3

# In the sum of two parts' radii: they touch, or they share a bin.
_BESIDE, _AROUND = 1.0, 3.0
# The power of a cosine that has halved at about 9 degrees.
_PARALLEL = 56


def odds_in_context(relations: Relations, traits: Traits, alone: Floats, weights: Weights) -> Floats:
    """(n, 2), as are the verifier's odds for each guess `alone`: that it is right, and that it is tight."""
    alone = weighed_against_pairs(relations, alone)
    odds = first_odds(alone)
    for turn in range(ROUNDS):
        odds = revised(standing_signs(relations, traits, alone, odds), turn, weights)
    odds = CHOICE.context_share * odds + (1 - CHOICE.context_share) * first_odds(alone)
    return odds - CHOICE.unread_odds * traits.is_unread[:, None]


def weighed_against_pairs(relations: Relations, alone: Floats) -> Floats:
    """Two packed parts can look like one on another side. That guess falls behind both, if they explain more."""
    weighed, gains = alone.copy(), alone[:, 0] + CHOICE.odds_of_any_part
    are_within = (relations.touching > CHOICE.within_share) & ~relations.are_alike & (gains > 0)[:, None]
    for row in np.flatnonzero(are_within.sum(axis=0) > 1):
        within = np.flatnonzero(are_within[:, row])
        both = np.where(relations.are_rivals[np.ix_(within, within)], 0, gains[within, None] + gains[within])
        if (lead := both.max() - max(gains[row], 0)) > 0:
            pair = within[list(np.unravel_index(both.argmax(), both.shape))]
            weighed[row] = np.minimum(alone[row], alone[pair].min(axis=0) - lead)
    return weighed


def chances(odds: Floats, weights: Weights) -> Floats:
    """The probability that chosen guesses are right, from their first odds in context. The choice favours errors."""
    return expit(odds_terms(odds) @ weights["chosen"])


def first_odds(alone: Floats) -> Floats:
    """The verifier's second odds are sharpened for the choice among near poses, and are no probability."""
    return alone * [1, 1 / CHOICE.score_in_tight]


def revised(signs: Array, turn: int, weights: Weights) -> Array:
    """For the arrays of either numpy or torch."""
    name = f"context {turn}"
    hidden = (signs @ weights[name] + weights[f"{name} bias"]).clip(min=0)
    return hidden @ weights[f"{name} out"] + signs @ weights[f"{name} direct"]


def standing_signs(relations: Relations, traits: Traits, alone: Floats, odds: Floats) -> Floats:
    leaders = relations.leaders(odds.sum(axis=1))
    first = first_odds(alone)
    own = [np.maximum(first, 0) / 4, np.minimum(first, 0) / 4, traits.signs, _ground_signs(traits.clearances)]
    return np.hstack([*own, _rival_signs(relations, odds, leaders), _company_signs(relations, traits, odds, leaders)])


def _ground_signs(clearances: Floats) -> Floats:
    """Whether it is above the ground, finely and coarsely; whether it rests on it; and whether it lies flat.

    Where most parts rest on it, one that does so is likely, and one that does not is unlikely.
    """
    share, lowest, tilt = clearances.T
    rests, is_flat = (1 / (1 + gap**2) for gap in (lowest / GROUND.resting_sizes, tilt / np.radians(RESTING.tilt_deg)))
    signs = [np.sqrt(share), np.tanh(lowest / (3 * GROUND.resting_sizes)), np.tanh(lowest), rests, is_flat]
    signs += [share * rests * is_flat, share * (1 - rests * is_flat)]
    return np.column_stack(signs) * (share > 0)[:, None]


def _best(odds: Floats, counts: Mask) -> tuple[Floats, Indices]:
    """For each row of `counts`, the best of the odds that count, and whose they are."""
    table = np.where(counts, odds.astype(np.float32), np.float32(UNSEEN))
    return table.max(axis=1), table.argmax(axis=1)


def _rival_signs(relations: Relations, odds: Floats, leaders: Indices) -> Floats:
    """One pose across two packed parts has two good rivals, which are no rivals of each other."""
    right, both = odds[:, 0], odds.mean(axis=1)
    are_foes = relations.are_rivals & ~relations.are_alike
    best, whose = _best(right, are_foes)
    second = _best(right, are_foes & ~relations.are_rivals[whose])[0]
    leads = [best - right, _best(both, are_foes)[0] - both, _best(right, relations.are_alike)[0] - right]
    displaced = are_foes[:, leaders] @ expit(right[leaders])
    return np.column_stack([*np.tanh(np.divide(leads, 3)), expit(best), expit(second), np.tanh(displaced)])


def _company_signs(relations: Relations, traits: Traits, odds: Floats, leaders: Indices) -> Floats:
    """Right poses lie near their peers, look like them, and neither pierce nor hide other parts."""
    beliefs, are_others = expit(odds[leaders, 0]), ~relations.are_rivals[:, leaders]
    are_peers = are_others & (relations.kinds[:, None] == relations.kinds[leaders])
    others, peers = are_others * beliefs, are_peers * beliefs
    gaps = length(relations.centres[:, None] - relations.centres[leaders])
    gaps /= relations.radii[:, None] + relations.radii[leaders]
    beside, around = (np.exp(-0.5 * (gaps / reach) ** 2) for reach in (_BESIDE, _AROUND))
    # Sure peers say what the part looks like, and doubtful ones what it is mistaken for.
    sure, doubtful = peers * beliefs, are_peers * beliefs * (1 - beliefs)
    signs = [
        np.tanh(sure.sum(axis=1) / 4),
        peers.max(axis=1),
        _mean(beliefs, peers),
        np.tanh(doubtful.sum(axis=1)),
        np.tanh((sure * beside).sum(axis=1)),
        _mean(around, sure),
        np.tanh(((others - peers) * beside).sum(axis=1)),
    ]
    likenesses = [(own @ own[leaders].T) ** 4 for own in (traits.hues, traits.shades)]
    for likeness in likenesses:
        signs += [_mean(likeness, sure), _mean(1 - likeness, sure), _mean(likeness, (others - peers) * beliefs)]
    signs.append((peers * likenesses[0] * likenesses[1]).max(axis=1))
    long, short = (np.abs(own @ own[leaders].T) ** _PARALLEL for own in relations.axes.transpose(1, 0, 2))
    signs += [_mean(each, sure * beside) for each in (long * short, long * (1 - short), short * (1 - long))]
    likely = np.flatnonzero(beliefs > CHOICE.least_company_chance)
    for shares in relations.overlaps(leaders[likely]):
        signs.append(np.tanh(3 * (others[:, likely] * shares).sum(axis=1)))
    return np.column_stack(signs)


def _mean(values: Floats, weights: Floats) -> Floats:
    """Drawn towards 0 where the weights are slight."""
    return (values * weights).sum(axis=1) / (weights.sum(axis=1) + CHOICE.unseen_peers)
