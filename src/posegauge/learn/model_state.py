"""A model folder's model.json and the names of its files, which can be read without torch."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypedDict

from posegauge.errors import InputError
from posegauge.formats.files import Document, expecting, read_json
from posegauge.formats.output import write_whole
from posegauge.learn.recipe import Recipe, mesh_digest
from posegauge.model.part import Part
from posegauge.parameters import parameter
from posegauge.version import __version__

DESCRIPTION, MODEL_FORMAT = "model.json", 1
NETWORKS = ("detector", "keypoints")
LAYOUT = "what `posegauge train` writes"


class FitReport(TypedDict, total=False):
    """Each point of `curve` has its `step`, and the `training` and the `validation` loss there.

    The report on rendering has only `seconds`.
    """

    steps: int
    seconds: float
    curve: list[dict[str, float]]
    device: str


class TrainedPart(TypedDict):
    name: str
    mesh_sha256: str
    radius_mm: float
    keypoints_mm: list[list[float]]
    channels: list[int]
    axis: list[float] | None


class TrainingBudget(TypedDict):
    minutes: float
    steps: int | None


class ModelState(TypedDict, total=False):
    """What model.json holds. `training` has a report for each stage.

    `base` is the hash of a lent detector, and `start` that of the weights which the training began with.
    """

    recipe: Document
    px_per_mm: float
    parts: list[TrainedPart]
    budget: TrainingBudget
    more_images: list[int]
    snapshots: int
    base: str | None
    start: str | None
    is_complete: bool
    training: dict[str, FitReport]
    images: int


def weights_file(folder: Path, network: str, snapshot: int | None = None) -> Path:
    """Only the keypoint network has snapshots."""
    is_final = snapshot is None or network != "keypoints"
    return folder / (f"{network}.safetensors" if is_final else f"{network}-{snapshot}.safetensors")


def write_state(folder: Path, state: ModelState) -> None:
    head = {"tool": "posegauge", "kind": "model", "format": MODEL_FORMAT, "version": __version__}
    write_whole(folder / DESCRIPTION, json.dumps(head | dict(state), indent=1).encode())


def read_state(folder: Path) -> ModelState:
    with expecting(path := folder / DESCRIPTION, LAYOUT):
        state = read_json(path)
        if (state["tool"], state["kind"]) != ("posegauge", "model"):
            raise ValueError("it describes no model")
        if state["format"] > MODEL_FORMAT:
            raise InputError(path, f"it has format {state['format']}, from a later posegauge", "Upgrade posegauge")
    return state


def recipe_for(start: str | PathLike[str] | None) -> Recipe:
    """The default: that of the model to start from, if there is one."""
    if start is None:
        return Recipe()
    with expecting(Path(start) / DESCRIPTION, LAYOUT):
        return Recipe(**read_state(Path(start))["recipe"])


def is_trained(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists() and bool(read_state(folder).get("is_complete"))


def position_in(digests: Sequence[str], part: Part, folder: Path) -> int:
    if part.mesh is None or (digest := mesh_digest(part.mesh)) not in digests:
        cause = f"the model in {folder} was not trained on this mesh"
        remedy = f"Use the same file and {parameter('part_units')}, or train again"
        raise InputError(part.source or part.name, cause, remedy)
    return digests.index(digest)


def require_usable(folder: Path, parts: Sequence[Part] = (), snapshot: int | None = None) -> ModelState:
    """Returns the state."""
    state = read_state(folder)
    with expecting(folder / DESCRIPTION, LAYOUT):
        if not state["is_complete"]:
            raise InputError(folder, "its training has not finished", "Run the same `posegauge train` again")
        if snapshot is not None and not 0 < snapshot <= state["snapshots"]:
            raise InputError(folder, f"it has no snapshot {snapshot}", f"Train with more {parameter('snapshots')}")
        for part in parts:
            position_in([each["mesh_sha256"] for each in state["parts"]], part, folder)
    return state
