"""Patterns to paint behind the parts of a training image.

Real cells have far busier surroundings than the simulator's: ribbed walls, expanded metal, cables and other parts.
"""

import cv2
import numpy as np

SIDE_PX = 256

_FINER = 2


def pattern(number: int) -> np.ndarray:
    """Ribs or a lattice, with bars and discs on it."""
    random, side = np.random.default_rng(number), SIDE_PX * _FINER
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
    small = cv2.resize(shades, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return small * cv2.resize(random.uniform(0.5, 1.2, (4, 4)).astype(np.float32), small.shape).clip(0, 1)
