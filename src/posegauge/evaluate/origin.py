"""What labels say about themselves: how uncertain they are, and which run they were derived from, if any."""

from dataclasses import dataclass

import numpy as np

from posegauge.evaluate.run import Run
from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import Floats
from posegauge.model.finding import Finding
from posegauge.model.poses import DERIVED_FROM, Labels
from posegauge.wording import some_of

# Files round their poses by less than this, and no estimator is that good.
_COPIED_MM = 1e-3
_UNCERTAINTY = ("uncertainty_mm", "uncertainty_deg")


@dataclass(frozen=True)
class Origin:
    """What the run behind some labels could check. Labels that were measured independently check everything."""

    is_derived: bool = False
    is_lower_bound: bool = False
    is_counted: bool = True
    is_anchored: bool = True

    def as_text(self, basis: str) -> str:
        """For the column `derived_from`: the run's basis, and then what it checked."""
        checks = {"complete": not self.is_lower_bound, "counted": self.is_counted, "anchored": self.is_anchored}
        return " ".join([basis, *(word for word, is_met in checks.items() if is_met)])


def origin_of(labels: Labels) -> Origin:
    """The weakest among the rows."""
    texts = labels.column(DERIVED_FROM)
    if texts is None:
        return _without_column(labels)
    rows = [text.casefold().split() for text in set(texts) if text.strip()]

    def all_say(word: str) -> bool:
        return all(word in words for words in rows)

    return Origin(bool(rows), not all_say("complete"), all_say("counted"), all_say("anchored"))


def find_copies(run: Run) -> list[Finding]:
    """Labels that equal the estimates measure nothing."""
    if run.labels is None or len(run.estimates) == 0:
        return []
    tree = Tree(run.sightings.poses[:, :3, 3], run.groups(run.sightings))
    is_copy = tree.nearest(run.labelled.poses[:, :3, 3], run.groups(run.labelled))[0][:, 0] < _COPIED_MM
    names = [run.parts[kind].name for kind, rows in run.labelled.rows_by_kind.items() if is_copy[rows].mean() >= 0.5]
    text = f"The labels of {some_of(names)} equal the estimates, so they are copies and no measurement of them."
    return [Finding("labels_copied", text, {"parts": names}, True, tuple(names))] if names else []


def stated_margins(labels: Labels, radii: Floats) -> Floats:
    """How far each label may carry a vertex from the truth, at 95 %. NaN where it does not say."""
    shifts, turns = (labels.numbers(name) for name in _UNCERTAINTY)
    total = np.nan_to_num(shifts) + np.radians(np.nan_to_num(turns)) * radii
    return np.where(np.isnan(shifts) & np.isnan(turns), np.nan, total)


def _without_column(labels: Labels) -> Origin:
    """`label` wrote no origin in result format 1, but only it gives both uncertainties to over four places."""
    columns = [labels.column(name) for name in _UNCERTAINTY]
    if any(column is None for column in columns):
        return Origin()
    shifts = labels.numbers(_UNCERTAINTY[0])
    is_computed = bool((np.abs(shifts - shifts.round(4)) > 1e-10).any())
    return Origin(True, True, False, False) if is_computed else Origin()
