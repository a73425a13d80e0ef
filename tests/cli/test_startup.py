"""A brief command postpones most of scipy, which must still be whole for whatever asks for it."""

import subprocess
import sys

import pytest

START = "import sys; from posegauge.cli import startup; "
USES = """
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import ndtri
assert KDTree([[0.0], [3.0]]).query([2.0]) == (1, 1) and ndtri(0.5) == 0 and Rotation.identity().magnitude() == 0
print("scipy.linalg" in sys.modules)
from scipy.special import *
from scipy.spatial.distance import cdist
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Slerp
from scipy.sparse.csgraph import dijkstra
import scipy.stats
assert comb(4, 2) == 6 and len(ConvexHull([[0, 0], [1, 0], [0, 1]]).vertices) == 3 and scipy.stats.norm.cdf(0) == 0.5
"""


def run(program):
    return subprocess.run([sys.executable, "-c", START + program], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("change", "is_all_imported"), [("pass", False), ("startup._SCIPY_HOMES['scipy.spatial'] = '_moved'", True)]
)
def test_postponed_packages_give_every_name(change, is_all_imported):
    done = run(f"{change}; startup.postpone_scipy(){USES}")
    assert (done.stdout, done.stderr) == (f"{is_all_imported}\n", "")


def test_a_quick_exit_keeps_the_status_the_output_and_later_exit_handlers():
    done = run("import atexit; leave = startup.prepare_quick_exit(); atexit.register(print, 'tidy', end=''); leave(3)")
    assert (done.returncode, done.stdout) == (3, "tidy")
