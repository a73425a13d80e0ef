"""Recognise labels that were made from the estimates, but no longer say so.

Independent labels miss the estimates' mean by about its standard error. Labels that were fitted to them do not.
"""

import numpy as np

from posegauge.distributions import chi_square_quantile
from posegauge.evaluate.origin import origin_of
from posegauge.evaluate.reference.correction import find_correction
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.reference.placement import find_references
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, Poses, invert, length, rotate, step_between
from posegauge.kinematics.chain import EVERYTHING, NOTHING, Chain, Links, fit_chain, robust_weights
from posegauge.kinematics.motion import missing_motion
from posegauge.kinematics.sightings import Sightings
from posegauge.model.finding import Finding
from posegauge.model.result import Status
from posegauge.parameters import parameter
from posegauge.wording import some_of

UNMARKED = "labels_derived"

_CHANCE_FOR_INDEPENDENT_LABELS = 1e-4
_FEWEST_POSES = 10
_MOST_STRAY_SHARE = 0.5
# A direction with less of the expected variance holds only rounding, as the spin of a round part does.
_LEAST_VARIANCE_SHARE = 1e-6


def find_unmarked_labels(run: Run, measured: Measurement, label: Indices) -> list[Finding]:
    """`label` is each pair's row of the labels, or -1. The labels must not have moved the references yet."""
    if run.labels is None or origin_of(run.labels).is_derived:
        return []
    pairs = np.flatnonzero(measured.status == Status.CORRECT.value)
    if len(pairs) < _FEWEST_POSES:
        return []
    seen = measured.expected[pairs].with_poses(measured.compared[pairs])
    errors = _in_part(seen, measured.gate[pairs])
    weights = robust_weights(seen, errors)
    is_labelled = label[pairs] >= 0
    labelled = seen[is_labelled].with_poses(run.labelled.poses[label[pairs[is_labelled]]])
    # Each says how far the labels lie from one fit that `label` may have made.
    gaps = [_in_part(labelled, each[is_labelled]) for each in _references(run, measured, pairs)]
    names = []
    for kind, own in labelled.rows_by_kind.items():
        rows = seen.rows_by_kind[kind]
        # True labels follow a sloppy robot's error as the estimates do, and so stray from any reference.
        most_mm = _MOST_STRAY_SHARE * np.median(length(errors[rows, :3]))
        steady = [each[own] for each in gaps if np.median(length(each[own, :3])) < most_mm]
        totals = [weights[rows].sum(axis=0) * each.mean(axis=0) for each in steady]
        if measured.tracks is None:
            # After any plain fit the errors cancel in the part's frame, whatever the motion was.
            totals.append((weights[rows] * errors[rows]).sum(axis=0))
        # Only noise sets the standard error. The errors bound it from above, and save most runs a fit.
        if _is_too_small(totals, weights[rows], errors[rows]):
            noise = _noise(seen[rows], measured.gate[pairs[rows]])
            if _is_too_small(totals, weights[rows], noise):
                names.append(run.parts[kind].name)
    text = (
        f"The labels of {some_of(names)} agree with the mean of these estimates far better than a measurement could, "
        f"so they were made from them. Keep the column `derived_from` that `posegauge label` writes, or leave out "
        f"{parameter('truth')}."
    )
    return [Finding(UNMARKED, text, {"parts": names}, True, tuple(names))] if names else []


def _references(run: Run, measured: Measurement, pairs: Indices) -> list[Poses]:
    """For these pairs, as Robot Consistency places them."""
    if measured.tracks is not None:
        return [each[pairs] for each in (measured.expected.poses, measured.without_hand_eye) if each is not None]
    if run.hand_eye is not None:
        return []
    # The hand-eye transform that made the labels is not given, but they move as it said.
    expected = measured.expected[pairs]
    names = np.unique(measured.instances[pairs].astype(str), return_inverse=True)[1]
    instance = np.unique(names * len(run.parts) + expected.kind, return_inverse=True)[1]
    counts = np.bincount(instance)
    if counts.min() < _FEWEST_POSES or missing_motion(expected.poses[instance == counts.argmax()]):
        return []
    links = Links(expected.with_poses(measured.compared[pairs]), np.zeros_like(instance), expected.poses, instance)
    given = Chain(np.eye(4)[None], np.tile(np.eye(4), (len(counts), 1, 1)))
    fit, trials = fit_chain(links, given, EVERYTHING), np.arange(len(run.frames))
    found = find_references(fit, find_correction(fit, given, trials, NOTHING), given, trials)
    return [expected.poses @ found.carrier_from_part[instance]]


def _in_part(seen: Sightings, references: Poses) -> Floats:
    return step_between(invert(references) @ seen.aligned_to(references), np.eye(4), seen.local_centres)


def _noise(seen: Sightings, references: Poses) -> Floats:
    """The errors in the part's frame, without any bias that is fixed in the camera or in the part."""
    first, identity = np.zeros(len(seen), dtype=np.intp), np.eye(4)[None]
    residuals = fit_chain(Links(seen, first, references, first), Chain(identity, identity), EVERYTHING).residuals
    return rotate(references[:, None, :3, :3].mT, residuals.reshape(-1, 2, 3)).reshape(-1, 6)


def _is_too_small(totals: list[Floats], weights: Floats, errors: Floats) -> bool:
    """Whether independent errors like these, (n, 6), would hardly have a weighted sum as small as one of `totals`."""
    scales = np.sqrt(weights.mean(axis=0))
    terms = weights * errors / scales
    variances, directions = np.linalg.eigh(terms.T @ terms)
    is_noisy = variances > _LEAST_VARIANCE_SHARE * len(terms)
    if len(terms) < _FEWEST_POSES or not is_noisy.any() or not totals:
        return False
    sizes = (np.square(np.array(totals) / scales @ directions[:, is_noisy]) / variances[is_noisy]).sum(axis=1)
    return bool(sizes.min() < chi_square_quantile(is_noisy.sum(), _CHANCE_FOR_INDEPENDENT_LABELS))
