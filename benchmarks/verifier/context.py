"""Fit the network that judges each guess beside the others, on scenes that are new to the verifier."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from verifier.examples import errors_of
from verifier.fitting import targets_of

from posegauge.estimate.search.context.relations import Relations
from posegauge.estimate.search.context.standing import (
    ROUNDS,
    first_odds,
    revised,
    standing_signs,
    weighed_against_pairs,
)
from posegauge.estimate.search.context.traits import Traits, traits_of
from posegauge.geometry.poses import unit

# Several networks are fitted apart and then added, since there are only a few hundred scenes.
_MEMBERS, _WIDTH = 4, 16
_STEPS, _GUESSES_A_STEP, _RATE, _DECAY = 1500, 1024, 1e-2, 0.3
_JITTER = 0.1
# A real sensor may suit the verifier better or worse than any simulated one, so each scene comes shifted, twice.
_COPIES, _SHIFT_ODDS, _GAIN_SPREAD = 2, 0.7, 0.15
# Real depth is bent, too, so that parts seem to float or to sink. A real carrier is uneven.
_SHIFT_SIZES, _UNEVEN_SIZES = 0.13, 0.07
# A real heap may lie on something unseen above the ground, and its parts may differ in colour or show other sides.
_RAISED_SHARE, _RAISED_SIZES = 0.4, (0.3, 4)
_RECOLOURED_SHARE, _RECOLOURED_GAINS = 0.6, (0.3, 1.2)
# What a guess that is not chosen counts for, and a scene's guesses at most.
_OTHERS_WEIGHT, _MOST_WEIGHT = 0.35, 40


class Case(NamedTuple):
    """A scene's guesses. `errors` are in diameters: forgiving look-alike turns, and not."""

    relations: Relations
    traits: Traits
    alone: np.ndarray
    errors: np.ndarray


def case_of(scene, capture, guesses):
    errors = np.empty((len(guesses.poses), 2))
    for part, rows in guesses.by_part():
        errors[rows] = np.column_stack(errors_of(scene, part, guesses.poses[rows] @ part.centre_from_part)[:2])
    return Case(Relations(capture, guesses), traits_of(capture, guesses), guesses.odds, errors)


def fitted_context(cases, has_depth, seed=0):
    """Each round is fitted to what the rounds before it make of the scenes."""
    torch.manual_seed(seed)
    random, weights = np.random.default_rng(seed), {}
    cases = [_shifted(case, has_depth, random) for case in cases for _ in range(_COPIES)]
    targets = torch.cat([_targets(case) for case in cases])
    odds = [first_odds(case.alone) for case in cases]
    for turn in range(ROUNDS):
        signs = [standing_signs(*case[:3], own) for case, own in zip(cases, odds, strict=True)]
        shares = np.concatenate([_shares(case, own) for case, own in zip(cases, odds, strict=True)])
        weights |= _fitted_round(torch.tensor(np.concatenate(signs)).float(), targets, shares, turn, random)
        odds = [revised(own, turn, weights) for own in signs]
    return weights


def _shifted(case, has_depth, random):
    alone = case.alone * random.lognormal(0, _GAIN_SPREAD) + random.normal(0, _SHIFT_ODDS)
    spread = _SHIFT_SIZES if has_depth else _UNEVEN_SIZES
    lift = has_depth * random.normal(0, spread) + random.normal(0, spread / 2, len(alone))
    if has_depth and random.random() < _RAISED_SHARE:
        lift += random.uniform(*_RAISED_SIZES)
    tilt = np.abs(random.normal(0, spread / 2, len(alone)))
    traits = case.traits._replace(clearances=case.traits.clearances + np.column_stack([0 * lift, lift, tilt]))
    if random.random() < _RECOLOURED_SHARE:
        # Rivals cover the same pixels, so they change alike.
        spots = case.relations.are_rivals[:, case.relations.leaders(alone.sum(axis=1))].argmax(axis=1)
        hues, shades = (_recoloured(each, spots, random) for each in (traits.hues, traits.shades))
        traits = traits._replace(hues=hues, shades=shades)
    return case._replace(alone=weighed_against_pairs(case.relations, alone), traits=traits)


def _recoloured(histograms, spots, random):
    others = unit(random.random((spots.max() + 1, histograms.shape[1])) ** histograms.shape[1])
    return unit(histograms + random.uniform(*_RECOLOURED_GAINS) * others[spots] * histograms.any(axis=1)[:, None])


def _targets(case):
    loose, strict = torch.tensor(case.errors).float().T
    return torch.column_stack([targets_of(loose)[:, 0], targets_of(strict)[:, 1]])


def _shares(case, odds):
    shares = np.full(len(odds), _OTHERS_WEIGHT)
    shares[case.relations.leaders(odds.sum(axis=1))] = 1
    return shares * min(1, np.sqrt(_MOST_WEIGHT / shares.sum()))


def _fitted_round(signs, targets, shares, turn, random):
    name, count, members = f"context {turn}", signs.shape[1], []
    for _ in range(_MEMBERS):
        weights = {
            name: torch.randn(count, _WIDTH) / count**0.5,
            f"{name} bias": torch.zeros(_WIDTH),
            f"{name} out": torch.randn(_WIDTH, 2) / _WIDTH,
            f"{name} direct": torch.zeros(count, 2),
        }
        optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=_STEPS, pct_start=0.1)
        for rows in random.choice(len(signs), (_STEPS, _GUESSES_A_STEP), p=shares / shares.sum()):
            jittered = signs[rows] + _JITTER * torch.randn(len(rows), count)
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(revised(jittered, turn, weights), targets[rows]).backward()
            optimiser.step()
            schedule.step()
        members.append([each.detach().numpy() for each in weights.values()])
    first, biases, outs, directs = zip(*members, strict=True)
    joined = np.hstack(first), np.concatenate(biases), np.vstack(outs) / _MEMBERS, np.mean(directs, axis=0)
    return dict(zip(weights, joined, strict=True))
