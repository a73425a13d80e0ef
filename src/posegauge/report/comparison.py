"""The report of a comparison."""

from itertools import cycle

import numpy as np
from markupsafe import Markup

from posegauge.model.outcomes import Comparisons
from posegauge.report.charts import mark_requirement
from posegauge.report.drawing import SERIES, drawing, inline_svg, short
from posegauge.report.pages import render_page


def render_comparison(summary: Comparisons) -> str:
    return render_page("comparison.html", summary, chart="runs" in summary and _curves(summary))


def _curves(summary: Comparisons) -> Markup:
    with drawing(8.6, 3.0) as figure:
        axes = figure.subplots()
        for (name, run), colour in zip(summary["runs"].items(), cycle(SERIES)):
            curve = run["recall_curve"]
            # The space keeps matplotlib from hiding a name that starts with an underscore.
            axes.plot(curve["tolerance_mm"], 100 * np.array(curve["share"]), color=colour, label=" " + short(name))
        tolerance = summary["options"]["tolerance_mm"]
        mark_requirement(axes, tolerance, summary["runs"][summary["baseline"]]["verdict"]["required_recall"])
        axes.legend(loc="best")
        return inline_svg(figure, "Share of poses within each tolerance, for each run")
