"""posegauge's own estimator with a model, which the user gives or the study trains for itself."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from posegauge import progress
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.estimator import Stages
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.learn.extra import require_extra
from posegauge.learn.model_state import DESCRIPTION, NETWORKS, is_trained, read_state, require_usable, weights_file
from posegauge.learn.recipe import Recipe
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.study.cache import code_digest, digest
from posegauge.study.estimators.base import Detected, FusedFrame, Step
from posegauge.study.estimators.training_free import TrainingFree
from posegauge.study.settings import KeyMistakeError, Training, at_key
from posegauge.study.sources.base import Frame

_SECONDS_A_MEGAPIXEL, _SECONDS_A_VIEW = 0.04, 0.1


@dataclass(frozen=True, eq=False)
class GivenModel(TrainingFree):
    snapshot: int | None = None

    kind = "model"
    takes = ("snapshots", "least_confidence")

    def variants(self, name: str) -> Iterable[tuple[str, Self]]:
        with at_key(f"{self.key}.{self.kind}"):
            require_extra()
            _ = self._folder
        return [(f"{name} {number}", replace(self, snapshot=number)) for number in self._snapshots()] or [(name, self)]

    def check(self, camera_sets: Collection[str], frames: Sequence[Frame]) -> None:
        with at_key(f"{self.key}.model"):
            require_usable(self._folder, self.source.parts, self.snapshot)

    def content(self, cameras: str, frame: Frame) -> object:
        weights = [weights_file(self._folder, name, self.snapshot) for name in NETWORKS]
        return [self.settings.least_confidence, self._folder / DESCRIPTION, weights, code_digest("learn")]

    def expected_seconds(self, megapixels: float, views: int) -> float:
        return _SECONDS_A_MEGAPIXEL * megapixels + _SECONDS_A_VIEW * views

    def step(self, shot: FusedFrame, refine: bool) -> Step[Detected]:
        estimator = self._estimators[refine]

        def search(looked: tuple[PreparedCapture, Any]) -> Detected:
            self._model.adopt(*looked)
            return self._detected(estimator.search(looked[0]).found)

        return Step(search, shot.shared.setdefault(self._detector_digest, Step(self._look, shot.pictures)))

    def _look(self, views: Sequence[View]) -> tuple[PreparedCapture, Any]:
        scene = PreparedCapture(cues_of(views, USES))
        return scene, self._model.look(scene)

    def _stages(self, refine: bool) -> Stages:
        return self._model.stages(refine=refine)

    def _snapshots(self) -> Sequence[int]:
        return self.settings.snapshots or ()

    @cached_property
    def _folder(self) -> Path:
        return Path(str(self.settings.model))

    @cached_property
    def _detector_digest(self) -> str:
        """Models with one detector share its boxes."""
        return digest([weights_file(self._folder, "detector"), read_state(self._folder)["recipe"]["distance_mm"]])

    @cached_property
    def _model(self) -> Any:
        from posegauge.learn.inference.pipeline import LearnedModel

        return LearnedModel(str(self._folder), self.snapshot)


class TrainedModel(GivenModel):
    kind = "train"

    def check(self, camera_sets: Collection[str], frames: Sequence[Frame]) -> None:
        """The model may not exist yet."""

    def _snapshots(self) -> Sequence[int]:
        assert self.settings.train is not None
        kept = range(1, self.settings.train.snapshots + 1)
        if not set(super()._snapshots()) <= set(kept):
            raise KeyMistakeError(f"{self.key}.snapshots", "the training keeps fewer", "Raise train.snapshots")
        return super()._snapshots() or kept

    @cached_property
    def _folder(self) -> Path:
        assert self.settings.train is not None
        return model_folder(self.cache_folder, self.settings.train, self.source.parts)


def model_folder(cache_folder: Path, wanted: Training, parts: Sequence[Part]) -> Path:
    """It is named by its recipe and its parts."""
    return cache_folder / "models" / digest([_recipe(wanted), wanted.model_dump(), parts])[:16]


def still_to_train(
    cache_folder: Path, tables: Mapping[str, Training], parts: Sequence[Part]
) -> dict[Path, tuple[str, Training]]:
    """By folder, each with the key that asks for it, and a base before the models that need it."""
    found: dict[Path, tuple[str, Training]] = {}

    def add(key: str, wanted: Training | None) -> None:
        with at_key(key):
            if wanted and not is_trained(folder := model_folder(cache_folder, wanted, parts)):
                add(f"{key}.base", wanted.base)
                found.setdefault(folder, (key, wanted))

    for key, wanted in tables.items():
        add(key, wanted)
    return found


def train_models(cache_folder: Path, untrained: Mapping[Path, tuple[str, Training]], parts: Sequence[Part]) -> None:
    """It resumes after a kill."""
    from posegauge.learn.training.steps import train

    for folder, (key, wanted) in progress.within(list(untrained.items()), "Model"):
        options = wanted.model_dump(include={"minutes", "weights", "steps", "snapshots"})
        base = model_folder(cache_folder, wanted.base, parts) if wanted.base else None
        with at_key(key):
            train(parts, folder, recipe=_recipe(wanted), base=base, **options)


def _recipe(wanted: Training) -> Recipe:
    return Recipe(**wanted.model_dump(include={"input", "backbone", "distance_mm", "seed"}))
