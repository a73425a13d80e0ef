"""Take a result file through the refiner, image by image."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.pictures import DEFAULT_FUSION
from posegauge.estimate.depth_range import require_depth_near
from posegauge.estimate.refine.descent import Refined
from posegauge.estimate.refiner import Refiner
from posegauge.formats.bop.benchmark import require_mesh_in_millimetres
from posegauge.formats.bop.recording import BopSet
from posegauge.formats.bop.results import bop_results_csv, read_bop_results
from posegauge.formats.datasets import open_bop
from posegauge.formats.files import sha256
from posegauge.formats.meshes.parts import read_parts
from posegauge.formats.output import new_summary
from posegauge.formats.output.estimate_files import require_own, write_estimates
from posegauge.model.benchmark import BopPoses
from posegauge.progress import within
from posegauge.score.submission import require_millimetres
from posegauge.workflows.guards import guarded


@dataclass(frozen=True, eq=False)
class RefinedDataset:
    """`refined` has an entry for each row of `poses`. `left_out` counts the starts whose images are not on the disk."""

    poses: BopPoses
    refined: list[Refined]
    left_out: int


@guarded
def refine_dataset(
    results: str | PathLike[str],
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    split: str | None = None,
    sensors: Sequence[str] | None = None,
    use: Sequence[str] = USES,
    fusion: str = DEFAULT_FUSION,
    search_mm: float = 5.0,
) -> RefinedDataset:
    """Improve the poses of the BOP result file `results` against the images of `dataset`, and write them to `out`.

    Poses are in millimetres, in the frame of the first of `sensors`, and the starts are about `search_mm` off.
    `split` is by default the one in the file's name. `use` names the cues, and `fusion` a method of `fuse`.
    """
    refiner = Refiner(use, search_mm, fusion, cache=user_cache_path("posegauge"))
    given = read_bop_results(results)
    require_own(Path(out))
    require_millimetres(given)
    bop = open_bop(Path(dataset), split, Path(results))
    opened = BopSet(bop).captures(sensors, only=set(given.image_ids))
    captures = {opened.image_ids[frame]: views for frame, views in opened.views.items()}
    starts = given.take(given.positions_in(list(captures)) >= 0)
    names = [str(number) for number in starts.part.tolist()]
    parts = read_parts(opened.models, sorted(set(names)), "mm")
    positions, seconds = starts.positions_in(list(captures)), starts.seconds.copy()
    for name, part in parts.items():
        if part.mesh is not None:
            require_mesh_in_millimetres(part.mesh, part.source, starts.poses[starts.part == int(name)])
    require_depth_near(list(captures.values()), float(np.median(starts.poses[:, 2, 3])), use)
    found: dict[int, Refined] = {}
    for position, views in enumerate(within(list(captures.values()), "Image")):
        began, rows = time.perf_counter(), np.flatnonzero(positions == position)
        refined = refiner.refine(views, [parts[names[row]] for row in rows], starts.poses[rows])
        found.update(zip(rows.tolist(), refined, strict=True))
        # BOP writes -1 for a time that is not known.
        seconds[rows[seconds[rows] >= 0]] += time.perf_counter() - began
    refined = [found[row] for row in range(len(starts))]
    poses, scores = np.array([each.pose for each in refined]), np.array([each.confidence for each in refined])
    details = new_summary(
        "refine",
        options={"split": bop.split, "sensors": opened.sensors, "use": use, "fusion": fusion, "search_mm": search_mm},
        input_sha256=sha256([Path(results)]),
        rows=[
            {"covariance": None if each.covariance is None else each.covariance.tolist(), "reason": each.reason}
            for each in refined
        ],
    )
    improved = replace(starts, poses=poses, scores=scores, seconds=seconds)
    write_estimates(Path(out), bop_results_csv(improved), details)
    return RefinedDataset(improved, refined, len(given) - len(starts))
