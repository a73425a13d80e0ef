import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import evaluate, write_cell

import posegauge as pg
from posegauge.cli import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def words(tmp_path):
    return ["evaluate", *write_cell(pg.simulate_cell(instances=3, frames=8), tmp_path / "cell"), "--no-report"]


def test_the_demo_writes_inputs_that_give_its_result_again(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = command("demo")
    assert demo.summary["simulated"]
    assert str(demo.folder / "report.html") in demo.out
    assert main(shlex.split(demo.out.splitlines()[-1])[1:]) == 0
    assert json.loads(Path("my-result/summary.json").read_text())["overall"] == demo.summary["overall"]
    assert command("demo", out=demo.folder).status == 0


def test_the_command_and_the_function_agree(words, command):
    expected = evaluate(pg.simulate_cell(instances=3, frames=8)).summary["overall"]["mvd_mm"]
    assert command(*words).summary["overall"]["mvd_mm"]["mean"] == pytest.approx(expected["mean"], abs=1e-5)


def test_a_part_name_in_another_case_is_the_same_part(words, command):
    clean = command(*words).summary["parts"]
    words[1].write_text(words[1].read_text().replace("clamp", "CLAMP", 1))
    assert command(*words).summary["parts"] == clean


def test_each_file_records_its_origin(words, command):
    done = command(*words[:-1], "--tolerance", 2.5)
    recorded = json.loads(pl.read_parquet_metadata(done.folder / "errors.parquet")["posegauge"])
    assert recorded == {key: done.summary[key] for key in ("format", "kind", "version", "options", "inputs")}
    assert (recorded["format"], recorded["options"]["requirement"]["tolerance_mm"]) == (2, 2.5)
    assert recorded["inputs"]["robot.csv"] in (done.folder / "report.html").read_text()
    assert pg.load_result(done.folder).errors.height == 24


def test_require_pass_sets_the_exit_status(words, command):
    assert command(*words).status == 0
    assert command(*words, "--require-pass").status == 1
    words += ["--require-pass", "--recall", 0.5, "--expect", "bracket=1", "clamp=1", "bushing=1"]
    consistent = command(*words)
    assert (consistent.status, consistent.summary["verdict"]["outcome"]) == (1, "consistent")
    assert "--grasp taught" in consistent.out
    assert command(*words, "--grasp", "taught").status == 0


def test_a_result_replaces_its_own_files_and_no_others(words, command):
    folder = command(*words[:-1]).folder
    (folder / "notes.txt").write_text("mine")
    assert command(*words, out=folder).status == 0
    assert sorted(path.name for path in folder.iterdir()) == ["errors.parquet", "notes.txt", "summary.json"]
    before = (folder / "summary.json").read_bytes()
    (folder / "report.html").write_text("mine")
    assert command(*words[:-1], "--tolerance", 1, out=folder).status == 2
    assert command("plan", out=folder).status == 2
    assert command(*words, out=folder / "notes.txt").status == 2
    assert ((folder / "report.html").read_text(), (folder / "summary.json").read_bytes()) == ("mine", before)


def test_a_failed_write_leaves_nothing(words, command, monkeypatch, tmp_path):
    def fail(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    command(*words).assert_refused("no space left")
    assert [path.name for path in tmp_path.iterdir()] == ["cell"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--robot", "nowhere.csv"], "nowhere.csv: no such file"),
        (["--parts", "nowhere"], "nowhere: no such file"),
        (["--robot", "."], "is a directory"),
        (["--recall", "99"], "between 0 and 1"),
        (["--tolerance", "nan"], "--tolerance"),
        (["--expect", "brackt=2"], "brackt"),
        (["--expect", "bracket"], "PART=COUNT"),
        (["--by", "weather"], "no column `weather`"),
        (["--invert", "truth"], "no truth file"),
        (["--units", "feet"], "feet"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_options_get_one_message(words, command, more, cause):
    command(*words, *more).assert_refused(cause)


def test_help_imports_no_numerical_library():
    script = "import sys, posegauge.cli as c\ntry: c.main(['--help'])\nexcept SystemExit: print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.endswith(
        "False\n"
    )


def test_the_api_page_lists_every_public_name_and_its_example_runs():
    page = (DOCS / "api.md").read_text()
    assert [name for name in pg.__all__ if f"`{name}" not in page] == []
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, {})


def test_the_tutorial_runs_from_plan_to_a_pass(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL):
        if language == "python":
            exec(block, {})
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            expected = int(found[1]) if (found := re.search(r"# exits with (\d)", line)) else 0
            assert main(shlex.split(line, comments=True)[1:]) == expected, capfd.readouterr().err
    assert json.loads(Path("acceptance/summary.json").read_text())["verdict"]["outcome"] == "pass"
