"""A grid from its plan to its result."""

from collections.abc import Sequence
from typing import cast

import polars as pl

from posegauge import progress
from posegauge.evaluate.verdict.table import SCHEMA
from posegauge.model.study import (
    AxisEffect,
    CellSummary,
    GridCell,
    RigFigures,
    StudyFigures,
    StudyRequirement,
    Validation,
    cell_of,
)
from posegauge.study.analysis.choice import choose, leader_of, weigh_rigs
from posegauge.study.analysis.effects import real_effects
from posegauge.study.analysis.figures import cell_figures, cycle_seconds, differences, slices
from posegauge.study.analysis.hardest import HardCase, Inspection, hardest_parts
from posegauge.study.analysis.judging import Judged, JudgedScene, SeenScene, joined
from posegauge.study.analysis.sensitivity import Factors, check_sensitivity, most_trials
from posegauge.study.analysis.validation import summarise_rivals
from posegauge.study.cache import digest
from posegauge.study.estimators.models import still_to_train, train_models
from posegauge.study.plan import UNREFINED, StudyPlan
from posegauge.study.run.dispatch import Dispatcher
from posegauge.study.run.estimations import Estimation
from posegauge.study.run.forecast import training_seconds
from posegauge.study.run.sweep import Sweep
from posegauge.wording import counted, duration

_CellInScene = tuple[GridCell, int]
_Group = tuple[_CellInScene, ...]


