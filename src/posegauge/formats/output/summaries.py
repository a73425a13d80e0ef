"""The JSON that describes a run. It ends with its own hash, the seal, which any edit breaks."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from posegauge.formats.files import Document
from posegauge.model.result import RESULT_FORMAT
from posegauge.version import __version__
from posegauge.wording import encodable

SEAL = "own_sha256"

_UNSEALED_FORMAT = 1
_LAST_UNSEALED_KEYS = ("files", "csv_sha256")


def new_summary(kind: str, **content: object) -> dict[str, object]:
    return {"format": RESULT_FORMAT, "kind": kind, "version": __version__, **content}


def as_written(summary: Mapping[str, object]) -> Document:
    """What JSON makes of the summary, without a seal."""
    content = {key: value for key, value in summary.items() if key != SEAL}
    return json.loads(encodable(json.dumps(content, allow_nan=False, ensure_ascii=False)))


def sealed(summary: Mapping[str, object], indent: int | None = 1) -> bytes:
    content = as_written(summary)
    content[SEAL] = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    return json.dumps(content, indent=indent).encode() + b"\n"


def own_summary(path: Path, indent: int | None = 1) -> Document | None:
    """The content of a summary that is still as posegauge wrote it.

    Format 1 has no seal, so there only an edit that changed the layout, or added to the end, can be seen.
    """
    if not path.is_file():
        return None
    data = path.read_bytes()
    try:
        summary = json.loads(data)
        if SEAL in summary:
            return summary if _is_seal_whole(data, indent) else None
        is_laid_out = json.dumps(summary, indent=indent).encode() == data.removesuffix(b"\n")
        is_whole = list(summary)[-1] in _LAST_UNSEALED_KEYS and {"kind", "version"} <= summary.keys()
        return summary if summary["format"] == _UNSEALED_FORMAT and is_laid_out and is_whole else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


# A run looks at the summary that it will replace several times.
@lru_cache(maxsize=1)
def _is_seal_whole(data: bytes, indent: int | None) -> bool:
    return sealed(json.loads(data), indent) == data
