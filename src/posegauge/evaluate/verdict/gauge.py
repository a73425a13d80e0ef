"""Split a signed error into bias, variation between poses and repeatability, and hold them against its limit.

A visit is all captures of one instance in one trial. The instances of a frame may share their error, so degrees of
freedom count trials and frames, never rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from posegauge.distributions import TAIL
from posegauge.evaluate.options import Requirement
from posegauge.evaluate.statistics import capability
from posegauge.evaluate.statistics.capability import GAUGE_SHARE, Form, Range
from posegauge.evaluate.verdict.margins import characteristic
from posegauge.geometry.poses import Floats, Indices
from posegauge.model.part import Part
from posegauge.model.result import Status
from posegauge.model.spec import ACROSS_Z, MEANINGS, SIGNED, Limits
from posegauge.model.tolerances import Characteristic, GaugeFigures
from posegauge.wording import counted

# With fewer, an interval spans more than a factor of four.
_FEWEST_FREEDOMS = 4
# Rounding in a file leaves more than this, in millimetres or degrees.
_NO_VARIATION = 1e-7


@dataclass(frozen=True, eq=False)
class _Visits:
    """`of_row` numbers each row's visit. The other arrays have one entry for each visit."""

    of_row: Indices
    captures: Indices
    trial: Indices
    instance: Indices

    @classmethod
    def of(cls, errors: pl.DataFrame) -> "_Visits":
        trial, instance = (errors[name].rank("dense").to_numpy().astype(np.intp) - 1 for name in ("trial", "instance"))
        _, first, of_row, captures = np.unique(
            trial * (instance.max() + 1) + instance, return_index=True, return_inverse=True, return_counts=True
        )
        return cls(of_row, captures, trial[first], instance[first])

    @cached_property
    def trials(self) -> int:
        return int(self.trial.max()) + 1

    @cached_property
    def repeats(self) -> int:
        most = np.zeros(self.trials, dtype=np.intp)
        np.maximum.at(most, self.trial, self.captures - 1)
        return int(most.sum())

    def means(self, values: Floats) -> Floats:
        return np.bincount(self.of_row, values) / self.captures


def gauge_figures(
    part: Part, errors: pl.DataFrame, requirement: Requirement, *, shows_bias: bool
) -> list[GaugeFigures]:
    """From the part's own rows. Unless the reference `shows_bias`, there is no figure that rests on the bias."""
    correct = errors.filter(status=Status.CORRECT.value)
    if correct.is_empty() or part.mesh is None:
        return []
    visits = _Visits.of(correct)
    wrong = int((errors["status"] == Status.WRONG.value).sum())
    figures = []
    for described in list(_limited(part, requirement)) or _unlimited(part, visits):
        column = described["column"]
        values = correct[column].to_numpy()
        ends = [correct.get_column(column + end, default=correct[column]).to_numpy() for end in ("_low", "_high")]
        study = _Study(visits, values, np.abs(np.array(ends) - values))
        figures.append(_figures(described, study, wrong, shows_bias))
    return figures


def _limited(part: Part, requirement: Requirement) -> Iterator[Characteristic]:
    """A distance is never normal, so its two components stand for it."""
    for limits in requirement.limits_of(part.name):
        for key, limit in limits.stated.items():
            if key in SIGNED:
                yield characteristic(part, limits, key)
            for component in ACROSS_Z.get(key, ()):
                described = characteristic(part, limits, component)
                yield described | {"limit": limit, "text": f"{described['text']}, for the {MEANINGS[key]}"}


def _unlimited(part: Part, visits: _Visits) -> list[Characteristic]:
    """Without limits by axis, repeats are still worth a repeatability."""
    keys = SIGNED if visits.repeats >= _FEWEST_FREEDOMS else ()
    return [characteristic(part, Limits(axes="camera"), key) | {"column": f"error_{key}"} for key in keys]


