"""What can be chosen when a data set is scored or fetched. It imports nothing heavy, so that parsers may list them."""

from typing import Literal, TypeAlias, get_args

from posegauge.errors import InputError
from posegauge.parameters import parameter

Task: TypeAlias = Literal["detection", "localization"]
Release: TypeAlias = Literal["ipd-bop", "ipd-native"]
ReleasedCamera: TypeAlias = Literal["Photoneo", "Basler-HR", "Basler-LR", "FLIR_polar"]


def require_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise InputError(parameter(name), f"`{value}` is not known", f"Choose among {', '.join(get_args(choices))}")
