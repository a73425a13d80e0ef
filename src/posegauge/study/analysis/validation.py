"""How near Robot Consistency and jittered labels each come to the true mean error, where the truth is known."""

from collections.abc import Mapping, Sequence

import numpy as np

from posegauge.errors import InputError
from posegauge.evaluate.inputs.preparation import prepare
from posegauge.evaluate.labels import make_labels
from posegauge.evaluate.measuring import measure_consistency
from posegauge.evaluate.options import Options
from posegauge.evaluate.reference.measurement import Measurement, distances, measure_against_labels
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, Indices, invert, length, make_poses, nudge, step_between, transform
from posegauge.kinematics.sightings import Sightings
from posegauge.model.part import Part
from posegauge.model.poses import Estimates
from posegauge.model.recording import Recording
from posegauge.model.result import Status
from posegauge.model.study import MethodFigures, Validation
from posegauge.model.summaries import Matrix

TRUE, OURS, PAPER, UNBIASED = "true", "Robot Consistency", "The paper's formula", "true without part bias"
IMAGES = "The run's own images"
BORROWED = "Labels made from the refined poses"

_REWEIGHTINGS, _OUTLIER_MEDIANS = 5, 3.0


def rival_errors(
    reference: Recording,
    parts: Mapping[str, Part],
    jitters_mm: Sequence[float],
    seed: int,
    refined: Estimates | None = None,
) -> dict[str, list[float]]:
    """The sum and the count of each method's MVD over its true positives. The estimators get the same jitter.

    `refined` are the same estimator's better poses, which show its bias in the part without any true label.
    """
    given = reference.estimates, parts, reference.robot, reference.hand_eye
    options = Options(expect=reference.counts, diagnose=False)
    run, blind = (prepare(*given, labels, options)[0] for labels in (reference.labels, None))
    labelled, consistent = measure_against_labels(run), measure_consistency(blind, reference.counts)
    rows = np.flatnonzero(labelled.status == Status.CORRECT.value)
    truth = labelled.expected[rows]
    seen = truth.with_poses(labelled.compared[rows])
    instances = _instances(run, truth, consistent.details.get("fitted_hand_eye"))
    errors = {
        TRUE: _of_true_positives(run, labelled),
        UNBIASED: distances(run, _without_part_bias(seen, truth, instances), truth.poses),
        OURS: _of_true_positives(blind, consistent),
        PAPER: consistent.extra.get("paper_mvd_mm", np.zeros(0)),
    }
    jitter = np.random.default_rng(seed).normal(size=(len(labelled.expected), 3))[rows]
    for size in jitters_mm:
        errors[f"Labels with {size:g} mm of jitter"] = distances(
            run, seen, make_poses(None, size * jitter) @ truth.poses
        )
    if refined is not None:
        errors[BORROWED] = _against_labels_from(refined, reference, parts, options)
    return {name: [float(np.nansum(each)), int(np.isfinite(each).sum())] for name, each in errors.items()}


def summarise_rivals(cells: Mapping[int, Mapping[str, Sequence[float]]]) -> Validation | None:
    """Over the cells that every method could measure."""
    from scipy.stats import kendalltau, spearmanr

    means = {
        number: {name: total / count for name, (total, count) in sums.items()}
        for number, sums in cells.items()
        if sums and all(count for _, count in sums.values())
    }
    if not means:
        return None
    names = [name for name in next(iter(means.values())) if all(name in each for each in means.values())]
    columns = {name: np.array([each[name] for each in means.values()]) for name in names}
    true, unbiased = columns.pop(TRUE), columns.pop(UNBIASED)
    methods: dict[str, MethodFigures] = {}
    for name, own in columns.items():
        can_rank = len(true) > 2 and np.ptp(true) > 0 and np.ptp(own) > 0
        methods[name] = {
            "distance_mm": float(np.abs(own - true).mean()),
            "offset_mm": float((own - true).mean()),
            "spearman": float(spearmanr(own, true).statistic) if can_rank else None,
            "kendall": float(kendalltau(own, true).statistic) if can_rank else None,
            "mean_mvd_mm": own.tolist(),
        }
    return {
        "cells": list(means),
        "true_mean_mvd_mm": true.tolist(),
        "methods": methods,
        "part_bias_mm": float((true - unbiased).mean()),
        "distance_without_part_bias_mm": float(np.abs(columns[OURS] - unbiased).mean()),
    }


def _of_true_positives(run: Run, measured: Measurement) -> Floats:
    rows = np.flatnonzero(measured.status == Status.CORRECT.value)
    return distances(run, measured.expected.with_poses(measured.compared)[rows], measured.expected.poses[rows])


def _against_labels_from(
    refined: Estimates, reference: Recording, parts: Mapping[str, Part], options: Options
) -> Floats:
    try:
        made = make_labels(refined, parts, robot=reference.robot, hand_eye=reference.hand_eye, options=options).labels
    except InputError:
        return np.zeros(0)
    run = prepare(reference.estimates, parts, reference.robot, reference.hand_eye, made, options)[0]
    return _of_true_positives(run, measure_against_labels(run))


def _instances(run: Run, truth: Sightings, fitted_hand_eye: Matrix | None) -> Indices:
    """Labels need not name their instances, but each stays in one place on the carrier."""
    if (camera_from_mount := run.camera_from_mount) is None:
        if fitted_hand_eye is None:
            return np.arange(len(truth))
        camera_from_mount = invert(np.array(fitted_hand_eye))
    places = transform(invert(camera_from_mount @ run.mount_from_carrier)[truth.frame], truth.centres)
    instances, free = np.zeros(len(truth), np.intp), np.ones(len(truth), bool)
    while free.any():
        first = free.argmax()
        same = free & (truth.kind == truth.kind[first]) & (length(places - places[first]) < 0.3 * truth.radii)
        instances[same], free = instances.max() + 1, free & ~same
    return instances - 1


def _without_part_bias(seen: Sightings, truth: Sightings, instances: Indices) -> Sightings:
    """Errors are split into a constant in each instance's frame, one in the camera's, and the rest.

    Outliers and noisy instances count for little, or their errors would pass for a bias in all the others.
    """
    if not len(seen):
        return seen
    counts, members = np.bincount(instances)[instances], instances == np.unique(instances)[:, None]
    turns, weights = truth.poses[:, :3, :3], np.ones(len(seen))
    steps = step_between(seen.aligned_to(truth.poses), truth.poses, truth.local_centres).reshape(-1, 2, 3)
    for _ in range(_REWEIGHTINGS):
        shares, roots = members * weights / (members @ weights)[:, None], np.sqrt(weights)[:, None, None]
        in_part, design = (each - np.tensordot(shares, each, 1)[instances] for each in ((steps @ turns).mT, turns.mT))
        camera_bias = np.linalg.lstsq((roots * design).reshape(-1, 3), (roots * in_part).reshape(-1, 2))[0]
        rest = in_part - design @ camera_bias
        sizes = np.hypot(length(rest[..., 0]), truth.radii * length(rest[..., 1]))
        usual = np.array([np.median(sizes[own]) for own in members])[instances]
        usual = np.maximum(usual, 0.1 * np.median(sizes) + 1e-9)
        weights = usual**-2 / (1 + (sizes / (_OUTLIER_MEDIANS * usual)) ** 4)
    # The fit took one degree of freedom from each instance.
    rest *= np.sqrt(counts / np.maximum(counts - 1, 1))[:, None, None]
    cleaned = nudge((camera_bias + turns @ rest).mT.reshape(-1, 6), truth.centres) @ truth.poses
    return seen.with_poses(np.where(counts[:, None, None] > 1, cleaned, np.nan))
