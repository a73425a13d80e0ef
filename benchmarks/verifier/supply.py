"""The numbered scenes of each purpose, and what the search finds in them. A folder keeps what is slow to make."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from verifier.cell_scenes import cell_shoot
from verifier.examples import Examples, examples_of, joined_examples, prepared_parts, searched_poses
from verifier.plain_scenes import Shoot, plain_scene, random_shoot
from verifier.scenes import random_scene

from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.search.judged import Candidates
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.selection import guesses_of


class Purpose(NamedTuple):
    """The first seed of its scenes, and of each of its pools of parts. None is shared."""

    first: int
    pools: tuple[int, ...]

    def pool_of(self, number):
        return self.pools[number // 2 % len(self.pools)]


TRAINING, CONTEXT = (Purpose(first, (0, 100, 200, 300, 400)) for first in (30_000, 40_000))
CALIBRATION, CHECK = Purpose(10_000, (600, 700)), Purpose(20_000, (1000, 1100))
# With depth, one scene in so many also has several plain cameras, or has half the resolution.
IMAGES_EVERY, COARSE_EVERY = 14, 11
IMAGES_RESOLUTION = 0.7
# One scene in so many is also searched for a part that it does not hold.
ABSENT_EVERY = 3
# Without depth, each rendering is photographed so often, and each time gives this share of its examples.
TAKES, TAKE_SHARE = 3, 0.5
# Without depth, so many in each round of scenes are staged as the simulator's cell is.
CELLS_A_ROUND, CELL_ROUND = 4, 7


@dataclass(frozen=True)
class Supply:
    has_depth: bool
    folder: Path | None = None
    can_search: bool = True

    def examples(self, purpose, number):
        def made():
            random, (scene, capture, searched) = np.random.default_rng(number), self._searched(purpose, number)
            if self.has_depth:
                return examples_of(scene, capture, searched, random)
            others = [self._scene(purpose, number, take) for take in range(1, TAKES)]
            takes = [(scene, capture), *((other, PreparedCapture(cues_of(other.views, USES))) for other in others)]
            return joined_examples([examples_of(*take, searched, random, TAKE_SHARE) for take in takes])

        return Examples(*self._kept(f"examples-{purpose.first + number}", made))

    def guesses(self, purpose, number):
        scene, capture, searched = self._searched(purpose, number)
        proposed = [(part, Candidates(poses, np.zeros(len(poses)))) for part, poses in searched.items()]
        return scene, capture, guesses_of(capture, proposed)

    def _searched(self, purpose, number):
        """The scene, its capture, and the poses that the search finds of each part."""
        scene, random = self._scene(purpose, number), np.random.default_rng(number)
        capture = PreparedCapture(cues_of(scene.views, USES))
        parts = prepared_parts(scene, with_absent=number % ABSENT_EVERY == 0)
        poses = self._kept(
            f"poses-{purpose.first + number}",
            lambda: searched_poses(capture, parts, random, self.can_search),
        )
        return scene, capture, dict(zip(parts, poses, strict=True))

    def _scene(self, purpose, number, take=0):
        seed, pool = purpose.first + number, purpose.pool_of(number)
        if not self.has_depth:
            shoot = cell_shoot if number % CELL_ROUND < CELLS_A_ROUND else random_shoot
            return plain_scene(Shoot(*self._kept(f"shoot-{seed}", lambda: shoot(seed, pool))), pool, seed, take)
        if number % IMAGES_EVERY == 0:
            return random_scene(seed, first_seed=pool, kind="images", resolution=IMAGES_RESOLUTION)
        return random_scene(seed, first_seed=pool, resolution=0.5 if number % COARSE_EVERY == 0 else 1)

    def _kept(self, name, make):
        """The arrays that `make` gives."""
        if not self.folder:
            return make()
        path = self.folder / ("with-depth" if self.has_depth else "without-depth") / f"{name}.npz"
        if path.exists():
            return list(np.load(path).values())
        arrays = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, *arrays)
        return arrays
