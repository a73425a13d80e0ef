"""No run loses a file: not an input, not a user's own, and not another run's."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from bop_sets import write_random_set
from helpers import evaluate, write_cell

import posegauge as pg
from posegauge.cli import main
from posegauge.formats.images.reading import image_bytes, png_bytes
from posegauge.formats.images.writing import npy_bytes, npz_bytes, write_marked
from posegauge.formats.output import locks, new_summary, resumable_folder, write_folder
from posegauge.formats.output.estimate_files import details_file, require_own, write_estimates

PICTURE = np.random.default_rng(0).integers(20, 120, (32, 48), np.uint8)
HOLD_LOCK = """
import sys
from pathlib import Path
from posegauge.formats.output import locked_folder
with locked_folder(Path(sys.argv[1])):
    print(flush=True)
    input()
"""


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(tmp_path, capfd):
    """Run a command line that must be refused, and must change nothing."""

    def run(cause, *words):
        before = contents(tmp_path)
        capfd.readouterr()
        assert main([str(word) for word in words]) == 2
        message = capfd.readouterr().err
        assert cause in message
        assert message.count("posegauge:") == 1
        assert contents(tmp_path) == before

    return run


@pytest.fixture
def cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_cell(pg.simulate_cell(instances=3, frames=8), Path("cell"))


@pytest.fixture
def demo(cell):
    """A result that holds its inputs, as the demo's does."""
    inputs = {f"inputs/{name}": content for name, content in contents(Path("cell")).items()}
    pg.save_result(evaluate(pg.simulate_cell(instances=3, frames=8)), "demo", inputs)
    return Path("demo")


@pytest.fixture
def exposures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dark.png").write_bytes(png_bytes(PICTURE))
    Path("light.png").write_bytes(png_bytes(2 * PICTURE))
    return ["dark.png", "light.png"]


@contextmanager
def another_run_in(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_LOCK, folder], **pipes) as process:
        process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("way", ["plain", "dots", "symlink", "hard link", "linked out", "folder", "link in a folder"])
def test_an_input_inside_an_earlier_result_is_kept(cell, demo, refused, way):
    estimates, out = demo / "inputs/estimates.csv", demo
    if way == "plain":
        cell[0] = estimates
    elif way == "dots":
        cell[0], out = "cell/../demo/inputs/estimates.csv", "demo/inputs/.."
    elif way == "symlink":
        cell[0] = "link.csv"
        Path("link.csv").symlink_to(estimates)
    elif way == "hard link":
        cell[0] = "link.csv"
        os.link(estimates, "link.csv")
    elif way == "linked out":
        cell[0], out = estimates, "link"
        Path("link").symlink_to(demo)
    elif way == "folder":
        cell[2] = demo / "inputs/parts"
    else:
        Path("cell/parts/clamp.stl").unlink()
        Path("cell/parts/clamp.stl").symlink_to(demo.absolute() / "inputs/parts/clamp.stl")
    refused("is an input of this run", "evaluate", *cell, "--out", out)


def test_the_api_keeps_what_it_has_read(demo):
    result, before = pg.load_result(demo), contents(demo)
    pg.read_estimates(demo / "inputs/estimates.csv")
    with pytest.raises(pg.InputError, match="is an input"):
        pg.save_result(result, demo)
    assert contents(demo) == before


def test_a_result_can_be_saved_over_the_folder_that_it_came_from(demo):
    for _ in range(2):
        pg.save_result(pg.load_result(demo), demo)
    assert sorted(contents(demo)) == ["errors.parquet", "summary.json"]


@pytest.mark.parametrize("out", ["cell", "cell/parts", "cell/parts/result"])
def test_a_result_beside_its_inputs_can_be_replaced(cell, out):
    before = contents(Path("cell"))
    for _ in range(2):
        assert main(["evaluate", *map(str, cell), "--no-report", "--out", out]) == 0
    after = contents(Path("cell"))
    assert before.items() <= after.items()
    assert sorted(Path(name).name for name in after.keys() - before.keys()) == ["errors.parquet", "summary.json"]


