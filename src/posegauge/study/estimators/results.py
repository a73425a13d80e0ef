"""Another program's files of results as an estimator."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.pose_files import read_estimates
from posegauge.kinematics.sightings import rows_by_value
from posegauge.model.poses import Estimates
from posegauge.study.estimators.base import Detected, FusedFrame, Method, Step
from posegauge.study.settings import KeyMistakeError, at_key
from posegauge.study.sources.base import NO_ESTIMATES, Frame
from posegauge.study.sources.recorded import RecordedSource
from posegauge.wording import some_of


class ResultFiles(Method):
    kind = "results"
    takes = ("seconds",)
    reads_images = False

    def covers(self, cameras: str) -> bool:
        return cameras in self._files

    def check(self, camera_sets: Collection[str], frames: Sequence[Frame]) -> None:
        for cameras in self._files:
            key = f"{self.key}.results.{cameras}"
            if cameras not in camera_sets:
                raise KeyMistakeError(key, "the grid has no such cameras", f"Choose among {some_of(list(camera_sets))}")
            if not any(frame.name in self._by_frame(cameras) for frame in frames):
                cause = "it has no estimate of the study's parts in the study's frames"
                raise KeyMistakeError(key, cause, f"Name its frames like {frames[0].name}")

    def content(self, cameras: str, frame: Frame) -> object:
        return [Path(self._files[cameras]), frame.name]

    def expected_seconds(self, megapixels: float, views: int) -> float:
        return 0.0

    def step(self, shot: FusedFrame, refine: bool) -> Step[Detected]:
        own = self._by_frame(shot.cameras).get(shot.frame.name, NO_ESTIMATES)
        scores = np.ones(len(own)) if own.scores is None else own.scores
        return Step(partial(Detected, own.parts.tolist(), own.camera_from_part, scores), is_timed=False)

    @property
    def _files(self) -> dict[str, str]:
        return self.settings.results or {}

    @cached_property
    def _read(self) -> dict[str, dict[str, Estimates]]:
        """The files that have been read, by camera set."""
        return {}

    def _by_frame(self, cameras: str) -> dict[str, Estimates]:
        if cameras in self._read:
            return self._read[cameras]
        if not isinstance(self.source, RecordedSource):
            remedy = "Write the scenes with `posegauge simulate`, and name them under [dataset]"
            raise KeyMistakeError(f"{self.key}.results", "no other program has seen a simulation", remedy)
        with at_key(f"{self.key}.results.{cameras}"):
            parts = self.source.parts
            found = read_estimates(self._files[cameras], part=parts[0].name if len(parts) == 1 else None)
            if found.frames is None:
                raise InputError(found.source, "it has no `frame` column", "Name each row's images")
        found = self.source.own_estimates(found)
        names, positions = np.unique(np.asarray(found.frames), return_inverse=True)
        self._read[cameras] = {names[position]: found.take(rows) for position, rows in rows_by_value(positions).items()}
        return self._read[cameras]
