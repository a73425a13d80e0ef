"""The cache of compiled code saves time, and never changes a result."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "__init__": "",
    "constants": "FACTOR = 2",
    "inner": """
from posegauge.compiled import lean
from toy.constants import FACTOR

@lean
def scaled(value):
    return FACTOR * value + 0
""",
    "middle": """
from posegauge.compiled import lean
from toy import (
    inner,
)

@lean
def passed_on(value):
    return inner.scaled(value)
""",
    "outer": """
from posegauge.compiled import kernel
from toy.middle import passed_on

@kernel
def doubled(value):
    return passed_on(value)
""",
}


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run_kernel(package):
    """Its result, and whether it said that it compiles."""
    settings = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    settings |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(package.parent / "home"))
    line = [sys.executable, "-B", "-c", "from toy.outer import doubled; print(doubled(21))"]
    done = subprocess.run(line, cwd=package.parent, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr.startswith("Compiling")


def edit_unnoticed(path, old, new):
    """With the same size and time, as in an image that is built reproducibly."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_change_to_a_distant_helper_or_constant_is_compiled_in(package):
    assert run_kernel(package) == (42, True)
    edit_unnoticed(package / "inner.py", "+ 0", "+ 1")
    assert run_kernel(package) == (43, True)
    edit_unnoticed(package / "constants.py", "2", "3")
    assert run_kernel(package) == (64, True)


def test_a_damaged_cache_of_compiled_code_is_made_anew(package):
    assert run_kernel(package) == (42, True)
    (code,) = package.glob("__pycache__/*.nbc")
    whole = code.read_bytes()
    for damaged in (whole[:200] + bytes(400) + whole[600:], whole[:30]):
        code.write_bytes(damaged)
        assert run_kernel(package) == (42, True)
    assert run_kernel(package) == (42, False)


def test_code_is_compiled_where_no_cache_can_be_written(package):
    # Files in the folders' places stop even a user whom permissions do not.
    (package / "__pycache__").touch()
    (package.parent / "home").touch()
    assert run_kernel(package) == (42, True)
