"""Write the robot-consistent poses as labels for every frame."""

import json
from argparse import ArgumentParser, Namespace

from posegauge.cli.arguments import add_cell_inputs, add_out
from posegauge.cli.terminal import say, wrapped
from posegauge.wording import counted

_TABLE, _SCENE_GT = "labels.csv", "scene_gt.json"


def add_arguments(parser: ArgumentParser) -> None:
    add_cell_inputs(parser)
    add_out(parser)


def run(arguments: Namespace) -> int:
    from dataclasses import asdict

    import numpy as np

    from posegauge.cli.inputs import read_cell, recorded_options
    from posegauge.evaluate.labels import make_labels
    from posegauge.evaluate.run import frames_of
    from posegauge.formats.bop.writing import bop_ids, scene_gt
    from posegauge.formats.output import new_summary, require_room, write_folder
    from posegauge.formats.tables.writing import estimates_csv
    from posegauge.model.poses import DERIVED_FROM

    require_room(arguments.out, [_TABLE, _SCENE_GT], "label")
    cell = read_cell(arguments)
    made = make_labels(
        cell.estimates, cell.parts, robot=cell.robot, hand_eye=cell.hand_eye, labels=cell.labels, options=cell.options
    )
    uncertainty = {"uncertainty_mm": made.uncertainty_mm, "uncertainty_deg": made.uncertainty_deg}
    image_ids, object_ids = bop_ids(frames_of(made.labels), 0), bop_ids(made.labels.parts, 1)
    summary = new_summary(
        "label",
        options=asdict(cell.options) | recorded_options(arguments),
        inputs=cell.hashes,
        basis=made.basis,
        labels=len(made.labels),
        **{f"median_{name}": float(np.median(values)) for name, values in uncertainty.items()},
        findings=[finding.as_data() for finding in [*cell.notes, *made.findings]],
        object_ids=object_ids,
        image_ids=image_ids,
    )
    images = json.dumps(
        scene_gt(made.labels, image_ids, object_ids, uncertainty | {DERIVED_FROM: made.labels.columns[DERIVED_FROM]})
    )
    write_folder(arguments.out, summary, {_TABLE: estimates_csv(made.labels), _SCENE_GT: images.encode()})
    say(
        f"{counted(len(made.labels), 'label')} in {counted(len(image_ids), 'frame')}, basis {made.basis}.",
        f"Median uncertainty (95 %): {summary['median_uncertainty_mm']:.2f} mm, "
        f"{summary['median_uncertainty_deg']:.2f} degrees.",
        *(wrapped(finding["text"]) for finding in summary["findings"]),
        "",
        f"Labels: {arguments.out / _TABLE} and {arguments.out / _SCENE_GT}",
    )
    return 0
