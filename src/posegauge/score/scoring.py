"""Score a BOP result file."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from posegauge import progress
from posegauge.errors import InputError
from posegauge.geometry.poses import Floats, Indices, Mask
from posegauge.model.benchmark import Benchmark, BopPoses
from posegauge.model.choices import Task
from posegauge.model.finding import Finding
from posegauge.model.result import Result
from posegauge.model.summaries import heading
from posegauge.parameters import parameter
from posegauge.score.assignment import assign
from posegauge.score.entries import Entries, select
from posegauge.score.failures import break_down, find_aims
from posegauge.score.pose_errors import MILLIMETRES, PIXELS, SHARES, PosePairs, measure_pairs, measure_vsd
from posegauge.score.rows import error_rows, resampling_unit
from posegauge.score.submission import check_poses, require_millimetres, seconds_per_image
from posegauge.score.summary import Breakdown, Loss, ScoreFigures, ScoreOptions, ScoreSummary
from posegauge.score.totals import FINE_MILLIMETRES, Scores, recalls_of, resampling_weights, scores_of, with_intervals
from posegauge.wording import counted

# The place in `SHARES` of a tenth of the diameter.
_AT_A_TENTH = 1
_VISIBLE_EDGES = (0.3, 0.5, 0.7, 0.9)
_VISIBLE_NAMES = ("under 30 %", "30 to 50 %", "50 to 70 %", "70 to 90 %", "90 % or more")
_BROKEN_DOWN = {
    "detection": {"mssd": "bop25_mAP", "mssd_mm": "bop25_mAP_mm"},
    "localization": {"mssd": "bop19_average_recall_mssd"},
}
_DROPPED = {
    "outside_targets": "in images that are no targets",
    "over_limit": "past the number that counts in an image",
    "absent_part": "of a part that is absent from its image, which BOP does not penalise",
}


def score_poses(
    estimates: BopPoses,
    benchmark: Benchmark,
    task: Task = "detection",
    *,
    with_add_s: bool = False,
    other_sensors: Iterable[tuple[BopPoses, Benchmark]] = (),
    inputs: Mapping[str, str] | None = None,
) -> Result[ScoreSummary]:
    """The official scores of a task, with intervals, slices and the causes of failure.

    `estimates` are in millimetres, in the frame of the benchmark's sensor.
    `with_add_s` adds each instance's exact ADD-S, which is slow on fine meshes. Each of `other_sensors`, the same
    estimates in that sensor's frame and its benchmark, adds a slice. `inputs` are the files' hashes, for the record.
    """
    entries = _entries(benchmark, estimates, task)
    pairs = measure_pairs(entries)
    series = {
        "mssd": (pairs.mssd_mm / entries.diameters[pairs.label], SHARES),
        "mspd": (pairs.mspd_px, PIXELS),
        **({"mssd_mm": (pairs.mssd_mm, MILLIMETRES)} if task == "detection" else {}),
    }
    progress.stage("Matching")
    taken = {name: _matched(entries, pairs, *each) for name, each in series.items()}
    # Ties between images fall in the order of the targets.
    ranking = np.argsort(-entries.estimates.scores, kind="stable")
    of_estimates = {"rank": np.argsort(ranking), **_hits(entries, taken)}
    without_depth = sum("depth" not in view.images for view in benchmark.views) if task == "localization" else 0
    if task == "localization" and not without_depth:
        of_estimates["hits_vsd"] = _vsd_hits(entries, pairs)
    aims = find_aims(entries, pairs)
    found, of_labels = taken["mssd"][_AT_A_TENTH], _fine_recalls(entries, pairs)
    errors = error_rows(entries, pairs, aims, found, of_estimates, of_labels, with_add_s)

    progress.stage("Resampling")
    failures = {}
    for name, score in _BROKEN_DOWN[task].items():
        least = np.full(len(entries.estimates), np.inf)
        np.minimum.at(least, pairs.estimate, series[name][0])
        failures[score] = break_down(entries, aims, taken[name], least, series[name][1], ranking)
    figures = _figures(errors, entries, taken["mssd"], failures)
    figures["scores"][f"bop{24 if task == 'detection' else 19}_average_time_per_image"] = seconds_per_image(estimates)
    if without_depth:
        figures["scores"] |= dict.fromkeys(("bop19_average_recall", "bop19_average_recall_vsd"))
    for other in other_sensors:
        figures["slices"]["sensor"] |= score_poses(*other, task).summary["slices"]["sensor"]
    options = ScoreOptions(
        task=task,
        dataset=benchmark.name,
        split=benchmark.split,
        sensor=benchmark.sensor,
        targets=Path(benchmark.targets.source).name,
    )
    summary: ScoreSummary = {
        **heading("score", options),
        "simulated": benchmark.is_simulated,
        "images": len(benchmark.views),
        "resampled_by": resampling_unit(entries),
        **figures,
        "dropped": entries.dropped,
        "findings": [finding.as_data() for finding in _findings(entries, estimates, without_depth)],
        "inputs": dict(inputs or {}),
    }
    return Result(summary, errors)


def _entries(benchmark: Benchmark, estimates: BopPoses, task: Task) -> Entries:
    require_millimetres(estimates)
    entries = select(benchmark, estimates, task)
    remedy = f"Check {parameter('dataset')}, {parameter('split')} and {parameter('targets')}"
    if len(entries.estimates) == 0:
        raise InputError(estimates.source, "none of its images is a target", remedy)
    if not entries.is_target.any():
        raise InputError(estimates.source, "the targets hold no visible instance", remedy)
    return entries


def _matched(entries: Entries, pairs: PosePairs, errors: Floats, thresholds: Floats) -> Indices:
    return assign(entries, pairs.estimate, pairs.label, errors, thresholds)


def _hits(entries: Entries, taken: Mapping[str, Indices]) -> dict[str, Indices]:
    """For each estimate, a bit for each threshold: whether it took a target, and whether it took another label."""
    is_target, bits = np.append(entries.is_target, False), 1 << np.arange(len(SHARES))
    columns = {}
    for name, chosen in taken.items():
        columns[f"hits_{name}"] = bits @ is_target[chosen]
        columns[f"ignored_{name}"] = bits @ ((chosen >= 0) & ~is_target[chosen])
    return columns


def _vsd_hits(entries: Entries, pairs: PosePairs) -> Indices:
    """For each estimate, at how many pairs of a tolerance and a threshold it took a label."""
    taken = [_matched(entries, pairs, errors, SHARES) for errors in measure_vsd(entries, pairs).T]
    return np.sum(np.array(taken) >= 0, axis=(0, 1))


def _fine_recalls(entries: Entries, pairs: PosePairs) -> dict[str, Mask]:
    taken = _matched(entries, pairs, pairs.mssd_mm, np.array(FINE_MILLIMETRES, dtype=float))
    labels = np.arange(len(entries.labels))
    return {f"recall_{size}mm": np.isin(labels, chosen) for size, chosen in zip(FINE_MILLIMETRES, taken, strict=True)}


def _figures(errors: pl.DataFrame, entries: Entries, taken: Indices, failures: dict[str, dict[str, Loss]]) -> Breakdown:
    trials = int(errors["trial"].to_numpy().max()) + 1
    weights = resampling_weights(trials, errors.height)

    def figures(rows: pl.DataFrame, scores: Scores) -> ScoreFigures:
        return with_intervals(scores, rows.height, rows["trial"].n_unique())

    overall, parts = scores_of(errors, entries.task, weights)
    recalls = np.mean([np.isin(np.flatnonzero(entries.is_target), chosen) for chosen in taken], axis=0)
    targets = errors.filter("is_target").with_columns(average_recall_mssd=recalls)
    bins = np.digitize(targets["visible"].to_numpy(), _VISIBLE_EDGES)
    by_visibility = {_VISIBLE_NAMES[index]: targets.filter(bins == index) for index in np.unique(bins)}
    names = ["average_recall_mssd", *(f"recall_{size}mm" for size in FINE_MILLIMETRES)]
    return {
        **figures(targets, overall),
        "failures": failures,
        "parts": {name: figures(targets.filter(part=name), scores) for name, scores in parts.items()},
        "slices": {
            "visibility": {
                name: figures(rows, recalls_of(rows, names, weights)) for name, rows in by_visibility.items()
            },
            "sensor": {entries.benchmark.sensor or "only": figures(targets, overall)},
        },
    }


def _findings(entries: Entries, estimates: BopPoses, without_depth: int) -> Iterator[Finding]:
    for note in entries.benchmark.notes:
        yield Finding("data_set", note)
    if computed := int(np.isnan(entries.benchmark.labels.visible).sum()):
        yield Finding(
            "visibility_computed",
            f"The data set gives no visibility for {counted(computed, 'label')}, so it was computed.",
        )
    if without_depth:
        yield Finding(
            "no_depth", f"There is no depth for {counted(without_depth, 'target image')}, so VSD is not computed."
        )
    for kind, count in entries.dropped.items():
        if count:
            yield Finding(kind, f"Not scored: {counted(count, 'estimate')} {_DROPPED[kind]}.", {"count": count})
    for check in check_poses(estimates):
        if check.level == "error":
            yield Finding(check.name, check.text)
