"""From a cell's files to a verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from posegauge import progress
from posegauge.evaluate.evaluation import evaluate_poses
from posegauge.evaluate.options import Options
from posegauge.formats.corrections import CORRECTION, correction_json, read_correction
from posegauge.formats.output import require_room
from posegauge.formats.results.folder import ERRORS, REPORT, save_result
from posegauge.formats.tables.writing import csv_bytes, hand_eye_csv, pose_cells
from posegauge.formats.urdf import read_urdf
from posegauge.model.image_figures import PicturedCase
from posegauge.model.poses import RobotLog
from posegauge.model.result import Result
from posegauge.model.summaries import EvaluationSummary, RunOptions
from posegauge.workflows.cell_files import CellFiles, read_cell
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import AnyPath, hashes_of
from posegauge.workflows.references import open_reference


@guarded
def evaluate_files(
    files: CellFiles,
    out: AnyPath | None = None,
    *,
    options: Options | None = None,
    report: bool = True,
    correction: AnyPath | None = None,
    urdf: AnyPath | None = None,
) -> Result[EvaluationSummary]:
    """Evaluate a run's tables or a data set. Given the folder `out`, save the result there, and with it a `report`.

    `correction` is the correction.json of an earlier run, which this one then checks. `urdf` gives the budget
    its nominal arm, which otherwise comes from the log.
    """
    options = options or Options()
    if out is not None:
        require_room(Path(out), [ERRORS, REPORT] if report else [ERRORS], "evaluate")
    applied = None if correction is None else read_correction(correction)
    mechanism = None if urdf is None else read_urdf(urdf)
    cell, options = read_cell(files, options)
    reference, images = open_reference(files, cell)
    result = evaluate_poses(
        cell.estimates,
        cell.parts,
        robot=cell.robot,
        hand_eye=cell.hand_eye,
        labels=cell.labels,
        reference=reference,
        options=options,
        notes=cell.notes,
        correction=applied,
        urdf=mechanism,
    )
    result.summary["options"] = cast(RunOptions, {**result.summary["options"], **files.as_data()})
    hashes = dict(cell.hashes) | hashes_of([Path(each.source) for each in (applied, mechanism) if each])
    result.summary.update({"inputs": hashes, "simulated": cell.is_simulated})
    if (spec := options.requirement.spec) and spec.sha256:
        result.summary["inputs"][Path(spec.source).name] = spec.sha256
    if out is not None:
        crops = images.crops(result.summary, cell.parts) if images and report else []
        save_result(result, out, _correction_files(result, cell.robot) | (report_file(result, crops) if report else {}))
    return result


def _correction_files(result: Result, robot: RobotLog | None) -> dict[str, bytes]:
    """The hand-eye transform is written in the clean form, and as the robot's log writes a pose."""
    if result.correction is None or robot is None:
        return {}
    from posegauge.workflows.handing_back import vendor_of

    transform, vendor = result.correction.mount_from_camera, vendor_of(robot.provenance)
    return {
        CORRECTION: correction_json(result.correction),
        "corrected_hand_eye.csv": hand_eye_csv(transform),
        f"corrected_hand_eye_{vendor}.csv": csv_bytes(pose_cells(transform[None], vendor)),
    }


def report_file(result: Result, crops: Sequence[PicturedCase] = ()) -> dict[str, bytes]:
    from posegauge.report.results import render_report

    progress.stage("Drawing the report")
    return {REPORT: render_report(result, crops).encode()}
