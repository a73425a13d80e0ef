"""Fit one instance among the others to several photographs."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from posegauge.estimate.cues.cue import Cue, Evidence
from posegauge.estimate.options import DESCENT, Round
from posegauge.estimate.plain_options import TOGETHER
from posegauge.estimate.refine.alignment import Aligner, Alignment
from posegauge.estimate.refine.descent import OUT_OF_VIEW, STARTS, Refined, moved, spread_of, step_to
from posegauge.estimate.refine.together.seen import Piece, Placed, visible_pieces
from posegauge.estimate.refine.uncertainty import covariance_of
from posegauge.geometry.poses import Floats

_ODDS_A_MATCH = np.log1p(1 / DESCENT.no_match)


class Edging(NamedTuple):
    """In pixels: how far bright regions have grown in a group of pieces, and how far its matches scatter."""

    shift: float = 0.0
    scatter: float = 0.0
    support: float = 0.0
    """From 0 to 1, how well its samples match."""


class Fit(NamedTuple):
    """`refined` has no confidence yet."""

    refined: Refined
    edgings: Mapping[Hashable, Edging]
    odds: float = -np.inf
    """The log odds of its matches against chance."""


def fitted_among(
    cues: Sequence[Cue],
    start: Placed,
    others: Sequence[Placed],
    rounds: Sequence[Round] = TOGETHER.rounds,
    up: Floats | None = None,
) -> Fit:
    """With `up`, in the first camera's axes, the part only slides and spins on such a plane.

    Cameras of one type share their edge shift. One for each image would absorb the parallax.
    """
    model, pose, error_mm = start
    freedom = np.eye(6) if up is None else _sliding_and_spinning(up @ pose[:3, :3])
    edgings: dict[Hashable, Edging] = {}
    for plan in rounds:
        pieces = visible_pieces(cues, start._replace(pose=pose), others, plan.outline_samples)
        if sum(piece.evidence.candidates[1].any(axis=1).sum() for piece in pieces) < DESCENT.least_samples:
            return Fit(Refined(start.pose, reason=OUT_OF_VIEW), {})
        names = list(dict.fromkeys(piece.group for piece in pieces))
        known = [edgings.get(name, Edging()) for name in names]
        groups = [
            [piece.weighed(edging.support) for piece in pieces if piece.group == name]
            for name, edging in zip(names, known, strict=True)
        ]
        best = _best_alignment(groups, known, step_to(model, pose, start.pose), error_mm, plan, freedom)
        pose = moved(model, pose, freedom @ best.step)
        edgings = dict(zip(names, map(Edging, best.shifts, best.scatter, best.support), strict=True))
    totals = [_total_weight(own) for own in groups]
    scatter = np.average(best.scatter, weights=totals)
    spread = spread_of(cues, model, pose, replace(best, scatter=np.full(len(cues), scatter)))
    return Fit(
        Refined(pose, covariance=covariance_of(spread), spread=spread),
        edgings,
        _ODDS_A_MATCH * float(best.support @ totals),
    )


def _sliding_and_spinning(up: Floats) -> Floats:
    """The projection of a step onto those that keep a part on a plane. `up` is in the part's frame."""
    return block_diag(np.eye(3) - np.outer(up, up), np.outer(up, up))


def _best_alignment(
    groups: Sequence[Sequence[Piece]],
    known: Sequence[Edging],
    home: Floats,
    error_mm: float,
    plan: Round,
    freedom: Floats,
) -> Alignment:
    """The likeliest among the round's starts. `home` is the step to where the fit began.

    `freedom` projects a step onto those that are allowed.
    """
    evidence, totals = [_joined(own, freedom) for own in groups], np.array([_total_weight(own) for own in groups])
    shifts, scatters, _ = np.transpose(known)
    least, per_scatter, _, _ = np.transpose([own[0].cue.noise for own in groups])
    shares = np.interp(np.arange(TOGETHER.steps), [0, TOGETHER.steps // 2], [plan.widest, plan.narrowest])
    widths = np.outer(error_mm * shares, [each.per_mm for each in evidence])
    widths = np.maximum(widths, np.maximum(least, per_scatter * scatters))
    expected = np.append(home, np.zeros(len(groups)))
    slack = np.repeat([TOGETHER.slack_errors * error_mm, DESCENT.unknown_shift_px], [6, len(groups)])
    aligner, weights = Aligner(evidence, expected, slack), totals / [len(each.jacobians) for each in evidence]

    def log_odds(alignment: Alignment) -> float:
        strays = (np.append(alignment.step, alignment.shifts) - expected) / slack
        return float(_ODDS_A_MATCH * alignment.support @ totals - strays @ strays / 2)

    starts = (np.append(error_mm * step, shifts) for step in STARTS[: plan.starts])
    return max((aligner.align(start, widths, weights) for start in starts), key=log_odds)


def _total_weight(pieces: Sequence[Piece]) -> float:
    return sum(piece.weight * len(piece.evidence.jacobians) for piece in pieces)


def _joined(pieces: Sequence[Piece], freedom: Floats) -> Evidence:
    evidence = [piece.evidence for piece in pieces]
    return Evidence(
        np.concatenate([each.jacobians for each in evidence]) @ freedom,
        np.concatenate([each.candidates for each in evidence], axis=1),
        float(np.mean([each.per_mm for each in evidence])),
        np.concatenate([each.walls for each in evidence]),
    )
