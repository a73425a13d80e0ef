"""A user's Python function as an estimator."""

import faulthandler
import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from posegauge.errors import InputError
from posegauge.model.capture import View, held
from posegauge.study.cache import digest
from posegauge.study.estimators.base import Detected, FusedFrame, Method, Step
from posegauge.study.settings import KeyMistakeError
from posegauge.study.sources.base import Frame

_STANDARD_ERROR = 2
_GUESSED_SECONDS = 1.0
_LOADED: dict[str, str] = {}
"""The hash of each function's code when this process first ran it. Python does not import a module twice."""


class UserFunction(Method):
    kind = "function"
    takes = ("options", "inputs", "most_seconds")

    def check(self, camera_sets: Collection[str], frames: Sequence[Frame]) -> None:
        try:
            inspect.signature(self._function).bind([], [], **self.settings.options)
        except TypeError as error:
            remedy = "It is called as function(views, parts, **options)"
            raise KeyMistakeError(f"{self.key}.function", f"its arguments do not fit ({error})", remedy) from None

    def content(self, cameras: str, frame: Frame) -> object:
        return [self._name, self.settings.options, self._code_files, self._input_files]

    def expected_seconds(self, megapixels: float, views: int) -> float:
        return _GUESSED_SECONDS

    def step(self, shot: FusedFrame, refine: bool) -> Step[Detected]:
        if _LOADED.setdefault(self._place, self._code_digest) != self._code_digest:
            cause = "its code has changed since this worker loaded it"
            raise InputError(f"{self.key}.function", cause, "Restart the workers")
        return Step(self._call, shot.pictures)

    def _call(self, views: Sequence[View]) -> Detected:
        """On copies, since a function that drew on its images would change the next cell's."""
        copies = [
            replace(view, images=held({name: load().copy() for name, load in view.images.items()})) for view in views
        ]
        # Only the end of its process stops a function that hangs in compiled code. Where it hung is printed.
        faulthandler.dump_traceback_later(self.settings.most_seconds, exit=True, file=_STANDARD_ERROR)
        try:
            returned = self._function(copies, list(self.source.parts), **self.settings.options)
            return self._detected(list(returned) if isinstance(returned, Iterator) else returned)
        finally:
            faulthandler.cancel_dump_traceback_later()

    @property
    def _place(self) -> str:
        """A file or a module."""
        return str(self.settings.function).rpartition(":")[0]

    @property
    def _name(self) -> str:
        return str(self.settings.function).rpartition(":")[2]

    @cached_property
    def _function(self) -> Callable[..., Any]:
        try:
            return getattr(_module(self._place), self._name)
        except (Exception, SystemExit) as error:
            cause = f"it cannot be loaded ({type(error).__name__}: {error})"
            raise KeyMistakeError(f"{self.key}.function", cause, "Check its name, and that it imports") from None

    @cached_property
    def _code_files(self) -> list[Path]:
        """The function's file, and its package or its neighbours."""
        module = _module(self._place)
        if package := sys.modules.get((module.__package__ or "").partition(".")[0]):
            others = [path for folder in package.__path__ for path in Path(folder).rglob("*.py")]
        else:
            others = list(Path(module.__file__).parent.glob("*.py"))
        return [Path(module.__file__), *sorted(others)]

    @cached_property
    def _code_digest(self) -> str:
        return digest(self._code_files)


@cache
def _module(place: str) -> Any:
    """A file may import its neighbours, as a script can."""
    if not place.endswith(".py"):
        return importlib.import_module(place)
    spec = spec_from_file_location(f"posegauge_estimator_{digest(place)[:12]}", place)
    assert spec is not None
    assert spec.loader is not None
    sys.path.append(str(Path(place).parent))
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
