"""Open a study file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol, cast

import polars as pl

from posegauge.errors import InputError
from posegauge.formats.files import sha256
from posegauge.model.study import StudyFigures, StudySummary
from posegauge.model.summaries import heading
from posegauge.parameters import spelt
from posegauge.study.cache import Cache
from posegauge.study.run.dispatch import Dispatcher
from posegauge.study.run.workers import open_workers
from posegauge.study.settings import KeyMistakeError, Settings, as_key, read_settings


class Study(Protocol):
    def forecast(self) -> str: ...

    def run(self) -> tuple[StudyFigures, pl.DataFrame]: ...


@contextmanager
def opened_study(
    file: Path, cache: Path, changes: Sequence[str], count: int | None, scheduler: str | None
) -> Iterator[tuple[Study, StudySummary]]:
    """The study with `count` workers, and the head of its summary. A mistake in the file is refused with its key."""
    try:
        settings, content = read_settings(file, changes)
        with closing(open_workers(count, scheduler)) as workers, spelt(as_key):
            head = heading("study", content) | {"inputs": {file.name: sha256([file])}}
            study = _study(settings, Dispatcher(settings, Cache(cache.absolute()), workers))
            yield study, cast(StudySummary, {**head, "title": settings.title})
    except KeyMistakeError as error:
        raise InputError(file, error.cause, error.remedy, place=f"key {error.source}") from None


def _study(settings: Settings, dispatcher: Dispatcher) -> Study:
    if settings.convergence:
        from posegauge.study.convergence import ConvergenceStudy

        return ConvergenceStudy(settings.convergence, dispatcher)

    from posegauge.study.grid_study import GridStudy
    from posegauge.study.plan import StudyPlan

    plan = StudyPlan(settings, dispatcher.cache.folder)
    plan.check()
    return GridStudy(plan, dispatcher)
