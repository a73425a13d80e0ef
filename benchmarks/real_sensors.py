"""The estimator on the real RGB-D sets: at other resolutions, asked for absent parts, and with a set left out.

    python benchmarks/real_sensors.py [--data DATA] [--frames N] [--only resolution|absent|left_out]

benchmarks/point_pairs.py has its recall and speed on the frames as they are.
"""

import argparse
import runpy
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

import posegauge as pg
from posegauge.estimate.cues.pictures import reduced_view
from posegauge.formats.bop.results import bop_results_csv

SETS = ["printed_parts", "steel_pins", "cups", "packed_boxes", "ycbv"]
THRESHOLDS = np.arange(3, 9) / 10


def estimator_for(root, **options):
    numbers = [str(int(path.stem[4:])) for path in sorted(root.glob("models/*.ply"))]
    parts = [replace(part, name=name) for name, part in pg.read_parts(root / "models", numbers, "mm").items()]
    return pg.Estimator(parts, cache=user_cache_path("posegauge"), **options)


def frames_of(root, count):
    dataset = pg.BopDataset(root)
    images = dataset.images("")
    return {image: dataset.view(image, "") for image in images[:: -(-len(images) // count)]}


def counted(root, rows):
    """How many of the (image, pose) `rows` are right, and how many false."""
    scene, image = np.reshape([at for at, _ in rows], (-1, 2)).astype(int).T
    numbers, scores = np.reshape([(int(each.part.name), each.confidence) for _, each in rows], (-1, 2)).T
    poses = np.reshape([each.pose for _, each in rows], (-1, 4, 4))
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "found.csv"
        table.write_bytes(bop_results_csv(pg.BopPoses(scene, image, numbers.astype(int), poses, scores, 0 * scores)))
        found, _, false = runpy.run_path(root.parents[2] / "bench/count_found.py")["count"](table, root)
    return found, false


def poses_in(frames, estimator, factor=1):
    return [(at, each) for at, view in frames.items() for each in estimator.estimate([reduced_view(view, factor)])]


def resolution(data, count):
    for name in SETS:
        root, results = data / "rgbd" / name, []
        estimator, frames = estimator_for(root), frames_of(root, count)
        for factor in (0.5, 1, 2):
            found, false = counted(root, poses_in(frames, estimator, factor))
            results.append(f"x{factor}: {found} found, {false} false")
        yield f"{name}, {len(frames)} frames: {'; '.join(results)}"


def left_out(data, count):
    """Each set at the least confidence that gives the other four the most right poses beyond their false ones."""
    counts = []
    for root in (data / "rgbd" / name for name in SETS):
        rows = poses_in(frames_of(root, count), estimator_for(root, least_confidence=THRESHOLDS[0]))
        counts.append([counted(root, [row for row in rows if row[1].confidence >= least]) for least in THRESHOLDS])
    gains = np.array(counts) @ [1, -1]
    for name, own, own_gains in zip(SETS, counts, gains, strict=True):
        best = (gains.sum(axis=0) - own_gains).argmax()
        yield f"{name} at {THRESHOLDS[best]}: {own[best][0]} found, {own[best][1]} false"


def absent(data, count):
    for asked in SETS:
        estimator, results = estimator_for(data / "rgbd" / asked), []
        for name in [name for name in SETS if name != asked]:
            frames = frames_of(data / "rgbd" / name, count)
            results.append(
                f"{sum(len(estimator.estimate([view])) for view in frames.values())} in {len(frames)} of {name}"
            )
        yield f"poses of {asked}: {', '.join(results)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--frames", type=int, default=15, help="at most so many of each set")
    parser.add_argument("--only", choices=["resolution", "absent", "left_out"])
    arguments = parser.parse_args()
    for run in (resolution, absent, left_out):
        for line in run(arguments.data, arguments.frames) if arguments.only in (None, run.__name__) else ():
            print(line, flush=True)
