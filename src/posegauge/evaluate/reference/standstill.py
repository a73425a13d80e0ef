"""Repeated captures at a single pose, as in a type 1 gauge study. They show repeatability, and no bias at all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from posegauge.evaluate.instances.tracking import Motion, group, track
from posegauge.evaluate.reference.carrier import FEWEST_PARTS, most_parts_at_once
from posegauge.evaluate.reference.measurement import Measurement, measure_tracks
from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import angle_between, length
from posegauge.kinematics.chain import NOTHING, Chain
from posegauge.kinematics.motion import stands_still
from posegauge.kinematics.repeats import SAME_POSE_MM
from posegauge.model.finding import Finding
from posegauge.model.result import Basis

_FEWEST_CAPTURES = 5
# What a resting robot's log may flicker by. Without a hand-eye transform, no more can be told from error.
_AT_REST_MM, _AT_REST_ANGLE = 0.1, np.radians(0.01)


def is_standstill(run: Run) -> bool:
    """Whether both the robot and the estimates stay in place. A stuck log beside parts that move is no such run."""
    if len(run.frames) < _FEWEST_CAPTURES or not run.is_shortlisted.any() or not _is_robot_still(run):
        return False
    seen = run.sightings[run.is_shortlisted]
    is_first = seen.frame == np.bincount(seen.frame).argmax()
    first, others = seen[is_first], seen[~is_first]
    distances = Tree(first.centres, first.kind).nearest(others.centres, others.kind)[0]
    return len(others) > 0 and bool(np.mean(distances <= SAME_POSE_MM) > 0.5)


def measure_standstill(run: Run, expect: Mapping[str, int]) -> Measurement:
    """Each instance's reference is its own mean pose."""
    frames, given = len(run.frames), run.camera_from_mount
    middle = np.tile(np.eye(4), (frames, 1, 1)) if given is None else given @ run.mount_from_carrier
    motion = Motion(np.zeros(frames, dtype=np.intp), middle, np.ones(frames, dtype=bool), NOTHING)
    tracks = track(run, motion, *group(run, motion, Chain(np.eye(4)[None], np.empty((0, 4, 4)))), expect)
    restored = np.empty((0, 4, 4)) if tracks.fit is None else tracks.fit.restored_poses
    basis = Basis.CARRIER if run.robot is None else Basis.ROBOT_FITTED if given is None else Basis.ROBOT
    measured = measure_tracks(run, tracks, basis, tracks.references, restored)
    text = (
        "Nothing moved in this run, so it shows how well the estimates repeat at one pose, and no bias. "
        "A pass needs different poses, such as those of `plan`."
    )
    findings = [*measured.findings, Finding("standstill", text, blocks_pass=True)]
    return replace(measured, is_lower_bound=True, findings=findings)


def _is_robot_still(run: Run) -> bool:
    if run.robot is None:
        # Enough parts to place a carrier are measured against each other, which does not assume that they rest.
        return most_parts_at_once(run) < FEWEST_PARTS
    poses = run.robot.base_from_gripper
    if run.hand_eye is not None:
        return stands_still(poses)
    is_near = length(poses[:, :3, 3] - poses[0, :3, 3]) <= _AT_REST_MM
    return bool((is_near & (angle_between(poses, poses[0]) <= _AT_REST_ANGLE)).all())
