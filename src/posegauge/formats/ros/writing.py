"""Calibrations in the files that ROS loads."""

import re
from dataclasses import dataclass

import numpy as np
import yaml

from posegauge.errors import InputError
from posegauge.geometry.camera import Camera
from posegauge.geometry.orientations import XYZW
from posegauge.geometry.poses import Poses
from posegauge.model.pose_formats import MILLIMETRES_PER

CALIBRATION_NAME = "hand_eye"

# A launch file would expand `$(...)`, and split its arguments at a space.
_PLAIN_FRAME = re.compile(r"[A-Za-z_][\w/.-]*", re.ASCII)
_DECIMALS = 12
_PLUMB_BOB_TERMS = 5


@dataclass(frozen=True)
class FrameNames:
    """What tf calls the robot's base, its gripper and the camera."""

    base: str = "base_link"
    gripper: str = "tool0"
    camera: str = "camera_optical_frame"

    def __post_init__(self) -> None:
        for name in (self.base, self.gripper, self.camera):
            if not _PLAIN_FRAME.fullmatch(name):
                raise InputError(f"frame `{name}`", "a launch file cannot name it", "Use letters, digits and _")


def hand_eye_files(mount_from_camera: Poses, frames: FrameNames, *, camera_on_robot: bool) -> dict[str, bytes]:
    """By file name: a static transform for ROS 2 and for ROS 1, and easy_handeye2's calibration."""
    metres = mount_from_camera[:3, 3] / MILLIMETRES_PER["m"]
    shift = dict(zip("xyz", metres.round(_DECIMALS).tolist(), strict=True))
    turn = dict(zip("xyzw", XYZW.from_rotations(mount_from_camera).round(_DECIMALS).tolist(), strict=True))
    numbers = shift | {f"q{axis}": number for axis, number in turn.items()}
    words = {name: f"{number:.{_DECIMALS}f}" for name, number in numbers.items()}
    words |= {"frame-id": frames.gripper if camera_on_robot else frames.base, "child-frame-id": frames.camera}
    parameters = {
        "name": CALIBRATION_NAME,
        "calibration_type": "eye_in_hand" if camera_on_robot else "eye_on_base",
        "robot_base_frame": frames.base,
        "robot_effector_frame": frames.gripper,
        "tracking_base_frame": frames.camera,
        "tracking_marker_frame": "target",
        "freehand_robot_movement": True,
    }
    calibration = {"parameters": parameters, "transform": {"translation": shift, "rotation": turn}}
    return {
        "static_transform.launch.xml": _launch("exec", " ".join(f"--{flag} {word}" for flag, word in words.items())),
        "static_transform.launch": _launch("type", " ".join(words.values())),
        f"{CALIBRATION_NAME}.calib": yaml.safe_dump(calibration, sort_keys=False).encode(),
    }


def camera_info_yaml(name: str, camera: Camera) -> bytes:
    """As camera_calibration_parsers reads it. Rectified images keep the camera's matrix."""
    model = "plumb_bob" if len(camera.distortion) == _PLUMB_BOB_TERMS else "rational_polynomial"
    content = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_name": name,
        "camera_matrix": _matrix(camera.matrix),
        "distortion_model": "equidistant" if camera.is_fisheye else model,
        "distortion_coefficients": _matrix(camera.distortion[None]),
        "rectification_matrix": _matrix(np.eye(3)),
        "projection_matrix": _matrix(camera.matrix @ np.eye(3, 4)),
    }
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=1000).encode()


def _matrix(matrix: np.ndarray) -> dict[str, object]:
    return {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.ravel().tolist()}


def _launch(program_attribute: str, arguments: str) -> bytes:
    node = f'<node pkg="tf2_ros" {program_attribute}="static_transform_publisher" name="{CALIBRATION_NAME}"'
    return f'<launch>\n  {node}\n        args="{arguments}"/>\n</launch>\n'.encode()
