"""A model that release cf97b13 trained opens in this one.

Its weights take 27 MB, so only each tensor's name, type and shape are stored, and seeded values stand in for the rest.
"""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import posegauge as pg
from posegauge.learn.model_folder import read_model

STORED = Path(__file__).parents[1] / "stored" / "format_1"


def seeded_tensors(network):
    random, tensors = np.random.default_rng(0), {}
    with (STORED / "model" / f"{network}.tensors.csv").open() as file:
        for row in csv.DictReader(file):
            shape = [int(size) for size in row["shape"].split()]
            tensors[row["name"]] = np.array(random.uniform(1, 100, shape), row["type"])
    return tensors


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    shutil.copy(STORED / "model" / "model.json", folder)
    for network in ("detector", "keypoints"):
        save_file(seeded_tensors(network), folder / f"{network}.safetensors")
    return folder


def test_every_old_tensor_reaches_its_network(model):
    _, networks = read_model(model)
    assert set(networks) == {"detector", "keypoints"}
    for name, network in networks.items():
        stored, loaded = seeded_tensors(name), network.state_dict()
        assert loaded.keys() == stored.keys()
        for key, values in stored.items():
            np.testing.assert_array_equal(loaded[key].numpy(), values, err_msg=key, strict=True)


def test_an_old_model_knows_its_part_by_the_mesh(model):
    (part,) = pg.read_parts(STORED / "cell" / "models").values()
    assert pg.LearnedModel(model).kind_of(part) == 0
