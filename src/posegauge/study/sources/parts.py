"""The materials that a study file gives its parts."""

from collections.abc import Mapping
from dataclasses import replace

from posegauge.model.part import Part
from posegauge.model.poses import loose_name
from posegauge.study.settings import KeyMistakeError
from posegauge.wording import some_of

EVERY_PART = "*"


def with_materials(parts: list[Part], materials: Mapping[str, str]) -> list[Part]:
    named = {loose_name(name): material for name, material in materials.items()}
    if unknown := [
        name for name in materials if loose_name(name) not in (EVERY_PART, *(loose_name(part.name) for part in parts))
    ]:
        remedy = f"Choose among {some_of([part.name for part in parts])}"
        raise KeyMistakeError(f"parts.materials.{unknown[0]}", "there is no such part", remedy)
    chosen = [named.get(loose_name(part.name)) or named.get(EVERY_PART, part.tags["material"]) for part in parts]
    return [replace(part, tags={**part.tags, "material": each}) for part, each in zip(parts, chosen, strict=True)]
