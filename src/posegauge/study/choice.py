"""Price and cycle time against accuracy, and the cheapest rig that meets the requirement."""

from collections.abc import Mapping
from typing import Any

from posegauge.evaluate import bounds
from posegauge.evaluate.statistics import Rows
from posegauge.study.judging import Judged
from posegauge.study.plan import Cell, Plan
from posegauge.wording import counted, percent


def weigh_rigs(plan: Plan, judged: Mapping[Cell, Judged], cells: Mapping[Cell, dict[str, Any]]) -> list[dict[str, Any]]:
    """A rig is a cell but for its lighting, and must hold under every lighting. The cheapest comes first.

    The more rigs are tried, the likelier one passes by luck. So each gets only its share of the 5 % of doubt.
    """
    groups: dict[Cell, list[Cell]] = {}
    for cell in plan.cells:
        groups.setdefault(cell._replace(lighting=""), []).append(cell)
    confidence, limit, rigs = 1 - (1 - bounds.CONFIDENCE) / len(groups), plan.settings.requirement.cycle_seconds, []
    for rig, own in groups.items():
        entry: dict[str, Any] = {name: value for name, value in rig._asdict().items() if name != "lighting"}
        entry |= {"price": plan.price_of(rig.cameras), "outcome": "not run"}
        entry |= dict.fromkeys(
            ("cycle_seconds", "share", "lower_bound", "upper_bound", "worst_lighting", "frames_needed")
        )
        if all(cell in judged for cell in own):
            verdicts, seconds = [cells[cell]["verdict"] for cell in own], [cells[cell]["cycle_seconds"] for cell in own]
            worst = min(range(len(own)), key=lambda index: verdicts[index]["share"] or 0)
            tallies = [_tally(judged[cell], plan.requirement.tolerance_mm) for cell in own]
            entry |= {
                "cycle_seconds": None if None in seconds else max(seconds),
                "share": verdicts[worst]["share"],
                "lower_bound": min(bounds.lower_bound(each, confidence) for each in tallies),
                "upper_bound": min(verdict["upper_bound"] for verdict in verdicts),
                "worst_lighting": own[worst].lighting,
            }
            entry["outcome"] = _outcome(
                entry, [verdict["outcome"] for verdict in verdicts], plan.requirement.recall, limit
            )
            if entry["outcome"] == "undecided":
                needed = [bounds.perfect_trials_needed(each, plan.requirement.recall, confidence) for each in tallies]
                entry["frames_needed"] = None if None in needed else max(filter(None, needed), default=None)
        rigs.append(entry)
    return sorted(
        rigs, key=lambda each: [float("inf") if each[key] is None else each[key] for key in ("price", "cycle_seconds")]
    )


def choose(plan: Plan, rigs: list[dict[str, Any]]) -> dict[str, Any]:
    wanted, limit = plan.requirement, plan.settings.requirement.cycle_seconds
    claim = f"{wanted.tolerance_mm:g} mm at {percent(wanted.recall)}" + (f" within {limit:g} s" if limit else "")
    by_outcome = {name: [rig for rig in rigs if rig["outcome"] == name] for name in ("pass", "undecided", "not run")}
    passing, open_, lost = by_outcome.values()
    notes = [f"{counted(len(lost), 'rig')} could not be run, and may or may not meet it."] if lost else []
    if passing:
        rig, outcome = passing[0], "pass"
        is_priced = all(each["price"] is not None for each in passing)
        headline = f"{'The cheapest' if is_priced else 'A'} rig that is proven to meet {claim}: {describe(rig)}."
        notes += [] if is_priced else ["Give every camera a price, under [prices], to find the cheapest."]
        if cheaper := [
            each for each in open_ if is_priced and each["price"] is not None and each["price"] < rig["price"]
        ]:
            notes.append(f"Not ruled out, and cheaper: {describe(cheaper[0])}.")
    elif open_ or lost:
        rig, outcome, headline = None, "undecided", f"No rig is proven to meet {claim}."
        if open_:
            first, which = open_[0], "One" if open_[0]["price"] is None else "The cheapest"
            needs = (
                first["frames_needed"] and f" It needs {counted(first['frames_needed'], 'more frame')} with no failure."
            )
            notes.insert(0, f"{which} that is not ruled out: {describe(first)}.{needs or ''}")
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


def _tally(judged: Judged, tolerance_mm: float) -> bounds.Tally:
    rows = Rows(judged.errors)
    return rows.tally(rows.is_within(tolerance_mm), rows.is_expected)


def _outcome(rig: dict[str, Any], verdicts: list[str], recall: float, limit: float | None) -> str:
    if "fail" in verdicts:
        return "fail"
    if limit and (rig["cycle_seconds"] or 0) > limit:
        return "too slow"
    is_proven = set(verdicts) == {"pass"} and rig["lower_bound"] >= recall
    return "pass" if is_proven and not (limit and rig["cycle_seconds"] is None) else "undecided"
