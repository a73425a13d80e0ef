"""The table of errors: one row for each expected pair, then one for each estimate that has none."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.evaluate.statistics.slices import slice_columns
from posegauge.evaluate.statistics.stored_poses import CARRIER, ESTIMATE, pose_columns
from posegauge.evaluate.statistics.trials import trials_of
from posegauge.evaluate.verdict.judging import Judgement, judge
from posegauge.geometry.poses import AXES, Floats, length
from posegauge.model.poses import Names
from posegauge.model.result import Basis, Status

SCHEMA: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("frame", "part", "instance", "status"), pl.String),
    **dict.fromkeys(
        (f"{name}_mm" for name in ("mvd", "add", "paper_mvd", "scatter", "mvd_shift", "mvd_rise", "translation")),
        pl.Float64,
    ),
    **dict.fromkeys(("rotation_deg", *(f"error_{axis}" for axis in AXES), "x_mm", "y_mm", "z_mm", "score"), pl.Float64),
    "weight": pl.Float64,
    **dict.fromkeys(("true_positive", "outranked"), pl.Boolean),
    "unsure": pl.String,
    **dict.fromkeys(("frame_index", "trial"), pl.Int64),
}


def error_table(run: Run, measured: Measurement, by: Sequence[str] = ()) -> pl.DataFrame:
    judged, seen = judge(run, measured), run.sightings
    expected = measured.expected[judged.pair]
    strays = np.setdiff1d(np.arange(len(seen)), judged.estimate)
    frame, kind = np.append(expected.frame, seen.frame[strays]), np.append(expected.kind, seen.kind[strays])

    def padded(values: np.ndarray, filler: object) -> np.ndarray:
        return np.append(values, np.full(len(frame) - len(values), filler, dtype=values.dtype))

    estimate = np.append(judged.estimate, strays)
    stray_status = np.where(measured.matches.owner[strays] >= 0, Status.DUPLICATE.value, Status.FALSE_POSITIVE.value)
    instances = padded(measured.instances[judged.pair], None)
    places = np.vstack([expected.centres, seen.centres[strays]])
    scores = np.full(len(seen), np.nan) if run.estimates.scores is None else run.estimates.scores
    poses: dict[str, Floats] = {}
    if run.robot is not None:
        poses |= {name: np.append(each, np.nan)[estimate] for name, each in pose_columns(ESTIMATE, seen.poses).items()}
        poses |= {name: each[frame] for name, each in pose_columns(CARRIER, run.mount_from_carrier).items()}
    is_labelled = measured.basis == Basis.LABELS
    trials = trials_of(run, measured.expected, is_labelled)
    slices = slice_columns(run, by, frame, kind, instances, estimate, padded(judged.pair, -1), is_labelled)
    return pl.DataFrame(
        [
            _texts("frame", run.frames[frame]),
            _texts("part", np.array([part.name for part in run.parts], dtype=object)[kind]),
            _texts("instance", instances),
            _texts("status", np.append(judged.status, stray_status)),
            *(_numbers(name, padded(values, np.nan)) for name, values in _error_columns(run, measured, judged).items()),
            *(_numbers(f"{axis}_mm", places[:, index]) for index, axis in enumerate("xyz")),
            _numbers("score", np.append(scores, np.nan)[estimate]),
            _numbers("weight", padded(judged.weight, 0)),
            pl.Series("true_positive", padded(judged.is_true_positive, False)),
            pl.Series("outranked", padded(judged.is_outranked, False)),
            _texts("unsure", padded(judged.unsure, None)),
            pl.Series("frame_index", frame, dtype=pl.Int64),
            pl.Series("trial", trials[frame], dtype=pl.Int64),
            *(_numbers(name, values) for name, values in poses.items()),
            *(_texts(f"by_{name}", values) for name, values in slices.items()),
        ]
    )


def _error_columns(run: Run, measured: Measurement, judged: Judgement) -> dict[str, Floats]:
    steps = judged.steps.copy()
    steps[~run.has_mesh[measured.expected.kind[judged.pair]], 3:] = np.nan
    unknown = np.full(len(measured.expected), np.nan)
    is_scatter = measured.basis in (Basis.ROBOT_FITTED, Basis.CARRIER)
    numbers = {
        "mvd_mm": judged.mvd_mm,
        "add_mm": judged.add_mm,
        "paper_mvd_mm": unknown,
        "scatter_mm": judged.mvd_mm if is_scatter else unknown,
        "mvd_shift_mm": judged.fall_mm,
        "mvd_rise_mm": judged.rise_mm,
        "translation_mm": length(steps[:, :3]),
        "rotation_deg": np.degrees(length(steps[:, 3:])),
        **{f"error_{axis}_mm": steps[:, index] for index, axis in enumerate("xyz")},
        **{f"error_r{axis}_deg": np.degrees(steps[:, 3 + index]) for index, axis in enumerate("xyz")},
    }
    return numbers | measured.extra | judged.of_spec


def _texts(name: str, values: Names) -> pl.Series:
    return pl.Series(name, values.tolist(), dtype=pl.String)


def _numbers(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)
