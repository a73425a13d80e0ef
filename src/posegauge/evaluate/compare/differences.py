"""The differences between two tables of errors. Frames are resampled, in step where two runs share them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from posegauge.distributions import TAIL, t_quantile
from posegauge.evaluate.compare.pairing import are_same_views
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics.figures import Rows
from posegauge.geometry.poses import Floats
from posegauge.model.outcomes import Change, Comparison, Difference, overall_outcome
from posegauge.model.poses import natural_order
from posegauge.model.result import Status
from posegauge.wording import counted, some_of

_RESAMPLES, _MOST_BLOCKS = 2000, 1000
# Files round their poses, which must not count as a change.
_ROUNDING_MM = 1e-3
# Each figure is a ratio of two sums over frames; the sign says which way is better.
_FIGURES = {
    "error_mm": ("error", "measured", -1),
    "within_tolerance": ("within", "pairs", 1),
    "found": ("found", "pairs", 1),
    "precision": ("true_positives", "estimates", 1),
}
_SUMS = ("error", "measured", "within", "pairs", "found", "true_positives", "estimates", "shift")
_OF_ERROR = ("error", "measured", "shift")
# A reference may move by this share of the tolerance, or by the margin, without counting as changed.
_LEAST_MOVE_SHARE = 0.1


@dataclass(frozen=True)
class Question:
    """A change of the mean of the errors' `column` counts only beyond `margin_mm`."""

    requirement: Requirement
    column: str = "mvd_mm"
    margin_mm: float = 0.0
    is_by_spec: bool = False
    """The share within tolerance is that within the spec that both runs were judged by."""

    @property
    def tolerance_mm(self) -> float | None:
        return None if self.is_by_spec else self.requirement.mvd_mm

    @property
    def least_move_mm(self) -> float:
        return max(_LEAST_MOVE_SHARE * self.requirement.tolerance_mm, self.margin_mm)


def compare_errors(first: pl.DataFrame, second: pl.DataFrame, question: Question, by_part: bool = True) -> Comparison:
    tables, notes = [first, second], []
    frames = [set(table["frame"]) for table in tables]
    shared = frames[0] & frames[1]
    is_paired = are_same_views(first, second)
    if not is_paired:
        notes.append("The runs do not share their views, so their frames were resampled apart.")
    elif lone := len(frames[0] ^ frames[1]):
        notes.append(f"Left out: {counted(lone, 'frame')} that only one run has.")
        tables = [table.filter(pl.col("frame").is_in(list(shared))) for table in tables]
    parts = sorted({name for table in tables for name in table["part"].unique()}, key=natural_order)
    groups = [None, *parts] if by_part and len(parts) > 1 else [None]
    tail = TAIL / (len(_FIGURES) * len(groups))
    sums = [_sums(table, question) for table in _with_shared_instances(*tables)]
    if is_paired:
        sums, lacking = _side_by_side(*sums)
        if lacking:
            notes.append(f"One run has fewer instances of {some_of(lacking)}; those that it lacks count as its misses.")
    figures = [
        _differences(
            [each if part is None else each.filter(part=part) for each in sums], is_paired, question.margin_mm, tail
        )
        for part in groups
    ]
    return {
        "outcome": overall_outcome(figures),
        "is_paired": is_paired,
        "frames": len(shared) if is_paired else min(map(len, frames)),
        "notes": notes,
        "moved_mm": {},
        "overall": figures[0],
        "parts": dict(zip(parts, figures[1:] or figures, strict=False)) if by_part else {},
    }


def _with_shared_instances(first: pl.DataFrame, second: pl.DataFrame) -> list[pl.DataFrame]:
    """The instances of a part keep their names only if both runs use the same ones."""
    names = [set(table.select("part", "instance").drop_nulls().unique().rows()) for table in (first, second)]
    differing = list({part for part, _ in names[0] ^ names[1]})
    instance = pl.when(~pl.col("part").is_in(differing)).then("instance").fill_null("")
    return [table.with_columns(instance=instance) for table in (first, second)]


def _sums(errors: pl.DataFrame, question: Question) -> pl.DataFrame:
    rows = Rows(errors.with_columns(mvd_mm=pl.col(question.column)))
    is_measured = rows.is_correct & np.isfinite(rows.column("mvd_mm"))
    values = {
        "error": np.where(is_measured, rows.column("mvd_mm"), 0),
        "measured": is_measured,
        "within": rows.within(question.tolerance_mm),
        "pairs": rows.is_expected,
        "found": rows.is_correct,
        "true_positives": rows.is_true_positive,
        "estimates": ~rows.has(Status.MISSED),
        "shift": np.nan_to_num(rows.column("mvd_shift_mm")) * is_measured * (question.column == "mvd_mm"),
    }
    table = errors.select("frame", "part", "instance", "trial").with_columns(
        pl.Series(name, each.astype(float)) for name, each in values.items()
    )
    return table.group_by("frame", "part", "instance", maintain_order=True).agg(
        pl.col("trial").first(), pl.col(_SUMS).sum()
    )


