"""A robot cell without images: true poses, and estimates with faults of known size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Mask,
    Poses,
    are_known,
    invert,
    make_poses,
    nudge,
    rotation_from_vector,
    transform,
    turn_about,
    unit,
)
from posegauge.kinematics.motion import poses_in_volume, spread_over_sphere
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, Labels, RobotLog
from posegauge.simulate.arm import logged_by_arm
from posegauge.simulate.parts import bracket, bushing, clamp

Triple: TypeAlias = tuple[float, float, float]

_NONE: Triple = (0.0, 0.0, 0.0)
_RANGE_MM = 1750.0
_WARP_RADIUS_MM = 500.0
_WARM_UP_TIME_CONSTANTS = 4
_FACING_CAMERA = make_poses(np.diag([1.0, -1, -1]))


@dataclass(frozen=True)
class Faults:
    """Noise is Gaussian, per axis. Rates are chances for each estimate, unless they name the frame."""

    noise_mm: float | Triple = 0.15
    noise_deg: float = 0.1
    camera_bias_mm: Triple = _NONE
    part_bias_mm: Triple = _NONE
    range_scale: float = 0.0
    flip_rate: float = 0.0
    outlier_rate: float = 0.0
    miss_rate: float = 0.0
    frame_miss_rate: float = 0.0
    duplicate_rate: float = 0.0
    false_positive_rate: float = 0.0
    robot_noise_mm: float = 0.0
    robot_noise_deg: float = 0.0
    hand_eye_error_mm: Triple = _NONE
    hand_eye_error_deg: Triple = _NONE
    drift_mm: Triple = _NONE
    """How far the camera-frame bias has grown by the last frame."""
    slip_mm: Triple = _NONE
    """How far the first instance shifts on the carrier, halfway through."""
    warm_up_mm: Triple = _NONE
    """A camera-frame bias that grows fast at first, and has all but reached this by the last frame."""
    warp_mm: float = 0.0
    """How much too far a part is seen at 500 mm from the optical axis. It grows with the square of that distance."""
    arm_error_mm: float = 0.0
    arm_error_deg: float = 0.0
    """How far an arm's inner joints are from where its controller has them."""
    backlash_deg: float = 0.0


@dataclass(frozen=True, eq=False)
class SimulatedCell:
    """`hand_eye` and `robot` are what the cell believes; `labels` and `true_hand_eye` are exact.

    `true_poses` has the label of each row of `estimates`, and NaN for duplicates and false positives.
    """

    parts: list[Part]
    estimates: Estimates
    robot: RobotLog
    hand_eye: Poses
    labels: Labels
    true_hand_eye: Poses
    true_poses: Poses

    def true_errors(self) -> Floats:
        """The MVD of each estimate that has a label, part by part."""
        errors = []
        for part in self.parts:
            assert part.mesh is not None
            rows = (self.estimates.parts == part.name) & are_known(self.true_poses)
            errors.append(mvd(part.mesh, self.estimates.camera_from_part[rows], self.true_poses[rows], part.symmetry))
        return np.concatenate(errors)


