"""How guesses lie to each other: which are rivals, which pierce or hide another, and which are the same."""

from collections.abc import Callable

import numpy as np

from posegauge.estimate.options import CHOICE
from posegauge.estimate.parts.skin import CORE, TOUCHING, Clouds, Skin, shares_hidden, shares_inside
from posegauge.estimate.plain_options import LANDMARKS
from posegauge.estimate.search.context.guesses import Guesses, shown_points
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.threads import in_pieces
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, length, transform

_SAMPLES, _HIDDEN_SAMPLES = 64, 24
_PAIRS_A_PIECE = 20_000


class Relations:
    """Each table has a row for every guess."""

    def __init__(self, scene: PreparedCapture, guesses: Guesses) -> None:
        count = len(guesses.poses)
        self._skins, self._poses = [part.skin for part in guesses.parts], guesses.poses
        self._eyes = invert(np.array([scene.cues[index].camera_from_first for index in scene.anchors]))[:, :3, 3]
        self.kinds, self.centres = guesses.kinds, guesses.poses[:, :3, 3].copy()
        self.radii = np.array([part.model.radius for part in guesses.parts])[self.kinds]
        self.axes = np.empty((count, 2, 3))
        """The longest and the shortest. Both are the axis of a round part."""
        self.are_alike = np.zeros((count, count), bool)
        """If one is right, so is the other."""
        shown, cores = np.empty((count, _SAMPLES, 3)), np.empty((count, *self._skins[0].core.shape))
        for part, rows in guesses.by_part():
            poses = guesses.poses[rows]
            shown[rows], cores[rows] = shown_points(part, poses, _SAMPLES), transform(poses[:, None], part.skin.core)
            axes = part.look_alike.axes[[0, 0]] if len(part.look_alike.axes) else part.variations.axes[[2, 0]]
            self.axes[rows] = axes @ poses[:, :3, :3].mT
            self.are_alike[np.ix_(rows, rows)] = _are_alike(part, poses)
        # One image leaves the range open, so there the poses are compared as if at the same distance.
        self._ranges = np.ones(count) if scene.tells_range else length(self.centres)
        self._cores = Clouds(cores, self.centres, self.radii, self._ranges)
        self._shown = self._cores._replace(points=shown[:, :_HIDDEN_SAMPLES].copy())
        self.touching = self._inside(self._cores._replace(points=shown), np.arange(count), TOUCHING)
        """How much of the surface that each shows lies on or in each other."""
        self.are_rivals = np.maximum(self.touching, self.touching.T) > CHOICE.rival_share
        np.fill_diagonal(self.are_rivals, True)
        self._overlaps: dict[int, np.ndarray] = {}

    def leaders(self, odds: Floats) -> Indices:
        """The likeliest first, without the rivals of those before them."""
        chosen, is_taken = [], np.zeros(len(odds), bool)
        for row in np.argsort(-odds, kind="stable"):
            if not is_taken[row]:
                chosen.append(row)
                is_taken |= self.are_rivals[row]
        return np.array(chosen, np.intp)

    def overlaps(self, others: Indices) -> np.ndarray:
        """(4, guesses, others): how much of each guess touches, pierces and is hidden by each other, and hides it."""
        new, everyone = np.setdiff1d(others, list(self._overlaps)), np.arange(len(self.kinds))
        piercing = self._inside(self._cores, new, CORE)
        tables = np.array([self.touching[:, new], piercing, self._hidden(everyone, new), self._hidden(new, everyone).T])
        self._overlaps |= {other: tables[..., column] for column, other in enumerate(new)}
        return np.stack([self._overlaps[other] for other in others], axis=-1) if len(others) else tables

    def _inside(self, clouds: Clouds, hosts: Indices, least: int) -> np.ndarray:
        def shares(skin: Skin, own: Indices) -> np.ndarray:
            return shares_inside(clouds, skin, self._poses[own], self._ranges[own], least)

        return self._by_host(shares, len(self.kinds), hosts)

    def _hidden(self, rows: Indices, hosts: Indices) -> np.ndarray:
        clouds = self._shown.rows(rows)

        def shares(skin: Skin, own: Indices) -> np.ndarray:
            return np.mean([shares_hidden(clouds, skin, self._poses[own], eye.copy()) for eye in self._eyes], axis=0)

        return self._by_host(shares, len(rows), hosts)

    def _by_host(self, shares_of: Callable[[Skin, Indices], np.ndarray], rows: int, hosts: Indices) -> np.ndarray:
        """A table with a column for each host. `shares_of` gives those of the hosts of one part."""
        shares = np.zeros((rows, len(hosts)), np.float32)

        def fill(piece: slice) -> None:
            kinds = self.kinds[hosts[piece]]
            for kind in np.unique(kinds):
                shares[:, piece][:, kinds == kind] = shares_of(self._skins[kind], hosts[piece][kinds == kind])

        in_pieces(fill, len(hosts), _PAIRS_A_PIECE // max(rows, 1) + 1)
        return shares


def sure_ones(scene: PreparedCapture, guesses: Guesses) -> Guesses:
    """Those that the verifier alone is sure of, without their rivals."""
    likely = guesses.taken(np.flatnonzero(guesses.odds[:, 0] > LANDMARKS.least_odds))
    return likely.taken(Relations(scene, likely).leaders(likely.odds.sum(axis=1))) if len(likely.poses) else likely


def _are_alike(part: PreparedPart, poses: Poses) -> Mask:
    own = poses @ part.centre_from_part
    pivots = transform(own, part.pivot)
    are_alike = np.triu(length(pivots[:, None] - pivots) < CHOICE.right_diameters * part.model.mesh.diameter, 1)
    first, second = np.nonzero(are_alike)
    if len(first):
        are_alike[first, second] = part.gaps(own[first], own[second]) < CHOICE.right_diameters
    return are_alike | are_alike.T | np.eye(len(poses), dtype=bool)
