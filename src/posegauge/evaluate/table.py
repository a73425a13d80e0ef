"""The table of errors: one row for each expected pair, then one for each estimate that has none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from posegauge.evaluate.matching import offsets
from posegauge.evaluate.measurement import Measurement, distances
from posegauge.evaluate.run import Run
from posegauge.evaluate.slices import slice_columns
from posegauge.evaluate.statistics import AXES
from posegauge.geometry.poses import Floats, length
from posegauge.model.poses import Names
from posegauge.model.result import Status

SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("frame", "part", "instance", "status"), pl.String),
    **dict.fromkeys(
        (f"{name}_mm" for name in ("mvd", "add", "paper_mvd", "scatter", "mvd_shift", "translation")), pl.Float64
    ),
    **dict.fromkeys(("rotation_deg", *(f"error_{axis}" for axis in AXES), "x_mm", "y_mm", "z_mm", "score"), pl.Float64),
    **dict.fromkeys(("frame_index", "trial"), pl.Int64),
}


def error_table(run: Run, measured: Measurement, by: Sequence[str] = ()) -> pl.DataFrame:
    expected, seen = measured.expected, run.sightings
    compared = expected.with_poses(measured.compared)
    mvd, add = distances(run, compared, expected.poses, with_add=True).T
    steps = np.full((len(expected), 6), np.nan)
    known = np.flatnonzero(np.isfinite(compared.poses[:, 0, 0] + expected.poses[:, 0, 0]))
    steps[known] = offsets(run, compared[known], expected[known])
    steps[~run.has_mesh[expected.kind], 3:] = np.nan
    unknown = np.full(len(expected), np.nan)
    is_scatter = measured.basis in ("robot-fitted", "carrier")
    numbers = {
        "mvd_mm": mvd,
        "add_mm": add,
        "paper_mvd_mm": unknown,
        "scatter_mm": mvd if is_scatter else unknown,
        "mvd_shift_mm": unknown,
        "translation_mm": length(steps[:, :3]),
        "rotation_deg": np.degrees(length(steps[:, 3:])),
        **{f"error_{axis}_mm": steps[:, index] for index, axis in enumerate("xyz")},
        **{f"error_r{axis}_deg": np.degrees(steps[:, 3 + index]) for index, axis in enumerate("xyz")},
    } | measured.extra

    strays = np.setdiff1d(np.arange(len(seen)), measured.estimate)
    frame, kind = np.append(expected.frame, seen.frame[strays]), np.append(expected.kind, seen.kind[strays])
    estimate = np.append(measured.estimate, strays)
    stray_status = np.where(measured.is_duplicate[strays], Status.DUPLICATE.value, Status.FALSE_POSITIVE.value)
    instances = np.append(measured.instances, [None] * len(strays))
    places = np.vstack([expected.centres, seen.centres[strays]])
    scores = np.full(len(seen), np.nan) if run.estimates.scores is None else run.estimates.scores
    slices = slice_columns(run, by, frame, kind, instances, estimate, is_labelled=measured.basis == "labels")
    return pl.DataFrame(
        [
            _texts("frame", run.frames[frame]),
            _texts("part", np.array([part.name for part in run.parts], dtype=object)[kind]),
            _texts("instance", instances),
            _texts("status", np.append(measured.status, stray_status)),
            *(_numbers(name, np.append(values, np.full(len(strays), np.nan))) for name, values in numbers.items()),
            *(_numbers(f"{axis}_mm", places[:, index]) for index, axis in enumerate("xyz")),
            _numbers("score", np.append(scores, np.nan)[estimate]),
            pl.Series("frame_index", frame, dtype=pl.Int64),
            pl.Series("trial", run.trials[frame], dtype=pl.Int64),
            *(_texts(f"by_{name}", values) for name, values in slices.items()),
        ]
    )


def _texts(name: str, values: Names) -> pl.Series:
    return pl.Series(name, values.tolist(), dtype=pl.String)


def _numbers(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)
