"""BOP's result files: scene_id,im_id,obj_id,score,R,t,time."""

import gzip
import io
import re
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import decode, opening, read_bytes
from posegauge.geometry.poses import make_poses
from posegauge.model.benchmark import BopPoses

HEADER = "scene_id,im_id,obj_id,score,R,t,time"

_WIDTHS = {"scene_id": 1, "im_id": 1, "obj_id": 1, "score": 1, "r": 9, "t": 3, "time": 1}
_CELL = r"""[^\s,;\[\]()"']+"""
_LAYOUT = f"Write {HEADER}, with nine numbers in R and three in t"


@dataclass(frozen=True)
class ResultName:
    method: str
    dataset: str
    split: str


def parse_result_name(path: Path) -> ResultName | None:
    """METHOD_DATASET-SPLIT[-TYPE][_ANYTHING].csv. A split's type joins it as its folder's name does."""
    found = re.match(r"([^_]+)_([^_.-]+)-([^_.-]+)(?:-([^_.-]+))?(?:[_.]|$)", path.name)
    return found and ResultName(found[1], found[2], "_".join(filter(None, found.group(3, 4))))


def is_bop_results(path: Path) -> bool:
    if not path.is_file():
        return False
    with opening(path), path.open("rb") as file:
        start = file.read(200)
    return start.startswith(b"\x1f\x8b") or bool(
        re.search(rb"obj_id\W+score\W+R\W+t\b|^(\d+,){3}[^,]+,(\S+ ){8}", start)
    )


def read_bop_results(path: str | PathLike[str]) -> BopPoses:
    """BOP's result file at `path`, plain or gzipped, with t in millimetres and times in seconds.

    R and t may be separated by spaces or written as bracketed lists.
    """
    path = Path(path)
    text = decode(_unpacked(read_bytes(path, limits.TABLE_BYTES), path), path)
    if text.count("\n") > limits.TABLE_ROWS + 1:
        raise InputError(path, f"it has more rows than the limit of {limits.TABLE_ROWS:,}", "Drop low scores")
    lines = pl.DataFrame({"cells": text.splitlines()}, {"cells": pl.String}).with_row_index("line", 1)
    lines = lines.with_columns(pl.col("cells").str.extract_all(_CELL)).filter(pl.col("cells").list.len() > 0)
    names = list(_WIDTHS)
    if lines.height and "scene_id" in (first := [cell.lower() for cell in lines["cells"][0]]):
        if not set(_WIDTHS) - {"time"} <= set(first) <= set(_WIDTHS) or len(set(first)) < len(first):
            raise InputError(path, f"the header is {','.join(first)[:100]}", _LAYOUT, place=f"line {lines['line'][0]}")
        names, lines = first, lines.filter(pl.col("cells").list.first() != lines["cells"][0][0])
    if lines.height == 0:
        raise InputError(path, "it holds no estimates", _LAYOUT)

    def refuse(is_bad: np.ndarray, cause: str) -> None:
        if is_bad.any():
            raise InputError(path, cause, _LAYOUT, place=f"line {lines['line'][int(is_bad.argmax())]}")

    ends = np.cumsum([_WIDTHS[name] for name in names])
    refuse(lines["cells"].list.len().to_numpy() != ends[-1], f"it does not hold {ends[-1]} numbers")
    numbers = lines["cells"].explode().cast(pl.Float64, strict=False).to_numpy().reshape(lines.height, -1)
    refuse(~(np.abs(numbers) < 1e12).all(axis=1), "a cell is not a finite number")
    columns = dict(zip(names, np.split(numbers, ends[:-1], axis=1), strict=True))
    ids = np.hstack([columns[name] for name in ("scene_id", "im_id", "obj_id")])
    refuse(((ids % 1 != 0) | (ids < 0)).any(axis=1), "an id is not a whole number")
    scene, image, part = ids.T.astype(np.intp)
    seconds = columns["time"][:, 0] if "time" in columns else np.full(len(ids), -1.0)
    poses = make_poses(columns["r"].reshape(-1, 3, 3), columns["t"])
    return BopPoses(scene, image, part, poses, columns["score"][:, 0], seconds, source=str(path))


def bop_results_csv(estimates: BopPoses) -> bytes:
    rows = zip(
        estimates.image_ids,
        estimates.part.tolist(),
        estimates.scores.tolist(),
        estimates.poses,
        estimates.seconds.tolist(),
        strict=True,
    )
    lines = [
        f"{scene},{image},{part},{score!r},{_spaced(pose[:3, :3])},{_spaced(pose[:3, 3])},{seconds!r}"
        for (scene, image), part, score, pose, seconds in rows
    ]
    return "\n".join([HEADER, *lines, ""]).encode()


def _spaced(numbers: np.ndarray) -> str:
    return " ".join(map(repr, numbers.ravel().tolist()))


def _unpacked(data: bytes, path: Path) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(path, f"it cannot be unpacked ({error})", "Compress it again") from None
    if len(data) > limits.TABLE_BYTES:
        raise InputError(path, f"it unpacks to more than the limit of {limits.TABLE_BYTES >> 20} MB", "Drop low scores")
    return data
