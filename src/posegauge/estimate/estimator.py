"""Find every instance of some parts in a capture, from their meshes alone."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

from posegauge.errors import InputError
from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.cues.kinds.depth import surfaces_in
from posegauge.estimate.cues.pictures import DEFAULT_FUSION, Fusion, cues_of, require_known
from posegauge.estimate.judging import judged, second_try
from posegauge.estimate.options import CHOICE, POLISH
from posegauge.estimate.parts.outlines import solid_mesh
from posegauge.estimate.refine.descent import Prior, Refined, chosen_error_mm, in_front, refine_one
from posegauge.estimate.search.joint import select_jointly
from posegauge.estimate.search.judged import Candidates, FittedCandidates
from posegauge.estimate.search.looks import search_boxes, search_together
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import Box, whole_images
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.estimate.search.selection import Found, Survey, select
from posegauge.estimate.search.sizes import at_seeming_size
from posegauge.estimate.threads import in_threads, without_blas_threads
from posegauge.geometry.poses import Poses
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.model.sizes import require_plausible_size
from posegauge.progress import stage, track

LEAST_CONFIDENCE = 0.6

_LARGEST_MM = 5000


def require_plausible(parts: Iterable[Part]) -> None:
    """A mesh in the wrong unit would simply never be found."""
    for part in parts:
        solid_mesh(part)
        require_plausible_size(part, _LARGEST_MM)


def refine_candidate(scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> Refined:
    """The pose after a fit to every cue at full resolution, with its confidence."""
    if _is_seen_through(scene, prepared, pose):
        return Refined(pose, reason="the depth shows what lies behind it")
    error_mm = chosen_error_mm(scene.cues[0], prepared.model, pose)
    refined = judged(
        scene, prepared, refine_one(scene.cues, prepared.model, pose[None], error_mm, Prior(pose, 4 * error_mm))
    )
    if refined.tightness < POLISH.clear_odds and not surfaces_in(scene.cues):
        refined = second_try(scene, prepared, refined, error_mm, Prior(pose, 8 * error_mm))
    before = keep_candidate(scene, prepared, pose)
    if refined.tightness < before.tightness - POLISH.most_loss_odds:
        return replace(before, covariance=refined.covariance, spread=refined.spread)
    return refined


def _is_seen_through(scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> bool:
    surfaces = in_front(surfaces_in(scene.cues), prepared.model, pose)
    return any(each.seen_through(prepared.model, pose) > CHOICE.most_through_share for each in surfaces)


def keep_candidate(scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> Refined:
    """In place of refinement: the pose as it is, with its confidence."""
    return judged(scene, prepared, Refined(pose))


def _at_own_sizes(
    scene: PreparedCapture, sought: Sequence[tuple[PreparedPart, Sequence[Box]]]
) -> Iterator[tuple[PreparedPart, Candidates]]:
    """The default search. With depth it is repeated for a part that is not its mesh's size."""
    proposed = [(prepared, found) for (prepared, _), found in zip(sought, search_together(scene, sought), strict=True)]
    for (prepared, found), (_, boxes) in zip(proposed, sought, strict=True):
        level, others = scene.suited_to(prepared.model), [each for each in proposed if each[0] is not prepared]
        resized = at_seeming_size(level, prepared, found, others) if scene.has_depth else prepared
        yield resized, found if resized is prepared else search_boxes(scene, resized, boxes)


@dataclass(frozen=True)
class Stages:
    """Replace one to see what it is worth."""

    fusion: Fusion = DEFAULT_FUSION
    detection: Callable[[PreparedCapture, PreparedPart], Sequence[Box]] = whole_images
    initial_pose: Callable[[PreparedCapture, PreparedPart, Sequence[Box]], Candidates] = search_boxes
    refinement: Callable[[PreparedCapture, PreparedPart, Poses], Refined] = refine_candidate


class Estimator:
    """Finds `parts` by the cues that `use` names, and leaves out poses below `least_confidence`, in 0..1.

    Each part is prepared once, and the slow share of that is kept in the folder `cache`, if one is given.
    """

    def __init__(
        self,
        parts: Iterable[Part],
        use: Collection[str] = USES,
        stages: Stages | None = None,
        *,
        least_confidence: float = LEAST_CONFIDENCE,
        cache: str | PathLike[str] | None = None,
    ) -> None:
        self._use, self._stages, self._least_confidence = use, stages or Stages(), least_confidence
        require_known(use, self._stages.fusion)
        if not 0 < least_confidence <= 1:
            raise InputError("least_confidence", f"it is {least_confidence:g}", "Give more than 0 and at most 1")
        parts = list(parts)
        require_plausible(parts)
        folder = None if cache is None else Path(cache)
        self._prepared = [PreparedPart(part, folder) for part in track(parts, "Preparing part")]

    def with_stages(self, stages: Stages) -> "Estimator":
        """One that shares this one's prepared parts."""
        require_known(self._use, stages.fusion)
        other = copy.copy(self)
        other._stages = stages
        return other

    def estimate(self, views: Sequence[View]) -> list[Found]:
        """The parts in one capture, the most confident first, in millimetres in the first view's camera."""
        return self.survey(views).found

    @without_blas_threads()
    def survey(self, views: Sequence[View]) -> Survey:
        """As `estimate`, with the best pose that was left out."""
        stage("Reading images")
        return self.search(PreparedCapture(cues_of(views, self._use, self._stages.fusion)))

    @without_blas_threads()
    def search(self, scene: PreparedCapture) -> Survey:
        sought = [(prepared, self._stages.detection(scene, prepared)) for prepared in self._prepared]
        if self._stages.initial_pose is search_boxes:
            proposed = list(_at_own_sizes(scene, sought))
        else:
            find = self._stages.initial_pose
            proposed = [(part, find(scene, part, boxes)) for part, boxes in track(sought, "Searching for part")]
        are_fitted = all(isinstance(own, FittedCandidates) for _, own in proposed)
        if are_fitted and scene.tells_range and not scene.has_depth and self._stages.refinement is refine_candidate:
            return select_jointly(scene, proposed, self._least_confidence)
        return select(scene, proposed, partial(self._refined, scene), self._least_confidence)

    def _refined(self, scene: PreparedCapture, starts: Sequence[tuple[PreparedPart, Poses]]) -> list[Refined]:
        refine, doing = self._stages.refinement, "Refining pose"
        # A stage from elsewhere need not be safe to run in threads.
        if refine is refine_candidate:
            return in_threads(lambda start: refine(scene, *start), starts, doing)
        return [refine(scene, *start) for start in track(starts, doing)]
