"""The workflows of data sets, called from Python."""

import json

import pytest
from bop_sets import write_random_set
from helpers import write_ipd

import posegauge as pg
from posegauge.workflows.check import check_submission
from posegauge.workflows.convert import convert_dataset
from posegauge.workflows.fetch import fetch_dataset
from posegauge.workflows.score import score_files
from posegauge.workflows.view import view_dataset


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return write_random_set(tmp_path_factory.mktemp("sets"), 0, scenes=1, images=2, instances=3)


def test_the_scores_returned_are_those_saved(results, tmp_path):
    (scored,) = score_files(str(results), str(results.parent), tmp_path / "out", report=False)
    assert pg.load_result(scored.folder).summary["scores"] == scored.result.summary["scores"]
    assert scored.report is None
    with pytest.raises(pg.InputError, match="`task`: `localisation` is not known"):
        score_files(results, results.parent, tmp_path / "other", task="localisation")


def test_a_check_names_the_parameters_that_it_lacks(results):
    checked = check_submission(results)
    assert checked.estimates == len(pg.read_bop_results(results))
    assert "`targets`, or `dataset`" in checked.remarks[-1].text
    assert not check_submission(results, results.parent).is_rejected


def test_a_view_returns_the_files_that_it_wrote(results, tmp_path):
    files = view_dataset(results.parent / "ipd", tmp_path / "out", image=[0], masks=True)
    assert len(files) == 2 * 3 + 1
    assert all(path.is_file() for path in files)


def test_a_converted_set_opens_as_bop(tmp_path):
    write_ipd(tmp_path, pg.simulate_cell(instances=1, frames=3))
    for folder in tmp_path.glob("set/test/*/*"):
        (folder / "scene_camera.json").write_text(json.dumps({"0": {"cam_K": [60, 0, 32, 0, 60, 24, 0, 0, 1]}}))
    made = convert_dataset(str(tmp_path / "set"), tmp_path / "out")
    assert pg.BopDataset(tmp_path / "out").sensors == list(made.sensors) == ["photoneo"]


def test_nothing_is_fetched_until_the_licence_is_accepted(tmp_path):
    with pytest.raises(pg.InputError, match="accept_licence=True"):
        fetch_dataset("ipd-bop", tmp_path / "out", url="no address")
    assert not (tmp_path / "out").exists()
