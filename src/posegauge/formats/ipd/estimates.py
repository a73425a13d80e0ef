"""IPD's estimates: YAML, scene -> part -> index -> 4 x 4, in metres."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.documents.yaml_events import yaml_error
from posegauge.formats.files import read_text
from posegauge.formats.tables.conventions import Convention, finished
from posegauge.model.pose_formats import MILLIMETRES_PER, Provenance
from posegauge.model.poses import Record

_LAYOUT = "The file should map scene, part and index to a 4 x 4 matrix"
_NUMBER = r"[-+.0-9eE]+\r?\n"
_ROW = rf"- - {_NUMBER}(?:\1  - {_NUMBER}){{3}}"
# A key's whole value, as PyYAML writes a matrix. What follows must be the next key, or nothing.
_MATRIX = re.compile(rf":\r?\n( *){_ROW}(?:\1{_ROW}){{3}}(?!\1 )(?= *[\w'\"]|\Z)")


def read_ipd_estimates(record: type[Record], path: Path, convention: Convention) -> Record:
    keys, places = [], []
    numbers: list[float] = []
    for path_in_file, line, cells in _sequences(path):
        try:
            if len(path_in_file) not in (2, 3) or len(cells) % 16:
                raise ValueError
            numbers += map(float, cells)
        except ValueError:
            raise InputError(
                path, "this is not a 4 x 4 matrix of numbers under a scene and a part", _LAYOUT, place=f"line {line}"
            ) from None
        keys += [(*path_in_file, "")[:3]] * (len(cells) // 16)
        places += [f"line {line}"] * (len(cells) // 16)
        _require_few(len(keys), path)
    if not keys:
        raise InputError(path, "it holds no poses", _LAYOUT)
    unit = convention.unit or "m"
    poses = np.reshape(numbers, (-1, 4, 4))
    poses[:, :3, 3] *= MILLIMETRES_PER[unit]
    poses, provenance = finished(poses, Provenance(str(path), unit), convention, places)
    frames, parts, indices = zip(*keys, strict=True)
    return record(frames, parts, poses, instances=indices if any(indices) else None, provenance=provenance)


def _require_few(poses: int, path: Path) -> None:
    """An alias of a few bytes stands for a whole pose, so the file's size is no bound."""
    if poses > limits.TABLE_ROWS:
        raise InputError(path, f"it holds more poses than the limit of {limits.TABLE_ROWS:,}", "Split it into runs")


def _without_matrices(text: str) -> tuple[str, dict[str, str]]:
    """The text with a tagged, empty list for each plainly written matrix, and those by tag. It saves most events."""
    matrices: dict[str, str] = {}

    def emptied(found: re.Match[str]) -> str:
        tag = f"!posegauge-matrix-{len(matrices)}"
        matrices[tag] = found[0].removeprefix(":")
        return f":\n{found[1]} {tag} []" + "\n" * 16

    return _MATRIX.sub(emptied, text), matrices


def _sequences(path: Path) -> Iterator[tuple[tuple[str, ...], int, list[str]]]:
    """Each outermost sequence, flattened, with the keys above it.

    Events are three times faster than a loaded document, keep line numbers, and lose no repeated key.
    """
    text, matrices = _without_matrices(read_text(path, limits.TABLE_BYTES))
    parser: Any = yaml.CBaseLoader(text)
    keys: list[str] = []
    cells: list[str] = []
    open_sequences: list[tuple[str | None, int]] = []
    anchors: dict[str | None, list[str]] = {}
    mappings = line = 0
    try:
        while (event := parser.get_event()) is not None:
            kind = type(event)
            if kind is yaml.ScalarEvent and open_sequences:
                cells.append(event.value)
                continue
            if kind is yaml.SequenceStartEvent or kind is yaml.AliasEvent:
                line = line if open_sequences else event.start_mark.line + 1
                if kind is yaml.SequenceStartEvent:
                    open_sequences.append((event.anchor, len(cells)))
                    cells += matrices.pop(event.tag, "").replace("- ", "").split()
                else:
                    cells += anchors.get(event.anchor, ["*"])
                    _require_few(len(cells) // 16, path)
            elif kind is yaml.SequenceEndEvent:
                anchor, start = open_sequences.pop()
                if anchor is not None and len(cells) - start <= 16:
                    anchors[anchor] = cells[start:]
            elif kind is yaml.MappingStartEvent:
                mappings += 1
            elif kind is yaml.MappingEndEvent:
                mappings -= 1
                del keys[max(mappings - 1, 0) :]
            elif kind is yaml.ScalarEvent and len(keys) < mappings:
                keys.append(event.value)
            elif kind is yaml.ScalarEvent:
                yield (
                    tuple(keys[:2] + [""] * (2 - len(keys))),
                    event.start_mark.line + 1,
                    [event.value] * (event.value not in ("", "null", "~")),
                )
                del keys[-1:]
            if len(open_sequences) + mappings > 8:
                raise InputError(path, "it is nested too deeply", _LAYOUT, place=f"line {event.start_mark.line + 1}")
            if kind in (yaml.SequenceEndEvent, yaml.AliasEvent) and not open_sequences:
                yield tuple(keys + [""] * (2 - len(keys)) * (not cells)), line, cells
                cells = []
                del keys[-1:]
    except yaml.YAMLError as error:
        raise yaml_error(path, error) from None
