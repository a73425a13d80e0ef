"""Run a study file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.files import sha256
from posegauge.formats.output import new_summary
from posegauge.model.result import Result
from posegauge.parameters import spelt
from posegauge.study.cache import Cache
from posegauge.study.run.dispatch import Dispatcher
from posegauge.study.run.workers import open_workers
from posegauge.study.settings import KeyMistakeError, Settings, as_key, read_settings


def run_study(
    file: str | PathLike[str],
    cache: str | PathLike[str],
    *,
    changes: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    announce: Callable[[str], object] = progress.stage,
) -> Result:
    """Run the study in the TOML `file`, which docs/study.md describes. Finished work is kept in the folder `cache`.

    `changes` alter the file's keys, as in "simulation.frames=5". The work runs in `workers` local processes, by default
    one for each core, or on the Dask cluster at the address `scheduler`. `announce` is first told what it will cost.
    """
    with _opened(Path(file), Path(cache), changes, workers, scheduler) as (study, head):
        announce(study.forecast())
        summary, errors = study.run()
    return Result(head | summary, errors)


def forecast_study(
    file: str | PathLike[str],
    cache: str | PathLike[str],
    *,
    changes: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
) -> str:
    """Check the file, and say in a sentence what `run_study` would cost with these arguments. Nothing is written."""
    with _opened(Path(file), Path(cache), changes, workers, scheduler) as (study, _):
        return study.forecast()


@contextmanager
def _opened(
    file: Path, cache: Path, changes: Sequence[str], count: int | None, scheduler: str | None
) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        settings, content = read_settings(file, changes)
        with closing(open_workers(count, scheduler)) as workers, spelt(as_key):
            head = new_summary("study", title=settings.title, options=content, inputs={file.name: sha256([file])})
            yield _study(settings, Dispatcher(settings, Cache(cache.absolute()), workers)), head
    except KeyMistakeError as error:
        raise InputError(file, error.cause, error.remedy, place=f"key {error.source}") from None


def _study(settings: Settings, dispatcher: Dispatcher) -> Any:
    if settings.convergence:
        from posegauge.study.convergence import ConvergenceStudy

        return ConvergenceStudy(settings.convergence, dispatcher)

    from posegauge.study.grid_study import GridStudy
    from posegauge.study.plan import StudyPlan

    plan = StudyPlan(settings, dispatcher.cache.folder)
    plan.check()
    return GridStudy(plan, dispatcher)
