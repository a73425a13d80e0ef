"""The hand-eye transform from pose pairs, with its uncertainty, held-out residuals and outlier frames."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from posegauge import progress
from posegauge.batches import spread_rows
from posegauge.distributions import TAIL, t_quantile
from posegauge.errors import InputError
from posegauge.geometry.mesh import Mesh
from posegauge.geometry.poses import (
    AXES,
    Floats,
    Indices,
    Mask,
    Poses,
    invert,
    length,
    make_poses,
    nudge,
    step_between,
    transform,
)
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.kinematics.chain import STEP_UNITS, Chain, ChainFit, Links, fit_chain
from posegauge.kinematics.frame_pairs import FramePairs
from posegauge.kinematics.motion import missing_motion
from posegauge.kinematics.repeats import count_trials, number_trials
from posegauge.kinematics.sightings import Shape, Sightings, rows_by_value
from posegauge.kinematics.smooth_errors import SmoothError
from posegauge.model.poses import checked_poses
from posegauge.model.summaries import FrameResidual, HandEyeFigures
from posegauge.parameters import parameter
from posegauge.wording import counted

PROBE = Mesh(
    100 * np.vstack([np.eye(3), -np.eye(3)]),
    np.array([(0, 1, 2), (1, 3, 2), (3, 4, 2), (4, 0, 2), (1, 0, 5), (3, 1, 5), (4, 3, 5), (0, 4, 5)]),
)
"""Six points 100 mm from the target's origin. A residual is their mean displacement."""

OPENCV_METHODS = {
    "Tsai": cv2.CALIB_HAND_EYE_TSAI,
    "Park": cv2.CALIB_HAND_EYE_PARK,
    "Horaud": cv2.CALIB_HAND_EYE_HORAUD,
    "Andreff": cv2.CALIB_HAND_EYE_ANDREFF,
    "Daniilidis": cv2.CALIB_HAND_EYE_DANIILIDIS,
}

# The probe's points lie this far from any axis, in the mean square. Real errors are not noise, and weighing
# them by what they do to the probe predicts held-out frames better than weighing them by their spread.
_PROBE_LEVER_MM = 100 * (2 / 3) ** 0.5
_FEWEST_FRAMES = 5
_MOST_START_FRAMES, _MOST_FOLDS = 20, 40
# A frame is an outlier if its residual is beyond both.
_OUTLIER_MEDIANS, _LEAST_OUTLIER_MM = 5.0, 0.5
# A fit that leaves more of the target's motion explains nothing.
_WORST_SHARE_OF_MOTION = 0.2
_MOST_ROBOT_ERROR_MM = 100.0


@dataclass(frozen=True, eq=False)
class HandEyeCalibration:
    """`margins` are the half-widths of 95 % intervals: the camera's position, then a rotation vector, in the
    mount's axes. `held_out_mm` is each frame's residual under a fit that did not see it. The margins allow for
    an arm that is `robot_error_mm` off."""

    mount_from_camera: Poses
    carrier_from_target: Poses
    margins: Floats
    residuals_mm: Floats
    held_out_mm: Floats
    is_outlier: Mask
    robot_error_mm: float

    def describe(self, frames: Sequence[str]) -> HandEyeFigures:
        kept = ~self.is_outlier
        per_frame = zip(
            frames, self.residuals_mm.tolist(), self.held_out_mm.tolist(), self.is_outlier.tolist(), strict=True
        )
        return {
            "matrix": self.mount_from_camera.tolist(),
            "target": self.carrier_from_target.tolist(),
            "margins": dict(zip(AXES, np.append(self.margins[:3], np.degrees(self.margins[3:])).tolist(), strict=True)),
            "robot_error_mm": self.robot_error_mm,
            "residual_mm": float(self.residuals_mm[kept].mean()),
            "held_out_mm": float(self.held_out_mm[kept].mean()),
            "worst_held_out_mm": float(self.held_out_mm[kept].max()),
            "outlier_frames": [name for name, is_outlier in zip(frames, self.is_outlier, strict=True) if is_outlier],
            "frames": [
                FrameResidual(frame=name, residual_mm=residual, held_out_mm=held_out, is_outlier=is_outlier)
                for name, residual, held_out, is_outlier in per_frame
            ],
        }


