"""The scores of a table of errors, under any weighting of its trials."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from posegauge.evaluate.bop.precision import average_precision, mean_over_parts
from posegauge.geometry.poses import Floats
from posegauge.model.benchmark import Task

LEVELS = 10
FINE_MILLIMETRES = (1, 2, 3)


def scores_of(errors: pl.DataFrame, task: Task, weights: Floats) -> dict[str, Floats]:
    """Each score under each row of (resamples, trials) weights."""
    targets = errors.filter("is_target")
    estimates = errors.filter("is_scored").sort("rank")

    def total(table: pl.DataFrame, values: np.ndarray | None = None) -> Floats:
        return weights @ np.bincount(table["trial"].to_numpy(), values, weights.shape[1])

    count = np.maximum(total(targets), 1)
    scores = {}
    if task == "localization":
        for name in ("vsd", "mssd", "mspd"):
            if f"hits_{name}" in errors.columns:
                hits = estimates[f"hits_{name}"].to_numpy()
                shares = hits / LEVELS**2 if name == "vsd" else np.bitwise_count(hits) / LEVELS
                scores[f"bop19_average_recall_{name}"] = total(estimates, shares) / count
        if len(scores) == 3:
            scores = {"bop19_average_recall": np.mean(list(scores.values()), axis=0)} | scores
    else:
        groups = estimates.partition_by("part", as_dict=True)
        parts = [
            (groups.get(part, estimates.clear()), total(own))
            for part, own in targets.partition_by("part", as_dict=True).items()
        ]
        found = {
            name: mean_over_parts(
                [_mean_ap(own, name, weights, wanted) for own, wanted in parts] or [np.zeros(len(weights))]
            )
            for name in ("mssd", "mspd", "mssd_mm")
        }
        scores = {
            "bop24_mAP": (found["mssd"] + found["mspd"]) / 2,
            "bop25_mAP": found["mssd"],
            "bop25_mAP_mm": found["mssd_mm"],
        }
        scores |= {f"bop24_mAP_{name}": values for name, values in found.items()}
    for name in (
        *(f"recall_{size}mm" for size in FINE_MILLIMETRES),
        "recall_add",
        "recall_add_s",
        "recall_add_or_add_s",
    ):
        scores[name] = total(targets, targets[name].to_numpy().astype(float)) / count
    return scores


def resampling_weights(trials: int, rows: int) -> Floats:
    """The run itself, then bootstrap samples of its trials: fewer for a long table."""
    count = int(np.clip(1e6 / max(rows, 1), 60, 200))
    return np.vstack(
        [np.ones(trials), np.random.default_rng(0).multinomial(trials, np.full(trials, 1 / trials), count)]
    )


def half_width(resampled: Floats, trials: int, tail: float = 0.025) -> float | None:
    return (
        float(stdtrit(trials - 1, 1 - tail) * resampled.std(ddof=1) * np.sqrt(trials / (trials - 1)))
        if trials > 1
        else None
    )


def with_intervals(scores: dict[str, Floats], trials: int) -> dict[str, Any]:
    halves = {name: half_width(values[1:], trials) for name, values in scores.items()}
    return {
        "scores": {name: float(values[0]) for name, values in scores.items()},
        "intervals": {
            name: None
            if half is None
            else [max(float(scores[name][0]) - half, 0.0), min(float(scores[name][0]) + half, 1.0)]
            for name, half in halves.items()
        },
    }


def _mean_ap(estimates: pl.DataFrame, series: str, weights: Floats, targets: Floats) -> Floats:
    own = weights[:, estimates["trial"].to_numpy()]
    hits, ignored = (estimates[f"{kind}_{series}"].to_numpy() for kind in ("hits", "ignored"))
    levels = ((hits >> level & 1 == 1, ignored >> level & 1 == 0) for level in range(LEVELS))
    return np.mean(
        [average_precision(is_hit, own if counts.all() else own * counts, targets) for is_hit, counts in levels], axis=0
    )
