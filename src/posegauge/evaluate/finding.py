"""Something about a run that its reader should know."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """`kind` is for scripts, `text` for people. `blocks_pass` marks a run that cannot prove its requirement."""

    kind: str
    text: str
    details: dict[str, Any] = field(default_factory=dict)
    blocks_pass: bool = False

    def as_data(self) -> dict[str, Any]:
        return {"kind": self.kind, "text": self.text, **self.details}
