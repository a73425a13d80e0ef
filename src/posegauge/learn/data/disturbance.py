"""Other clutter, focus, response and noise for each image of a batch. All images are (count, channels, side, side)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from posegauge.learn.data.clutter import SIDE_PX, pattern

_PATTERNS = 300
_BEHIND_CHANCE, _AS_BRIGHT_CHANCE, _DARK_GROUND_CHANCE = 0.4, 0.6, 0.8
_BARS, _BAR_CHANCE, _WIDEST_BAR_PARTS = 2, 0.15, 0.2
_BLUR_CHANCE, _BLUR_PX = 0.3, (0.3, 0.8)
_LOG_GAMMA, _GAIN, _MOST_NOISE = (-0.4, 0.7), (0.7, 1.5), 0.03


def disturbed(light: Tensor, cover: Tensor, part_px: float) -> Tensor:
    """`light` is in 0..1, and `cover` is the share of each pixel that is a part."""
    count, device = len(light), light.device
    weights = cover + 1e-4
    level = _mean(light * weights) / _mean(weights)
    light = _blurred(_barred(_on_patterns(light, cover, level), level, part_px))
    gamma = uniform(*_LOG_GAMMA, count, device).exp()
    light = ((gamma * light.clamp(min=1e-6).log()).exp() * uniform(*_GAIN, count, device)).clamp(max=1)
    return light + uniform(0, _MOST_NOISE, count, device) * _mean(light) * torch.randn_like(light)


def uniform(low: float, high: float, count: int, device: torch.device) -> Tensor:
    """One value for each image."""
    return low + (high - low) * torch.rand(count, 1, 1, 1, device=device)


def _happens(chance: float, count: int, device: torch.device) -> Tensor:
    return uniform(0, 1, count, device) < chance


def _mean(images: Tensor) -> Tensor:
    return images.mean(dim=(1, 2, 3), keepdim=True)


def _on_patterns(light: Tensor, cover: Tensor, level: Tensor) -> Tensor:
    count, side, device = len(light), light.shape[-1], light.device
    windows = _patterns(device).unfold(1, side, 1).unfold(2, side, 1)
    numbers = torch.randint(_PATTERNS, (count,), device=device)
    tops, lefts = torch.randint(SIDE_PX - side, (2, count), device=device)
    # Often as bright as the parts, which a network then tells from it by shape and texture alone.
    alike = (level * (0.35 * torch.randn_like(level)).exp() + 0.03).clamp(max=1)
    high = torch.where(_happens(_AS_BRIGHT_CHANCE, count, device), alike, uniform(0, 1, count, device))
    dark = high * uniform(0, 0.7, count, device)
    low = torch.where(_happens(_DARK_GROUND_CHANCE, count, device), dark, uniform(0, 1, count, device))
    opacity = uniform(0.5, 1.5, count, device).clamp(max=1) * _happens(_BEHIND_CHANCE, count, device)
    return light.lerp(low + (high - low) * windows[numbers, tops, lefts][:, None], opacity * (1 - cover))


def _barred(light: Tensor, level: Tensor, part_px: float) -> Tensor:
    """With straight bars over the parts, such as a basket's wires."""
    count, side, device = len(light), light.shape[-1], light.device
    across = torch.arange(side, device=device) - side / 2
    shade = (level * uniform(0.2, 1.6, count, device)).clamp(max=1)
    for _ in range(_BARS):
        angle = uniform(0, torch.pi, count, device)
        gaps = (angle.cos() * across - uniform(-side / 2, side / 2, count, device)) + angle.sin() * across[:, None]
        width = 1 + _WIDEST_BAR_PARTS * part_px * uniform(0, 1, count, device).square()
        reach = (width + 1) / 2 * _happens(_BAR_CHANCE, count, device)
        light = light.lerp(shade, (reach - gaps.abs()).clamp(0, 1))
    return light


def _blurred(light: Tensor) -> Tensor:
    """Three taps along each axis, whose outer two give the blur its variance."""
    count, device = len(light), light.device
    outer = uniform(*_BLUR_PX, count, device).square() / 2 * _happens(_BLUR_CHANCE, count, device)
    padded = pad(light, (1, 1, 1, 1), "replicate")
    rows = padded[:, :, 1:-1].lerp((padded[:, :, :-2] + padded[:, :, 2:]) / 2, 2 * outer)
    return rows[..., 1:-1].lerp((rows[..., :-2] + rows[..., 2:]) / 2, 2 * outer)


@cache
def _patterns(device: torch.device) -> Tensor:
    return torch.from_numpy(np.array([pattern(number) for number in range(_PATTERNS)])).to(device)
