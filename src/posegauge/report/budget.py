"""The chart of an error budget."""

from markupsafe import Markup

from posegauge.model.budget import Source
from posegauge.model.summaries import EvaluationSummary
from posegauge.report.drawing import ACCENT, MUTED, drawing, inline_svg

_LABELS = {
    Source.HAND_EYE: "Hand-eye transform",
    Source.SCALE: "Range scale",
    Source.WARP: "Warp",
    Source.ROBOT: "Robot",
    Source.DRIFT: "Drift",
}


def budget_chart(summary: EvaluationSummary) -> dict[str, Markup]:
    """Nothing where no cause is named. Results of earlier versions have no budget."""
    budget = summary.get("budget")
    if not budget or not budget["remedies"] or budget["remaining_mm"] is None:
        return {}
    by_source = {source: budget[source.value] for source in Source}
    sources = sorted(Source, key=lambda source: -by_source[source]["removes_mm"])
    shares = [by_source[source] for source in sources]
    texts = [
        f"{'at most ' if share['is_upper_bound'] else ''}{share['removes_mm']:.2f}"
        if share["is_named"]
        else "not found"
        for share in shares
    ]
    rest = {"What remains": budget["remaining_mm"]}
    if bias_mm := budget.get("part_bias_mm"):
        rest = {"Scatter that remains": budget["remaining_mm"], "Part bias that remains": bias_mm}
    with drawing(8.6, 2.2) as figure:
        axes = figure.subplots()
        bars = axes.barh(
            [*(_LABELS[source] for source in sources), *rest],
            [*(share["removes_mm"] for share in shares), *rest.values()],
            color=[*(ACCENT for _ in shares), *(MUTED for _ in rest)],
            height=0.6,
        )
        axes.bar_label(bars, [*texts, *(f"{each:.2f}" for each in rest.values())], padding=4)
        axes.set(xlabel="Held-out mean MVD (mm)", xmargin=0.15)
        axes.grid(axis="y", visible=False)
        axes.invert_yaxis()
        return {"budget": inline_svg(figure, "How much of the error each cause explains")}
