"""Downloads that resume, and archives that unpack whole and stay inside their folder."""

import filecmp
import http.client
import shutil
import tempfile
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from time import sleep

from posegauge import progress
from posegauge.errors import InputError
from posegauge.formats.files import opening
from posegauge.parameters import parameter
from posegauge.wording import duration

_ATTEMPTS = 5
# Each wait is twice the one before, or what the server asks for if that is longer.
_FIRST_WAIT_S, _LONGEST_WAIT_S = 1.0, 600
_PASSING_REFUSALS = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
    HTTPStatus.TOO_MANY_REQUESTS,
)
_TIMEOUT_S = 60
_CHUNK = 2**20


class NotFoundError(InputError):
    """The server has no such file."""


def download(url: str, path: Path) -> None:
    """`path` appears only when it is whole. Until then the bytes wait beside it, for this call or a later one."""
    partial, version = path.with_name(path.name + ".part"), path.with_name(path.name + ".version")
    with opening(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    for attempt in range(1, _ATTEMPTS + 1):
        wait_s = _FIRST_WAIT_S * 2 ** (attempt - 1)
        try:
            _continue(url, partial, version)
            break
        except urllib.error.HTTPError as error:
            if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                partial.unlink(missing_ok=True)
            wait_s = max(wait_s, _asked_wait_s(error.headers.get("Retry-After", "")))
            _require_worth_waiting(url, error, attempt, wait_s)
        except (http.client.InvalidURL, ValueError) as error:
            cause = f"the address or its answer is not valid ({error})"
            raise InputError(url, cause, f"Check {parameter('url')}") from None
        except (OSError, http.client.HTTPException) as error:
            if attempt == _ATTEMPTS:
                raise InputError(url, f"the download failed ({error})", "Run the command again to resume it") from None
        progress.notice(f"The download of {path.name} failed. Trying again in {duration(wait_s)}.")
        sleep(wait_s)
    partial.replace(path)
    version.unlink(missing_ok=True)


def _require_worth_waiting(url: str, error: urllib.error.HTTPError, attempt: int, wait_s: float) -> None:
    cause = f"the server answered {error.code} {error.reason}"
    may_pass = error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code in _PASSING_REFUSALS
    if may_pass and wait_s > _LONGEST_WAIT_S:
        raise InputError(url, cause, f"It asks for a wait of {duration(wait_s)}; run the command again then") from None
    if not may_pass or attempt == _ATTEMPTS:
        kind = NotFoundError if error.code == HTTPStatus.NOT_FOUND else InputError
        raise kind(url, cause, "Check the name, or try again later") from None


def _asked_wait_s(retry_after: str) -> float:
    """The header holds seconds or a date (RFC 9110, 10.2.3). Anything else asks for nothing."""
    try:
        if retry_after.strip().isdecimal():
            return float(int(retry_after))
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    return (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _continue(url: str, partial: Path, version: Path) -> None:
    # If-Range makes the server start again if its file has changed since the first bytes were taken.
    tag = version.read_text() if version.exists() and partial.exists() else ""
    headers = {"Range": f"bytes={partial.stat().st_size}-", "If-Range": tag} if tag else {}
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=_TIMEOUT_S) as response:
        is_resumed = response.status == 206
        with partial.open("ab" if is_resumed else "wb") as file:
            if not is_resumed:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified") or "")
            size = response.headers.get("Content-Length")
            total = file.tell() + int(size) if size else None
            while chunk := response.read(_CHUNK):
                file.write(chunk)
                progress.stage(
                    f"Downloading {partial.stem}: {file.tell() >> 20:,}"
                    + (f" of {total >> 20:,} MB" if total else " MB")
                )
            if total is not None and file.tell() < total:
                raise ConnectionError(f"the connection closed after {file.tell():,} of {total:,} bytes")


def unpack(archive: Path, folder: Path, place: Callable[[PurePosixPath], PurePosixPath]) -> None:
    """`place` gives each member's path in the folder. Nothing arrives until all is unpacked and nothing clashes."""
    with opening(folder), tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        try:
            with zipfile.ZipFile(archive) as opened:
                members = [member for member in opened.infolist() if not member.is_dir()]
                _require_safe(archive, members, shutil.disk_usage(scratch).free)
                unpacked = {
                    folder / place(PurePosixPath(member.filename)): Path(opened.extract(member, scratch))
                    for member in progress.track(members, f"Unpacking {archive.name}, file")
                }
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            archive.unlink()
            raise InputError(
                archive.name, f"the archive is damaged ({error})", "Run the command again to download it anew"
            ) from None
        install(unpacked)


def install(files: dict[Path, Path]) -> None:
    """Move each source onto its key, unless a different file is there already."""
    for target, source in files.items():
        if target.exists() and not (target.is_file() and filecmp.cmp(target, source, shallow=False)):
            remedy = f"Move it, or give {parameter('out')} another folder"
            raise InputError(target, "a different file of this name would be overwritten", remedy)
    for target, source in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


def _require_safe(archive: Path, members: list[zipfile.ZipInfo], free_bytes: int) -> None:
    for member in members:
        name = PurePosixPath(member.filename)
        if name.is_absolute() or ".." in name.parts or "\\" in member.filename or ":" in member.filename:
            raise InputError(
                archive.name, f"its member `{member.filename}` points outside the folder", "Do not use this source"
            )
    if (size := sum(member.file_size for member in members)) > free_bytes:
        raise InputError(
            archive.name,
            f"it unpacks to {size >> 20:,} MB, more than the disk has free",
            "Make room, then run the command again",
        )
