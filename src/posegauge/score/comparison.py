"""Compare scored files on the same targets, resampling their scenes in step."""

from collections.abc import Mapping

from posegauge.distributions import TAIL
from posegauge.errors import InputError
from posegauge.geometry.poses import Floats
from posegauge.model.outcomes import Change, Comparison, Comparisons, Difference, is_regression, overall_outcome
from posegauge.model.result import Result
from posegauge.score.summary import ScoreSummary
from posegauge.score.totals import half_width, resampling_weights, scores_of

_COMPARED = {
    "detection": ("bop24_mAP", "bop25_mAP", "bop25_mAP_mm", "recall_3mm"),
    "localization": (
        "bop19_average_recall_vsd",
        "bop19_average_recall_mssd",
        "bop19_average_recall_mspd",
        "recall_3mm",
    ),
}


def compare_scores(results: Mapping[str, Result[ScoreSummary]]) -> Comparisons:
    (first_name, first), *others = results.items()
    task = first.summary["options"]["task"]

    def targets(result: Result[ScoreSummary]) -> set[tuple[str, int]]:
        return set(result.errors.filter("is_target").select("frame", "trial").iter_rows())

    for name, other in others:
        if other.summary["options"]["task"] != task or targets(other) != targets(first):
            raise InputError(
                name, f"it was scored on another task or other images than {first_name}", "Score all files alike"
            )
    trials = max(int(result.errors["trial"].to_numpy().max()) + 1 for result in results.values())
    weights = resampling_weights(trials, first.errors.height)
    before = scores_of(first.errors, task, weights)[0]
    comparisons: dict[str, Comparison] = {}
    for name, other in others:
        after = scores_of(other.errors, task, weights)[0]
        names = [key for key in _COMPARED[task] if key in before and key in after]
        figures = {key: _difference(before[key], after[key], trials, TAIL / len(names)) for key in names}
        notes = [f"Resampled by {first.summary['resampled_by']}."]
        comparisons[name] = {
            "outcome": overall_outcome([figures]),
            "is_paired": True,
            "frames": first.summary["images"],
            "notes": notes,
            "overall": figures,
            "parts": {},
        }
    return {
        "options": {"task": task},
        "baseline": first_name,
        "labels": {key: f"{key} (%)" for key in _COMPARED[task]},
        "simulated": any(result.summary.get("simulated") for result in results.values()),
        "regression": is_regression(comparisons),
        "comparisons": comparisons,
    }


def _difference(before: Floats, after: Floats, trials: int, tail: float) -> Difference:
    """From a score of the run itself, followed by those of its resamples."""
    differences = after - before
    change, half = float(differences[0]), half_width(differences[1:], trials, tail)
    is_clear = half is not None and abs(change) > half + 1e-12
    return {
        "baseline": float(before[0]),
        "value": float(after[0]),
        "difference": change,
        "interval": None if half is None else [change - half, change + half],
        "outcome": (Change.BETTER if change > 0 else Change.WORSE) if is_clear else Change.NONE,
    }
