"""A folder that is written in steps over a long time, and that picks up after a kill.

Its summary.json is written first with `is_complete` false, and again at the end. Each step first records the hashes
of its files, so a step that was cut short is seen, and simply done again.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypedDict, TypeVar

from posegauge.disk_cache import write_whole
from posegauge.errors import InputError
from posegauge.formats.files import Document, opening
from posegauge.formats.output.folders import SUMMARY, file_digest
from posegauge.formats.output.locks import is_empty, locked_folder
from posegauge.formats.output.summaries import as_written, own_summary, sealed
from posegauge.parameters import parameter

_RECORDS = ".posegauge-steps"

Notes = TypeVar("Notes")
"""What a step leaves for later ones. It must come back from JSON as it went in."""


class _Step(TypedDict, Generic[Notes]):
    files: dict[str, str]
    notes: Notes | None


@contextmanager
def resumable_folder(path: Path, summary: Mapping[str, object]) -> Iterator["ResumableFolder[Notes]"]:
    """Opens an empty folder, or one that was begun with this very summary, and keeps other runs out of it."""
    with locked_folder(path), opening(path):
        yield ResumableFolder(path, summary)


class ResumableFolder(Generic[Notes]):
    def __init__(self, path: Path, summary: Mapping[str, object]) -> None:
        self.path, self._summary = path, {"tool": "posegauge", **summary}
        if is_empty(path):
            shutil.rmtree(path / _RECORDS, ignore_errors=True)
            self._write_summary(is_complete=False, files={})
        self.is_complete = bool(self._earlier_summary().get("is_complete"))
        if self.is_complete:
            shutil.rmtree(path / _RECORDS, ignore_errors=True)

    def recall(self, step: str) -> Notes | None:
        """A finished step's notes."""
        record = self._record(step)
        is_done = all(file_digest(self.path / name) == digest for name, digest in record["files"].items())
        return record["notes"] if is_done else None

    def write(self, step: str, files: Mapping[str, bytes], notes: Notes) -> None:
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        earlier = self._record(step)["files"]
        for name, digest in hashes.items():
            path = self.path / name
            if os.path.lexists(path) and (file_digest(path) or "") not in (digest, earlier.get(name)):
                raise InputError(path, "it is not as this run wrote it, and would be overwritten", "Move it")
        self._replace(f"{_RECORDS}/{step}.json", json.dumps({"files": hashes, "notes": notes}).encode())
        for name, content in files.items():
            self._replace(name, content)

    def finish(self) -> None:
        # It may have been edited while the steps ran.
        self._earlier_summary()
        records = [self._record(path.stem) for path in sorted((self.path / _RECORDS).glob("*.json"))]
        hashes = {name: digest for record in records for name, digest in record["files"].items()}
        self._write_summary(is_complete=True, files=hashes)
        shutil.rmtree(self.path / _RECORDS)

    def _earlier_summary(self) -> Document:
        earlier, wanted = own_summary(self.path / SUMMARY) or {}, as_written(self._summary)
        if any(earlier.get(key) != value for key, value in wanted.items() if key != "format"):
            cause = "it holds other files, an edited summary, or a run with other options or parts"
            remedy = f"Give {parameter('out')} an empty folder, or repeat that run's command to resume it"
            raise InputError(self.path, cause, remedy)
        return earlier

    def _record(self, step: str) -> _Step[Notes]:
        try:
            return json.loads((self.path / _RECORDS / f"{step}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return {"files": {}, "notes": None}

    def _write_summary(self, **state: object) -> None:
        self._replace(SUMMARY, sealed(self._summary | state))

    def _replace(self, name: str, content: bytes) -> None:
        # What a kill leaves among the records goes with them.
        write_whole(self.path / name, content, staging=self.path / _RECORDS / "staged")
