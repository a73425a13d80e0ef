"""MSSD, MSPD and VSD for every pair of an estimate and a label that could match at some threshold."""

from dataclasses import dataclass

import numpy as np

from posegauge import progress
from posegauge.geometry.distances.listed_symmetries import mspd, mssd
from posegauge.geometry.poses import Floats, Indices, length, transform
from posegauge.kinematics.sightings import rows_by_value
from posegauge.model.benchmark import BopPart, frame_name
from posegauge.raycast.silhouettes import PartRenderer, Silhouette, ray_lengths, whole_image
from posegauge.raycast.visibility import TOOLKIT_OFFSET, is_visible, require_depth_in_range
from posegauge.score.entries import Entries, group_keys, pairs_sharing

# BOP's thresholds: in diameters, in millimetres, and in pixels of an image of the reference width.
SHARES = np.arange(0.05, 0.51, 0.05)
MILLIMETRES = np.arange(2.0, 21, 2)
PIXELS = np.arange(5.0, 51, 5)

_REFERENCE_WIDTH = 640.0
_PAIRS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class PosePairs:
    """An estimate and a label of one part in one image. An error past every threshold is infinite."""

    estimate: Indices
    label: Indices
    mssd_mm: Floats
    mspd_px: Floats


def measure_pairs(entries: Entries) -> PosePairs:
    estimates, labels = entries.estimates, entries.labels
    scored = np.flatnonzero(entries.is_scored)
    # In detection a hidden instance can take a match, which then counts for nothing.
    wanted = np.flatnonzero(entries.is_target | (entries.task == "detection"))
    rows, columns = pairs_sharing(
        group_keys(entries.estimate_view, estimates.part)[scored], group_keys(entries.label_view, labels.part)[wanted]
    )
    estimate, label = scored[rows], wanted[columns]
    in_space, in_image = np.full((2, len(estimate)), np.inf)
    scales = _REFERENCE_WIDTH / np.array([view.camera.width for view in entries.benchmark.views])
    batches = [
        (number, own[start : start + _PAIRS_AT_ONCE])
        for number, own in rows_by_value(labels.part[label]).items()
        for start in range(0, len(own), _PAIRS_AT_ONCE)
    ]
    for number, own in progress.track(batches, "Measuring poses, batch"):
        part, view = entries.benchmark.parts[number], entries.label_view[label[own]]
        seen, true, matrices = estimates.poses[estimate[own]], labels.poses[label[own]], entries.matrices[view]
        least_mm, least_px = _lower_bounds(part, seen, true, matrices)
        most_mm, most_px = (
            1.001 * max(SHARES[-1] * part.diameter, MILLIMETRES[-1]),
            1.001 * PIXELS[-1] / scales[view].min(),
        )
        close = (least_mm < most_mm) & (length(seen[:, :3, 3] - true[:, :3, 3]) < part.diameter)
        in_space[own[close]] = mssd(part.mesh, true[close], seen[close], part.symmetries, most_mm)[0]
        close = least_px < most_px
        in_image[own[close]] = scales[view[close]] * mspd(
            part.mesh, true[close], seen[close], matrices[close], part.symmetries, most_px
        )
    return PosePairs(estimate, label, in_space, in_image)


def _lower_bounds(part: BopPart, seen: Floats, true: Floats, matrices: Floats) -> tuple[Floats, Floats]:
    """The mean vertex moves no farther than the farthest one; in the image, up to the effect of perspective."""
    middle = part.mesh.vertices.mean(axis=0)
    wander = float(length(transform(part.symmetries, middle) - middle).max()) * 1.1
    points = transform(seen, middle), transform(true, middle)
    # The diameter bounds every vertex's distance from the mean; a matrix that is no rotation may stretch it.
    radii = [part.diameter * np.sqrt(np.square(poses[:, :3, :3]).sum(axis=(1, 2)) / 2) for poses in (seen, true)]
    depths = [np.maximum(point[:, 2] - radius - wander, 1e-9) for point, radius in zip(points, radii, strict=True)]
    planes = [point[:, :2] / np.maximum(point[:, 2:], 1e-9) for point in points]
    per_mm = (1 + length(planes[1])) / depths[1]
    slack = per_mm * (wander + radii[1] * (radii[0] / depths[0] + radii[1] / depths[1]))
    focal = np.abs(matrices[:, [0, 1], [0, 1]]).min(axis=1) - np.abs(matrices[:, 0, 1])
    in_image = np.where(np.minimum(*depths) > 1e-9, focal * (length(planes[0] - planes[1]) - slack), 0)
    return length(points[0] - points[1]) - wander, in_image


def measure_vsd(entries: Entries, pairs: PosePairs) -> Floats:
    """(pairs, tolerances): the share of the visible surface that is missing, extra or misplaced."""
    benchmark, errors = entries.benchmark, np.ones((len(pairs.label), len(SHARES)))
    seen, true = entries.estimates.poses[pairs.estimate, :3, 3], entries.labels.poses[pairs.label, :3, 3]
    with np.errstate(divide="ignore", invalid="ignore"):
        apart = length(seen[:, :2] / seen[:, 2:] - true[:, :2] / true[:, 2:])
        close = np.flatnonzero(apart < entries.diameters[pairs.label] / 2 * (1 / seen[:, 2] + 1 / true[:, 2]))
    renderers = {number: PartRenderer(part.mesh) for number, part in benchmark.parts.items()}
    for position, rows in progress.track(
        list(rows_by_value(entries.label_view[pairs.label[close]]).items()), "VSD in image"
    ):
        camera, depth = benchmark.views[position].camera, benchmark.views[position].images["depth"]()
        name = f"image {frame_name(benchmark.targets.images[position])}"
        require_depth_in_range(depth, camera, entries.labels.poses[entries.label_view == position], name)
        drawn: list[dict[int, Silhouette]] = [
            {
                row: renderers[table.part[row]].render(camera, table.poses[row], offset=TOOLKIT_OFFSET)
                for row in set(side[close[rows]].tolist())
            }
            for table, side in ((entries.estimates, pairs.estimate), (entries.labels, pairs.label))
        ]
        for pair in close[rows]:
            estimate, label = drawn[0][pairs.estimate[pair]], drawn[1][pairs.label[pair]]
            window = (estimate.window | label.window) & whole_image(camera)
            lengths = ray_lengths(camera, window)
            scene = depth[window.within(whole_image(camera))] * lengths
            first, second = estimate.depth_over(window) * lengths, label.depth_over(window) * lengths
            label_shows = is_visible(second, scene, benchmark.visibility_margin_mm)
            estimate_shows = is_visible(first, scene, benchmark.visibility_margin_mm) | (label_shows & (first > 0))
            if union := np.count_nonzero(label_shows | estimate_shows):
                gaps = np.abs(first - second)[label_shows & estimate_shows] / entries.diameters[pairs.label[pair]]
                errors[pair] = 1 - (gaps < SHARES[:, None]).sum(axis=1) / union
    return errors
