"""The refiner beside small_gicp, and the estimator beside OpenCV's point-pair matcher, on IPD's rendered frame.

    python -m pip install small_gicp && python benchmarks/peers.py [DATA]

The point-pair matcher needs opencv-contrib-python-headless in place of the plain build. Times are CPU seconds without
preparing the parts. The peers get the depth alone, so posegauge runs both with and without the image.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
import small_gicp
import trimesh
from estimate import errors_of, scored_in_synthetic
from refine import part_of, refined
from scipy.spatial import KDTree

import posegauge as pg
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.cues.surface_points import smooth_points
from posegauge.geometry.poses import invert, transform

DATA = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "shared" / "data"
ROOT, IMAGE, NUMBERS = DATA / "ipd", (0, 2), [0, 8, 18, 19, 20]
# The matcher's time grows with the fourth power of how small a part is, so it gets the two largest.
LARGEST = [19, 20]
DATASET = pg.BopDataset(ROOT, "synthetic")
SCAN = DATASET.view(IMAGE, "scan1")


def samples_of(part, count):
    mesh = trimesh.Trimesh(part.mesh.vertices, part.mesh.faces, process=False)
    points, faces = trimesh.sample.sample_surface(mesh, count, seed=0)
    return np.hstack([points, mesh.face_normals[faces]])


def gicp(depth, part, samples, pose):
    """The model's samples that face the camera, against the readings around them."""
    shown = samples[np.vecdot(samples[:, 3:], invert(pose)[:3, 3] - samples[:, :3]) > 0, :3]
    pixels = SCAN.camera.project(transform(pose, shown))
    low, high = np.clip([pixels.min(axis=0) - 20, pixels.max(axis=0) + 20], 0, len(depth) - 1).astype(int)
    rows, columns = np.mgrid[low[1] : high[1], low[0] : high[0]].reshape(2, -1)
    cloud = SCAN.camera.rays(np.column_stack([columns, rows]).astype(float)) * depth[rows, columns, None]
    if len(cloud) < 100:
        return pose
    target, tree = small_gicp.preprocess_points(cloud, 1.0)
    source = small_gicp.preprocess_points(shown, 1.0)[0]
    for reach_mm in (10, 4, 1.5):
        pose = small_gicp.align(target, source, tree, pose, max_correspondence_distance=reach_mm).T_target_source
    return pose


def show(name, errors, seconds, unit):
    share = f"{np.mean(errors < 3):.1%} of {len(errors)} under 3 mm"
    print(f"{name:34} median {np.median(errors):.3f} mm, {share}, {seconds:.3f} s {unit}", flush=True)


def as_rows(numbers, poses):
    zeros = np.zeros(len(numbers), int)
    return pg.BopPoses(zeros + IMAGE[0], zeros + IMAGE[1], np.array(numbers), np.array(poses))


def refinement():
    starts, depth = pg.read_bop_results(DATA / "results/starts_ipd-synthetic.csv"), SCAN.images["depth"]()
    samples = {number: samples_of(part_of(ROOT, number), 10_000) for number in NUMBERS}
    began = time.process_time()
    poses = [gicp(depth, part_of(ROOT, n), samples[n], pose) for n, pose in zip(starts.part, starts.poses, strict=True)]
    seconds = (time.process_time() - began) / len(poses)
    show("small_gicp", errors_of(ROOT, "synthetic", "cam1", as_rows(starts.part, poses))[2], seconds, "an instance")
    errors, _, seconds = refined(DATASET, ["cam1", "scan1"], starts)
    show("posegauge refine, image and depth", errors, seconds, "an instance")


def point_pairs(number, cloud, depth):
    """OpenCV's best 150 poses, each through GICP, and those kept that the depth confirms."""
    part, matcher = part_of(ROOT, number), cv2.ppf_match_3d.PPF3DDetector(0.05, 0.05)
    samples = samples_of(part, 5000)
    matcher.trainModel(samples.astype(np.float32))
    began, tree = time.process_time(), KDTree(cloud[:, :3])
    step = 0.05 * part.mesh.diameter / np.ptp(cloud[:, :3], axis=0).mean()
    kept = []
    for match in matcher.match(cloud.astype(np.float32), 1 / 5, step)[:150]:
        pose = gicp(depth, part, samples, np.array(match.pose))
        if np.mean(tree.query(transform(pose, samples[:300, :3]), distance_upper_bound=2)[0] < 2) > 0.15:
            kept.append(pose)
    return kept, time.process_time() - began


def estimation():
    labels, parts = DATASET.labels([IMAGE], "cam1"), [part_of(ROOT, number) for number in LARGEST]
    scored = [row for row in scored_in_synthetic(ROOT) if labels.part[row] in LARGEST]
    estimator = pg.Estimator(parts)
    estimator.estimate([SCAN])
    for name, views in (("depth", [SCAN]), ("image and depth", [DATASET.view(IMAGE, "cam1"), SCAN])):
        began = time.process_time()
        found = estimator.estimate(views)
        seconds = (time.process_time() - began) / len(parts)
        rows = as_rows([int(each.part.name) for each in found], [each.pose for each in found])
        show(f"posegauge estimate, {name}", errors_of(ROOT, "synthetic", "cam1", rows)[1][scored], seconds, "a part")
    if not hasattr(cv2, "ppf_match_3d"):
        return print("OpenCV's point-pair matcher is not installed.")
    cloud, depth = smooth_points(cues_of([SCAN], ["depth"])[0]), SCAN.images["depth"]()
    runs = {number: point_pairs(number, cloud, depth) for number in LARGEST}
    rows = as_rows([n for n in runs for _ in runs[n][0]], [pose for poses, _ in runs.values() for pose in poses])
    seconds = np.mean([seconds for _, seconds in runs.values()])
    return show(
        "OpenCV point pairs, then GICP", errors_of(ROOT, "synthetic", "cam1", rows)[1][scored], seconds, "a part"
    )


if __name__ == "__main__":
    refinement()
    estimation()
