"""Figures and their 95 % intervals from a table of errors. Intervals treat trials, not rows, as independent."""

from functools import cached_property

import numpy as np
import polars as pl

from posegauge.distributions import TAIL, t_quantile
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics import bounds
from posegauge.geometry.poses import AXES, Floats, Indices, Mask
from posegauge.model.poses import natural_order
from posegauge.model.result import EXPECTED, LIMIT_USED, REFERENCE_NOISE, Status
from posegauge.model.summaries import Distance, Distribution, Figures, Interval

# A reference that is noisier than the estimates cannot show how good they are, so this share of a square always stays.
_LEAST_OWN_SHARE = 0.5


def in_current_format(errors: pl.DataFrame) -> pl.DataFrame:
    """Add the columns that a table of result format 1 lacks."""
    defaults = {
        "weight": pl.col("status").is_in(EXPECTED).cast(pl.Float64),
        "true_positive": pl.col("status") == Status.CORRECT.value,
        "mvd_rise_mm": pl.col("mvd_shift_mm") if "mvd_shift_mm" in errors else pl.lit(None, pl.Float64),
        "outranked": pl.lit(False),
        "unsure": pl.lit(None, pl.String),
    }
    lacking = {name: value for name, value in defaults.items() if name not in errors}
    return errors.with_columns(**lacking) if lacking else errors


