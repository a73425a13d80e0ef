"""Simulation studies: how close the figures are to known truth, and how often intervals and verdicts err.

    python benchmarks/accuracy.py [STUDY ...] [--seed N]

Exits with 1 if a target is missed.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np

import posegauge as pg
from posegauge.evaluate.statistics import bounds, sequential
from posegauge.geometry.poses import length, rotation_from_vector, step_between
from posegauge.simulate import parts as shapes


def evaluate(cell, **options):
    return pg.evaluate_poses(
        cell.estimates, cell.parts, robot=cell.robot, hand_eye=cell.hand_eye, options=pg.Options(**options)
    )


def distance_from_truth(seed):
    """Mean distance of mvd_mm.mean, and of the paper's formula, from the true mean error. 20 seeds."""
    face_down, flat = (
        rotation_from_vector([0, np.pi, 0]) @ rotation_from_vector([np.pi / 2, 0, 0]),
        rotation_from_vector([np.pi / 2, 0, 0]),
    )
    cases = {
        "5 frames, noise 0.8": (2, {"faults": pg.Faults(0.8, 0.8), "frames": 5}),
        "2 mm depth bias": (2, {"faults": pg.Faults(camera_bias_mm=(0, 0, 2))}),
        "2 mm depth bias, noise 0.8": (2, {"faults": pg.Faults(0.8, 0.8, camera_bias_mm=(0, 0, 2))}),
        "0.2 % range scale": (2, {"faults": pg.Faults(range_scale=0.002)}),
        "neither": (1, {}),
        "neither, noise 0.8": (1, {"faults": pg.Faults(0.8, 0.8)}),
        "half-turn part face down": (1, {"parts": [shapes.clamp()], "resting": face_down}),
        "capsule lying flat": (1, {"parts": [shapes.capsule()], "resting": flat}),
    }
    for name, (factor, arguments) in cases.items():
        rows = []
        for offset in range(20):
            cell = pg.simulate_cell(seed=seed + offset, **arguments)
            overall = evaluate(cell).summary["overall"]
            rows.append([cell.true_errors().mean(), overall["mvd_mm"]["mean"], overall["paper_mvd_mm"]["mean"]])
        truth, ours, paper = np.transpose(rows)
        gap, paper_gap = np.abs(ours - truth).mean(), np.abs(paper - truth).mean()
        is_met = gap <= min(0.13, paper_gap / factor) and (
            "resting" not in arguments or np.abs(ours / truth - 1).max() < 0.05
        )
        yield (
            f"{name}: true {truth.mean():.2f} mm; off by {gap:.3f} mm, the paper's formula by {paper_gap:.3f} mm",
            is_met,
        )


def false_passes(seed):
    """How often a system at 98.9 % passes 99 %: the bound on 2,000 runs, then the whole evaluation on 100."""
    random = np.random.default_rng(seed)
    for frames in (345, 1000, 5000):
        for name, whole in (("single parts", 0.0), ("whole frames", 0.011), ("both", 0.0055)):
            failures = random.binomial(10, (0.011 - whole) / (1 - whole), (2000, frames))
            failures[random.random((2000, frames)) < whole] = 10
            tallies = [bounds.tally(10 - run, np.full(frames, 10)) for run in failures]
            for test, proves in (("sequential", sequential.proves), ("fixed sample", bounds.proves)):
                rate = np.mean([proves(outcomes, 0.99) for outcomes in tallies])
                yield f"{test}, {frames} frames, failures in {name}: {100 * rate:.1f} % pass", rate <= 0.05
    noise = 3 / np.quantile(pg.simulate_cell(faults=pg.Faults(1, 0.5), instances=4, frames=50_000).true_errors(), 0.989)
    provable = {"expect": {"bracket": 2, "clamp": 1, "bushing": 1}, "grasp": "taught"}
    cases = {
        "misses": pg.Faults(miss_rate=0.011),
        "whole frames": pg.Faults(frame_miss_rate=0.011),
        "noise": pg.Faults(noise, noise / 2),
    }
    for name, faults in cases.items():
        cells = (pg.simulate_cell(faults=faults, instances=4, frames=600, seed=seed + offset) for offset in range(100))
        rate = np.mean([evaluate(cell, **provable).summary["verdict"]["outcome"] == "pass" for cell in cells])
        yield f"evaluation, 600 frames, failures by {name}: {100 * rate:.0f} % pass", rate <= 0.05


def false_refusals(seed):
    """200 correct cells of every kind, noisy and with outliers: none may be refused."""
    random, refused = np.random.default_rng(seed), []
    makers = [shapes.bracket, shapes.clamp, shapes.nut, shapes.bushing, shapes.capsule, shapes.ball]
    for offset in range(200):
        noise, on_robot = random.choice([0.1, 0.5, 2, 5, 15]), bool(random.integers(2))
        faults = pg.Faults(
            noise,
            noise * random.choice([0.3, 1]),
            outlier_rate=random.choice([0, 0.3]),
            flip_rate=random.choice([0, 0.1]),
            miss_rate=random.choice([0, 0.2]),
            false_positive_rate=random.choice([0, 0.1]),
            robot_noise_mm=random.choice([0, 1]),
            hand_eye_error_mm=tuple(random.normal(0, random.choice([0, 10]), 3)),
            camera_bias_mm=(0, 0, random.choice([0, 5])),
        )
        instances, basis = random.choice([1, 2, 6, 12]), offset % 4
        cell = pg.simulate_cell(
            [makers[index]() for index in random.permutation(6)[: random.integers(1, 4)]], faults,
            instances=max(instances, 6 * (basis == 3)), frames=random.choice([6, 12, 30]), camera_on_robot=on_robot,
            tilt_deg=random.choice([10, 30]), seed=seed + offset,
        )  # fmt: skip
        given = [{"robot": cell.robot, "hand_eye": cell.hand_eye}, {"robot": cell.robot}, {"labels": cell.labels}, {}][
            basis
        ]
        try:
            pg.evaluate_poses(cell.estimates, cell.parts, options=pg.Options(camera_on_robot=on_robot), **given)
        except pg.InputError as error:
            refused.append(f"\n    cell {offset}: {error}")
    yield f"{len(refused)} of 200 refused{''.join(refused)}", not refused


