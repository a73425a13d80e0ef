"""A trained model on the disk: model.json, and safetensors for each network. Nothing in it is a pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from posegauge.errors import InputError
from posegauge.formats.files import expecting, opening, read_json, write_whole
from posegauge.learn.keypoints import Layout
from posegauge.learn.networks import RANDOM, KeypointNetwork, make_detector
from posegauge.learn.recipe import Recipe
from posegauge.version import __version__

DESCRIPTION, MODEL_FORMAT = "model.json", 1
NETWORKS = ("detector", "keypoints")


@dataclass(frozen=True, eq=False)
class Description:
    """The lists have an entry for each part. `px_per_mm` is the detector's resolution."""

    recipe: Recipe
    names: list[str]
    digests: list[str]
    layouts: list[Layout]
    px_per_mm: float

    def network(self, name: str, weights: str = RANDOM) -> nn.Module:
        if name == "keypoints":
            return KeypointNetwork(self.recipe, len(self.names), weights)
        return make_detector(self.recipe, [2 * each.radius * self.px_per_mm for each in self.layouts], weights)

    def as_data(self) -> dict[str, Any]:
        parts = [
            {
                "name": name,
                "mesh_sha256": digest,
                "radius_mm": layout.radius,
                "keypoints_mm": layout.points.tolist(),
                "channels": layout.channels.tolist(),
                "axis": None if layout.axis is None else layout.axis.tolist(),
            }
            for name, digest, layout in zip(self.names, self.digests, self.layouts, strict=True)
        ]
        return {"recipe": asdict(self.recipe), "px_per_mm": self.px_per_mm, "parts": parts}


def write_state(folder: Path, state: Mapping[str, Any]) -> None:
    head = {"tool": "posegauge", "kind": "model", "format": MODEL_FORMAT, "version": __version__}
    write_whole(folder / DESCRIPTION, json.dumps(head | dict(state), indent=1).encode())


def read_state(folder: Path) -> dict[str, Any]:
    with expecting(path := folder / DESCRIPTION, "what `posegauge train` writes"):
        state = dict(read_json(path))
        if (state["tool"], state["kind"]) != ("posegauge", "model"):
            raise ValueError("it describes no model")
        if state["format"] > MODEL_FORMAT:
            raise InputError(path, f"it has format {state['format']}, from a later posegauge", "Upgrade posegauge")
    return state


def weights_file(folder: Path, network: str, snapshot: int | None = None) -> Path:
    return folder / (f"{network}.safetensors" if snapshot is None else f"{network}-{snapshot}.safetensors")


def read_model(folder: Path, snapshot: int | None = None) -> tuple[Description, dict[str, nn.Module]]:
    state = read_state(folder)
    with expecting(folder / DESCRIPTION, "what `posegauge train` writes"):
        if not state["is_complete"]:
            raise InputError(folder, "its training has not finished", "Run the same `posegauge train` again")
        parts = state["parts"]
        layouts = [
            Layout(
                np.array(each["keypoints_mm"], float),
                np.array(each["channels"], int),
                float(each["radius_mm"]),
                each["axis"] and np.array(each["axis"], float),
            )
            for each in parts
        ]
        names, digests = ([str(each[key]) for each in parts] for key in ("name", "mesh_sha256"))
        description = Description(Recipe(**state["recipe"]), names, digests, layouts, float(state["px_per_mm"]))
        networks = {name: description.network(name) for name in NETWORKS}
    for name, network in networks.items():
        with reading_tensors(path := weights_file(folder, name, snapshot if name == "keypoints" else None)):
            network.load_state_dict(load_file(path))
    return description, networks


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Any = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, save(plain, None if notes is None else {"notes": json.dumps(notes)}))


@contextmanager
def reading_tensors(path: Path) -> Iterator[None]:
    try:
        with opening(path):
            yield
    except (SafetensorError, RuntimeError, KeyError):
        raise InputError(path, "it is damaged, or from another model", "Copy the folder again, or train anew") from None
