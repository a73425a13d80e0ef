"""Depth from a projector beside the camera. A pixel fails when its own light is lost in the noise of all light."""

from dataclasses import replace

import numpy as np

from posegauge.geometry.poses import Poses, invert, transform, unit
from posegauge.imaging.stack import Image
from posegauge.model.rig import Sensor
from posegauge.raycast.silhouettes import whole_image
from posegauge.simulate.draft import Shot
from posegauge.simulate.lighting import Lighting, Spot
from posegauge.simulate.sensors import electrons_per_ms
from posegauge.simulate.stage import Scene

_SCANS_MS = (8.0, 40.0)
_LEAST_SIGNAL_TO_NOISE = 5.0
# A stripe is located to this many pixels over its signal-to-noise ratio, and never better than speckle allows.
_STRIPE_PX, _SPECKLE_PX = 1.5, 0.08
_CONE = np.radians(50)


def measure_depth(
    sensor: Sensor, scene: Scene, camera_from_world: Poses, ambient_rates: Image, random: np.random.Generator
) -> Image:
    """Millimetres, 0 where there is no reading. `ambient_rates` are the electrons per ms of the scene's own light."""
    world_from_camera = invert(camera_from_world)
    position, aim = transform(world_from_camera, np.array([(sensor.baseline_mm, 0, 0), (0, 0, 2000)]))
    projector = Spot(position, unit(aim - position), np.full(3, sensor.projector_lux * 2.0**2), 0.9 * _CONE, _CONE)
    shot = Shot(replace(scene, lighting=Lighting(spot=projector)), sensor.camera, camera_from_world)
    returned, depth = shot.radiance_and_depth(whole_image(sensor.camera))
    signal_rates = electrons_per_ms(replace(sensor, blur_px=0), returned)
    ratio = np.zeros(depth.shape, dtype=np.float32)
    for time in _SCANS_MS:
        signal = signal_rates * time
        charge = signal + ambient_rates * (sensor.ambient_share * time)
        # A stripe is the difference of two images, and a saturated pixel shows none.
        noise = np.sqrt(2 * (charge + sensor.read_noise**2) + 1e-9)
        np.maximum(ratio, signal / noise * (charge < sensor.full_well), out=ratio)
    is_read = ratio + random.standard_normal(depth.shape, dtype=np.float32) > _LEAST_SIGNAL_TO_NOISE
    is_read &= (signal_rates > 0) & (ratio > 1)
    disparity_noise = np.sqrt(_SPECKLE_PX**2 + np.square(_STRIPE_PX / np.maximum(ratio, 1)))
    noise = depth**2 / np.float32(sensor.camera.matrix[0, 0] * sensor.baseline_mm) * disparity_noise
    return (depth + noise * random.standard_normal(depth.shape, dtype=np.float32)) * is_read
