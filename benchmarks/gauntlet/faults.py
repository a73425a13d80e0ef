"""What goes wrong in a cell. Each fault changes a population of frames in place, before its truth is judged."""

from dataclasses import dataclass

import numpy as np

from .frames import NOTHING
from .rigid import any_turn, direction, inverse, nudged, pose

BEST_SCORE = 0.97  # Above that of any ordinary estimate


@dataclass(frozen=True)
class Some:
    """Which estimates a fault strikes: a share of those of one instance, of one part, or of all."""

    share: float = 1.0
    part: int | None = None
    instance: int | None = None
    by: str = "chance"  # Or whole frames: any "frame", those in a "burst", or those of most "range" or "tilt"

    def rows(self, frames, random):
        estimates = frames.estimates
        is_open = estimates.instance != NOTHING
        if self.part is not None:
            is_open &= estimates.part == self.part
        if self.instance is not None:
            is_open &= estimates.instance == self.instance
        rows = np.flatnonzero(is_open)
        if self.by == "chance":
            return random.choice(rows, round(self.share * len(rows)), replace=False)
        struck = np.argsort(self._safety(frames, random))[: round(self.share * len(frames))]
        return rows[np.isin(estimates.frame[rows], struck)]

    def _safety(self, frames, random):
        match self.by:
            case "frame":
                return random.random(len(frames))
            case "burst":
                return np.abs(frames.phase[:, None] - random.random(2)).min(axis=1)
            case "range":
                return -frames.camera_from_carrier[:, 2, 3]
            case "tilt":
                return -frames.camera_from_carrier[:, 2, 2]
        raise ValueError(self.by)


ALL = Some()


@dataclass(frozen=True)
class Noise:
    mm: float  # The standard deviation across the line of sight
    depth: float = 1.0  # That along it, as a multiple
    turn: float = 0.5  # That of the rim's movement about each axis, as a multiple
    tail_degrees: float | None = None  # Student's degrees of freedom, for heavy tails
    range_power: float = 0.0
    where: Some = ALL

    def __call__(self, frames, random):
        rows = self.where.rows(frames, random)
        poses = frames.estimates.camera_from_part
        ranges = poses[rows, 2, 3]
        spread = self.mm * (ranges / ranges.mean()) ** self.range_power
        if self.tail_degrees:
            spread /= np.sqrt(random.chisquare(self.tail_degrees, len(rows)) / self.tail_degrees)
        shifts, turns = spread[:, None] * random.normal(size=(2, len(rows), 3))
        radii = frames.sizes[rows, None] / 2
        poses[rows] = nudged(poses[rows], shifts * (1, 1, self.depth), turns * self.turn / radii)


@dataclass(frozen=True)
class SharedNoise:
    """One error for all parts in a frame, as from a shaking camera or a robot that is not where it says.

    The robot misses its pick by either, so both count as error.
    """

    mm: float
    lever_mm: float = 500.0  # The turn about the carrier's middle moves a point this far out by `mm`.

    def __call__(self, frames, random):
        shifts, turns = random.normal(0, self.mm, (2, len(frames), 3))
        carrier = frames.camera_from_carrier
        errors = nudged(carrier, shifts, turns / self.lever_mm) @ inverse(carrier)
        frames.estimates.camera_from_part = errors[frames.estimates.frame] @ frames.estimates.camera_from_part


@dataclass(frozen=True)
class CameraBias:
    """An error fixed in the camera's frame. To the robot, a wrong hand-eye transform is the same thing."""

    shift_mm: tuple = (0, 0, 0)
    turn_mm: tuple = (0, 0, 0)  # The rotation vector times the working distance
    grows: str = "never"  # Or "steadily", as the camera warms up, or "at once", as it is knocked
    after: float = 0.5  # The phase of the knock
    where: Some = ALL

    def __call__(self, frames, random):
        rows = self.where.rows(frames, random)
        phase = frames.phase[frames.estimates.frame[rows], None]
        amount = {"never": 1, "steadily": phase, "at once": phase > self.after}[self.grows]
        turn = np.array(self.turn_mm) / frames.camera_from_carrier[:, 2, 3].mean()
        poses = frames.estimates.camera_from_part
        poses[rows] = pose(amount * np.array(self.shift_mm), amount * turn) @ poses[rows]


@dataclass(frozen=True)
class RangeScale:
    mm: float  # The error at the working distance

    def __call__(self, frames, random):
        frames.estimates.camera_from_part[:, :3, 3] *= 1 + self.mm / frames.camera_from_carrier[:, 2, 3].mean()


