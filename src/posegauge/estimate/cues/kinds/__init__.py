"""The kinds of cue. This file imports none of them, so that `--help` can list them."""

from typing import Literal, TypeAlias, get_args

Use: TypeAlias = Literal["edges", "depth", "polarization"]
"""Each is a module here, whose `CUES` lists its classes."""
USES: tuple[Use, ...] = get_args(Use)
