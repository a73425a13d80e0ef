"""Write a folder of results all at once, and never over a file that is not ours.

summary.json lists the hash of every other file. Only a file that still has its listed hash is replaced.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.files import opening, sha256
from posegauge.model.result import RESULT_FORMAT
from posegauge.version import __version__

SUMMARY = "summary.json"

Content: TypeAlias = bytes | Callable[[], bytes]
"""A function is called when its file is written, so that a large folder need not fit in memory."""


def new_summary(kind: str, **content: Any) -> dict[str, Any]:
    return {"format": RESULT_FORMAT, "kind": kind, "version": __version__, **content}


def require_room(folder: Path, names: Iterable[str], kind: str) -> list[str]:
    """Refuse a folder in which these names would overwrite something else. Returns the earlier result's files."""
    with opening(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(folder, "it is a file, not a folder", "Give --out another name")
        own = _own_files(folder, kind)
        known = set(own)
        for name in (SUMMARY, *names):
            path = folder / name
            if name not in known and (os.path.lexists(path) or any(each.is_file() for each in path.parents)):
                cause = f"it is not part of an earlier `{kind}` result, or was changed since, and would be overwritten"
                raise InputError(path, cause, "Move it, or give --out another folder")
    return own


def write_folder(folder: Path, summary: Mapping[str, Any], files: Mapping[str, Content]) -> None:
    stale = [name for name in require_room(folder, files, summary["kind"]) if name not in files and name != SUMMARY]
    with opening(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        is_new, hashes = not folder.exists(), {}
        staging = (folder.parent if is_new else folder) / f".posegauge-{uuid.uuid4().hex}"
        try:
            staging.mkdir()
            for name, source in progress.track(list(files.items()), "Writing file"):
                content = source if isinstance(source, bytes) else source()
                hashes[name] = hashlib.sha256(content).hexdigest()
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            text = json.dumps({"tool": "posegauge", **summary, "files": hashes}, indent=1, allow_nan=False)
            (staging / SUMMARY).write_bytes(text.encode() + b"\n")
            if is_new:
                staging.rename(folder)
                return
            for name in stale:
                (folder / name).unlink()
            # The summary goes last, so that its hashes expose a folder that was caught half replaced.
            for name in (*files, SUMMARY):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(folder / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _own_files(folder: Path, kind: str) -> list[str]:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        listed = dict(summary["files"]) if (summary["tool"], summary["kind"]) == ("posegauge", kind) else None
    except (OSError, ValueError, KeyError, TypeError):
        return []
    if listed is None:
        return []
    inside = {
        name: digest for name, digest in listed.items() if (folder / name).resolve().is_relative_to(folder.resolve())
    }
    return [
        SUMMARY,
        *(name for name, digest in inside.items() if (folder / name).is_file() and sha256([folder / name]) == digest),
    ]
