"""The estimators of a study: ours with or without a model, a user's function, or files of results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from platformdirs import user_cache_path

from posegauge.errors import InputError
from posegauge.estimate.cues.evidence import cues_of
from posegauge.estimate.cues.pictures import USES
from posegauge.estimate.estimator import LEAST_CONFIDENCE, Estimator, Stages, keep_candidate, refine_candidate
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.selection import Found
from posegauge.formats.pose_files import read_estimates
from posegauge.geometry.poses import Floats, Poses
from posegauge.learn.extra import require_extra
from posegauge.learn.model_state import DESCRIPTION, NETWORKS, read_state, require_usable, weights_file
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, checked_poses, plain_name
from posegauge.study.cache import code_digest, digest
from posegauge.study.estimators.functions import UserFunction
from posegauge.study.estimators.models import model_folder
from posegauge.study.settings import Algorithm, KeyMistakeError, at_key
from posegauge.wording import some_of

TRAINING_FREE = "training-free"

_KINDS = ("model", "train", "function", "results")
_SERVES = {
    "snapshots": ("model", "train"),
    "least_confidence": ("model", "train", TRAINING_FREE),
    "options": ("function",),
    "inputs": ("function",),
    "most_seconds": ("function",),
    "seconds": ("results",),
}


class Detected(NamedTuple):
    """One capture's estimates."""

    parts: list[str]
    poses: Poses
    scores: Floats


@dataclass(frozen=True, eq=False)
class Method:
    """`table` is its name under [estimators]. `folder` holds its model, if it has one."""

    table: str
    settings: Algorithm
    parts: Sequence[Part]
    kind: str
    folder: Path | None = None
    snapshot: int | None = None

    @property
    def key(self) -> str:
        return f"estimators.{self.table}"

    @property
    def is_ours(self) -> bool:
        return self.kind not in ("function", "results")

    def content(self, cameras: str) -> Any:
        """All that decides its poses, beside the images and the parts."""
        settings = self.settings
        if settings.results:
            return Path(settings.results[cameras])
        if self._function:
            return self._function.content
        if self.folder is None:
            return [settings.least_confidence]
        files = [self.folder / DESCRIPTION, *(weights_file(self.folder, name, self.snapshot) for name in NETWORKS)]
        return [settings.least_confidence, files, code_digest("learn")]

    def check(self) -> None:
        """Refuse now what would fail on every capture."""
        if self._function:
            self._function.check()
        elif self.folder and self.kind == "model":
            with at_key(f"{self.key}.model"):
                require_usable(self.folder, self.parts, self.snapshot)

    @cached_property
    def first_step(self) -> str:
        """Models with one detector share its boxes."""
        return (
            digest([weights_file(self.folder, "detector"), read_state(self.folder)["recipe"]["distance_mm"]])
            if self.folder
            else ""
        )

    def prepare(self) -> None:
        """So that the steps cost only what a cell would spend on each capture."""
        if self._function:
            self._function.require_fresh()
        else:
            _ = self._estimators

    def look(self, views: Sequence[View]) -> Any:
        if not self.folder:
            return views
        scene = PreparedCapture(cues_of(views, USES))
        return scene, self._model.look(scene)

    def find(self, refine: bool, looked: Any) -> Detected:
        if self.folder:
            self._model.adopt(*looked)
            found = self._estimators[refine].search(looked[0])
        else:
            found = self._function(looked, self.parts) if self._function else self._estimators[refine].estimate(looked)
        return _detected(found, self.parts, self.key)

    def results(self, cameras: str) -> Estimates:
        with at_key(f"{self.key}.results.{cameras}"):
            assert self.settings.results is not None
            found = read_estimates(
                self.settings.results[cameras], part=self.parts[0].name if len(self.parts) == 1 else None
            )
            if found.frames is None:
                raise InputError(found.source, "it has no `frame` column", "Name each row's images")
        return found

    @cached_property
    def _model(self) -> Any:
        from posegauge.learn.inference.pipeline import LearnedModel

        return LearnedModel(str(self.folder), self.snapshot)

    @cached_property
    def _estimators(self) -> dict[bool, Estimator]:
        stages = {True: Stages(refinement=refine_candidate), False: Stages(refinement=keep_candidate)}
        if self.folder:
            stages = {refine: self._model.stages(refine=refine) for refine in stages}
        least = self.settings.least_confidence or LEAST_CONFIDENCE
        first = Estimator(self.parts, USES, least_confidence=least, cache=user_cache_path("posegauge"))
        return {refine: first.with_stages(own) for refine, own in stages.items()}

    @cached_property
    def _function(self) -> UserFunction | None:
        if (settings := self.settings).function is None:
            return None
        place, _, name = settings.function.rpartition(":")
        return UserFunction(
            f"{self.key}.function", place, name, settings.options, settings.inputs, settings.most_seconds
        )


def methods_of(
    table: str, settings: Algorithm, parts: Sequence[Part], cache_folder: Path
) -> Iterator[tuple[str, Method]]:
    """By name. A model gives one for each snapshot that is asked for."""
    key, kinds = f"estimators.{table}", [kind for kind in _KINDS if getattr(settings, kind) is not None]
    if len(kinds) > 1:
        raise KeyMistakeError(f"{key}.{kinds[1]}", f"it excludes `{kinds[0]}`", "Keep one of them")
    method = Method(table, settings, parts, kinds[0] if kinds else TRAINING_FREE)
    for name, serves in _SERVES.items():
        if name in settings.model_fields_set and method.kind not in serves:
            raise KeyMistakeError(f"{key}.{name}", f"it serves only beside `{serves[0]}`", "Leave it out")
    if settings.model or settings.train:
        with at_key(f"{key}.{method.kind}"):
            require_extra()
            trained = settings.train and model_folder(cache_folder, settings.train, parts)
        method = replace(method, folder=trained or Path(str(settings.model)))
    kept = range(1, settings.train.snapshots + 1) if settings.train else ()
    if settings.train and not set(settings.snapshots or ()) <= set(kept):
        raise KeyMistakeError(f"{key}.snapshots", "the training keeps fewer", "Raise train.snapshots")
    if numbers := settings.snapshots or kept:
        yield from ((f"{table} {number}", replace(method, snapshot=number)) for number in numbers)
    else:
        yield table, method


def _detected(returned: Any, parts: Sequence[Part], key: str) -> Detected:
    known: Mapping[str, Part] = {part.name: part for part in parts}
    try:
        rows = [
            (each.part, each.pose, each.confidence) if isinstance(each, Found) else (*each, 1.0)[:3]
            for each in returned
        ]
        names = [plain_name(part.name if isinstance(part, Part) else part) for part, _, _ in rows]
        poses, scores = (np.array([row[column] for row in rows], float) for column in (1, 2))
    except (TypeError, ValueError) as error:
        raise InputError(
            key, f"it returned something else than poses ({error})", "Return (part, pose, score) for each"
        ) from None
    if unknown := [name for name in names if name not in known]:
        raise InputError(key, f"it returned the unknown part `{unknown[0]}`", f"Choose among {some_of(list(known))}")
    if scores.shape != (len(rows),) or not np.isfinite(scores).all():
        raise InputError(
            key, "it returned a score that is not one finite number", "Return (part, pose, score) for each"
        )
    return Detected(names, checked_poses(poses, key) if rows else np.zeros((0, 4, 4)), scores)
