"""Write simulated inputs for speed.py: python benchmarks/inputs.py FOLDER SCALE|long."""

import sys
from pathlib import Path

import cv2
import numpy as np
import trimesh

import posegauge as pg
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.geometry.poses import interpolate, invert, make_poses
from posegauge.simulate.parts import bracket


def write_cell(folder, cell):
    (folder / "parts").mkdir(parents=True)
    (folder / "estimates.csv").write_bytes(estimates_csv(cell.estimates))
    (folder / "robot.csv").write_bytes(robot_csv(cell.robot))
    (folder / "hand_eye.csv").write_bytes(hand_eye_csv(cell.hand_eye))
    for part in cell.parts:
        (folder / "parts" / f"{part.name}.stl").write_bytes(stl_bytes(part.mesh))


def write_streams(folder, cell):
    """The robot at 125 Hz and the camera at 15 Hz, two seconds a move."""
    stops = cell.robot.base_from_gripper

    def robot_at(times):
        leg, share = np.divmod(times / 2, 1)
        return interpolate(stops[leg.astype(int)], stops[leg.astype(int) + 1], (1 - np.cos(np.pi * share)) / 2)

    logged, shot = (np.arange(0, 2 * len(stops) - 2.1, 1 / rate) for rate in (125, 15))
    noise = make_poses(None, np.random.default_rng(0).normal(0, 0.3, (len(shot), 3)))
    seen = pg.Estimates(None, "bracket", noise @ invert(cell.hand_eye) @ robot_at(shot), times=shot + 0.03)
    (folder / "seen.csv").write_bytes(estimates_csv(seen))
    (folder / "stream.csv").write_bytes(robot_csv(pg.RobotLog(None, robot_at(logged), times=logged)))


def write_photographs(folder, count):
    """A 9 x 6 chessboard of 25 mm squares, at 1600 x 1200."""
    folder.mkdir()
    printed = np.pad(np.kron(np.indices((7, 10)).sum(axis=0) % 2 * 255, np.ones((100, 100))), 100, constant_values=255)
    camera, board_from_print = (
        np.array([[1600, 0, 800], [0, 1600, 600], [0, 0, 1]]),
        [[0.25, 0, -150], [0, 0.25, -112], [0, 0, 1]],
    )
    for frame, view in enumerate(pg.plan_capture(pg.WorkVolume((0, 0, 650), (150, 80, 150)), count).base_from_gripper):
        image = cv2.warpPerspective(
            printed.astype(np.uint8), camera @ view[:3, [0, 1, 3]] @ board_from_print, (1600, 1200), borderValue=128
        )
        cv2.imwrite(str(folder / f"{frame}.png"), image)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    faults = pg.Faults(0.4, 0.3, miss_rate=0.05, flip_rate=0.03, false_positive_rate=0.03)
    if sys.argv[2] == "long":
        write_cell(root, pg.simulate_cell(faults=faults, instances=20, frames=8000, seed=7))
        sys.exit()
    scale = int(sys.argv[2])
    write_cell(root / "cell", pg.simulate_cell(faults=faults, instances=20, frames=90 * scale, seed=7))
    target = pg.simulate_cell([bracket()], pg.Faults(0.4, 0.3), instances=1, frames=30 * scale, seed=7)
    write_cell(root / "target", target)
    write_streams(root, target)
    write_photographs(root / "photographs", 30 * scale)
    sections = round(160 * scale**0.5)
    trimesh.creation.torus(40, 12, sections, sections).apply_scale([1, 0.7, 1]).export(root / "dense.stl")
