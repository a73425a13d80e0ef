"""How guesses lie to each other: which are rivals, which pierce or hide another, and which are the same."""

import numpy as np

from posegauge.estimate.options import CHOICE
from posegauge.estimate.parts.skin import CORE, TOUCHING, Clouds, shares_hidden, shares_inside
from posegauge.estimate.plain_options import LANDMARKS
from posegauge.estimate.search.context.guesses import Guesses, shown_points
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, length, transform

_SAMPLES, _HIDDEN_SAMPLES = 64, 24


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

    def leaders(self, odds: Floats) -> Indices:
        """The likeliest first, without the rivals of those before them."""
        chosen, is_taken = [], np.zeros(len(odds), bool)
        for row in np.argsort(-odds, kind="stable"):
            if not is_taken[row]:
                chosen.append(row)
                is_taken |= self.are_rivals[row]
        return np.array(chosen, np.intp)

    def piercing(self, others: Indices) -> Floats:
        """How much of each guess's inside is in that of each of the `others`."""
        return self._inside(self._cores, others, CORE)

    def hiding(self, others: Indices) -> tuple[Floats, Floats]:
        """How much of each guess each of the `others` hides, and how much of each of them it hides."""
        everyone = np.arange(len(self.kinds))
        return self._hidden(everyone, others), self._hidden(others, everyone).T

    def _inside(self, clouds: Clouds, hosts: Indices, least: int) -> np.ndarray:
        shares = np.zeros((len(self.kinds), len(hosts)), np.float32)
        for kind, skin in enumerate(self._skins):
            own = self.kinds[hosts] == kind
            shares[:, own] = shares_inside(clouds, skin, self._poses[hosts[own]], self._ranges[hosts[own]], least)
        return shares

    def _hidden(self, rows: Indices, hosts: Indices) -> np.ndarray:
        shares, clouds = np.zeros((len(rows), len(hosts)), np.float32), self._shown.rows(rows)
        for kind, skin in enumerate(self._skins):
            own = self.kinds[hosts] == kind
            for eye in self._eyes:
                shares[:, own] += shares_hidden(clouds, skin, self._poses[hosts[own]], eye.copy()) / len(self._eyes)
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
