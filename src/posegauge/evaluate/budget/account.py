"""Draw up a run's budget, with its findings and its correction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from posegauge import progress
from posegauge.evaluate.budget.advice import KINDS, action, cause, on_look_alikes, on_unknown_arm
from posegauge.evaluate.budget.checking import has_no_camera
from posegauge.evaluate.budget.design import FEWEST_TRIALS, design_of
from posegauge.evaluate.budget.joints import ADD_JOINTS, Joints
from posegauge.evaluate.budget.lasting import Lasting, lasting_error
from posegauge.evaluate.budget.shares import Shares
from posegauge.evaluate.budget.slips import is_explained
from posegauge.evaluate.measuring import Measured
from posegauge.evaluate.reference.correction import clear_terms
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.model.budget import ErrorBudget, Forecast, Remedy, Source, SourceShare
from posegauge.model.cell_correction import CellCorrection
from posegauge.model.finding import Finding


@dataclass(frozen=True, eq=False)
class Account:
    """`findings` are those that were given, with the budget's causes in place of the earlier guesses at them."""

    budget: ErrorBudget | None
    findings: list[Finding]
    correction: CellCorrection | None = None


def draw_up(
    run: Run,
    measured: Measurement | None,
    findings: Sequence[Finding],
    arm: Joints | str,
    *,
    truth: Measured | None,
    is_corrected: bool,
) -> Account:
    """`measured` is the run's Robot Consistency, and `findings` include its slips and drifts.

    `arm` is what `find_joints` gave, and `truth` the measurement against labels or images, if there is one.
    A run that `is_corrected` gets no second correction, which would hold only on top of the first.
    """
    if run.robot is None:
        return Account(None, list(findings))
    progress.stage("Fitting the error budget")
    joints, why_no_joints = (None, arm) if isinstance(arm, str) else (arm, "")
    shares = None if measured is None else _shares(run, measured, joints, findings)
    if measured is None or shares is None:
        return Account(
            _blank([f"A budget needs correct poses at {FEWEST_TRIALS} different robot poses."]), list(findings)
        )

    lasting = None if truth is None else lasting_error(shares, measured, truth)
    budget, doubts = _figures(shares, lasting), []
    for source, removes in shares.removes_mm.items():
        others, may_be_robot = shares.look_alikes(source), shares.may_be_robot(source)
        doubts += [on_look_alikes(source, other) for other in others]
        if may_be_robot:
            doubts.append(on_unknown_arm(shares))
        budget[source.value] = SourceShare(
            removes_mm=removes,
            is_named=True,
            is_upper_bound=source == Source.ROBOT and shares.is_robot_bounded,
            looks_like=[other.value for other in Source if other in others or (other == Source.ROBOT and may_be_robot)],
        )
    remarks = [Finding("causes_alike", doubt) for doubt in dict.fromkeys(doubts)]
    if why_no_joints:
        remarks.append(Finding("joints_unused", why_no_joints))
    if joints is None and not remarks:
        budget["notes"].append(f"{ADD_JOINTS}, to tell the robot's error from the camera's.")

    if lasting and (partial := lasting.finding):
        budget["notes"].insert(0, partial.text)
        remarks.append(partial)

    kept = [each for each in findings if each.kind not in (KINDS[Source.HAND_EYE], KINDS[Source.SCALE])]
    if measured.tracks:
        kept = [each for each in kept if each.kind != "slip" or not is_explained(shares, measured.tracks, each)]
    # A drift that was found by itself comes with the frame at which it happened.
    kept += [cause(shares, each) for each in shares.removes_mm if all(KINDS[each] != other.kind for other in kept)]
    kept += remarks
    fixable = [source for source in shares.removes_mm if source != Source.ROBOT or joints]
    if not fixable or is_corrected or has_no_camera(run):
        return Account(budget, kept)
    budget["corrected"] = _forecast(shares, set(shares.removes_mm) - set(fixable), lasting)
    return Account(budget, kept, _correction(shares))


