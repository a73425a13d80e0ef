"""Record where a run's references lie on the carrier, and tell whether another run's lie elsewhere.

A bent tool, or an estimator's new bias in the part, moves the reference and leaves the error about it as it was.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from posegauge.distributions import chi_square_quantile
from posegauge.evaluate.reference.doubt import MARGIN_IN_SIGMAS
from posegauge.evaluate.reference.measurement import Measurement
from posegauge.evaluate.run import Run
from posegauge.geometry.poses import Floats, length, nearest_rotation, step_between, transform
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.kinematics.sightings import first_of_each
from posegauge.model.result import EXPECTED, Status
from posegauge.model.summaries import PartReferences

_CHANCE_OF_FALSE_MOVE = 1e-3
# Covariances rest on the noise that a run measures, which a short one may underrate.
_VARIANCE_SLACK = 2.0
_PLACE = ("x_mm", "y_mm", "z_mm")
# Without covariances, a move counts from this many standard errors.
_NOISE_MULTIPLE = 5.0
# An instance that is shifted and turned so far was put down anew. A bias or a bent tool turns less, and a flip more.
_ELSEWHERE_MM, _ELSEWHERE_ANGLES = 10.0, np.radians([10, 177])

Moves = dict[str, float]
"""For each part whose references differ, how far its worst instance has moved, in millimetres."""


def describe_references(run: Run, measured: Measurement) -> dict[str, PartReferences] | None:
    """By part, with its symmetry, so that a comparison needs no mesh."""
    tracks, placement = measured.tracks, measured.placement
    if tracks is None or placement is None:
        return None
    described: dict[str, PartReferences] = {}
    for number in np.unique(tracks.expected.right_index[tracks.linked]):
        kind = tracks.roster.kinds[number]
        shape = run.exact_shapes[kind]
        if run.parts[kind].name not in described:
            described[run.parts[kind].name] = {
                "centre_mm": shape.centre.tolist(),
                "radius_mm": shape.radius * bool(run.has_mesh[kind]),
                "symmetry": {name: values.tolist() for name, values in vars(shape.symmetry).items()},
                "instances": {},
            }
        # The first frame's pairs are the instances, in order.
        of_labels = measured.doubt.margins_mm[number] / MARGIN_IN_SIGMAS / np.repeat([1, shape.radius], 3)
        described[run.parts[kind].name]["instances"][tracks.roster.names[number]] = {
            "carrier_from_part": placement.carrier_from_part[number].tolist(),
            "covariance": (placement.covariances[number] + np.diag(of_labels**2)).tolist(),
        }
    return described


def moved_on_carrier(
    first: Mapping[str, PartReferences], second: Mapping[str, PartReferences], least_mm: float
) -> Moves | None:
    """Between two records of `describe_references`. A move counts if it is significant and at least `least_mm`.

    None if the parts have been laid out anew, so that their places say nothing.
    """
    shared = [name for name in first if name in second]
    count = sum(len(first[name]["instances"]) for name in shared)
    limit = chi_square_quantile(6, 1 - _CHANCE_OF_FALSE_MOVE / max(count, 1))
    moves, is_elsewhere = {}, []
    for name in shared:
        fewer, more = sorted((first[name], second[name]), key=lambda part: len(part["instances"]))
        symmetry = max((symmetry_of(fewer), symmetry_of(more)), key=lambda each: (len(each.axes), len(each.branches)))
        centre = symmetry.fixed_point_near(np.array(fewer["centre_mm"]))
        (poses, covariances), (others, other_covariances) = _arrays(fewer), _arrays(more)
        nearest = length(transform(poses, centre)[:, None] - transform(others, centre)).argmin(axis=1)
        levers = np.repeat([1, min(fewer["radius_mm"], more["radius_mm"])], 3)
        steps = step_between(symmetry.align(others[nearest], poses), poses, centre)
        shifts, turns = length(steps.reshape(-1, 2, 3)).T
        is_elsewhere += list((shifts > _ELSEWHERE_MM) & (turns > _ELSEWHERE_ANGLES[0]) & (turns < _ELSEWHERE_ANGLES[1]))
        steps *= levers
        spreads = _VARIANCE_SLACK * (covariances + other_covariances[nearest]) * np.outer(levers, levers)
        spreads += (least_mm / 100) ** 2 * np.eye(6)
        is_significant = np.vecdot(steps, np.linalg.solve(spreads, steps[..., None])[..., 0]) > limit
        # No point of a part moves farther than its centre does plus its diameter.
        sizes = length(steps[:, :3]) + np.minimum(length(steps[:, 3:]), 2 * levers[3])
        if (is_significant & (sizes >= least_mm)).any():
            moves[name] = float(sizes[is_significant].max())
    return None if len(is_elsewhere) > 1 and np.mean(is_elsewhere) > 0.5 else moves


def moved_in_camera(first: pl.DataFrame, second: pl.DataFrame, least_mm: float, is_averaged: bool) -> Moves:
    """Between the references' centres in paired frames, once the camera's own move is taken out.

    This serves runs with no record on the carrier. It sees no turn, and only the share of a shift that the motion
    reveals. `is_averaged` says that each reference rests on all frames, and not on its own frame's estimates.
    """
    tables = [table.filter(status=Status.CORRECT.value) for table in (first, second)]
    both = tables[0].with_row_index().join(tables[1], on=["frame", "part"], maintain_order="left")
    if both.height < 3:
        return {}
    own, other = (both.select(name + suffix for name in _PLACE).to_numpy() for suffix in ("", "_right"))
    rows = first_of_each(both["index"].to_numpy().astype(np.intp), length(own - other))
    both = both[rows].with_columns(gap=_misfits(own[rows], other[rows]))
    noise = sum(float(np.median(table["translation_mm"].to_numpy())) for table in tables)
    if is_averaged:
        noise *= min(1.0, _NOISE_MULTIPLE / np.sqrt(both["frame"].n_unique()))
    gaps = both.group_by("part", "instance").agg(pl.col("gap").median()).group_by("part").agg(pl.col("gap").max())
    return dict(gaps.filter(pl.col("gap") > max(least_mm, noise)).sort("part").iter_rows())


def moved_in_layout(first: pl.DataFrame, second: pl.DataFrame, least_mm: float) -> Moves:
    """Between the distances from each instance to the others, for runs that share neither views nor a record.

    It is blind to whatever moves all instances together, and passes over parts that have been laid out anew.
    """
    tables = [table.filter(status=Status.CORRECT.value) for table in (first, second)]
    if any(table.is_empty() for table in tables):
        return {}
    layouts = [_fullest_frame(table) for table in (first, second)]
    if layouts[0]["part"].to_list() != layouts[1]["part"].to_list():
        return {}
    parts = layouts[0]["part"].to_numpy()
    gaps = [length(points[:, None] - points) for points in (layout.select(_PLACE).to_numpy() for layout in layouts)]
    noise = sum(np.median(each["translation_mm"].to_numpy()) / np.sqrt(each["trial"].n_unique()) for each in tables)
    sizes = {
        name: np.abs(np.diff([np.sort(each[parts == name], axis=None) for each in gaps], axis=0)).max()
        for name in parts
    }
    if max(sizes.values()) > 2 * _ELSEWHERE_MM:
        return {}
    return {name: float(size) for name, size in sizes.items() if size > max(least_mm, _NOISE_MULTIPLE * noise)}


def _fullest_frame(errors: pl.DataFrame) -> pl.DataFrame:
    placed = errors.filter(pl.col("status").is_in(EXPECTED)).drop_nulls(_PLACE)
    return placed.filter(frame_index=placed["frame_index"].mode().min()).sort("part")


def _misfits(points: Floats, others: Floats) -> Floats:
    points, others = points - points.mean(axis=0), others - others.mean(axis=0)
    return length(points @ nearest_rotation(others.T @ points).T - others)


def symmetry_of(part: PartReferences) -> Symmetry:
    group = part["symmetry"]
    return Symmetry(np.array(group["branches"]), np.array(group["axes"]).reshape(-1, 3), np.array(group["point"]))


def _arrays(part: PartReferences) -> tuple[Floats, Floats]:
    instances = part["instances"].values()
    poses = np.array([each["carrier_from_part"] for each in instances])
    return poses, np.array([each["covariance"] for each in instances])
