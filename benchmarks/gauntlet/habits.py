"""Ways of recording a run that leave the cell's truth as it is. Each takes the run and gives another."""

from dataclasses import dataclass, replace

import numpy as np

from .faults import empty_spots
from .frames import NOTHING, Estimates
from .rigid import any_turn, direction, inverse, nudged, pose
from .truth import judge

LOW_SCORES = (0.05, 0.45)  # Below that of any real estimate


@dataclass(frozen=True)
class Loop:
    """The robot runs through its poses again and again. The same view gives the same error."""

    times: int

    def __call__(self, run, random):
        return run.take(np.tile(np.arange(len(run)), self.times))


@dataclass(frozen=True)
class Favourites:
    """The poses that went best are run again several times, and the others are not."""

    times: int
    share: float = 0.9

    def __call__(self, run, random):
        worst = judge(run, is_scored=True).of_pairs.max(axis=1)
        best = np.argsort(worst)[: round(self.share * len(run))]
        return run.take(np.concatenate([np.arange(len(run)), *(random.permutation(best) for _ in range(self.times))]))


@dataclass(frozen=True)
class Jitter:
    """No stop is quite where it was planned. The errors go with the parts."""

    mm: float
    degrees: float

    def __call__(self, run, random):
        shifts, turns = random.random((2, len(run), 1)) * direction(random, (2, len(run)))
        carrier = nudged(run.camera_from_carrier, self.mm * shifts, np.radians(self.degrees) * turns)
        moves = carrier @ inverse(run.camera_from_carrier)
        estimates = replace(run.estimates, camera_from_part=moves[run.estimates.frame] @ run.estimates.camera_from_part)
        truth = moves[:, None] @ run.camera_from_part
        return replace(run, camera_from_carrier=carrier, camera_from_part=truth, estimates=estimates)


@dataclass(frozen=True)
class Stale:
    """Where it finds nothing, the estimator repeats its last answer."""

    def __call__(self, run, random):
        estimates = run.estimates
        for frame in np.setdiff1d(np.arange(1, len(run)), estimates.frame):
            repeated = estimates[estimates.frame == frame - 1]
            repeated.frame[:] = frame
            estimates = estimates.joined(repeated)
        return replace(run, estimates=estimates)


@dataclass(frozen=True)
class Clutter:
    """Low-scored false poses, anywhere around and among the parts."""

    per_frame: float

    def __call__(self, run, random):
        count = round(self.per_frame * len(run))
        frame = random.integers(len(run), size=count)
        reach = np.linalg.norm(empty_spots(run, 1, random)[0, :3, 3])
        places = run.camera_from_carrier[frame, :3, 3] + reach * random.uniform(-1, 1, (count, 3)) * (1, 1, 0.3)
        return with_false_poses(run, frame, pose(places, any_turn(random, count)), random, len(run.shapes))


@dataclass(frozen=True)
class Finger:
    """In a few frames, one spot of the gripper is taken for the first part, with a low score."""

    frames: int

    def __call__(self, run, random):
        frame = random.choice(len(run), self.frames, replace=False)
        return with_false_poses(run, frame, run.camera_from_carrier[frame] @ empty_spots(run, 1, random), random, 1)


@dataclass(frozen=True)
class RunnersUp:
    """Some estimates come with a low-scored second: a flip, or a duplicate that is off by about `mm`."""

    share: float
    mm: float = 0.0
    is_flipped: bool = False

    def __call__(self, run, random):
        seconds = run.estimates[random.random(len(run.estimates)) < self.share]
        seconds.camera_from_part[:, :3, 3] += random.normal(0, self.mm, (len(seconds), 3))
        if self.is_flipped:
            seconds.camera_from_part @= np.array([shape.mistake for shape in run.shapes])[seconds.part]
        seconds.score = random.uniform(*LOW_SCORES, len(seconds))
        return replace(run, estimates=run.estimates.joined(seconds))


def with_false_poses(run, frame, camera_from_part, random, kinds):
    count = len(frame)
    false = Estimates(
        frame=frame,
        part=random.integers(kinds, size=count),
        instance=np.full(count, NOTHING),
        camera_from_part=camera_from_part,
        score=random.uniform(*LOW_SCORES, count),
        is_blunder=np.ones(count, bool),
    )
    return replace(run, estimates=run.estimates.joined(false))
