"""From radiance to what a camera records: distortion, blur, mosaics, noise, the response curve and saturation."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Poses
from posegauge.imaging.choices import SONY_LAYOUT
from posegauge.imaging.stack import Image
from posegauge.model.rig import Sensor
from posegauge.raycast.silhouettes import whole_image
from posegauge.simulate.materials import LUMINANCE
from posegauge.simulate.renderers import Renderer
from posegauge.simulate.stage import Scene

# Photons on a square micrometre in one lux-second, at 555 nm.
_PHOTONS = 4090.0
# Below this mean a count is drawn from Poisson's law, and above it from the Gaussian that it tends to.
_FEW_ELECTRONS = 12.0
_METERED_PERCENTILE = 95
_PIXELS_AT_ONCE = 512


def through_lens(
    renderer: Renderer,
    scene: Scene,
    camera: Camera,
    camera_from_world: Poses,
    *,
    polarized: bool = False,
    seed: int = 0,
) -> Image:
    """Radiance with the camera's distortion: a pinhole image that covers it, warped."""
    if camera.is_pinhole:
        return renderer.render(scene, camera, camera_from_world, polarized=polarized, seed=seed)
    pinhole, sources = _warp(camera)
    image = renderer.render(scene, pinhole, camera_from_world, polarized=polarized, seed=seed)
    return np.asarray(cv2.remap(image, sources, None, cv2.INTER_LINEAR), np.float32)


