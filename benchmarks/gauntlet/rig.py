"""The robot, the camera and the carrier that holds the parts."""

from dataclasses import dataclass

import numpy as np

from .rigid import about_z, any_turn, inverse, pose

FACING_THE_CAMERA = pose(turn=(np.pi, 0, 0))


@dataclass(frozen=True)
class Rig:
    camera_on_robot: bool
    mount_from_camera: np.ndarray
    holder_from_carrier: np.ndarray  # The holder is the gripper, or the base if the robot carries the camera.
    carrier_from_part: np.ndarray
    distance_mm: float

    def base_from_gripper(self, camera_from_carrier):
        mount_from_holder = self.mount_from_camera @ camera_from_carrier @ inverse(self.holder_from_carrier)
        return inverse(mount_from_holder) if self.camera_on_robot else mount_from_holder

    def views(self, count, tilt_deg, random):
        """camera_from_carrier, uniform over a box in front of the camera, at any yaw and up to this tilt."""
        centres = self.distance_mm * random.uniform((-0.25, -0.2, 0.8), (0.25, 0.2, 1.2), (count, 3))
        heading = random.uniform(0, 2 * np.pi, count)
        tilts = np.radians(tilt_deg) * np.sqrt(random.random(count))
        turns = tilts[:, None] * np.column_stack([np.cos(heading), np.sin(heading), np.zeros(count)])
        return pose(centres, turns) @ FACING_THE_CAMERA @ about_z(random.uniform(-np.pi, np.pi, count))

    @property
    def home(self):
        """camera_from_carrier where the robot waits, far out of view."""
        return pose(self.distance_mm * np.array([1.1, 0.3, 0.9])) @ FACING_THE_CAMERA


def draw_rig(sizes, camera_on_robot, random):
    """A rig for instances of these sizes, which lie any way up on a rough grid and do not touch."""
    pitch = 1.4 * max(sizes) + 15
    side = int(np.ceil(np.sqrt(len(sizes))))
    places = np.column_stack([*np.divmod(random.permutation(side**2)[: len(sizes)], side), np.zeros(len(sizes))])
    places += random.uniform(-0.1, 0.1, places.shape)
    carrier_from_part = pose(pitch * (places - places.mean(axis=0)), any_turn(random, len(sizes)))
    distance = max(300, 1.5 * side * pitch) * random.uniform(1, 2)
    on_the_flange = pose(random.uniform((-60, -60, 40), (60, 60, 160)), random.normal(0, 0.2, 3))
    in_the_room = pose(random.uniform((400, -400, 0), (900, 400, 200)), random.normal(0, 0.15, 3))
    if camera_on_robot:
        return Rig(True, on_the_flange, in_the_room, carrier_from_part, distance)
    overhead = in_the_room @ pose((0, 0, distance + 300)) @ FACING_THE_CAMERA
    return Rig(False, overhead, on_the_flange, carrier_from_part, distance)
