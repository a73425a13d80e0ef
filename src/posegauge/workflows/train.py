"""Train a model from a folder of meshes."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from posegauge.formats.output import write_whole
from posegauge.learn.extra import require_extra
from posegauge.learn.model_state import NETWORKS, FitReport
from posegauge.learn.recipe import Recipe
from posegauge.simulate.catalogue import built_in_parts
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import PerName, part_folder


@guarded
def train_model(
    out: str | PathLike[str],
    *,
    parts: str | PathLike[str] | None = None,
    objects: Sequence[str] | None = None,
    part_units: PerName = None,
    symmetry_tolerance_mm: float = 1.0,
    minutes: float = 45.0,
    recipe: Recipe | None = None,
    weights: str = "hub",
    more_data: Sequence[str | PathLike[str]] = (),
    steps: int | None = None,
    snapshots: int = 0,
    base: str | PathLike[str] | None = None,
    start: str | PathLike[str] | None = None,
) -> dict[str, FitReport]:
    """Write a model and its loss curves to `out`, and return a report for each network that was trained.

    `objects` are names in the folder of meshes `parts` (default: all the built-in parts). The rest is as for `train`.
    """
    require_extra()
    folder = part_folder(Path(parts), part_units, symmetry_tolerance_mm) if parts else None
    chosen = folder.chosen(objects) if folder else built_in_parts(objects)
    # Loading torch takes seconds, so the parts are checked first.
    from posegauge.learn.training.steps import train
    from posegauge.report.training import curves_png

    state = train(
        chosen,
        out,
        minutes,
        recipe,
        weights=weights,
        more_data=more_data,
        steps=steps,
        snapshots=snapshots,
        base=base,
        start=start,
    )
    reports = {name: report for name, report in state["training"].items() if name in NETWORKS}
    if not (picture := Path(out) / "curves.png").exists():
        write_whole(picture, curves_png({name: report["curve"] for name, report in reports.items()}))
    return reports
