"""The error budget, as `evaluate` prints it."""

from posegauge.cli.terminal import columns, figure, wrapped
from posegauge.model.budget import Source
from posegauge.model.summaries import EvaluationSummary


def budget_lines(summary: EvaluationSummary) -> list[str]:
    budget = summary["budget"]
    if budget is None or budget["remaining_mm"] is None:
        return []
    remaining = f"{figure(budget['remaining_mm'])} mm"
    if not budget["remedies"] and any(each["kind"] == "budget_partial" for each in summary["findings"]):
        return ["", "Error budget: no cause was found that a calibration would remove."]
    if not budget["remedies"]:
        return ["", f"Error budget: no systematic cause was found. The held-out mean MVD is {remaining}."]
    rows = [["cause", "removes, mm", "mean MVD afterwards, mm", "within tolerance afterwards, %"]]
    for remedy in budget["remedies"]:
        share, within = budget[Source(remedy["source"]).value], figure(remedy["within_tolerance"], 1, 100)
        if ends := remedy["within_tolerance_interval"]:
            within += f" ({figure(ends[0], 1, 100)} to {figure(ends[1], 1, 100)})"
        name = remedy["source"] + (", at most" if share["is_upper_bound"] else "")
        rows.append([name, figure(share["removes_mm"]), figure(remedy["mvd_mm"]), within])
    lines = ["", "Error budget, on held-out frames, if the causes are removed in this order:", *columns(rows)]
    if budget["corrected"]:
        text = (
            "The result holds correction.json and corrected_hand_eye.csv. Check them on a new run, with --correction."
        )
        lines.append(wrapped(text, ""))
    return lines
