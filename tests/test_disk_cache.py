import json
from functools import partial

import numpy as np
import pytest

from posegauge.disk_cache import keep, recall


def arrays_in(file):
    return {name: array.tolist() for name, array in np.load(file).items()}


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-30], lambda data: data.replace(b"\7", b"\6")])
def test_a_damaged_entry_counts_as_absent(tmp_path, damage):
    path = tmp_path / "new/entry.npz"
    keep(path, partial(np.savez, depth=np.full(64, 7, np.uint8)))
    assert recall(path, arrays_in) == {"depth": [7] * 64}
    path.write_bytes(damage(path.read_bytes()))
    assert recall(path, arrays_in) is None


def test_a_missing_entry_is_absent(tmp_path):
    assert recall(tmp_path / "entry.json", json.load) is None
