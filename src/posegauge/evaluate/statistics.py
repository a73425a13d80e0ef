"""Figures and their 95 % intervals from a table of errors. Intervals treat trials, not rows, as independent."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from posegauge.evaluate import bounds
from posegauge.evaluate.matching import GATE_MM
from posegauge.geometry.poses import Floats, Mask
from posegauge.model.poses import natural_order
from posegauge.model.result import EXPECTED, Status

AXES = ("x_mm", "y_mm", "z_mm", "rx_deg", "ry_deg", "rz_deg")


class Rows:
    """Some rows of a table of errors."""

    def __init__(self, errors: pl.DataFrame) -> None:
        self.errors = errors
        self.trials = np.unique(errors["trial"].to_numpy(), return_inverse=True)[1]
        self.is_expected = errors["status"].is_in(EXPECTED).to_numpy()
        self.is_correct = self.has(Status.CORRECT)

    def has(self, status: Status) -> Mask:
        return (self.errors["status"] == status.value).to_numpy()

    def column(self, name: str) -> Floats:
        return self.errors[name].to_numpy()

    def is_within(self, tolerance_mm: float) -> Mask:
        """A wrong pose fails however small the part, unless the tolerance is wider than the gate itself."""
        mvd = self.column("mvd_mm")
        error = np.where(np.isnan(mvd), self.column("translation_mm"), mvd)
        return (error <= tolerance_mm) & (self.is_correct | (tolerance_mm > GATE_MM))

    def tally(self, successes: Mask, among: Mask) -> bounds.Tally:
        return bounds.tally(np.bincount(self.trials, successes & among), np.bincount(self.trials, among))

    def distance(self, name: str, among: Mask, quantiles: bool = False) -> dict[str, Any]:
        values = self.column(name)
        among = among & np.isfinite(values)
        values, trials = values[among], np.unique(self.trials[among], return_inverse=True)[1]
        shifts = np.nan_to_num(self.column("mvd_shift_mm")[among]) * (name in ("mvd_mm", "add_mm"))
        figures: dict[str, Any] = {"count": len(values)}
        for figure, share in {"mean": None, **({"median": 0.5, "p99": 0.99} if quantiles else {})}.items():
            figures[figure], figures[f"{figure}_interval"] = _figure(values, trials, share, shifts)
        return figures


def summarise(errors: pl.DataFrame, tolerance_mm: float, unplaced_misses: int = 0) -> dict[str, Any]:
    """The figures of one part, one slice or the whole run.

    `unplaced_misses` may or may not belong to these rows; with any, recall is only known as an interval.
    """
    rows = Rows(errors)
    is_estimate = ~rows.has(Status.MISSED)
    is_measured = rows.is_expected & is_estimate
    summary = {
        "instances": errors.filter(rows.is_expected).select("part", "instance").n_unique(),
        "pairs": int(rows.is_expected.sum()),
        "estimates": int(is_estimate.sum()),
        "counts": {status.value: int(rows.has(status).sum()) for status in Status},
        "mvd_mm": rows.distance("mvd_mm", rows.is_correct, quantiles=True),
        "all_mvd_mm": rows.distance("mvd_mm", is_measured, quantiles=True),
    }
    for name in ("add_mm", "paper_mvd_mm", "scatter_mm", "translation_mm", "rotation_deg"):
        summary[name] = rows.distance(name, rows.is_correct)
    for name, successes, among in (
        ("recall", rows.is_correct, rows.is_expected),
        ("precision", rows.is_correct, is_estimate),
        ("within_tolerance", rows.is_within(tolerance_mm), rows.is_expected),
    ):
        share, interval = None, None
        if among.any():
            share, interval = float(successes[among].mean()), bounds.interval(rows.tally(successes, among))
            if unplaced_misses and among is rows.is_expected:
                share, interval[0] = None, interval[0] * float(among.sum() / (among.sum() + unplaced_misses))
        summary[name], summary[f"{name}_interval"] = share, interval
    return summary


def summarise_by(errors: pl.DataFrame, column: str, tolerance_mm: float) -> dict[str, Any]:
    unplaced = errors.filter(pl.col(column).is_null() & (pl.col("status") == Status.MISSED.value)).height
    groups = errors.drop_nulls(column).partition_by(column, as_dict=True)
    names = sorted((str(name) for (name,) in groups), key=natural_order)
    return {name: summarise(groups[name,], tolerance_mm, unplaced) for name in names}


def recall_curve(errors: pl.DataFrame, tolerance_mm: float) -> dict[str, list[float]]:
    """The share of expected pairs within each tolerance, with the verdict's one-sided bounds."""
    rows = Rows(errors)
    measured = rows.column("mvd_mm")[rows.is_correct]
    widest = max(2 * tolerance_mm, min(1.1 * np.nanmax(measured, initial=0), 10 * tolerance_mm))
    steps = np.union1d(widest * np.linspace(0, 1, 25) ** 1.5, [tolerance_mm])
    within = [rows.is_within(step) for step in steps]
    tallies = [rows.tally(successes, rows.is_expected) for successes in within]
    return {
        "tolerance_mm": steps.tolist(),
        "share": [float(successes.sum() / max(rows.is_expected.sum(), 1)) for successes in within],
        "lower": [bounds.lower_bound(outcomes) for outcomes in tallies],
        "upper": [bounds.upper_bound(outcomes) for outcomes in tallies],
    }


def axis_errors(errors: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """The mean and standard deviation of the true positives' signed error along and about each camera axis."""
    correct = errors.filter(pl.col("status") == Status.CORRECT.value)
    return {axis: {"mean": correct[f"error_{axis}"].mean(), "std": correct[f"error_{axis}"].std()} for axis in AXES}


def _figure(
    values: Floats, trials: np.ndarray, share: float | None, shifts: Floats
) -> tuple[float | None, list[float | None] | None]:
    """A mean, or the quantile `share` with Woodruff's interval. An end that the sample does not reach is None."""
    if len(values) == 0:
        return None, None
    figure = float(values.mean() if share is None else np.quantile(values, share))
    count = int(trials.max()) + 1
    if count < 2:
        return figure, None
    deviations = values - figure if share is None else (values <= figure) - np.mean(values <= figure)
    error = np.sqrt(np.square(np.bincount(trials, deviations)).sum() * count / (count - 1)) / len(values)
    factor = stdtrit(count - 1, 0.975)
    if share is None:
        gaps = np.full(2, factor * error)
    else:
        margin = factor * max(error, np.sqrt(share * (1 - share) / len(values)))
        ends = share + np.array([-margin, margin])
        gaps = np.where(ends < 1, np.abs(np.quantile(values, np.clip(ends, 0, 1)) - figure), np.nan)
    low, high = figure + np.array([-1, 1]) * np.hypot(gaps, factor * shifts.mean())
    return figure, [max(float(low), 0.0), float(high) if np.isfinite(high) else None]
