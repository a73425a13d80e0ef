"""What a worker does with a job."""

import threading
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypedDict

from posegauge.errors import InputError
from posegauge.parameters import spelt
from posegauge.study.cache import code_digest
from posegauge.study.settings import Settings, as_key


class Answer(TypedDict, total=False):
    """One of the two."""

    result: Any
    failure: str


def whole_code() -> str:
    return code_digest("estimate", "learn", "simulate", "formats", "evaluate", "study")


def describe_failure(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"{type(error).__name__}: {error}"[:2000]


def perform(code: str, settings: str, cache_folder: str, run: str, function: str, *arguments: Any) -> Answer:
    """`function` is one of this package's, as `module.name`."""
    import cv2

    try:
        if code != whole_code():
            raise InputError("a worker", "it has another version of posegauge", "Install the same one, and restart it")
        cv2.setNumThreads(1)
        module, _, name = function.rpartition(".")
        with spelt(as_key):
            context = _context(settings, cache_folder, run, threading.get_ident())
            return {"result": getattr(import_module(f"posegauge.study.{module}"), name)(context, *arguments)}
    except Exception as error:
        return {"failure": describe_failure(error)}


@lru_cache(maxsize=16)
def _context(text: str, cache_folder: str, run: str, thread: int) -> Any:
    """Each thread has its own, and each run, since a cluster's workers outlive changes to the files."""
    settings = Settings.model_validate_json(text)
    if settings.convergence:
        return settings.convergence

    from posegauge.study.plan import StudyPlan

    return StudyPlan(settings, Path(cache_folder))