def test_calibrate_keeps_the_earlier_files_that_it_reads(cell, refused):
    earlier = {"estimates.csv": Path("cell/estimates.csv").read_bytes(), "cameras.json": b"{}"}
    write_folder(Path("cal"), new_summary("calibrate"), earlier)
    refused("is an input", "calibrate", "cal/estimates.csv", "--robot", "cell/robot.csv", "--out", "cal")
    Path("photos").mkdir()
    Path("photos/0.png").write_bytes(png_bytes(PICTURE))
    board = ["--board", "chessboard:9x6:25"]
    refused("is an input", "calibrate", "photos", *board, "--intrinsics", "cal/cameras.json", "--out", "cal")


def test_masks_can_be_written_into_their_data_set_again(tmp_path, refused):
    write_random_set(tmp_path, 0, scenes=1, images=1, instances=2)
    root = tmp_path / "ipd"
    (info,) = root.rglob("scene_gt_info*")
    (info.parent / "rgb_photoneo").mkdir()
    (info.parent / "rgb_photoneo/000000.png").write_bytes(png_bytes(np.zeros((1544, 2064), np.uint8)))
    words = ["view", "--dataset", str(root), "--masks", "--out", str(root)]
    refused("would be overwritten", *words)
    info.unlink()
    assert [main(words), main(words)] == [0, 0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace('"frames": 8', '"frames": 9'),
        lambda text: text.replace('"tool"', '"signed": "QA",\n "tool"'),
        lambda text: json.dumps(json.loads(text), indent=4),
        lambda text: text[:-20],
        lambda text: "[]",
    ],
    ids=["value", "key", "layout", "cut", "list"],
)
def test_an_edited_summary_is_kept(cell, demo, refused, edit):
    (demo / "summary.json").write_text(edit((demo / "summary.json").read_text()))
    refused("summary.json", "evaluate", *cell, "--out", demo)


def test_a_summary_of_format_1_is_replaced_unless_it_was_edited(tmp_path, refused):
    summary = {"tool": "posegauge", "format": 1, "kind": "plan", "version": "0.1.0", "files": {}}
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"signed": "QA"}, indent=1) + "\n")
    refused("summary.json", "plan", "--out", tmp_path)
    (tmp_path / "summary.json").write_text(released := json.dumps(summary, indent=1) + "\n")
    for _ in range(2):
        assert main(["plan", "--out", str(tmp_path)]) == 0
    assert [path.read_text() for path in tmp_path.glob("summary.*.json")] == [released]


def test_a_replacement_that_was_cut_short_is_finished_by_the_next_run(tmp_path):
    for name in ("old", "new"):
        write_folder(tmp_path / name, new_summary("plan"), {"a": name.encode(), "b": name.encode()})
    staging = Path(shutil.move(tmp_path / "new", tmp_path / "old/.posegauge-staging"))
    (staging / "a").replace(tmp_path / "old/a")
    write_folder(tmp_path / "old", new_summary("plan"), {"a": b"third"})
    assert sorted(path.name for path in (tmp_path / "old").iterdir()) == ["a", "summary.json"]


def test_a_users_details_are_kept(tmp_path):
    table = tmp_path / "poses.csv"
    details_file(table).write_text('{"mine": true}')
    with pytest.raises(pg.InputError, match=r"poses\.csv\.details\.json"):
        require_own(table)
    details_file(table).unlink()
    for content in (b"first", b"second"):
        write_estimates(table, content, new_summary("estimate", rows=[1]))
    details_file(table).write_text(details_file(table).read_text().replace("[1]", "[2]"))
    before = contents(tmp_path)
    with pytest.raises(pg.InputError, match="did not write"):
        write_estimates(table, b"third", new_summary("estimate"))
    assert contents(tmp_path) == before
    assert sorted(before) == ["poses.csv", "poses.csv.details.json"]


