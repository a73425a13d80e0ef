"""How the command line spells the library's parameters."""

import re
from collections.abc import Mapping


def as_flag(usage: str, name: str, value: object) -> str:
    """`diagnose`, False is --no-diagnose, and `units`, {"robot": "m"} is --units robot=m.

    A flag may lack its parameter's unit, as --tolerance does, which the command's `usage` shows.
    """
    if name == "arguments":
        return "command line"
    flag = name.replace("_", "-")
    if not re.search(rf"--{flag}(?![\w-])", usage):
        flag = re.sub(r"-(mm|ms|s|deg)$", "", flag)
    if value is False:
        return f"--no-{flag}"
    if value is None or value is True:
        return f"--{flag}"
    if isinstance(value, Mapping):
        value = " ".join(f"{key}={each}" for key, each in value.items())
    return f"--{flag} {value}"
