"""Choose what a run is measured against: labels, its images, or its own motion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from posegauge.errors import InputError
from posegauge.evaluate.images.findings import NOTHING_PLACED
from posegauge.evaluate.images.judging import AgainstImages, against_images
from posegauge.evaluate.images.reference import survey_run
from posegauge.evaluate.options import Options
from posegauge.evaluate.origin import origin_of
from posegauge.evaluate.reference.anchoring import anchor
from posegauge.evaluate.reference.carrier import FEWEST_PARTS, measure_on_carrier, most_parts_at_once
from posegauge.evaluate.reference.measurement import Measurement, measure_against_labels
from posegauge.evaluate.reference.robot import measure_with_robot
from posegauge.evaluate.reference.standstill import is_standstill, measure_standstill
from posegauge.evaluate.run import Run
from posegauge.evaluate.verdict.axis_errors import require_fit
from posegauge.evaluate.verdict.decision import Standard, decide
from posegauge.evaluate.verdict.table import error_table
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.result import Basis, Outcome
from posegauge.model.survey import Surveyor
from posegauge.wording import counted


@dataclass(frozen=True, eq=False)
class Measured:
    """`run` may have fewer frames than the user's, or other labels."""

    run: Run
    measurement: Measurement
    errors: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Measurements:
    """The result rests on `main`. With both labels and motion, the other is shown `beside` it."""

    main: Measured
    beside: Measured | None
    images: AgainstImages | None = None

    @property
    def by_motion(self) -> Measured | None:
        return self.beside if self.main.measurement.basis == Basis.LABELS else self.main

    @property
    def by_labels(self) -> Measured | None:
        return self.main if self.main.measurement.basis == Basis.LABELS else self.beside


def measure(run: Run, options: Options, findings: list[Finding]) -> Measurements:
    """What had to be left out is added to `findings`."""
    return _ranked(*_candidates(run, options, findings), options)


def measure_with_images(
    run: Run, parts: Mapping[str, Part], surveyor: Surveyor, options: Options, findings: list[Finding]
) -> Measurements:
    """As `measure`, which it falls back on if the images show no part."""
    main, beside = _candidates(run, options, findings)
    surveyed = survey_run(run, main.measurement, parts, options.expect, surveyor)
    if surveyed is None:
        findings.append(NOTHING_PLACED)
        return _ranked(main, beside, options)
    images = against_images(surveyed, options)
    findings += images.findings
    require_fit(images.run, options)
    return replace(_ranked(Measured(images.run, images.measurement, images.errors), main, options), images=images)


def measure_consistency(run: Run, expect: Mapping[str, int]) -> Measurement:
    measured = measure_on_carrier(run, expect) if run.robot is None else measure_with_robot(run, expect)
    return anchor(run, measured)


def _candidates(run: Run, options: Options, findings: list[Finding]) -> tuple[Measured, Measured | None]:
    """The measurement that the result rests on, and a second one to show beside it."""
    if run.labels is None:
        return _measure_consistency(run, options), None
    labelled = np.unique(run.labelled.frame)
    has_consistency = run.robot is not None or most_parts_at_once(run) >= FEWEST_PARTS
    some = run.in_frames(labelled) if len(labelled) < len(run.frames) else run
    by = options.by if some is run or not has_consistency else ()
    against_labels = measure_against_labels(some)
    with_labels = Measured(some, against_labels, error_table(some, against_labels, by))
    if some is not run:
        if has_consistency:
            return _measure_consistency(run, options), with_labels
        text = f"{counted(len(run.frames) - len(labelled), 'frame')} had no labels, and could not be judged."
        findings.append(Finding("frames_left_out", text, blocks_pass=True))
    elif run.robot is not None:
        try:
            counts = {part.name: int(count) for part, count in zip(run.parts, run.most_labels, strict=True) if count}
            # Slices of the motion's figures are needed only if those may take the labels' place.
            by = _shared_columns(run, by) if origin_of(run.labels).is_derived else ()
            return with_labels, _measure_consistency(run, replace(options, by=by, expect=counts | dict(options.expect)))
        except InputError as error:
            findings.append(Finding("no_consistency", f"Robot Consistency is not shown beside the labels. {error}"))
    return with_labels, None


def _ranked(main: Measured, beside: Measured | None, options: Options) -> Measurements:
    if beside is not None and _outweighs_derived_labels(beside, main, options):
        return Measurements(beside, main)
    return Measurements(main, beside)


def _outweighs_derived_labels(consistency: Measured, with_labels: Measured, options: Options) -> bool:
    """Derived labels carry the doubt and the gaps of their run, which must not shelter a cell that the robot fails."""
    labels = with_labels.run.labels
    if with_labels.measurement.basis != Basis.LABELS or labels is None or not origin_of(labels).is_derived:
        return False
    if _shared_columns(with_labels.run, options.by) != list(options.by):
        return False
    standard = Standard(options.requirement, options.fixed_sample)
    fails = [decide(each.errors, standard).overall["outcome"] == Outcome.FAIL for each in (consistency, with_labels)]
    return fails == [True, False]


def _measure_consistency(run: Run, options: Options) -> Measured:
    measure = measure_standstill if is_standstill(run) else measure_consistency
    measurement = measure(run, options.expect)
    return Measured(run, measurement, error_table(run, measurement, options.by))


def _shared_columns(run: Run, by: Sequence[str]) -> list[str]:
    return [name for name in by if run.labels is None or run.labels.column(name) is None]
