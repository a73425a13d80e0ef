"""The report of any saved result."""

from collections.abc import Sequence

import polars as pl

from posegauge.model.image_figures import PicturedCase
from posegauge.model.result import LIMIT_USED, Result, Status
from posegauge.report.budget import budget_chart
from posegauge.report.charts import evaluation_charts
from posegauge.report.first_page import first_page
from posegauge.report.pages import render_page

_WORST_CASES = 12


def render_report(result: Result, crops: Sequence[PicturedCase] = ()) -> str:
    """The report of an evaluation, of a study, or of a scored file without its pictures."""
    if result.summary["kind"] == "score":
        from posegauge.report.scores import render_scores

        return render_scores(result)
    if result.summary["kind"] == "study":
        from posegauge.report.study import render_study

        return render_study(result.summary)
    errors = result.errors
    worst = errors.with_columns(size=pl.coalesce(f"^{LIMIT_USED}$", "mvd_mm", "translation_mm")).drop_nulls("size")
    return render_page(
        "evaluation.html",
        result.summary,
        first=first_page(result.summary),
        charts=evaluation_charts(result) | budget_chart(result.summary),
        crops=crops,
        worst=worst.sort("size", descending=True).head(_WORST_CASES).to_dicts(),
        missed=errors.filter(pl.col("status") == Status.MISSED.value).head(_WORST_CASES).to_dicts(),
    )
