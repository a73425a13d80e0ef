"""Use a few labels to expose what Robot Consistency cannot see: an error that is fixed in the part."""

from dataclasses import replace

import numpy as np

from posegauge.distributions import f_quantile
from posegauge.evaluate.instances.matching import match, offsets
from posegauge.evaluate.origin import stated_margins
from posegauge.evaluate.reference.likeness import find_unmarked_labels
from posegauge.evaluate.reference.measurement import Measurement, with_moved_references
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, Poses, frechet_mean, invert, length, nudge, step_between
from posegauge.kinematics.sightings import Shape, rows_by_value
from posegauge.model.finding import Finding
from posegauge.model.result import Basis
from posegauge.wording import counted

# The paper finds labels 2 to 5 mm off.
_WORST_LABEL_MM = 5.0
# An instance whose gap departs this far from the others' has a bias of its own, and says nothing of the labels' noise.
_OWN_BIAS_IN_MEDIANS = 8.0


def anchor(run: Run, measured: Measurement) -> Measurement:
    """Move each labelled instance's reference onto its labels, in every frame, and take on their doubt."""
    tracks = measured.tracks
    if run.labels is None or tracks is None:
        return measured
    label = _labels_of_pairs(run, measured)
    measured = replace(measured, findings=[*measured.findings, *find_unmarked_labels(run, measured, label)])
    if measured.basis != Basis.ROBOT or len(np.unique(run.labelled.frame)) == len(run.frames):
        return measured
    pairs = np.flatnonzero(label >= 0)
    if lacking := len(run.labelled) - len(pairs):
        text = f"{counted(lacking, 'label')} matched no instance that moved with the carrier."
        finding = Finding("labels_unmatched", text, {"count": lacking}, blocks_pass=True)
        measured = replace(measured, findings=[*measured.findings, finding])
    if len(pairs) == 0:
        return measured

    labels = run.labelled[label[pairs]].with_shapes(run.exact_shapes)
    # Labels lie on the reference if the estimator is biased, and on the corrected one if the hand-eye is wrong.
    sides = measured.expected[pairs], labels.with_poses(measured.gate[pairs])
    misfits = [length(offsets(run, labels, side)[:, :3]).mean() for side in sides]
    nearer = sides[int(np.argmin(misfits))]
    gaps = invert(nearer.poses) @ labels.aligned_to(nearer.poses)
    instance = tracks.expected.right_index
    stated = stated_margins(run.labels.take(label[pairs]), labels.radii)
    moves, margins = np.tile(np.eye(4), (len(tracks.roster), 1, 1)), np.zeros(len(tracks.roster))
    for shape, rows in labels.each_shape():
        own = {number: rows[some] for number, some in rows_by_value(instance[pairs[rows]]).items()}
        samples = [_one_a_trial(gaps[each], run.robot_trials[labels.frame[each]]) for each in own.values()]
        claims = np.array([stated[each].mean() for each in own.values()])
        moves[list(own)], margins[list(own)] = _pooled(samples, claims, shape, run.requirement.tolerance_mm)

    anchored = np.unique(instance[pairs])
    measured = with_moved_references(run, measured, moves)
    ends = measured.doubt.ends.copy()
    if nearer is sides[0] and ends.size:
        # The labels then fix what the correction left open.
        ends[anchored] = np.eye(4)
    return replace(
        measured,
        doubt=replace(measured.doubt, margins_mm=margins[instance], ends=ends),
        anchored=anchored,
        details=measured.details | {"anchored_instances": len(anchored)},
    )


def _labels_of_pairs(run: Run, measured: Measurement) -> Indices:
    """Each pair's label, or -1. A shifted origin can put labels far away, so the rest are paired if they tally."""
    gate = measured.expected.with_poses(measured.gate)
    label = match(run, run.labelled, np.zeros(len(run.labelled)), gate).estimate
    left = np.setdiff1d(np.arange(len(run.labelled)), label)
    vacant = np.flatnonzero((label < 0) & np.isin(run.groups(gate), run.groups(run.labelled)[left]))
    vacancies = rows_by_value(run.groups(gate)[vacant])
    for group, rows in rows_by_value(run.groups(run.labelled)[left]).items():
        pairs = vacant[vacancies.get(group, rows[:0])]
        gaps = length(gate.centres[pairs, None] - run.labelled.centres[left[rows]])
        if len(pairs) == len(rows) and np.isfinite(gaps).all():
            # It is slow to import, and seldom needed.
            from scipy.optimize import linear_sum_assignment

            label[pairs] = left[rows[linear_sum_assignment(gaps)[1]]]
    return label


def _one_a_trial(gaps: Poses, trials: Indices) -> Poses:
    return np.array([frechet_mean(gaps[rows]) for rows in rows_by_value(trials).values()])


def _pooled(samples: list[Poses], claims_mm: Floats, shape: Shape, tolerance_mm: float) -> tuple[Poses, Floats]:
    """The move of each instance of one part, and its 95 % margin, from the gaps to its labels and their own claims.

    The labels' noise is their scatter within instances or, failing that, between them. A lone label that states no
    uncertainty may be wrong by all of its gap.
    """
    lever = np.array([1.0, shape.radius])
    means = np.array([frechet_mean(each) for each in samples])
    steps = step_between(means, np.eye(4), shape.centre).reshape(-1, 2, 3)
    sizes = length(steps) * lever
    counts = np.array([len(each) for each in samples])
    if (counts > 1).any():
        spread = np.vstack([step_between(each, mean, shape.centre) for each, mean in zip(samples, means, strict=True)])
        freedoms = int((counts - 1).sum())
    elif np.isfinite(claims_mm).all():
        return means, claims_mm
    else:
        departures = length(steps - np.median(steps, axis=0)) @ lever
        usual = steps[departures <= _OWN_BIAS_IN_MEDIANS * np.median(departures)]
        spread, freedoms = usual - usual.mean(axis=0), len(usual) - 1
    worst = max(_WORST_LABEL_MM, tolerance_mm)
    if freedoms == 0:
        return means, np.minimum(sizes.sum(axis=1), worst)

    variances = np.square(length(spread.reshape(-1, 2, 3)) * lever).sum(axis=0) / freedoms
    variances = np.minimum(variances, worst**2) / counts[:, None]
    # Noise lengthens a gap on average, and this takes as much off again.
    kept = np.sqrt(np.maximum(1 - variances / np.maximum(sizes**2, 1e-18), 0))
    margins = np.sqrt(f_quantile(3, 3 * freedoms, 0.95) * variances) + (1 - kept) * sizes
    moves = nudge((steps * kept[..., None]).reshape(-1, 6), shape.centre)
    return moves, np.fmax(np.minimum(margins.sum(axis=1), worst), claims_mm)
