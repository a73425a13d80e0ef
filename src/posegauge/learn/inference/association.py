"""Which boxes, in several views, show the same part, and where in space that is."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from posegauge.geometry.poses import Floats, Indices, length

_NEAR_RADII = 0.5
_LEAST_ANGLE = np.radians(2)
# A box's half diagonal, in radii: from a long part seen end on to a round one seen face on.
_BOX_RADII = 0.3, 1.7


@dataclass(frozen=True, eq=False)
class Rays:
    """From each box's camera through its middle, in one frame, with the box's half diagonal and its score."""

    places: Indices
    origins: Floats
    directions: Floats
    angles: Floats
    scores: Floats


def meeting_point(origins: Floats, directions: Floats) -> Floats:
    """The point nearest to (..., n, 3) lines."""
    across = np.eye(3) - directions[..., None] * directions[..., None, :]
    return np.linalg.solve(across.sum(axis=-3) + 1e-9 * np.eye(3), (across @ origins[..., None]).sum(axis=-3))[..., 0]


def associate(rays: Rays, radius: float) -> tuple[Floats, Indices]:
    """Centres that two or more places agree on, the best supported first, and the rays that are left over."""
    pairs = np.array(
        [pair for pair in combinations(range(len(rays.places)), 2) if rays.places[pair[0]] != rays.places[pair[1]]],
        np.intp,
    ).reshape(-1, 2)
    pairs = pairs[np.vecdot(*rays.directions[pairs.T]) < np.cos(_LEAST_ANGLE)]
    offsets = meeting_point(rays.origins[pairs], rays.directions[pairs])[:, None] - rays.origins
    along = np.vecdot(offsets, rays.directions)
    gaps, sizes = length(offsets - along[..., None] * rays.directions) / radius, along * rays.angles / radius
    support = np.where((gaps < _NEAR_RADII) & (sizes > _BOX_RADII[0]) & (sizes < _BOX_RADII[1]), 1 - gaps, 0)
    # Among many faint boxes some meet by chance, and would take the rays of a clear part.
    support *= rays.scores
    support = support[np.take_along_axis(support, pairs, axis=1).all(axis=1)]
    centres, is_free, owned = [], np.ones(len(rays.places), bool), rays.places == np.unique(rays.places)[:, None]
    while len(support):
        by_place = (support * is_free)[:, None] * owned
        best = by_place[by_place.max(axis=2).sum(axis=1).argmax()]
        rows = best.argmax(axis=1)[best.any(axis=1)]
        if len(rows) < 2:
            break
        centres.append(meeting_point(rays.origins[rows], rays.directions[rows]))
        is_free[rows] = False
    return np.reshape(centres, (-1, 3)), np.flatnonzero(is_free)
