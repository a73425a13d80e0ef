import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from posegauge.cli import main

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The training takes longest, so it starts first while the other process runs the rest."""
    items.sort(key=lambda item: item.path.name != "test_train.py")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    """Public data sets, which are not part of this repository; see CONTRIBUTING.md."""
    folder = Path(os.environ.get("POSEGAUGE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data is not in {folder}")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def summary(self):
        assert self.status in (0, 1), self.err
        return json.loads((self.folder / "summary.json").read_text())

    def assert_refused(self, *words):
        assert self.status == 2
        assert self.err.count("posegauge:") == 1
        assert not self.folder.exists()
        for word in words:
            assert word in self.err


@pytest.fixture
def command(tmp_path, capfd):
    """Run a command line with a new --out folder, unless it names one."""
    count = 0

    def run(*words, out=None):
        nonlocal count
        count += 1
        folder = out or tmp_path / f"out{count}"
        words = [str(word) for word in words]
        status = main(words if words[0] == "part" else [*words, "--out", str(folder)])
        return Outcome(status, *capfd.readouterr(), folder)

    return run
