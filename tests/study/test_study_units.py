import pytest
from study.study_files import folders_study

import posegauge as pg


@pytest.mark.usefixtures("without_processes")
def test_a_studys_units_do_not_overrule_a_header(tmp_path):
    cell = pg.simulate_cell(instances=3, frames=10)
    file = folders_study(tmp_path, cell, {"only": cell.estimates}, "")
    changes = ["dataset.units.hand_eye=m", "dataset.units.robot=in"]
    found = pg.run_study(file, tmp_path / "cache", changes=changes, workers=1)
    assert found.summary["cells"][0]["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), rel=0.1)
