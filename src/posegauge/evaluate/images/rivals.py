"""Whether it matters which of its poses an ambiguous instance has. A limit on a point of its axis may not care."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from posegauge.evaluate.images.reference import ImageReference
from posegauge.evaluate.statistics.figures import Rows
from posegauge.evaluate.verdict.table import error_table
from posegauge.geometry.poses import Floats, Poses
from posegauge.model.survey import Surveyed


def harmlessly_ambiguous(reference: ImageReference) -> list[Surveyed]:
    """The instances that have as many poses surely within tolerance under each of their rivals as they have now."""
    moves = {row: entry.rival_moves for row, entry in enumerate(reference.placed) if entry.rival_moves}
    if not moves:
        return []
    own, is_harmless = _within(reference), np.isin(np.arange(len(reference.placed)), list(moves))
    for turn in range(max(map(len, moves.values()))):
        rivals = _moved(reference, {row: each[turn % len(each)] for row, each in moves.items()})
        is_harmless &= np.isclose(_within(rivals), own).all(axis=0)
    return [reference.placed[row] for row in np.flatnonzero(is_harmless)]


def _moved(reference: ImageReference, moves: Mapping[int, Poses]) -> ImageReference:
    survey, every = reference.survey, np.array([moves.get(row, np.eye(4)) for row in range(len(reference.placed))])
    seen, believed = (
        replace(each, camera_from_part=each.camera_from_part @ every) for each in (survey.seen, survey.believed)
    )
    return replace(reference, survey=replace(survey, seen=seen, believed=believed))


def _within(reference: ImageReference) -> Floats:
    """How many poses of each placed instance count for a pass: by themselves, and through the hand-eye transform."""
    counts = []
    for through_hand_eye in (False, True):
        errors = error_table(*reference.measure(through_hand_eye=through_hand_eye))
        within = pl.Series(Rows(errors).surely_within(reference.run.requirement.mvd_mm))
        counts.append(
            [
                within.filter((errors["part"] == reference.part_of(entry).name) & (errors["instance"] == name)).sum()
                for entry, name in zip(reference.placed, reference.names, strict=False)
            ]
        )
    return np.array(counts, dtype=float)
