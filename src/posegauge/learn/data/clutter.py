"""Flat clutter that is painted behind and over the parts of a training image, anew for every batch.

Real cells have far busier surroundings than the simulator's: ribbed walls, expanded metal, cables and other parts.
"""

from functools import cache

import cv2
import numpy as np

_PATTERNS, _SIDE_PX, _FINER = 300, 256, 2
_BEHIND_CHANCE, _OVER_CHANCE = 0.5, 0.25


def cluttered(light: np.ndarray, cover: np.ndarray, part_px: float, random: np.random.Generator) -> np.ndarray:
    """`light` is (side, side, channels) in 0..1, and `cover` (side, side, 1) the share of each pixel that is a part."""
    side = len(light)
    level = float((light * cover).sum() / max(cover.sum() * light.shape[2], 1e-3)) if cover.any() else light.mean()
    if random.random() < _BEHIND_CHANCE:
        top, left = random.integers(_SIDE_PX - side, size=2)
        pattern = np.rot90(_pattern(int(random.integers(_PATTERNS))), int(random.integers(4)))
        # Often as bright as the parts, which it then tells from by shape and texture alone.
        high = min(level * np.exp(random.normal(0, 0.35)) + 0.03, 1) if random.random() < 0.6 else random.random()
        low = high * random.uniform(0, 0.7) if random.random() < 0.8 else random.random()
        behind = np.float32(low) + np.float32(high - low) * pattern[top : top + side, left : left + side, None]
        light = light + np.float32(min(random.uniform(0.5, 1.5), 1)) * (1 - cover) * (behind - light)
    if random.random() < _OVER_CHANCE:
        over = np.zeros((side, side), np.uint8)
        for start, end in random.integers(-side // 4, side + side // 4, (random.integers(1, 4), 2, 2)).tolist():
            cv2.line(over, start, end, (255,), 1 + int(0.2 * part_px * random.random() ** 2), cv2.LINE_AA)
        shade = np.float32(min(level * random.uniform(0.2, 1.6), 1))
        light = light + over[..., None] / np.float32(255) * (shade - light)
    return light


@cache
def _pattern(number: int) -> np.ndarray:
    """Ribs or a lattice, with bars and discs on it."""
    random, side = np.random.default_rng(number), _SIDE_PX * _FINER
    canvas, grid = np.zeros((side, side), np.float32), np.mgrid[:side, :side].astype(np.float32)
    angle, pitch = random.uniform(0, np.pi), _FINER * np.exp(random.uniform(np.log(3), np.log(24)))
    is_regular = random.random() < 0.6
    for _ in range(random.choice(3, p=[0.15, 0.3, 0.55])):
        across = (np.cos(angle) * grid[0] + np.sin(angle) * grid[1]) / pitch + side
        ribs = random.random(4 * side, np.float32)[(2 * across).astype(int)] ** 2
        canvas = np.maximum(canvas, across % 1 < random.uniform(0.15, 0.5) if is_regular else ribs)
        angle += random.uniform(0.6, 1.6)
    shades = (255 * canvas).astype(np.uint8)
    for _ in range(random.integers(40)):
        middle, size, shade = random.uniform(0, side, 2), _FINER * random.uniform(6, 60), 255 * random.random() ** 0.5
        if random.random() < 0.25:
            cv2.circle(shades, middle.astype(int).tolist(), int(size / 3), (shade,), int(random.choice([-1, 3, 8])))
        else:
            sides = (size * random.choice([1, 1, 8]), size * random.uniform(0.05, 0.4))
            corners = cv2.boxPoints((middle.tolist(), sides, random.uniform(0, 180)))
            cv2.fillConvexPoly(shades, corners.astype(np.int32), (shade,))
    small = cv2.resize(shades, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return small * cv2.resize(random.uniform(0.5, 1.2, (4, 4)).astype(np.float32), small.shape).clip(0, 1)
