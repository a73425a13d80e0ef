"""The estimator on five simulated Basler-HR with realistic flaws, in each light and in a heap, through the command.

    python benchmarks/cameras_alone.py WORK_FOLDER [--seeds 301] [--frames 1] [--parts DIR] [--simulate-only]

A part must be found if half of it is visible, and a pose is right within 3 mm. The folder keeps the simulated sets.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from estimate import by_command, errors_of

CARRIERS = ["basket", "patterned-board", "dark-board"]
CASES = ["room", "daylight", "spotlight", "heap"]
TOLERANCE_MM = 3


def simulated(folder, case, seed, frames, parts):
    words = ["--cameras", "basler-hr", "--sensors", "realistic", "--seed", seed, "--frames", frames]
    if case == "heap":
        words += ["--carrier", "bin", "--instances", 30, "--renderer", "soft"]
    else:
        words += ["--carrier", CARRIERS[seed % len(CARRIERS)], "--instances", 14, "--lighting", case]
    out = folder / f"{case}-{seed}"
    line = ["-m", "posegauge", "simulate", *words, *(["--parts", parts] if parts else []), "--out", out]
    subprocess.run([sys.executable, *map(str, line)], check=True, capture_output=True)
    return out


def scored(root):
    """Parts found, parts to find, poses that are off or repeat another, poses, and seconds a frame."""
    found = by_command(root, "test", "basler-hr")
    labels, errors, others = errors_of(root, "test", "basler-hr1", found)
    is_hit, is_wanted = errors < TOLERANCE_MM, labels.visible >= 0.5
    seconds = found.seconds.mean() if found else np.nan
    return np.sum(is_hit & is_wanted), is_wanted.sum(), len(others) - is_hit.sum(), len(others), seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", default="301")
    parser.add_argument("--frames", type=int, default=1)
    parser.add_argument("--parts", type=Path)
    parser.add_argument("--simulate-only", action="store_true")
    arguments = parser.parse_args()
    seeds = [int(seed) for seed in arguments.seeds.split(",")]
    for case in CASES:
        roots = [simulated(arguments.folder, case, seed, arguments.frames, arguments.parts) for seed in seeds]
        if not arguments.simulate_only:
            found, wanted, wrong, poses, seconds = np.sum([scored(root) for root in roots], axis=0)
            text = f"{found:.0f} of {wanted:.0f} found; {wrong:.0f} of {poses:.0f} poses are wrong"
            print(f"{case}: {text}; {seconds / len(roots):.1f} s a frame", flush=True)
