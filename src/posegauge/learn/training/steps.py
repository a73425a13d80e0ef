"""From meshes to a model folder: render scenes, then train the detector and the keypoint network."""

import json
import time
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from posegauge import limits, progress
from posegauge.errors import InputError
from posegauge.estimate.estimator import require_plausible
from posegauge.formats.output import is_empty, locked_folder, write_whole
from posegauge.learn.data.examples import Example, read_examples
from posegauge.learn.data.pool import TrainingSet
from posegauge.learn.data.samples import Sampler
from posegauge.learn.data.training_set import SPLIT, write_training_set
from posegauge.learn.keypoints import layout_of
from posegauge.learn.model_folder import Description, write_tensors
from posegauge.learn.model_state import (
    DESCRIPTION,
    NETWORKS,
    ModelState,
    is_trained,
    read_state,
    recipe_for,
    weights_file,
    write_state,
)
from posegauge.learn.networks import HUB, best_device
from posegauge.learn.recipe import Recipe, mesh_digest
from posegauge.learn.training.earlier import EarlierModel
from posegauge.learn.training.fitting import Budget, fit
from posegauge.learn.training.losses import Losses
from posegauge.model.part import Part
from posegauge.parameters import parameter
from posegauge.raycast.silhouettes import PartRenderer

DATA = "data"

# The rest of the time goes to reading the scenes.
_TIME_SHARES = {"rendering": 0.17, "detector": 0.25, "keypoints": 0.53}
_RATES = {"detector": 1.5e-3, "keypoints": 2.5e-3}
# A model that knows the parts already would first lose that at the full rate.
_RATE_FOR_KNOWN_PARTS = 0.5
_MOST_SCENES, _STEPS_A_SCENE, _VALIDATION_SHARE = 650, 25, 0.04
# A short training, which renders few images, learns more from clear parts than from faint ones.
_FAVOUR_IMAGES, _FAVOURS = (100, 1500), (3.0, 1.0)
_MOST_PARTS = 50


def train(
    parts: Iterable[Part],
    out: str | PathLike[str],
    minutes: float = 45.0,
    recipe: Recipe | None = None,
    *,
    weights: str = HUB,
    more_data: Sequence[str | PathLike[str]] = (),
    steps: int | None = None,
    snapshots: int = 0,
    base: str | PathLike[str] | None = None,
    start: str | PathLike[str] | None = None,
) -> ModelState:
    """Train a detector and a keypoint network for `parts` into the folder `out`, and return what model.json holds.

    It takes `minutes`, or `steps` for each network, which on a CPU gives the same model every time. The same call
    resumes after a kill. `weights` start the backbones: "hub", "none" or a folder. `more_data` are labelled BOP splits
    to mix in. `snapshots` keeps that many stages of the keypoint network. A `base` model lends its scenes and detector.
    A `start` model gives both networks their first weights, and lends its scenes if it is for the same parts.
    """
    parts, folder, recipe = list(parts), Path(out), recipe or recipe_for(start)
    if not (0 < len(parts) <= _MOST_PARTS and 0 < minutes < 1e5 and (steps is None or steps > 0)):
        remedy = f"Give 1 to {_MOST_PARTS} parts, and a budget above 0"
        raise InputError("train", "the parts or the budget are out of range", remedy)
    if not 0 <= snapshots <= limits.SNAPSHOTS:
        raise InputError(parameter("snapshots"), f"{snapshots} is out of range", f"Give at most {limits.SNAPSHOTS}")
    if base is not None and start is not None:
        raise InputError("train", "there is both a base and a model to start from", "Give one of the two")
    require_plausible(parts)
    digests = [mesh_digest(part.mesh) for part in parts if part.mesh]
    layouts = [layout_of(part) for part in parts]
    description = Description(recipe, [part.name for part in parts], digests, layouts, recipe.px_per_mm(parts))
    extra = [read_examples(Path(root).parent, parts, Path(root).name) for root in more_data]
    earlier, base_hash, start_hash = None, None, None
    if base is not None:
        earlier = EarlierModel(Path(base), description)
        base_hash = earlier.hash_as_base()
    elif start is not None:
        earlier = EarlierModel(Path(start), description)
        start_hash, description = earlier.hash_as_start(), earlier.with_own_keypoints()
    wanted = description.as_data() | {
        "budget": {"minutes": minutes, "steps": steps},
        "more_images": list(map(len, extra)),
        "snapshots": snapshots,
        "base": base_hash,
        "start": start_hash,
    }
    # A finished model is only read, and so may lie where nothing can be written.
    if is_trained(folder):
        return _earlier_state(folder, wanted)
    with locked_folder(folder):
        state = _earlier_state(folder, wanted)
        if not state["is_complete"]:
            _continue_training(folder, state, description, parts, extra, weights, earlier)
    return state