@dataclass(frozen=True)
class Warp:
    """A depth error that grows towards the image's edges."""

    mm: float

    def __call__(self, frames, random):
        places = frames.estimates.camera_from_part[:, :3, 3]
        off_axis = (places[:, 0] ** 2 + places[:, 1] ** 2) / places[:, 2] ** 2
        places[:, 2] += self.mm * off_axis / off_axis.max()


@dataclass(frozen=True)
class PartBias:
    """An error fixed in the part's frame, as when the estimator's model has another origin than the CAD file."""

    shift_mm: tuple
    where: Some = ALL

    def __call__(self, frames, random):
        frames.estimates.camera_from_part[self.where.rows(frames, random)] @= pose(self.shift_mm)


@dataclass(frozen=True)
class Slip:
    """The parts really move on the carrier. That is no error of the estimator's, but it spoils the reference."""

    shift_mm: tuple
    after: float = 0.5

    def __call__(self, frames, random):
        shifts = (frames.phase[:, None] > self.after) * (frames.camera_from_carrier[:, :3, :3] @ self.shift_mm)
        frames.camera_from_part[..., :3, 3] += shifts[:, None]
        frames.estimates.camera_from_part[:, :3, 3] += shifts[frames.estimates.frame]


@dataclass(frozen=True)
class Misses:
    where: Some

    def __call__(self, frames, random):
        is_kept = np.ones(len(frames.estimates), bool)
        is_kept[self.where.rows(frames, random)] = False
        frames.estimates = frames.estimates[is_kept]


@dataclass(frozen=True)
class Flips:
    where: Some
    right_pose: str = "absent"  # Or given too: scored "second", or "tied" with the flip

    def __call__(self, frames, random):
        rows = self.where.rows(frames, random)
        estimates = frames.estimates
        right = estimates[rows]
        mistakes = np.array([shape.mistake for shape in frames.shapes])
        estimates.camera_from_part[rows] @= mistakes[right.part]
        estimates.is_blunder[rows] = True
        if self.right_pose == "second":
            right.score -= 0.05
        if self.right_pose != "absent":
            frames.estimates = estimates.joined(right)


@dataclass(frozen=True)
class Jumps:
    """The estimator settles in a wrong minimum nearby."""

    where: Some
    mm: float
    right_pose: str = "absent"  # Or given too, scored "second"

    def __call__(self, frames, random):
        rows = self.where.rows(frames, random)
        right = frames.estimates[rows]
        right.score -= 0.05
        frames.estimates.camera_from_part[rows, :3, 3] += self.mm * direction(random, len(rows))
        if self.right_pose == "second":
            frames.estimates = frames.estimates.joined(right)


@dataclass(frozen=True)
class Ghosts:
    """A false pose beside the carrier outscores every real one."""

    where: Some
    is_on_the_carrier: bool = False  # Always at the same spot of it, like a gripper finger

    def __call__(self, frames, random):
        ghosts = frames.estimates[self.where.rows(frames, random)]
        spots = empty_spots(frames, 1 if self.is_on_the_carrier else len(ghosts), random)
        ghosts.camera_from_part = frames.camera_from_carrier[ghosts.frame] @ spots
        add_as_confident_false_poses(frames, ghosts)


@dataclass(frozen=True)
class MistakenForFirst:
    """An instance of a look-alike is reported as the first part, with the best score, as well as rightly."""

    where: Some

    def __call__(self, frames, random):
        mistaken = frames.estimates[self.where.rows(frames, random)]
        mistaken.part[:] = 0
        add_as_confident_false_poses(frames, mistaken)


@dataclass(frozen=True)
class Hypotheses:
    """Every estimate becomes several, all with one score. Noise that is added afterwards sets them apart."""

    count: int

    def __call__(self, frames, random):
        frames.estimates = frames.estimates[np.repeat(np.arange(len(frames.estimates)), self.count)]


def add_as_confident_false_poses(frames, estimates):
    estimates.instance[:] = NOTHING
    estimates.score[:] = BEST_SCORE
    estimates.is_blunder[:] = True
    frames.estimates = frames.estimates.joined(estimates)


def empty_spots(frames, count, random):
    """carrier_from_part at random, well clear of every instance."""
    places = (inverse(frames.camera_from_carrier[0]) @ frames.camera_from_part[0])[:, :3, 3]
    clear = np.linalg.norm(places, axis=1).max() + 1.5 * max(shape.size for shape in frames.shapes) + 60
    return pose(clear * random.uniform(1, 1.5, (count, 1)) * direction(random, count), any_turn(random, count))
