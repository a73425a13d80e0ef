"""The few differences that a study has shown to be real, each pooled over the rest of the grid."""

from collections.abc import Iterator, Mapping

import polars as pl

from posegauge import wording
from posegauge.evaluate.compare.differences import Question, compare_errors
from posegauge.model.outcomes import Change, Difference
from posegauge.model.study import AxisEffect, GridCell
from posegauge.study.analysis.figures import is_same_work, real_change
from posegauge.study.analysis.judging import Judged
from posegauge.study.plan import StudyPlan

_MOST_EFFECTS = 5
# A change of the mean error under this share of the tolerance may be real, but decides nothing.
_LEAST_ERROR_SHARE = 0.02


def real_effects(plan: StudyPlan, judged: Mapping[GridCell, Judged], centre: GridCell) -> list[AxisEffect]:
    """Each value of each axis against that of `centre`, the largest first. Those within their noise are left out."""
    tolerance_mm = plan.requirement.tolerance_mm
    question, effects = Question(plan.requirement, margin_mm=_LEAST_ERROR_SHARE * tolerance_mm), []
    for axis, value, pairs in _contrasts(plan, judged, centre):
        baselines, others = (_pooled([judged[pair[side]].errors for pair in pairs]) for side in (0, 1))
        overall = compare_errors(baselines, others, question, by_part=False)["overall"]
        frames = min(len(plan.frames[cell.lighting]) for cell in pairs[0])
        share, error = (_if_real(overall[name], frames) for name in ("within_tolerance", "error_mm"))
        if share or error:
            baseline = getattr(centre, axis)
            text = f"{axis.capitalize()}: {value} against {baseline}. {_said(share, error)}"
            effects.append(
                AxisEffect(axis=axis, value=value, baseline=baseline, share=share, error_mm=error, text=text)
            )
    effects.sort(key=lambda each: (_size(each["share"]), _size(each["error_mm"])), reverse=True)
    return effects[:_MOST_EFFECTS]


def _contrasts(
    plan: StudyPlan, judged: Mapping[GridCell, Judged], centre: GridCell
) -> Iterator[tuple[str, str, list[tuple[GridCell, GridCell]]]]:
    """An axis, a value, and the pairs of cells that differ only in having the centre's value or this one."""
    for axis in GridCell._fields:
        pairs: dict[str, list[tuple[GridCell, GridCell]]] = {}
        for cell, own in judged.items():
            baseline = cell._replace(**{axis: getattr(centre, axis)})
            is_comparable = baseline in judged and judged[baseline].is_lower_bound == own.is_lower_bound
            if is_comparable and not is_same_work(plan, baseline, cell):
                pairs.setdefault(getattr(cell, axis), []).append((baseline, cell))
        yield from ((axis, value, own) for value, own in pairs.items())


def _pooled(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Rows of one robot pose stay one trial, since they are not independent."""
    named = [table.with_columns(frame=f"{number}/" + pl.col("frame")) for number, table in enumerate(tables)]
    return pl.concat(named, how="diagonal")


def _if_real(figure: Difference, frames: int) -> Difference | None:
    return figure if real_change(figure, frames) in (Change.BETTER, Change.WORSE) else None


def _size(figure: Difference | None) -> float:
    return abs(figure["difference"] or 0) if figure else 0.0


def _said(share: Difference | None, error: Difference | None) -> str:
    sentences = []
    if share:
        value, baseline = (wording.percent(round(each or 0, 3)) for each in (share["value"], share["baseline"]))
        sentences.append(f"{value} of the poses are within tolerance, against {baseline}.")
    if error:
        sentences.append(f"The mean error is {error['value']:.2f} mm, against {error['baseline']:.2f}.")
    return " ".join(sentences)
