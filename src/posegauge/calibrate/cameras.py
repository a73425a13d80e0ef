"""Intrinsics, distortion and extrinsics of one or more cameras that see the same board."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from posegauge import progress
from posegauge.batches import thinned
from posegauge.calibrate.boards import Board, Corners
from posegauge.calibrate.bundle import CAMERA_UNITS, Bundle, BundleState
from posegauge.distributions import TAIL, t_quantile
from posegauge.errors import InputError
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import (
    AXES,
    Floats,
    Poses,
    angle_between,
    invert,
    length,
    make_poses,
    rotation_from_vector,
    transform,
)
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.poses import natural_order
from posegauge.model.summaries import CameraFigures
from posegauge.optimize.solver import Solution, solve, sum_by
from posegauge.parameters import parameter
from posegauge.wording import counted

_PARAMETERS = (*AXES, "fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3")
_FEWEST_VIEWS, _MOST_START_VIEWS = 4, 25
# The widest margin of the focal length, as a share of it.
_LOOSEST_FOCAL_LENGTH = 0.05
_LEAST_TILT = np.radians(5)
_WORST_RMS_PX = 3.0


@dataclass(frozen=True, eq=False)
class Views:
    """What one camera saw, by frame. `known` intrinsics are kept as they are."""

    name: str
    width: int
    height: int
    corners: Mapping[str, Corners]
    known: Camera | None = None


@dataclass(frozen=True, eq=False)
class RigCalibration:
    """`shared_errors` are the board's poses again, under each independent error of the cameras."""

    names: list[str]
    frames: list[str]
    scene: BundleState
    margins: Floats
    view_errors_px: list[dict[str, float]]
    shared_errors: list[Poses]

    def describe(self) -> dict[str, CameraFigures]:
        described: dict[str, CameraFigures] = {}
        for index, (name, camera) in enumerate(zip(self.names, self.scene.cameras, strict=True)):
            errors = np.array(list(self.view_errors_px[index].values()))
            margins = self.margins[index] * np.where([name.endswith("deg") for name in _PARAMETERS], np.degrees(1), 1)
            limit = max(4 * np.median(errors), 0.5)
            described[name] = {
                "width": camera.width,
                "height": camera.height,
                "camera_matrix": camera.matrix.tolist(),
                "distortion": camera.distortion.tolist(),
                "camera_from_first_mm": self.scene.camera_from_first[index].tolist(),
                "margins": dict(zip(_PARAMETERS, margins.tolist(), strict=True)),
                "views": len(errors),
                "reprojection_px": float(np.sqrt(np.mean(errors[errors <= limit] ** 2))),
                "outlier_views": [frame for frame, error in self.view_errors_px[index].items() if error > limit],
            }
            if camera.is_fisheye:
                described[name]["distortion_model"] = "equidistant"
        return described


def calibrate_cameras(rig: list[Views], board: Board) -> RigCalibration:
    """Start from OpenCV's calibration of each camera, then refine all together, robustly."""
    cameras = [views.known or _opencv_intrinsics(views) for views in progress.track(rig, "Starting camera")]
    poses = [
        {frame: _board_pose(corners, camera) for frame, corners in views.corners.items()}
        for views, camera in zip(rig, cameras, strict=True)
    ]
    camera_from_first, first_from_board = _chained(rig, poses, board.symmetry)
    frames = sorted(first_from_board, key=natural_order)
    numbers = {frame: number for number, frame in enumerate(frames)}
    rows = []
    for index, views in enumerate(rig):
        for frame, corners in views.corners.items():
            # A symmetric board's corners may be numbered from another end in each camera.
            branch = invert(poses[index][frame]) @ board.symmetry.align(
                poses[index][frame], camera_from_first[index] @ first_from_board[frame]
            )
            count = len(corners.points)
            rows.append(
                (
                    np.full(count, index),
                    np.full(count, numbers[frame]),
                    transform(invert(branch), corners.points),
                    corners.pixels,
                )
            )
    free = np.array([[index > 0] * 6 + [views.known is None] * 9 for index, views in enumerate(rig)])
    camera, frame_index, points, pixels = map(np.concatenate, zip(*rows, strict=True))
    bundle = Bundle(camera, frame_index, points, pixels, free)
    progress.stage("Refining the cameras")
    solution = solve(
        bundle, BundleState(cameras, camera_from_first, np.array([first_from_board[frame] for frame in frames])), 50
    )

    covariances = _covariances(bundle, solution)
    margins = t_quantile(max(len(frames) - 1, 1), 1 - TAIL) * np.sqrt(np.einsum("nii->ni", covariances)) * CAMERA_UNITS
    errors = _view_errors(bundle, solution, frames)
    for views, fitted, margin, own in zip(rig, solution.state.cameras, margins, errors, strict=True):
        _require_sound(views, fitted, margin, own)
    shared = _under_camera_errors(bundle, solution.state, covariances[0])
    return RigCalibration([views.name for views in rig], frames, solution.state, margins, errors, shared)


