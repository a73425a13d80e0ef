"""Compare saved results, and tell where their references differ too much for that."""

import json
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from posegauge.errors import InputError
from posegauge.evaluate.compare.differences import Question, compare_errors
from posegauge.evaluate.compare.moves import Moves, moved_in_camera, moved_in_layout, moved_on_carrier
from posegauge.evaluate.compare.pairing import are_same_views
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics.figures import in_current_format, recall_curve
from posegauge.evaluate.verdict.margins import tightest_limit_mm
from posegauge.model.outcomes import (
    Change,
    ComparedRun,
    Comparison,
    Comparisons,
    Difference,
    is_regression,
    overall_outcome,
)
from posegauge.model.poses import natural_order
from posegauge.model.result import EXPECTED, Basis, Result, Status
from posegauge.model.summaries import EvaluationSummary
from posegauge.parameters import parameter
from posegauge.score.comparison import compare_scores
from posegauge.wording import some_of


def compare_results(
    results: Mapping[str, Result], *, tolerance_mm: float | None = None, margin_mm: float = 0.0
) -> Comparisons:
    """Compare each of the named results with the first, by default at the first's `tolerance_mm`.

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
    verdict = first.summary["verdict"]
    tolerance = verdict["tolerance_mm"] if tolerance_mm is None else tolerance_mm
    requirement = Requirement(
        _tightest_of_spec(results) if tolerance is None else tolerance, verdict["required_recall"]
    )
    column = _comparable_column(results)
    question = Question(requirement, column, margin_mm, is_by_spec=tolerance is None)
    comparisons = {name: _compare_runs(first, other, question) for name, other in others}
    return {
        "options": {"tolerance_mm": tolerance, "margin_mm": margin_mm},
        "baseline": first_name,
        "error": column,
        "labels": {
            "error_mm": "Mean MVD (mm)" if column == "mvd_mm" else "Mean scatter (mm)",
            "within_tolerance": "Within the spec (%)" if tolerance is None else f"Within {tolerance:g} mm (%)",
            "found": "Neither missed nor wrong (%)",
            "precision": "Precision (%)",
        },
        "simulated": any(result.summary.get("simulated") for result in results.values()),
        "regression": is_regression(comparisons),
        "runs": {name: _as_compared(result, requirement) for name, result in results.items()},
        "comparisons": comparisons,
    }


def with_moves(comparison: Comparison, moves: Moves) -> Comparison:
    """Errors about two different references cannot be ranked: one of the runs has a bias that it cannot see."""
    if not moves:
        return comparison
    listed = some_of([f"{name} by {size:.1f} mm" for name, size in moves.items()])
    note = (
        f"The reference has moved: {listed}. The tool is bent, a part has shifted, or the estimator's bias in the part "
        "has changed. Neither run's error shows that, and grasps that were taught before it will miss."
    )
    return _as_changed(comparison, moves, note) | {"moved_mm": moves}


def _tightest_of_spec(results: Mapping[str, Result[EvaluationSummary]]) -> float:
    """The shortest length in the baseline's spec, which all the runs must have been judged by."""
    first, *_ = results.values()
    for name, result in results.items():
        if _limits_by_part(result) != _limits_by_part(first):
            remedy = f"Evaluate it with the baseline's spec, or give {parameter('tolerance_mm')}"
            raise InputError(name, "it was not judged by the same limits as the baseline", remedy)
    return tightest_limit_mm(first.summary)


def _limits_by_part(result: Result[EvaluationSummary]) -> object:
    spec = result.summary["options"]["requirement"].get("spec")
    # A result that was saved has lists where a new one has tuples.
    return json.loads(json.dumps(spec["parts"] if spec else None))


def _as_compared(result: Result[EvaluationSummary], requirement: Requirement) -> ComparedRun:
    summary = result.summary
    return ComparedRun(
        basis=summary["basis"],
        frames=summary["frames"],
        verdict=summary["verdict"],
        overall=summary["overall"],
        recall_curve=recall_curve(result.errors, requirement),
    )


def _compare_runs(
    first: Result[EvaluationSummary], second: Result[EvaluationSummary], question: Question
) -> Comparison:
    bases = [result.summary["basis"] for result in (first, second)]
    errors = second.errors
    if bases[1] == Basis.CARRIER and are_same_views(first.errors, errors):
        errors = _with_skipped_frames(errors, first.errors)
    comparison = compare_errors(first.errors, errors, question)
    records = [result.summary.get("references") for result in (first, second)]
    least = question.least_move_mm
    if Basis.LABELS in bases or Basis.IMAGES in bases:
        return comparison
    if not comparison["is_paired"] and (names := _with_other_counts(first, second)):
        note = f"The runs found different numbers of {some_of(names)}, so their figures are not of the same instances."
        return _as_changed(comparison, names, note)
    if records[0] and records[1]:
        moves = moved_on_carrier(records[0], records[1], least)
    elif comparison["is_paired"]:
        moves = moved_in_camera(first.errors, second.errors, least, Basis.CARRIER not in bases)
    else:
        moves = moved_in_layout(first.errors, second.errors, least) or None
    if moves is not None:
        return with_moves(comparison, moves)
    groups = [comparison["overall"], *comparison["parts"].values()]
    for figure in (group["error_mm"] for group in groups if group["error_mm"]["outcome"] == Change.BETTER):
        figure["outcome"] = Change.NONE
    note = (
        "The references could not be compared, so a bent tool or a new bias in the part may not show, and a lower "
        "error does not count as better. That takes one layout of the parts, a robot log and results of this version."
    )
    return comparison | {"outcome": overall_outcome(groups), "notes": [*comparison["notes"], note]}


def _with_other_counts(first: Result[EvaluationSummary], second: Result[EvaluationSummary]) -> list[str]:
    counts = [
        {(name, part["instances"]) for name, part in result.summary["parts"].items() if part["instances"]}
        for result in (first, second)
    ]
    return sorted({name for name, _ in counts[0] ^ counts[1]}, key=natural_order)


def _as_changed(comparison: Comparison, parts: Collection[str], note: str) -> Comparison:
    def changed(figures: dict[str, Difference]) -> dict[str, Difference]:
        return figures | {"error_mm": figures["error_mm"] | {"outcome": Change.CHANGED}}

    return comparison | {
        "outcome": Change.CHANGED,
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
        if result.summary["basis"] in (Basis.LABELS, Basis.IMAGES):
            cause = "it is measured against labels, and another run has only a lower bound on its error"
            raise InputError(name, cause, "Evaluate all runs with the same kind of reference")
    return "scatter_mm"
