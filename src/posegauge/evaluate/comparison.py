"""Compare saved results. Frames are resampled, in step where two runs share them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from posegauge.errors import InputError
from posegauge.evaluate.bop.comparison import compare_scores
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.outcomes import NO_DIFFERENCE, is_regression, overall_outcome
from posegauge.evaluate.statistics import Rows, recall_curve
from posegauge.geometry.poses import Floats
from posegauge.model.poses import natural_order
from posegauge.model.result import Result, Status
from posegauge.wording import counted, some_of

_RESAMPLES = 2000
# Each figure is a ratio of two sums over frames; the sign says which way is better.
_FIGURES = {
    "error_mm": ("error", "measured", -1),
    "within_tolerance": ("within", "pairs", 1),
    "precision": ("correct", "estimates", 1),
}
_SUMS = ("error", "measured", "within", "pairs", "correct", "estimates", "shift")


@dataclass(frozen=True)
class _Question:
    column: str
    tolerance_mm: float
    margin_mm: float
    tests: int


def compare_results(
    results: Mapping[str, Result], *, tolerance_mm: float | None = None, margin_mm: float = 0.0
) -> dict[str, Any]:
    """Compare each result with the first.

    The intervals of one comparison hold together at 95 %, so that equal runs differ by chance in at most
    one comparison of twenty. A change of the mean error counts only beyond `margin_mm`.
    """
    if len(results) < 2:
        raise InputError("compare", "there is only one run", "Name two or more result folders")
    if not 0 <= margin_mm < np.inf:
        raise InputError("--margin", f"{margin_mm} is not a length", "Give 0 or more millimetres")
    if studies := [name for name, result in results.items() if result.summary["kind"] == "study"]:
        raise InputError(studies[0], "it is a study, which compares its own cells", "Open its report.html")
    if len(kinds := {result.summary["kind"] for result in results.values()}) > 1:
        raise InputError(
            "compare", "some runs come from `score` and some from `evaluate`", "Compare one kind at a time"
        )
    if kinds == {"score"}:
        return compare_scores(results)
    (first_name, first), *others = results.items()
    tolerance = Requirement(
        first.summary["verdict"]["tolerance_mm"] if tolerance_mm is None else tolerance_mm
    ).tolerance_mm
    column = _comparable_column(results)
    comparisons = {
        name: compare_errors(first.errors, other.errors, column, tolerance, margin_mm) for name, other in others
    }
    return {
        "options": {"tolerance_mm": tolerance, "margin_mm": margin_mm},
        "baseline": first_name,
        "error": column,
        "labels": {
            "error_mm": "Mean MVD (mm)" if column == "mvd_mm" else "Mean scatter (mm)",
            "within_tolerance": f"Within {tolerance:g} mm (%)",
            "precision": "Precision (%)",
        },
        "simulated": any(result.summary.get("simulated") for result in results.values()),
        "regression": is_regression(comparisons),
        "runs": {
            name: {key: result.summary[key] for key in ("basis", "frames", "verdict", "overall")}
            | {"recall_curve": recall_curve(result.errors, tolerance)}
            for name, result in results.items()
        },
        "comparisons": comparisons,
    }


def _comparable_column(results: Mapping[str, Result]) -> str:
    """A lower bound is not held against a full error; the scatter, which both have, is compared instead."""
    if len({result.summary["is_lower_bound"] for result in results.values()}) == 1:
        return "mvd_mm"
    for name, result in results.items():
        if result.summary["basis"] == "labels":
            cause = "it is measured against labels, and another run has only a lower bound on its error"
            raise InputError(name, cause, "Evaluate all runs with the same kind of reference")
    return "scatter_mm"


def compare_errors(
    first: pl.DataFrame,
    second: pl.DataFrame,
    column: str,
    tolerance: float,
    margin: float = 0.0,
    *,
    by_part: bool = True,
) -> dict[str, Any]:
    tables, notes = [first, second], []
    frames = [set(table["frame"]) for table in tables]
    shared = frames[0] & frames[1]
    is_paired = 2 * len(shared) >= min(map(len, frames))
    if not is_paired:
        notes.append("The runs share too few frame names to be paired, so their frames were resampled apart.")
    elif lone := len(frames[0] ^ frames[1]):
        notes.append(f"Left out: {counted(lone, 'frame')} that only one run has.")
        tables = [table.filter(pl.col("frame").is_in(list(shared))) for table in tables]
    parts = sorted({name for table in tables for name in table["part"].unique()}, key=natural_order)
    groups = [None, *parts] if by_part and len(parts) > 1 else [None]
    question = _Question(column, tolerance, margin, len(_FIGURES) * len(groups))
    sums = [_sums(table, question) for table in tables]
    if is_paired:
        sums, lacking = _side_by_side(*sums)
        if lacking:
            notes.append(f"One run has fewer instances of {some_of(lacking)}; those that it lacks count as its misses.")
    figures = [
        _differences([each if part is None else each.filter(part=part) for each in sums], is_paired, question)
        for part in groups
    ]
    return {
        "outcome": overall_outcome(figures),
        "is_paired": is_paired,
        "frames": len(shared) if is_paired else min(map(len, frames)),
        "notes": notes,
        "overall": figures[0],
        "parts": dict(zip(parts, figures[1:] or figures, strict=False)) if by_part else {},
    }


def _sums(errors: pl.DataFrame, question: _Question) -> pl.DataFrame:
    rows = Rows(errors.with_columns(mvd_mm=pl.col(question.column)))
    is_measured = rows.is_correct & np.isfinite(rows.column("mvd_mm"))
    values = {
        "error": np.where(is_measured, rows.column("mvd_mm"), 0),
        "measured": is_measured,
        "within": rows.is_within(question.tolerance_mm),
        "pairs": rows.is_expected,
        "correct": rows.is_correct,
        "estimates": ~rows.has(Status.MISSED),
        "shift": np.nan_to_num(rows.column("mvd_shift_mm")) * is_measured * (question.column == "mvd_mm"),
    }
    table = errors.select("frame", "part", "trial").with_columns(
        pl.Series(name, each.astype(float)) for name, each in values.items()
    )
    return table.group_by("frame", "part", maintain_order=True).agg(pl.col("trial").first(), pl.col(_SUMS).sum())


def _side_by_side(first: pl.DataFrame, second: pl.DataFrame) -> tuple[list[pl.DataFrame], list[str]]:
    """The same rows for both, so that a run cannot gain by overlooking a hard part."""
    both = first.join(second, on=["frame", "part"], how="full", coalesce=True, maintain_order="left_right")
    both = both.with_columns(pl.col("trial").max().over("frame")).fill_null(0)
    lacking = both.filter(pl.col("pairs") != pl.col("pairs_right"))["part"].unique().sort().to_list()
    sides = [
        both.select("part", "trial", *(pl.col(name + suffix).alias(name) for name in _SUMS)).with_columns(
            pairs=both.select(pl.max_horizontal("pairs", "pairs_right")).to_series()
        )
        for suffix in ("", "_right")
    ]
    return sides, lacking


def _differences(sides: list[pl.DataFrame], is_paired: bool, question: _Question) -> dict[str, Any]:
    trials = [side.group_by("trial").agg(pl.col(_SUMS).sum()).sort("trial").select(_SUMS).to_numpy() for side in sides]
    totals = [dict(zip(_SUMS, each.sum(axis=0).tolist(), strict=True)) for each in trials]
    drawn = [_resampled(each, seed=0 if is_paired else index) for index, each in enumerate(trials)]
    figures = {}
    for name, (top, bottom, direction) in _FIGURES.items():
        before, after = (total[top] / total[bottom] if total[bottom] else None for total in totals)
        figure: dict[str, Any] = {
            "baseline": before,
            "value": after,
            "difference": None,
            "interval": None,
            "outcome": NO_DIFFERENCE,
        }
        if before is not None and after is not None:
            figure["difference"] = difference = after - before
            freedoms = min(np.count_nonzero(each[:, _SUMS.index(bottom)]) for each in trials) - 1
            is_usable = (drawn[0][bottom] > 0) & (drawn[1][bottom] > 0)
            if freedoms > 0 and is_usable.sum() > 1:
                ratios = [each[top][is_usable] / each[bottom][is_usable] for each in drawn]
                variance = np.var(ratios[1] - ratios[0]) * (freedoms + 1) / freedoms
                variance += sum((total["shift"] / total[bottom]) ** 2 for total in totals) * (name == "error_mm")
                half = float(stdtrit(freedoms, 1 - 0.025 / question.tests) * np.sqrt(variance))
                figure["interval"] = [difference - half, difference + half]
                if name != "error_mm":
                    # Frames that all agree show no spread, but leave room for a rare one that would not.
                    reach = half or (1 - (0.025 / question.tests) ** (1 / (freedoms + 1))) * (difference == 0)
                    figure["interval"] = [max(difference - reach, -1.0), min(difference + reach, 1.0)]
                # Files round their poses, which must not count as a change.
                if abs(difference) - half > (max(question.margin_mm, 1e-3) if name == "error_mm" else 1e-12):
                    figure["outcome"] = "better" if direction * difference > 0 else "worse"
        figures[name] = figure
    return figures


def _resampled(trials: Floats, seed: int) -> dict[str, Floats]:
    """Totals of bootstrap samples. A long run is first merged into fewer blocks, which keeps their variance."""
    random = np.random.default_rng(seed)
    if len(trials) > 1000:
        trials = np.add.reduceat(trials, np.arange(1000) * len(trials) // 1000)
    counts = (
        random.multinomial(len(trials), np.full(len(trials), 1 / len(trials)), _RESAMPLES)
        if len(trials)
        else np.zeros((_RESAMPLES, 0))
    )
    return dict(zip(_SUMS, (counts @ trials).T, strict=True))