@dataclass(frozen=True, eq=False)
class _Study:
    """`doubts`, (2, rows), say how much lower and how much higher the reference's doubt allows each value to be."""

    visits: _Visits
    values: Floats
    doubts: Floats

    @cached_property
    def means(self) -> Floats:
        return self.visits.means(self.values)

    @cached_property
    def residuals(self) -> Floats:
        """Of the repeated captures about their visit's mean, scaled to the variance of one capture."""
        captures = self.visits.captures[self.visits.of_row]
        is_repeated = captures > 1
        residuals = (self.values - self.means[self.visits.of_row])[is_repeated]
        return residuals * np.sqrt(captures[is_repeated] / (captures[is_repeated] - 1))

    @cached_property
    def form(self) -> Form:
        return Form.of(self.values - self.values.mean())

    @cached_property
    def repeat_form(self) -> Form:
        return Form.of(self.residuals)

    def repeat_variance(self) -> Range:
        squares = np.square(self.values - self.means[self.visits.of_row]).sum()
        variance = squares / (len(self.values) - len(self.means))
        return capability.variance_range(variance, self.repeat_form.freedoms(self.visits.repeats))

    def overall_variance(self) -> Range:
        """Each visit counts once, however often it was captured."""
        squares = self.visits.means(np.square(self.values - self.means.mean()))
        return self._over_trials(squares.mean() + self._variance_of_mean(self.means, self.visits.trial))

    def between_variance(self) -> Range:
        of_means = self._over_trials(self.means.var() + self._variance_of_mean(self.means, self.visits.trial))
        value, low, high = np.array(self.repeat_variance()) * np.mean(1 / self.visits.captures)
        return Range(*(np.array(of_means) - value).tolist()).widened(high - value, value - low)

    def bias(self, chosen: Indices, tail: float = TAIL) -> Range:
        """The mean of some visits. Over several trials it stands for the whole volume, and in one for that pose."""
        means, trial = self.means[chosen], self.visits.trial[chosen]
        if (trials := len(np.unique(trial))) > 1:
            error, freedoms = np.sqrt(self._variance_of_mean(means, trial)), trials - 1
        else:
            error = np.sqrt(self.repeat_variance().value / self.visits.captures[chosen].min())
            freedoms = self.visits.repeats
        doubts = (self.visits.means(side)[chosen].mean() for side in self.doubts)
        return capability.mean_range(means.mean(), error, freedoms, tail).widened(*doubts)

    def repeated_bias_size(self) -> Range:
        """Of the worst instance, where it was captured repeatedly. Two opposite biases must not cancel."""
        repeated = np.flatnonzero(self.visits.captures > 1)
        instances = np.unique(self.visits.instance[repeated])
        sizes = [
            self.bias(repeated[self.visits.instance[repeated] == each], TAIL / len(instances)) for each in instances
        ]
        return Range(*np.max([each.size() for each in sizes], axis=0).tolist())

    def _over_trials(self, variance: float) -> Range:
        sampled = capability.variance_range(variance, self.form.freedoms(self.visits.trials - 1))
        of_reference = float(np.mean(np.square(self.doubts.max(axis=0))))
        # No doubt of the reference explains away more than half of what was seen.
        return sampled.widened(min(of_reference, sampled.low / 2), of_reference)

    @staticmethod
    def _variance_of_mean(means: Floats, trial: Indices) -> float:
        trials = len(np.unique(trial))
        return float(
            np.square(np.bincount(trial, means - means.mean())).sum() * trials / (trials - 1) / len(means) ** 2
        )


def _figures(described: Characteristic, study: _Study, wrong: int, shows_bias: bool) -> GaugeFigures:
    visits, limit = study.visits, described["limit"]
    has_repeats, has_trials = visits.repeats >= _FEWEST_FREEDOMS, visits.trials > _FEWEST_FREEDOMS
    found: dict[str, Range] = {}
    notes, is_normal = [], not wrong

    def add_indices(name: str, what: str, share: float, deviation: Range, bias_size: Range | None, fits: bool) -> None:
        nonlocal is_normal
        if deviation.value < _NO_VARIATION:
            notes.append(f"{what} do not vary at all, so there is no {name.capitalize()}.")
        elif not fits:
            is_normal = False
            notes.append(f"{what} are too far from normal for {name.capitalize()} to mean anything.")
        elif limit is not None and not wrong:
            found[name] = capability.potential(share * limit, deviation)
            if bias_size is not None:
                found[f"{name}k"] = capability.centred(share * limit, bias_size, deviation)

    if shows_bias and (has_repeats or has_trials):
        found["bias"] = study.bias(np.arange(len(study.means)))
    if has_repeats:
        found["repeatability"] = study.repeat_variance().root()
        size = study.repeated_bias_size() if shows_bias else None
        fits = study.repeat_form.is_normal(visits.repeats)
        add_indices("cg", "The repeated captures", GAUGE_SHARE, found["repeatability"], size, fits)
    if has_trials:
        found["overall"] = study.overall_variance().root()
        size = found["bias"].size() if shows_bias else None
        add_indices("pp", "The errors", 1, found["overall"], size, study.form.is_normal(visits.trials))
    if has_repeats and has_trials:
        found["between_poses"] = study.between_variance().root()
    if wrong:
        notes.append(f"With {counted(wrong, 'wrong pose')}, the errors are too far from normal for any index.")
    counts = {"trials": visits.trials, "repeats": visits.repeats, "is_normal": is_normal, "notes": notes}
    return cast(GaugeFigures, {**described, **counts, **{name: each.as_data() for name, each in found.items()}})