def test_fuse_keeps_its_inputs_and_its_picture(exposures, refused):
    assert main(["fuse", *exposures, "--out", "fused.png"]) == 0
    Path("link.png").symlink_to("fused.png")
    refused("is an input", "fuse", "fused.png", "dark.png", "--out", "fused.png")
    refused("is an input", "fuse", "link.png", "dark.png", "--out", "new.png", "--mask", "fused.png")
    refused("each other", "fuse", *exposures, "--out", "new.png", "--mask", "new.png")
    refused("each other", "fuse", *exposures, "--out", "fused.png", "--mask", "link.png")
    refused("is an input", "polar", "fused.png", "--out", "new.npz", "--picture", "fused.png")
    refused("each other", "polar", "dark.png", "--out", "new.npz", "--picture", Path("new.npz").absolute())


@pytest.mark.parametrize(
    "content",
    [png_bytes(PICTURE), image_bytes(PICTURE, ".tif"), npy_bytes(PICTURE), npz_bytes({"a": PICTURE})],
    ids=["png", "tif", "npy", "npz"],
)
def test_an_image_that_was_edited_is_kept_though_it_still_has_the_mark(tmp_path, content):
    path = tmp_path / "image"
    for _ in range(2):
        write_marked({path: content})
    edited = bytearray(path.read_bytes())
    edited[len(edited) // 2] ^= 1
    path.write_bytes(edited)
    with pytest.raises(pg.InputError, match="did not write"):
        write_marked({path: content})
    assert contents(tmp_path) == {"image": edited}


@pytest.mark.parametrize(
    "words",
    [
        ["simulate", "--cameras", "photoneo", "--scale", "0.1", "--frames", "1", "--instances", "1"],
        ["fetch", "ipd-bop", "--accept-licence", "--url", "http://127.0.0.1:0"],
        ["plan"],
    ],
    ids=lambda words: words[0],
)
def test_a_folder_has_one_writer(tmp_path, refused, monkeypatch, words):
    monkeypatch.setattr(locks, "_PATIENCE_S", 0)
    with another_run_in(tmp_path / "out"):
        refused("another run is writing", *words, "--out", tmp_path / "out")


def test_a_killed_run_leaves_no_lock_in_the_way(tmp_path):
    with another_run_in(tmp_path / "out"):
        assert (tmp_path / "out" / locks.LOCK).exists()
    assert main(["plan", "--out", str(tmp_path / "out")]) == 0
    assert sorted(contents(tmp_path)) == ["out/poses.csv", "out/summary.json"]


def test_writers_at_once_leave_one_whole_result(tmp_path):
    def write(number):
        files = {f"{name}.txt": str(number).encode() for name in range(20)}
        write_folder(tmp_path / "out", new_summary("plan", number=number), files)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(8)))
    found = contents(tmp_path)
    number = json.loads(found.pop("out/summary.json"))["number"]
    assert list(found.values()) == [str(number).encode()] * 20


def test_resuming_redoes_a_broken_step_and_spares_a_users_file(tmp_path):
    with resumable_folder(tmp_path, new_summary("simulate")) as folder:
        folder.write("first", {"a": b"a"}, {"number": 1})
        folder.write("second", {"b": b"b", "c": b"c"}, {"number": 2})
    (tmp_path / "c").unlink()
    (tmp_path / "d").write_text("mine")
    with resumable_folder(tmp_path, new_summary("simulate")) as folder:
        assert [folder.recall(step) for step in ("first", "second", "third")] == [{"number": 1}, None, None]
        folder.write("second", {"b": b"b", "c": b"c"}, {"number": 2})
        with pytest.raises(pg.InputError, match="overwritten"):
            folder.write("third", {"d": b"d"}, {})
        folder.finish()
    assert sorted(contents(tmp_path)) == ["a", "b", "c", "d", "summary.json"]
    assert (tmp_path / "d").read_text() == "mine"
