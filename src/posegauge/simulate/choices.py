"""What a simulation can be asked for. The command line lists these, so nothing heavy is imported here."""

from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

from posegauge.errors import InputError
from posegauge.parameters import parameter

CarrierName: TypeAlias = Literal["basket", "dark-board", "patterned-board"]
RendererName: TypeAlias = Literal["draft", "physical"]
SampleCount: TypeAlias = Literal[4, 16, 64, 256]

CARRIERS = get_args(CarrierName)
RENDERERS = get_args(RendererName)
SAMPLE_COUNTS = get_args(SampleCount)
LIGHTINGS = ("room", "daylight", "spotlight")


def require_among(name: str, value: object, known: Collection[object]) -> None:
    if value not in known:
        raise InputError(parameter(name), f"`{value}` is not known", f"Choose among {', '.join(map(str, known))}")
