"""A data set, a score and a study that release cf97b13 wrote open in this one.

`cell` is from `simulate --cameras photoneo --scale 0.05 --frames 2 --instances 2 --carrier dark-board`, with the
built-in bracket's mesh as its `--parts`. The scored and studied poses are its labels, shifted by SHIFTS_MM.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import posegauge as pg

STORED = Path(__file__).parents[1] / "stored" / "format_1"
CELL, SHIFTED = STORED / "cell", STORED / "shifted_cell-test.csv"
SHIFTS_MM = [0.5, 1, 3, 9]


@pytest.mark.parametrize(("kind", "words"), [("score", "bop25_mAP_mm"), ("study", "Shifted labels")])
def test_an_old_result_opens_whole_and_has_a_report(kind, words):
    old = pg.load_result(STORED / kind)
    assert old.summary == json.loads((STORED / kind / "summary.json").read_text())
    assert (old.summary["format"], old.summary["kind"], old.errors.height) == (1, kind, len(SHIFTS_MM))
    assert words in pg.render_report(old)


def test_an_old_score_is_replaced_by_the_same_figures(tmp_path, command):
    out = shutil.copytree(STORED / "score", tmp_path / "result")
    old = pg.load_result(out).summary
    new = command("score", SHIFTED, "--dataset", CELL, "--no-report", out=out).summary
    assert new["format"] > old["format"]
    assert {name: new["scores"][name] for name in old["scores"]} == pytest.approx(old["scores"])


def test_an_old_study_is_replaced_by_the_same_figures(tmp_path, command):
    out = shutil.copytree(STORED / "study", tmp_path / "result")
    old = pg.load_result(out).summary
    new = command("study", STORED / "study.toml", "--workers", 1, "--no-report", out=out).summary
    assert new["format"] > old["format"]
    for summary in (old, new):
        assert summary["cells"][0]["overall"]["mvd_mm"]["mean"] == pytest.approx(np.mean(SHIFTS_MM))


def test_an_old_data_set_gives_its_camera_and_images():
    view = pg.BopDataset(CELL).view((0, 1), "photoneo")
    assert view.camera.matrix == pytest.approx(np.array([[116, 0, 51.1], [0, 116, 38.1], [0, 0, 1]]))
    images = {name: load() for name, load in view.images.items()}
    assert {name: image.shape for name, image in images.items()} == {"gray": (78, 104), "depth": (78, 104)}
    assert (images["gray"].mean(), images["depth"].mean()) == pytest.approx((2864.03, 2570.32), abs=0.01)


def test_an_old_data_set_gives_its_labels_parts_and_lighting(command):
    summary = command("evaluate", SHIFTED, "--dataset", CELL, "--by", "lighting", "--no-report").summary
    assert (summary["basis"], summary["simulated"], list(summary["slices"]["lighting"])) == ("labels", True, ["room"])
    assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(np.mean(SHIFTS_MM))
