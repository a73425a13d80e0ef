"""A user's Python function as an estimator."""

import faulthandler
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from posegauge.errors import InputError
from posegauge.model.capture import View, held
from posegauge.model.part import Part
from posegauge.study.cache import digest
from posegauge.study.settings import KeyMistakeError

_STANDARD_ERROR = 2
_LOADED: dict[str, str] = {}
"""The hash of each function's code when this process first ran it. Python does not import a module twice."""


@dataclass(frozen=True, eq=False)
class UserFunction:
    """`place` is a file or a module. `key` names it in the study file."""

    key: str
    place: str
    name: str
    options: Mapping[str, Any]
    inputs: Sequence[str]
    most_seconds: float

    def check(self) -> None:
        try:
            inspect.signature(self._function).bind([], [], **self.options)
        except TypeError as error:
            remedy = "It is called as function(views, parts, **options)"
            raise KeyMistakeError(self.key, f"its arguments do not fit ({error})", remedy) from None

    def require_fresh(self) -> None:
        if _LOADED.setdefault(self.place, self._code_digest) != self._code_digest:
            raise InputError(self.key, "its code has changed since this worker loaded it", "Restart the workers")

    @cached_property
    def content(self) -> Any:
        inputs = [each for path in map(Path, self.inputs) for each in (path, *sorted(path.rglob("*")))]
        return [self.name, self.options, self._code_files, list(filter(Path.is_file, inputs))]

    def __call__(self, views: Sequence[View], parts: Sequence[Part]) -> Any:
        """On copies, since a function that drew on its images would change the next cell's."""
        copies = [
            replace(view, images=held({name: load().copy() for name, load in view.images.items()})) for view in views
        ]
        # Only the end of its process stops a function that hangs in compiled code. Where it hung is printed.
        faulthandler.dump_traceback_later(self.most_seconds, exit=True, file=_STANDARD_ERROR)
        try:
            returned = self._function(copies, list(parts), **self.options)
            return list(returned) if isinstance(returned, Iterator) else returned
        finally:
            faulthandler.cancel_dump_traceback_later()

    @cached_property
    def _function(self) -> Callable[..., Any]:
        try:
            return getattr(_module(self.place), self.name)
        except (Exception, SystemExit) as error:
            cause = f"it cannot be loaded ({type(error).__name__}: {error})"
            raise KeyMistakeError(self.key, cause, "Check its name, and that it imports") from None

    @cached_property
    def _code_files(self) -> list[Path]:
        """The function's file, and its package or its neighbours."""
        module = _module(self.place)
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