def calibrate_hand_eye(
    camera_from_target: ArrayLike,
    base_from_gripper: ArrayLike,
    *,
    camera_on_robot: bool = False,
    symmetry: Symmetry | None = None,
    shared_errors: Sequence[Poses] = (),
    robot_error_mm: float | None = None,
    source: str = "robot poses",
) -> HandEyeCalibration:
    """Fit `base_from_camera`, or `gripper_from_camera` for a camera on the robot, to (n, 4, 4) pose pairs.

    Each of `shared_errors` is `camera_from_target` again, under one standard deviation of an error that all
    frames share, such as the focal length's. `robot_error_mm` is the arm's mean error of position, for the margins.
    If it is not given, it is judged from the residuals, which show little of it.
    """
    require_robot_error(robot_error_mm)
    seen, robot = checked_poses(camera_from_target, "target poses"), checked_poses(base_from_gripper, source)
    if len(seen) != len(robot):
        raise InputError(source, f"there are {len(robot)} for {len(seen)} target poses", "Give one of each per frame")
    _require_motion(robot, source)
    zeros = np.zeros(len(seen), dtype=np.intp)
    sightings = Sightings(np.arange(len(seen)), zeros, seen, [Shape(symmetry or Symmetry())])
    links = Links(sightings, zeros, invert(robot) if camera_on_robot else robot, zeros, _PROBE_LEVER_MM)

    chain, is_outlier = _without_outliers(links, count_trials(robot), source)

    kept = np.flatnonzero(~is_outlier)
    _require_motion(robot[kept], source, " once the outlier frames are set aside")
    fit = fit_chain(links[kept], chain)
    chain = fit.chain
    residuals = probe_residuals(links, chain)

    held_out, refits = residuals.copy(), []
    for fold in progress.track(_folds(robot[kept]), "Holding out fold"):
        refits.append(fit_chain(links[np.delete(kept, fold)], chain).chain)
        held_out[kept[fold]] = probe_residuals(links[kept[fold]], refits[-1])
    moved = [
        fit_chain(replace(links, observed=sightings.with_poses(poses))[kept], chain).chain for poses in shared_errors
    ]
    smooth = SmoothError.of(fit, number_trials(robot[kept]))
    allowed_mm = smooth.possible_mm if robot_error_mm is None else float(robot_error_mm)
    moved += _moved_by(smooth.whole_covariance(allowed_mm), fit)
    jackknife = np.sqrt((len(refits) - 1) * _departures(refits, chain).var(axis=0))
    margins = np.hypot(t_quantile(len(refits) - 2, 1 - TAIL) * jackknife, 1.96 * length(_departures(moved, chain).T))
    return HandEyeCalibration(
        invert(chain.left[0]), chain.right[0], margins, residuals, held_out, is_outlier, allowed_mm
    )


def require_robot_error(robot_error_mm: float | None) -> None:
    if robot_error_mm is not None and not 0 <= robot_error_mm <= _MOST_ROBOT_ERROR_MM:
        remedy = f"Give millimetres from 0 to {_MOST_ROBOT_ERROR_MM:g}"
        raise InputError(parameter("robot_error_mm"), f"{robot_error_mm:g} is not an arm's error", remedy)


def probe_residuals(links: Links, chain: Chain) -> Floats:
    predicted = links.predict(chain)
    return length(transform((links.observed.aligned_to(predicted) - predicted)[:, None], PROBE.vertices)).mean(axis=1)


def opencv_hand_eye(camera_from_target: Poses, mount_from_carrier: Poses, method: int) -> Poses | None:
    """`camera_from_mount` by one of OpenCV's closed forms, or None where it breaks down."""
    carrier_from_mount = invert(mount_from_carrier)
    sides = [
        list(part) for poses in (carrier_from_mount, camera_from_target) for part in (poses[:, :3, :3], poses[:, :3, 3])
    ]
    with suppress(cv2.error, InputError):
        rotation, translation = cv2.calibrateHandEye(*sides, method=method)  # type: ignore[call-overload]
        return invert(checked_poses(make_poses(rotation, translation.ravel())[None], "OpenCV")[0])
    return None


