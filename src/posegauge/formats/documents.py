"""Small JSON and YAML files that hold matrices, in whatever layout their tool chose."""

from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from posegauge.errors import InputError
from posegauge.formats.files import read_json, read_text
from posegauge.geometry.poses import Floats

_DOCUMENT_BYTES = 2**20
_UNFOLDED_BYTES = 2 * _DOCUMENT_BYTES
_MOST_NODES = 100_000


def read_document(path: Path) -> Any:
    """JSON or YAML. OpenCV's matrices come out as mappings with `rows`, `cols` and `data`."""
    if path.suffix.lower() == ".json":
        return read_json(path, _DOCUMENT_BYTES)
    # OpenCV's first line is not valid YAML.
    text = read_text(path, _DOCUMENT_BYTES).replace("%YAML:", "#", 1)
    try:
        loader = yaml.BaseLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        if _unfolded_size(root, {}) > _UNFOLDED_BYTES:
            cause = f"its aliases unfold to more than the limit of {_UNFOLDED_BYTES >> 20} MB"
            raise InputError(path, cause, "Check that it is the right file")
        return loader.construct_document(root)
    except yaml.YAMLError as error:
        raise yaml_error(path, error) from None
    except RecursionError:
        raise InputError(path, "it is nested too deeply", "Check that it is the right file") from None


def _unfolded_size(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    """About its length in characters, with each alias written out."""
    if isinstance(node, yaml.ScalarNode):
        return 1 + len(node.value)
    if node not in known:
        children = node.value if isinstance(node, yaml.SequenceNode) else chain.from_iterable(node.value)
        known[node] = 1 + sum(_unfolded_size(child, known) for child in children)
    return known[node]


def named_arrays(document: Any) -> dict[str, Floats]:
    """Every small array of numbers in a document, under the path of its keys."""
    arrays, pending = {}, [("", document)]
    for _ in range(_MOST_NODES):
        if not pending:
            break
        name, node = pending.pop()
        if isinstance(node, dict):
            pending += [(f"{name}.{key}"[:200].strip(".").removesuffix(".data"), value) for key, value in node.items()]
        elif isinstance(node, list) and len(node) <= 16:
            cells = [cell for row in node for cell in (row[:17] if isinstance(row, list) else [row])]
            with suppress(TypeError, ValueError, OverflowError):
                arrays[name] = np.array([float(cell) for cell in cells])
    return arrays


def yaml_error(path: Path, error: yaml.YAMLError) -> InputError:
    mark, problem = (
        getattr(error, "problem_mark", None),
        getattr(error, "problem", None) or "a character is not allowed",
    )
    return InputError(path, f"it is not YAML ({problem})", "Correct it", place=f"line {mark.line + 1}" if mark else "")
