"""Evaluate a run on whatever the user has: labels, a robot log, or only a rigid carrier."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from posegauge import progress
from posegauge.evaluate.budget.account import draw_up
from posegauge.evaluate.budget.checking import corrected
from posegauge.evaluate.budget.joints import find_joints
from posegauge.evaluate.images.findings import NOTHING_PLACED
from posegauge.evaluate.images.reference import require_rig
from posegauge.evaluate.inputs.preparation import parts_by_name, prepare
from posegauge.evaluate.measuring import Measured, Measurements, measure, measure_with_images
from posegauge.evaluate.options import Options
from posegauge.evaluate.reference.fixture import ON_FIXTURE, with_fixture
from posegauge.evaluate.reference.likeness import UNMARKED, find_unmarked_labels
from posegauge.evaluate.remarks import find_in_consistency, find_in_table
from posegauge.evaluate.run import Run
from posegauge.evaluate.statistics.slices import require_columns
from posegauge.evaluate.summary import Judged, summary_of
from posegauge.evaluate.verdict.acceptance import acceptance_of, name_deciding_limits
from posegauge.evaluate.verdict.axis_errors import require_fit
from posegauge.evaluate.verdict.conditions import Effect, limits_of
from posegauge.evaluate.verdict.decision import Standard, decide
from posegauge.kinematics.mechanism import Mechanism
from posegauge.model.cell_correction import CellCorrection
from posegauge.model.finding import Finding
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog
from posegauge.model.result import Basis, Outcome, Result
from posegauge.model.summaries import EvaluationSummary
from posegauge.model.survey import Reference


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
    if callable(reference):
        require_rig(run, options, is_hand_eye_given=hand_eye is not None)
        measured = measure_with_images(run, parts, reference, options, findings)
    else:
        if reference is not None:
            run = with_fixture(run, reference, parts)
            findings.append(ON_FIXTURE)
        measured = measure(run, options, findings)

    progress.stage("Summarising")
    findings += _remarks(run, measured)
    if reference is None:
        findings += _on_unmarked_labels(measured.main, findings)
    by_motion = measured.by_motion.measurement if measured.by_motion else None
    account = draw_up(run, by_motion, findings, arm, truth=measured.by_labels, is_corrected=correction is not None)
    judged = _judge(measured, account.findings, options)
    summary = summary_of(run, measured, judged, account.budget, options)
    return Result(summary, measured.main.errors, account.correction)


def _remarks(run: Run, measured: Measurements) -> list[Finding]:
    findings = find_in_table(measured.main.run, measured.main.errors)
    if measured.by_motion is None:
        return findings
    found = find_in_consistency(run, measured.by_motion.measurement)
    if measured.by_motion is not measured.main:
        # The verdict rests on labels, which a flaw of the motion does not touch unless they were made from it.
        found = [each if each.kind == UNMARKED else replace(each, blocks_pass=False) for each in found]
    return findings + found


def _on_unmarked_labels(main: Measured, findings: list[Finding]) -> list[Finding]:
    if main.measurement.basis != Basis.LABELS or any(each.kind == UNMARKED for each in findings):
        return []
    return find_unmarked_labels(main.run, main.measurement, np.arange(len(main.run.labelled)))


def _judge(measured: Measurements, findings: list[Finding], options: Options) -> Judged:
    main, requirement = measured.main, options.requirement
    standard = Standard(requirement, options.fixed_sample)
    if measured.beside is not None and measured.by_motion is main:
        findings = findings + _labels_disagree(measured.beside, standard)
    limits = limits_of(main.run, main.measurement, main.errors, findings, options)
    if NOTHING_PLACED in findings:
        # That limit advises the images, which were given and have said what to check.
        limits = [each for each in limits if each.effect != Effect.HIDES_BIAS]
    verdicts = decide(main.errors, standard, limits)
    acceptance = acceptance_of(main.run.parts, main.errors, requirement, is_lower_bound=main.measurement.is_lower_bound)
    if requirement.spec is not None:
        name_deciding_limits(verdicts.overall, verdicts.parts, acceptance)
    return Judged(verdicts, limits, acceptance, findings)


def _labels_disagree(with_labels: Measured, standard: Standard) -> list[Finding]:
    verdict = decide(with_labels.errors, standard).overall
    text = f"If the labels are exact, the labelled frames alone fail the requirement. {verdict['reasons'][0]}"
    return [Finding("labels_fail", text, blocks_pass=True)] if verdict["outcome"] == Outcome.FAIL else []
