"""How Robot Consistency depends on the number and the spread of the views, in a cell without images."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from posegauge.errors import InputError
from posegauge.geometry.poses import invert, length, transform
from posegauge.kinematics.sightings import rows_by_value
from posegauge.model.poses import HandEye
from posegauge.model.recording import Recording
from posegauge.simulate.cell import Cell, Faults, simulate_cell
from posegauge.simulate.parts import bracket, bushing, clamp
from posegauge.study.analysis.validation import OURS, PAPER, TRUE, rival_errors
from posegauge.study.run.dispatch import Dispatcher
from posegauge.study.settings import Convergence
from posegauge.wording import counted, duration

_RUNS_A_JOB = 10
_SECONDS_A_RUN, _SECONDS_A_POSE = 0.05, 2e-4


class ConvergenceStudy:
    def __init__(self, settings: Convergence, dispatcher: Dispatcher) -> None:
        self._settings, self._dispatcher = settings, dispatcher

    def forecast(self) -> str:
        own, workers = self._settings, self._dispatcher.workers.count
        seconds = (
            len(own.views)
            * own.runs
            * sum(_SECONDS_A_RUN + _SECONDS_A_POSE * own.instances * each for each in own.frames)
        )
        count = counted(len(own.views) * own.runs * len(own.frames), "simulated run")
        return (
            f"{count}. Unless cached, they take roughly {duration(seconds / workers)} on {counted(workers, 'worker')}."
        )

    def run(self) -> tuple[dict[str, Any], pl.DataFrame]:
        own = self._settings
        starts, content = range(0, own.runs, _RUNS_A_JOB), own.model_dump(exclude={"views", "frames", "runs"})
        wanted = [
            (views, frames, first, min(first + _RUNS_A_JOB, own.runs))
            for views, frames, first in product(own.views, own.frames, starts)
        ]
        answers = self._dispatcher.results(
            "convergence.measure_runs", {each: each for each in wanted}, lambda _: content, "Batch"
        )
        if failed := [answer["failure"] for answer in answers.values() if "failure" in answer]:
            raise InputError("convergence", failed[0].rstrip("."), "Check its values")
        runs = pl.DataFrame([row for answer in answers.values() for row in answer["result"]], infer_schema_length=None)
        figures = {
            "true_mm": pl.col("true_mm"),
            "mean_pose_error_mm": pl.col("mean_pose_error_mm"),
            **{f"{name}_offset_mm": pl.col(f"{name}_mm") - pl.col("true_mm") for name in ("ours", "paper")},
            **{f"{name}_distance_mm": (pl.col(f"{name}_mm") - pl.col("true_mm")).abs() for name in ("ours", "paper")},
        }
        rows = (
            runs.drop_nulls()
            .group_by("views", "frames", maintain_order=True)
            .agg(
                *(each.mean().alias(name) for name, each in figures.items()),
                *((1.96 * each.std() / pl.len().sqrt()).alias(f"{name}_margin") for name, each in figures.items()),
                runs=pl.len(),
            )
        )
        return {"simulated": True, "convergence": rows.to_dicts()}, runs


def measure_runs(settings: Convergence, views: str, frames: int, first: int, end: int) -> list[dict[str, Any]]:
    parts, rows = [bracket(), clamp(), bushing()], []
    biases = {name: tuple(getattr(settings, name)) for name in ("camera_bias_mm", "part_bias_mm")}
    faults = Faults(settings.noise_mm, settings.noise_deg, **biases)  # type: ignore[arg-type]
    for seed in range(settings.seed + first, settings.seed + end):
        cell = simulate_cell(
            parts, faults, instances=settings.instances, frames=frames, all_around=views == "even", seed=seed
        )
        counts = Counter(cell.labels.parts[: settings.instances])
        reference = Recording(cell.estimates, cell.robot, HandEye(cell.hand_eye), cell.labels, counts)
        sums = rival_errors(reference, {part.name: part for part in parts}, (), seed)
        means = {
            key: sums[name][0] / sums[name][1] if sums[name][1] else None
            for key, name in (("true_mm", TRUE), ("ours_mm", OURS), ("paper_mm", PAPER))
        }
        rows.append(
            {"views": views, "frames": frames, "seed": seed, **means, "mean_pose_error_mm": _mean_pose_error(cell)}
        )
    return rows


def _mean_pose_error(cell: Cell) -> float:
    """How far the mean of an instance's estimates, in the gripper's frame, puts its centre from the true one."""
    centres = {part.name: part.shape.centre for part in cell.parts}
    points = np.array([centres[name] for name in cell.estimates.parts])
    gripper_from_camera = (
        invert(cell.robot.base_from_gripper[np.asarray(cell.estimates.frames).astype(int)]) @ cell.true_hand_eye
    )
    seen, true = (
        transform(gripper_from_camera @ poses, points) for poses in (cell.estimates.camera_from_part, cell.true_poses)
    )
    instances = np.unique(true.round(3), axis=0, return_inverse=True)[1]
    return float(np.mean([length((seen - true)[rows].mean(axis=0)) for rows in rows_by_value(instances).values()]))
