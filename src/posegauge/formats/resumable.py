"""A folder that is written in steps over a long time, and that picks up after a kill.

Its summary.json is written first with `is_complete` false, and again at the end. Each finished step leaves a record,
so a step that was cut short is simply done again.
"""

import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from posegauge.errors import InputError
from posegauge.formats.files import opening, read_json
from posegauge.formats.output import SUMMARY, write_folder

_RECORDS = ".posegauge-steps"


class ResumableFolder:
    def __init__(self, path: Path, summary: dict[str, Any]) -> None:
        """Opens an empty folder, or one that was begun with this very summary."""
        self.path, self._summary, self.is_complete = path, json.loads(json.dumps(summary)), False
        with opening(path):
            is_new = not path.exists() or not any(path.iterdir())
        if is_new:
            write_folder(path, summary | {"is_complete": False}, {})
            return
        earlier = read_json(path / SUMMARY, 2**30) if (path / SUMMARY).exists() else None
        if not isinstance(earlier, dict) or any(earlier.get(key) != value for key, value in self._summary.items()):
            cause = "it holds other files, or a run with other options or parts"
            raise InputError(path, cause, "Give --out an empty folder, or repeat that run's command to resume it")
        self.is_complete = bool(earlier.get("is_complete"))

    def recall(self, step: str) -> dict[str, Any] | None:
        """A finished step's notes."""
        record = self.path / _RECORDS / f"{step}.json"
        if not record.exists():
            return None
        content = read_json(record)
        return content["notes"] if all((self.path / name).exists() for name in content["files"]) else None

    def write(self, step: str, files: Mapping[str, bytes], notes: dict[str, Any]) -> None:
        for name, content in files.items():
            self._replace(name, content)
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        self._replace(f"{_RECORDS}/{step}.json", json.dumps({"files": hashes, "notes": notes}).encode())

    def finish(self) -> None:
        records = sorted((self.path / _RECORDS).glob("*.json"))
        hashes = {name: digest for record in records for name, digest in read_json(record)["files"].items()}
        self._replace(
            SUMMARY,
            json.dumps({"tool": "posegauge", **self._summary, "is_complete": True, "files": hashes}, indent=1).encode(),
        )
        shutil.rmtree(self.path / _RECORDS)

    def _replace(self, name: str, content: bytes) -> None:
        staged = self.path / _RECORDS / "staged"
        with opening(self.path):
            for folder in (staged.parent, (self.path / name).parent):
                folder.mkdir(parents=True, exist_ok=True)
            staged.write_bytes(content)
            staged.replace(self.path / name)
