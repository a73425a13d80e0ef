"""The log odds that poses are right, from all viewpoints, each pose judged alone."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np
from scipy.special import expit

from posegauge.estimate.cues.maps import Maps
from posegauge.estimate.options import CHOICE
from posegauge.estimate.parts.tiles import AspectTiles
from posegauge.estimate.threads import in_pieces
from posegauge.estimate.verify.network import Array, Weights, fitted_network, fitted_weights, view_odds
from posegauge.geometry.poses import Floats, Indices, Poses

UNSEEN = -20.0

_SAMPLES_A_PIECE = 8192


def odds_of(
    maps: Maps,
    places: Sequence[Indices],
    aspects: AspectTiles,
    size: float,
    poses: Poses,
    samples: int,
    is_scout: bool = False,
) -> Floats:
    """(n, 2), for poses of the part's centre: that each is right, and that it is tight, as `Choice` defines these.

    `places` hold the cues of each viewpoint. Those with depth have one network, and those without have another.
    With `is_scout`, the first is replaced by one that is quicker and rougher.
    """
    has_depth = maps.depth_of[[cues[0] for cues in places]] >= 0
    networks = [fitted_network(bool(own), is_scout) for own in has_depth]
    kinds = set(has_depth.tolist())

    def judge(rows: slice) -> Floats:
        given = aspects, size, poses[rows], samples
        views = np.stack([view_odds(maps, cues, *given, own) for cues, own in zip(places, networks, strict=True)], 1)
        counts = np.isfinite(views[..., 0])
        views[~counts] = 0
        odds = sum(joined(views, counts & (has_depth == kind), fitted_weights(kind)) for kind in kinds)
        is_unconfirmed = (counts.sum(axis=1) == 1) & ~(counts & has_depth).any(axis=1) & (len(places) > 1)
        odds = odds - CHOICE.unconfirmed_odds * is_unconfirmed[:, None]
        return np.where(counts.any(axis=1, keepdims=True) & np.isfinite(odds), odds, UNSEEN)

    return np.concatenate(in_pieces(judge, len(poses), _SAMPLES_A_PIECE // samples))


def joined(odds: Array, counts: Array, weights: Weights, library: ModuleType = np) -> Array:
    """From (poses, viewpoints, 2), or 0 if none counts. Views share their faults, so four are worth about two."""
    count = counts.sum(1)[:, None]
    return (odds * counts[..., None]).sum(1) / library.sqrt(count.clip(1)) + weights["start"] * (count > 0)


def lone_chance(odds: float | Floats, weights: Weights) -> Floats:
    """The probability that a pose without rivals is right. The network's odds are those among its examples."""
    return expit(odds_terms(odds) @ weights["lone"])


def odds_terms(odds: float | Floats) -> Floats:
    """Low odds can be trusted more than high ones, which a look-alike earns too. So each side has its own slope."""
    return np.stack([np.maximum(odds, 0), np.minimum(odds, 0), np.ones_like(odds)], axis=-1)
