"""From a cell's files to labels for every frame."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from posegauge.evaluate.labels import Annotation, make_labels
from posegauge.evaluate.options import Options
from posegauge.evaluate.run import frames_of
from posegauge.formats.bop.writing import bop_ids, scene_gt
from posegauge.formats.output import new_summary, require_room, write_folder
from posegauge.formats.output.folders import Content
from posegauge.formats.tables.writing import estimates_csv
from posegauge.model.poses import DERIVED_FROM
from posegauge.workflows.cell_files import CellFiles, read_cell
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import AnyPath
from posegauge.workflows.references import open_reference

TABLE, SCENE_GT = "labels.csv", "scene_gt.json"


@guarded
def label_files(files: CellFiles, out: AnyPath, *, options: Options | None = None) -> Annotation:
    """Write the robot-consistent poses to the folder `out`, as labels.csv and as BOP's scene_gt.json.

    With the images as the reference, `out` is also a BOP set that holds them, for `train_model`'s `more_data`.
    """
    options = options or Options()
    require_room(Path(out), [TABLE, SCENE_GT], "label")
    cell, options = read_cell(files, options)
    reference, images = open_reference(files, cell)
    made = make_labels(
        cell.estimates,
        cell.parts,
        robot=cell.robot,
        hand_eye=cell.hand_eye,
        labels=cell.labels,
        reference=reference,
        options=options,
    )
    made = replace(made, findings=[*cell.notes, *made.findings])
    image_ids, object_ids = bop_ids(frames_of(made.labels), 0), bop_ids(made.labels.parts, 1)
    summary = new_summary(
        "label",
        options=asdict(options) | files.as_data(),
        inputs=cell.hashes,
        basis=made.basis,
        labels=len(made.labels),
        median_uncertainty_mm=made.median_uncertainty[0],
        median_uncertainty_deg=made.median_uncertainty[1],
        findings=[finding.as_data() for finding in made.findings],
        object_ids=object_ids,
        image_ids=image_ids,
    )
    remarks = {"uncertainty_mm": made.uncertainty_mm, "uncertainty_deg": made.uncertainty_deg}
    entries = scene_gt(made.labels, image_ids, object_ids, remarks | {DERIVED_FROM: made.labels.columns[DERIVED_FROM]})
    written: dict[str, Content] = {TABLE: estimates_csv(made.labels), SCENE_GT: json.dumps(entries).encode()}
    if images is not None and not options.is_in_base:
        written |= images.as_dataset(made, cell.parts, object_ids, image_ids)
    write_folder(Path(out), summary, written)
    return made
