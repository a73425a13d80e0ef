"""Compare saved results with the first one, frame by frame."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_no_report, add_out, written_to
from posegauge.cli.terminal import columns, figure, say, wrapped
from posegauge.model.outcomes import Change, Comparison, Comparisons
from posegauge.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="result folders; the first is the baseline")
    add_out(parser, required=False)
    parser.add_argument("--tolerance", type=float, metavar="MM", help="default: the baseline's")
    parser.add_argument(
        "--margin", type=float, default=0.0, metavar="MM", help="a change of the mean error that does not matter"
    )
    add_no_report(parser)
    parser.add_argument("--fail-on-regression", action="store_true", help="exit with 1 if a run is worse or changed")


def run(arguments: Namespace) -> int:
    from posegauge.workflows.compare import compare_folders

    out, report = arguments.out, not arguments.no_report
    summary = compare_folders(
        arguments.runs, out, tolerance_mm=arguments.tolerance, margin_mm=arguments.margin, report=report
    )
    lines = [line for name, each in summary["comparisons"].items() for line in _digest(name, each, summary)]
    say(*lines, *([written_to(out, report)] if out else []))
    return int(arguments.fail_on_regression and summary["regression"])


def _digest(name: str, comparison: Comparison, summary: Comparisons) -> list[str]:
    labels = summary["labels"]
    rows = [("", summary["baseline"], name, "change", "interval", "")]
    for part, figures in [("", comparison["overall"]), *comparison["parts"].items()]:
        for key, each in figures.items():
            if part and (len(comparison["parts"]) == 1 or each["outcome"] == Change.NONE):
                continue
            style = (3, 1) if key == "error_mm" else (1, 100)
            cells = (figure(each[column], *style) for column in ("baseline", "value", "difference"))
            interval = " to ".join(figure(end, *style) for end in each["interval"] or ())
            rows.append((f"{part} {labels[key]}".strip(), *cells, interval, each["outcome"]))  # type: ignore[arg-type]
    frames = counted(comparison["frames"], "paired frame" if comparison["is_paired"] else "frame")
    frames += ", simulated" if summary["simulated"] else ""
    head = f"{name} against {summary['baseline']}: {comparison['outcome']} ({frames})"
    return [head, *columns(rows), *map(wrapped, comparison["notes"]), ""]
