"""Refine all the poses of one capture."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from posegauge.errors import InputError
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.kinds.edges import ImageEdges
from posegauge.estimate.cues.pictures import DEFAULT_FUSION, Fusion, cues_of, require_known
from posegauge.estimate.judging import judged, second_try
from posegauge.estimate.options import POLISH
from posegauge.estimate.refine.descent import EdgeShifts, Prior, Refined, refine_one
from posegauge.estimate.repeats import without_repeats
from posegauge.estimate.search.candidates import hypotheses_near
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.geometry.distances.measures import mvd
from posegauge.geometry.poses import length, make_poses, nearest_rotation, transform
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.progress import track

_MOST_SEARCH_MM = 50


class Refiner:
    """Improves poses that are about `search_mm` off, by the cues that `use` names. `fusion` is a method of `fuse`.

    Each part is prepared once, and the slow share of that is kept in the folder `cache`, if one is given.
    """

    def __init__(
        self,
        use: Collection[str] = USES,
        search_mm: float = 5.0,
        fusion: Fusion = DEFAULT_FUSION,
        *,
        cache: str | PathLike[str] | None = None,
    ) -> None:
        require_known(use, fusion)
        if not 0 < search_mm <= _MOST_SEARCH_MM:
            raise InputError("search_mm", f"it is {search_mm:g}", f"Give more than 0 and at most {_MOST_SEARCH_MM}")
        self._use, self._search_mm, self._fusion = use, search_mm, fusion
        self._prepared = functools.cache(lambda part: PreparedPart(part, None if cache is None else Path(cache)))

    def refine(self, views: Sequence[View], parts: Sequence[Part], poses: ArrayLike) -> list[Refined]:
        """One result for each part and its pose, (n, 4, 4) in millimetres in the first view's camera."""
        starts = np.asarray(poses, dtype=float)
        if starts.shape != (len(parts), 4, 4) or not np.isfinite(starts).all():
            raise InputError("poses", f"they are not {len(parts)} finite 4 x 4 matrices", "Give one for each part")
        scene, results, priors = PreparedCapture(cues_of(views, self._use, self._fusion)), [], {}
        error_mm = POLISH.screened_share * self._search_mm
        for row in track(range(len(parts)), "Refining pose"):
            rotation = nearest_rotation(starts[row, :3, :3])
            if np.abs(rotation - starts[row, :3, :3]).max() > 0.05:
                results.append(Refined(starts[row], reason="the start's R is not a rotation"))
            else:
                start, prepared = make_poses(rotation, starts[row, :3, 3]), self._prepared(parts[row])
                hypotheses = hypotheses_near(scene, prepared, start, self._search_mm)
                priors[row] = Prior(start, self._search_mm)
                refined = refine_one(scene.cues, prepared.model, hypotheses, error_mm, priors[row])
                results.append(judged(scene, prepared, refined))
        shifts = _usual_shifts(results)
        doubtful = [row for row in priors if results[row].tightness < POLISH.clear_odds]
        for row in track(doubtful, "Trying again for pose"):
            # A faint part gains from a wider search, and from the edge shifts that the clear ones reveal.
            prior = replace(priors[row], edge_shifts=shifts or _bounded_shifts(results[row]))
            prepared = self._prepared(parts[row])
            results[row] = second_try(scene, prepared, results[row], error_mm, prior, POLISH.second_lead_odds)
        return self._without_duplicates(parts, results)

    def _without_duplicates(self, parts: Sequence[Part], results: list[Refined]) -> list[Refined]:
        rows = [row for row, each in enumerate(results) if not each.reason]
        centres = {row: transform(results[row].pose, parts[row].shape.centre) for row in rows}

        def repeats(row: int, better: int) -> bool:
            model = self._prepared(parts[row]).model
            limit = POLISH.same_place_radii * model.radius
            if parts[row] is not parts[better] or length(centres[row] - centres[better]) >= limit:
                return False
            return bool(mvd(model.mesh, results[better].pose, results[row].pose, parts[row].symmetry) < limit)

        kept = without_repeats(sorted(rows, key=lambda row: -results[row].confidence), repeats)
        for row in set(rows) - set(kept):
            results[row] = replace(results[row], confidence=0.0, covariance=None, reason="it repeats a better pose")
        return results


def _bounded_shifts(refined: Refined) -> EdgeShifts:
    return {
        (view, kind): float(np.copysign(POLISH.usual_shift_px, shift))
        for (view, kind), shift in refined.edge_shifts.items()
        if kind == ImageEdges.kind and abs(shift) > POLISH.most_shift_px
    }


def _usual_shifts(results: list[Refined]) -> EdgeShifts:
    seen = defaultdict(list)
    for each in results:
        for name, shift in each.edge_shifts.items() if each.tightness > 0 else ():
            seen[name].append(shift)
    return {name: float(np.median(own)) for name, own in seen.items() if len(own) >= POLISH.least_showing_poses}
