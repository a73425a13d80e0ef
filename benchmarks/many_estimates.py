"""100,000 estimates on IPD's meshes, all of which count: python benchmarks/many_estimates.py IPD FOLDER.

The validation labels are repeated to 1,000 images, each with 100 estimates that are 0.3 to 30 mm off.
"""

import json
import sys
from pathlib import Path

import numpy as np

import posegauge as pg
from posegauge.formats.bop.results import bop_results_csv
from posegauge.geometry.poses import nudge

source, folder = Path(sys.argv[1]), Path(sys.argv[2])
dataset, random, batches = pg.BopDataset(source, "val"), np.random.default_rng(0), []
images = dataset.images("photoneo", "scene_gt")
for scene in range(50):
    chosen = [images[index] for index in random.integers(len(images), size=20)]
    (path := folder / f"ipd/test/{scene:06d}").mkdir(parents=True)
    for name in (f"scene_{stem}_photoneo.json" for stem in ("camera", "gt", "gt_info")):
        (path / name).write_text(
            json.dumps(dict(enumerate(dataset.document(each, name)[image] for each, image in chosen)))
        )
    for number, image in enumerate(chosen):
        labels = dataset.labels([image], "photoneo")
        rows = labels.take(random.integers(len(labels), size=100))
        steps = random.normal(0, 10 ** random.uniform(-0.5, 1.5, (100, 1)), (100, 6)) * np.repeat([1, 0.015], 3)
        batches.append(
            (np.full(100, scene), np.full(100, number), rows.part, nudge(steps, rows.poses[:, :3, 3]) @ rows.poses)
        )
(folder / "ipd/models_eval").symlink_to(source.resolve() / "models_eval")
estimates = pg.BopPoses(*map(np.concatenate, zip(*batches, strict=True)), random.random(100_000), np.ones(100_000))
(folder / "many_ipd-test.csv").write_bytes(bop_results_csv(estimates))
