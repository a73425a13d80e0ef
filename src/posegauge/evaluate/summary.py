"""Assemble the summary of an evaluation. docs/results.md lists its keys."""

from dataclasses import dataclass

from posegauge.evaluate.compare.moves import describe_references
from posegauge.evaluate.inputs.readings import provenances
from posegauge.evaluate.measuring import Measured, Measurements
from posegauge.evaluate.options import Options, Requirement
from posegauge.evaluate.run import Run
from posegauge.evaluate.statistics.figures import axis_errors, recall_curve, summarise, summarise_by
from posegauge.evaluate.verdict.blind_spots import blind_spots
from posegauge.evaluate.verdict.conditions import Limit
from posegauge.evaluate.verdict.decision import Verdicts
from posegauge.model.budget import ErrorBudget
from posegauge.model.finding import Finding
from posegauge.model.summaries import Acceptance, EvaluationSummary, FitDetails, RunFigures, heading


@dataclass(frozen=True)
class Judged:
    """The verdicts, with all that they rest on."""

    verdicts: Verdicts
    limits: list[Limit]
    acceptance: dict[str, Acceptance]
    findings: list[Finding]


def summary_of(
    run: Run, measured: Measurements, judged: Judged, budget: ErrorBudget | None, options: Options
) -> EvaluationSummary:
    main, by_motion, requirement = measured.main, measured.by_motion, options.requirement
    figures = _figures(main, requirement)
    beside = None if measured.beside is None else _figures(measured.beside, requirement)
    if beside is not None and by_motion is measured.beside:
        _borrow_consistency(figures, beside)
    unfitted = FitDetails(correction=None, net_shift_mm=None, revealed=None, fitted_hand_eye=None)
    summary: EvaluationSummary = {
        **heading("evaluate", options.as_data()),
        "read_as": {sheet: provenance.describe() for sheet, provenance in provenances(run).items()},
        "verdict": {
            **judged.verdicts.overall,
            "limits": [{"effect": effect, "text": text, "parts": names} for effect, text, names in judged.limits],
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
                **judged.acceptance[part.name],
                "verdict": judged.verdicts.of(part.name),
            }
            for part in main.run.parts
        },
        "slices": {name: summarise_by(main.errors, f"by_{name}", requirement) for name in options.by},
        "recall_curve": recall_curve(main.errors, requirement),
        "axes": axis_errors(main.errors),
        **(unfitted | by_motion.measurement.details if by_motion else unfitted),
        "given_hand_eye": None if run.hand_eye is None else run.hand_eye.mount_from_camera.tolist(),
        "references": describe_references(run, (by_motion or main).measurement),
        "budget": budget,
        "beside": beside,
        "findings": [finding.as_data() for finding in judged.findings],
    }
    if measured.images is not None:
        measured.images.complete(summary)
    return summary


def _figures(measured: Measured, requirement: Requirement) -> RunFigures:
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
