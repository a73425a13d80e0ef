"""Price and cycle time against accuracy, and the cheapest rig that meets the requirement."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from posegauge import wording
from posegauge.evaluate.verdict.decision import decide, largest
from posegauge.model.result import Outcome
from posegauge.model.study import GridCell, RigChoice, RigFigures, Unusable
from posegauge.study.analysis.figures import standard_of
from posegauge.study.analysis.judging import Judged
from posegauge.study.plan import StudyPlan
from posegauge.wording import counted, percent

_UNREFUTED = (Outcome.PASS, Outcome.CONSISTENT, Outcome.UNDECIDED, Unusable.NOT_RUN)


def weigh_rigs(
    plan: StudyPlan, judged: Mapping[GridCell, Judged], seconds: Mapping[GridCell, float | None]
) -> list[RigFigures]:
    """A rig must hold under every lighting. The cheapest comes first. `seconds` are the cells' cycle times.

    The more rigs are tried, the likelier one passes by luck. So each gets only its share of the 5 % of doubt.
    Its lightings share the doubt of a fail likewise.
    """
    groups: dict[GridCell, list[GridCell]] = {}
    for cell in plan.cells:
        groups.setdefault(cell._replace(lighting=""), []).append(cell)
    whole, limit, rigs = standard_of(plan), plan.settings.requirement.cycle_seconds, []
    for own in groups.values():
        rigs.append(rig := _not_run(own[0], plan.price_of(own[0].cameras)))
        if not all(cell in judged for cell in own):
            continue
        shared = replace(whole, pass_doubt=whole.pass_doubt / len(groups), fail_doubt=whole.fail_doubt / len(own))
        verdicts = [decide(judged[cell].errors, shared, judged[cell].limits).overall for cell in own]
        worst = min(range(len(own)), key=lambda index: verdicts[index]["share"] or 0)
        rig["cycle_seconds"] = largest([seconds[cell] for cell in own])
        rig["share"] = verdicts[worst]["share"]
        rig["lower_bound"] = min(verdict["lower_bound"] for verdict in verdicts)
        rig["upper_bound"] = min(verdict["upper_bound"] for verdict in verdicts)
        rig["worst_lighting"] = own[worst].lighting
        rig["obstacles"] = list(dict.fromkeys(text for verdict in verdicts for text in verdict["obstacles"]))
        rig["outcome"] = _outcome(rig["cycle_seconds"], [verdict["outcome"] for verdict in verdicts], limit)
        if rig["outcome"] == Outcome.UNDECIDED:
            rig["frames_needed"] = largest([verdict["frames_needed"] for verdict in verdicts]) or None
    return sorted(rigs, key=lambda rig: (_cost(rig["price"]), _cost(rig["cycle_seconds"])))


def choose(plan: StudyPlan, rigs: list[RigFigures]) -> RigChoice:
    wanted, limit = plan.requirement, plan.settings.requirement.cycle_seconds
    claim = wording.claim(wanted.mvd_mm, wanted.recall) + (f" within {limit:g} s" if limit else "")
    passing, consistent, open_, lost = ([rig for rig in rigs if rig["outcome"] == each] for each in _UNREFUTED)
    notes = [f"{counted(len(lost), 'rig')} could not be run, and may or may not meet it."] if lost else []
    if passing:
        is_priced = all(rig["price"] is not None for rig in passing)
        headline = f"{'The cheapest' if is_priced else 'A'} rig that is proven to meet {claim}: {describe(passing[0])}."
        if not is_priced:
            notes.append("Give every camera a price, under [prices], to find the cheapest.")
        elif cheaper := [rig for rig in consistent + open_ if _cost(rig["price"]) < _cost(passing[0]["price"])]:
            notes.append(f"Not ruled out, and cheaper: {describe(cheaper[0])}.")
        return RigChoice(outcome=Outcome.PASS, rig=passing[0], headline=headline, notes=notes)
    if consistent:
        outcome = Outcome.CONSISTENT
        headline = f"No rig is proven to meet {claim}, but one is consistent with it: {describe(consistent[0])}."
        notes.append(
            "A bias fixed in the part would not show. Use labels as the reference, or set requirement.grasp to "
            '"taught" if grasps are taught through the vision system.'
        )
    elif open_ or lost:
        outcome, headline = Outcome.UNDECIDED, f"No rig is proven to meet {claim}."
        if open_:
            first, more = open_[0], open_[0]["frames_needed"]
            which = "One" if first["price"] is None else "The cheapest"
            needs = f" It needs {counted(more, 'more frame')} with no failure." if more else ""
            notes = [f"{which} that is not ruled out: {describe(first)}.{needs}", *first["obstacles"], *notes]
    else:
        outcome, headline = Outcome.FAIL, f"No rig meets {claim}."
    best = max(rigs, key=lambda rig: rig["share"] or 0)
    if share := best["share"]:
        notes.append(
            f"The most poses within tolerance, {percent(share)} in its worst light, came from {describe(best)}."
        )
    return RigChoice(outcome=outcome, rig=None, headline=headline, notes=notes)


def leader_of(rigs: list[RigFigures]) -> int | None:
    """The position of the rig that `choose` names, or else of the fast enough one with the most poses in tolerance."""
    for outcome in (Outcome.PASS, Outcome.CONSISTENT):
        for number, rig in enumerate(rigs):
            if rig["outcome"] == outcome:
                return number
    usable = [number for number, rig in enumerate(rigs) if isinstance(rig["outcome"], Outcome) and rig["share"]]
    return max(usable, key=lambda number: rigs[number]["share"] or 0, default=None)


def describe(rig: RigFigures) -> str:
    return f"{rig['cameras']} with {rig['estimator']} (fusion: {rig['fusion']}, refinement: {rig['refinement']})"


def _not_run(cell: GridCell, price: float | None) -> RigFigures:
    figures = dict.fromkeys(RigFigures.__annotations__) | cell._asdict()
    del figures["lighting"]
    return cast(RigFigures, figures | {"price": price, "outcome": Unusable.NOT_RUN, "obstacles": []})


def _outcome(cycle_seconds: float | None, verdicts: list[Outcome], limit: float | None) -> Outcome | Unusable:
    worst = next(outcome for outcome in Outcome if outcome in verdicts)
    if worst == Outcome.FAIL or not limit:
        return worst
    if cycle_seconds is None:
        return Outcome.UNDECIDED
    return Unusable.TOO_SLOW if cycle_seconds > limit else worst


def _cost(value: float | None) -> float:
    return math.inf if value is None else value
