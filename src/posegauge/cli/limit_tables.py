"""What `evaluate` prints of a spec's limits and of the gauge."""

from collections.abc import Mapping, Sequence
from typing import cast

from posegauge.cli.terminal import columns, figure, wrapped
from posegauge.model.summaries import EvaluationSummary
from posegauge.model.tolerances import Characteristic, Estimate, GaugeFigures
from posegauge.wording import percent, some_of

_SPREADS = {"bias": "bias", "repeatability": "repeatability", "between_poses": "between poses", "overall": "overall"}
_INDICES = {"cg": "Cg", "cgk": "Cgk", "pp": "Pp", "ppk": "Ppk"}


def limit_lines(summary: EvaluationSummary) -> list[str]:
    return [*_margins(summary), *_gauge(summary)]


def _margins(summary: EvaluationSummary) -> list[str]:
    verdict = summary["verdict"]
    if verdict["tolerance_mm"] is not None:
        return []
    rows = [["limit", "allowed", f"{percent(verdict['required_recall'])} within", "margin", "poses beyond"]]
    for name, part in summary["parts"].items():
        for each in part["tolerances"]:
            numbers = (figure(each[key], 3) for key in ("limit", "reached", "margin"))
            rows.append([_label(name, each), *numbers, f"{each['exceeded']:,}"])
    return ["", *columns(rows)]


def _gauge(summary: EvaluationSummary) -> list[str]:
    """Errors without a limit are left to the report, unless the run is one of repeats alone."""
    studied = [
        (_label(name, each), each)
        for name, part in summary["parts"].items()
        for each in part["gauge"]
        if each["limit"] or "overall" not in each
    ]
    labels: dict[str, list[str]] = {}
    for label, each in studied:
        for note in each["notes"]:
            labels.setdefault(note, []).append(label)
    notes = [wrapped(f"{some_of(own)}: {note}") for note, own in labels.items()]
    return [*_table(studied, _SPREADS, 3), *_table(studied, _INDICES, 2), *notes]


def _table(studied: Sequence[tuple[str, GaugeFigures]], headings: Mapping[str, str], digits: int) -> list[str]:
    def cell(estimate: Estimate | None) -> str:
        if estimate is None:
            return "-"
        return "{} ({} to {})".format(*(figure(each, digits) for each in (estimate["value"], *estimate["interval"])))

    shown = [key for key in headings if any(key in each for _, each in studied)]
    rows = [[label, *(cell(cast(Estimate | None, each.get(key))) for key in shown)] for label, each in studied]
    return ["", *columns([["with 95 % intervals", *(headings[key] for key in shown)], *rows])] if shown else []


def _label(part: str, described: Characteristic) -> str:
    return " ".join(filter(None, (part, described["name"], described["key"])))
