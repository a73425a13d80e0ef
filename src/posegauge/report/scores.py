"""The report of a scored file."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from markupsafe import Markup

from posegauge.formats.images.reading import png_text
from posegauge.model.backdrop import backdrop
from posegauge.model.benchmark import Benchmark, frame_name
from posegauge.model.result import Result
from posegauge.raycast.overlay import close_up
from posegauge.raycast.silhouettes import PartRenderer
from posegauge.report.drawing import SERIES, drawing, inline_svg
from posegauge.report.pages import render_page
from posegauge.score.summary import Loss, ScoreSummary

_WORST_CASES = 12
_CAUSES = {
    "missed": "Missed",
    "duplicate": "Duplicate",
    "wrong_part": "Wrong part",
    "flipped": "Flipped",
    "imprecise": "Imprecise",
    "false_positive": "Nothing there",
}


def render_scores(result: Result[ScoreSummary], benchmark: Benchmark | None = None) -> str:
    """With the benchmark, the worst cases that have an image are shown on it."""
    ranked = result.errors.filter("is_target").sort("mssd_mm", "visible", descending=True, nulls_last=True)
    return render_page(
        "scores.html",
        result.summary,
        causes=_CAUSES,
        chart=_cost_chart(result.summary["failures"]),
        worst=ranked.head(_WORST_CASES).to_dicts(),
        pictures=_pictures(ranked, benchmark) if benchmark else [],
    )


def _cost_chart(failures: dict[str, dict[str, Loss]]) -> Markup:
    with drawing(8.6, 2.6) as figure:
        axes, height = figure.subplots(), 0.8 / len(failures)
        for index, (score, causes) in enumerate(failures.items()):
            places = np.arange(len(_CAUSES)) - 0.4 + (index + 0.5) * height
            bars = axes.barh(
                places, [100 * causes[name]["cost"] for name in _CAUSES], height, color=SERIES[index], label=score
            )
            axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.set_yticks(range(len(_CAUSES)), _CAUSES.values())
        axes.set(xlabel="Points gained if this cause alone were put right", ylim=(len(_CAUSES) - 0.5, -0.5))
        axes.grid(axis="y", visible=False)
        axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))
        return inline_svg(figure, "Score lost to each cause of failure")


def _pictures(ranked: pl.DataFrame, benchmark: Benchmark) -> Sequence[Mapping[str, object]]:
    positions = {frame_name(image): position for position, image in enumerate(benchmark.targets.images)}
    pictured = [
        name for name, position in positions.items() if {"rgb", "gray", "depth"} & set(benchmark.views[position].images)
    ]
    shown = ranked.filter(pl.col("frame").is_in(pictured))
    missed = shown.filter(status="missed").head(_WORST_CASES // 4)
    cases = [
        *shown.filter(pl.col("status") != "missed").head(_WORST_CASES - missed.height).to_dicts(),
        *missed.to_dicts(),
    ]
    label_view = benchmark.labels.positions_in(benchmark.targets.images)
    for frame in {case["frame"] for case in cases}:
        view = benchmark.views[positions[frame]]
        picture, labels = backdrop(view), benchmark.labels.poses[label_view == positions[frame]]
        assert picture is not None
        for case in (case for case in cases if case["frame"] == frame):
            renderer = PartRenderer(benchmark.parts[int(case["part"])].mesh)
            estimates = (
                [(renderer, np.append(case["estimate"], [0, 0, 0, 1]).reshape(4, 4))]
                if case["status"] != "missed"
                else []
            )
            crop = close_up(picture, view.camera, [(renderer, labels[case["instance"]])], estimates)
            case["png"] = png_text(crop)
    return cases
