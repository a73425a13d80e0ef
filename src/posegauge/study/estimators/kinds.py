"""Which kind of estimator a table under [estimators] asks for."""

from pathlib import Path

from posegauge.study.estimators.base import Method
from posegauge.study.estimators.commands import UserCommand
from posegauge.study.estimators.functions import UserFunction
from posegauge.study.estimators.models import GivenModel, TrainedModel
from posegauge.study.estimators.results import ResultFiles
from posegauge.study.estimators.training_free import TrainingFree
from posegauge.study.settings import Algorithm, KeyMistakeError
from posegauge.study.sources.base import FrameSource

_KINDS: tuple[type[Method], ...] = (GivenModel, TrainedModel, UserFunction, UserCommand, ResultFiles)


def method_of(key: str, settings: Algorithm, source: FrameSource, cache_folder: Path) -> Method:
    given = [name for name in Algorithm.model_fields if name in settings.model_fields_set]
    chosen, *others = [each for each in _KINDS if each.kind in given] or [TrainingFree]
    if others:
        raise KeyMistakeError(f"{key}.{others[0].kind}", f"it excludes `{chosen.kind}`", "Keep one of them")
    if unused := [name for name in given if name not in (chosen.kind, *chosen.takes)]:
        serves = next(each.kind for each in _KINDS if unused[0] in each.takes)
        raise KeyMistakeError(f"{key}.{unused[0]}", f"it serves only beside `{serves}`", "Leave it out")
    return chosen(key, settings, source, cache_folder)
