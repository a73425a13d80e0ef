"""Take a data set through the estimator, capture by capture."""

import time
from argparse import Namespace
from collections import Counter
from dataclasses import replace

import numpy as np
from platformdirs import user_cache_path

from posegauge.cli.terminal import say
from posegauge.errors import InputError
from posegauge.estimate.depth_range import require_depth_suits
from posegauge.estimate.estimator import (
    LEAST_CONFIDENCE,
    Estimator,
    Stages,
    keep_candidate,
    refine_candidate,
    require_plausible,
)
from posegauge.estimate.search.selection import Found
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.bop.writing import bop_ids
from posegauge.formats.captures import Captures, open_captures
from posegauge.formats.output import new_summary
from posegauge.formats.output.estimate_files import details_file, require_own, write_estimates
from posegauge.formats.tables.writing import estimates_csv
from posegauge.learn.extra import require_extra
from posegauge.model.benchmark import BopPoses
from posegauge.model.part import Part
from posegauge.model.poses import Estimates
from posegauge.progress import within
from posegauge.wording import counted, some_of
from posegauge.workflows.inputs import hashes_of, part_folder


def estimate_to_file(arguments: Namespace) -> None:
    require_own(arguments.out)
    captures = open_captures(
        arguments.dataset, arguments.split, arguments.calibration, arguments.sensors, arguments.depth_scale
    )
    folder = part_folder(arguments.parts or captures.models, arguments.part_units, arguments.symmetry_tolerance)
    parts = folder.chosen(arguments.objects)
    parts, stages = _stages(arguments, parts)
    ids = _object_ids(parts) if captures.image_ids else {}
    least = arguments.least_confidence or LEAST_CONFIDENCE
    require_plausible(parts)
    require_depth_suits(list(captures.views.values()), parts, arguments.use)
    estimator = Estimator(parts, arguments.use, stages, least_confidence=least, cache=user_cache_path("posegauge"))
    rows: list[tuple[str, Found, float]] = []
    for frame in within(list(captures.views), "Capture"):
        began = time.perf_counter()
        found = estimator.estimate(captures.views[frame])
        seconds = time.perf_counter() - began
        rows += [(frame, each, seconds) for each in found]
    details = new_summary(
        "estimate",
        options={"sensors": captures.sensors, "least_confidence": least}
        | {name: getattr(arguments, name) for name in ("split", "use", "fusion", "no_refine", "depth_scale")},
        inputs=hashes_of([*folder.files, *(sorted(arguments.model.glob("*.safetensors")) if arguments.model else ())]),
        frames=list(captures.views),
        rows=[{"covariance": None if each.covariance is None else each.covariance.tolist()} for _, each, _ in rows],
    )
    write_estimates(arguments.out, _table(rows, captures, ids), details)
    counts = Counter(each.part.name for _, each, _ in rows)
    say(
        f"Found {counted(len(rows), 'pose')} in {counted(len(captures.views), 'capture')}: "
        + some_of([f"{part.name} x {counts[part.name]}" for part in parts], 12),
        f"Wrote them to {arguments.out} and covariances to {details_file(arguments.out)}",
    )
    if all(len(views) == 1 and "depth" not in views[0].images for views in captures.views.values()):
        say("One image without depth cannot fix a part's distance, so few poses reach --least-confidence.")
    if len(captures.sensors) > 1:
        say(f"They are in the frame of {captures.sensors[0]}.")


def _stages(arguments: Namespace, parts: list[Part]) -> tuple[list[Part], Stages]:
    """A model is used for the parts that it knows, unless --objects names them."""
    if arguments.model is None:
        return parts, Stages(arguments.fusion, refinement=keep_candidate if arguments.no_refine else refine_candidate)
    require_extra()

    from posegauge.learn.inference.pipeline import LearnedModel

    model = LearnedModel(arguments.model)
    known = parts if arguments.objects else list(filter(model.was_trained_on, parts)) or parts
    for part in known:
        model.kind_of(part)
    if len(known) < len(parts):
        say(f"The model was not trained on {some_of([part.name for part in parts if part not in known])}: left out.")
    return known, replace(model.stages(refine=not arguments.no_refine), fusion=arguments.fusion)


def _object_ids(parts: list[Part]) -> dict[str, int]:
    for part in parts:
        if not part.name.removeprefix("obj_").isdecimal():
            raise InputError(part.source, "BOP's results need a number for each part", "Name it like obj_000001")
    return bop_ids([part.name for part in parts], 1)


def _table(rows: list[tuple[str, Found, float]], captures: Captures, ids: dict[str, int]) -> bytes:
    """BOP's form has no place for the names that other sets give their frames and parts."""
    frames, names = [frame for frame, _, _ in rows], [each.part.name for _, each, _ in rows]
    poses = np.reshape([each.pose for _, each, _ in rows], (-1, 4, 4))
    scores, seconds = np.reshape([(each.confidence, seconds) for _, each, seconds in rows], (-1, 2)).T
    if not captures.image_ids:
        return estimates_csv(Estimates(frames, names, poses, scores=scores))
    scene, image = np.array([captures.image_ids[frame] for frame in frames], np.intp).reshape(-1, 2).T
    return bop_results_csv(BopPoses(scene, image, np.array([ids[name] for name in names]), poses, scores, seconds))
