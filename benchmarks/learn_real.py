"""Models that are trained from CAD alone, on the real RGB-D sets and the photographs of heaps.

    python benchmarks/learn_real.py WORK [--data DATA] [--only SET ...] [-- TRAIN OPTIONS]

Each set gets a model and overlays in the folder WORK. A finished model is kept.
"""

import argparse
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

import posegauge as pg

DISTANCES_MM = {
    "printed_parts": 430,
    "steel_pins": 490,
    "cups": 700,
    "packed_boxes": 500,
    "ycbv": 850,
    "heap_photos": 790,
}
HEAP_CAMERA = {"fx": 2395.69, "fy": 2395.69, "cx": 387.86, "cy": 508.67, "width": 1280, "height": 1024}
RIGHT_DIAMETERS = 0.1


def run(*words):
    subprocess.run([sys.executable, "-m", "posegauge", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def trained(work, name, meshes, options):
    run("train", "--parts", meshes, "--distance-mm", DISTANCES_MM[name], *options, "--out", work / name)
    return work / name


def rgbd(data, work, name, options):
    root, table = data / "rgbd" / name, work / f"{name}.csv"
    model = trained(work, name, root / "models", options)
    run("estimate", "--dataset", root, "--model", model, "--overlay", work / f"{name}-overlays", "--out", table)
    found, wanted, false = runpy.run_path(data.parent / "bench/count_found.py")["count"](table, root)
    yield f"{name}: {found} of {wanted}, and {false} false poses"


def heap_photos(data, work, name, options):
    """Only the upper parts have labels, so another pose need not be false."""
    root = data / name
    model, labels = trained(work, name, root / "parts", options), pg.read_estimates(root / "truth.csv")
    (camera := work / "camera.json").write_text(json.dumps(HEAP_CAMERA))
    for own, part in pg.read_parts(root / "parts").items():
        table, photo = work / f"{own}.csv", root / f"{own}_test000.png"
        chosen = ["--parts", root / "parts", "--objects", own, "--model", model, "--overlay", work / f"{own}.png"]
        run("estimate", "--image", photo, "--intrinsics", camera, *chosen, "--out", table)
        truth = labels.camera_from_part[labels.parts == own]
        is_right = np.zeros((len(truth), 0), bool)
        if len(table.read_text().splitlines()) > 1:
            errors = pg.mvd(part.mesh, pg.read_estimates(table).camera_from_part, truth[:, None], part.symmetry)
            is_right = errors < RIGHT_DIAMETERS * part.mesh.diameter
        yield f"{name}, {own}: {is_right.any(axis=1).sum()} of {len(truth)}, and {(~is_right.any(axis=0)).sum()} others"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--only", nargs="+", choices=DISTANCES_MM, default=list(DISTANCES_MM))
    parser.add_argument("options", nargs="*", help="of `train`, such as --minutes 20")
    given = parser.parse_intermixed_args()
    for name in given.only:
        for line in (heap_photos if name == "heap_photos" else rgbd)(given.data, given.work, name, given.options):
            print(line, flush=True)
