"""Evaluate a run on whatever the user has: labels, a robot log, or only a rigid carrier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.budget.account import draw_up
from posegauge.evaluate.budget.checking import corrected
from posegauge.evaluate.budget.joints import find_joints
from posegauge.evaluate.compare.moves import describe_references
from posegauge.evaluate.images.findings import NOTHING_PLACED
from posegauge.evaluate.images.judging import against_images
from posegauge.evaluate.images.reference import require_rig, survey_run
from posegauge.evaluate.inputs.preparation import parts_by_name, prepare
from posegauge.evaluate.inputs.readings import provenances
from posegauge.evaluate.options import Options, Requirement
from posegauge.evaluate.origin import origin_of
from posegauge.evaluate.reference.anchoring import anchor
from posegauge.evaluate.reference.carrier import FEWEST_PARTS, measure_on_carrier, most_parts_at_once
from posegauge.evaluate.reference.fixture import ON_FIXTURE, with_fixture
from posegauge.evaluate.reference.likeness import UNMARKED, find_unmarked_labels
from posegauge.evaluate.reference.measurement import Measurement, measure_against_labels
from posegauge.evaluate.reference.robot import measure_with_robot
from posegauge.evaluate.reference.standstill import is_standstill, measure_standstill
from posegauge.evaluate.remarks import find_in_consistency, find_in_table
from posegauge.evaluate.run import Run
from posegauge.evaluate.statistics.figures import axis_errors, recall_curve, summarise, summarise_by
from posegauge.evaluate.statistics.slices import require_columns
from posegauge.evaluate.verdict.acceptance import acceptance_of, name_deciding_limits
from posegauge.evaluate.verdict.axis_errors import require_fit
from posegauge.evaluate.verdict.blind_spots import blind_spots
from posegauge.evaluate.verdict.conditions import Effect, limits_of
from posegauge.evaluate.verdict.decision import Standard, decide
from posegauge.evaluate.verdict.table import error_table
from posegauge.kinematics.mechanism import Mechanism
from posegauge.model.cell_correction import CellCorrection
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog
from posegauge.model.result import Basis, Outcome, Result
from posegauge.model.summaries import EvaluationSummary, FitDetails, RunFigures, heading
from posegauge.model.survey import Reference
from posegauge.wording import counted


@dataclass(frozen=True, eq=False)
class _Measured:
    run: Run
    measurement: Measurement
    errors: pl.DataFrame


def evaluate_poses(
    estimates: Estimates,
    parts: Iterable[Part] | Mapping[str, Part],
    *,
    robot: RobotLog | None = None,
    hand_eye: HandEye | ArrayLike | None = None,
    labels: Labels | None = None,
    options: Options | None = None,
    reference: Reference | None = None,
    notes: Iterable[Finding] = (),
    correction: CellCorrection | None = None,
    urdf: Mechanism | None = None,
) -> Result[EvaluationSummary]:
    """Measure the estimates' error and decide whether they meet the requirement.

    `parts` give the meshes, in millimetres. `robot`, `labels` or a rigid carrier give the reference.
    In place of labels, `reference` is an `ImageSurveyor`, a `Fixture` or `TouchedPoints`.
    `hand_eye` is `base_from_camera`, or `gripper_from_camera` for a camera on the robot. `notes` join the
    findings. A `correction` from an earlier run is applied first. `urdf`, from `read_urdf`, is the nominal arm.
    Raises InputError for input that cannot be used, or that fits another reading far better.
    """
    options, parts = options or Options(), parts_by_name(parts)
    run, findings = prepare(estimates, parts, robot, hand_eye, labels, options)
    require_fit(run, options)
    require_columns(run, options.by)
    findings += notes
    arm = find_joints(run, urdf)
    if correction is not None:
        run, on_correction = corrected(run, correction)
        findings += on_correction
    if reference is not None and not callable(reference):
        run, findings = with_fixture(run, reference, parts), [*findings, ON_FIXTURE]
    if callable(reference):
        require_rig(run, options, is_hand_eye_given=hand_eye is not None)
    main, beside = _measure(run, options, findings)
    images = None
    if callable(reference):
        surveyed = survey_run(run, main.measurement, parts, options.expect, reference)
        images = None if surveyed is None else against_images(surveyed, options)
        findings += images.findings if images else [NOTHING_PLACED]
        if images is not None:
            require_fit(images.run, options)
            main, beside = _Measured(images.run, images.measurement, images.errors), main
    if beside is not None and _outweighs_derived_labels(beside, main, options):
        main, beside = beside, main
    consistency = main if main.measurement.basis != Basis.LABELS else beside

    progress.stage("Summarising")
    requirement, errors = options.requirement, main.errors
    findings += find_in_table(main.run, errors)
    if consistency is not None:
        found = find_in_consistency(run, consistency.measurement)
        findings += [
            each if consistency is main or each.kind == UNMARKED else replace(each, blocks_pass=False) for each in found
        ]
    if reference is None and main.measurement.basis == Basis.LABELS and all(each.kind != UNMARKED for each in findings):
        findings += find_unmarked_labels(main.run, main.measurement, np.arange(len(main.run.labelled)))
    by_motion = consistency.measurement if consistency else None
    account = draw_up(run, by_motion, findings, arm, is_corrected=correction is not None)
    findings = account.findings
    standard = Standard(requirement, options.fixed_sample)
    if beside is not None and consistency is main:
        findings += _labels_disagree(beside, standard)
    limits = limits_of(main.run, main.measurement, errors, findings, options)
    if NOTHING_PLACED in findings:
        # That limit advises the images, which were given and have said what to check.
        limits = [each for each in limits if each.effect != Effect.HIDES_BIAS]
    verdicts = decide(errors, standard, limits)
    acceptance = acceptance_of(main.run.parts, errors, requirement, is_lower_bound=main.measurement.is_lower_bound)
    if requirement.spec is not None:
        name_deciding_limits(verdicts.overall, verdicts.parts, acceptance)
    figures = _figures(main, requirement)
    second_figures = None if beside is None else _figures(beside, requirement)
    if consistency is beside and second_figures is not None:
        _borrow_consistency(figures, second_figures)
    unfitted = FitDetails(correction=None, net_shift_mm=None, revealed=None, fitted_hand_eye=None)
    summary: EvaluationSummary = {
        **heading("evaluate", options.as_data()),
        "read_as": {sheet: provenance.describe() for sheet, provenance in provenances(run).items()},
        "verdict": {
            **verdicts.overall,
            "limits": [{"effect": effect, "text": text, "parts": names} for effect, text, names in limits],
            "blind_spots": blind_spots(run, main.measurement),
        },
        "basis": figures["basis"],
        "is_lower_bound": figures["is_lower_bound"],
        "frames": figures["frames"],
        "overall": figures["overall"],
        "parts": {
            part.name: {
                **figures["parts"][part.name],
                **part.describe(),
                **acceptance[part.name],
                "verdict": verdicts.of(part.name),
            }
            for part in main.run.parts
        },
        "slices": {name: summarise_by(errors, f"by_{name}", requirement) for name in options.by},
        "recall_curve": recall_curve(errors, requirement),
        "axes": axis_errors(errors),
        **(unfitted | consistency.measurement.details if consistency else unfitted),
        "given_hand_eye": None if run.hand_eye is None else run.hand_eye.mount_from_camera.tolist(),
        "references": describe_references(run, (consistency or main).measurement),
        "budget": account.budget,
        "beside": second_figures,
        "findings": [finding.as_data() for finding in findings],
    }
    if images is not None:
        images.complete(summary)
    return Result(summary, errors, account.correction)


def measure_consistency(run: Run, expect: Mapping[str, int]) -> Measurement:
    measured = measure_on_carrier(run, expect) if run.robot is None else measure_with_robot(run, expect)
    return anchor(run, measured)


def _measure(run: Run, options: Options, findings: list[Finding]) -> tuple[_Measured, _Measured | None]:
    """The measurement that the result rests on, and a second one to show beside it."""
    if run.labels is None:
        return _measure_consistency(run, options), None
    labelled = np.unique(run.labelled.frame)
    has_consistency = run.robot is not None or most_parts_at_once(run) >= FEWEST_PARTS
    some = run.in_frames(labelled) if len(labelled) < len(run.frames) else run
    by = options.by if some is run or not has_consistency else ()
    against_labels = measure_against_labels(some)
    with_labels = _Measured(some, against_labels, error_table(some, against_labels, by))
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


def _outweighs_derived_labels(consistency: _Measured, with_labels: _Measured, options: Options) -> bool:
    """Derived labels carry the doubt and the gaps of their run, which must not shelter a cell that the robot fails."""
    labels = with_labels.run.labels
    if with_labels.measurement.basis != Basis.LABELS or labels is None or not origin_of(labels).is_derived:
        return False
    if _shared_columns(with_labels.run, options.by) != list(options.by):
        return False
    standard = Standard(options.requirement, options.fixed_sample)
    fails = [decide(each.errors, standard).overall["outcome"] == Outcome.FAIL for each in (consistency, with_labels)]
    return fails == [True, False]


def _measure_consistency(run: Run, options: Options) -> _Measured:
    measure = measure_standstill if is_standstill(run) else measure_consistency
    measurement = measure(run, options.expect)
    return _Measured(run, measurement, error_table(run, measurement, options.by))


def _shared_columns(run: Run, by: Sequence[str]) -> list[str]:
    return [name for name in by if run.labels is None or run.labels.column(name) is None]


def _figures(measured: _Measured, requirement: Requirement) -> RunFigures:
    errors, run = measured.errors, measured.run
    parts = summarise_by(errors, "part", requirement)
    return RunFigures(
        basis=measured.measurement.basis,
        is_lower_bound=measured.measurement.is_lower_bound,
        frames=len(run.frames),
        overall=summarise(errors, requirement),
        parts={part.name: parts.get(part.name) or summarise(errors.clear(), requirement) for part in run.parts},
    )


def _borrow_consistency(figures: RunFigures, beside: RunFigures) -> None:
    """Labels have no scatter and no paper's figure of their own."""
    parts = [(figures["parts"][name], other) for name, other in beside["parts"].items()]
    for own, other in [(figures["overall"], beside["overall"]), *parts]:
        own.update({"paper_mvd_mm": other["paper_mvd_mm"], "scatter_mm": other["scatter_mm"]})


def _labels_disagree(with_labels: _Measured, standard: Standard) -> list[Finding]:
    verdict = decide(with_labels.errors, standard).overall
    text = f"If the labels are exact, the labelled frames alone fail the requirement. {verdict['reasons'][0]}"
    return [Finding("labels_fail", text, blocks_pass=True)] if verdict["outcome"] == Outcome.FAIL else []