def _opencv_intrinsics(views: Views) -> Camera:
    seen = list(views.corners.values())
    if len(seen) < _FEWEST_VIEWS or max(len(corners.points) for corners in seen) < 9:
        cause = (
            f"{counted(len(seen), 'view')} of {counted(len(seen[0].points), 'corner')} cannot fix a camera's intrinsics"
        )
        remedy = f"Pass {parameter('intrinsics')}, or photograph a chessboard or ChArUco board in 10 or more poses"
        raise InputError(views.name, cause, remedy)
    seen = seen[thinned(len(seen), _MOST_START_VIEWS)]
    points, pixels = ([getattr(each, side).astype(np.float32) for each in seen] for side in ("points", "pixels"))
    try:
        _, matrix, distortion, turns, _ = cv2.calibrateCamera(
            points, pixels, (views.width, views.height), None, None, flags=cv2.CALIB_FIX_K3
        )
    except cv2.error:
        raise _too_little_tilt(views) from None
    normals = rotation_from_vector(np.reshape(turns, (-1, 3)))[..., 2]
    if length(normals - normals.mean(axis=0)).max() < _LEAST_TILT:
        raise _too_little_tilt(views)
    return Camera(matrix, views.width, views.height, distortion.ravel()[:5])


def _too_little_tilt(views: Views) -> InputError:
    cause = "the board's motion does not fix the focal length: it is hardly tilted from view to view"
    remedy = f"Add views with the board tilted by 20 to 40 degrees, or pass {parameter('intrinsics')}"
    return InputError(views.name, cause, remedy)


def _board_pose(corners: Corners, camera: Camera) -> Poses:
    plane = np.ascontiguousarray(camera.rays(corners.pixels)[:, :2])
    try:
        _, turn, shift = cv2.solvePnP(corners.points, plane, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_SQPNP)
    except cv2.error:
        cause = "under them the board's corners fall on one point"
        raise InputError(parameter("intrinsics"), cause, "Check the focal length and the distortion terms") from None
    return make_poses(rotation_from_vector(turn.ravel()), shift.ravel())


def _chained(rig: list[Views], poses: list[dict[str, Poses]], symmetry: Symmetry) -> tuple[Poses, dict[str, Poses]]:
    """Place each camera through the frames that it shares with those placed before it."""
    camera_from_first, first_from_board = np.tile(np.eye(4), (len(rig), 1, 1)), dict(poses[0])
    waiting = list(range(1, len(rig)))
    while waiting:
        index = max(waiting, key=lambda index: len(poses[index].keys() & first_from_board.keys()))
        shared = [frame for frame in poses[index] if frame in first_from_board][:50]
        if len(shared) < 3:
            cause = (
                f"it shares {counted(len(shared), 'frame')} of the board with the other cameras, too few to place it"
            )
            remedy = "Give images of the same moment the same number, in 3 or more poses"
            raise InputError(rig[index].name, cause, remedy)
        own, known = (np.array([side[frame] for frame in shared]) for side in (poses[index], first_from_board))
        options = (own[:, None] @ symmetry.branches @ invert(known)[:, None]).reshape(-1, 1, 4, 4)
        predicted = options @ known
        misfits = length(predicted[..., :3, 3] - own[:, :3, 3]) + 100 * angle_between(
            symmetry.align(own, predicted), predicted
        )
        camera_from_first[index] = options[np.median(misfits, axis=1).argmin(), 0]
        first_from_board = {
            frame: invert(camera_from_first[index]) @ pose for frame, pose in poses[index].items()
        } | first_from_board
        waiting.remove(index)
    return camera_from_first, first_from_board


