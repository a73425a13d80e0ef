"""Refine all the poses of one capture."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.estimate.cues import cues_of
from posegauge.estimate.outlines import PartModel, model_of
from posegauge.estimate.pictures import DEFAULT_FUSION, USES, Fusion, require_known
from posegauge.estimate.refinement import Refined, refine_one
from posegauge.geometry.distances import mvd
from posegauge.geometry.poses import length, make_poses, nearest_rotation, transform
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.progress import track

_MOST_SEARCH_MM = 50
_SAME_PLACE_SHARE = 0.03


class Refiner:
    """Prepares each part once. `search_mm` is how far off the starts usually are."""

    def __init__(self, use: Collection[str] = USES, search_mm: float = 5.0, fusion: Fusion = DEFAULT_FUSION) -> None:
        require_known(use, fusion)
        if not 0 < search_mm <= _MOST_SEARCH_MM:
            raise InputError("search_mm", f"it is {search_mm:g}", f"Give more than 0 and at most {_MOST_SEARCH_MM}")
        self._use, self._search_mm, self._fusion = use, search_mm, fusion
        self._models: dict[Part, PartModel] = {}

    def refine(self, views: Sequence[View], parts: Sequence[Part], poses: ArrayLike) -> list[Refined]:
        """One result for each part and its pose in the first view's camera."""
        starts = np.asarray(poses, dtype=float)
        if starts.shape != (len(parts), 4, 4) or not np.isfinite(starts).all():
            raise InputError("poses", f"they are not {len(parts)} finite 4 x 4 matrices", "Give one for each part")
        cues, results = cues_of(views, self._use, self._fusion), []
        for row in track(range(len(parts)), "Refining pose"):
            rotation = nearest_rotation(starts[row, :3, :3])
            if np.abs(rotation - starts[row, :3, :3]).max() > 0.05:
                results.append(Refined(starts[row], reason="the start's R is not a rotation"))
            else:
                start = make_poses(rotation, starts[row, :3, 3])
                results.append(refine_one(cues, self._model(parts[row]), start, self._search_mm))
        return self._without_duplicates(parts, results)

    def _model(self, part: Part) -> PartModel:
        if part not in self._models:
            self._models[part] = model_of(part)
        return self._models[part]

    def _without_duplicates(self, parts: Sequence[Part], results: list[Refined]) -> list[Refined]:
        kept: dict[Part, list[np.ndarray]] = {}
        for row in sorted(range(len(parts)), key=lambda row: -results[row].confidence):
            if results[row].reason:
                continue
            part, pose = parts[row], results[row].pose
            model, others = self._models[part], np.reshape(kept.setdefault(part, []), (-1, 4, 4))
            limit = _SAME_PLACE_SHARE * model.radius
            near = others[length(transform(others, part.shape.centre) - transform(pose, part.shape.centre)) < limit]
            if len(near) and mvd(model.mesh, near, pose, part.symmetry).min() < limit:
                results[row] = replace(results[row], confidence=0.0, covariance=None, reason="it repeats a better pose")
            else:
                kept[part].append(pose)
        return results