class Rows:
    """Some rows of a table of errors."""

    def __init__(self, errors: pl.DataFrame) -> None:
        self.errors = errors = in_current_format(errors)
        self.trials = np.unique(errors["trial"].to_numpy(), return_inverse=True)[1]
        self.is_expected = errors["status"].is_in(EXPECTED).to_numpy()
        self.is_correct = self.has(Status.CORRECT)
        self.is_true_positive = errors["true_positive"].to_numpy()

    def has(self, status: Status) -> Mask:
        return (self.errors["status"] == status.value).to_numpy()

    def column(self, name: str) -> Floats:
        return self.errors[name].to_numpy()

    def within(self, tolerance_mm: float | None) -> Floats:
        """How much of a pair each row puts within tolerance: 1 or 0, or its share where estimates tie.

        None stands for the spec that the table was judged by.
        """
        if tolerance_mm is None:
            is_close = self.column(LIMIT_USED) <= 1
        else:
            mvd = self.column("mvd_mm")
            is_close = np.where(np.isnan(mvd), self.column("translation_mm"), mvd) <= tolerance_mm
        return np.where(is_close & ~self.errors["outranked"].to_numpy(), self.column("weight"), 0)

    def surely_within(self, tolerance_mm: float | None) -> Floats:
        """What counts for a pass, at the tolerance that the table was judged at."""
        return np.where(self.errors["unsure"].is_null().to_numpy(), self.within(tolerance_mm), 0)

    def possibly_within(self, tolerance_mm: float | None) -> Floats:
        """What counts against a fail, likewise."""
        return np.where(self.errors["unsure"].is_null().to_numpy(), self.within(tolerance_mm), self.column("weight"))

    def tally(self, successes: Mask, among: Mask) -> bounds.Tally:
        return bounds.tally(np.bincount(self.trials, successes & among), np.bincount(self.trials, among))

    def tally_by_trial(self, within: Floats) -> bounds.Tally:
        """Of the expected pairs. A trial's frames are averaged, so that repeating a pose gives it no more weight."""
        successes, sizes = (np.bincount(self.trials, each) / self._frames for each in (within, self.is_expected))
        return bounds.tally(successes, sizes)

    @cached_property
    def _frames(self) -> Floats:
        """How many frames of each trial expect a pose."""
        keys = np.column_stack([self.trials, self.column("frame_index")])[self.is_expected]
        step = keys[:, 1].max(initial=0) + 1
        return np.maximum(
            np.bincount(np.unique(keys @ [step, 1]) // step, minlength=self.trials.max(initial=-1) + 1), 1
        )

    def distance(self, name: str, among: Mask) -> Distance:
        return _mean(*self._sample(name, among))

    def distribution(self, name: str, among: Mask) -> Distribution:
        sample = self._sample(name, among)
        (median, around_median), (p99, around_p99) = (_figure(*sample, share) for share in (0.5, 0.99))
        mean = _mean(*sample)
        return {**mean, "median": median, "median_interval": around_median, "p99": p99, "p99_interval": around_p99}

    def _sample(self, name: str, among: Mask) -> tuple[Floats, Indices, Floats]:
        values = self.column(name)
        if REFERENCE_NOISE in self.errors and name in ("mvd_mm", "add_mm", "translation_mm"):
            values = _without_noise(values, np.nan_to_num(self.column(REFERENCE_NOISE)))
        among = among & np.isfinite(values)
        shifts = np.zeros((2, np.count_nonzero(among)))
        if name in ("mvd_mm", "add_mm"):
            shifts = np.nan_to_num([self.column(side)[among] for side in ("mvd_shift_mm", "mvd_rise_mm")])
        return values[among], np.unique(self.trials[among], return_inverse=True)[1], shifts


def _without_noise(lengths: Floats, noises: Floats) -> Floats:
    """A reference's independent noise adds its square to that of an error, and so lengthens the small ones."""
    return np.sqrt(np.maximum(lengths**2 - noises**2, _LEAST_OWN_SHARE * lengths**2))


def summarise(errors: pl.DataFrame, requirement: Requirement, unplaced_misses: int = 0) -> Figures:
    """`unplaced_misses` may or may not belong to these rows; with any, recall is only known as an interval."""
    rows = Rows(errors)
    is_estimate, pairs = ~rows.has(Status.MISSED), int(rows.is_expected.sum())
    recall = _share(rows.tally(rows.is_true_positive, rows.is_expected), pairs, unplaced_misses)
    precision = _share(rows.tally(rows.is_true_positive, is_estimate), pairs, 0)
    within = _share(rows.tally_by_trial(rows.within(requirement.mvd_mm)), pairs, unplaced_misses)
    return Figures(
        instances=errors["part", "instance"].filter(rows.is_expected).n_unique(),
        pairs=pairs,
        estimates=int(is_estimate.sum()),
        counts={status.value: int(rows.has(status).sum()) for status in Status},
        mvd_mm=rows.distribution("mvd_mm", rows.is_correct),
        all_mvd_mm=rows.distribution("mvd_mm", rows.is_expected & is_estimate),
        add_mm=rows.distance("add_mm", rows.is_correct),
        paper_mvd_mm=rows.distance("paper_mvd_mm", rows.is_correct),
        scatter_mm=rows.distance("scatter_mm", rows.is_correct),
        translation_mm=rows.distance("translation_mm", rows.is_correct),
        rotation_deg=rows.distance("rotation_deg", rows.is_correct),
        recall=recall[0],
        recall_interval=recall[1],
        precision=precision[0],
        precision_interval=precision[1],
        within_tolerance=within[0],
        within_tolerance_interval=within[1],
    )


def _share(outcomes: bounds.Tally, pairs: int, unplaced_misses: int) -> tuple[float | None, Interval]:
    if not outcomes:
        return bounds.share(outcomes), None
    low, high = bounds.interval(outcomes)
    if unplaced_misses:
        return None, [low * pairs / (pairs + unplaced_misses), high]
    return bounds.share(outcomes), [low, high]


def summarise_by(errors: pl.DataFrame, column: str, requirement: Requirement) -> dict[str, Figures]:
    unplaced = errors.filter(pl.col(column).is_null() & (pl.col("status") == Status.MISSED.value)).height
    groups = errors.drop_nulls(column).partition_by(column, as_dict=True)
    names = sorted((str(name) for (name,) in groups), key=natural_order)
    return {name: summarise(groups[name,], requirement, unplaced) for name in names}


def recall_curve(errors: pl.DataFrame, requirement: Requirement) -> dict[str, list[float]]:
    """The share of expected pairs within each tolerance, with the one-sided bounds of a fixed sample."""
    rows = Rows(errors)
    tolerance_mm = requirement.tolerance_mm
    measured = rows.column("mvd_mm")[rows.is_correct]
    widest = max(2 * tolerance_mm, min(1.1 * np.nanmax(measured, initial=0), 10 * tolerance_mm))
    steps = np.union1d(widest * np.linspace(0, 1, 25) ** 1.5, [tolerance_mm])
    tallies = [rows.tally_by_trial(rows.within(step)) for step in steps]
    return {
        "tolerance_mm": steps.tolist(),
        "share": [bounds.share(outcomes) or 0.0 for outcomes in tallies],
        "lower": [bounds.lower_bound(outcomes) for outcomes in tallies],
        "upper": [bounds.upper_bound(outcomes) for outcomes in tallies],
    }


def axis_errors(errors: pl.DataFrame) -> dict[str, dict[str, float | None]]:
    """The mean and standard deviation of the correct poses' signed error along and about each camera axis."""
    correct = errors.filter(status=Status.CORRECT.value).select("^error_.*$")
    means, spreads = (each.row(0, named=True) for each in (correct.mean(), correct.std()))
    return {axis: {"mean": means[f"error_{axis}"], "std": spreads[f"error_{axis}"]} for axis in AXES}


def _mean(values: Floats, trials: Indices, shifts: Floats) -> Distance:
    mean, interval = _figure(values, trials, shifts)
    return Distance(count=len(values), mean=mean, mean_interval=interval)


def _figure(
    values: Floats, trials: Indices, shifts: Floats, share: float | None = None
) -> tuple[float | None, Interval]:
    """A mean, or the quantile `share` with Woodruff's interval. An end that the sample does not reach is None."""
    if len(values) == 0:
        return None, None
    figure = float(values.mean() if share is None else np.quantile(values, share))
    count = int(trials.max()) + 1
    if count < 2:
        return figure, None
    deviations = values - figure if share is None else (values <= figure) - np.mean(values <= figure)
    error = np.sqrt(np.square(np.bincount(trials, deviations)).sum() * count / (count - 1)) / len(values)
    factor = t_quantile(count - 1, 1 - TAIL)
    if share is None:
        gaps = np.full(2, factor * error)
    else:
        margin = factor * max(error, np.sqrt(share * (1 - share) / len(values)))
        ends = share + np.array([-margin, margin])
        gaps = np.where(ends < 1, np.abs(np.quantile(values, np.clip(ends, 0, 1)) - figure), np.nan)
    low, high = figure + np.array([-1, 1]) * np.hypot(gaps, factor * shifts.mean(axis=1))
    return figure, [max(float(low), 0.0), float(high) if np.isfinite(high) else None]
