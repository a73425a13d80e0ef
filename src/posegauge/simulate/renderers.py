"""What both renderers offer."""

from typing import Protocol

from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Poses
from posegauge.imaging.stack import Image
from posegauge.simulate.stage import Scene

RENDERERS = ("draft", "physical")
LUMINANCE = (0.2126, 0.7152, 0.0722)


class Renderer(Protocol):
    def render(
        self, scene: Scene, camera: Camera, camera_from_world: Poses, *, polarized: bool = False, seed: int = 0
    ) -> Image:
        """(height, width, 3) radiance in cd/m^2 through a pinhole, whatever the camera's distortion.

        The channels are RGB, or if `polarized` the luminance's S0, S1 and S2. Angles run from the image's x axis,
        counter-clockwise as the image is shown.
        """
