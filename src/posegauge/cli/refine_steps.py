"""Take a result file through the refiner, image by image."""

import time
from argparse import Namespace
from collections import Counter
from dataclasses import replace

import numpy as np
from platformdirs import user_cache_path

from posegauge.cli.terminal import say
from posegauge.errors import InputError
from posegauge.estimate.depth_range import require_depth_near
from posegauge.estimate.refine.descent import Refined
from posegauge.estimate.refiner import Refiner
from posegauge.formats.bop.benchmark import require_mesh_in_millimetres
from posegauge.formats.bop.results import bop_results_csv, read_bop_results
from posegauge.formats.captures import bop_captures
from posegauge.formats.files import sha256
from posegauge.formats.meshes.parts import read_parts
from posegauge.formats.output import new_summary
from posegauge.formats.output.estimate_files import details_file, require_own, write_estimates
from posegauge.progress import within
from posegauge.score.submission import check_units
from posegauge.wording import counted
from posegauge.workflows.bop_inputs import open_dataset


def refine_file(arguments: Namespace) -> None:
    refiner, given = (
        Refiner(arguments.use, arguments.search_mm, arguments.fusion, cache=user_cache_path("posegauge")),
        read_bop_results(arguments.results),
    )
    require_own(arguments.out, arguments.results)
    if (units := check_units(given)).level == "error":
        raise InputError(given.source, units.text.rstrip("."), "Convert t to millimetres")
    dataset = open_dataset(arguments.dataset, arguments.split, arguments.results)
    opened = bop_captures(dataset, arguments.sensors, set(given.image_ids))
    sensors, captures = opened.sensors, {opened.image_ids[frame]: views for frame, views in opened.views.items()}
    starts = given.take(given.positions_in(list(captures)) >= 0)
    names = [str(number) for number in starts.part.tolist()]
    parts = read_parts(opened.models, sorted(set(names)), "mm")
    positions, seconds = starts.positions_in(list(captures)), starts.seconds.copy()
    for name, part in parts.items():
        if part.mesh is not None:
            require_mesh_in_millimetres(part.mesh, part.source, starts.poses[starts.part == int(name)])
    require_depth_near(list(captures.values()), float(np.median(starts.poses[:, 2, 3])), arguments.use)
    found: dict[int, Refined] = {}
    for position, views in enumerate(within(list(captures.values()), "Image")):
        began, rows = time.perf_counter(), np.flatnonzero(positions == position)
        refined = refiner.refine(views, [parts[names[row]] for row in rows], starts.poses[rows])
        found.update(zip(rows.tolist(), refined, strict=True))
        seconds[rows] += (seconds[rows] >= 0) * (time.perf_counter() - began)
    results = [found[row] for row in range(len(starts))]
    poses, scores = np.array([each.pose for each in results]), np.array([each.confidence for each in results])
    details = new_summary(
        "refine",
        options={"split": dataset.split, "sensors": sensors}
        | {name: getattr(arguments, name) for name in ("use", "fusion", "search_mm")},
        input_sha256=sha256([arguments.results]),
        rows=[
            {"covariance": None if each.covariance is None else each.covariance.tolist(), "reason": each.reason}
            for each in results
        ],
    )
    write_estimates(
        arguments.out, bop_results_csv(replace(starts, poses=poses, scores=scores, seconds=seconds)), details
    )
    say(f"Wrote {counted(len(starts), 'pose')} to {arguments.out} and covariances to {details_file(arguments.out)}")
    for reason, count in Counter(each.reason for each in results if each.reason).items():
        say(f"Score 0 for {counted(count, 'pose')}: {reason}.")
    if len(given) > len(starts):
        say(f"Left out {counted(len(given) - len(starts), 'pose')} whose images are not on the disk.")
