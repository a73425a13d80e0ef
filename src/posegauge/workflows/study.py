"""A study from its file to its result folder."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from posegauge import progress
from posegauge.formats.output import require_room
from posegauge.formats.results.folder import ERRORS, REPORT, save_result
from posegauge.model.result import Result
from posegauge.study.running import run_study
from posegauge.workflows.guards import guarded


@guarded
def study_file(
    file: str | PathLike[str],
    out: str | PathLike[str],
    *,
    changes: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    cache: str | PathLike[str] | None = None,
    report: bool = True,
    announce: Callable[[str], object] = progress.stage,
) -> Result:
    """Run the study in the TOML `file`, and write its result to the folder `out`. Call it again to resume.

    `cache` is the folder for finished work, by default `cache` in `out`. `report` adds report.html.
    The other arguments are those of `run_study`.
    """
    folder = checked_cache(Path(out), cache, report)
    result = run_study(file, folder, changes=changes, workers=workers, scheduler=scheduler, announce=announce)
    files = {}
    if report:
        from posegauge.report.results import render_report

        progress.stage("Drawing the report")
        files[REPORT] = render_report(result).encode()
    save_result(result, out, files)
    return result


def checked_cache(out: Path, cache: str | PathLike[str] | None, report: bool) -> Path:
    """The cache's folder, once it is sure that hours of work could be saved in `out`."""
    require_room(out, [ERRORS, REPORT] if report else [ERRORS], "study")
    return Path(cache or out / "cache")
