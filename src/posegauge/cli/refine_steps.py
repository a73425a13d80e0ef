"""Take a result file through the refiner, image by image."""

import time
from argparse import Namespace
from collections import Counter
from dataclasses import replace

import numpy as np

from posegauge.cli.bop_inputs import open_dataset
from posegauge.cli.terminal import say
from posegauge.errors import InputError
from posegauge.estimate.refinement import Refined
from posegauge.estimate.refiner import Refiner
from posegauge.evaluate.bop.submission import check_units
from posegauge.formats.bop import BopDataset
from posegauge.formats.bop_benchmark import models_folder
from posegauge.formats.bop_results import read_bop_results
from posegauge.formats.estimate_files import details_file, require_own, write_estimates
from posegauge.formats.files import sha256
from posegauge.formats.folders import new_summary
from posegauge.formats.parts import read_parts
from posegauge.model.benchmark import ImageId
from posegauge.model.capture import View
from posegauge.progress import track
from posegauge.wording import counted


def refine_file(arguments: Namespace) -> None:
    refiner, given = Refiner(arguments.use, arguments.search_mm), read_bop_results(arguments.results)
    require_own(arguments.out, arguments.results)
    if (units := check_units(given)).level == "error":
        raise InputError(given.source, units.text.rstrip("."), "Convert t to millimetres")
    dataset = open_dataset(arguments, arguments.results)
    sensors = _sensors(dataset, arguments.sensors)
    captures = _captures(dataset, sensors, set(given.image_ids))
    starts = given.take(given.positions_in(list(captures)) >= 0)
    names = [str(number) for number in starts.part.tolist()]
    parts = read_parts(models_folder(dataset, ("models", "models_eval", "models_cad")), sorted(set(names)), "mm")
    positions, seconds = starts.positions_in(list(captures)), starts.seconds.copy()
    found: dict[int, Refined] = {}
    for position, views in enumerate(track(list(captures.values()), "Image")):
        began, rows = time.perf_counter(), np.flatnonzero(positions == position)
        refined = refiner.refine(views, [parts[names[row]] for row in rows], starts.poses[rows])
        found.update(zip(rows.tolist(), refined, strict=True))
        seconds[rows] += (seconds[rows] >= 0) * (time.perf_counter() - began)
    results = [found[row] for row in range(len(starts))]
    poses, scores = np.array([each.pose for each in results]), np.array([each.confidence for each in results])
    details = new_summary(
        "refine",
        options={"split": dataset.split, "sensors": sensors, "use": arguments.use, "search_mm": arguments.search_mm},
        input_sha256=sha256([arguments.results]),
        rows=[
            {"covariance": None if each.covariance is None else each.covariance.tolist(), "reason": each.reason}
            for each in results
        ],
    )
    write_estimates(arguments.out, replace(starts, poses=poses, scores=scores, seconds=seconds), details)
    say(f"Wrote {counted(len(starts), 'pose')} to {arguments.out} and covariances to {details_file(arguments.out)}")
    for reason, count in Counter(each.reason for each in results if each.reason).items():
        say(f"Score 0 for {counted(count, 'pose')}: {reason}.")
    if len(given) > len(starts):
        say(f"Left out {counted(len(given) - len(starts), 'pose')} whose images are not on the disk.")


def _sensors(dataset: BopDataset, wanted: list[str] | None) -> list[str]:
    if wanted:
        return [dataset.choose_sensor(name, "--sensors") for name in wanted]
    first = dataset.choose_sensor(None, "--sensors")
    return [first, *(name for name in dataset.sensors if name != first)]


def _captures(dataset: BopDataset, sensors: list[str], images: set[ImageId]) -> dict[ImageId, list[View]]:
    """The views of each image that has a picture on the disk. The first sensor gives the frame even without one."""
    listed, captures = {sensor: set(dataset.images(sensor)) for sensor in sensors}, {}
    for image in sorted(images & listed[sensors[0]]):
        first, *others = (dataset.view(image, sensor) for sensor in sensors if image in listed[sensor])
        views = [first, *(view for view in others if view.images)]
        if views[-1].images:
            captures[image] = views
    if not captures:
        cause = "no image of the result file is on the disk"
        raise InputError(dataset.root / dataset.split, cause, "Check --split and --sensors")
    return captures