def _side_by_side(first: pl.DataFrame, second: pl.DataFrame) -> tuple[list[pl.DataFrame], list[str]]:
    """The same rows for both, so that a run cannot gain by overlooking a hard part or dropping a hard pose."""
    both = first.join(second, on=["frame", "part", "instance"], how="full", coalesce=True, maintain_order="left_right")
    both = both.with_columns(pl.col("trial").max().over("frame")).fill_null(0)
    lacking = both.filter(pl.col("pairs") != pl.col("pairs_right"))["part"].unique().sort().to_list()
    is_in_both = pl.col("measured") == pl.col("measured_right")
    both = both.with_columns(pl.col(name + suffix) * is_in_both for name in _OF_ERROR for suffix in ("", "_right"))
    sides = [
        both.select("part", "trial", *(pl.col(name + suffix).alias(name) for name in _SUMS)).with_columns(
            pairs=both.select(pl.max_horizontal("pairs", "pairs_right")).to_series()
        )
        for suffix in ("", "_right")
    ]
    return sides, lacking


def _differences(sides: list[pl.DataFrame], is_paired: bool, margin_mm: float, tail: float) -> dict[str, Difference]:
    """`tail` is the chance that each interval leaves on either side."""
    trials = [side.group_by("trial").agg(pl.col(_SUMS).sum()).sort("trial").select(_SUMS).to_numpy() for side in sides]
    totals = [dict(zip(_SUMS, each.sum(axis=0).tolist(), strict=True)) for each in trials]
    drawn = [_resampled(each, seed=0 if is_paired else index) for index, each in enumerate(trials)]
    figures = {}
    for name, (top, bottom, direction) in _FIGURES.items():
        before, after = (total[top] / total[bottom] if total[bottom] else None for total in totals)
        figure = Difference(baseline=before, value=after, difference=None, interval=None, outcome=Change.NONE)
        figures[name] = figure
        if before is None or after is None:
            continue
        figure["difference"] = difference = after - before
        freedoms = min(np.count_nonzero(each[:, _SUMS.index(bottom)]) for each in trials) - 1
        is_usable = (drawn[0][bottom] > 0) & (drawn[1][bottom] > 0)
        if freedoms <= 0 or is_usable.sum() <= 1:
            continue
        ratios = [each[top][is_usable] / each[bottom][is_usable] for each in drawn]
        variance = np.var(ratios[1] - ratios[0]) * (freedoms + 1) / freedoms
        if name == "error_mm":
            variance += sum((total["shift"] / total[bottom]) ** 2 for total in totals)
        half = float(t_quantile(int(freedoms), 1 - tail) * np.sqrt(variance))
        if name == "error_mm":
            figure["interval"], least = [difference - half, difference + half], max(margin_mm, _ROUNDING_MM)
        else:
            figure["interval"], least = _around_share(difference, half, int(freedoms) + 1, tail), 1e-12
        if abs(difference) - half > least:
            figure["outcome"] = Change.BETTER if direction * difference > 0 else Change.WORSE
    if not is_paired and (figures["error_mm"]["outcome"], figures["found"]["outcome"]) == (Change.BETTER, Change.WORSE):
        # Leaving out the hard poses lowers the mean of the rest.
        figures["error_mm"]["outcome"] = Change.NONE
    return figures


def _around_share(difference: float, half: float, trials: float, tail: float) -> list[float]:
    if half == 0 and difference == 0:
        # Frames that all agree show no spread, but leave room for a rare one that would not.
        half = 1 - tail ** (1 / trials)
    return [max(difference - half, -1.0), min(difference + half, 1.0)]


def _resampled(trials: Floats, seed: int) -> dict[str, Floats]:
    """Totals of bootstrap samples. A long run is first merged into fewer blocks, which keeps their variance."""
    random = np.random.default_rng(seed)
    if len(trials) > _MOST_BLOCKS:
        trials = np.add.reduceat(trials, np.arange(_MOST_BLOCKS) * len(trials) // _MOST_BLOCKS)
    if len(trials) == 0:
        return dict.fromkeys(_SUMS, np.zeros(_RESAMPLES))
    counts = random.multinomial(len(trials), np.full(len(trials), 1 / len(trials)), _RESAMPLES)
    return dict(zip(_SUMS, (counts @ trials).T, strict=True))
