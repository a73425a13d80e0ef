"""Plainly written matrices take a short cut through the YAML parser, which must change nothing."""

import numpy as np
import pytest
import yaml

import posegauge as pg
from posegauge.geometry.poses import make_poses

POSES = make_poses(translation=[(0.1, -0.2, 1.5), (-1e-05, 0, 2), (0.3, 0.3, 1)])
TREE = {0: {"gear": {0: POSES[0].tolist(), 1: POSES[1].tolist()}}, 1: {"pin": [POSES[2].tolist()]}}
TEXT = yaml.safe_dump(TREE)


def read(tmp_path, text):
    (path := tmp_path / "pred.yml").write_bytes(text.encode())
    return pg.read_estimates(path)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n    -", "\n        -").replace("\n      - ", "\n          - ").split("\n1:")[0]
        + "\n"
        + yaml.safe_dump({1: TREE[1]}),
        TEXT.replace("    1:\n", "    # next:\r    1:\n    # matrix:\n"),
        yaml.safe_dump(TREE, default_flow_style=None),
    ],
    ids=["plain", "windows", "indented", "comments", "rows in brackets"],
)
def test_every_style_gives_the_same_poses(tmp_path, text):
    estimates = read(tmp_path, text)
    assert list(estimates.parts) == ["gear", "gear", "pin"]
    assert np.array_equal(estimates.camera_from_part[:, :3, 3], 1000 * POSES[:, :3, 3])


@pytest.mark.parametrize(("old", "new"), [("- 2.0\n", "- 2.0.\n"), ("- 2.0\n", "- 2.0\n      - 7\n")])
def test_a_damaged_matrix_is_refused_at_its_line(tmp_path, old, new):
    with pytest.raises(pg.InputError, match="line 21"):
        read(tmp_path, TEXT.replace(old, new))
