"""posegauge's own estimator, without a model."""

from functools import cached_property
from typing import ClassVar

from platformdirs import user_cache_path

from posegauge.estimate.cues.kinds import USES
from posegauge.estimate.estimator import LEAST_CONFIDENCE, Estimator, Stages, keep_candidate, refine_candidate
from posegauge.study.estimators.base import Detected, FusedFrame, Method, Step
from posegauge.study.sources.base import Frame

# For one part in a capture of 5 megapixels.
_SEARCH_SECONDS = 4.0


class TrainingFree(Method):
    kind = "training-free"
    takes: ClassVar[tuple[str, ...]] = ("least_confidence",)
    can_refine = True

    def content(self, cameras: str, frame: Frame) -> object:
        return [self.settings.least_confidence]

    def expected_seconds(self, megapixels: float, views: int) -> float:
        return _SEARCH_SECONDS * len(self.source.parts) * (megapixels / 5) ** 0.5

    def step(self, shot: FusedFrame, refine: bool) -> Step[Detected]:
        estimator = self._estimators[refine]
        return Step(lambda views: self._detected(estimator.estimate(views)), shot.pictures)

    def _stages(self, refine: bool) -> Stages:
        return Stages(refinement=refine_candidate if refine else keep_candidate)

    @cached_property
    def _estimators(self) -> dict[bool, Estimator]:
        least = self.settings.least_confidence or LEAST_CONFIDENCE
        first = Estimator(self.source.parts, USES, least_confidence=least, cache=user_cache_path("posegauge"))
        return {refine: first.with_stages(self._stages(refine)) for refine in (True, False)}
