"""Score BOP result files as bop_toolkit does, and tell why poses fail."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from posegauge.cli.arguments import add_bop_dataset, add_no_report, add_out, add_targets
from posegauge.cli.terminal import columns, figure, say, wrapped
from posegauge.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results", type=Path, nargs="+", metavar="RESULTS.csv", help="METHOD_DATASET-SPLIT.csv, or .csv.gz"
    )
    add_bop_dataset(parser)
    add_targets(parser)
    parser.add_argument("--all-sensors", action="store_true", help="also score against every other labelled sensor")
    parser.add_argument("--add-s", action="store_true", help="also compute ADD-S, which can triple the time")
    add_no_report(parser)
    add_out(parser)


def run(arguments: Namespace) -> int:
    from posegauge.formats.output import require_room
    from posegauge.formats.results.folder import ERRORS, REPORT, save_result

    names = [path.name.removesuffix(".gz").removesuffix(".csv") for path in arguments.results]
    if len(set(names)) < len(names):
        raise InputError("command line", "two result files have the same name", "Rename one, since each gets a folder")
    folders = [arguments.out / name for name in names] if len(names) > 1 else [arguments.out]
    for folder in folders:
        require_room(folder, [ERRORS] if arguments.no_report else [ERRORS, REPORT], "score")
    scored = [_score(path, arguments) for path in arguments.results]
    for name, folder, (result, page) in zip(names, folders, scored, strict=True):
        save_result(result, folder, {REPORT: page.encode()} if page else {})
        say(name, *_digest(result.summary), f"Report: {folder / REPORT}" if page else f"Results: {folder}", "")
    return 0


def _score(path: Path, arguments: Namespace) -> tuple[Any, str]:
    from posegauge.formats.bop.benchmark import read_benchmark
    from posegauge.formats.bop.results import read_bop_results
    from posegauge.formats.files import sha256
    from posegauge.score.scoring import score_poses
    from posegauge.workflows.bop_inputs import carried_to, open_dataset

    estimates, dataset = read_bop_results(path), open_dataset(arguments.dataset, arguments.split, path)
    benchmark = read_benchmark(dataset, arguments.task, arguments.sensor, arguments.targets)
    result = score_poses(estimates, benchmark, arguments.task, with_add_s=arguments.add_s)
    for sensor in dataset.sensors if arguments.all_sensors else ():
        if sensor != benchmark.sensor and dataset.has_labels(sensor):
            other = read_benchmark(dataset, arguments.task, sensor, arguments.targets)
            moved = carried_to(dataset, estimates, benchmark.sensor, sensor)
            result.summary["slices"]["sensor"] |= score_poses(moved, other, arguments.task).summary["slices"]["sensor"]
    result.summary["options"]["targets"] = Path(benchmark.targets.source).name
    result.summary["inputs"] = {path.name: sha256([path]), f"{dataset.name} (labels and models)": sha256(dataset.files)}
    if arguments.no_report:
        return result, ""
    from posegauge.report.scores import render_scores

    return result, render_scores(result, benchmark)


def _digest(summary: dict[str, Any]) -> list[str]:
    rows = [
        (f"  {name}", figure(value, 4), " to ".join(figure(end, 3) for end in summary["intervals"].get(name) or ()))
        for name, value in summary["scores"].items()
    ]
    costs = [
        f"  {score} loses: "
        + ", ".join(f"{each['cost']:.3f} {cause.replace('_', ' ')}" for cause, each in causes.items())
        for score, causes in summary["failures"].items()
    ]
    return [*columns(rows), *costs, *(wrapped(finding["text"]) for finding in summary["findings"])]