def _covariances(bundle: Bundle, solution: Solution[BundleState]) -> Floats:
    """Widened by how much more whole views disagree than their corners' noise explains, as on a bent board."""
    equations, frames = solution.equations, len(solution.state.first_from_board)
    covariances = equations.covariances[0] * bundle.free[:, :, None] * bundle.free[:, None]
    influences = equations.influences(solution.linearised.residuals)[:, :15]
    pulls = sum_by(bundle.camera * frames + bundle.frame, influences, len(covariances) * frames)
    spread = np.square(pulls).reshape(-1, frames, 15).sum(axis=1)
    ratios = spread / np.maximum(np.einsum("nii->ni", covariances), 1e-300) * bundle.free
    return covariances * np.maximum(ratios.sum(axis=1) / np.maximum(bundle.free.sum(axis=1), 1), 1)[:, None, None]


def _view_errors(bundle: Bundle, solution: Solution[BundleState], frames: list[str]) -> list[dict[str, float]]:
    view, size = bundle.camera * len(frames) + bundle.frame, len(bundle.free) * len(frames)
    squares, counts = (
        np.bincount(view, weights, size) for weights in (length(solution.linearised.residuals) ** 2, None)
    )
    errors: list[dict[str, float]] = [{} for _ in bundle.free]
    for index in np.flatnonzero(counts):
        errors[index // len(frames)][frames[index % len(frames)]] = float(np.sqrt(squares[index] / counts[index]))
    return errors


def _require_sound(views: Views, camera: Camera, margins: Floats, errors: dict[str, float]) -> None:
    if not margins[_PARAMETERS.index("fx")] <= _LOOSEST_FOCAL_LENGTH * camera.matrix[0, 0]:
        raise _too_little_tilt(views)
    if (usual := np.median(list(errors.values()))) > _WORST_RMS_PX:
        given = f"{parameter('board')} and {parameter('intrinsics')}"
        remedy = f"Check {given}, that the board is flat, and that equal numbers mean the same moment"
        raise InputError(views.name, f"the board's corners misfit by {usual:.1f} pixels", remedy)


def _under_camera_errors(bundle: Bundle, scene: BundleState, covariance: Floats) -> list[Poses]:
    """The board's poses with the first camera's intrinsics off by one standard deviation, in each direction."""
    variances, directions = np.linalg.eigh(covariance)
    rows = bundle.camera == 0
    is_seen = np.isin(np.arange(len(scene.first_from_board)), bundle.frame[rows])
    fixed = Bundle(
        bundle.camera[rows], bundle.frame[rows], bundle.points[rows], bundle.pixels[rows], np.zeros((1, 15), bool)
    )
    alone = replace(scene, cameras=scene.cameras[:1], camera_from_first=scene.camera_from_first[:1])
    if not bundle.free[0].any():
        return []
    # Both fits see the first camera alone, so that only the error makes them differ.
    steps = [np.zeros(15), *(directions * np.sqrt(np.abs(variances))).T[-9:]]
    fits = [solve(fixed, alone.with_camera_steps(step[None]), 3).state.first_from_board for step in steps]
    return [
        np.where(is_seen[:, None, None], fit @ invert(fits[0]), np.eye(4)) @ scene.first_from_board for fit in fits[1:]
    ]