def electrons_per_ms(sensor: Sensor, radiance: Image) -> Image:
    """The mean charge rate of each pixel, by the camera equation. A polarization sensor takes Stokes images."""
    radiance = blurred(sensor, radiance)
    if sensor.kind == "polarization":
        mosaic = np.empty(radiance.shape[:2], dtype=np.float32)
        for index, angle in enumerate(np.radians(SONY_LAYOUT)):
            cell = np.s_[index // 2 :: 2, index % 2 :: 2]
            mosaic[cell] = radiance[cell] @ np.array([1, np.cos(2 * angle), np.sin(2 * angle)], np.float32) / 2
        radiance = mosaic
    elif sensor.kind not in ("rgb", "rgbd"):
        radiance = np.asarray(cv2.transform(radiance, np.array([LUMINANCE], np.float32)), np.float32)
    return radiance * np.float32(responsivity(sensor))


def blurred(sensor: Sensor, image: Image) -> Image:
    blur_px = float(np.hypot(sensor.blur_px, sensor.flaws.softness_px))
    return np.asarray(cv2.GaussianBlur(image, (0, 0), blur_px), np.float32) if blur_px else image


def responsivity(sensor: Sensor) -> float:
    """Electrons per millisecond for one cd/m^2."""
    return np.pi / (4 * sensor.f_number**2) * sensor.pixel_um**2 * _PHOTONS * sensor.quantum_efficiency / 1000


def expose(sensor: Sensor, rates: Image, time_ms: float, random: np.random.Generator) -> np.ndarray:
    """An image whose top level is the full well. It is linear, unless the sensor's flaws say otherwise."""
    flaws = sensor.flaws
    if flaws.nonlinearity or flaws.gamma != 1 or flaws.bayer:
        return _response(flaws.nonlinearity, flaws.gamma, sensor.bits)[_read_out(sensor, rates, time_ms, random)]
    return _levels(sensor, rates, time_ms, random)


def photograph(sensor: Sensor, rates: Image, random: np.random.Generator) -> np.ndarray:
    """The 8-bit picture of a camera that sets its own exposure and applies its gamma."""
    metered = max(float(np.percentile(rates[::4, ::4], _METERED_PERCENTILE)), 1e-9)
    linear = _read_out(sensor, rates, sensor.brightness * sensor.full_well / metered, random)
    return _response(sensor.flaws.nonlinearity, sensor.gamma, 8)[linear]


def _read_out(sensor: Sensor, rates: Image, time_ms: float, random: np.random.Generator) -> np.ndarray:
    """Linear, in 16 bits. Behind a Bayer mosaic, the noise and the clipping of a pixel spread to its neighbours."""
    sensor = replace(sensor, bits=16)
    if not (sensor.flaws.bayer and rates.ndim == 3):
        return _levels(sensor, rates, time_ms, random)
    mosaic = rates[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = rates[::2, ::2, 0], rates[1::2, 1::2, 2]
    return cv2.cvtColor(_levels(sensor, mosaic, time_ms, random), cv2.COLOR_BayerRGGB2RGB)


@lru_cache(maxsize=16)
def _response(nonlinearity: float, gamma: float, bits: int) -> np.ndarray:
    """The level for each of 16 linear bits. A pixel's gain sinks as it fills, which bends the line to a parabola."""
    filled = np.linspace(0, 1, 2**16)
    bent = filled + 4 * nonlinearity * filled * (1 - filled)
    return np.rint((2**bits - 1) * bent ** (1 / gamma)).astype(np.uint8 if bits == 8 else np.uint16)


def _levels(sensor: Sensor, rates: Image, time_ms: float, random: np.random.Generator) -> np.ndarray:
    levels, top = np.empty(rates.shape, dtype=np.uint8 if sensor.bits == 8 else np.uint16), 2**sensor.bits - 1
    _expose(rates.reshape(-1), time_ms, sensor.read_noise, top / sensor.full_well, top, random, levels.reshape(-1))
    return levels


@kernel
def _expose(
    rates: Image,
    time_ms: float,
    read_noise: float,
    gain: float,
    top: int,
    random: np.random.Generator,
    levels: np.ndarray,
) -> None:
    dark = np.empty(_PIXELS_AT_ONCE, dtype=np.intp)
    means, draws, noises = np.empty((3, _PIXELS_AT_ONCE))
    for start in range(0, len(rates), _PIXELS_AT_ONCE):
        some, waiting = levels[start : start + _PIXELS_AT_ONCE], 0
        for index, rate in enumerate(rates[start : start + _PIXELS_AT_ONCE]):
            mean = max(rate * time_ms, 0.0)
            if mean < _FEW_ELECTRONS:
                dark[waiting], means[waiting], draws[waiting] = index, mean, random.random()
                noises[waiting] = read_noise * random.standard_normal()
                waiting += 1
            else:
                charge = mean + np.sqrt(read_noise * read_noise + mean) * random.standard_normal()
                some[index] = _rounded(gain * charge, top)
        for row, count in enumerate(_poisson_counts(means[:waiting], draws[:waiting])):
            some[dark[row]] = _rounded(gain * (count + noises[row]), top)


@lean
def _rounded(level: float, top: int) -> float:
    """Once it is stored as a whole number."""
    return min(max(level + 0.5, 0.0), top)


@kernel
def _poisson_counts(means: Floats, draws: Floats) -> Floats:
    """By inversion, from one uniform draw each. All are counted up together, in vector instructions."""
    chances, counts, left = np.exp(-means), np.zeros(len(means)), draws.copy()
    step, rising = 0, len(means)
    while rising:
        step, rising = step + 1, 0
        for row in range(len(means)):
            is_rising = (left[row] > chances[row]) & (chances[row] > 1e-30)
            counts[row] += is_rising
            rising += is_rising
            left[row] -= chances[row]
            chances[row] *= means[row] / step
    return counts


@lru_cache(maxsize=4)
def _warp(camera: Camera) -> tuple[Camera, Image]:
    """The pinhole camera to render, and where in its image each pixel lies."""
    pinhole, step = camera.pinhole, 4
    # The warp is smooth, so it is computed on a coarse grid with a margin, and interpolated.
    coarse = whole_image(camera.cropped(0, 0, camera.width + 3 * step, camera.height + 3 * step).scaled(1 / step))
    grid = pinhole.project(camera.rays(step * coarse.pixels() + (step - 1) / 2 - step))
    sources = cv2.resize(grid, None, fx=step, fy=step)[step : step + camera.height, step : step + camera.width]
    corner = np.floor([sources[..., axis].min() - 1 for axis in (0, 1)]).astype(int)
    size = np.ceil([sources[..., axis].max() + 2 for axis in (0, 1)]).astype(int) - corner
    return pinhole.cropped(*corner.tolist(), *size.tolist()), (sources - corner).astype(np.float32)
