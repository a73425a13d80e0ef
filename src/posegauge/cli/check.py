"""Check a BOP submission without labels. Exits with 1 if it would be rejected or misread."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_targets
from posegauge.cli.terminal import say, wrapped


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS.csv")
    parser.add_argument(
        "--dataset", type=Path, metavar="DIR", help="for its targets and object ids; no images are needed"
    )
    add_targets(parser)


def run(arguments: Namespace) -> int:
    from posegauge.formats.bop.benchmark import most_estimates, object_ids
    from posegauge.formats.bop.dataset import SCORED_SENSORS
    from posegauge.formats.bop.results import parse_result_name, read_bop_results
    from posegauge.formats.bop.strictness import is_toolkit_name, toolkit_objection
    from posegauge.formats.bop.targets import find_targets, read_targets
    from posegauge.score.submission import Check, check_coverage, check_poses

    estimates, named = read_bop_results(arguments.results), parse_result_name(arguments.results)
    if named and is_toolkit_name(arguments.results):
        checks = [Check("name", "ok", f"Method {named.method}, data set {named.dataset}, split {named.split}.")]
    else:
        checks = [
            Check("name", "error", "It must be METHOD_DATASET-SPLIT.csv, with no underscore or dot in the method.")
        ]
    if objection := toolkit_objection(arguments.results):
        checks.append(Check("format", "error", f"bop_toolkit cannot read it. {objection}"))
    else:
        checks.append(Check("format", "ok", "It has the form that bop_toolkit reads."))
    checks += check_poses(estimates)
    name, root, with_counts = named.dataset if named else "", arguments.dataset, arguments.task == "localization"
    root = root / name if root and name and (root / name).is_dir() else root
    path = (
        find_targets(root or Path(), named.split if named else "test", arguments.targets, with_counts)
        if root or arguments.targets
        else None
    )
    if path is None:
        checks.append(Check("coverage", "warning", "Not checked: pass --targets, or --dataset with a targets file."))
    else:
        targets = read_targets(path, SCORED_SENSORS.get(name, ""), with_counts)
        checks += check_coverage(estimates, targets, object_ids(root) if root else (), most_estimates(name))
    say(
        f"{arguments.results.name}: {len(estimates):,} estimates",
        *(wrapped(each.text, f"{each.level:8}{each.name:11}") for each in checks),
    )
    return int(any(each.level == "error" for each in checks))
