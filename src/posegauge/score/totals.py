"""The scores of a table of errors, under any weighting of its trials."""

from typing import TypeAlias

import numpy as np
import polars as pl

from posegauge.distributions import TAIL, t_quantile
from posegauge.geometry.poses import Floats
from posegauge.model.choices import Task
from posegauge.model.poses import natural_order
from posegauge.score.precision import average_precision
from posegauge.score.summary import ScoreFigures

LEVELS = 10
FINE_MILLIMETRES = (1, 2, 3)


Scores: TypeAlias = dict[str, Floats]
"""Each score under each row of (resamples, trials) weights. It is NaN where a resample holds no target."""


def scores_of(errors: pl.DataFrame, task: Task, weights: Floats) -> tuple[Scores, dict[str, Scores]]:
    """Overall, and for each part that has targets. Precision is averaged over parts, and recall over instances."""
    tables = {str(name): rows for (name,), rows in errors.partition_by("part", as_dict=True).items()}
    names = sorted((name for name, rows in tables.items() if rows["is_target"].any()), key=natural_order)
    counts = np.array([_total(tables[name], "is_target", weights) for name in names])
    parts = {name: _of_part(tables[name], task, weights, count) for name, count in zip(names, counts, strict=True)}
    overall = {}
    for key in parts[names[0]]:
        shares = counts > 0 if "mAP" in key else counts
        with np.errstate(invalid="ignore"):
            overall[key] = np.nansum(shares * [scores[key] for scores in parts.values()], axis=0) / shares.sum(axis=0)
    return overall, parts


def recalls_of(targets: pl.DataFrame, names: list[str], weights: Floats) -> Scores:
    count = _total(targets, "is_target", weights)
    return {name: _total(targets, name, weights) / np.where(count > 0, count, np.nan) for name in names}


def _of_part(rows: pl.DataFrame, task: Task, weights: Floats, count: Floats) -> Scores:
    if task == "detection":
        estimates = rows.filter("is_scored").sort("rank")
        found = {name: _mean_ap(estimates, name, weights, count) for name in ("mssd", "mspd", "mssd_mm")}
        scores = {
            "bop24_mAP": (found["mssd"] + found["mspd"]) / 2,
            "bop25_mAP": found["mssd"],
            "bop25_mAP_mm": found["mssd_mm"],
        }
        scores |= {f"bop24_mAP_{name}": values for name, values in found.items()}
    else:
        shares = {
            f"bop19_average_recall_{name}": pl.col(f"hits_{name}").bitwise_count_ones() / LEVELS
            for name in ("mssd", "mspd")
        }
        if "hits_vsd" in rows.columns:
            shares = {"bop19_average_recall_vsd": pl.col("hits_vsd") / LEVELS**2} | shares
            shares = {"bop19_average_recall": pl.mean_horizontal(shares.values())} | shares
        scores = recalls_of(rows.with_columns(**shares), list(shares), weights)
    return scores | recalls_of(rows, [name for name in rows.columns if name.startswith("recall_")], weights)


def _total(rows: pl.DataFrame, column: str, weights: Floats) -> Floats:
    return weights @ np.bincount(rows["trial"].to_numpy(), rows[column].to_numpy(), weights.shape[1])


def resampling_weights(trials: int, rows: int) -> Floats:
    """The run itself, then bootstrap samples of its trials: fewer for a long table."""
    count = int(np.clip(1e6 / max(rows, 1), 60, 200))
    return np.vstack(
        [np.ones(trials), np.random.default_rng(0).multinomial(trials, np.full(trials, 1 / trials), count)]
    )


def half_width(resampled: Floats, trials: int, tail: float = TAIL) -> float | None:
    if trials < 2:
        return None
    return float(t_quantile(trials - 1, 1 - tail) * np.nanstd(resampled, ddof=1) * np.sqrt(trials / (trials - 1)))


def with_intervals(scores: Scores, instances: int, trials: int) -> ScoreFigures:
    return {
        "instances": instances,
        "scores": {name: float(values[0]) for name, values in scores.items()},
        "intervals": {name: _interval(values, trials) for name, values in scores.items()},
    }


def _interval(values: Floats, trials: int) -> list[float] | None:
    if (half := half_width(values[1:], trials)) is None:
        return None
    score = float(values[0])
    # Resampling cannot vary a score of nothing or everything, so the exact binomial bound stands in.
    half = 1 - TAIL ** (1 / trials) if min(score, 1 - score) < 1e-9 else half
    return [max(score - half, 0.0), min(score + half, 1.0)]


def _mean_ap(estimates: pl.DataFrame, series: str, weights: Floats, targets: Floats) -> Floats:
    own = weights[:, estimates["trial"].to_numpy()]
    hits, ignored = (estimates[f"{kind}_{series}"].to_numpy() for kind in ("hits", "ignored"))
    levels = ((hits >> level & 1 == 1, ignored >> level & 1 == 0) for level in range(LEVELS))
    return np.mean(
        [average_precision(is_hit, own if counts.all() else own * counts, targets) for is_hit, counts in levels], axis=0
    )
