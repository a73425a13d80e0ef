"""The board's true size, from the robot's motion. A wrong size scales every distance seen and changes no angle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from posegauge.batches import spread_rows
from posegauge.calibrate.boards import Board
from posegauge.distributions import t_quantile
from posegauge.geometry.poses import Floats, Poses, invert, length, scale_translation, unit, vector_from_rotation
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.kinematics.chain import EVERYTHING, Chain, Links, fit_chain
from posegauge.kinematics.frame_pairs import FramePairs
from posegauge.kinematics.motion import missing_motion
from posegauge.kinematics.sightings import Shape, Sightings

_FEWEST_FRAMES, _MOST_FRAMES = 5, 30
_CONFIDENCE = 0.999
# A smaller turn has no clear axis, and a larger difference between its two measurements is another turn.
_LEAST_TURN, _SAME_TURN = np.radians(5), np.radians(2)
# Of the board's distance. A misfit beyond this has another cause than the size.
_LOOSEST_FIT = 0.01
_OUTLIER_MEDIANS = 5.0
# A robot log in metres or inches that was read as millimetres, or the reverse, scales the motion too.
_UNIT_MISTAKES = np.array([1 / 1000, 1 / 25.4, 1000])
# A factor this near to one of those is left to the diagnosis of units.
_UNIT_SLACK = 0.05
# Shares of the size. A real robot's and lens's own errors can pass for 2 %, but not with a narrow margin.
_NOTED_ERROR, _CLEAR_ERROR, _GROSS_ERROR = 0.003, 0.01, 0.03
_CLEAR_MARGINS = 10
_LAST_DIGIT_MM = 0.1
_SIZE_NAMES = {"apriltag": "side of the tag's black square", "circles": "spacing", "acircles": "spacing of the rows"}


@dataclass(frozen=True)
class BoardScale:
    """The true size over the stated one, and the half-width of its 99.9 % interval."""

    factor: float
    margin: float

    @property
    def is_in_doubt(self) -> bool:
        return abs(self.factor - 1) > max(_NOTED_ERROR, self.margin)

    @property
    def is_wrong(self) -> bool:
        least = np.clip(_CLEAR_MARGINS * self.margin, _CLEAR_ERROR, _GROSS_ERROR)
        return bool(abs(self.factor - 1) > max(least, self.margin))

    def describe(self, board: Board) -> str:
        size, margin = board.size_mm * self.factor, board.size_mm * self.margin
        name = _SIZE_NAMES.get(board.kind, "square")
        digits = 2 if abs(self.factor - 1) > _GROSS_ERROR and margin > _LAST_DIGIT_MM else 3
        about = float(f"{size:.{digits}g}")
        return (
            f"by the robot's motion the {name} is about {about:g} mm ({size:.2f} ± {margin:.2f}), not {board.size_mm:g}"
        )


def measure_board_scale(
    camera_from_board: Poses, mount_from_carrier: Poses, symmetry: Symmetry, shared_errors: Sequence[Poses] = ()
) -> BoardScale | None:
    """None if the motion cannot tell, if no size explains the poses, or if the robot's unit is the likelier cause.

    Each of `shared_errors` is `camera_from_board` again, under one standard deviation of an error of the camera.
    """
    rows = spread_rows(len(camera_from_board), _MOST_FRAMES)
    if len(camera_from_board) < _FEWEST_FRAMES or missing_motion(mount_from_carrier[rows]):
        return None
    seen, robot = camera_from_board[rows], mount_from_carrier[rows]
    rough = _from_advances(seen, robot, symmetry)
    fits = [_ScaleFit.starting_at(start, seen, robot, symmetry) for start in {1.0, rough}]
    fit = min(fits, key=lambda each: np.median(each.misfits))
    if not np.median(fit.misfits) < _LOOSEST_FIT or (np.abs(fit.factor / _UNIT_MISTAKES - 1) < _UNIT_SLACK).any():
        return None

    kept = np.flatnonzero(fit.misfits <= _OUTLIER_MEDIANS * np.median(fit.misfits))
    if len(kept) < _FEWEST_FRAMES:
        return None
    fit = fit.again(kept)
    without_one = [fit.again(np.delete(np.arange(len(kept)), row)).factor for row in range(len(kept))]
    jackknife = (len(kept) - 1) * np.var(without_one)
    shared = sum((fit.with_poses(poses[rows][kept]).factor - fit.factor) ** 2 for poses in shared_errors)
    return BoardScale(fit.factor, float(t_quantile(len(kept) - 2, (1 + _CONFIDENCE) / 2) * np.sqrt(jackknife + shared)))


@dataclass(frozen=True)
class _ScaleFit:
    """A hand-eye fit with a free range scale, to poses that were scaled by `start` to bring it within reach."""

    start: float
    links: Links
    chain: Chain

    @classmethod
    def starting_at(cls, start: float, seen: Poses, robot: Poses, symmetry: Symmetry) -> "_ScaleFit":
        zeros = np.zeros(len(seen), dtype=np.intp)
        sightings = Sightings(np.arange(len(seen)), zeros, scale_translation(seen, start), [Shape(symmetry)])
        links = Links(sightings, zeros, robot, zeros)
        camera_from_mount = FramePairs(sightings).find_hand_eye(sightings, robot)
        carrier_from_board = invert(camera_from_mount @ robot) @ sightings.poses
        origins = carrier_from_board[:, :3, 3]
        usual = length(origins - np.median(origins, axis=0)).argmin()
        return cls(start, links, Chain(camera_from_mount[None], carrier_from_board[[usual]])).again(
            np.arange(len(seen))
        )

    @property
    def factor(self) -> float:
        return self.start / (1 + self.chain.range_scale)

    @property
    def misfits(self) -> Floats:
        """As shares of the board's distance."""
        centres = self.links.observed.centres
        return length(self.links.predict(self.chain)[:, :3, 3] - centres) / length(centres)

    def again(self, rows: np.ndarray) -> "_ScaleFit":
        links = self.links[rows]
        return _ScaleFit(self.start, links, fit_chain(links, self.chain, EVERYTHING).chain)

    def with_poses(self, seen: Poses) -> "_ScaleFit":
        observed = self.links.observed.with_poses(scale_translation(seen, self.start))
        return replace(self, links=replace(self.links, observed=observed)).again(np.arange(len(seen)))


def _from_advances(seen: Poses, robot: Poses, symmetry: Symmetry) -> float:
    """A motion advances as far along its axis in the camera's frame as in the robot's, whatever lies between them."""
    first, second = np.triu_indices(len(seen), 1)
    turns, advances = _screws(robot[second] @ invert(robot[first]))
    seen_turns, seen_advances = _screws(seen[second, None] @ symmetry.branches @ invert(seen[first, None]))
    is_usable = (np.abs(seen_turns - turns[:, None]) < _SAME_TURN) & (turns[:, None] > _LEAST_TURN)
    is_usable &= seen_advances * advances[:, None] > 0
    pairs = np.nonzero(is_usable)[0]
    if len(pairs) == 0:
        return 1.0
    ratios = advances[pairs] / seen_advances[is_usable]
    return float(np.quantile(ratios, 0.5, weights=np.abs(advances[pairs]), method="inverted_cdf"))


def _screws(motions: Poses) -> tuple[Floats, Floats]:
    """Each motion's angle, and its advance along its axis."""
    vectors = vector_from_rotation(motions[..., :3, :3])
    return length(vectors), np.vecdot(unit(vectors), motions[..., :3, 3])
