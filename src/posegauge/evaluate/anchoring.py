"""Use a few labels to expose what Robot Consistency cannot see: an error that is fixed in the part."""

from dataclasses import replace

import numpy as np

from posegauge.evaluate.matching import match, offsets, within_gate
from posegauge.evaluate.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.evaluate.tracking import Tracks
from posegauge.geometry.poses import frechet_mean, invert, length
from posegauge.model.result import Status
from posegauge.optimize.sightings import rows_by_value


def anchor(run: Run, measured: Measurement, tracks: Tracks) -> Measurement:
    """Move each labelled instance's reference onto its labels, in every frame."""
    if len(np.unique(run.labelled.frame)) == len(run.frames):
        return measured
    gate = measured.expected.with_poses(tracks.references)
    label = match(run, run.labelled, np.zeros(len(run.labelled)), gate).estimate
    pairs = np.flatnonzero(label >= 0)
    if len(pairs) == 0:
        return measured
    labels = run.labelled[label[pairs]]
    # Labels lie on the reference if the estimator is biased, and on the corrected one if the hand-eye is wrong.
    nearer = min(
        (measured.expected[pairs], gate[pairs]), key=lambda side: length(offsets(run, labels, side)[:, :3]).mean()
    )
    gaps = invert(nearer.poses) @ labels.aligned_to(nearer.poses)
    instance = tracks.expected.right_index
    moves = np.tile(np.eye(4), (len(tracks.roster), 1, 1))
    anchored = rows_by_value(instance[pairs])
    for number, rows in anchored.items():
        moves[number] = frechet_mean(gaps[rows])

    status = measured.status.copy()
    judged = np.flatnonzero(np.isfinite(measured.compared[:, 0, 0] + gate.poses[:, 0, 0]))
    seen = run.sightings[measured.estimate[judged]]
    steps = offsets(run, seen, gate.with_poses(gate.poses @ moves[instance])[judged])
    status[judged] = np.where(within_gate(run, seen.kind, steps), Status.CORRECT.value, Status.WRONG.value)
    return replace(
        measured,
        expected=measured.expected.with_poses(measured.expected.poses @ moves[instance]),
        status=status,
        details=measured.details | {"anchored_instances": len(anchored)},
    )
