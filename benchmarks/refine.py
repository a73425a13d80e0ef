"""The refiner's accuracy and CPU time after warm-up, on public data. Labels serve only to make starts and to score.

    python benchmarks/refine.py [DATA] [--seed N] [--simulated DIR ...]

Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from scipy.stats import chi2, mannwhitneyu

import posegauge as pg
from posegauge.geometry.distances.measures import closest_equivalents
from posegauge.geometry.poses import length, nudge, transform, unit, vector_from_rotation

# Data set, split, sensors, starts, and the targets: median in mm, share under 3 mm, ms an instance.
CASES = [
    ("ipd", "synthetic", "cam1,cam2,cam3", "starts_ipd-synthetic.csv", 0.35, 0.96, 150),
    ("ipd", "synthetic", "cam1,scan1", "starts_ipd-synthetic.csv", 0.07, 0.98, 60),
    ("tless", "four_views", "cam1,cam2,cam3,cam4", "starts_tless-fourviews.csv", 1.3, 0.95, np.inf),
]
REFINER = pg.Refiner()


@cache
def part_of(root, number):
    return pg.read_parts(root / ("models" if (root / "models").is_dir() else "models_eval"), [str(number)], "mm")[
        str(number)
    ]


def perturbed(part, pose, rng, size=5):
    shift, axis = unit(rng.normal(size=(2, 3)))
    return pose @ nudge(np.append(size * shift, np.radians(size) * axis), part.mesh.box_centre)


def refined(dataset, sensors, starts, rng=None, size=5):
    """Errors, confidences, seconds an instance, and the share of labels in the covariance's 95 % region.

    With `rng`, the labels are moved afresh by `size` mm and degrees.
    """
    errors, confidences, held, seconds = [], [], [], 0.0
    for image in sorted(set(starts.image_ids)):
        views = [dataset.view(image, sensor) for sensor in sensors]
        views = [pg.View(v.camera, v.camera_from_world, {k: cache(f) for k, f in v.images.items()}) for v in views]
        own, labels = starts.take(starts.positions_in([image]) == 0), dataset.labels([image], sensors[0])
        parts = [part_of(dataset.root, number) for number in own.part]
        alike = [labels.poses[labels.part == number] for number in own.part]
        truths = [
            each[length(each[:, :3, 3] - pose[:3, 3]).argmin()] for each, pose in zip(alike, own.poses, strict=True)
        ]
        poses = [perturbed(*pair, rng, size) for pair in zip(parts, truths, strict=True)] if rng else own.poses
        warm = np.unique(own.part, return_index=True)[1]
        REFINER.refine(views, [parts[row] for row in warm], own.poses[warm])
        began = time.process_time()
        results = REFINER.refine(views, parts, poses)
        seconds += time.process_time() - began
        for part, result, truth in zip(parts, results, truths, strict=True):
            errors.append(pg.mvd(part.mesh, result.pose, truth, part.symmetry))
            confidences.append(result.confidence)
            held.append(result.covariance is not None and holds(part, result, truth))
    return np.array(errors), np.array(confidences), seconds / len(errors), np.mean(held)


def holds(part, result, truth):
    truth = closest_equivalents(part.mesh, truth, result.pose, part.symmetry)[1]
    shift = transform(result.pose, part.mesh.box_centre) - transform(truth, part.mesh.box_centre)
    miss = np.append(shift, vector_from_rotation(result.pose[:3, :3] @ truth[:3, :3].T))
    return miss @ np.linalg.solve(result.covariance, miss) < chi2.ppf(0.95, len(miss))


def agreeing(root, rng):
    dataset, count = pg.BopDataset(root, "val"), 0
    view, labels = dataset.view((0, 3), "photoneo"), dataset.labels([(0, 3)], "photoneo")
    for number, label in zip(labels.part, labels.poses, strict=True):
        part = part_of(root, number)
        results = REFINER.refine([view], [part] * 10, [perturbed(part, label, rng) for _ in range(10)])
        poses = np.array([each.pose for each in results])
        count += max((pg.mvd(part.mesh, poses, pose, part.symmetry) < 1).sum() for pose in poses)
    return count


def separation(case, errors, confidences):
    right, wrong = confidences[errors < 3], confidences[errors >= 3]
    area = mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)
    return f"{case}: AUROC {area:.3f} on {len(right)} right and {len(wrong)} wrong poses (target 0.95)", area >= 0.95


def simulated(folders, rng):
    for sensors in (["basler-hr1", "basler-hr2", "basler-hr3"], ["photoneo"]):
        runs = []
        for dataset in map(pg.BopDataset, folders):
            labels = dataset.labels(dataset.images(sensors[0]), sensors[0])
            runs += [refined(dataset, sensors, labels, rng, size)[:2] for size in (5, 25)]
        yield separation(f"simulated {','.join(sensors)}", *np.hstack(runs))


def results(data, rng):
    for name, split, sensors, file, median, share, milliseconds in CASES:
        given = pg.BopDataset(data / name, split), sensors.split(","), pg.read_bop_results(data / "results" / file)
        errors, confidences, seconds, held = refined(*given)
        case, found, within = f"{name}/{split} {sensors}", np.median(errors), np.mean(errors < 3)
        yield f"{case}: median {found:.3f} mm (target {median})", found <= median
        yield f"{case}: {within:.1%} under 3 mm (target {share:.0%})", within >= share
        yield f"{case}: {1000 * seconds:.0f} ms an instance (target {milliseconds})", 1000 * seconds <= milliseconds
        yield f"{case}: the 95 % region holds {held:.1%} of the labels", True
        # Starts that are too far off supply the wrong poses.
        yield separation(case, *np.hstack([(errors, confidences), refined(*given, rng, 20)[:2]]))
        again = refined(*given, rng)[0]
        yield f"{case}: from new starts, median {np.median(again):.3f} mm and {np.mean(again < 3):.1%} under 3 mm", True
    count = agreeing(data / "ipd", rng)
    yield f"ipd/val photoneo: {count} of 60 starts agree within 1 mm (target 59)", count >= 59


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, nargs="?", default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--simulated", type=Path, nargs="+", metavar="DIR", help="sets with basler-hr and photoneo")
    arguments, missed = parser.parse_args(), False
    rng = np.random.default_rng(arguments.seed)
    for line, is_met in simulated(arguments.simulated, rng) if arguments.simulated else results(arguments.data, rng):
        print("ok  " if is_met else "MISS", line, flush=True)
        missed |= not is_met
    sys.exit(missed)
