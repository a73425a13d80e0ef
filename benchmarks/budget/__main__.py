"""Does the budget name the right causes, and does its correction hold on a new run? Only `real` is not simulated."""

import argparse
import contextlib
import io
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import posegauge as pg
from budget.cells import CAUSES, Cell
from budget.oracle import corrected_by_oracle
from budget.real import report
from posegauge.cli import main
from posegauge.evaluate import evaluation

# A robot fault of this strength puts the flange a millimetre off, on average.
STRENGTH_OF_ONE_MM = 0.7


def evaluate(arguments, out):
    with contextlib.redirect_stdout(io.StringIO()):
        status = main(["evaluate", *map(str, arguments), "--out", str(out), "--no-report"])
    assert status == 0, arguments
    return json.loads((out / "summary.json").read_text())


def run(cell, capture, folder, options):
    files = cell.write(capture, folder / "first", with_joints=not options.no_joints)
    return evaluate(files, folder / "fitted")["budget"]


def mean_mvd(arguments, folder):
    return evaluate(arguments, folder / "checked")["overall"]["mvd_mm"]["mean"]


def ranked(budget):
    return sorted(
        (cause for cause in CAUSES if budget[cause]["removes_mm"] > 0), key=lambda cause: -budget[cause]["removes_mm"]
    )


def three_causes(seed, among=CAUSES):
    return tuple(map(str, np.random.default_rng(seed).choice(among, 3, replace=False)))


def naming(seeds, folder, options):
    """Targets: one cause is first in 95 % of runs; three are named exactly in 90 %; with none, at most 5 % name any."""
    for name in options.cases:
        first, exact, wrong = 0, 0, Counter()
        for seed in seeds:
            causes = {"none": (), "three": three_causes(seed)}.get(name, (name,))
            cell = Cell(seed, causes, options.parts, options.strength)
            named = ranked(run(cell, cell.capture(options.frames), folder, options))
            first += set(named[:1]) <= set(causes) and bool(named) == bool(causes)
            exact += set(named) == set(causes)
            wrong.update(
                [f"+{each}" for each in named if each not in causes]
                + [f"-{each}" for each in causes if each not in named]
            )
        print(f"{name:9} first {first}/{len(seeds)}, exactly {exact}/{len(seeds)}", dict(wrong) or "", flush=True)


def correcting(seeds, folder, options):
    """Target: the new run's error is within 15 % of the noise floor, and of the forecast."""
    ratios = []
    for seed in seeds:
        cell = Cell(seed, three_causes(seed), options.parts, options.strength)
        first, second = cell.capture(options.frames), cell.capture(options.frames, is_warm=True)
        forecast = run(cell, first, folder, options)["corrected"]["mvd_mm"]
        after = mean_mvd([*cell.write(second, folder / "second"), "--correction", folder / "fitted"], folder)
        best = mean_mvd(cell.write(corrected_by_oracle(cell, first, second), folder / "second"), folder)
        floor = Cell(seed).capture(500).mean_mvd
        ratios.append((after / floor, after / forecast, best / floor))
    names = "corrected error / noise floor", "corrected error / forecast", "oracle's error / noise floor"
    for name, each in zip(names, np.transpose(ratios), strict=True):
        within = np.count_nonzero(np.abs(each - 1) <= 0.15)
        spread = f"median {np.median(each):.2f}, {each.min():.2f} to {each.max():.2f}"
        print(f"{name}: {spread}; {within}/{len(each)} within 15 %")


def margins(seeds, folder, options):
    """Target: `calibrate`'s margins hold the truth in 90 % of runs, under robot error."""
    for true_mm, stated_mm in ((0.2, None), (0.6, None), (1.5, None), (0.6, 0.6), (0, None), (0, 0)):
        for frames in (15, 30, 100):
            ratios = []
            for seed in seeds:
                cell = Cell(seed, ("robot",), 1, STRENGTH_OF_ONE_MM * true_mm)
                capture = cell.capture(frames)
                found = pg.calibrate_hand_eye(
                    capture.estimates[:, 0], capture.logged, camera_on_robot=cell.is_wrist, robot_error_mm=stated_mm
                )
                turn = Rotation.from_matrix((found.mount_from_camera @ np.linalg.inv(cell.hand_eye))[:3, :3])
                error = np.append((found.mount_from_camera - cell.hand_eye)[:3, 3], turn.as_rotvec())
                ratios.append(np.abs(error) / found.margins)
            held = np.less_equal(ratios, 1)
            print(
                f"robot {true_mm} mm, stated {stated_mm}, {frames:3} poses: {held.mean():.0%} of margins hold,",
                f"the worst axis in {held.mean(axis=0).min():.0%} of runs, all six in {held.all(axis=1).mean():.0%};",
                f"margin / median error {1 / np.median(ratios):.1f}",
                flush=True,
            )


def real(seeds, folder, options):
    """Targets: on the Fanuc the robot is named and held-out ADD falls to 0.35 mm; no set gets worse."""
    for log in sorted(options.data.glob("robots/*/robot.csv")):
        print(report(log.parent), flush=True)


def speed(seeds, folder, options):
    """Target: under a second for 400 frames of ten parts."""
    draw_up, seconds = evaluation.draw_up, []

    def timed(*arguments, **keywords):
        start = time.process_time()
        account = draw_up(*arguments, **keywords)
        seconds.append(time.process_time() - start)
        return account

    evaluation.draw_up = timed
    for frames, parts, causes in ((30, 4, ()), (30, 4, CAUSES), (400, 10, ()), (400, 10, CAUSES)):
        for seed in seeds[:3]:
            cell = Cell(seed, causes, parts)
            evaluate(
                cell.write(cell.capture(frames), folder / "first", with_joints=not options.no_joints), folder / "timed"
            )
        print(f"{frames} frames, {parts} parts, {len(causes)} causes: {np.median(seconds[-3:]):.3f} CPU seconds")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (naming, correcting, margins, real, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--cases", nargs="+", default=["none", *CAUSES, "three"])
    for flag, default in {"seed": 0, "runs": 20, "frames": 60, "parts": 4, "strength": 1.0}.items():
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    parser.add_argument("--no-joints", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.checks:
            checks[name](range(options.seed, options.seed + options.runs), Path(scratch), options)
