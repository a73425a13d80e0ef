"""Robot poses for a capture, spread so that a camera-frame bias cannot hide in the mean."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.evaluate.budget.separation import most_telling
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics import bounds, sequential
from posegauge.geometry.orientations import ROLL_PITCH_YAW
from posegauge.geometry.poses import Floats, Poses, invert, length, make_poses, rotate
from posegauge.kinematics.motion import missing_motion, poses_in_volume, revealed_shares
from posegauge.kinematics.repeats import count_trials
from posegauge.kinematics.returns import with_returns
from posegauge.kinematics.sweeps import in_sweeps
from posegauge.parameters import parameter

_DRAWN_POSES = 20_000
_POOL_POSES, _MOST_SWAPPED = 1000, 40
# Tilt is what reveals a depth bias, so no pose has less than half of the allowed angle.
_LEAST_TILT_SHARE = 0.25


@dataclass(frozen=True)
class WorkVolume:
    """A box in the base frame, in which the point `reach_mm` along the tool's z axis moves.

    That point is the middle of the parts: on the carrier for a fixed camera, or where a camera on the robot
    looks. `orientation_deg` is roll, pitch and yaw of the tool when camera and parts face each other; by
    default the tool points up for a fixed camera and down for one on the robot.
    """

    centre_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)
    size_mm: tuple[float, float, float] = (1000.0, 1000.0, 500.0)
    orientation_deg: tuple[float, float, float] | None = None
    tilt_deg: float = 30.0
    yaw_deg: float = 180.0
    reach_mm: float = 0.0
    camera_distance_mm: float = 1750.0

    def __post_init__(self) -> None:
        lengths = np.abs(
            [*self.centre_mm, *self.size_mm, *(self.orientation_deg or ()), self.reach_mm, self.camera_distance_mm]
        )
        if not (lengths < limits.COORDINATE_MM).all() or min(self.size_mm) < 0 or self.camera_distance_mm <= 0:
            raise InputError("work volume", "a length is negative or not finite", "Give millimetres")
        if not (0 <= self.tilt_deg <= 90 and 0 <= self.yaw_deg <= 180):
            remedy = "Give a tilt of 0 to 90 degrees and a yaw of 0 to 180"
            raise InputError("work volume", "an angle is out of range", remedy)


@dataclass(frozen=True, eq=False)
class CapturePlan:
    """`revealed` is the share of each bias that the poses show. `frames_needed` is by the number of failed frames.

    `sweep_starts` are the frames at which a new sweep of the volume begins, and `travel_mm` is the gripper's path.
    """

    base_from_gripper: Poses
    revealed: dict[str, float]
    frames_needed: dict[int, int | None]
    independent_frames: int
    missing_motion: str | None
    sweep_starts: list[int]
    travel_mm: float

    def describe(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "base_from_gripper"}


def plan_capture(
    volume: WorkVolume | None = None,
    count: int = 30,
    *,
    requirement: Requirement | None = None,
    camera_on_robot: bool = False,
    seed: int = 0,
    fixed_sample: bool = False,
    repeats: int = 0,
    for_budget: bool = False,
) -> CapturePlan:
    """The Latin hypercube, of many, that reveals most. It is ordered as four or more sweeps of the whole volume.

    At the end it returns `repeats` times to its most central pose, each time after a step aside, which is a pose too.
    `for_budget` swaps half of the poses, and at most 40, for those that best tell the causes of an error apart.
    Neither reach nor collisions are checked.
    """
    volume, requirement = volume or WorkVolume(), requirement or Requirement()
    if not 2 <= count <= limits.PLAN_POSES or seed < 0:
        remedy = f"Ask for 2 to {limits.PLAN_POSES:,}, with a seed of 0 or more"
        raise InputError("plan", f"{count} poses with seed {seed} cannot be planned", remedy)
    if not 0 <= repeats <= (limits.PLAN_POSES - count) // 2:
        remedy = f"Give 0 to {(limits.PLAN_POSES - count) // 2:,}, since each adds two poses"
        raise InputError(parameter("repeats"), f"{repeats} cannot be planned", remedy)
    random = np.random.default_rng(seed)
    nominal = ROLL_PITCH_YAW.to_rotations(np.radians(volume.orientation_deg or (180 * camera_on_robot, 0, 0)))

    def draw(count: int = count) -> Poses:
        shares = (random.permuted(np.tile(np.arange(count), (6, 1)), axis=1).T + 0.5) / count
        shares[:, 5] = _LEAST_TILT_SHARE + (1 - _LEAST_TILT_SHARE) * shares[:, 5]
        views = poses_in_volume(shares, np.array(volume.size_mm), *np.radians([volume.tilt_deg, volume.yaw_deg]))
        return make_poses(nominal @ views[:, :3, :3], views[:, :3, 3])

    def camera_from_carrier(poses: Poses) -> Poses:
        seen = invert(poses) if camera_on_robot else make_poses(np.diag([1.0, -1, -1]) @ nominal.T) @ poses
        return make_poses(None, (0, 0, volume.camera_distance_mm)) @ seen

    candidates = (draw() for _ in range(max(2, _DRAWN_POSES // max(count, 50))))
    best = max(candidates, key=lambda poses: revealed_shares(camera_from_carrier(poses)).sum())
    if for_budget:
        swapped = min(count // 2, _MOST_SWAPPED)
        pool = np.concatenate([best[swapped:], draw(_POOL_POSES)])
        best = pool[most_telling(camera_from_carrier(pool), count - swapped, swapped)]
    views = camera_from_carrier(best)
    revealed = dict(zip("xyz", revealed_shares(views).tolist(), strict=True))
    revealed |= {"range_scale": _revealed_share(rotate(views[:, :3, :3].mT, views[:, :3, 3])), "part_frame": 0.0}
    poses = make_poses(None, volume.centre_mm) @ best @ make_poses(None, (0, 0, -volume.reach_mm))
    sweeps = in_sweeps(poses[:, :3, 3], random)
    poses = with_returns(poses[np.concatenate(sweeps)], repeats, np.array(volume.size_mm), random)
    missing = missing_motion(poses)
    return CapturePlan(
        poses,
        revealed,
        _frames_needed(requirement.recall, fixed_sample),
        independent_frames=count_trials(poses),
        missing_motion=missing and missing[0],
        sweep_starts=np.cumsum([0, *map(len, sweeps[:-1])]).tolist(),
        travel_mm=float(length(np.diff(poses[:, :3, 3], axis=0)).sum()),
    )


def _frames_needed(recall: float, fixed_sample: bool) -> dict[int, int | None]:
    """For a pass, if none, one or two frames fail."""
    is_proven = partial(bounds.proves if fixed_sample else sequential.proves, required=recall)
    needed = {}
    for failed in range(3):
        more = bounds.perfect_trials_needed((((0.0, 1.0), failed),), is_proven)
        needed[failed] = None if more is None else more + failed
    return needed


def _revealed_share(biases_in_carrier: Floats) -> float:
    return float(length(biases_in_carrier - biases_in_carrier.mean(axis=0)).mean() / length(biases_in_carrier).mean())
