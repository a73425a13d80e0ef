"""The share of a training step that would stay on the host beside a GPU, measured on a CPU with a GPU's batch sizes.

    python benchmarks/training_host.py MODEL

MODEL is for the built-in parts, and has its scenes. All time within torch's operators counts as the device's, so the
host's share leaves out the launches of their kernels. A wait is an operator that must read a result back.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from posegauge.learn.data.examples import read_examples
from posegauge.learn.data.pool import TrainingSet
from posegauge.learn.data.samples import Sampler
from posegauge.learn.model_folder import read_model
from posegauge.learn.networks import on_device
from posegauge.learn.training.losses import CROPS, TILES, Losses
from posegauge.raycast.silhouettes import PartRenderer
from posegauge.simulate.catalogue import built_in_parts

STEPS, IMAGES = 3, 30
WAITS = ("aten::_local_scalar_dense", "aten::nonzero", "torchvision::nms")


def measure(name, network, loss_of):
    random = np.random.default_rng(0)
    loss_of(network, random, 0).backward()
    with torch.profiler.profile() as profile, torch.profiler.record_function("steps"):
        for _ in range(STEPS):
            loss_of(network, random, 0).backward()
    events = profile.key_averages()
    on_host = sum(each.self_cpu_time_total for each in events if not each.key.startswith(("aten::", "torchvision::")))
    share = on_host / sum(each.self_cpu_time_total for each in events)
    waits = sum(each.count for each in events if each.key in WAITS) / STEPS
    return f"{name}: {share:.1%} on the host, with {waits:.0f} waits a step"


if __name__ == "__main__":
    CROPS["cpu"], TILES["cpu"] = CROPS["cuda"], TILES["cuda"]
    folder, parts = Path(sys.argv[1]), built_in_parts()
    description, networks = read_model(folder)
    examples, renderers = read_examples(folder / "data", parts)[:IMAGES], [PartRenderer(part.mesh) for part in parts]
    sampler = Sampler([TrainingSet(examples)], renderers, description, torch.device("cpu"))
    losses = Losses(sampler, sampler, description.recipe.input)
    for name, network in networks.items():
        print(measure(name, on_device(network).train(), getattr(losses, name)), flush=True)
