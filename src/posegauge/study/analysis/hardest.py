"""The parts that fail most, each where it does worst, and the conditions that were measured on its failures."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict, cast

import numpy as np
import polars as pl

from posegauge.batches import spread_rows
from posegauge.evaluate.instances.matching import PAPER_GATE_MM
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics.figures import Rows
from posegauge.model.result import Status
from posegauge.model.study import GridCell, HardPart

_PARTS, _EXAMPLES = 6, 3
# Each cause's measure, and the value below or above which it counts.
CAUSES = {
    "few pixels": ("pixels_across", -1, 25),
    "thin": ("width_px", -1, 6),
    "clipped": ("clipped", 1, 0.2),
    "dark": ("dark", 1, 0.5),
    "no depth": ("no_depth", 1, 0.4),
    "ambiguous": ("turned", 1, 0.3),
}


class SeenPlace(TypedDict):
    frame: str
    x_mm: float | None
    y_mm: float | None
    z_mm: float | None


class HardCase(SeenPlace):
    """A failure's row of the errors, with the best estimate of its instance."""

    scene: int
    part: str
    instance: str
    status: str
    mvd_mm: float | None
    sighting: SeenPlace | None


class Inspection(TypedDict, total=False):
    """Measures, and a picture from the first camera."""

    measures: dict[str, float]
    png: str


Inspect = Callable[[Sequence[tuple[GridCell, HardCase]]], list[Inspection]]


def hardest_parts(tables: Mapping[GridCell, pl.DataFrame], wanted: Requirement, inspect: Inspect) -> list[HardPart]:
    marked = {}
    for cell, errors in tables.items():
        rows = Rows(errors)
        marked[cell] = errors.with_columns(is_within=rows.within(wanted.mvd_mm) > 0).filter(rows.is_expected)
    shares: dict[str, dict[GridCell, float]] = {}
    for cell, table in marked.items():
        for part, share in table.group_by("part", maintain_order=True).agg(pl.col("is_within").mean()).rows():
            shares.setdefault(part, {})[cell] = share
    means = {part: float(np.mean(list(own.values()))) for part, own in shares.items()}
    chosen = sorted((part for part in means if means[part] < 1), key=lambda part: (means[part], part))[:_PARTS]
    cells = {part: min(shares[part], key=shares[part].__getitem__) for part in chosen}
    own = {part: marked[cells[part]].filter(part=part) for part in chosen}
    examples = {part: _examples(own[part]) for part in chosen}
    found = iter(inspect([(cells[part], row) for part in chosen for row in examples[part]]))
    listed: list[HardPart] = []
    for part in chosen:
        seen = [next(found) for _ in examples[part]]
        measures = _measures(seen, own[part])
        listed.append(
            {
                "part": part,
                "within_tolerance": means[part],
                "cell": cells[part]._asdict(),
                "within_tolerance_there": shares[part][cells[part]],
                "measures": measures,
                "causes": [
                    cause
                    for cause, (name, sign, limit) in CAUSES.items()
                    if sign * measures.get(name, limit) > sign * limit
                ],
                "pictures": [
                    {"frame": row["frame"], "status": row["status"], "mvd_mm": row["mvd_mm"], "png": each["png"]}
                    for row, each in zip(examples[part], seen, strict=True)
                    if "png" in each
                ],
            }
        )
    return listed


def _measures(seen: list[Inspection], errors: pl.DataFrame) -> dict[str, float]:
    """The medians over the examples, and the share of the failures that are in the right place but turned."""
    taken = [each.get("measures", {}) for each in seen]
    names = dict.fromkeys(name for each in taken for name in each)
    measures = {name: float(np.median([each[name] for each in taken if name in each])) for name in names}
    failed = errors.filter(~pl.col("is_within"))
    turned = failed.filter(pl.col("translation_mm") <= PAPER_GATE_MM, status=Status.WRONG.value)
    return measures | {"turned": turned.height / failed.height}


def _examples(table: pl.DataFrame) -> list[HardCase]:
    """Failures spread over the run."""
    failed, keys = table.filter(~pl.col("is_within")), list(SeenPlace.__annotations__)
    rows = (
        failed[spread_rows(failed.height, _EXAMPLES)]
        .select(*keys, "scene", "part", "instance", "status", "mvd_mm")
        .to_dicts()
    )
    for row in rows:
        good = table.filter(instance=row["instance"], status=Status.CORRECT.value).sort(
            pl.col("frame") != row["frame"], "mvd_mm"
        )
        row["sighting"] = good.select(keys).row(0, named=True) if good.height else None
    return cast(list[HardCase], rows)
