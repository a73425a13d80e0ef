"""Give every row of the table of errors, misses included, its value of a user's column."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Indices
from posegauge.model.poses import Names
from posegauge.parameters import parameter
from posegauge.wording import some_of

_MOST_PLAIN_NUMBERS = 12


def require_columns(run: Run, by: Sequence[str]) -> None:
    tables = [table.columns for table in (run.robot, run.labels) if table is not None]
    known = ["part", "frame", "instance", *_own_columns(run), *(name for table in tables for name in table)]
    for name in by:
        if _lookup(dict.fromkeys(known, run.frames), name) is None:
            remedy = f"Choose among {some_of(list(dict.fromkeys(known)), 20)}"
            raise InputError(run.estimates.source, f"there is no column `{name}` for {parameter('by')}", remedy)


def slice_columns(
    run: Run,
    by: Sequence[str],
    frame: Indices,
    kind: Indices,
    instances: Names,
    estimate: Indices,
    pair: Indices,
    is_labelled: bool,
) -> dict[str, Names]:
    """A miss takes its frame's value, or else its instance's, if the column never varies within those.

    `estimate` and `pair` give each row's, or -1.
    """
    if not by:
        return {}
    parts = np.array([part.name for part in run.parts], dtype=object)[kind]
    whole_names = np.array([name and f"{part} {name}" for part, name in zip(parts, instances, strict=True)], object)
    known = {"part": parts, "frame": run.frames[frame], "instance": whole_names}
    columns = {}
    for name in by:
        if (values := _lookup(known, name)) is not None:
            columns[name] = values
        elif run.robot is not None and (values := _lookup(run.robot.columns, name)) is not None:
            columns[name] = _binned(values)[frame]
        elif run.labels is not None and (values := _lookup(run.labels.columns, name)) is not None and is_labelled:
            padded = np.append(_binned(values), [None])[pair]
            columns[name] = _filled(padded, [known["frame"], parts])
        elif (values := _lookup(_own_columns(run), name)) is not None:
            own = np.append(_binned(values), [None])[estimate]
            columns[name] = _filled(own, [known["frame"], whole_names, parts])
        else:
            remedy = "Put the column in the estimates or the robot log"
            cause = f"`{name}` is a column of the labels, which do not cover every frame"
            raise InputError(parameter("by"), cause, remedy)
        if len(set(columns[name])) > limits.SLICE_VALUES:
            cause = f"`{name}` has more than {limits.SLICE_VALUES} values"
            raise InputError(parameter("by"), cause, "Slice by a coarser column, or read errors.parquet")
    return columns


def _own_columns(run: Run) -> dict[str, Names]:
    estimates = run.estimates
    numbers = {"score": estimates.scores, "time": estimates.times}
    texts = {name: values.astype(str).astype(object) for name, values in numbers.items() if values is not None}
    return {**texts, **estimates.columns}


def _lookup(columns: Mapping[str, Names], name: str) -> Names | None:
    return {key.strip().casefold(): values for key, values in columns.items()}.get(name.strip().casefold())


def _binned(values: Names) -> Names:
    """Quartiles for a column of many different numbers."""
    values = np.where(values == "", "(blank)", values)
    if len(set(values)) <= _MOST_PLAIN_NUMBERS:
        return values
    is_given = values != "(blank)"
    try:
        numbers = np.array([float(value.replace(",", ".")) for value in values[is_given]])
    except ValueError:
        return values
    if not np.isfinite(numbers).all():
        return values
    edges = np.unique(np.quantile(numbers, np.linspace(0, 1, 5), method="nearest"))
    names = np.array([f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)] or [str(edges[0])], object)
    values[is_given] = names[np.searchsorted(edges[1:-1], numbers, side="right")]
    return values


def _filled(values: Names, keys: list[Names]) -> Names:
    for key in keys:
        pairs = {(each, value) for each, value in zip(key, values, strict=True) if None not in (each, value)}
        known = dict(pairs)
        if len(known) == len(pairs):
            filled = [known.get(each) if value is None else value for each, value in zip(key, values, strict=True)]
            values = np.array(filled, dtype=object)
    return values