def _shares(run: Run, measured: Measurement, joints: Joints | None, findings: Sequence[Finding]) -> Shares | None:
    """Where the evaluation has found nothing, a few of the poses may be enough to show that there is only noise."""
    tracks, terms = measured.tracks, clear_terms(measured.details.get("correction"))
    if tracks is None or tracks.fit is None:
        return None
    is_quiet = not terms and all(each.kind not in ("drift", "slip") for each in findings)
    if is_quiet and (glance := design_of(run, tracks, joints, findings, is_glance=True)):
        shares = Shares.of(run, glance, joints, is_frame_off=False)
        if shares.is_only_noise:
            return shares
    design = design_of(run, tracks, joints, findings)
    if design is None:
        return None
    return Shares.of(run, design, joints, is_frame_off=any(not name.endswith("percent") for name in terms))


def _blank(notes: list[str]) -> ErrorBudget:
    def nothing() -> SourceShare:
        return SourceShare(removes_mm=0.0, is_named=False, is_upper_bound=False, looks_like=[])

    return ErrorBudget(
        hand_eye=nothing(),
        scale=nothing(),
        warp=nothing(),
        robot=nothing(),
        drift=nothing(),
        remaining_mm=None,
        remaining_add_mm=None,
        refitted_mm=None,
        refitted_add_mm=None,
        shared_mm=None,
        part_bias_mm=None,
        remedies=[],
        corrected=None,
        notes=notes,
    )


def _figures(shares: Shares, lasting: Lasting | None) -> ErrorBudget:
    budget, sizes, ranked = _blank([]), shares.sizes, list(shares.removes_mm)
    refitted = shares.plain.held_out
    budget["remaining_mm"], budget["remaining_add_mm"] = (
        sizes.mean_mvd(shares.remainder),
        sizes.mean_add(shares.remainder),
    )
    budget["refitted_mm"], budget["refitted_add_mm"] = sizes.mean_mvd(refitted), sizes.mean_add(refitted)
    budget["shared_mm"] = shares.shared_mm if shares.design.has_shared_frames else None
    budget["part_bias_mm"] = None if lasting is None else lasting.bias_mm
    budget["remedies"] = [
        Remedy(source=source.value, action=action(shares, source), **_forecast(shares, ranked[place + 1 :], lasting))
        for place, source in enumerate(ranked)
    ]
    return budget


def _forecast(shares: Shares, unfixed: Collection[Source], lasting: Lasting | None) -> Forecast:
    """Unless the hand-eye transform is still to be fixed, it takes up what it can of the other errors."""
    steps = shares.effect(sorted(unfixed))
    if Source.HAND_EYE not in unfixed:
        steps -= shares.design.frame_steps @ shares.constant_part(steps)
    if lasting is None:
        return shares.sizes.forecast(shares.remainder + steps, shares.fit.doubt_mm)
    return shares.sizes.forecast(shares.remainder + steps + lasting.steps, shares.fit.doubt_mm, lasting.kept)


def _correction(shares: Shares) -> CellCorrection:
    """For the cell as it was at the end of the run, when it was warm."""
    run, design, joints, shares = shares.run, shares.design, shares.joints, shares.at_the_end()
    sources = [Source.SCALE, Source.WARP, *([Source.ROBOT] if joints else [])]
    names = {name for source in sources for name in design.terms[source]}
    # Without joints the robot's error stays, and the camera's frame takes up what it can of it.
    unfixed = [] if joints else sorted(shares.fit.sources & {Source.ROBOT})
    correction = CellCorrection(
        run.camera_on_robot,
        shares.mount_from_camera(shares.best_step),
        shares.mount_from_camera(shares.fit.frame_step + shares.constant_part(shares.effect(unfixed))),
        {name: values for name, values in shares.fit.coefficients.items() if name in names},
        design.volume_mm,
        {part.name: anchor for part, anchor in zip(run.parts, design.anchors, strict=True)},
        run.sightings.poses[design.estimates, :3, 3],
        offset_mm=(design.errors - shares.effect([Source.SCALE, Source.WARP]))[:, :3].mean(axis=0),
    )
    if joints is None or Source.ROBOT not in shares.fit.sources:
        return correction
    angles = joints.angles[design.references.frame]
    return replace(correction, arm=joints.arm, joint_ranges=np.array([angles.min(axis=0), angles.max(axis=0)]))
