"""The models that a study trains for itself, each in a folder that is named by its recipe and its parts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from posegauge import progress
from posegauge.learn.model_state import is_trained
from posegauge.learn.recipe import Recipe
from posegauge.model.part import Part
from posegauge.study.cache import digest
from posegauge.study.settings import Training, at_key


def model_folder(cache_folder: Path, wanted: Training, parts: Sequence[Part]) -> Path:
    return cache_folder / "models" / digest([_recipe(wanted), wanted.model_dump(), parts])[:16]


def still_to_train(
    cache_folder: Path, tables: Mapping[str, Training], parts: Sequence[Part]
) -> dict[Path, tuple[str, Training]]:
    """By folder, each with the key that asks for it, and a base before the models that need it."""
    found: dict[Path, tuple[str, Training]] = {}

    def add(key: str, wanted: Training | None) -> None:
        with at_key(key):
            if wanted and not is_trained(folder := model_folder(cache_folder, wanted, parts)):
                add(f"{key}.base", wanted.base)
                found.setdefault(folder, (key, wanted))

    for key, wanted in tables.items():
        add(key, wanted)
    return found


def train_models(cache_folder: Path, untrained: Mapping[Path, tuple[str, Training]], parts: Sequence[Part]) -> None:
    """It resumes after a kill."""
    from posegauge.learn.training.steps import train

    for folder, (key, wanted) in progress.within(list(untrained.items()), "Model"):
        options = wanted.model_dump(include={"minutes", "weights", "steps", "snapshots"})
        base = model_folder(cache_folder, wanted.base, parts) if wanted.base else None
        with at_key(key):
            train(parts, folder, recipe=_recipe(wanted), base=base, **options)


def _recipe(wanted: Training) -> Recipe:
    return Recipe(**wanted.model_dump(include={"input", "backbone", "distance_mm", "seed"}))
