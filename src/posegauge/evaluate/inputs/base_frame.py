"""Estimates that are given in the robot's base frame, and so already hold the cell's hand-eye transform.

They are taken back into a camera's frame, where the rest of the evaluation works. The transform that does so cancels
from every error, so where none is given, the camera is placed at the base or at the gripper.
"""

from dataclasses import replace

import numpy as np

from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Poses, invert
from posegauge.model.finding import Finding
from posegauge.model.pose_formats import Provenance
from posegauge.model.poses import HandEye

# Far less than any estimator's noise.
_SAME_MM = 1e-6


def in_camera_frame(run: Run) -> Run:
    """From a run whose estimates and labels are base_from_part."""
    run = replace(run, hand_eye=run.hand_eye or HandEye(np.eye(4), Provenance("the estimates", is_measured=True)))
    return _moved(run, invert(base_from_camera(run)))


def in_base_frame(run: Run, given: HandEye | None) -> Run:
    """The run that `in_camera_frame` was given."""
    return replace(_moved(run, base_from_camera(run)), hand_eye=given)


def base_from_camera(run: Run) -> Poses:
    """For each frame."""
    assert run.robot is not None and run.hand_eye is not None
    base_from_mount = run.robot.base_from_gripper if run.camera_on_robot else np.eye(4)
    return np.broadcast_to(base_from_mount @ run.hand_eye.mount_from_camera, (len(run.frames), 4, 4))


def remark_on_base(run: Run) -> list[Finding]:
    """`run` is in the base frame."""
    text = (
        "The estimates are in the robot's base frame, so the error of the cell's hand-eye transform is in the figures."
    )
    if run.hand_eye is None:
        text += f" The axes that are called the camera's are the {'gripper' if run.camera_on_robot else 'base'}'s."
    findings = [Finding("estimates_in_base", text)]
    if run.camera_on_robot and repeats_itself(run):
        text = (
            "Most estimates repeat another frame's exactly. A system that hands out a stored pose would look perfect, "
            "since the parts stand still. Give a new estimate for each frame."
        )
        findings.append(Finding("estimates_repeated", text, blocks_pass=True))
    return findings


def repeats_itself(run: Run) -> bool:
    """Whether most estimates lie exactly on another, as those of a stuck estimator do."""
    seen = run.sightings
    if len(seen) < 2:
        return False
    distances = Tree(seen.centres, seen.kind).nearest(seen.centres, seen.kind, 2)[0]
    return bool(np.mean(distances[:, 1] < _SAME_MM) > 0.5)


def _moved(run: Run, new_from_old: Poses) -> Run:
    labels = run.labels and run.labels.with_poses(new_from_old[run.labelled.frame] @ run.labelled.poses)
    estimates = run.estimates.with_poses(new_from_old[run.sightings.frame] @ run.sightings.poses)
    return replace(run, estimates=estimates, labels=labels)
