"""Write a folder of results all at once.

summary.json lists the hash of every other file. Only a file that still has its listed hash is replaced.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.files import opening
from posegauge.formats.ledger import note_replaced
from posegauge.formats.output.locks import locked_folder, locked_name, require_folder
from posegauge.formats.output.summaries import SEAL, own_summary, sealed
from posegauge.parameters import parameter

SUMMARY = "summary.json"

Content: TypeAlias = bytes | Callable[[], bytes]
"""A function is called when its file is written, so that a large folder need not fit in memory."""

_STAGING = ".posegauge-staging"


def require_room(folder: Path, names: Iterable[str], kind: str) -> list[str]:
    """Refuse a folder in which a result would replace an input, or anything but an unchanged earlier result.

    Returns the earlier result's files.
    """
    with opening(folder):
        require_folder(folder)
        own = _own_files(folder, kind)
        note_replaced((folder / name for name in own), below=folder)
        known = set(own)
        for name in (SUMMARY, *names):
            path = folder / name
            if name not in known and (os.path.lexists(path) or any(each.is_file() for each in path.parents)):
                cause = f"it is not part of an earlier `{kind}` result, or was changed since, and would be overwritten"
                raise InputError(path, cause, f"Move it, or give {parameter('out')} another folder")
    return own


def write_folder(folder: Path, summary: Mapping[str, Any], files: Mapping[str, Content]) -> None:
    with opening(folder):
        require_folder(folder)
        if not folder.exists():
            with locked_name(folder) as staging:
                # Another run may have made the folder while this one waited.
                if not folder.exists():
                    with _staged(staging, summary, files):
                        staging.rename(folder)
                    return
        with locked_folder(folder):
            _replace_result(folder, summary, files)


def file_digest(path: Path) -> str | None:
    """Unlike `files.sha256`, it does not make the file an input."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace_result(folder: Path, summary: Mapping[str, Any], files: Mapping[str, Content]) -> None:
    own, staging = require_room(folder, files, summary["kind"]), folder / _STAGING
    with _staged(staging, summary, files):
        _keep_unsealed_summary(folder / SUMMARY)
        for name in set(own) - {*files, SUMMARY}:
            (folder / name).unlink()
        # The summary goes last, so that its hashes expose a folder that was caught half replaced.
        for name in (*files, SUMMARY):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)


@contextmanager
def _staged(staging: Path, summary: Mapping[str, Any], files: Mapping[str, Content]) -> Iterator[None]:
    """The whole result in a hidden folder, in place of whatever a killed run left there."""
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        hashes = {}
        for name, source in progress.track(list(files.items()), "Writing file"):
            content = source if isinstance(source, bytes) else source()
            hashes[name] = hashlib.sha256(content).hexdigest()
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
        (staging / SUMMARY).write_bytes(sealed({"tool": "posegauge", **summary, "files": hashes}))
        yield
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _keep_unsealed_summary(path: Path) -> None:
    """Without a seal an edit can go unseen, so a copy stays."""
    if (summary := own_summary(path)) and SEAL not in summary:
        copy = path.with_suffix(f".{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.json")
        if not os.path.lexists(copy):
            shutil.copy2(path, copy)


def _own_files(folder: Path, kind: str) -> list[str]:
    if (listed := _listed_files(folder / SUMMARY, kind)) is None:
        return []
    # A run that was killed while it replaced the files has left their new hashes here.
    arriving = _listed_files(folder / _STAGING / SUMMARY, kind) or {}
    real, own = folder.resolve(), [SUMMARY]
    for name in listed | arriving:
        path = folder / name
        digest = file_digest(path) if path.is_file() and path.resolve().is_relative_to(real) else None
        if digest is not None and digest in (listed.get(name), arriving.get(name)):
            own.append(name)
    return own


def _listed_files(path: Path, kind: str) -> dict[str, str] | None:
    summary = own_summary(path) or {}
    is_alike = summary.get("tool") == "posegauge" and summary.get("kind") == kind
    return summary["files"] if is_alike and isinstance(summary.get("files"), dict) else None