def calibration_coverage(seed):
    """How often the 95 % intervals of `calibrate` hold the true hand-eye transform. 100 cells, six parameters."""
    cases = {
        "8 frames": (8, pg.Faults(0.3, 0.2)),
        "30 frames": (30, pg.Faults(0.3, 0.2)),
        "30 frames, depth noise, robot noise": (
            30,
            pg.Faults((0.2, 0.2, 1.5), 0.1, robot_noise_mm=0.3, robot_noise_deg=0.02),
        ),
        "30 frames, 15 % outliers": (30, pg.Faults(0.5, 0.5, outlier_rate=0.15)),
    }
    for name, (frames, faults) in cases.items():
        covered = []
        for offset in range(100):
            on_robot = bool(offset % 2)
            cell = pg.simulate_cell(
                [shapes.bracket()], faults, instances=1, frames=frames, camera_on_robot=on_robot, seed=seed + offset
            )
            found = pg.calibrate_hand_eye(
                cell.estimates.camera_from_part, cell.robot.base_from_gripper, camera_on_robot=on_robot
            )
            covered.append(
                np.abs(step_between(found.mount_from_camera, cell.true_hand_eye, np.zeros(3))) <= found.margins
            )
        yield f"{name}: {100 * np.mean(covered):.1f} % covered", 0.9 <= np.mean(covered) <= 0.99


def interval_coverage(seed):
    """How often the interval of mvd_mm.mean holds the estimator's long-run mean error, and labels their truth."""
    for name, faults in {
        "noise": pg.Faults(0.5, 0.4),
        "2 mm depth bias": pg.Faults(0.5, 0.4, camera_bias_mm=(0, 0, 2)),
    }.items():
        truth = pg.simulate_cell(faults=faults, frames=5000).true_errors().mean()
        cells = (pg.simulate_cell(faults=faults, seed=seed + offset) for offset in range(200))
        low, high = np.transpose([evaluate(cell).summary["overall"]["mvd_mm"]["mean_interval"] for cell in cells])
        share = np.mean((low <= truth) & (truth <= high))
        yield f"mean error, {name}: {100 * share:.1f} % covered", share >= 0.9
    for name, faults in {"noise": pg.Faults(0.5, 0.4), "robot noise": pg.Faults(0.5, 0.4, robot_noise_mm=0.3)}.items():
        covered = []
        for offset in range(30):
            cell = pg.simulate_cell([shapes.bracket()], faults, instances=4, seed=seed + offset)
            made = pg.make_labels(cell.estimates, cell.parts, robot=cell.robot, hand_eye=cell.hand_eye)
            ours, truth = (table.camera_from_part[:, :3, 3].reshape(30, 4, 3) for table in (made.labels, cell.labels))
            covered.append(length(ours[:, :, None] - truth[:, None]).min(axis=2).ravel() <= made.uncertainty_mm)
        yield (f"labels, {name}: {100 * np.mean(covered):.1f} % within their uncertainty", np.mean(covered) >= 0.95)


def comparison_errors(seed):
    """How often `compare` sees a difference between equal estimators, and between ones that differ by a fifth."""
    faults = pg.Faults(0.4, 0.3, miss_rate=0.03, flip_rate=0.02)
    for name, other in {"equal": faults, "20 % more noise": replace(faults, noise_mm=0.48, noise_deg=0.36)}.items():
        outcomes = []
        for offset in range(0, 200, 2):
            runs = {
                str(side): evaluate(pg.simulate_cell(faults=each, seed=seed + offset + side))
                for side, each in enumerate((faults, other))
            }
            outcomes.append(pg.compare_results(runs)["comparisons"]["1"]["outcome"] != "no detectable difference")
        rate = np.mean(outcomes)
        yield (f"{name}: a difference in {100 * rate:.0f} % of 100", rate <= 0.1 if other is faults else rate >= 0.8)


STUDIES = (
    distance_from_truth,
    false_passes,
    false_refusals,
    calibration_coverage,
    interval_coverage,
    comparison_errors,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=[study.__name__ for study in STUDIES])
    parser.add_argument("--seed", type=int, default=1000)
    arguments, misses = parser.parse_args(), 0
    for study in STUDIES:
        if study.__name__ in arguments.studies:
            print(f"{study.__name__}: {study.__doc__}", flush=True)
            for line, is_met in study(arguments.seed):
                misses += not is_met
                print(f"  {'ok  ' if is_met else 'MISS'} {line}", flush=True)
    sys.exit(bool(misses))
