"""The estimator's recall, through the command, and its CPU time after warm-up. Labels serve only to score.

    python benchmarks/estimate.py [--data DATA] [--only public|reports] [--simulated DIR ...]

Each DIR is an output of `posegauge simulate --renderer physical --cameras basler-hr,photoneo`. Exits with 1 if a target
is missed.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from refine import part_of

import posegauge as pg


def by_command(root, split, sensors, *words):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "found.csv"
        chosen = ["--sensors", sensors] if sensors else []
        line = ["-m", "posegauge", "estimate", "--dataset", root, "--split", split, *chosen, *words, "--out", out]
        subprocess.run([sys.executable, *map(str, line)], check=True, capture_output=True)
        return pg.read_bop_results(out) if len(out.read_text().splitlines()) > 1 else None


def errors_of(root, split, sensor, found, images=None):
    """The labels, each one's distance to the nearest estimate, and each estimate's to the nearest label."""
    dataset = pg.BopDataset(root, split)
    labels = dataset.labels(images or dataset.images(sensor), sensor)
    gaps = np.full((len(labels), len(found or ())), np.inf)
    for row, (image, number, pose) in enumerate(zip(labels.image_ids, labels.part, labels.poses, strict=True)):
        if found and (alike := (found.positions_in([image]) == 0) & (found.part == number)).any():
            part = part_of(root, number)
            gaps[row, alike] = pg.mvd(part.mesh, found.poses[alike], pose, part.symmetry)
    return labels, gaps.min(axis=1, initial=np.inf), gaps.min(axis=0)


def warm_seconds(root, split, image, sensors, numbers):
    views = [pg.BopDataset(root, split).view(image, sensor) for sensor in sensors]
    estimator = pg.Estimator([part_of(root, number) for number in numbers])
    estimator.estimate(views)
    began = time.process_time()
    estimator.estimate(views)
    return time.process_time() - began


def scored_in_synthetic(root):
    return json.loads((root / "synthetic/000000/scored_instances.json").read_text())["2"]


def public(data):
    root = data / "ipd"
    _, errors, others = errors_of(
        root, "val", "photoneo", by_command(root, "val", "photoneo", "--objects", 18), [(0, 3)]
    )
    hits, extra, seconds = (
        (errors < 6).sum(),
        (others >= 6).sum(),
        warm_seconds(root, "val", (0, 3), ["photoneo"], [18]),
    )
    yield f"ipd/val photoneo: {hits} of 6 within 6 mm, {extra} others (target 6, at most 2)", hits == 6 and extra <= 2
    yield f"ipd/val photoneo: {seconds:.1f} s (target 5)", seconds <= 5
    absent = len(by_command(root, "val", "photoneo", "--objects", "1,4,11,14,19,20") or ())
    yield f"ipd/val photoneo: {absent} detections of six parts that are not there (target 0)", absent == 0
    for sensors, target in (("cam1,scan1", 0.9), ("scan1", 0), ("cam1,cam2,cam3", 0.7)):
        found = by_command(root, "synthetic", sensors, "--objects", "0,8,18,19,20")
        _, errors, others = errors_of(root, "synthetic", "cam1", found)
        share = np.mean(errors[scored_in_synthetic(root)] < 3)
        text = f"{share:.1%} within 3 mm, {(others >= 3).sum()} of {len(others)} wrong, {found.seconds[0]:.0f} s"
        yield f"ipd/synthetic {sensors}: {text} (target {target:.0%})", share >= target
    seconds = warm_seconds(root, "synthetic", (0, 2), ["cam1", "scan1"], [0, 8, 18, 19, 20]) / 5
    yield f"ipd/synthetic cam1,scan1: {seconds:.1f} s a part type (target 10)", seconds <= 10


def reports(data):
    """One photograph cannot fix the range, so these need a lower confidence."""
    lmo = [
        image for image in pg.BopDataset(data / "lmo").images("") if pg.BopDataset(data / "lmo").view(image, "").images
    ]
    for name, split, use in (
        ("tless", "frames", "edges"),
        ("bearing", "test", "edges,depth"),
        ("bearing", "test", "edges"),
    ):
        dataset = pg.BopDataset(data / name, split)
        numbers = ",".join(map(str, np.unique(dataset.labels(dataset.images(""), "").part)))
        found = by_command(data / name, split, "", "--use", use, "--objects", numbers, "--least-confidence", 0.1)
        _, errors, others = errors_of(data / name, split, "", found)
        best = found.scores.max() if found else 0
        text = f"errors {np.sort(errors).round(1).tolist()} mm, {len(others)} poses, the most confident {best:.2f}"
        yield f"{name}/{split} {use}: {text}", True
    starts = pg.read_bop_results(data / "results/megapose_lmo-test.csv")
    starts = starts.take(starts.positions_in(lmo) >= 0)
    for search_mm in (5, 30):
        with tempfile.TemporaryDirectory() as folder:
            line = ["-m", "posegauge", "refine", data / "results/megapose_lmo-test.csv", "--dataset", data / "lmo"]
            line += ["--search-mm", search_mm, "--out", Path(folder) / "refined.csv"]
            subprocess.run([sys.executable, *map(str, line)], check=True, capture_output=True)
            refined = pg.read_bop_results(Path(folder) / "refined.csv")
        before, after = (np.median(errors_of(data / "lmo", "test", "", each, lmo)[2]) for each in (starts, refined))
        yield f"MegaPose on LM-O, --search-mm {search_mm}: median {before:.1f} mm before, {after:.1f} mm after", True


def simulated(folders):
    for sensors, target in (("basler-hr", 0.85), ("basler-hr,photoneo", 0.95)):
        errors, missed, seconds, wrong = [], [], [], 0
        for root in folders:
            found = by_command(root, "test", sensors)
            labels, own, others = errors_of(root, "test", "basler-hr1", found)
            wrong += (others >= 3).sum()
            errors += own[labels.visible >= 0.5].tolist()
            missed += labels.part[(own >= 3) & (labels.visible >= 0.5)].tolist()
            seconds.append(found.seconds.mean())
            print(f"     {root.name} {sensors}: objects missed so far {missed}", flush=True)
        share = np.mean(np.array(errors) < 3)
        text = f"{share:.1%} of {len(errors)} within 3 mm, median {np.median(errors):.2f} mm"
        text += f", {wrong} wrong poses, {np.mean(seconds):.0f} s a capture"
        yield f"simulated {sensors}: {text} (target {target:.0%})", share >= target
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    yield f"peak memory {megabytes:.0f} MB with five 5 MP views and a scan (target 2,000 for four)", megabytes < 2000


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--only", choices=["public", "reports"])
    parser.add_argument("--simulated", type=Path, nargs="+", metavar="DIR")
    arguments, is_missed = parser.parse_args(), False
    runs = (
        [simulated(arguments.simulated)]
        if arguments.simulated
        else [run(arguments.data) for run in (public, reports) if arguments.only in (None, run.__name__)]
    )
    for line, is_met in (each for run in runs for each in run):
        print("ok  " if is_met else "MISS", line, flush=True)
        is_missed |= not is_met
    sys.exit(is_missed)
