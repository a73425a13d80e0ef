"""Something about a run that its reader should know."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """`kind` is for scripts, `text` for people. `blocks_pass` marks a run that cannot prove its requirement,
    for the named `parts` or else for all."""

    kind: str
    text: str
    details: dict[str, Any] = field(default_factory=dict)
    blocks_pass: bool = False
    parts: tuple[str, ...] = ()

    def as_data(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": self.text, **self.details}