def _without_outliers(links: Links, trials: int, source: str) -> tuple[Chain, Mask]:
    """A fit, and the frames that it leaves out."""
    chain, is_outlier = _best_start(links), np.zeros(len(links.middle), dtype=bool)
    for _ in range(2):
        chain = fit_chain(links[~is_outlier], chain).chain
        residuals = probe_residuals(links, chain)
        # A fit to few frames hugs them, which would make ordinary frames look like outliers.
        usual = np.median(residuals) * trials / (trials - 3)
        is_outlier = residuals > max(_OUTLIER_MEDIANS * usual, _LEAST_OUTLIER_MM)
    _require_agreement(links, residuals, source)
    return chain, is_outlier


def _best_start(links: Links) -> Chain:
    """OpenCV's solvers, and a sampling search for when outliers or a symmetric target defeat them all."""
    some = links[spread_rows(len(links.middle), _MOST_START_FRAMES)]
    # A closed form that breaks down logs an error, although the others take over.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    starts = [opencv_hand_eye(some.observed.poses, some.middle, method) for method in OPENCV_METHODS.values()]
    starts.append(FramePairs(links.observed).find_hand_eye(links.observed, links.middle))
    chains = [
        Chain(start[None], held[None])
        for start in starts
        if start is not None
        for held in invert(start @ some.middle) @ some.observed.poses
    ]
    judges = links[np.arange(0, len(links.middle), 1 + len(links.middle) // 200)]
    return min(chains, key=lambda chain: np.median(probe_residuals(judges, chain)))


def _folds(robot: Poses) -> list[Indices]:
    """One pose at a time, with its repeats from anywhere in the log. A long log is cut into stretches."""
    trials = number_trials(robot)
    count = int(trials.max()) + 1
    return list(rows_by_value(trials * min(_MOST_FOLDS, count) // count).values())


def _moved_by(covariance: Floats, fit: ChainFit) -> list[Chain]:
    """The chain under one standard deviation of its left end, along each of its principal directions."""
    variances, directions = np.linalg.eigh(covariance[:6, :6])
    steps = (directions * np.sqrt(np.abs(variances))).T * STEP_UNITS[:6]
    return [replace(fit.chain, left=move @ fit.chain.left) for move in nudge(steps, fit.pivots[0])]


def _departures(chains: list[Chain], fitted: Chain) -> Floats:
    others = np.array([chain.left[0] for chain in chains]).reshape(-1, 4, 4)
    return step_between(invert(others), invert(fitted.left[0]), np.zeros(3))


def _require_motion(robot: Poses, source: str, when: str = "") -> None:
    if len(robot) > 1 and (missing := missing_motion(robot)):
        raise InputError(source, missing[0] + when, missing[1])
    if (count := count_trials(robot)) < _FEWEST_FRAMES:
        poses = counted(count, "frame" if count == len(robot) else "different pose")
        cause = f"{poses} of motion{when} cannot fix a hand-eye transform and check it too"
        remedy = f"Record at least {_FEWEST_FRAMES} poses, better 15, with rotations about two axes"
        raise InputError(source, cause, remedy)


def _require_agreement(links: Links, residuals: Floats, source: str) -> None:
    probes = transform(links.observed.poses[:, None], PROBE.vertices)
    motion = float(np.median(length(probes - probes.mean(axis=0)).mean(axis=1)))
    if np.median(residuals) > _WORST_SHARE_OF_MOTION * motion:
        cause = (
            f"no hand-eye transform explains these poses: the best leaves {np.median(residuals):.3g} mm "
            f"of the target's {motion:.3g} mm of motion"
        )
        raise InputError(source, cause, "Check that the files belong together, and that camera and target are fixed")
