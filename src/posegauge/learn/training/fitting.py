"""The training loop of one network. A step depends on its number and the state alone, so it resumes exactly."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from posegauge import progress
from posegauge.learn.model_folder import reading_tensors, write_tensors
from posegauge.learn.model_state import FitReport
from posegauge.learn.networks import best_device, on_device

Loss = Callable[[nn.Module, np.random.Generator, float | None], Tensor]
"""Of a network on a random batch, at a share of the training from 0 to 1, or from the validation images for None."""

CHECKPOINT_SECONDS = 30.0

_WARM_SHARE, _VALIDATIONS, _VALIDATION_BATCHES = 0.03, 10, 4
# Reading a loss makes the host wait for a GPU, so losses are read this many at a time.
_STEPS_A_READING = 20


@dataclass(frozen=True)
class Budget:
    """With `steps`, time plays no part."""

    seconds: float
    steps: int | None = None

    def share_used(self, seconds: float, steps: int) -> float:
        return steps / self.steps if self.steps else seconds / max(self.seconds, 1e-9) * (steps > 0)


class _Notes(TypedDict):
    """What a checkpoint keeps beside its tensors. `recent` holds the losses since the curve's last point."""

    steps: int
    seconds: float
    curve: list[dict[str, float]]
    recent: list[float]


def fit(
    name: str,
    network: nn.Module,
    loss_of: Loss,
    rate: float,
    budget: Budget,
    seed: int,
    checkpoint: Path,
    snapshots: Sequence[Path] = (),
) -> FitReport:
    """`snapshots` get the weights at even shares of the budget."""
    on_device(network).train()
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    notes: _Notes = {"steps": 0, "seconds": 0.0, "curve": [], "recent": []}
    if checkpoint.exists():
        notes = _restore(checkpoint, network, optimiser)
    began, saved = time.monotonic() - notes["seconds"], time.monotonic()
    unread: list[Tensor] = []
    while (share := budget.share_used(notes["seconds"], notes["steps"])) < 1:
        optimiser.param_groups[0]["lr"] = rate * min(0.05 + share / _WARM_SHARE, 1, 0.02 + 1.5 * (1 - share))
        random = np.random.default_rng([seed, 1, notes["steps"]])
        torch.manual_seed(random.integers(2**62))
        optimiser.zero_grad()
        loss = loss_of(network, random, share)
        loss.backward()  # type: ignore[no-untyped-call]
        # As under a gradient scaler, the fused step skips itself, without the host having to look.
        is_finite = nn.utils.clip_grad_norm_(network.parameters(), 5.0).isfinite()
        optimiser.found_inf = (~is_finite).float()  # type: ignore[attr-defined]
        optimiser.step()
        unread.append(loss.detach())
        notes["steps"], notes["seconds"] = notes["steps"] + 1, time.monotonic() - began
        reached = budget.share_used(notes["seconds"], notes["steps"])
        validates = reached * _VALIDATIONS >= min(len(notes["curve"]) + 1, _VALIDATIONS)
        saves = time.monotonic() - saved >= CHECKPOINT_SECONDS
        if validates or saves or len(unread) >= _STEPS_A_READING:
            notes["recent"] += [each for each in torch.stack(unread).tolist() if np.isfinite(each)]
            lately = np.mean(notes["recent"][-_STEPS_A_READING:] or 0)
            progress.stage(f"Training the {name}: {share:.0%}, step {notes['steps']}, loss {lately:.3f}")
            unread.clear()
        for number, path in enumerate(snapshots, 1):
            if share < number / len(snapshots) <= reached:
                write_tensors(path, network.state_dict())
        if validates:
            point = {"step": notes["steps"], "training": float(np.mean(notes["recent"] or 0))}
            notes["curve"].append(point | {"validation": _validate(network, loss_of, seed)})
            notes["recent"] = []
        if saves:
            moments = optimiser.state_dict()["state"]
            flat = {f"optimiser/{index}/{key}": value for index, own in moments.items() for key, value in own.items()}
            write_tensors(checkpoint, network.state_dict() | flat, notes)
            saved = time.monotonic()
    return FitReport(steps=notes["steps"], seconds=notes["seconds"], curve=notes["curve"], device=best_device().type)


def _validate(network: nn.Module, loss_of: Loss, seed: int) -> float:
    # Mask R-CNN gives its losses only in training mode, so the normalisation alone is frozen.
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    for module in norms:
        module.eval()
    random = np.random.default_rng([seed, 2])
    torch.manual_seed(seed)
    with torch.no_grad():
        losses = [loss_of(network, random, None).item() for _ in range(_VALIDATION_BATCHES)]
    network.train()
    return float(np.mean(losses))


def _restore(checkpoint: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> _Notes:
    with reading_tensors(checkpoint), safe_open(checkpoint, "pt") as file:
        tensors, state = load_file(checkpoint), optimiser.state_dict()
        for name in [name for name in tensors if name.startswith("optimiser/")]:
            _, index, key = name.split("/")
            # A fused step needs each moment laid out as its parameter is.
            like = optimiser.param_groups[0]["params"][int(index)]
            state["state"].setdefault(int(index), {})[key] = (
                tensors.pop(name) if key == "step" else torch.empty_like(like).copy_(tensors.pop(name))
            )
        network.load_state_dict(tensors)
        optimiser.load_state_dict(state)
        return json.loads(file.metadata()["notes"])