class GridStudy:
    def __init__(self, plan: StudyPlan, dispatcher: Dispatcher) -> None:
        self._plan, self._dispatcher = plan, dispatcher
        tables = {f"{each.key}.train": each.settings.train for each in plan.methods.values() if each.settings.train}
        self._untrained = still_to_train(plan.cache_folder, tables, plan.source.parts)
        self._sweep = Sweep(plan, dispatcher)
        self._scenes: dict[GridCell, dict[int, SeenScene]] = {}
        self._digests: dict[tuple[str, str, int], str] = {}
        # A damaged robot log or label file is refused now, not after the work.
        for cell in plan.cells:
            for scene in {frame.scene for frame in plan.frames[cell.lighting]}:
                self._references(cell, scene)

    def forecast(self) -> str:
        (left, count), workers = self._sweep.counts, self._dispatcher.workers.count
        text = f"{counted(len(self._plan.cells), 'cell')}, {counted(count, 'trial')}, {count - left:,} of them cached."
        if seconds := sum(training_seconds(each) for _, each in self._untrained.values()):
            text += f" Training {counted(len(self._untrained), 'model')} takes about {duration(seconds)}."
        if left:
            text += f" The trials take roughly {duration(self._sweep.seconds)} on {counted(workers, 'worker')}."
            if more := most_trials(self._plan, count):
                text += f" Varying the sensors then adds up to {counted(more, 'trial')}."
        return text

    def run(self) -> tuple[StudyFigures, pl.DataFrame]:
        plan = self._plan
        if self._untrained:
            train_models(plan.cache_folder, self._untrained, plan.source.parts)
            self._sweep = Sweep(plan, self._dispatcher)
        self._dispatcher.cache.remember_files()
        judged, seconds, failures = self._measured()
        cells = []
        for cell in progress.track(plan.cells, "Summarising cell"):
            head = {**cell._asdict(), "frames": len(plan.frames[cell.lighting]), "failure": failures.get(cell)}
            figures = cell_figures(plan, judged[cell], seconds[cell]) if cell in judged else {}
            cells.append(cast(CellSummary, {**head, **figures}))
        rigs, tables = weigh_rigs(plan, judged, seconds), {cell: own.errors for cell, own in judged.items()}
        sensitivity = check_sensitivity(plan, rigs, judged, self._sweep.counts[1], self._rerun)
        progress.stage("Comparing cells")
        required = {"tolerance_mm": plan.requirement.mvd_mm, "recall": plan.requirement.recall}
        summary: StudyFigures = {
            "simulated": plan.source.is_simulated,
            "renderer": plan.settings.simulation.renderer if plan.settings.simulation else None,
            "requirement": cast(StudyRequirement, plan.settings.requirement.model_dump() | required),
            "currency": plan.settings.currency,
            "choice": choose(plan, rigs),
            "sensitivity": sensitivity,
            "effects": self._effects(judged, rigs),
            "rigs": rigs,
            "cells": cells,
            "differences": differences(plan, judged),
            "slices": slices(plan, judged),
            "hardest": hardest_parts(tables, plan.requirement, self._inspect),
            "validation": self._validation(judged),
        }
        empty = pl.DataFrame(schema=dict.fromkeys(GridCell._fields, pl.String) | SCHEMA)
        named = [
            table.with_columns(**{axis: pl.lit(value) for axis, value in cell._asdict().items()})
            for cell, table in tables.items()
        ]
        return summary, pl.concat([empty, *named], how="diagonal")

    def _measured(self) -> tuple[dict[GridCell, Judged], dict[GridCell, float | None], dict[GridCell, str]]:
        """The cells that ran, their cycle times, and the failures of the others."""
        self._sweep.run()
        plan, failures = self._plan, dict(self._sweep.failures)
        estimations = {cell: self._sweep.estimations(cell) for cell in plan.cells if cell not in failures}
        seconds = {cell: cycle_seconds(plan, cell, own) for cell, own in estimations.items()}
        self._scenes = {cell: self._by_scene(cell, own) for cell, own in estimations.items()}
        return self._judged(failures), seconds, failures

    def _rerun(self, factors: Factors, cells: list[GridCell], count: int) -> dict[GridCell, Judged]:
        plan = self._plan.varied(*factors, cells, count)
        dispatcher = Dispatcher(plan.settings, self._dispatcher.cache, self._dispatcher.workers)
        return GridStudy(plan, dispatcher)._measured()[0]

    def _effects(self, judged: dict[GridCell, Judged], rigs: list[RigFigures]) -> list[AxisEffect]:
        """Against the leading rig, in the first lighting."""
        leader, first = leader_of(rigs), self._plan.cells[0]
        centre = first if leader is None else cell_of(rigs[leader])._replace(lighting=first.lighting)
        return real_effects(self._plan, judged, centre)

    def _by_scene(self, cell: GridCell, estimations: Sequence[Estimation]) -> dict[int, SeenScene]:
        scenes: dict[int, SeenScene] = {}
        for frame, estimation in zip(self._plan.frames[cell.lighting], estimations, strict=True):
            scene = scenes.setdefault(frame.scene, SeenScene(frames=[], found=[]))
            scene["frames"].append(list(frame))
            scene["found"].append(estimation["found"])
        return scenes

    def _judged(self, failures: dict[GridCell, str]) -> dict[GridCell, Judged]:
        """Cells that share a scene's images also share their reference, and so are judged in one job."""
        groups: dict[object, list[_CellInScene]] = {}
        for cell, scenes in self._scenes.items():
            for scene in scenes:
                key = (cell.cameras, cell.lighting) if self._plan.settings.reference == "images" else cell
                groups.setdefault((key, scene), []).append((cell, scene))
        found, unjudged = self._judged_together(list(map(tuple, groups.values())))
        # One cell's failure must not take the others with it.
        shared = [group for group in unjudged if len(group) > 1]
        singly, still_unjudged = self._judged_together([(each,) for group in shared for each in group])
        for ((cell, scene), *others), failure in (unjudged | still_unjudged).items():
            if not others:
                failures.setdefault(cell, f"Scene {scene} could not be judged. {failure}")
        found |= singly
        return {
            cell: joined({scene: found[cell, scene] for scene in scenes})
            for cell, scenes in self._scenes.items()
            if cell not in failures
        }

    def _judged_together(self, groups: Sequence[_Group]) -> tuple[dict[_CellInScene, JudgedScene], dict[_Group, str]]:
        def arguments(group: _Group) -> list[object]:
            cells = [(self._scenes[cell][scene], self._refined_scene(cell, scene)) for cell, scene in group]
            return [group[0][0].cameras, *cells]

        found, unjudged = self._dispatcher.results(
            "analysis.judging.judge_scene",
            {group: arguments(group) for group in groups},
            lambda group: self._references(*group[0]),
            "Judging scene",
        )
        pairs = (pair for group, results in found.items() for pair in zip(group, results, strict=True))
        return {name: JudgedScene(*result) for name, result in pairs}, unjudged

    def _refined_scene(self, cell: GridCell, scene: int) -> SeenScene | None:
        """For the validation of an unrefined cell, from the first refinement in the grid."""
        plan = self._plan
        if not plan.settings.validation or cell.refinement != UNREFINED:
            return None
        others = (cell._replace(refinement=name) for name in plan.settings.grid.refinement)
        refined = (other for other in others if other in self._scenes and plan.refinement_of(other) != UNREFINED)
        return next((self._scenes[other][scene] for other in refined), None)

    def _validation(self, judged: dict[GridCell, Judged]) -> dict[str, Validation]:
        """By refinement, since a ranking across refinements would be too easy."""
        groups: dict[str, dict[int, dict[str, list[float]]]] = {}
        for cell, own in judged.items():
            groups.setdefault(cell.refinement, {})[self._plan.cells.index(cell)] = own.rivals
        return {name: found for name, cells in groups.items() if (found := summarise_rivals(cells))}

    def _inspect(self, examples: Sequence[tuple[GridCell, HardCase]]) -> list[Inspection]:
        wanted = {
            number: (cell.cameras, cell.fusion, self._scenes[cell][row["scene"]], row)
            for number, (cell, row) in enumerate(examples)
        }
        contents = [[self._references(cell, row["scene"]), self._sweep.keys[cell]] for cell, row in examples]
        found, _ = self._dispatcher.results(
            "analysis.causes.inspect_instance", wanted, contents.__getitem__, "Measuring hard case"
        )
        return [found.get(number, {}) for number in wanted]

    def _references(self, cell: GridCell, scene: int) -> str:
        """The hash of all that a scene is judged by."""
        if (key := (cell.cameras, cell.lighting, scene)) not in self._digests:
            plan = self._plan
            found = plan.reference_of(*key)
            options = plan.settings.model_dump(include={"requirement", "reference", "validation"})
            options["spec"] = plan.requirement.spec and plan.requirement.spec.sha256
            if plan.settings.reference == "images":
                cameras, frames = plan.camera_sets[cell.cameras], plan.frames[cell.lighting]
                views = (view for frame in frames if frame.scene == scene for view in plan.source.facts(cameras, frame))
                options["images"] = [view.content for view in views]
            self._digests[key] = digest([found, options, plan.camera_on_robot, plan.source.parts])
        return self._digests[key]
