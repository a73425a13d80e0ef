import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pytest

from posegauge.errors import InputError
from posegauge.formats.ledger import note_replaced
from posegauge.parameters import parameter, spelt
from posegauge.study.settings import KeyMistakeError, as_key, at_key
from posegauge.workflows.guards import guarded
from posegauge.workflows.study import study_file


def test_a_study_file_gives_its_result_folder(tmp_path):
    file, out, said = tmp_path / "study.toml", tmp_path / "out", []
    file.write_text("[convergence]\nframes = 4\ninstances = 3")
    changes = ["convergence.runs=2"]
    result = study_file(str(file), str(out), changes=changes, workers=1, report=False, announce=said.append)
    assert json.loads((out / "summary.json").read_text())["convergence"] == result.summary["convergence"]
    assert {path.name for path in out.iterdir()} == {"cache", "errors.parquet", "summary.json"}
    assert said[0].startswith("2 simulated runs")
    with pytest.raises(InputError, match=r"^`workers`: 0 local"):
        study_file(file, out, workers=0)


def test_a_study_names_parameters_as_its_keys():
    with spelt(as_key):
        assert parameter("grasp", "taught") == 'requirement.grasp = "taught"'
        assert parameter("units", {"robot": "m"}) == 'dataset.units.robot = "m"'
        assert "correct the file" in parameter("frame_offset", 1)
        for source, text in ((parameter("split"), "dataset: wrong"), ("--a.csv", "dataset: --a.csv: wrong")):
            with pytest.raises(KeyMistakeError, match=f"^{text}"), at_key("dataset"):
                raise InputError(source, "wrong", "Correct it")


@dataclass
class Choices:
    seed: int = 0
    reach_mm: float = float("inf")
    sensor: str = ""


@guarded
def overwrite(files: list[str | PathLike[str]], out: str | PathLike[str], choices: Choices, mask: Path | None = None):
    note_replaced([Path(out)])
    Path(out).write_text("new")


def test_a_guarded_workflow_replaces_no_input_but_takes_no_name_for_one(tmp_path):
    file = tmp_path / "input.csv"
    file.write_text("old")
    with pytest.raises(InputError, match="it is an input"):
        overwrite([str(file)], str(file), Choices())
    with pytest.raises(InputError, match="`out` and `mask` would overwrite each other"):
        overwrite([], str(file), Choices(), mask=file)
    assert file.read_text() == "old"
    overwrite([], file, Choices(sensor=str(file)))
    assert file.read_text() == "new"


@pytest.mark.parametrize("given", [{"seed": -1}, {"seed": 10**30}, {"reach_mm": float("nan")}, {"sensor": "9" * 100}])
def test_a_guarded_workflow_refuses_absurd_numbers(tmp_path, given):
    with pytest.raises(InputError, match=f"^`{next(iter(given))}`"):
        overwrite([], tmp_path / "out", Choices(**given))
