"""File names that are not UTF-8, as archives from older Windows machines hold."""

import os
import sys

import pytest
from helpers import write_cell

import posegauge as pg

NAME = os.fsdecode(b"gr\xf6\xdfe") if sys.platform == "linux" else ""

pytestmark = pytest.mark.skipif(not NAME, reason="other systems do not allow such names")


def test_they_give_the_same_result_and_a_report(tmp_path, command):
    words = write_cell(pg.simulate_cell(instances=3, frames=8), tmp_path / NAME)
    clean = command("evaluate", *words, "--no-report")
    words[0] = words[0].rename(words[0].with_stem(NAME))
    odd = command("evaluate", *words, out=tmp_path / f"{NAME}-result")
    assert odd.summary["overall"] == clean.summary["overall"]
    assert "gr??e.csv" in (odd.folder / "report.html").read_text()
    assert "gr??e-result" in (command("compare", clean.folder, odd.folder).folder / "report.html").read_text()


def test_a_mesh_may_have_one(tmp_path, command):
    write_cell(pg.simulate_cell(instances=3, frames=8), tmp_path)
    mesh = (tmp_path / "parts/clamp.stl").rename(tmp_path / f"{NAME}.stl")
    assert command("part", mesh, "--picture", tmp_path / "part.png").out.startswith("gr??e")
