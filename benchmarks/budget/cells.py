"""Robot cells with known faults. Arms are Denavit-Hartenberg tables, and nothing here comes from posegauge."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

# Rows of (angle at zero, d, a, alpha), then the middle of the joints' ranges, in mm and degrees.
ARMS = {
    "cobot": (
        [(0, 181, 0, 90), (0, 0, -613, 0), (0, 0, -572, 0), (0, 174, 0, 90), (0, 120, 0, -90), (0, 117, 0, 0)],
        (20, -70, 90, -110, -90, 0),
    ),
    "coupled": (
        [(0, 450, 150, -90), (-90, 0, 640, 180), (0, 0, 200, -90), (0, -740, 0, 90), (0, 0, 0, -90), (0, -100, 0, 180)],
        (0, 15, -15, 0, -55, 0),
    ),
    "seven": (
        [
            (0, 360, 0, -90),
            (0, 0, 0, 90),
            (0, 420, 0, 90),
            (0, 0, 0, -90),
            (0, 400, 0, -90),
            (0, 0, 0, 90),
            (0, 126, 0, 0),
        ],
        (0, 40, 0, -80, 0, 55, 0),
    ),
}
CAUSES = ("hand_eye", "scale", "warp", "robot", "drift")
NOISE_DEG = 0.06
# One sigma of each column of an arm's table, and of a tilt between neighbouring axes.
TABLE_ERRORS = (0.03, 0.3, 0.3, 0.03, 0.02)

_CORNERS = np.array([(0, 0, 0), (70, 0, 0), (10, 50, 0), (15, 12, 30)]) - (24.0, 15.5, 7.5)
_FACES = [(0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3)]


def pose(turn=(0, 0, 0), shift=(0, 0, 0)):
    turn, shift = np.broadcast_arrays(np.array(turn, float), np.array(shift, float))
    matrices = np.tile(np.eye(4), (*turn.shape[:-1], 1, 1))
    matrices[..., :3, :3] = Rotation.from_rotvec(turn.copy()).as_matrix()
    matrices[..., :3, 3] = shift
    return matrices


def flange(table, angles):
    result = np.eye(4)
    for (zero, d, a, alpha, *tilt), angle in zip(table, angles.T, strict=True):
        result = result @ pose(np.outer(np.radians(angle + zero), (0, 0, 1)), (0, 0, d))
        result = result @ pose((np.radians(alpha), 0, 0), (a, 0, 0)) @ pose((0, np.radians(sum(tilt)), 0))
    return result


@dataclass
class Capture:
    joints: np.ndarray
    elapsed: np.ndarray
    logged: np.ndarray
    estimates: np.ndarray
    truth: np.ndarray

    @property
    def mean_mvd(self):
        gaps = (self.estimates - self.truth)[..., :3, :] @ np.c_[_CORNERS, np.ones(4)].T
        return np.linalg.norm(gaps, axis=-2).max(axis=-1).mean()


class Cell:
    """The seed picks the arm, the mount and the faults' sizes. `strength` scales the faults."""

    def __init__(self, seed, causes=(), parts=4, strength=1.0, noise_mm=(0.08, 0.08, 0.15), is_wrist=None):
        self.random = random = np.random.default_rng([seed, 19])
        self.causes, self.noise_mm = causes, noise_mm
        self.arm = list(ARMS)[seed % len(ARMS)]
        self.is_wrist = seed % 4 == 3 if is_wrist is None else is_wrist
        self.table, self.middle = (np.array(each, float) for each in ARMS[self.arm])
        count = len(self.middle)
        self.swings = np.array(
            [12, 9, *[10] * (count - 5), 14, 14, 90] if self.is_wrist else [28, 16, *[18] * (count - 5), 28, 28, 150]
        )
        home = flange(self.table, self._own_angles(self.middle[None]))[0]
        on_grid = [(110 * (index % 4 - 1.5), 110 * (index // 4 - parts // 8), 0) for index in range(parts)]
        layout = pose(random.normal(size=(parts, 3)), on_grid + random.normal(0, 8, (parts, 3)))
        if self.is_wrist:
            self.hand_eye, self.layout = pose((0.05, 0.03, 1), (60, -30, 90)), home @ pose(shift=(0, 0, 900)) @ layout
        else:
            self.hand_eye, self.layout = home @ pose((3, 0.1, 0), (40, -60, 1700)), pose(shift=(0, 0, 110)) @ layout

        def size(cause, low, high):
            return strength * (cause in causes) * random.uniform(low, high)

        def direction():
            return Rotation.random(rng=random).apply([0, 0, 1])

        self.believed = self.hand_eye @ pose(
            np.radians(size("hand_eye", 0.03, 0.08)) * direction(), size("hand_eye", 1, 2) * direction()
        )
        self.scale = size("scale", 0.0015, 0.003) * random.choice([-1, 1])
        self.bowl_mm, self.saddle = size("warp", 1.2, 2.5) * random.choice([-1, 1]), random.uniform(-0.4, 0.4)
        self.drift_mm, self.warm_up = size("drift", 1, 2) * direction(), random.uniform(0.2, 1)
        errors = size("robot", 0.8, 1.4) * random.normal(size=(count, 5)) * TABLE_ERRORS
        # These only move the base or the flange that the camera is fixed to, which is the hand-eye transform's error.
        errors[np.s_[-1] if self.is_wrist else np.s_[0, :2]] = 0
        self.true_table = np.c_[self.table, np.zeros(count)] + errors
        self.backlash_deg = size("robot", 0.8, 1.4) * random.uniform(0, 0.02, count)

    def _own_angles(self, joints):
        return joints + np.outer(joints[:, 1], np.arange(joints.shape[1]) == 2) * (self.arm == "coupled")

    def without_noise(self, joints, elapsed):
        """The parts' true poses, and what the faulty camera sees of them when `elapsed` of the warm-up has passed."""
        lag = self.backlash_deg / 2 * np.sign(np.diff(joints, axis=0, prepend=joints[:1]))
        actual = flange(self.true_table, self._own_angles(joints - lag))
        truth = (
            np.linalg.inv(self.hand_eye) @ (np.linalg.inv(actual) if self.is_wrist else actual)[:, None] @ self.layout
        )
        places, seen = truth[..., :3, 3], truth.copy()
        u, v = np.moveaxis(places[..., :2] / places[..., 2:], -1, 0) / (0.6 if self.is_wrist else 0.3)
        rays = places / np.linalg.norm(places, axis=-1, keepdims=True)
        heat = np.expm1(-elapsed / self.warm_up) / np.expm1(-1 / self.warm_up)
        seen[..., :3, 3] += self.scale * places + (self.bowl_mm * (u**2 + v**2 + self.saddle * u * v))[..., None] * rays
        seen[..., :3, 3] += heat[:, None, None] * self.drift_mm
        return truth, seen

    def capture(self, frames=60, *, is_warm=False):
        """New poses and new noise."""
        random = self.random
        joints = self.middle + self.swings * random.uniform(-1, 1, (frames, len(self.middle)))
        elapsed = np.full(frames, 1.0) if is_warm else np.linspace(0, 1, frames)
        truth, seen = self.without_noise(joints, elapsed)
        shape = seen.shape[:2]
        seen[..., :3, 3] += random.normal(size=(*shape, 3)) * self.noise_mm
        wobble = Rotation.from_rotvec(random.normal(0, np.radians(NOISE_DEG), (np.prod(shape), 3))).as_matrix()
        seen[..., :3, :3] = wobble.reshape(*shape, 3, 3) @ seen[..., :3, :3]
        return Capture(joints, elapsed, flange(self.table, self._own_angles(joints)), seen, truth)

    def write(self, capture, folder: Path, *, with_joints=True):
        """The files of a run. Returns the arguments of `posegauge evaluate`."""
        (folder / "parts").mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(_CORNERS, _FACES).export(folder / "parts" / "wedge.stl")
        frames, parts = capture.estimates.shape[:2]
        joints = {f"j{number}_deg": each.round(4) for number, each in enumerate(capture.joints.T, 1) if with_joints}
        _write(folder / "robot.csv", capture.logged, frame=range(frames), **joints)
        _write(
            folder / "estimates.csv",
            capture.estimates,
            frame=np.repeat(range(frames), parts),
            part=["wedge"] * frames * parts,
        )
        _write(folder / "hand_eye.csv", self.believed)
        files = {"--parts": "parts", "--robot": "robot.csv", "--hand-eye": "hand_eye.csv"}
        arguments = [word for flag, name in files.items() for word in (flag, str(folder / name))]
        return [
            str(folder / "estimates.csv"),
            *arguments,
            "--expect",
            f"wedge={parts}",
            *["--camera-on-robot"] * self.is_wrist,
        ]


def _write(path, poses, **more):
    poses = poses.reshape(-1, 4, 4)
    numbers = np.c_[poses[:, :3, 3].round(4), Rotation.from_matrix(poses[:, :3, :3]).as_quat().round(9)]
    columns = more | dict(zip(("x_mm", "y_mm", "z_mm", "qx", "qy", "qz", "qw"), numbers.T, strict=True))
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
