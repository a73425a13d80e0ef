"""How sure a simulated study's choice is: the leading rigs run again with other values for the flaws it has assumed."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from posegauge import progress
from posegauge.evaluate.compare.differences import Question, compare_errors
from posegauge.model.outcomes import Change, Difference
from posegauge.model.result import Outcome
from posegauge.model.study import GridCell, RigFigures, Sensitivity, Sureness, Variation, VariedRig, cell_of, rig_names
from posegauge.study.analysis.choice import leader_of
from posegauge.study.analysis.figures import is_same_work, real_change
from posegauge.study.analysis.judging import Judged
from posegauge.study.plan import StudyPlan
from posegauge.wording import counted


class Factors(NamedTuple):
    """On the study's own flaws."""

    cameras: float
    depth: float


Rerun: TypeAlias = Callable[[Factors, list[GridCell], int], Mapping[GridCell, Judged]]
"""Judges these cells on so many frames each. Those that fail are left out."""

_AS_ASSUMED = Factors(1.0, 1.0)
_WORDS = {0.5: "half", 2.0: "twice"}
_MOST_RIGS = 4
# By default the check adds at most this share to a study's trials, unless that leaves under two frames.
_SHARE_OF_TRIALS, _LEAST_FRAMES = 1 / 3, 2
# Shares that agree to so many digits differ only by rounding.
_SHARE_DIGITS = 9
_MET = (Outcome.PASS, Outcome.CONSISTENT)


def most_trials(plan: StudyPlan, study_trials: int) -> int:
    """What the check can add, before its rigs are known."""
    names = list(plan.camera_sets) if len(plan.camera_sets) > 1 else [cell.cameras for cell in plan.cells]
    trials_a_frame = sum(sorted((_variations_of(plan, name) for name in names), reverse=True)[:_MOST_RIGS])
    return trials_a_frame * _frame_count(plan, study_trials, trials_a_frame)


def check_sensitivity(
    plan: StudyPlan, rigs: list[RigFigures], judged: Mapping[GridCell, Judged], study_trials: int, rerun: Rerun
) -> Sensitivity | None:
    """None if nothing was assumed, if there are too few frames, or with neither a rival nor a verdict to lose."""
    if (leader := leader_of(rigs)) is None or plan.settings.simulation is None:
        return None
    cells = {number: cell_of(rigs[number]) for number in _contenders(plan, rigs, leader)}
    count = _frame_count(plan, study_trials, sum(_variations_of(plan, cell.cameras) for cell in cells.values()))
    if not count or (len(cells) == 1 and rigs[leader]["outcome"] == Outcome.UNDECIDED):
        return None
    has_depth = any(plan.has_depth(cell.cameras) for cell in cells.values())
    all_factors = [Factors(cameras, depth) for cameras in _WORDS for depth in (_WORDS if has_depth else [1.0])]
    assumed, variations = rerun(_AS_ASSUMED, list(cells.values()), count), []
    for factors in progress.within(all_factors, "Varying the sensors, step"):
        varied = rerun(factors, list(cells.values()), count)
        found = [
            _varied_rig(plan, number, rigs[number], assumed[cell], varied[cell], count)
            for number, cell in cells.items()
            if cell in assumed and cell in varied
        ]
        variations.append(judge_variation(factors, rigs, leader, found, plan.requirement.recall, len(cells)))
    frames, ahead = len(plan.frames[cells[leader].lighting]), judged[cells[leader]]
    level = (
        number
        for number, cell in cells.items()
        if number != leader
        and real_change(_compared(plan, ahead, judged[cell])["within_tolerance"], frames) != Change.WORSE
    )
    # A rig that meets the requirement is chosen by its price, and needs no lead.
    return summed_up(rigs, leader, variations, count, None if rigs[leader]["outcome"] in _MET else next(level, None))


def judge_variation(
    factors: Factors, rigs: Sequence[RigFigures], leader: int, found: list[VariedRig], recall: float, count: int
) -> Variation:
    """The study's own rule, applied to its shares plus the changes. `count` rigs were tried."""
    name = f"{_WORDS[factors.cameras]} the cameras' flaws"
    name += f" and {_WORDS[factors.depth]} the depth's" if factors.depth != 1 else ""
    variation = Variation(
        name=name,
        cameras=factors.cameras,
        depth=factors.depth,
        rigs=found,
        winner=None,
        is_met=None,
        outcome=Sureness.OPEN,
    )
    if len(found) < count:
        return variation
    own = next(each for each in found if each["rig"] == leader)
    # In a tie the leader is not first alone, so a rival takes its place.
    winner = max(found, key=lambda each: (round(each["share"], _SHARE_DIGITS), each is not own))
    if rigs[leader]["outcome"] in _MET:
        meeting = [each for each in found if _meets(rigs[each["rig"]], each["change"], recall)]
        winner, variation["is_met"] = meeting[0] if meeting else winner, bool(meeting)
    else:
        before = rigs[winner["rig"]]
        if before["outcome"] == Outcome.FAIL and (before["share"] or 0) < recall <= winner["share"]:
            variation["is_met"] = True
    variation["winner"] = winner["rig"]
    if variation["is_met"] and rigs[leader]["outcome"] not in _MET:
        is_real = winner["outcome"] == Change.BETTER
    elif variation["is_met"] is False:
        is_real = own["outcome"] == Change.WORSE
    elif winner is own:
        return variation | {"outcome": Sureness.HOLDS}
    else:
        has_moved = own["outcome"] == Change.WORSE or winner["outcome"] == Change.BETTER
        is_real = has_moved and not _is_tie(variation, leader)
    return variation | {"outcome": Sureness.CHANGES if is_real else Sureness.OPEN}


