"""The report of a calibration."""

from markupsafe import Markup

from posegauge.model.summaries import Calibration, HandEyeFigures
from posegauge.report.drawing import ACCENT, BLUE, dots, drawing, inline_svg, name_ticks
from posegauge.report.pages import render_page


def render_calibration(summary: Calibration) -> str:
    hand_eye = summary["hand_eye"]
    return render_page("calibration.html", summary, chart=hand_eye and _residual_chart(hand_eye))


def _residual_chart(hand_eye: HandEyeFigures) -> Markup:
    frames, ceiling = hand_eye["frames"], 1.15 * max(hand_eye["worst_held_out_mm"], 1e-3)
    kept = [index for index, frame in enumerate(frames) if not frame["is_outlier"]]
    with drawing(8.6, 2.6) as figure:
        axes = figure.subplots()
        axes.scatter(
            kept, [frames[index]["held_out_mm"] for index in kept], color=BLUE, label="Held out", **dots(len(kept))
        )
        if outliers := [index for index, frame in enumerate(frames) if frame["is_outlier"]]:
            axes.scatter(outliers, [ceiling] * len(outliers), marker="x", color=ACCENT, label="Outlier, off the scale")
        name_ticks(axes, {index: frame["frame"] for index, frame in enumerate(frames)})
        axes.set(xlabel="Frame", ylabel="Residual (mm)", ylim=(0, 1.06 * ceiling))
        axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))
        return inline_svg(figure, "Held-out residual of each frame")
