"""From a study's settings to the cells of its grid. Whatever can be known to be wrong is refused here."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from posegauge import limits
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.refiner import Refiner
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.verdict.axis_errors import require_parts
from posegauge.formats.specs import read_spec
from posegauge.model.poses import natural_order
from posegauge.model.recording import Recording
from posegauge.model.sensor_names import select_sensors
from posegauge.model.study import GridCell
from posegauge.study.estimators.base import Method
from posegauge.study.estimators.kinds import method_of
from posegauge.study.estimators.training_free import TrainingFree
from posegauge.study.settings import (
    MOST_FLAW_FACTOR,
    Algorithm,
    Cameras,
    FlawFactors,
    KeyMistakeError,
    Required,
    Settings,
    at_key,
)
from posegauge.study.sources.base import NO_ESTIMATES, CameraSet, Frame, FrameSource
from posegauge.study.sources.recorded import RecordedSource
from posegauge.study.sources.simulated import SimulatedSource
from posegauge.wording import some_of

OWN, UNREFINED = "own", "none"
ONLY_CAMERA = "camera"


def _requirement_of(required: Required) -> Requirement:
    stated = required.model_dump(exclude_unset=True)
    with at_key("requirement.spec"):
        spec = read_spec(required.spec) if required.spec else None
    return Requirement.stated(stated.get("tolerance_mm"), stated.get("recall"), spec)


class StudyPlan:
    def __init__(self, settings: Settings, cache_folder: Path) -> None:
        self.settings, self.cache_folder, grid = settings, cache_folder, settings.grid
        self.requirement = _requirement_of(settings.requirement)
        self.camera_on_robot = bool(settings.dataset and settings.dataset.camera_on_robot)
        self.source: FrameSource
        if settings.simulation:
            named = [each for name in grid.cameras or () for each in name.split("+")]
            named += [each for cameras in settings.cameras.values() for each in cameras.sensors]
            self.source = SimulatedSource(settings.simulation, settings.parts, cache_folder, named)
        else:
            assert settings.dataset is not None
            self.source = RecordedSource(settings.dataset, settings.parts)
        self.parts = {part.name: part for part in self.source.parts}
        if self.requirement.spec:
            with at_key("requirement.spec"):
                require_parts(self.requirement.spec, list(self.parts.values()))
        usual = list(settings.cameras) or [model or ONLY_CAMERA for model in dict.fromkeys(self.source.models.values())]
        self.camera_sets = {each.name: each for name in grid.cameras or usual for each in self._camera_sets(name)}
        estimators = grid.estimator or settings.estimators or [TrainingFree.kind]
        self.methods = dict(each for name in estimators for each in self._methods(name))
        for name in grid.refinement:
            if name not in (OWN, UNREFINED) and not set(name.split("+")) <= set(USES):
                remedy = f"Give {OWN}, {UNREFINED}, or cues joined by +, among {', '.join(USES)}"
                raise KeyMistakeError("grid.refinement", f"`{name}` is not known", remedy)
        self.refiner = cache(lambda name: Refiner(name.split("+"), cache=user_cache_path("posegauge")))

    @cached_property
    def frames(self) -> dict[str, list[Frame]]:
        """By lighting."""
        found: dict[str, list[Frame]] = {}
        for frame in self.source.frames(list(self.camera_sets.values()), self.settings.grid.lighting):
            found.setdefault(frame.lighting, []).append(frame)
        return found

    @property
    def all_frames(self) -> list[Frame]:
        return [frame for own in self.frames.values() for frame in own]

    @cached_property
    def cells(self) -> list[GridCell]:
        """A camera set without a results file has no cell for that estimator."""
        axes = self.camera_sets, self.frames, self.settings.grid.fusion, self.methods, self.settings.grid.refinement
        if (count := np.prod([len(axis) for axis in axes], dtype=float)) > limits.STUDY_CELLS:
            raise KeyMistakeError(
                "grid", f"it has {count:,.0f} cells, over the limit of {limits.STUDY_CELLS}", "Split the study"
            )
        cells = map(GridCell._make, product(*axes))
        return [cell for cell in cells if self.methods[cell.estimator].covers(cell.cameras)]

    def check(self) -> None:
        """What only the process that runs the study needs to do."""
        if (count := sum(len(self.frames[cell.lighting]) for cell in self.cells)) > limits.STUDY_CAPTURES:
            cause = f"its cells have {count:,} captures, over the limit of {limits.STUDY_CAPTURES:,}"
            raise KeyMistakeError("grid", cause, "Split the study")
        for method in self.methods.values():
            method.check(self.camera_sets, self.all_frames)
        known = [*self.source.models, *self.source.models.values(), ONLY_CAMERA]
        if unknown := [name for name in self.settings.prices if name not in known]:
            raise KeyMistakeError(
                f"prices.{unknown[0]}", "there is no such sensor or model", f"Choose among {self._known}"
            )
        self._require_references()

    def varied(self, cameras: float, depth: float, cells: list[GridCell], count: int) -> "StudyPlan":
        """These cells on `count` frames from all scenes, with the flaws times these factors, judged by the labels."""
        simulation = self.settings.simulation
        assert simulation is not None
        factors = {"cameras": cameras * simulation.flaws.cameras, "depth": depth * simulation.flaws.depth}
        flaws = FlawFactors(**{name: min(factor, MOST_FLAW_FACTOR) for name, factor in factors.items()})
        changes = {"simulation": simulation.model_copy(update={"flaws": flaws}), "reference": None, "validation": None}
        plan = StudyPlan(self.settings.model_copy(update=changes), self.cache_folder)
        plan.cells = cells
        plan.frames = {
            lighting: [own[number * len(own) // count] for number in range(count)]
            for lighting, own in self.frames.items()
        }
        return plan

    def has_depth(self, cameras: str) -> bool:
        return any(each.has_depth for each in self.source.facts(self.camera_sets[cameras], self.all_frames[0]))

    def refinement_of(self, cell: GridCell) -> str:
        """Another's estimator, as it comes, is not refined here."""
        return UNREFINED if cell.refinement == OWN and not self.methods[cell.estimator].can_refine else cell.refinement

    def needs_images(self, cell: GridCell) -> bool:
        return self.methods[cell.estimator].reads_images or self.refinement_of(cell) != UNREFINED

    def price_of(self, cameras: str) -> float | None:
        prices, models = self.settings.prices, self.source.models
        each = [prices.get(name, prices.get(models[name] or ONLY_CAMERA)) for name in self.camera_sets[cameras].sensors]
        return None if None in each else sum(filter(None, each))

    def reference_of(self, cameras: str, lighting: str, scene: int) -> Recording:
        """What a scene is judged by, without any estimates."""
        frames = [frame for frame in self.frames[lighting] if frame.scene == scene]
        with at_key("dataset"):
            return self.source.reference(self.camera_sets[cameras], frames, NO_ESTIMATES)

    def _require_references(self) -> None:
        first = self.all_frames[0]
        for cameras in self.camera_sets.values():
            found = self.reference_of(cameras.name, first.lighting, first.scene)
            needs = {"labels": found.labels, "robot": found.robot}
            wanted = [("validation", "labels"), ("validation", "robot")] if self.settings.validation else []
            reference = "robot" if self.settings.reference == "images" else self.settings.reference
            for key, name in [*wanted, ("reference", reference)]:
                if name and not needs[name]:
                    raise KeyMistakeError(key, f"the sensor {cameras.sensors[0]} has no {name} poses", "Leave it out")

    def _methods(self, name: str) -> Iterable[tuple[str, Method]]:
        if name not in (tables := {TrainingFree.kind: Algorithm(), **self.settings.estimators}):
            raise KeyMistakeError("grid.estimator", f"`{name}` is not defined", f"Choose among {some_of(list(tables))}")
        return method_of(f"estimators.{name}", tables[name], self.source, self.cache_folder).variants(name)

    def _camera_sets(self, name: str) -> Iterator[CameraSet]:
        """One for each combination of the counts, baselines and scales."""
        key = f"cameras.{name}" if name in self.settings.cameras else "grid.cameras"
        own = self.settings.cameras.get(name) or Cameras(sensors=list(dict.fromkeys(name.split("+"))))
        sensors = self._sensors(own.sensors, f"{key}.sensors" if name in self.settings.cameras else key)
        if max(own.count or [0]) > len(sensors):
            raise KeyMistakeError(f"{key}.count", f"there are only {len(sensors)} such sensors", "Give fewer")
        lists: list[Sequence[float | None]] = [each or [None] for each in (own.count, own.baseline_mm, own.scale)]
        for count, baseline, scale in product(*lists):
            marks = zip(lists, (count, baseline, scale), ("{:g} of them", "{:g} mm apart", "scale {:g}"), strict=True)
            label = ", ".join([name, *(form.format(value) for values, value, form in marks if len(values) > 1)])
            chosen = sensors[: int(count or len(sensors))]
            yield CameraSet(label, key, chosen, tuple(own.use), scale or 1.0, baseline, own.capture_seconds)

    def _sensors(self, names: Sequence[str], key: str) -> tuple[str, ...]:
        known = self.source.models
        models = {name: known[name] or ONLY_CAMERA for name in sorted(known, key=natural_order)}

        def refusal(name: str) -> KeyMistakeError:
            return KeyMistakeError(
                key, f"there is no sensor, model or camera set `{name}`", f"Choose among {self._known}"
            )

        return tuple(select_sensors(names, models, refusal))

    @property
    def _known(self) -> str:
        models = self.source.models
        return some_of([name or ONLY_CAMERA for name in dict.fromkeys([*models.values(), *models])], 20)
