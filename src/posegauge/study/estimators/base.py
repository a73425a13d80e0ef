"""What a study needs from an estimator of any kind."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numba.core.event import install_timer

from posegauge.errors import InputError
from posegauge.estimate.search.selection import Found
from posegauge.geometry.poses import Floats, Poses
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.model.poses import checked_poses, plain_name
from posegauge.study.settings import Algorithm
from posegauge.study.sources.base import Frame, FrameSource
from posegauge.wording import some_of

Value = TypeVar("Value")


class Detected(NamedTuple):
    """One capture's estimates."""

    parts: list[str]
    poses: Poses
    scores: Floats


class Step(Generic[Value]):
    """Runs once, when first asked. `seconds` include those of its inputs."""

    def __init__(self, work: Callable[..., Value], *inputs: "Step[Any]", is_timed: bool = True) -> None:
        self._work, self._inputs, self._is_timed = work, inputs, is_timed
        self._value: list[Value] = []
        self.seconds = 0.0
        self.stated_seconds: float | None = None
        """The work may set it, if it knows its own time better than the clock does."""

    def __call__(self) -> Value:
        if not self._value:
            inputs, began = [step() for step in self._inputs], time.perf_counter()
            # Compiling happens once, and would swamp the cycle time of a short study.
            compiling: list[float] = []
            with install_timer("numba:compiler_lock", compiling.append):
                self._value.append(self._work(*inputs))
            own = time.perf_counter() - began - sum(compiling) if self.stated_seconds is None else self.stated_seconds
            self.seconds = own * self._is_timed + sum(step.seconds for step in self._inputs)
        return self._value[0]


@dataclass(frozen=True, eq=False)
class FusedFrame:
    """One frame from one camera set, under one fusion. `shared` holds the steps that several cells need."""

    cameras: str
    frame: Frame
    pictures: Step[list[View]]
    shared: dict[object, Step[Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """`key` names its table in the study file, and `settings` are that table's content."""

    key: str
    settings: Algorithm
    source: FrameSource
    cache_folder: Path

    kind: ClassVar[str]
    """The key in the table that selects this class."""
    takes: ClassVar[tuple[str, ...]]
    """The table's other keys that it has a use for."""
    can_refine: ClassVar[bool] = False
    reads_images: ClassVar[bool] = True

    def variants(self, name: str) -> Iterable[tuple[str, Self]]:
        """The estimators that this table stands for, by name."""
        return [(name, self)]

    def covers(self, cameras: str) -> bool:
        return True

    def check(self, camera_sets: Collection[str], frames: Sequence[Frame]) -> None:  # noqa: B027
        """Refuse now what would fail on every capture."""

    @abstractmethod
    def content(self, cameras: str, frame: Frame) -> object:
        """All that decides its poses, beside the images and the parts, as data for `digest`."""

    @abstractmethod
    def expected_seconds(self, megapixels: float, views: int) -> float:
        """For one capture on one core, from the benchmarks."""

    @abstractmethod
    def step(self, shot: FusedFrame, refine: bool) -> Step[Detected]:
        """What a robot cell would do only once, such as loading a model, is done before the step and so not timed."""

    @cached_property
    def _input_files(self) -> list[Path]:
        paths = map(Path, self.settings.inputs)
        return [each for path in paths for each in (path, *sorted(path.rglob("*"))) if each.is_file()]

    def _detected(self, returned: Iterable[Any]) -> Detected:
        """From `Found` records, or from a user's (part, pose) or (part, pose, score)."""
        remedy, known = "Return (part, pose, score) for each", [part.name for part in self.source.parts]
        try:
            rows = [
                (each.part, each.pose, each.confidence) if isinstance(each, Found) else (*each, 1.0)[:3]
                for each in returned
            ]
            names = [plain_name(part.name if isinstance(part, Part) else part) for part, _, _ in rows]
            poses, scores = (np.array([row[column] for row in rows], float) for column in (1, 2))
        except (TypeError, ValueError) as error:
            raise InputError(self.key, f"it returned something else than poses ({error})", remedy) from None
        if unknown := [name for name in names if name not in known]:
            raise InputError(self.key, f"it returned the unknown part `{unknown[0]}`", f"Choose among {some_of(known)}")
        if scores.shape != (len(rows),) or not np.isfinite(scores).all():
            raise InputError(self.key, "it returned a score that is not one finite number", remedy)
        return Detected(names, checked_poses(poses, self.key) if rows else np.zeros((0, 4, 4)), scores)
