"""The charts of a study."""

from itertools import cycle

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from posegauge.model.result import Outcome
from posegauge.model.study import ConvergenceRow, StudySummary, Validation
from posegauge.report.drawing import ACCENT, BLUE, MUTED, SERIES, drawing, inline_svg, short
from posegauge.wording import tolerance

_CYCLE = "Cycle time (s)"
_COLOURS: dict[str, str] = {Outcome.PASS: SERIES[2], Outcome.CONSISTENT: BLUE, Outcome.UNDECIDED: BLUE}
_VIEWS = {"paper": "the paper's motions", "even": "views all around"}


def cost_chart(summary: StudySummary) -> Markup | None:
    """Points carry their rigs' numbers in the table."""
    rigs = {number: rig for number, rig in enumerate(summary["rigs"], 1) if rig["share"] is not None}
    price = "Price of the cameras" + (f" ({short(summary['currency'])})" if summary["currency"] else "")
    stated = {
        price: {number: cost for number, rig in rigs.items() if (cost := rig["price"]) is not None},
        _CYCLE: {number: cost for number, rig in rigs.items() if (cost := rig["cycle_seconds"]) is not None},
    }
    if not (costs := {label: own for label, own in stated.items() if own}):
        return None
    with drawing(8.6, 3.2) as figure:
        panels = figure.subplots(1, len(costs), sharey=True, squeeze=False)[0]
        for axes, (label, own) in zip(panels, costs.items(), strict=True):
            places: dict[tuple[float, float], list[str]] = {}
            span = max(own.values()) or 1
            for number, cost in own.items():
                rig = rigs[number]
                colour = _COLOURS.get(rig["outcome"], MUTED)
                low, share, high = (
                    100 * (each or 0) for each in (rig["lower_bound"], rig["share"], rig["upper_bound"])
                )
                axes.vlines(cost, low, high, colour, alpha=0.35)
                axes.plot(cost, share, "o", color=colour, markersize=5, clip_on=False)
                point = cost, share
                near = (
                    each for each in places if abs(each[0] - point[0]) < 0.05 * span and abs(each[1] - point[1]) < 4
                )
                places.setdefault(next(near, point), []).append(str(number))
            for point, numbers in places.items():
                axes.annotate(short(", ".join(numbers)), point, xytext=(6, -9), textcoords="offset points")
            axes.axhline(100 * summary["requirement"]["recall"], color=ACCENT, linestyle="--", linewidth=1)
            if label == _CYCLE and (limit := summary["requirement"]["cycle_seconds"]):
                axes.axvline(limit, color=ACCENT, linestyle="--", linewidth=1)
            axes.set(xlabel=label, ylim=(0, 103), xlim=(0, 1.15 * axes.get_xlim()[1]))
        panels[0].set_ylabel(f"Within {tolerance(summary['requirement']['tolerance_mm'])} in the worst light (%)")
        return finished(figure, "Accuracy against price and cycle time", summary["simulated"])


def validation_chart(validation: Validation, is_simulated: bool) -> Markup:
    true = validation["true_mean_mvd_mm"]
    with drawing(8.6, 3.8) as figure:
        axes = figure.subplots()
        for (name, method), colour, marker in zip(
            validation["methods"].items(), cycle(SERIES), cycle("oxs^v+"), strict=False
        ):
            axes.plot(true, method["mean_mvd_mm"], marker, color=colour, markersize=4, label=name)
        axes.axline((0, 0), slope=1, color=MUTED, linewidth=1, label="The truth")
        axes.set(xlabel="True mean MVD (mm)", ylabel="Measured mean MVD (mm)", xlim=(0, None), ylim=(0, None))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        return finished(figure, "Each method's mean error against the true one", is_simulated)


def convergence_chart(rows: list[ConvergenceRow]) -> Markup:
    with drawing(8.6, 4.2) as figure:
        left, right = figure.subplots(1, 2, sharex=True)
        for views, style in zip(dict.fromkeys(row["views"] for row in rows), ("o-", "s--"), strict=False):
            own = sorted((row for row in rows if row["views"] == views), key=lambda row: row["frames"])
            frames, errors = np.array([row["frames"] for row in own]), [row["mean_pose_error_mm"] for row in own]
            left.loglog(frames, errors, style, color=BLUE, markersize=4, label=_VIEWS[views].capitalize())
            ours, papers = [row["ours_distance_mm"] for row in own], [row["paper_distance_mm"] for row in own]
            for distances, name, colour in ((ours, "Ours", BLUE), (papers, "The paper's formula", ACCENT)):
                right.loglog(frames, distances, style, color=colour, markersize=4, label=f"{name}, {_VIEWS[views]}")
        left.loglog(frames, errors[0] * np.sqrt(frames[0] / frames), ":", color=MUTED, label="One over the root of N")
        for axes, label in ((left, "Error of the mean pose (mm)"), (right, "Distance from the true mean MVD (mm)")):
            axes.set(xlabel="Frames, N", ylabel=label)
            axes.set_xticks(frames, list(map(str, frames)))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_locator(NullLocator())
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
        return finished(figure, "Convergence with the number of frames", is_simulated=True)


def finished(figure: Figure, description: str, is_simulated: bool) -> Markup:
    if is_simulated:
        figure.suptitle("Simulated", x=0.995, ha="right", fontsize=9, color=SERIES[3], fontweight="bold")
    return inline_svg(figure, description)
