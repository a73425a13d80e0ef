"""The table of errors of a scored file: one row for each target instance, then one for each other estimate."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from posegauge import progress
from posegauge.geometry.distances.listed_symmetries import mssd
from posegauge.geometry.distances.measures import add_s
from posegauge.geometry.poses import Indices, Mask, length
from posegauge.kinematics.sightings import first_of_each, ranks_within, rows_by_value
from posegauge.model.benchmark import frame_name
from posegauge.score.entries import Entries
from posegauge.score.failures import Aims
from posegauge.score.pose_errors import PosePairs

# The usual threshold of ADD, in diameters.
_ADD_SHARE = 0.1
_FEWEST_SCENES = 5


def resampling_unit(entries: Entries) -> str:
    return "scene" if len({scene for scene, _ in entries.benchmark.targets.images}) >= _FEWEST_SCENES else "image"


def error_rows(
    entries: Entries,
    pairs: PosePairs,
    aims: Aims,
    found: Indices,
    of_estimates: Mapping[str, np.ndarray],
    of_labels: Mapping[str, Mask],
    with_add_s: bool,
) -> pl.DataFrame:
    """`found` is the label that each estimate takes at a tenth of the diameter.

    An instance's row holds that estimate, or else its best-scored near miss.
    """
    estimates, labels, images = entries.estimates, entries.labels, entries.benchmark.targets.images
    own = _estimates_of_labels(entries, aims, found)
    label = np.flatnonzero(entries.is_target)
    others = np.setdiff1d(np.arange(len(estimates)), own[label])
    estimate, is_target = np.append(own[label], others), np.arange(len(label) + len(others)) < len(label)

    view = np.append(entries.label_view[label], entries.estimate_view[others])
    scenes = np.array([scene for scene, _ in images])
    trials = (
        np.unique(scenes, return_inverse=True)[1] if resampling_unit(entries) == "scene" else np.arange(len(images))
    )

    def for_labels(values: np.ndarray) -> np.ndarray:
        return np.append(values, np.full(len(others), False if values.dtype == bool else np.nan))

    def for_estimates(values: np.ndarray) -> np.ndarray:
        return np.append(values, np.nan if values.dtype == float else np.zeros(1, values.dtype))[estimate]

    columns = {
        "frame": np.array([frame_name(image) for image in images])[view],
        "scene": scenes[view],
        "image": np.array([image for _, image in images])[view],
        "part": np.append(labels.part[label], estimates.part[others]).astype(str),
        "instance": for_labels(ranks_within(entries.label_view)[label].astype(float)),
        "status": _statuses(entries, aims, found, estimate, is_target),
        "is_target": is_target,
        "visible": for_labels(labels.visible[label]),
        **{
            name: for_labels(values)
            for name, values in _distances(entries, pairs, label, own[label], with_add_s).items()
        },
        **{name: for_labels(values[label]) for name, values in of_labels.items()},
        "score": for_estimates(estimates.scores),
        "is_scored": for_estimates(entries.is_scored),
        **{name: for_estimates(values) for name, values in of_estimates.items()},
        "trial": trials[view],
    }
    table = pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns.items()])
    poses = np.append(estimates.poses[:, :3].reshape(-1, 12), np.full((1, 12), np.nan), axis=0)[estimate]
    return table.with_columns(pl.col("instance").cast(pl.Int64), pl.Series("estimate", poses))


def _estimates_of_labels(entries: Entries, aims: Aims, found: Indices) -> Indices:
    own = np.full(len(entries.labels), -1, dtype=np.intp)
    near = np.flatnonzero((found < 0) & entries.is_scored & np.isfinite(aims.angle))
    near = near[first_of_each(aims.label[near])]
    own[aims.label[near]] = near
    own[found[found >= 0]] = np.flatnonzero(found >= 0)
    return own


def _statuses(entries: Entries, aims: Aims, found: Indices, estimate: Indices, is_target: Mask) -> np.ndarray:
    """For each row. An index of -1, for no estimate or no label, reads the value that is appended."""
    is_taken = np.append(found, -1)[estimate] >= 0
    status = np.where(is_taken, "correct", np.append(aims.cause, "missed")[estimate])
    status[~is_target & np.isfinite(np.append(aims.angle, 0)[estimate])] = "duplicate"
    meant = np.where(found >= 0, found, np.where(np.isfinite(aims.angle), aims.label, -1))
    is_hidden = ~np.append(entries.is_target, True)[meant]
    status[~is_target & np.append(is_hidden, False)[estimate]] = "hidden"
    return status.astype(str)


def _distances(
    entries: Entries, pairs: PosePairs, label: Indices, estimate: Indices, with_add_s: bool
) -> dict[str, np.ndarray]:
    names = ["mssd_mm", "mspd_px", "translation_mm", "add_mm", *(["add_s_mm"] if with_add_s else [])]
    found: dict[str, np.ndarray] = {name: np.full(len(label), np.nan) for name in names}
    matched = np.flatnonzero(estimate >= 0)
    keys = pairs.estimate * len(entries.labels) + pairs.label
    pair = np.searchsorted(keys, estimate[matched] * len(entries.labels) + label[matched])
    found["mssd_mm"][matched], found["mspd_px"][matched] = pairs.mssd_mm[pair], pairs.mspd_px[pair]
    found["mspd_px"][np.isinf(found["mspd_px"])] = np.nan
    for number, some in progress.track(list(rows_by_value(entries.labels.part[label[matched]]).items()), "ADD of part"):
        part, rows = entries.benchmark.parts[number], matched[some]
        seen, true = entries.estimates.poses[estimate[rows]], entries.labels.poses[label[rows]]
        far = np.isinf(found["mssd_mm"][rows])
        found["mssd_mm"][rows[far]] = mssd(part.mesh, true[far], seen[far], part.symmetries)[0]
        found["translation_mm"][rows] = length(seen[:, :3, 3] - true[:, :3, 3])
        found["add_mm"][rows] = part.mesh.cloud.mean(seen - true)
        if with_add_s:
            found["add_s_mm"][rows] = add_s(part.mesh, seen, true)
    limits = _ADD_SHARE * entries.diameters[label]
    found["recall_add"] = found["add_mm"] < limits
    if with_add_s:
        parts = entries.benchmark.parts
        is_symmetric = [len(parts[number].symmetries) > 1 for number in entries.labels.part[label].tolist()]
        found["recall_add_s"] = found["add_s_mm"] < limits
        found["recall_add_or_add_s"] = np.where(is_symmetric, found["recall_add_s"], found["recall_add"])
    return found
