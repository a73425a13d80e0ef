"""Take a data set through the estimator, capture by capture."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from posegauge.errors import InputError
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.pictures import DEFAULT_FUSION
from posegauge.estimate.depth_range import require_depth_suits
from posegauge.estimate.estimator import LEAST_CONFIDENCE, Estimator, Stages, keep_candidate, require_plausible
from posegauge.estimate.search.selection import Found
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.bop.writing import bop_ids
from posegauge.formats.datasets import open_dataset
from posegauge.formats.output import new_summary
from posegauge.formats.output.estimate_files import require_own, write_estimates
from posegauge.formats.tables.writing import estimates_csv
from posegauge.learn.extra import require_extra
from posegauge.model.benchmark import BopPoses
from posegauge.model.dataset import Captures
from posegauge.model.part import Part
from posegauge.model.poses import Estimates
from posegauge.progress import within
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import PerName, hashes_of, part_folder


@dataclass(frozen=True, eq=False)
class EstimatedDataset:
    """`found` is by frame, in the first of the `sensors`. `parts` were searched for; the model lacks `untrained`."""

    found: dict[str, list[Found]]
    sensors: list[str]
    parts: list[Part]
    untrained: list[Part]
    tells_range: bool
    """Some capture has depth or a second view."""


@guarded
def estimate_dataset(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    split: str | None = None,
    sensors: Sequence[str] | None = None,
    use: Sequence[str] = USES,
    fusion: str = DEFAULT_FUSION,
    objects: Sequence[str] | None = None,
    parts: str | PathLike[str] | None = None,
    part_units: PerName = None,
    symmetry_tolerance_mm: float = 1.0,
    calibration: str | PathLike[str] | None = None,
    depth_scale: float | None = None,
    least_confidence: float = LEAST_CONFIDENCE,
    model: str | PathLike[str] | None = None,
    refine: bool = True,
) -> EstimatedDataset:
    """Find parts in a data set's images, and write their poses to the CSV file `out`, with covariances beside it.

    `dataset` is a BOP or native IPD set or, with the folder `calibration`, a folder of images for each camera.
    Poses are in millimetres, in the frame of the first of `sensors`. `use` names the cues, and `fusion` a method of
    `fuse`. `objects` picks among the meshes in `parts`, by default the data set's. `depth_scale` is in millimetres
    per unit, outside BOP. Poses below `least_confidence`, in 0..1, are left out. `model` is a trained model's folder.
    """
    require_own(Path(out))
    captures = open_dataset(Path(dataset), split, Path(calibration) if calibration else None).captures(
        sensors, depth_scale
    )
    folder = part_folder(Path(parts or captures.models), part_units, symmetry_tolerance_mm)
    sought = chosen = folder.chosen(objects)
    stages = Stages() if refine else Stages(refinement=keep_candidate)
    if model is not None:
        sought, stages = _learned_stages(Path(model), chosen, are_named=bool(objects), refine=refine)
    ids = _object_ids(sought) if captures.image_ids else {}
    require_plausible(sought)
    require_depth_suits(list(captures.views.values()), sought, use)
    stages = replace(stages, fusion=fusion)
    estimator = Estimator(sought, use, stages, least_confidence=least_confidence, cache=user_cache_path("posegauge"))
    found: dict[str, list[Found]] = {}
    rows: list[tuple[str, Found, float]] = []
    for frame in within(list(captures.views), "Capture"):
        began = time.perf_counter()
        found[frame] = estimator.estimate(captures.views[frame])
        seconds = time.perf_counter() - began
        rows += [(frame, each, seconds) for each in found[frame]]
    details = new_summary(
        "estimate",
        options={"sensors": captures.sensors, "least_confidence": least_confidence, "split": split, "use": use}
        | {"fusion": fusion, "no_refine": not refine, "depth_scale": depth_scale},
        inputs=hashes_of([*folder.files, *(sorted(Path(model).glob("*.safetensors")) if model else ())]),
        frames=list(captures.views),
        rows=[{"covariance": None if each.covariance is None else each.covariance.tolist()} for _, each, _ in rows],
    )
    write_estimates(Path(out), _table(rows, captures, ids), details)
    tells_range = any(len(views) > 1 or "depth" in views[0].images for views in captures.views.values())
    untrained = [part for part in chosen if part not in sought]
    return EstimatedDataset(found, captures.sensors, sought, untrained, tells_range)


def _learned_stages(folder: Path, parts: list[Part], *, are_named: bool, refine: bool) -> tuple[list[Part], Stages]:
    """A model is used for the parts that it knows, unless the caller named them."""
    require_extra()

    from posegauge.learn.inference.pipeline import LearnedModel

    model = LearnedModel(folder)
    known = parts if are_named else list(filter(model.was_trained_on, parts)) or parts
    for part in known:
        model.kind_of(part)
    return known, model.stages(refine=refine)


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
