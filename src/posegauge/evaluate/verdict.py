"""Pass, fail or undecided, with the reason and with what the run cannot see."""

from typing import Any

import polars as pl

from posegauge.evaluate import bounds
from posegauge.evaluate.finding import Finding
from posegauge.evaluate.measurement import Measurement
from posegauge.evaluate.options import Options, Requirement
from posegauge.evaluate.run import Run
from posegauge.evaluate.statistics import Rows
from posegauge.model.result import Status
from posegauge.wording import counted, percent, some_of


def decide(errors: pl.DataFrame, requirement: Requirement, obstacles: list[str]) -> dict[str, Any]:
    """Unjudged pairs count against a pass but not towards a fail. `obstacles` are reasons that forbid a pass."""
    rows = Rows(errors)
    is_within = rows.is_within(requirement.tolerance_mm)
    outcomes = rows.tally(is_within, rows.is_expected)
    lower = bounds.lower_bound(outcomes)
    upper = bounds.upper_bound(rows.tally(is_within | rows.has(Status.UNJUDGED), rows.is_expected))
    trials, required = int(sum(count for _, count in outcomes)), percent(requirement.recall)
    more = more_like_these = None
    if upper < requirement.recall:
        outcome, reasons = (
            "fail",
            [f"With 95 % confidence, at most {percent(upper)} are within tolerance, below the required {required}."],
        )
    elif lower >= requirement.recall and not obstacles:
        outcome, reasons = (
            "pass",
            [f"With 95 % confidence, at least {percent(lower)} are within tolerance; {required} is required."],
        )
        more = more_like_these = 0
    else:
        outcome, reasons = "undecided", list(obstacles)
        more = bounds.perfect_trials_needed(outcomes, requirement.recall)
        more_like_these = bounds.like_trials_needed(outcomes, requirement.recall)
        if lower < requirement.recall:
            reasons.append(_too_few(trials, required, more, more_like_these))
    pairs = int(rows.is_expected.sum())
    return {
        "outcome": outcome,
        "tolerance_mm": requirement.tolerance_mm,
        "required_recall": requirement.recall,
        "confidence": bounds.CONFIDENCE,
        "pairs": pairs,
        "failures": pairs - int(is_within.sum()),
        "trials": trials,
        "share": float(is_within.sum() / pairs) if pairs else None,
        "lower_bound": lower,
        "upper_bound": upper,
        "frames_needed": more,
        "frames_needed_at_this_rate": more_like_these,
        "reasons": reasons,
        "obstacles": obstacles,
    }


def obstacles_to_a_pass(measured: Measurement, findings: list[Finding], requirement: Requirement) -> list[str]:
    obstacles = [finding.text for finding in findings if finding.blocks_pass]
    if measured.basis in ("robot-fitted", "carrier"):
        lacking = "a hand-eye transform" if measured.basis == "robot-fitted" else "a robot log"
        obstacles.insert(0, f"Without {lacking} the error is only a lower bound, which can fail but never pass.")
    elif measured.basis == "robot" and not measured.is_lower_bound and "correction" in measured.details:
        margin, axis = max((measured.details["correction"][f"{axis}_mm"]["margin"], axis) for axis in "xyz")
        if margin > requirement.tolerance_mm / 3:
            obstacles.append(
                f"This motion leaves a bias along the camera's {axis} axis uncertain by {margin:.2g} mm, "
                "over a third of the tolerance. More frames, or wider rotations, narrow that."
            )
    return obstacles


def blind_spots(run: Run, measured: Measurement, options: Options) -> list[str]:
    if measured.basis == "labels":
        return [
            "The labels' own error is inside every figure, and an error that they share with the estimates is not.",
            "A part that has no label counts as a false positive when it is found, and as nothing when it is not.",
        ]
    assert measured.tracks is not None
    unanchored = len(measured.tracks.roster) - measured.details.get("anchored_instances", 0)
    spots = []
    if unanchored:
        scope = (
            ""
            if unanchored == len(measured.tracks.roster)
            else f" on the {counted(unanchored, 'instance')} without a label"
        )
        spots.append(
            f"A bias fixed in the part's frame is invisible{scope}, as is an estimator that is always flipped: "
            "0.00 mm of a 1 mm part-frame bias shows. A few independently measured poses (--truth) close this gap."
        )
    if revealed := measured.details.get("revealed"):
        shares = ", ".join(f"{share:.2f} mm along {axis}" for axis, share in revealed.items())
        fate = {
            "robot": "The rest is recovered by the fitted correction where that is significant.",
            "robot-fitted": "The fitted hand-eye transform absorbs it all, so none of it is in these figures.",
        }[measured.basis]
        spots.append(f"Of a 1 mm bias fixed in the camera's frame, this motion reveals {shares}. {fate}")
    if measured.basis == "carrier":
        spots.append(
            "Whatever moves all parts together is invisible: 0.00 mm of a 1 mm camera-frame bias shows on any axis, "
            "and no error of the robot or the hand-eye transform."
        )
    else:
        spots.append(
            "Robot error and a sagging carrier are inside the figures; they cannot be told from the estimator's."
        )
    if measured.basis == "carrier" or run.estimates.frames is None or options.clock_offset_s is not None:
        spots.append("A frame with no estimate at all leaves no trace in the input, so it is not counted as missed.")
    if uncounted := [part.name for part in run.parts if part.name not in options.expect]:
        spots.append(
            f"No expected counts were given for {some_of(uncounted)} (--expect PART=COUNT). An instance that is "
            "never detected is invisible, and one that is seen once looks like a false positive."
        )
    return spots


def _too_few(trials: int, required: str, more: int | None, more_like_these: int | None) -> str:
    text = f"{counted(trials, 'independent frame')} can neither prove nor rule out {required}."
    if more is not None:
        text += f" A pass needs {more:,} more with no failure"
        if more_like_these is None:
            text += "; at the failure rate seen so far, no number would be enough"
        elif more_like_these != more:
            text += f", or {more_like_these:,} more at the failure rate seen so far"
        text += "."
    return text
