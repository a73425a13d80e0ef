"""Run one cell of a family, and hold many such results against the criteria."""

import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import bad, good
from .cells import REQUIRED_SHARE, draw
from .product import evaluate

FAMILIES = bad.FAMILIES | good.FAMILIES
OUTCOMES = ("pass", "consistent", "undecided", "fail", "refused", "crashed")
MOST_BAD_PASSING = 0.05  # In each family
LEAST_GOOD_PASSING = 0.95
MOST_GOOD_FAILING = 0.01
LEAST_MEANS_HELD = 0.9


@dataclass(frozen=True)
class Result:
    family: str
    seed: int
    outcome: str
    holds_mean: bool | None  # None where no interval was given
    story: str

    @property
    def is_good(self):
        return self.family in good.FAMILIES

    @property
    def offends(self):
        return self.outcome != "pass" if self.is_good else self.outcome in ("pass", "refused", "crashed")


def draw_case(family, seed):
    """A case that is on its family's side of the requirement. The rare draw that is not is replaced."""
    random = np.random.default_rng([zlib.crc32(family.encode()), seed])
    while True:
        case = draw(FAMILIES[family](random), int(random.integers(2**32)))
        if case.share == 1 if family in good.FAMILIES else case.share < REQUIRED_SHARE:
            return case


def run_cell(family, seed, *, keep=None, executable=None):
    case = draw_case(family, seed)
    with tempfile.TemporaryDirectory() as scratch:
        answer = evaluate(case, (keep or Path(scratch)) / f"{family}-{seed}", executable)
    interval = answer.summary["overall"]["mvd_mm"]["mean_interval"] if answer.summary else None
    holds_mean = interval[0] <= case.mean_mm <= interval[1] if interval and None not in interval else None
    story = (
        f"{family}, seed {seed}: {case.cell}\n"
        f"Truth: {case.share:.2%} of the worst part within {case.tolerance_mm} mm; mean MVD {case.mean_mm:.4f} mm.\n"
        f"Answer: {answer.outcome}; mean MVD in {interval}.\n{answer.printed}"
    )
    return Result(family, seed, answer.outcome, holds_mean, story)


def share_of(results, outcome):
    return np.mean([result.outcome == outcome for result in results])


def means_held(results):
    return np.mean([bool(result.holds_mean) for result in results])


def missed_criteria(results):
    """A sentence for each. Bad cells are judged family by family, and good ones all together."""
    missed = []
    for family in bad.FAMILIES:
        members = [result for result in results if result.family == family]
        if members and share_of(members, "pass") > MOST_BAD_PASSING:
            missed.append(f"{share_of(members, 'pass'):.1%} of {family} pass; {MOST_BAD_PASSING:.0%} may.")
    if sound := [result for result in results if result.is_good]:
        if share_of(sound, "pass") < LEAST_GOOD_PASSING:
            missed.append(f"{share_of(sound, 'pass'):.1%} of good cells pass; {LEAST_GOOD_PASSING:.0%} must.")
        if share_of(sound, "fail") > MOST_GOOD_FAILING:
            missed.append(f"{share_of(sound, 'fail'):.1%} of good cells fail; {MOST_GOOD_FAILING:.0%} may.")
        if means_held(sound) < LEAST_MEANS_HELD:
            missed.append(f"{means_held(sound):.1%} of good cells' means are held; {LEAST_MEANS_HELD:.0%} must be.")
    if share_of(results, "crashed") > 0:
        missed.append("The command crashed.")
    return missed
