"""Compare saved results. Frames are resampled, in step where two runs share them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from posegauge.errors import InputError
from posegauge.evaluate.compare.moves import Moves, moved_in_camera, moved_in_layout, moved_on_carrier
from posegauge.evaluate.compare.pairing import are_same_views
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics.figures import Rows, in_current_format, recall_curve
from posegauge.geometry.poses import Floats
from posegauge.model.outcomes import CHANGED, NO_DIFFERENCE, is_regression, overall_outcome
from posegauge.model.poses import natural_order
from posegauge.model.result import EXPECTED, Result, Status
from posegauge.parameters import parameter
from posegauge.score.comparison import compare_scores
from posegauge.wording import counted, some_of

_RESAMPLES = 2000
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
        raise InputError(parameter("margin_mm"), f"{margin_mm} is not a length", "Give 0 or more millimetres")
    if studies := [name for name, result in results.items() if result.summary["kind"] == "study"]:
        raise InputError(studies[0], "it is a study, which compares its own cells", "Open its report.html")
    if len(kinds := {result.summary["kind"] for result in results.values()}) > 1:
        cause = "some runs come from `score` and some from `evaluate`"
        raise InputError("compare", cause, "Compare one kind at a time")
    if kinds == {"score"}:
        return compare_scores(results)
    (first_name, first), *others = results.items()
    tolerance = Requirement(
        first.summary["verdict"]["tolerance_mm"] if tolerance_mm is None else tolerance_mm
    ).tolerance_mm
    column = _comparable_column(results)
    comparisons = {name: _compare_runs(first, other, column, tolerance, margin_mm) for name, other in others}
    return {
        "options": {"tolerance_mm": tolerance, "margin_mm": margin_mm},
        "baseline": first_name,
        "error": column,
        "labels": {
            "error_mm": "Mean MVD (mm)" if column == "mvd_mm" else "Mean scatter (mm)",
            "within_tolerance": f"Within {tolerance:g} mm (%)",
            "found": "Neither missed nor wrong (%)",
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


def least_move_mm(tolerance_mm: float, margin_mm: float = 0.0) -> float:
    return max(_LEAST_MOVE_SHARE * tolerance_mm, margin_mm)


def with_moves(comparison: dict[str, Any], moves: Moves) -> dict[str, Any]:
    """Errors about two different references cannot be ranked: one of the runs has a bias that it cannot see."""
    if not moves:
        return comparison
    listed = some_of([f"{name} by {size:.1f} mm" for name, size in moves.items()])
    note = (
        f"The reference has moved: {listed}. The tool is bent, a part has shifted, or the estimator's bias in the part "
        "has changed. Neither run's error shows that, and grasps that were taught before it will miss."
    )
    return _as_changed(comparison, moves, note) | {"moved_mm": moves}


def _compare_runs(first: Result, second: Result, column: str, tolerance: float, margin: float) -> dict[str, Any]:
    bases = [result.summary["basis"] for result in (first, second)]
    errors = second.errors
    if bases[1] == "carrier" and are_same_views(first.errors, errors):
        errors = _with_skipped_frames(errors, first.errors)
    comparison = compare_errors(first.errors, errors, column, tolerance, margin)
    records = [result.summary.get("references") for result in (first, second)]
    least = least_move_mm(tolerance, margin)
    if "labels" in bases:
        return comparison
    if not comparison["is_paired"] and (names := _with_other_counts(first, second)):
        note = f"The runs found different numbers of {some_of(names)}, so their figures are not of the same instances."
        return _as_changed(comparison, names, note)
    if records[0] and records[1]:
        return with_moves(comparison, moved_on_carrier(records[0], records[1], least))
    if comparison["is_paired"]:
        return with_moves(comparison, moved_in_camera(first.errors, second.errors, least, "carrier" not in bases))
    if moves := moved_in_layout(first.errors, second.errors, least):
        return with_moves(comparison, moves)
    groups = [comparison["overall"], *comparison["parts"].values()]
    for figure in (group["error_mm"] for group in groups if group["error_mm"]["outcome"] == "better"):
        figure["outcome"] = NO_DIFFERENCE
    note = (
        "The references could be compared only with each other, so a bent tool or a new bias in the part may not show, "
        "and a lower error does not count as better. Evaluate both runs with this version and a robot log."
    )
    return comparison | {"outcome": overall_outcome(groups), "notes": [*comparison["notes"], note]}


def _with_other_counts(first: Result, second: Result) -> list[str]:
    counts = [
        {(name, part["instances"]) for name, part in result.summary["parts"].items() if part["instances"]}
        for result in (first, second)
    ]
    return sorted({name for name, _ in counts[0] ^ counts[1]}, key=natural_order)


def _as_changed(comparison: dict[str, Any], parts: Collection[str], note: str) -> dict[str, Any]:
    def changed(figures: dict[str, Any]) -> dict[str, Any]:
        return figures | {"error_mm": figures["error_mm"] | {"outcome": CHANGED}}

    return comparison | {
        "outcome": CHANGED,
        "notes": [note, *comparison["notes"]],
        "overall": changed(comparison["overall"]),
        "parts": {name: changed(each) if name in parts else each for name, each in comparison["parts"].items()},
    }


def _with_skipped_frames(errors: pl.DataFrame, baseline: pl.DataFrame) -> pl.DataFrame:
    """Without a robot log, a frame with no estimate leaves no row. Those amid the baseline's frames are misses."""
    is_shared = pl.col("frame").is_in(errors["frame"].unique().to_list())
    indices = baseline.filter(is_shared)["frame_index"].to_numpy()
    is_amid = pl.col("frame_index").is_between(indices.min(), indices.max())
    skipped = baseline.filter(~is_shared, is_amid, pl.col("status").is_in(EXPECTED))
    missed = skipped.select("frame", "part", "instance", "frame_index", "trial", status=pl.lit(Status.MISSED.value))
    return pl.concat([in_current_format(errors), in_current_format(missed)], how="diagonal")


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
    is_paired = are_same_views(first, second)
    if not is_paired:
        notes.append("The runs do not share their views, so their frames were resampled apart.")
    elif lone := len(frames[0] ^ frames[1]):
        notes.append(f"Left out: {counted(lone, 'frame')} that only one run has.")
        tables = [table.filter(pl.col("frame").is_in(list(shared))) for table in tables]
    parts = sorted({name for table in tables for name in table["part"].unique()}, key=natural_order)
    groups = [None, *parts] if by_part and len(parts) > 1 else [None]
    question = _Question(column, tolerance, margin, len(_FIGURES) * len(groups))
    sums = [_sums(table, question) for table in _with_shared_instances(*tables)]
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


def _sums(errors: pl.DataFrame, question: _Question) -> pl.DataFrame:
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
    if not is_paired and (figures["error_mm"]["outcome"], figures["found"]["outcome"]) == ("better", "worse"):
        # Leaving out the hard poses lowers the mean of the rest.
        figures["error_mm"]["outcome"] = NO_DIFFERENCE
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
