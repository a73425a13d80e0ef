"""One capture through the cells that want it. Cells share each step that they have in common, and each is timed."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Generic, TypeVar

import numpy as np
from numba.core.event import install_timer

from posegauge.estimate.cues.pictures import DEFAULT_FUSION, fused, reduced_view
from posegauge.model.capture import View
from posegauge.study.cache import code_digest, digest
from posegauge.study.estimators.methods import Detected
from posegauge.study.plan import OWN, UNREFINED, Cell, Plan
from posegauge.study.run.jobs import describe_failure
from posegauge.study.sources.base import CameraSet, Frame, ViewFacts

Value = TypeVar("Value")

_CODE = (
    "estimate",
    "simulate",
    "formats",
    "study/estimators",
    "study/sources",
    "study/run/trials.py",
)


class Step(Generic[Value]):
    """Runs once, when first asked. `seconds` include those of its inputs."""

    def __init__(self, work: Callable[..., Value], *inputs: "Step[Any]", is_timed: bool = True) -> None:
        self._work, self._inputs, self._is_timed = work, inputs, is_timed
        self._value: list[Value] = []
        self.seconds = 0.0

    def __call__(self) -> Value:
        if not self._value:
            inputs, began = [step() for step in self._inputs], time.perf_counter()
            # Compiling happens once, and would swamp the cycle time of a short study.
            compiling: list[float] = []
            with install_timer("numba:compiler_lock", compiling.append):
                self._value.append(self._work(*inputs))
            own = time.perf_counter() - began - sum(compiling)
            self.seconds = own * self._is_timed + sum(step.seconds for step in self._inputs)
        return self._value[0]


def effective(plan: Plan, cell: Cell, facts: Sequence[ViewFacts]) -> Cell:
    """The cell that does the same work: a fusion changes nothing without exposures, or for a results file alone."""
    method, refinement = plan.methods[cell.estimator], plan.refinement_of(cell)
    stacks = [each for each in facts if each.exposures_ms and not (each.is_mosaic and cell.fusion != "none")]
    matters = stacks and not (method.settings.results and refinement == UNREFINED)
    return cell._replace(fusion=cell.fusion if matters else DEFAULT_FUSION, refinement=refinement)


def trial_content(plan: Plan, cell: Cell, frame: Frame, facts: Sequence[ViewFacts], parts_digest: str) -> Any:
    cameras, method = plan.camera_sets[cell.cameras], plan.methods[cell.estimator]
    if method.settings.results and cell.refinement == UNREFINED:
        return [code_digest(*_CODE), parts_digest, method.content(cell.cameras), frame.name]
    options = [sorted(cameras.use), cameras.scale, cell.fusion, cell.refinement, method.settings.results and frame.name]
    return [code_digest(*_CODE), parts_digest, method.content(cell.cameras), options, [each.content for each in facts]]


def run_trials(plan: Plan, frame_fields: Sequence[Any], cell_fields: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """For each cell its estimates and seconds, or its `failure`."""
    frame, cells = Frame(*frame_fields), list(map(Cell._make, cell_fields))
    outcomes: dict[Cell, dict[str, Any]] = {}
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
            pictures = Step(partial(develop, plan, cameras, fusion), *views)
            starts: dict[object, Step[Any]] = {}
            outcomes |= {cell: _outcome(plan, cell, frame, pictures, starts) for cell in alike}
        raw = {each: view for each, view in raw.items() if any(each in later for later in names.values())}
    return [outcomes[cell] for cell in cells]


def develop(plan: Plan, cameras: CameraSet, fusion: str, *views: View) -> list[View]:
    """The simulator has applied the scale already."""
    scale = 1.0 if plan.settings.simulation else cameras.scale
    return [reduced_view(fused(view, cameras.use, fusion), scale) for view in views]


def _outcome(
    plan: Plan, cell: Cell, frame: Frame, pictures: Step[list[View]], starts: dict[object, Step[Any]]
) -> dict[str, Any]:
    method, refine = plan.methods[cell.estimator], cell.refinement == OWN
    try:
        if method.settings.results:
            start = Step(partial(_listed, plan, cell, frame), is_timed=False)
        else:
            method.prepare()
            start = Step(
                partial(method.find, refine), starts.setdefault(method.first_step, Step(method.look, pictures))
            )
        step = start = starts.setdefault((cell.estimator, refine), start)
        if cell.refinement not in (OWN, UNREFINED):
            step = Step(partial(_refined, plan, cell.refinement, pictures()), start)
        found = step()
    except (Exception, SystemExit) as error:
        return {"failure": f"Frame {frame.name}: {describe_failure(error)}"}
    return {
        "parts": found.parts,
        "poses": found.poses.tolist(),
        "scores": found.scores.tolist(),
        "seconds": step.seconds,
    }


def _listed(plan: Plan, cell: Cell, frame: Frame) -> Detected:
    if (own := plan.results(cell.estimator, cell.cameras).get(frame.name)) is None:
        return Detected([], np.zeros((0, 4, 4)), np.zeros(0))
    return Detected(own.parts.tolist(), own.camera_from_part, np.ones(len(own)) if own.scores is None else own.scores)


def _refined(plan: Plan, refinement: str, views: list[View], start: Detected) -> Detected:
    """It moves poses, and leaves which are reported, and their scores, as they were."""
    refined = plan.refiner(refinement).refine(views, [plan.parts[name] for name in start.parts], start.poses)
    return start._replace(poses=np.reshape([each.pose for each in refined], (-1, 4, 4)))
