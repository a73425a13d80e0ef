"""Judge each cell's estimates, a scene at a time, and join its scenes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
import polars as pl

from posegauge.errors import InputError
from posegauge.estimate.survey.surveyor import ImageSurveyor
from posegauge.evaluate.evaluation import evaluate_poses
from posegauge.evaluate.options import Options
from posegauge.evaluate.statistics.figures import in_current_format
from posegauge.evaluate.statistics.stored_poses import POSE_COLUMNS
from posegauge.evaluate.verdict.conditions import Effect, Limit
from posegauge.evaluate.verdict.table import SCHEMA
from posegauge.model.capture import View
from posegauge.model.poses import Estimates
from posegauge.model.recording import Recording
from posegauge.model.result import LIMIT_USED, Basis, Status
from posegauge.model.summaries import LimitData, PartReferences
from posegauge.model.survey import Surveyor
from posegauge.study.analysis.shared_survey import SharedSurveyor
from posegauge.study.analysis.validation import IMAGES, rival_errors
from posegauge.study.plan import StudyPlan
from posegauge.study.run.estimations import PlainPoses
from posegauge.study.sources.base import Frame


class SeenScene(TypedDict):
    """The fields of each `Frame`, and what a cell found in it."""

    frames: list[list[Any]]
    found: list[PlainPoses]


class JudgedScene(NamedTuple):
    """In plain data: the errors by column, and parts of the evaluation's summary."""

    errors: Mapping[str, Sequence[Any]]
    basis: str = ""
    is_lower_bound: bool = False
    limits: Sequence[LimitData] = ()
    references: dict[str, PartReferences] | None = None
    findings: Sequence[str] = ()
    rivals: Mapping[str, list[float]] = {}


@dataclass(frozen=True, eq=False)
class Judged:
    """A cell. `references` are by scene, and `rivals` are as `rival_errors` gives them."""

    errors: pl.DataFrame
    basis: str
    is_lower_bound: bool
    limits: list[Limit]
    references: dict[int, dict[str, PartReferences]]
    findings: list[str]
    rivals: dict[str, list[float]]


def frames_of(scene: SeenScene) -> list[Frame]:
    return list(map(Frame._make, scene["frames"]))


def recording_of(plan: StudyPlan, cameras: str, scene: SeenScene) -> Recording:
    frames, found = frames_of(scene), scene["found"]
    estimates = Estimates(
        np.repeat([frame.name for frame in frames], [len(own["parts"]) for own in found]),
        [part for own in found for part in own["parts"]],
        np.reshape([pose for own in found for pose in own["poses"]], (-1, 4, 4)),
        scores=[score for own in found for score in own["scores"]],
    )
    return plan.source.reference(plan.camera_sets[cameras], frames, estimates)


def judge_scene(plan: StudyPlan, cameras: str, *cells: tuple[SeenScene, SeenScene | None]) -> list[JudgedScene]:
    """For each of some cells: what it found in this scene and, for the validation, what its refinement did."""
    surveyor = _surveyor(plan, cameras, frames_of(cells[0][0])) if plan.settings.reference == "images" else None
    return [_judge(plan, cameras, scene, refined_scene, surveyor) for scene, refined_scene in cells]


def _judge(
    plan: StudyPlan, cameras: str, scene: SeenScene, refined_scene: SeenScene | None, surveyor: Surveyor | None
) -> JudgedScene:
    frames, reference = frames_of(scene), recording_of(plan, cameras, scene)
    labels = None if plan.settings.reference in ("robot", "images") else reference.labels or None
    if not len(reference.estimates):
        return JudgedScene(_all_missed(reference, frames))
    options = Options(
        plan.requirement,
        plan.camera_on_robot,
        dict.fromkeys(_absent_parts(plan, reference), 0) | dict(reference.counts),
        diagnose=plan.settings.dataset is not None,
        grasp=plan.settings.requirement.grasp,
    )
    result = evaluate_poses(
        reference.estimates,
        plan.parts,
        robot=reference.robot,
        hand_eye=reference.hand_eye,
        labels=labels,
        reference=surveyor,
        options=options,
    )
    rivals = {}
    if validation := plan.settings.validation:
        refined = recording_of(plan, cameras, refined_scene).estimates if refined_scene else None
        rivals = rival_errors(reference, plan.parts, validation.label_jitter_mm, frames[0].scene, refined)
        if result.summary["basis"] == Basis.IMAGES:
            read = result.summary["overall"]["mvd_mm"]
            rivals[IMAGES] = [(read["mean"] or 0.0) * read["count"], read["count"]]
    return JudgedScene(
        result.errors.drop(POSE_COLUMNS, strict=False).to_dict(as_series=False),
        result.summary["basis"],
        result.summary["is_lower_bound"],
        result.summary["verdict"]["limits"],
        None if result.summary["basis"] in (Basis.LABELS, Basis.IMAGES) else result.summary["references"],
        [finding["text"] for finding in result.summary["findings"]],
        rivals,
    )


def joined(scenes: Mapping[int, JudgedScene]) -> Judged:
    """Each scene's instances and trials are its own."""
    tables, trials = [], 0
    rivals: dict[str, list[float]] = {}
    for number, scene in scenes.items():
        table = in_current_format(
            pl.DataFrame(scene.errors, {name: SCHEMA.get(name, pl.Float64) for name in scene.errors})
        )
        instance = f"{number}/" + pl.col("instance")
        tables.append(table.with_columns(pl.col("trial") + trials, scene=pl.lit(number, pl.Int64), instance=instance))
        trials += max(scene.errors["trial"], default=-1) + 1
        for name, sums in scene.rivals.items():
            rivals[name] = np.add(rivals.get(name, 0), sums).tolist()
    limits = (each for scene in scenes.values() for each in scene.limits)
    return Judged(
        pl.concat([pl.DataFrame(schema=SCHEMA | {LIMIT_USED: pl.Float64}), *tables], how="diagonal"),
        " and ".join(sorted({scene.basis for scene in scenes.values() if scene.basis})) or "counts",
        any(scene.is_lower_bound for scene in scenes.values()),
        list(dict.fromkeys(Limit(Effect(each["effect"]), each["text"], tuple(each["parts"])) for each in limits)),
        {number: scene.references for number, scene in scenes.items() if scene.references},
        list(dict.fromkeys(text for scene in scenes.values() for text in scene.findings)),
        rivals,
    )


def _surveyor(plan: StudyPlan, cameras: str, frames: Sequence[Frame]) -> Surveyor:
    own, by_name = plan.camera_sets[cameras], {frame.name: frame for frame in frames}

    def views_of(name: str) -> list[View]:
        frame = by_name[name]
        return [plan.source.view(own, frame, number) for number in range(len(plan.source.facts(own, frame)))]

    return SharedSurveyor(ImageSurveyor(by_name, views_of, plan.cache_folder / "parts"))


def _absent_parts(plan: StudyPlan, reference: Recording) -> set[str]:
    """A spec is for the whole study, so it may name parts that this scene lacks."""
    named = {*reference.estimates.parts, *(reference.labels.parts if reference.labels else ())}
    return set(plan.parts) - named if plan.requirement.spec else set()


def _all_missed(reference: Recording, frames: Sequence[Frame]) -> dict[str, list[Any]]:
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
    columns = "frame", "part", "instance", "status", "frame_index", "trial"
    return dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))
