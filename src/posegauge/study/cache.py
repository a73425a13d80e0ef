"""Finished work as JSON files, each named by the hash of everything that it depends on."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from posegauge.disk_cache import recall, write_whole
from posegauge.errors import InputError
from posegauge.formats.files import sha256
from posegauge.model.part import Part

_PACKAGE = Path(__file__).parents[1]
_SHARED = ("geometry", "imaging", "raycast", "optimize", "kinematics", "model", "batches.py", "distributions.py")
# Beside code, the package holds the verifier's weights and the built-in rigs.
_SOURCE_SUFFIXES = (".py", ".npz", ".toml")


def digest(content: Any, of_file: Callable[[Path], str] = lambda path: sha256([path])) -> str:
    """Of plain data, arrays and records. A path stands for its file's content, and a loader for its arguments."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return (
                value.tolist() if value.dtype == object else [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
            )
        if isinstance(value, Path):
            return of_file(value)
        if isinstance(value, partial):
            return value.args
        if isinstance(value, Part):
            return [value.name, value.mesh and [value.mesh.vertices, value.mesh.faces], value.symmetry]
        if isinstance(value, Mapping):
            return dict(value)
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    return hashlib.sha256(json.dumps(content, default=plain, sort_keys=True).encode()).hexdigest()


@cache
def code_digest(*names: str) -> str:
    """Of these packages or modules and the layers below, so that an upgrade never reuses an older version's work."""
    return sha256(path for name in (*_SHARED, *names) for path in _source_files(_PACKAGE / name))


def _source_files(place: Path) -> list[Path]:
    """Code that has moved must not drop out of the hash, even where its folder stays behind with compiled files."""
    files = [place] if place.is_file() else sorted(each for each in place.rglob("*") if each.suffix in _SOURCE_SUFFIXES)
    if not files:
        raise InputError(place, "there is no source code here for a study's cache to hash", "Reinstall posegauge")
    return files


class Cache:
    """Only the process that runs the study uses it. Studies may share a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, list[Any]] = self.get("files") or {}
        self._is_changed = False

    def get(self, key: str) -> Any:
        """None for work that is not done, or whose file is damaged."""
        return recall(self._path(key), json.load)

    def put(self, key: str, content: Any) -> None:
        write_whole(self._path(key), json.dumps(content).encode())

    def key(self, content: Any) -> str:
        return digest(content, self._file_digest)

    def remember_files(self) -> None:
        if self._is_changed:
            self.put("files", self._files)
            self._is_changed = False

    def _file_digest(self, path: Path) -> str:
        """A file is read again whenever its size or either of its times has changed."""
        try:
            status = path.stat()
        except OSError:
            # Such as a model that is yet to be trained. Whatever needs the file says what is wrong.
            return str(path)
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self._files.get(str(path), [None])[0] != stamp:
            self._files[str(path)], self._is_changed = [stamp, sha256([path])], True
        return self._files[str(path)][1]

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"
