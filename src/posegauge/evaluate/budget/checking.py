"""Apply a correction to a new run, as the cell would, so that the evaluation checks it."""

from dataclasses import replace

import numpy as np

from posegauge.errors import InputError
from posegauge.evaluate.budget.joints import ADD_JOINTS, joint_values
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats, invert, length, transform
from posegauge.kinematics.arm import approach_directions
from posegauge.model.cell_correction import CellCorrection
from posegauge.model.finding import Finding
from posegauge.model.pose_formats import Provenance
from posegauge.model.poses import HandEye, RobotLog
from posegauge.parameters import parameter
from posegauge.wording import counted

# The same estimates, even after rounding to two decimals. A new run has only a few of them by chance.
_SAME_MM, _MOST_SHARE_SEEN_BEFORE = 0.01, 0.1
# A few wild poses lie outside any volume.
_MOST_SHARE_OUTSIDE = 0.1
_SAME_ARM_MM = 20.0


def corrected(run: Run, correction: CellCorrection) -> tuple[Run, list[Finding]]:
    if run.robot is None:
        raise InputError(correction.source, "it is checked by the robot's motion", f"Pass {parameter('robot')} too")
    if correction.camera_on_robot != run.camera_on_robot:
        cause = f"it is for a {'camera on the robot' if correction.camera_on_robot else 'fixed camera'}"
        raise InputError(correction.source, cause, f"Check {parameter('camera_on_robot')}, and that it is this cell's")
    if has_no_camera(run):
        cause = "it works in the camera's frame, and the estimates are in the base's"
        raise InputError(correction.source, cause, f"Pass the {parameter('hand_eye')} that the cell used for them")
    seen = run.sightings
    anchors = [
        correction.centres_mm.get(part.name, own.centre) for part, own in zip(run.parts, seen.shapes, strict=True)
    ]
    places = transform(seen.poses, np.array(anchors)[seen.kind])
    is_covered = correction.covers(places)
    if np.mean(~is_covered[run.is_shortlisted]) > _MOST_SHARE_OUTSIDE:
        cause = (
            f"{np.count_nonzero(~is_covered):,} of the estimates are far outside the volume in which it was measured"
        )
        raise InputError(correction.source, cause, "Fit the correction to a run that covers the whole work volume")
    # In the cell, an estimate that the correction refuses goes with the transform that is best by itself.
    poses = invert(correction.mount_from_true_camera) @ correction.mount_from_camera @ seen.poses
    poses[is_covered] = correction.unwarped(seen.poses[is_covered], places[is_covered])
    robot, unreached = _corrected_log(run.robot, correction)
    text = (
        "The figures are for the cell with the correction, whose hand-eye transform takes the place of any other. "
        "They hold only while the cell applies all of it."
    )
    if not is_covered.all():
        text += f" Left as they were, far outside its volume: {counted(int(np.sum(~is_covered)), 'estimate')}."
    if unreached:
        text += f" Left as they were, far outside its joint ranges: {counted(unreached, 'robot pose')}."
    findings = [Finding("corrected", text)]
    if _was_fitted_on(seen.poses[:, :3, 3], correction):
        text = "The correction was fitted on these estimates, so they cannot check it. Record a new run."
        findings.append(Finding("correction_fitted_here", text, blocks_pass=True))
    hand_eye = HandEye(correction.mount_from_true_camera, Provenance(correction.source, is_measured=True))
    return replace(run, estimates=run.estimates.with_poses(poses), robot=robot, hand_eye=hand_eye), findings


def has_no_camera(run: Run) -> bool:
    """Whether estimates in the base frame came without the hand-eye transform, so that a stand-in is used."""
    given = run.hand_eye
    return given is not None and given.provenance.is_measured and np.array_equal(given.mount_from_camera, np.eye(4))


def _was_fitted_on(positions: Floats, correction: CellCorrection) -> bool:
    tree = Tree(positions)
    gaps = tree.nearest(correction.fitted_on_mm, reach=_SAME_MM)[0]
    return bool(np.isfinite(gaps).sum() > _MOST_SHARE_SEEN_BEFORE * min(len(gaps), len(positions)))


def _corrected_log(log: RobotLog, correction: CellCorrection) -> tuple[RobotLog, int]:
    """Also how many poses are beyond the correction's reach."""
    if (arm := correction.arm) is None:
        return log, 0
    angles, is_sliding = joint_values(log)
    if not np.array_equal(is_sliding, arm.is_logged_sliding) or np.isnan(angles).any():
        cause = f"the correction needs the values of its {len(arm.joint_units)} joints in every row"
        raise InputError(log.source, cause, ADD_JOINTS)
    gaps = length((arm.gripper(angles) - log.base_from_gripper)[:, :3, 3])
    if np.median(gaps) > _SAME_ARM_MM:
        cause = f"its poses are {np.median(gaps):.3g} mm from those of the correction's arm at the same joint angles"
        raise InputError(log.source, cause, "Use the robot, tool and base with which the correction was measured")
    is_reached = correction.reaches(angles)
    unreached = int(np.count_nonzero(~is_reached))
    if unreached > _MOST_SHARE_OUTSIDE * len(log):
        cause = f"{unreached:,} of the robot's poses are far outside the joint ranges in which it was measured"
        raise InputError(correction.source, cause, "Fit the correction to a run that covers the whole work volume")
    poses, directions = log.base_from_gripper.copy(), approach_directions(angles)[is_reached]
    poses[is_reached] = correction.true_gripper_pose(
        poses[is_reached], angles[is_reached] / arm.joint_units, directions
    )
    return RobotLog(log.frames, poses, times=log.times, columns=log.columns, provenance=log.provenance), unreached