def _continue_training(
    folder: Path,
    state: ModelState,
    description: Description,
    parts: list[Part],
    extra: list[list[Example]],
    weights: str,
    earlier: EarlierModel | None,
) -> None:
    """Do what the state does not list as done, and enter it there."""
    recipe, minutes, steps = description.recipe, state["budget"]["minutes"], state["budget"]["steps"]
    start = earlier if state.get("start") else None
    torch.manual_seed(recipe.seed)
    networks = {name: start.network(name) if start else description.network(name, weights) for name in NETWORKS}
    write_state(folder, state)
    scenes, shares = folder / DATA, dict(_TIME_SHARES)
    if earlier and state["base"]:
        write_whole(weights_file(folder, "detector"), weights_file(earlier.folder, "detector").read_bytes())
        scenes, shares = earlier.folder / DATA, {"keypoints": 1.0}
    elif start and start.suits_scenes and (start.folder / DATA).is_dir():
        scenes, shares = start.folder / DATA, {name: shares[name] for name in NETWORKS}
    stretch = sum(_TIME_SHARES.values()) / sum(shares.values())
    seconds = {name: 60 * minutes * stretch * share for name, share in shares.items()}
    if "rendering" in seconds and "rendering" not in state["training"]:
        began, count = time.monotonic(), min(_MOST_SCENES, 2 + steps // _STEPS_A_SCENE) if steps else _MOST_SCENES
        write_training_set(scenes, parts, recipe, count, np.inf if steps else seconds["rendering"])
        state["training"]["rendering"] = {"seconds": time.monotonic() - began}
        write_state(folder, state)
    progress.stage("Reading the training scenes")
    examples = read_examples(scenes, parts, SPLIT)
    losses = _losses(examples, extra, parts, description)
    slowing = _RATE_FOR_KNOWN_PARTS if start and start.has_same_parts else 1.0
    for name in [name for name in NETWORKS if name in seconds]:
        checkpoint = folder / f"{name}.checkpoint.safetensors"
        if name not in state["training"]:
            stages = range(1, state["snapshots"] + 1) if name == "keypoints" else ()
            kept = [weights_file(folder, name, number) for number in stages]
            budget, rate = Budget(seconds[name], steps), slowing * _RATES[name]
            report = fit(name, networks[name], getattr(losses, name), rate, budget, recipe.seed, checkpoint, kept)
            write_tensors(weights_file(folder, name), networks[name].state_dict())
            state["training"][name] = report
            state["is_complete"], state["images"] = name == "keypoints", len(examples)
            write_state(folder, state)
        checkpoint.unlink(missing_ok=True)


def _losses(rendered: list[Example], extra: list[list[Example]], parts: list[Part], description: Description) -> Losses:
    """The first rendered scenes, with three views each, are kept for validation."""
    held = 3 * max(1, int(_VALIDATION_SHARE * len(rendered) / 3))
    renderers = [PartRenderer(part.mesh) for part in parts if part.mesh]
    favour = float(np.interp(len(rendered), _FAVOUR_IMAGES, _FAVOURS))
    # The user's own images get no favour, since their faint parts are the ones that a model misses.
    sets = [TrainingSet(rendered[held:], favour), *map(TrainingSet, extra)]
    training = Sampler(sets, renderers, description, best_device())
    validation = Sampler([TrainingSet(rendered[:held], favour)], renderers, description, best_device())
    # Read within the first step, the images would use up the time of the warm-up.
    training.pool(0)
    return Losses(training, validation, description.recipe.input)


def _earlier_state(folder: Path, wanted: ModelState) -> ModelState:
    if is_empty(folder):
        return wanted | {"is_complete": False, "training": {}}
    state = read_state(folder) if (folder / DESCRIPTION).exists() else ModelState()
    if {key: state.get(key) for key in wanted} != json.loads(json.dumps(wanted)):
        cause = "it holds something other than this same training"
        raise InputError(folder, cause, f"Give {parameter('out')} a new folder")
    return state