def summed_up(
    rigs: Sequence[RigFigures], leader: int, variations: list[Variation], frames: int, level: int | None
) -> Sensitivity:
    """The least sure variation decides. `level` is a rig that the leader has not been shown to beat at all."""
    outcome = next(each for each in Sureness if any(variation["outcome"] == each for variation in variations))
    first = next(variation for variation in variations if variation["outcome"] == outcome)
    names = rig_names(rigs)
    name, sample = names[leader], f"{counted(frames, 'frame')} a rig"
    if outcome == Sureness.HOLDS:
        state = f"{name} stays first" if len(first["rigs"]) > 1 else "the verdict stays"
        headline = f"With half and with twice the assumed sensor flaws, {state}, checked on {sample}."
        if level is not None:
            outcome = Sureness.OPEN
            headline += f" But its lead over {names[level]} is small enough to be chance."
    elif first["winner"] is None:
        headline = f"It is open whether {name} stays first: with {first['name']}, a rig could not be run."
    else:
        event = _event(rigs, leader, first, first["winner"])
        headline = f"The choice depends on sensor values that are only assumed: with {first['name']}, {event}."
        if outcome == Sureness.OPEN:
            headline = f"The choice is not sure: with {first['name']}, {event}, but on {sample} that may be chance."
    return Sensitivity(outcome=outcome, headline=headline, leader=leader, frames=frames, variations=variations)


def _event(rigs: Sequence[RigFigures], leader: int, variation: Variation, winner: int) -> str:
    names = rig_names(rigs)
    if variation["is_met"] is False:
        return f"{names[leader]} falls short of the requirement"
    if variation["is_met"] and rigs[leader]["outcome"] not in _MET:
        return f"{names[winner]} reaches the required share"
    return f"{names[winner]} {'draws level with' if _is_tie(variation, leader) else 'overtakes'} {names[leader]}"


def _is_tie(variation: Variation, leader: int) -> bool:
    """Among rigs that meet the requirement the price decides, so they do not tie."""
    shares = {each["rig"]: round(each["share"], _SHARE_DIGITS) for each in variation["rigs"]}
    return variation["is_met"] is None and shares[leader] == max(shares.values())


def _contenders(plan: StudyPlan, rigs: list[RigFigures], leader: int) -> list[int]:
    """The leader and the best rig of each other camera set, or else its own other rigs, in the order of `rigs`."""
    usable = [number for number, rig in enumerate(rigs) if isinstance(rig["outcome"], Outcome)]
    usable.sort(key=lambda number: (rigs[number]["outcome"] not in _MET, -(rigs[number]["share"] or 0)))
    has_other_cameras, chosen = len({rigs[number]["cameras"] for number in usable}) > 1, [leader]
    for number in usable:
        cell, others = cell_of(rigs[number]), [cell_of(rigs[each]) for each in chosen]
        if has_other_cameras:
            is_new = all(other.cameras != cell.cameras for other in others)
        else:
            is_new = not any(is_same_work(plan, other._replace(lighting=cell.lighting), cell) for other in others)
        if is_new and len(chosen) < _MOST_RIGS:
            chosen.append(number)
    return sorted(chosen)


def _variations_of(plan: StudyPlan, cameras: str) -> int:
    """Variations that differ only in the depth's flaws are the same work for cameras without depth."""
    return len(_WORDS) ** (1 + plan.has_depth(cameras))


def _frame_count(plan: StudyPlan, study_trials: int, trials_a_frame: int) -> int:
    """0 where there is no check."""
    simulation = plan.settings.simulation
    if simulation is None or simulation.sensors == "ideal":
        return 0
    count = simulation.sensitivity_frames
    if count is None:
        count = max(int(_SHARE_OF_TRIALS * study_trials / trials_a_frame), _LEAST_FRAMES)
    count = min(count, simulation.scenes * simulation.frames)
    return count if count >= _LEAST_FRAMES else 0


def _varied_rig(
    plan: StudyPlan, number: int, rig: RigFigures, assumed: Judged, varied: Judged, frames: int
) -> VariedRig:
    """The change is measured on the same frames, so that it does not matter whether these few are easy ones."""
    overall = _compared(plan, assumed, varied)
    change = overall["within_tolerance"]["difference"] or 0.0
    return VariedRig(
        rig=number,
        share=min(max((rig["share"] or 0) + change, 0.0), 1.0),
        change=change,
        outcome=real_change(overall["within_tolerance"], frames),
        error_change_mm=overall["error_mm"]["difference"],
    )


def _compared(plan: StudyPlan, first: Judged, second: Judged) -> dict[str, Difference]:
    return compare_errors(first.errors, second.errors, Question(plan.requirement), by_part=False)["overall"]


def _meets(rig: RigFigures, change: float, recall: float) -> bool:
    is_enough = (rig["lower_bound"] or 0) + change >= recall
    return (change >= 0 or is_enough) if rig["outcome"] in _MET else (change > 0 and is_enough)
