"""Loops over pixels are compiled on first use, and cached on the disk. A cache that fails costs only time.

numba's `cache=True` would not do. It runs stale code once a helper in another file has changed, crashes on a damaged
file, and fails on a full disk. Since numba has no public way to supply a cache, this sets two private attributes.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

from posegauge import progress
from posegauge.disk_cache import recall, write_whole
from posegauge.errors import InputError

Function = TypeVar("Function", bound=Callable[..., object])

# Every liberty that lets a loop be vectorised, except assuming that there is no NaN or infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_DIGEST_BYTES = hashlib.sha256().digest_size
_FROM_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled._cache = _DiskCache(function)
    except (RuntimeError, OSError):
        compiled._cache = _NoCache()
    return cast(Function, compiled)


def bare(function: Function, *, is_inlined: bool = False) -> Function:
    """For a kernel's helpers that make no array. They count no references, which would take much of their time."""
    options = {"forceinline": is_inlined, "_nrt": False, "fastmath": _FAST_MATH, "error_model": "numpy"}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


def lean(function: Function) -> Function:
    """As `bare`, for the innermost helpers."""
    return bare(function, is_inlined=True)


def inlined(function: Function) -> Function:
    """For a kernel's innermost helpers, where a call would count a reference to each array."""
    return cast(Function, numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")(function))


class _DiskCache(FunctionCache):
    """Raises RuntimeError where no folder can be written, and OSError where the sources cannot be read."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file: Any = _Entries(Path(self.cache_path), function)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, InputError):
            super().save_overload(signature, result)


class _Entries:
    """A file of machine code for each signature and processor.

    It ends with a hash of that code and of the sources, so damaged code and stale code both count as absent.
    """

    def __init__(self, folder: Path, function: Callable[..., object]) -> None:
        self._folder = folder
        self._name = f"{function.__module__}.{function.__qualname__}.{sys.implementation.cache_tag}"
        self._origin = numba.__version__.encode() + _sources_digest(function.__module__)

    def load(self, key: object) -> object:
        stored = recall(self._path(key), lambda file: file.read()) or b""
        code, seal = stored[:-_DIGEST_BYTES], stored[-_DIGEST_BYTES:]
        if seal == self._seal(code):
            # Two keys can print alike, and so share a file.
            stored_key, compiled = pickle.loads(code)
            if stored_key == key:
                return compiled
        _announce("Compiling for this machine, which takes up to a minute. Later runs start faster.")
        return None

    def save(self, key: object, compiled: object) -> None:
        code = dumps((key, compiled))
        write_whole(self._path(key), code + self._seal(code))

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._name}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc"

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._origin + code).digest()


@cache
def _sources_digest(module: str) -> bytes:
    """Of a module and of all that it imports from its own package, since helpers and constants are compiled in."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    digest = hashlib.sha256(source)
    for name in _imported(source.decode(), module):
        digest.update(_sources_digest(name))
    return digest.digest()


def _imported(source: str, module: str) -> list[str]:
    """The other modules of its package that a module imports at its top level."""
    package, names = module.partition(".")[0], []
    for parent, members in _FROM_IMPORT.findall(source):
        if parent.partition(".")[0] == package:
            names += [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return [name for name in names if name in sys.modules and name != module]


class _NoCache(NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce(
            "Compiling, which takes up to a minute. To do so only once, set NUMBA_CACHE_DIR to a writable folder."
        )


@cache
def _announce(text: str) -> None:
    """Once in a process, however many kernels there are."""
    progress.notice(text)
