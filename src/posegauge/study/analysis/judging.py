"""Judge each cell's estimates, a scene at a time, and join its scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from posegauge.errors import InputError
from posegauge.evaluate.evaluation import evaluate_poses
from posegauge.evaluate.options import Options
from posegauge.evaluate.statistics.figures import in_current_format
from posegauge.evaluate.verdict.conditions import Effect, Limit
from posegauge.evaluate.verdict.table import SCHEMA
from posegauge.model.poses import Estimates
from posegauge.model.recording import Recording
from posegauge.model.result import Status
from posegauge.study.analysis.validation import rival_errors
from posegauge.study.plan import Plan
from posegauge.study.sources.base import Frame


@dataclass(frozen=True, eq=False)
class Judged:
    """A cell. `references` are by scene, and `rivals` are as `rival_errors` gives them."""

    errors: pl.DataFrame
    basis: str
    is_lower_bound: bool
    limits: list[Limit]
    references: dict[int, dict[str, Any]]
    findings: list[str]
    rivals: dict[str, list[float]]


def estimates_of(frames: Sequence[Frame], outcomes: Sequence[dict[str, Any]]) -> Estimates:
    parts, poses, scores = (
        [each for outcome in outcomes for each in outcome[key]] for key in ("parts", "poses", "scores")
    )
    names = np.repeat([frame.name for frame in frames], [len(outcome["parts"]) for outcome in outcomes])
    return Estimates(names, parts, np.reshape(poses, (-1, 4, 4)), scores=scores)


def judge_scene(
    plan: Plan,
    cameras: str,
    frame_fields: Sequence[Sequence[Any]],
    outcomes: Sequence[dict[str, Any]],
    refined_outcomes: Sequence[dict[str, Any]] | None,
) -> dict[str, Any]:
    """`refined_outcomes` serve only the validation."""
    frames = list(map(Frame._make, frame_fields))

    def reference_for(own: Sequence[dict[str, Any]]) -> Recording:
        return plan.source.reference(plan.camera_sets[cameras], frames, estimates_of(frames, own))

    reference = reference_for(outcomes)
    labels = None if plan.settings.reference == "robot" else reference.labels or None
    if not len(reference.estimates):
        return _all_missed(reference, frames)
    on_robot = bool(plan.settings.dataset and plan.settings.dataset.camera_on_robot)
    options = Options(
        plan.requirement,
        on_robot,
        reference.counts,
        diagnose=plan.settings.dataset is not None,
        grasp=plan.settings.requirement.grasp,
    )
    given = {"robot": reference.robot, "hand_eye": reference.hand_eye, "labels": labels}
    result = evaluate_poses(reference.estimates, plan.parts, options=options, **given)  # type: ignore[arg-type]
    rivals = {}
    if validation := plan.settings.validation:
        refined = reference_for(refined_outcomes).estimates if refined_outcomes else None
        rivals = rival_errors(reference, plan.parts, validation.label_jitter_mm, frames[0].scene, refined)
    return {
        "errors": result.errors.to_dict(as_series=False),
        "basis": result.summary["basis"],
        "is_lower_bound": result.summary["is_lower_bound"],
        "limits": result.summary["verdict"]["limits"],
        "references": result.summary["references"],
        "findings": [finding["text"] for finding in result.summary["findings"]],
        "rivals": rivals,
    }


def joined(scenes: dict[int, dict[str, Any]]) -> Judged:
    """Each scene's instances and trials are its own."""
    tables, trials = [], 0
    rivals: dict[str, list[float]] = {}
    for number, scene in scenes.items():
        table = in_current_format(pl.DataFrame(scene["errors"], {name: SCHEMA[name] for name in scene["errors"]}))
        tables.append(
            table.with_columns(
                pl.col("trial") + trials, scene=pl.lit(number, pl.Int64), instance=f"{number}/" + pl.col("instance")
            )
        )
        trials += max(scene["errors"]["trial"], default=-1) + 1
        for name, sums in scene.get("rivals", {}).items():
            rivals[name] = np.add(rivals.get(name, 0), sums).tolist()

    findings = dict.fromkeys(text for scene in scenes.values() for text in scene.get("findings", ()))
    limits = dict.fromkeys(
        Limit(Effect(each["effect"]), each["text"], tuple(each["parts"]))
        for scene in scenes.values()
        for each in scene.get("limits", ())
    )
    references = {number: scene["references"] for number, scene in scenes.items() if scene.get("references")}
    errors = pl.concat([pl.DataFrame(schema=SCHEMA), *tables], how="diagonal")
    bases = sorted({scene["basis"] for scene in scenes.values() if "basis" in scene})
    is_lower_bound = any(scene.get("is_lower_bound") for scene in scenes.values())
    return Judged(
        errors, " and ".join(bases) or "counts", is_lower_bound, list(limits), references, list(findings), rivals
    )


def _all_missed(reference: Recording, frames: Sequence[Frame]) -> dict[str, Any]:
    if not any(reference.counts.values()):
        raise InputError(
            "dataset.expect", "nothing was found, and nothing says what was there", "Give each part's count"
        )
    rows = [
        (frame.name, part, str(instance), Status.MISSED.value, index, index)
        for index, frame in enumerate(frames)
        for part, count in reference.counts.items()
        for instance in range(count)
    ]
    return {
        "errors": dict(
            zip(
                ("frame", "part", "instance", "status", "frame_index", "trial"),
                map(list, zip(*rows, strict=True)),
                strict=True,
            )
        )
    }
