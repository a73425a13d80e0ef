"""Robot Consistency: parts that are fixed to the carrier must stay where they are in its frame."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.anchoring import anchor
from posegauge.evaluate.correction import find_correction, reference_shifts
from posegauge.evaluate.finding import Finding
from posegauge.evaluate.matching import GATE_MM, offsets
from posegauge.evaluate.measurement import Measurement, distances, measure_tracks, on_linked_pairs, paper_mvd
from posegauge.evaluate.run import Run
from posegauge.evaluate.tracking import Motion, Tracks, group, track
from posegauge.geometry.motion import missing_motion, revealed_shares, stands_still
from posegauge.geometry.poses import Floats, Poses, invert, length
from posegauge.optimize.chain import EVERYTHING, NOTHING, RIGID, Chain, fit_chain
from posegauge.optimize.frame_pairs import FramePairs
from posegauge.wording import counted

_FEWEST_FRAMES_TO_FIT = 4
_FEWEST_FRAMES_TO_CORRECT = 3


def require_motion(run: Run) -> None:
    """Refuse a log from which nothing about the error can be learnt."""
    assert run.robot is not None
    poses, source = run.robot.base_from_gripper, run.robot.source
    if run.hand_eye is None and len(poses) < _FEWEST_FRAMES_TO_FIT:
        cause = f"{counted(len(poses), 'frame')} of motion cannot fix a hand-eye transform and leave an error to see"
        raise InputError(source, cause, f"Record at least {_FEWEST_FRAMES_TO_FIT} frames, or pass --hand-eye")
    if (run.hand_eye is None or stands_still(poses)) and (missing := missing_motion(poses)):
        cause, remedy = missing
        if run.hand_eye is None:
            cause, remedy = (f"{cause}, so no hand-eye transform can be fitted", f"{remedy}, or pass --hand-eye")
        raise InputError(source, cause, remedy)


def track_with_robot(run: Run, expect: Mapping[str, int]) -> Tracks:
    progress.stage("Grouping instances")
    frames = len(run.frames)
    free = EVERYTHING if frames >= _FEWEST_FRAMES_TO_CORRECT else NOTHING
    motion = Motion(np.zeros(frames, dtype=np.intp), run.mount_from_carrier, np.ones(frames, dtype=bool), free)
    clusters, chain = group(run, motion, Chain(_starting_hand_eye(run)[None], np.empty((0, 4, 4))))
    return track(run, motion, clusters, chain, expect)


def measure_with_robot(run: Run, expect: Mapping[str, int]) -> Measurement:
    assert run.robot is not None
    require_motion(run)
    tracks, given = track_with_robot(run, expect), run.camera_from_mount
    basis = "robot-fitted" if given is None else "robot"
    if tracks.fit is None:
        references = tracks.references
        if given is not None and len(references):
            references = tracks.expected.predict(Chain(given[None], tracks.roster.carrier_from_part))
        return measure_tracks(run, tracks, basis, references, np.empty((0, 4, 4)))

    progress.stage("Fitting the camera-frame correction")
    links, can_correct = tracks.fit.links, len(run.frames) >= _FEWEST_FRAMES_TO_CORRECT
    rigid = fit_chain(links, replace(tracks.fit.chain, range_scale=0), RIGID if can_correct else NOTHING)
    fitted = rigid.chain.left[0]
    camera_from_mount = fitted if given is None else given
    camera_from_carrier = camera_from_mount @ run.mount_from_carrier
    details = {
        "revealed": dict(zip("xyz", revealed_shares(camera_from_carrier[links.observed.frame]).tolist(), strict=True)),
        "fitted_hand_eye": invert(fitted).tolist(),
    }
    extra = {"paper_mvd_mm": paper_mvd(run, tracks, camera_from_carrier)}
    cleaned, correction = rigid, None
    if can_correct:
        correction = find_correction(tracks.fit, camera_from_mount, run.trials, RIGID if given is None else NOTHING)
        details |= {"correction": correction.describe(), "net_shift_mm": correction.net_shift_mm.tolist()}
    if given is None:
        measured = measure_tracks(run, tracks, basis, tracks.expected.predict(rigid.chain), rigid.restored_poses)
        return replace(measured, extra=extra, details=details)

    if correction is not None:
        cleaned = fit_chain(links, correction.applied(given, rigid.chain.right), correction.kept)
    references = tracks.expected.predict(Chain(given[None], cleaned.chain.right))
    measured = measure_tracks(run, tracks, basis, references, cleaned.restored_poses)
    scatter = distances(run, links.observed.with_poses(rigid.restored_poses), links.predict(rigid.chain))
    extra["scatter_mm"] = on_linked_pairs(tracks, scatter[:, 0])
    if correction is not None and correction.kept.any():
        errors = offsets(run, links.observed, measured.expected[tracks.linked])
        shifts = _shifts_of_error(errors, links.observed.radii, reference_shifts(cleaned, correction))
        extra["mvd_shift_mm"] = on_linked_pairs(tracks, shifts)
    measured = replace(measured, extra=extra, details=details)
    if missing := missing_motion(run.robot.base_from_gripper):
        text = f"Some camera-frame bias stays hidden because {missing[0]}. {missing[1]}."
        findings = [*measured.findings, Finding("missing_motion", text, blocks_pass=True)]
        measured = replace(measured, is_lower_bound=True, findings=findings)
    return anchor(run, measured, tracks) if run.labels else measured


def _starting_hand_eye(run: Run) -> Poses:
    given, pairs = run.camera_from_mount, FramePairs(run.sightings)
    if len(pairs) == 0:
        return np.eye(4) if given is None else given
    if given is not None:
        misfits = pairs.misfits(run.sightings, given @ run.mount_from_carrier)[0]
        if np.quantile(misfits, 0.25) < GATE_MM / 3 or len(run.frames) < _FEWEST_FRAMES_TO_FIT:
            return given
    return pairs.find_hand_eye(run.sightings, run.mount_from_carrier, given)


def _shifts_of_error(errors: Floats, radii: Floats, reference_shifts: Floats) -> Floats:
    """Each error's change when the correction is off by one standard deviation, the way that moves the mean most."""
    sizes = np.hypot(length(errors[:, :3]), radii * length(errors[:, 3:]))
    slopes = np.vecmat(errors[:, :3] / np.maximum(sizes, 1e-12)[:, None], reference_shifts)
    mean = slopes.mean(axis=0)
    return slopes @ mean / max(float(length(mean)), 1e-30)
