"""What can be said of a result file without labels."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from posegauge.geometry.poses import length
from posegauge.model.benchmark import BopPoses, Targets, frame_name
from posegauge.wording import counted, some_of

_NEAREST_MM, _FARTHEST_MM = 20, 50_000
_ROTATION_SLACK = 0.01
_TIME_SLACK_S = 0.001


@dataclass(frozen=True)
class Check:
    """`level` is "ok", "warning" (it costs score) or "error" (it would be rejected, or scored as nonsense)."""

    name: str
    level: str
    text: str


def check_poses(estimates: BopPoses) -> list[Check]:
    return [check_units(estimates), _rotations(estimates), _times(estimates)]


def check_units(estimates: BopPoses) -> Check:
    distance = float(np.median(length(estimates.poses[:, :3, 3])))
    if not _NEAREST_MM <= distance <= _FARTHEST_MM:
        factor = "metres, and needs a factor of 1000" if distance < _NEAREST_MM else "a smaller unit"
        return Check(
            "units",
            "error",
            f"The median distance is {distance:.4g}, but t must be in millimetres; it seems to be in {factor}.",
        )
    if behind := int((estimates.poses[:, 2, 3] <= 0).sum()):
        return Check(
            "units", "warning", f"Behind the camera: {counted(behind, 'estimate')}. Poses must be camera_from_part."
        )
    return Check("units", "ok", f"The median distance is {distance:.0f} mm.")


def check_coverage(
    estimates: BopPoses, targets: Targets, part_ids: Collection[int], most_estimates: int
) -> list[Check]:
    positions = estimates.positions_in(targets.images)
    counts = np.bincount(positions[positions >= 0], minlength=len(targets.images))
    empty = [frame_name(targets.images[position]) for position in np.flatnonzero(counts == 0)]
    covered = f"{len(counts) - len(empty):,} of {counted(len(counts), 'target image')} have estimates"
    level = "ok" if not empty else "error" if len(empty) == len(counts) else "warning"
    checks = [Check("coverage", level, covered + (f"; none in {some_of(empty, 5)}." if empty else "."))]
    if outside := int((positions < 0).sum()):
        checks.append(
            Check(
                "targets", "warning", f"In images that are no targets, and so ignored: {counted(outside, 'estimate')}."
            )
        )
    over = np.maximum(counts - most_estimates, 0)
    if over.any() and targets.counts is None:
        text = f"Past the best {most_estimates} of their image, and so ignored: {counted(int(over.sum()), 'estimate')}."
        checks.append(Check("limit", "warning", text))
    else:
        checks.append(Check("limit", "ok", f"An image has at most {counted(int(counts.max()), 'estimate')}."))
    if part_ids and (unknown := sorted(set(estimates.part.tolist()) - set(part_ids))):
        checks.append(
            Check("objects", "warning", f"The data set has no object {some_of([str(each) for each in unknown])}.")
        )
    return checks


def seconds_per_image(estimates: BopPoses) -> float | None:
    """The toolkit's figure, -1 if any time is not given. None if those that are given disagree within an image."""
    is_given = estimates.seconds >= 0
    images, seconds = np.column_stack([estimates.scene, estimates.image])[is_given], estimates.seconds[is_given]
    _, first, image = np.unique(images, axis=0, return_index=True, return_inverse=True)
    if (np.abs(seconds - seconds[first][image.ravel()]) > _TIME_SLACK_S).any():
        return None
    return float(seconds[first].mean()) if is_given.all() else -1.0


def _rotations(estimates: BopPoses) -> Check:
    rotations = estimates.poses[:, :3, :3]
    is_bad = (np.abs(rotations.mT @ rotations - np.eye(3)).max(axis=(1, 2)) > _ROTATION_SLACK) | (
        np.linalg.det(rotations) < 0
    )
    if is_bad.any():
        text = (
            f"R is not a rotation in {counted(int(is_bad.sum()), 'estimate')}, first in estimate {is_bad.argmax() + 1}."
        )
        return Check("rotations", "error", text)
    return Check("rotations", "ok", "Every R is a rotation.")


def _times(estimates: BopPoses) -> Check:
    seconds = seconds_per_image(estimates)
    if seconds is None:
        return Check(
            "times", "error", "The estimates of an image give different times; each must give the whole image's."
        )
    if seconds < 0:
        return Check("times", "warning", "Some times are not given, so no time per image is reported.")
    return Check("times", "ok", f"An image takes {seconds:.3g} s on average.")
