"""The poses of all parts that are still in question, as arrays."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from posegauge.estimate.search.prepared import PreparedPart
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert


class Guesses(NamedTuple):
    """Guess i is `parts[kinds[i]]` with its centre at `poses[i]`, and the verifier's two `odds[i]`.

    `backgrounds[i]` are the odds that the search reaches for its part where there is probably none.
    """

    parts: Sequence[PreparedPart]
    kinds: Indices
    poses: Poses
    odds: Floats
    backgrounds: Floats

    def taken(self, rows: Indices | Mask) -> "Guesses":
        return Guesses(self.parts, self.kinds[rows], self.poses[rows], self.odds[rows], self.backgrounds[rows])

    def by_part(self) -> Iterator[tuple[PreparedPart, Indices]]:
        for kind, part in enumerate(self.parts):
            if len(rows := np.flatnonzero(self.kinds == kind)):
                yield part, rows


def aspects_at(part: PreparedPart, poses: Poses) -> Indices:
    """From which of its directions a camera sees the part, if its centre has these poses there."""
    return (invert(poses)[:, :3, 3] @ part.aspects.directions.T).argmax(axis=1)


def shown_points(part: PreparedPart, poses: Poses, count: int) -> Floats:
    """(poses, count, 3): samples of the surface that faces that camera, in its frame."""
    return part.aspects.surfaces[aspects_at(part, poses), :count, :3] @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
