"""A trained model's recall, through the command, and its CPU time after warm-up.

    python benchmarks/learn.py MODEL DIR ...

Each DIR is a simulated set with the five basler-hr cameras. Exits with 1 if a target is missed.
"""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from estimate import by_command, errors_of
from refine import part_of

import posegauge as pg
from posegauge.geometry.poses import angle_between, length, transform


def within_gate(root, labels, found):
    """10 mm and 10 degrees."""
    passed = []
    for image, number, label in zip(labels.image_ids, labels.part, labels.poses, strict=True):
        part = part_of(root, number)
        poses = (
            found.poses[(found.positions_in([image]) == 0) & (found.part == number)] if found else np.zeros((0, 4, 4))
        )
        is_near = length(transform(poses, part.shape.centre) - transform(label, part.shape.centre)) < 10
        passed.append(
            any(angle_between(part.symmetry.align(pose, label), label) < np.radians(10) for pose in poses[is_near])
        )
    return np.array(passed)


def warm_seconds(model, root):
    """With the files read, but the exposures still to fuse."""
    dataset = pg.BopDataset(root)
    views = [dataset.view((0, 0), f"basler-hr{number}") for number in range(1, 6)]
    views = [pg.View(v.camera, v.camera_from_world, {}, {t: cache(f) for t, f in v.exposures.items()}) for v in views]
    estimator = pg.Estimator(pg.read_parts(root / "models").values(), stages=pg.LearnedModel(model).stages())
    estimator.estimate(views)
    began = time.process_time()
    count = len(estimator.estimate(views))
    return time.process_time() - began, count


def results(model, roots):
    for name, words, target in (
        ("within 3 mm", [], 0.8),
        ("within 10 mm and 10 degrees, unrefined", ["--no-refine"], 0.9),
    ):
        passed, numbers, errors, wrong = [], [], [], 0
        for root in roots:
            found = by_command(root, "test", "basler-hr", "--model", model, *words)
            labels, own, others = errors_of(root, "test", "basler-hr1", found)
            is_shown = labels.visible >= 0.5
            passed += (within_gate(root, labels, found) if words else own < 3)[is_shown].tolist()
            numbers, errors, wrong = (
                numbers + labels.part[is_shown].tolist(),
                errors + own[is_shown].tolist(),
                wrong + (others > 15).sum(),
            )
        missed = sorted(np.array(numbers)[~np.array(passed)].tolist())
        text = f"{np.mean(passed):.1%} of {len(passed)} {name} (target {target:.0%}), median {np.median(errors):.2f} mm"
        yield f"{text}, {wrong} poses over 15 mm off; missed objects {missed}", np.mean(passed) >= target
    seconds, count = warm_seconds(model, roots[0])
    yield f"{seconds:.1f} s for five views and {count} poses (target 15)", seconds < 15


if __name__ == "__main__":
    is_missed = False
    for line, is_met in results(Path(sys.argv[1]), list(map(Path, sys.argv[2:]))):
        print("ok  " if is_met else "MISS", line, flush=True)
        is_missed |= not is_met
    sys.exit(is_missed)
