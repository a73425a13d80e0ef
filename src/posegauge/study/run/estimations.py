"""An estimation is one capture through one cell of the grid. Cells share the steps that they have in common."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, TypedDict

import numpy as np

from posegauge.estimate.cues.pictures import DEFAULT_FUSION, fused, reduced_view
from posegauge.model.capture import View
from posegauge.model.study import GridCell
from posegauge.study.cache import code_digest, digest
from posegauge.study.estimators.base import Detected, FusedFrame, Step
from posegauge.study.plan import OWN, UNREFINED, StudyPlan
from posegauge.study.run.jobs import Answer, describe_failure
from posegauge.study.sources.base import CameraSet, Frame, ViewFacts

_CODE = ("estimate", "simulate", "formats", "study/estimators", "study/sources", "study/run/estimations.py")


class PlainPoses(TypedDict):
    """`Detected`, as jobs and the cache hold it."""

    parts: list[str]
    poses: list[list[list[float]]]
    scores: list[float]


class Estimation(TypedDict):
    found: PlainPoses
    seconds: float


def effective(plan: StudyPlan, cell: GridCell, facts: Sequence[ViewFacts]) -> GridCell:
    """The cell that does the same work: a fusion changes nothing without exposures, or for a results file alone."""
    stacks = [each for each in facts if each.exposures_ms and not (each.is_mosaic and cell.fusion != "none")]
    fusion = cell.fusion if stacks and plan.needs_images(cell) else DEFAULT_FUSION
    return cell._replace(fusion=fusion, refinement=plan.refinement_of(cell))


def estimation_content(
    plan: StudyPlan, cell: GridCell, frame: Frame, facts: Sequence[ViewFacts], parts_digest: str
) -> Any:
    cameras, method = plan.camera_sets[cell.cameras], plan.methods[cell.estimator]
    content = [code_digest(*_CODE), parts_digest, method.content(cell.cameras, frame)]
    if plan.needs_images(cell):
        content += [sorted(cameras.use), cameras.scale, cell.fusion, cell.refinement, [each.content for each in facts]]
    return content


def run_estimations(plan: StudyPlan, frame_fields: Sequence[Any], cell_fields: Sequence[Sequence[str]]) -> list[Answer]:
    """For each cell its `Estimation`, or its failure."""
    frame, cells = Frame(*frame_fields), list(map(GridCell._make, cell_fields))
    answers: dict[GridCell, Answer] = {}
    raw: dict[str, Step[View]] = {}
    names = {
        name: [digest(each.content, str) for each in plan.source.facts(plan.camera_sets[name], frame)]
        for name in dict.fromkeys(cell.cameras for cell in cells)
    }
    for name in list(names):
        cameras, own = plan.camera_sets[name], names.pop(name)
        views = [
            raw.setdefault(each, Step(partial(plan.source.view, cameras, frame, number), is_timed=False))
            for number, each in enumerate(own)
        ]
        for fusion, alike in groupby(sorted(cell for cell in cells if cell.cameras == name), lambda cell: cell.fusion):
            shot = FusedFrame(name, frame, Step(partial(develop, plan, cameras, fusion), *views))
            answers |= {cell: _estimated(plan, cell, shot) for cell in alike}
        raw = {each: view for each, view in raw.items() if any(each in later for later in names.values())}
    return [answers[cell] for cell in cells]


def develop(plan: StudyPlan, cameras: CameraSet, fusion: str, *views: View) -> list[View]:
    """The simulator has applied the scale already."""
    scale = 1.0 if plan.settings.simulation else cameras.scale
    return [reduced_view(fused(view, cameras.use, fusion), scale) for view in views]


def _estimated(plan: StudyPlan, cell: GridCell, shot: FusedFrame) -> Answer:
    refine = cell.refinement == OWN
    try:
        step = shot.shared.setdefault((cell.estimator, refine), plan.methods[cell.estimator].step(shot, refine))
        if cell.refinement not in (OWN, UNREFINED):
            step = Step(partial(_refined, plan, cell.refinement, shot.pictures()), step)
        found = step()
    except (Exception, SystemExit) as error:
        return {"failure": f"Frame {shot.frame.name}: {describe_failure(error)}"}
    plain = PlainPoses(parts=found.parts, poses=found.poses.tolist(), scores=found.scores.tolist())
    return {"result": Estimation(found=plain, seconds=step.seconds)}


def _refined(plan: StudyPlan, refinement: str, views: list[View], start: Detected) -> Detected:
    """It moves poses, and leaves which are reported, and their scores, as they were."""
    refined = plan.refiner(refinement).refine(views, [plan.parts[name] for name in start.parts], start.poses)
    return start._replace(poses=np.reshape([each.pose for each in refined], (-1, 4, 4)))
