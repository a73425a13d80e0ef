"""Price and cycle time against accuracy, and the cheapest rig that meets the requirement."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from posegauge.evaluate.verdict.decision import decide
from posegauge.model.result import Outcome
from posegauge.study.analysis.figures import standard_of
from posegauge.study.analysis.judging import Judged
from posegauge.study.plan import Cell, Plan
from posegauge.wording import counted, percent

_UNREFUTED = ("pass", "consistent", "undecided", "not run")


def weigh_rigs(plan: Plan, judged: Mapping[Cell, Judged], cells: Mapping[Cell, dict[str, Any]]) -> list[dict[str, Any]]:
    """A rig is a cell but for its lighting, and must hold under every lighting. The cheapest comes first.

    The more rigs are tried, the likelier one passes by luck. So each gets only its share of the 5 % of doubt.
    Its lightings share the doubt of a fail likewise.
    """
    groups: dict[Cell, list[Cell]] = {}
    for cell in plan.cells:
        groups.setdefault(cell._replace(lighting=""), []).append(cell)
    standard, limit, rigs = standard_of(plan), plan.settings.requirement.cycle_seconds, []
    for rig, own in groups.items():
        entry: dict[str, Any] = {name: value for name, value in rig._asdict().items() if name != "lighting"}
        entry |= {"price": plan.price_of(rig.cameras), "outcome": "not run", "obstacles": []}
        entry |= dict.fromkeys(
            ("cycle_seconds", "share", "lower_bound", "upper_bound", "worst_lighting", "frames_needed")
        )
        if all(cell in judged for cell in own):
            shared = replace(
                standard, pass_doubt=standard.pass_doubt / len(groups), fail_doubt=standard.fail_doubt / len(own)
            )
            verdicts = [decide(judged[cell].errors, shared, judged[cell].limits).overall for cell in own]
            seconds = [cells[cell]["cycle_seconds"] for cell in own]
            worst = min(range(len(own)), key=lambda index: verdicts[index]["share"] or 0)
            entry |= {
                "cycle_seconds": None if None in seconds else max(seconds),
                "share": verdicts[worst]["share"],
                "lower_bound": min(verdict["lower_bound"] for verdict in verdicts),
                "upper_bound": min(verdict["upper_bound"] for verdict in verdicts),
                "worst_lighting": own[worst].lighting,
                "obstacles": list(dict.fromkeys(text for verdict in verdicts for text in verdict["obstacles"])),
            }
            entry["outcome"] = _outcome(entry["cycle_seconds"], [verdict["outcome"] for verdict in verdicts], limit)
            if entry["outcome"] == Outcome.UNDECIDED:
                needed = [verdict["frames_needed"] for verdict in verdicts]
                entry["frames_needed"] = None if None in needed else max(filter(None, needed), default=None)
        rigs.append(entry)
    return sorted(
        rigs, key=lambda each: [float("inf") if each[key] is None else each[key] for key in ("price", "cycle_seconds")]
    )


def choose(plan: Plan, rigs: list[dict[str, Any]]) -> dict[str, Any]:
    wanted, limit = plan.requirement, plan.settings.requirement.cycle_seconds
    claim = f"{wanted.tolerance_mm:g} mm at {percent(wanted.recall)}" + (f" within {limit:g} s" if limit else "")
    by_outcome = {name: [rig for rig in rigs if rig["outcome"] == name] for name in _UNREFUTED}
    passing, consistent, open_, lost = by_outcome.values()
    notes = [f"{counted(len(lost), 'rig')} could not be run, and may or may not meet it."] if lost else []
    if passing:
        rig, outcome = passing[0], "pass"
        is_priced = all(each["price"] is not None for each in passing)
        headline = f"{'The cheapest' if is_priced else 'A'} rig that is proven to meet {claim}: {describe(rig)}."
        notes += [] if is_priced else ["Give every camera a price, under [prices], to find the cheapest."]
        if cheaper := [
            each
            for each in consistent + open_
            if is_priced and each["price"] is not None and each["price"] < rig["price"]
        ]:
            notes.append(f"Not ruled out, and cheaper: {describe(cheaper[0])}.")
    elif consistent:
        rig, outcome = None, "consistent"
        headline = f"No rig is proven to meet {claim}, but one is consistent with it: {describe(consistent[0])}."
        notes.append(
            "A bias fixed in the part would not show. Use labels as the reference, or set requirement.grasp to "
            '"taught" if grasps are taught through the vision system.'
        )
    elif open_ or lost:
        rig, outcome, headline = None, "undecided", f"No rig is proven to meet {claim}."
        if open_:
            first, which = open_[0], "One" if open_[0]["price"] is None else "The cheapest"
            needs = (
                first["frames_needed"] and f" It needs {counted(first['frames_needed'], 'more frame')} with no failure."
            )
            notes.insert(0, f"{which} that is not ruled out: {describe(first)}.{needs or ''}")
            notes[1:1] = first["obstacles"]
    else:
        rig, outcome, headline = None, "fail", f"No rig meets {claim}."
    if not passing and (run := [each for each in rigs if each["share"]]):
        best = max(run, key=lambda each: each["share"])
        notes.append(
            f"The most poses within tolerance, {percent(best['share'])} in its worst light, came from {describe(best)}."
        )
    return {"outcome": outcome, "rig": rig, "headline": headline, "notes": notes}


def describe(rig: Mapping[str, Any]) -> str:
    return f"{rig['cameras']} with {rig['estimator']} ({rig['fusion']} fusion, refinement: {rig['refinement']})"


def _outcome(cycle_seconds: float | None, verdicts: list[str], limit: float | None) -> str:
    worst = next(outcome.value for outcome in Outcome if outcome in verdicts)
    if worst == Outcome.FAIL or not limit:
        return worst
    if cycle_seconds is None:
        return Outcome.UNDECIDED.value
    return "too slow" if cycle_seconds > limit else worst
