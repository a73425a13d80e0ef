"""Text and progress on the terminal."""

import io
import logging
import os
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from posegauge import progress

_WIDTH = 110
_CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(*lines: str) -> None:
    if sys.stderr.isatty():
        print(end=_CLEAR_LINE, file=sys.stderr, flush=True)
    encoding = sys.stdout.encoding or "utf-8"
    print(printable("\n".join(lines)).encode(encoding, "replace").decode(encoding), flush=True)


def wrapped(text: str, lead: str = "- ") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def figure(value: float | None, digits: int = 2, factor: float = 1) -> str:
    return "-" if value is None else f"{factor * value:.{digits}f}"


class _Outlet(io.FileIO):
    """Once the reader has gone, the rest is dropped. Any other failure, such as a full disk, is raised only once."""

    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._has_failed else super().write(data)
        except BrokenPipeError:
            return len(data)
        except OSError:
            self._has_failed = True
            raise


def outlive_closed_pipes() -> None:
    """After `| head` the work goes on, its files are written, and the exit status is still the verdict."""
    sys.stdout, sys.stderr = _outliving(sys.stdout), _outliving(sys.stderr)


def _outliving(stream: TextIO | None) -> TextIO:
    if stream is None:
        return io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "replace")
    # Windows' console is no plain file, and no terminal is a pipe.
    if stream.isatty():
        return stream
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(outlet, stream.encoding, stream.errors, line_buffering=True)


class _ProgressLine(logging.Handler):
    """One line that rewrites itself on a terminal; in a log, a line now and then. A notice always stays."""

    def __init__(self) -> None:
        super().__init__()
        self._is_live = sys.stderr.isatty()
        self._due = time.monotonic() + (1 if self._is_live else 15)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            start = _CLEAR_LINE if self._is_live else ""
            print(start + record.getMessage(), file=sys.stderr, flush=True)
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + (0.05 if self._is_live else 10)
            text = printable(record.getMessage())
            print(end=_CLEAR_LINE + text if self._is_live else text + "\n", file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    handler, level = _ProgressLine(), progress.logger.level
    progress.logger.addHandler(handler)
    progress.logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.logger.removeHandler(handler)
        progress.logger.setLevel(level)
        if sys.stderr.isatty():
            print(end=_CLEAR_LINE, file=sys.stderr, flush=True)
