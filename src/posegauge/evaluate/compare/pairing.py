"""Decide whether two runs' frames of the same name are the same views. Two plans both count their frames from 0."""

import numpy as np
import polars as pl

from posegauge.geometry.neighbours import Tree
from posegauge.geometry.poses import length
from posegauge.model.result import EXPECTED

_PLACE = ["x_mm", "y_mm", "z_mm"]
# Wider than a knocked camera or a bent tool moves a part, and far narrower than the poses of a plan lie apart.
_SAME_PLACE_MM = 25.0
_SAME_STEP_SHARE = 0.05


def are_same_views(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """Whether the parts are in the same places, or else move as far from frame to frame, as before another camera."""
    names = [set(table["frame"].unique()) for table in (first, second)]
    shared = names[0] & names[1]
    if 2 * len(shared) < min(map(len, names)):
        return False
    tables = [
        table.filter(pl.col("status").is_in(EXPECTED), pl.col("frame").is_in(list(shared))).drop_nulls(_PLACE)
        for table in (first, second)
    ]
    if any(table.is_empty() for table in tables):
        return True
    return _are_in_same_places(*sorted(tables, key=len)) or _move_alike(*tables)


def _are_in_same_places(fewer: pl.DataFrame, more: pl.DataFrame) -> bool:
    frames = pl.concat([fewer["frame"], more["frame"]]).rank("dense").to_numpy().astype(np.intp)
    tree = Tree(more.select(_PLACE).to_numpy(), frames[len(fewer) :])
    gaps = tree.nearest(fewer.select(_PLACE).to_numpy(), frames[: len(fewer)])[0]
    return bool(np.mean(gaps <= _SAME_PLACE_MM) > 0.5)


def _move_alike(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    middles = [table.group_by("frame").agg(pl.col(_PLACE).mean()) for table in (first, second)]
    both = middles[0].join(middles[1], on="frame").sort("frame")
    own, other = (
        length(np.diff(both.select(name + suffix for name in _PLACE).to_numpy(), axis=0)) for suffix in ("", "_right")
    )
    return len(own) > 0 and bool(np.median(np.abs(own - other)) <= _SAME_STEP_SHARE * np.median(own))
