"""How the figures of a comparison add up."""

from collections.abc import Iterable, Mapping
from typing import Any

NO_DIFFERENCE = "no detectable difference"
CHANGED = "changed"


def overall_outcome(groups: Iterable[Mapping[str, Any]]) -> str:
    outcomes = {figure["outcome"] for group in groups for figure in group.values()} - {NO_DIFFERENCE}
    if CHANGED in outcomes:
        return CHANGED
    return "mixed" if len(outcomes) > 1 else next(iter(outcomes), NO_DIFFERENCE)


def is_regression(comparisons: Mapping[str, Any]) -> bool:
    return any(each["outcome"] in ("worse", "mixed", CHANGED) for each in comparisons.values())