def simulate_cell(
    parts: Sequence[Part] | None = None,
    faults: Faults | None = None,
    *,
    instances: int = 10,
    frames: int = 30,
    camera_on_robot: bool = False,
    tilt_deg: float = 30.0,
    yaw_deg: float = 180.0,
    all_around: bool = False,
    volume_mm: Triple = (1000.0, 1000.0, 500.0),
    resting: Floats | None = None,
    with_joints: bool = False,
    seed: int = 0,
) -> SimulatedCell:
    """`instances` of `parts` in `frames` robot poses, within `volume_mm`, `tilt_deg` and `yaw_deg` (the paper's).

    `all_around` spreads the views evenly over the sphere. Parts lie at random, or turned by the 3 x 3 `resting`.
    `with_joints`, or any fault of the arm, adds the columns j1_deg to j6_deg to the robot log.
    Every estimate is on a random symmetry branch, and the rows of each frame are shuffled.
    """
    parts, faults = list(parts or [bracket(), clamp(), bushing()]), faults or Faults()
    random = np.random.default_rng(seed)
    shares = random.random((frames, 6))
    if all_around:
        shares, tilt_deg = spread_over_sphere(shares), 180
    views = poses_in_volume(shares, np.array(volume_mm), *np.radians([tilt_deg, yaw_deg]))
    if all_around:
        views[:, :3, :3] = views[:, :3, :3].mT.copy()
    camera_from_carrier = make_poses(None, (0, 0, _RANGE_MM)) @ _FACING_CAMERA @ views
    kinds = np.arange(instances) % len(parts)
    carrier_from_part = np.tile(_lay_out([parts[kind] for kind in kinds], resting, random), (frames, 1, 1, 1))
    carrier_from_part[frames // 2 :, 0, :3, 3] += faults.slip_mm
    truth = (camera_from_carrier[:, None] @ carrier_from_part).reshape(-1, 4, 4)
    frame, instance = np.divmod(np.arange(len(truth)), instances)
    names = np.array([part.name for part in parts])[kinds[instance]]

    rows, is_extra, is_wild = _reported(frame, frames, faults, random)
    poses = np.empty((len(rows), 4, 4))
    for kind, part in enumerate(parts):
        own = kinds[instance[rows]] == kind
        elapsed = frame[rows[own]] / max(frames - 1, 1)
        poses[own] = _estimate(truth[rows[own]], part, faults, elapsed, is_wild[own], random)
    scores = np.where(is_extra, 0.1, 0.6) + 0.4 * random.random(len(rows))
    order = np.lexsort((random.random(len(rows)), frame[rows]))
    estimates = Estimates(frame[rows], names[rows], poses, scores=scores).take(order)

    true_hand_eye, base_from_gripper = _robot(camera_from_carrier, camera_on_robot)
    wrong_by = np.concatenate([faults.hand_eye_error_mm, np.radians(faults.hand_eye_error_deg)])
    return SimulatedCell(
        parts,
        estimates,
        _logged(base_from_gripper, faults, with_joints, random),
        true_hand_eye @ nudge(wrong_by, np.zeros(3)),
        Labels(frame, names, truth, instances=instance),
        true_hand_eye,
        np.where(is_extra[:, None, None], np.nan, truth[rows])[order],
    )


def _reported(frame: Indices, frames: int, faults: Faults, random: np.random.Generator) -> tuple[Indices, Mask, Mask]:
    """The true pose that each estimate starts from, whether it is a duplicate or false, and whether it is far off."""
    is_seen = random.random(len(frame)) >= faults.miss_rate
    is_seen &= (random.random(frames) >= faults.frame_miss_rate)[frame]
    seen = np.flatnonzero(is_seen)
    repeated = seen[random.random(len(seen)) < faults.duplicate_rate]
    invented = np.flatnonzero(random.random(len(frame)) < faults.false_positive_rate)
    rows = np.concatenate([seen, repeated, invented])
    position = np.arange(len(rows))
    is_wild = (position >= len(seen) + len(repeated)) | (random.random(len(rows)) < faults.outlier_rate)
    return rows, position >= len(seen), is_wild


def _logged(base_from_gripper: Poses, faults: Faults, with_joints: bool, random: np.random.Generator) -> RobotLog:
    wobble = _noise(len(base_from_gripper), faults.robot_noise_mm, faults.robot_noise_deg, random)
    of_arm, columns = (faults.arm_error_mm, faults.arm_error_deg, faults.backlash_deg), {}
    logged = base_from_gripper @ nudge(wobble, np.zeros(3))
    if with_joints or any(of_arm):
        logged, joints = logged_by_arm(logged, *of_arm, random)
        columns = {f"j{number}_deg": angles for number, angles in enumerate(joints.T, 1)}
    return RobotLog(np.arange(len(logged)), logged, columns=columns)


def _lay_out(parts: list[Part], resting: Floats | None, random: np.random.Generator) -> Poses:
    """`carrier_from_part` on a jittered grid that keeps the parts apart."""
    pitch, width = 2.3 * max(part.shape.radius for part in parts), int(np.ceil(np.sqrt(len(parts))))
    cells = np.column_stack(np.divmod(random.permutation(width**2)[: len(parts)], width)) - (width - 1) / 2
    spots = pitch * (np.pad(cells, [(0, 0), (0, 1)]) + random.uniform(-1, 1, (len(parts), 3)) * (0.06, 0.06, 0.2))
    if resting is None:
        rotations = Rotation.random(len(parts), rng=random).as_matrix()
    else:
        rotations = rotation_from_vector(np.outer(random.uniform(0, 2 * np.pi, len(parts)), (0, 0, 1))) @ resting
    return make_poses(rotations, spots) @ make_poses(None, [-part.shape.centre for part in parts])


def _robot(camera_from_carrier: Poses, camera_on_robot: bool) -> tuple[Poses, Poses]:
    """The hand-eye transform and `base_from_gripper` that give these views."""
    if camera_on_robot:
        gripper_from_camera = make_poses(rotation_from_vector([0.05, -0.1, 1.2]), (60, -90, 140))
        base_from_carrier = make_poses(rotation_from_vector([0, 0, 0.4]), (900, 200, -300))
        return gripper_from_camera, base_from_carrier @ invert(gripper_from_camera @ camera_from_carrier)
    base_from_camera = make_poses(rotation_from_vector([0.04, -0.06, 0.35]), (700, -150, 2200)) @ _FACING_CAMERA
    return base_from_camera, base_from_camera @ camera_from_carrier @ make_poses(None, (20, -10, -120))


def _estimate(
    truth: Poses, part: Part, faults: Faults, elapsed: Floats, is_wild: np.ndarray, random: np.random.Generator
) -> Poses:
    count, centre, symmetry = len(truth), part.shape.centre, part.symmetry
    flips = np.pi * unit(random.normal(size=(count, 3)) * (1, 1, 0)) * (random.random((count, 1)) < faults.flip_rate)
    poses = truth @ make_poses(None, faults.part_bias_mm) @ turn_about(rotation_from_vector(flips), centre)
    centres = transform(poses, centre)
    steps = _noise(count, faults.noise_mm, faults.noise_deg, random)
    steps[:, :3] += np.outer(elapsed, faults.drift_mm) + faults.camera_bias_mm + faults.range_scale * centres
    steps[:, :3] -= np.outer(np.expm1(-_WARM_UP_TIME_CONSTANTS * elapsed), faults.warm_up_mm)
    steps[:, 2] += faults.warp_mm * np.square(centres[:, :2] / _WARP_RADIUS_MM).sum(axis=1)
    steps[is_wild] = _noise(int(is_wild.sum()), 100, 60, random)
    spins = random.uniform(-np.pi, np.pi, (count, len(symmetry.axes))) @ symmetry.axes
    branches = symmetry.branches[random.integers(len(symmetry.branches), size=count)]
    return nudge(steps, centres) @ poses @ branches @ turn_about(rotation_from_vector(spins), symmetry.point)


def _noise(count: int, millimetres: float | Triple, degrees: float, random: np.random.Generator) -> Floats:
    return random.normal(size=(count, 6)) * np.append(np.broadcast_to(millimetres, 3), [np.radians(degrees)] * 3)
