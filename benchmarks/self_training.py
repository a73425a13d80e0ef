"""How many of its misses a model loses by training on the labels that its own cell makes.

    python benchmarks/self_training.py MODEL WORK [--steps N] [--control] [-- SIMULATE OPTIONS]

MODEL must still have its scenes, whose meshes fill a simulated cell. It estimates 30 robot poses whose true labels are
deleted, `label` fits those to the images, and `train --from` learns from them. Both models are then scored on other
arrangements and poses. The control trains as long on renders alone. Finished work in the folder WORK is kept.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from estimate import errors_of

import posegauge as pg

CELL = ["--cameras", "basler-lr", "--scale", 0.6, "--sensors", "realistic", "--instances", 14]
TRAINING_SEED, TEST_SEEDS, TEST_FRAMES = 500, (504, 505, 506), 4
# With these cameras, the calibration errors alone move a pose by about 3 mm.
FOUND_MM = 10


def run(out, *words):
    if not out.exists() or words[0] == "train":
        subprocess.run([sys.executable, "-m", "posegauge", *map(str, [*words, "--out", out])], check=True)
    return out


def unlabelled_run(work, cell):
    root = run(work / "run", "simulate", *cell, "--frames", 30, "--seed", TRAINING_SEED)
    for labels in root.glob("test/*/scene_gt*"):
        labels.unlink()
    return root


def score(model, roots):
    for name, words in ((model.name, []), (f"{model.name}-unrefined", ["--no-refine"])):
        errors, false = [], 0
        for root in roots:
            table = run(
                root.parent / f"{name}-{root.name}.csv", "estimate", "--dataset", root, "--model", model, *words
            )
            labels, own, others = errors_of(root, "test", pg.BopDataset(root).sensors[0], pg.read_bop_results(table))
            errors += own[labels.visible >= 0.5].tolist()
            false += (others >= FOUND_MM).sum()
        misses = (np.array(errors) >= FOUND_MM).sum()
        yield f"{name}: {misses} of {len(errors)} parts are not within {FOUND_MM} mm; {false} false poses"


def results(model, work, steps, control, cell):
    parts = ["--parts", model / "data" / "models"]
    cell = [*parts, *cell]
    tests = [run(work / f"test-{n}", "simulate", *cell, "--frames", TEST_FRAMES, "--seed", n) for n in TEST_SEEDS]
    yield from score(model, tests)
    root = unlabelled_run(work, cell)
    found = run(work / "run.csv", "estimate", "--dataset", root, "--model", model)
    labels = run(work / "labels", "label", found, "--dataset", root, "--reference", "images")
    more = ["train", *parts, "--from", model, "--steps", steps]
    yield from score(run(work / "self-trained", *more, "--data", labels / "train"), tests)
    if control:
        yield from score(run(work / "control", *more), tests)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--control", action="store_true")
    parser.add_argument("cell", nargs="*", help="further options of `simulate`, which override the default cell's")
    given = parser.parse_intermixed_args()
    for line in results(given.model, given.work, given.steps, given.control, [*CELL, *given.cell]):
        print(line, flush=True)
