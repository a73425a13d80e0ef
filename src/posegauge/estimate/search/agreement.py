"""Rank voted poses by how many others agree with them. A part's points vote alike, and those of clutter do not."""

import numpy as np

from posegauge.estimate.groups import ranks_and_sizes
from posegauge.estimate.options import VOTING
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.geometry.poses import Floats, Poses, rotate, transform

# A cell has up to nine whole coordinates. These turn them into one key, which two cells hardly ever share.
_KEY_FACTORS = np.random.default_rng(0).integers(2**50, size=9)


def agreed_votes(prepared: PreparedPart, poses: Poses, votes: Floats) -> Floats:
    """Of poses of the part's centre. The best of a group gains by the group's size, and the others fall behind."""
    by_votes = np.argsort(-votes, kind="stable")
    places = _places(prepared, poses)[by_votes]
    # A group that the first grid cuts apart is mostly whole in the second.
    keys = [np.floor(places + offset).astype(np.intp) @ _KEY_FACTORS[: places.shape[1]] for offset in (0.0, 0.5)]
    ranks, sizes = np.empty((2, len(poses)))
    ranks[by_votes], sizes[by_votes] = np.max([ranks_and_sizes(each) for each in keys], axis=0)
    return votes * sizes**VOTING.agreement_power / (1 + ranks)


def _places(prepared: PreparedPart, poses: Poses) -> Floats:
    """Where each is and where its axes point, in cells. Only one axis counts for a round part."""
    round_axes = prepared.look_alike.axes
    axes = round_axes[:1] if len(round_axes) else prepared.variations.axes[[2, 0]]
    pivots = transform(poses, prepared.pivot - prepared.model.centre)
    directions = [rotate(poses, axis) / VOTING.agreeing_radians for axis in axes]
    return np.hstack([pivots / (VOTING.agreeing_radii * prepared.model.radius), *directions])
