"""Check a BOP submission without labels."""

from os import PathLike
from pathlib import Path
from typing import get_args

from posegauge.formats.bop.benchmark import most_estimates, object_ids
from posegauge.formats.bop.dataset import SCORED_SENSORS
from posegauge.formats.bop.results import parse_result_name, read_bop_results
from posegauge.formats.bop.strictness import is_toolkit_name, toolkit_objection
from posegauge.formats.bop.targets import find_targets, read_targets
from posegauge.model.choices import Task, require_among
from posegauge.parameters import parameter
from posegauge.score.submission import CheckedSubmission, Remark, check_coverage, check_poses
from posegauge.workflows.guards import guarded


@guarded
def check_submission(
    results: str | PathLike[str],
    dataset: str | PathLike[str] | None = None,
    *,
    targets: str | PathLike[str] | None = None,
    task: Task = "detection",
) -> CheckedSubmission:
    """Check the name, form, units, rotations and times of the file `results`. Nothing is written.

    Its coverage is checked against the file `targets`, or else the list that the BOP set `dataset` has for `task`.
    """
    require_among("task", task, get_args(Task))
    path = Path(results)
    estimates, named = read_bop_results(path), parse_result_name(path)
    if named and is_toolkit_name(path):
        remarks = [Remark("name", "ok", f"Method {named.method}, data set {named.dataset}, split {named.split}.")]
    else:
        rule = "It must be METHOD_DATASET-SPLIT.csv, with no underscore or dot in the method."
        remarks = [Remark("name", "error", rule)]
    if objection := toolkit_objection(path):
        remarks.append(Remark("format", "error", f"bop_toolkit cannot read it. {objection}"))
    else:
        remarks.append(Remark("format", "ok", "It has the form that bop_toolkit reads."))
    remarks += check_poses(estimates)
    name, split = (named.dataset, named.split) if named else ("", "test")
    root = Path(dataset, name) if dataset and Path(dataset, name).is_dir() else Path(dataset or "")
    with_counts = task == "localization"
    if (dataset or targets) and (listed := find_targets(root, split, Path(targets) if targets else None, with_counts)):
        wanted = read_targets(listed, SCORED_SENSORS.get(name, ""), with_counts)
        remarks += check_coverage(estimates, wanted, object_ids(root) if dataset else (), most_estimates(name))
    else:
        text = f"Not checked: pass {parameter('targets')}, or {parameter('dataset')} with a targets file."
        remarks.append(Remark("coverage", "warning", text))
    return CheckedSubmission(len(estimates), remarks)
