"""Measure how far off an estimator's poses are, and whether they meet a tolerance."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posegauge import progress
from posegauge.cli.arguments import add_cell_inputs, add_no_report, add_out, add_requirement
from posegauge.cli.terminal import columns, figure, say, wrapped
from posegauge.wording import counted, percent

if TYPE_CHECKING:
    from posegauge.model.result import Result


def add_arguments(parser: ArgumentParser) -> None:
    add_cell_inputs(parser)
    add_out(parser)
    add_requirement(parser)
    parser.add_argument(
        "--grasp", choices=("cad", "taught"), default="cad",
        help="taught: through this vision system, so a bias fixed in the part cancels (default: cad)",
    )  # fmt: skip
    parser.add_argument(
        "--by", nargs="+", action="extend", default=[], metavar="COLUMN", help="slice the figures by it"
    )
    add_no_report(parser)
    parser.add_argument("--require-pass", action="store_true", help="exit with 1 unless the verdict is a pass")


def run(arguments: Namespace) -> int:
    from posegauge.formats.output import require_room
    from posegauge.formats.results.folder import ERRORS, REPORT

    require_room(arguments.out, [ERRORS] if arguments.no_report else [ERRORS, REPORT], "evaluate")
    result = evaluate_files(arguments)
    publish(result, arguments.out, with_report=not arguments.no_report)
    return int(arguments.require_pass and result.summary["verdict"]["outcome"] != "pass")


def evaluate_files(arguments: Namespace) -> Result:
    from posegauge.cli.inputs import read_cell, recorded_options
    from posegauge.evaluate.evaluation import evaluate_poses

    cell = read_cell(arguments)
    result = evaluate_poses(
        cell.estimates,
        cell.parts,
        robot=cell.robot,
        hand_eye=cell.hand_eye,
        labels=cell.labels,
        options=cell.options,
        notes=cell.notes,
    )
    result.summary["options"] |= recorded_options(arguments)
    result.summary.update(inputs=cell.hashes, simulated=cell.is_simulated)
    return result


def publish(result: Result, out: Path, *, with_report: bool, more_files: Mapping[str, bytes] | None = None) -> None:
    from posegauge.formats.results.folder import REPORT, save_result

    files = dict(more_files or {})
    if with_report:
        from posegauge.report.results import render_report

        progress.stage("Drawing the report")
        files[REPORT] = render_report(result).encode()
    save_result(result, out, files)
    say(*_digest(result.summary), "", f"Report: {out / REPORT}" if with_report else f"Results: {out}")


def _digest(summary: dict[str, Any]) -> list[str]:
    verdict = summary["verdict"]
    rows = [["part", "verdict", "within tolerance %", "poses", "missed", "wrong", "mean MVD of the rest, mm"]]
    groups = [(name, each, each["verdict"]) for name, each in summary["parts"].items()]
    if len(groups) > 1:
        groups.append(("all parts", summary["overall"], verdict))
    for name, each, own in groups:
        counts = (f"{count:,}" for count in (each["pairs"], each["counts"]["missed"], each["counts"]["wrong"]))
        share = "-" if own["share"] is None else percent(own["share"]).removesuffix(" %")
        rows.append([name, own["outcome"] if each["pairs"] else "-", share, *counts, figure(each["mvd_mm"]["mean"])])
    facts = [f"Basis: {summary['basis']}", counted(summary["frames"], "frame"), counted(verdict["trials"], "trial")]
    if summary["is_lower_bound"]:
        facts.append("a lower bound")
    if summary.get("simulated"):
        facts.append("simulated")
    lines = [f"{verdict['outcome'].upper()}: {verdict['tolerance_mm']:g} mm at {percent(verdict['required_recall'])}"]
    lines += [line for reason in verdict["reasons"] for line in _reason_lines(reason)]
    lines += ["", ", ".join(facts), *columns(rows)]
    if findings := [each["text"] for each in summary["findings"] if each["text"] not in verdict["reasons"]]:
        lines += ["", *map(wrapped, findings)]
    return [*lines, "", "What this run cannot see:", *map(wrapped, verdict["blind_spots"])]


def _reason_lines(reason: str) -> list[str]:
    """A declaration stays on one line, ready to paste."""
    return ["    " + line if line.startswith("{") else wrapped(line, "  ") for line in reason.splitlines()]
