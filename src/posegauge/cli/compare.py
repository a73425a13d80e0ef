"""Compare saved results with the first one, frame by frame."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from posegauge.cli.arguments import add_no_report, add_out
from posegauge.cli.terminal import columns, figure, say, wrapped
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
    from posegauge.evaluate.compare.runs import compare_results
    from posegauge.formats.output import new_summary, write_folder
    from posegauge.formats.results.folder import ERRORS, REPORT, load_result

    results = {name: load_result(path) for name, path in zip(_names(arguments.runs), arguments.runs, strict=True)}
    summary = new_summary(
        "compare", **compare_results(results, tolerance_mm=arguments.tolerance, margin_mm=arguments.margin)
    )
    summary["inputs"] = {f"{name}/{ERRORS}": result.summary["files"][ERRORS] for name, result in results.items()}
    lines = [line for name, each in summary["comparisons"].items() for line in _digest(name, each, summary)]
    if arguments.out is not None:
        files = {}
        if not arguments.no_report:
            from posegauge.report.comparison import render_comparison

            files[REPORT] = render_comparison(summary).encode()
        write_folder(arguments.out, summary, files)
        lines.append(f"Report: {arguments.out / REPORT}" if files else f"Results: {arguments.out}")
    say(*lines)
    return int(arguments.fail_on_regression and summary["regression"])


def _names(paths: list[Path]) -> list[str]:
    for names in ([path.resolve().name for path in paths], [str(path) for path in paths]):
        if len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, 1)]


def _digest(name: str, comparison: dict[str, Any], summary: dict[str, Any]) -> list[str]:
    labels = summary["labels"]
    rows = [("", summary["baseline"], name, "change", "interval", "")]
    for part, figures in [("", comparison["overall"]), *comparison["parts"].items()]:
        for key, each in figures.items():
            if part and (len(comparison["parts"]) == 1 or each["outcome"] not in ("better", "worse", "changed")):
                continue
            style = (3, 1) if key == "error_mm" else (1, 100)
            cells = (figure(each[column], *style) for column in ("baseline", "value", "difference"))
            interval = " to ".join(figure(end, *style) for end in each["interval"] or ())
            rows.append((f"{part} {labels[key]}".strip(), *cells, interval, each["outcome"]))  # type: ignore[arg-type]
    frames = counted(comparison["frames"], "paired frame" if comparison["is_paired"] else "frame")
    frames += ", simulated" * summary["simulated"]
    head = f"{name} against {summary['baseline']}: {comparison['outcome']} ({frames})"
    return [head, *columns(rows), *map(wrapped, comparison["notes"]), ""]
