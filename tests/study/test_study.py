import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import psutil
import pytest
from helpers import write_cell, write_ipd

import posegauge as pg
from posegauge.formats.tables.writing import estimates_csv
from posegauge.geometry.poses import make_poses

EXAMPLES = Path(__file__).parents[2] / "examples"
SIMULATED = """
[simulation]
frames = 3
instances = 2
scale = 0.25
carrier = "dark-board"
[parts]
objects = "bracket"
[grid]
cameras = "photoneo"
"""
# An estimator that logs its calls, and whose faults the options switch on.
FUNCTIONS = """
import os, time
import posegauge as pg

def logged(views, parts, log, seconds=0):
    with open(log, "a") as file:
        print(os.getpid(), file=file)
    time.sleep(seconds)
    return pg.Estimator(parts).estimate(views)

def blind(views, parts):
    return []

def raises(views, parts):
    raise RuntimeError("<b>no licence</b>")

def crashes(views, parts):
    os._exit(3)

def hangs(views, parts):
    time.sleep(1e4)

def rambles(views, parts):
    return [("bracket", [1, 2, 3])]
"""


def write_study(folder, text):
    (folder / "mine.py").write_text(FUNCTIONS)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def logged_study(folder, seconds=0):
    options = f"{{ log = '{folder / 'log'}', seconds = {seconds} }}"
    return write_study(folder, f'{SIMULATED}[estimators.mine]\nfunction = "mine.py:logged"\noptions = {options}\n')


def calls(folder):
    return list(map(int, (folder / "log").read_text().split())) if (folder / "log").exists() else []


def wait_for(condition):
    end = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def without_times(content):
    if isinstance(content, dict):
        return {
            key: without_times(value) for key, value in content.items() if key not in ("cycle_seconds", "own_sha256")
        }
    return list(map(without_times, content)) if isinstance(content, list) else content


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_example_is_accepted_and_a_dry_run_writes_nothing(example, command):
    done = command("study", example, "--dry-run")
    assert (done.status, "roughly" in done.out, done.folder.exists()) == (0, True, False)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("simulation.frame=3", ["key simulation.frame:", "Use frames"]),
        ("simulation.frames=0", ["key simulation.frames:"]),
        ('simulation.frames="3"', ["key simulation.frames:", "integer"]),
        ("simulation.scale=0.001", ["key simulation.scale:"]),
        ("simulation.rig=absent.toml", ["key simulation.rig:", "does not exist"]),
        ("requirement.recall=99", ["key requirement.recall:"]),
        ("grid.cameras=nikon", ["key grid.cameras:", "basler-hr"]),
        ("grid.lighting=candle", ["key grid.lighting:", "spotlight"]),
        ('grid.fusion=["none", "none"]', ["key grid.fusion:", "repeats"]),
        ("grid.fusion=hdr", ["key grid.fusion:", "mertens"]),
        ("grid.estimator=other", ["key grid.estimator:"]),
        ("grid.refinement=edges+colour", ["key grid.refinement:"]),
        ("parts.objects=bolt", ["key parts", "bolt"]),
        ("parts.materials.bracket=wood", ["key parts.materials:"]),
        ("prices.nikon=5", ["key prices.nikon:"]),
        ("dataset.path=.", ["simulation and dataset"]),
        ('cameras.photoneo={sensors="basler-hr", count=9}', ["key cameras.photoneo.count:"]),
        ('cameras.photoneo={sensors="photoneo", baseline_mm=90}', ["key cameras.photoneo.baseline_mm:"]),
        ("estimators.a.function=mine.py:absent", ["key estimators.a.function:", "absent"]),
        ("estimators.a.function=mine.py:logged", ["key estimators.a.function:", "log"]),
        ("estimators.a.model=.", ["key estimators.a.model:", "model.json"]),
        ("estimators.a.train.backbone=vit", ["key estimators.a.train:", "vit"]),
        ("estimators.a.seconds=1", ["key estimators.a.seconds:"]),
        ("estimators.a.results.photoneo=mine.py", ["key estimators.a.results:", "simulate"]),
    ],
)
def test_a_mistake_is_refused_with_its_key(tmp_path, command, change, words):
    command("study", write_study(tmp_path, SIMULATED), "--set", change).assert_refused("study.toml", *words)


def test_a_study_gives_what_simulate_estimate_and_evaluate_give(tmp_path, command):
    text = SIMULATED.replace('"photoneo"', '"photoneo+basler-lr1"')
    simulated = command(
        "study",
        write_study(tmp_path, text),
        "--set",
        "parts={}",
        "--set",
        "simulation.instances=7",
        "--set",
        "simulation.frames=1",
        "--no-report",
    )
    words = "--cameras photoneo,basler-lr1 --frames 1 --instances 7 --scale 0.25 --carrier dark-board"
    root = command("simulate", *words.split()).folder
    found = command("estimate", "--dataset", root, out=tmp_path / "found.csv").folder
    direct = command("evaluate", found, "--dataset", root, "--no-report").summary["overall"]
    recorded = command(
        "study", write_study(tmp_path, f"[dataset]\npath = '{root}'\n[grid]\ncameras = 'photoneo+basler-lr1'")
    )
    assert recorded.summary["simulated"]
    assert direct["counts"]["correct"] >= 2
    assert recorded.summary["cells"][0]["overall"]["mvd_mm"]["mean"] == pytest.approx(
        direct["mvd_mm"]["mean"], abs=1e-3
    )
    # The files round the depth, and list the parts in another order.
    assert simulated.summary["cells"][0]["overall"]["counts"]["correct"] == pytest.approx(
        direct["counts"]["correct"], abs=1
    )


def test_work_is_cached_by_content_and_options(tmp_path, command):
    file, cache = logged_study(tmp_path), ("--cache", tmp_path / "cache", "--no-report")
    first = command("study", file, *cache)
    assert (len(calls(tmp_path)), first.summary["cells"][0]["overall"]["recall"]) == (3, 1)
    assert command("study", file, *cache).summary == first.summary
    changes = ["requirement.tolerance_mm=0.01", "simulation.frames=4", 'grid.fusion=["linear", "mertens"]']
    stricter = command("study", file, *cache, *(word for each in changes for word in ("--set", each))).summary
    assert len(calls(tmp_path)) == 4
    assert (stricter["choice"]["outcome"], stricter["differences"][0]["is_same_work"]) == ("fail", True)
    (tmp_path / "mine.py").write_text(FUNCTIONS + "# changed")
    command("study", file, *cache, "--set", "simulation.frames=1")
    command("study", file, *cache, "--set", "simulation.frames=1", "--set", "simulation.seed=1")
    assert len(calls(tmp_path)) == 6


def test_a_failed_cell_stops_no_other(tmp_path, command):
    tables = "".join(
        f'[estimators.{name}]\nfunction = "mine.py:{name}"\n' for name in ("raises", "crashes", "rambles", "blind")
    )
    done = command("study", write_study(tmp_path, f"{SIMULATED}{tables}[estimators.ours]\n"), "--require-pass")
    raises, crashes, rambles, blind, ours = done.summary["cells"]
    assert ("no licence" in raises["failure"], "died" in crashes["failure"], "4 x 4" in rambles["failure"]) == (
        True,
    ) * 3
    assert (blind["overall"]["recall"], blind["verdict"]["outcome"], ours["overall"]["recall"]) == (0, "fail", 1)
    assert (done.status, "3 rigs could not be run" in done.out) == (1, True)
    page = (done.folder / "report.html").read_text()
    assert ("&lt;b&gt;no licence" in page, "<b>no licence" in page) == (True, False)
    assert page.count("<table>") - 1 == page.count('<caption><span class="simulated">')
    assert pg.render_report(pg.load_result(done.folder)) == page


def test_the_forecast_counts_the_trials_of_models_that_are_yet_to_be_trained(tmp_path):
    pytest.importorskip("torch")
    text = pg.forecast_study(EXAMPLES / "validation.toml", tmp_path, changes=["simulation.scenes=1"])
    assert f"48 cells, {48 * 30:,} trials" in text


def test_a_part_that_is_never_found_is_shown_at_its_label(tmp_path, command):
    file = write_study(tmp_path, f'reference = "robot"\n{SIMULATED}[estimators.blind]\nfunction = "mine.py:blind"\n')
    (hardest,) = command("study", file, "--no-report").summary["hardest"]
    assert (len(hardest["pictures"]), hardest["measures"]["pixels_across"] > 5) == (3, True)


def test_a_function_that_hangs_is_stopped(tmp_path, command):
    tables = '[estimators.hangs]\nfunction = "mine.py:hangs"\nmost_seconds = 0.2\n[estimators.ours]\n'
    hangs, ours = command("study", write_study(tmp_path, SIMULATED + tables), "--no-report").summary["cells"]
    assert "most_seconds" in hangs["failure"]
    assert ours["overall"]["recall"] == 1


def test_a_killed_study_resumes_and_leaves_no_worker(tmp_path, command):
    file, out = logged_study(tmp_path, seconds=0.5), tmp_path / "out"
    study = subprocess.Popen([sys.executable, "-m", "posegauge", "study", file, "--workers", "1", "--out", out])
    wait_for(lambda: len(calls(tmp_path)) == 3)
    study.kill()
    study.wait()
    worker = calls(tmp_path)[0]
    wait_for(lambda: not psutil.pid_exists(worker) or psutil.Process(worker).status() == psutil.STATUS_ZOMBIE)
    assert command("study", file, "--no-report", out=out).summary["cells"][0]["overall"]["recall"] == 1
    assert len(calls(tmp_path)) == 4


def test_a_cluster_that_loses_a_worker_gives_the_local_result(tmp_path, command):
    file, contact = logged_study(tmp_path, seconds=0.5), tmp_path / "scheduler.json"
    dask = [sys.executable, "-m", "dask"]
    shared = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    ]
    words = ["study", file, "--set", "simulation.frames=6", "--no-report"]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *shared])]
    try:
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        processes += [subprocess.Popen([*dask, "worker", "--nthreads", "1", "--no-nanny", *shared]) for _ in range(2)]
        address = json.loads(contact.read_text())["address"]
        line = [sys.executable, "-m", "posegauge", *words, "--scheduler", address, "--out", tmp_path / "cluster"]
        processes.append(study := subprocess.Popen(line))
        wait_for(lambda: len(set(calls(tmp_path))) == 2 or study.poll() is not None)
        assert set(calls(tmp_path)) == {each.pid for each in processes[1:3]}
        os.kill(calls(tmp_path)[-1], signal.SIGKILL)
        assert study.wait(240) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert len(calls(tmp_path)) > 6
    local, cluster = pg.load_result(command(*words).folder), pg.load_result(tmp_path / "cluster")
    assert local.summary["cells"][0]["overall"]["recall"] > 0.8
    assert local.errors.equals(cluster.errors)
    assert without_times(local.summary) == without_times(cluster.summary)


def folders_study(folder, cell, cameras, text):
    """A user's captures with blank images, and a results file for each camera."""
    write_cell(cell, folder)
    lens = {"width": 32, "height": 32, "camera_matrix": [[20, 0, 16], [0, 20, 16], [0, 0, 1]], "distortion": [0] * 5}
    placed = {name: make_poses(None, (100 * index, 0, 0)) for index, name in enumerate(cameras)}
    (folder / "cameras.json").write_text(
        json.dumps({name: lens | {"camera_from_first_mm": placed[name].tolist()} for name in cameras})
    )
    for name, estimates in cameras.items():
        (folder / name).mkdir()
        for frame in cell.robot.frames:
            cv2.imwrite(str(folder / name / f"{frame}.png"), np.full((32, 32), 255, np.uint8))
        moved = pg.Estimates(estimates.frames, estimates.parts, placed[name] @ estimates.camera_from_part)
        (folder / f"{name}.csv").write_bytes(estimates_csv(moved))
    results = ", ".join(f'{name} = "{name}.csv"' for name in cameras)
    dataset = '[dataset]\npath = "."\ncalibration = "."\nrobot = "robot.csv"\nhand_eye = "hand_eye.csv"\n'
    return write_study(folder, f"{dataset}[estimators.vendor]\nresults = {{ {results} }}\nseconds = 2\n{text}")


def test_a_matrix_without_a_unit_is_refused_with_the_key_that_gives_one(tmp_path, command):
    cell = pg.simulate_cell(instances=3, frames=10)
    file = folders_study(tmp_path, cell, {"only": cell.estimates}, "")
    np.savetxt(tmp_path / "matrix.txt", make_poses(cell.hand_eye[:3, :3], cell.hand_eye[:3, 3] / 1000))
    changes = ["dataset.hand_eye=matrix.txt"]
    with pytest.raises(pg.InputError, match=r"dataset\.units"):
        pg.forecast_study(file, tmp_path / "cache", changes=changes)
    found = pg.run_study(file, tmp_path / "cache", changes=[*changes, "dataset.units.hand_eye=m"], workers=1)
    assert found.summary["cells"][0]["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), rel=0.1)


def test_the_cheapest_proven_rig_is_chosen(tmp_path, command):
    cells = {
        name: pg.simulate_cell(faults=pg.Faults(noise), instances=3, frames=60)
        for name, noise in (("cheap", 2), ("fair", 0.3), ("dear", 0.1))
    }
    prices = "[prices]\ncheap = 1\nfair = 2\ndear = 3\n[requirement]\nrecall = 0.9\ngrasp = 'taught'\n"
    prices += "[dataset.expect]\nbracket = 1\nclamp = 1\nbushing = 1\n"
    file = folders_study(tmp_path, cells["fair"], {name: cell.estimates for name, cell in cells.items()}, prices)
    done = command("study", file, "--require-pass")
    summary = done.summary
    assert (done.status, summary["simulated"], summary["choice"]["rig"]["cameras"]) == (0, False, "fair")
    assert [rig["outcome"] for rig in summary["rigs"]] == ["fail", "pass", "pass"]
    for found, cell in zip(summary["cells"], cells.values(), strict=True):
        assert found["basis"] == "robot"
        assert found["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), rel=0.06)
    assert [(each["is_paired"], each["overall"]["error_mm"]["outcome"]) for each in summary["differences"]] == [
        (True, "better")
    ] * 2
    assert {"few pixels", "clipped"} <= {cause for each in summary["hardest"] for cause in each["causes"]}
    assert "Simulated" not in (done.folder / "report.html").read_text()
    outcomes = {
        "requirement.cycle_seconds=1": "fail",
        "requirement.recall=0.99": "undecided",
        "requirement.recall=0.935": "undecided",
        "requirement.grasp=cad": "consistent",
        "dataset.expect={}": "undecided",
    }
    for change, outcome in outcomes.items():
        # At 93.5 % each alone would pass, but not with the doubt shared among three.
        assert command("study", file, "--set", change, "--no-report").summary["choice"]["outcome"] == outcome


def test_validation_finds_the_bias_that_is_fixed_in_the_part(tmp_path, command):
    faults = {"plain": pg.Faults(0.2), "noisy": pg.Faults(0.6), "deep": pg.Faults(0.2, camera_bias_mm=(0, 0, 2))}
    parts = pg.simulate_cell().parts[:1]
    for bias, expected in ((0, 0), (1, 0.4)):
        cells = {
            name: pg.simulate_cell(parts, replace(each, part_bias_mm=(bias, 0, 0))) for name, each in faults.items()
        }
        file = folders_study(
            tmp_path / str(bias), cells["plain"], {name: cell.estimates for name, cell in cells.items()}, "[validation]"
        )
        # Without their names, the labels' instances must be told apart by their places.
        truth = file.with_name("truth.csv")
        pl.read_csv(truth).drop("instance").write_csv(truth)
        found = command("study", file, "--set", "dataset.truth=truth.csv").summary["validation"]["own"]
        assert found["true_mean_mvd_mm"] == pytest.approx([cell.true_errors().mean() for cell in cells.values()])
        assert found["part_bias_mm"] == pytest.approx(expected, abs=0.02 + 0.1 * bias)
        assert found["distance_without_part_bias_mm"] < 0.05
        ours, paper, labels = (each["distance_mm"] for each in list(found["methods"].values())[:3])
        assert ours < paper
        assert bias or ours < labels / 10


def test_labels_made_from_refined_poses_show_the_bias_of_the_rough_ones(tmp_path, command):
    shifted = "[(each.part, each.pose @ make_poses(None, (2, 0, 0))) for each in pg.Estimator(parts).estimate(views)]"
    code = (
        f"import posegauge as pg\nfrom posegauge.geometry.poses import make_poses\nrun = lambda views, parts: {shifted}"
    )
    (tmp_path / "biased.py").write_text(code)
    file = write_study(tmp_path, f'{SIMULATED}refinement = ["own", "none", "depth"]\n[validation]\n')
    changes = ["--set", "estimators.biased.function=biased.py:run", "--set", "simulation.frames=6"]
    found = command("study", file, *changes).summary["validation"]
    assert list(found) == ["own", "none", "depth"]
    distances = {name: each["distance_mm"] for name, each in found["none"]["methods"].items()}
    assert distances["Robot Consistency"] > 1
    assert distances["Labels made from the refined poses"] < 0.3


def test_a_native_set_is_split_by_lighting(tmp_path, command):
    write_ipd(tmp_path, pg.simulate_cell(instances=3, frames=40))
    for folder in tmp_path.glob("set/test/*/000"):
        (folder / "scene_camera.json").write_text('{"0": {"cam_K": [60, 0, 32, 0, 60, 24, 0, 0, 1]}}')
        (folder / "rgb").mkdir()
        cv2.imwrite(str(folder / "rgb/000000.png"), np.zeros((48, 64), np.uint8))
    file = write_study(tmp_path, '[dataset]\npath = "set"\n[estimators.theirs]\nresults.photoneo = "estimates.yml"')
    result = pg.run_study(file, tmp_path / "cache", workers=1)
    assert [(each["lighting"], each["frames"], each["overall"]["recall"]) for each in result.summary["cells"]] == [
        ("daylight", 30, 1),
        ("room", 10, 1),
    ]
    assert not result.summary["differences"][0]["is_paired"]
    assert result.errors.filter(pl.col("lighting") == "room").height == 30


def test_a_camera_set_spans_counts_baselines_and_scales(tmp_path):
    from posegauge.study.plan import StudyPlan
    from posegauge.study.settings import read_settings

    table = '[cameras.hr]\nsensors = "basler-hr"\ncount = [2, 3]\nbaseline_mm = [200, 800]\nscale = 0.5'
    plan = StudyPlan(read_settings(write_study(tmp_path, SIMULATED + table), ["grid.cameras=hr"])[0], tmp_path)
    cameras, frame = plan.camera_sets["hr, 2 of them, 800 mm apart"], plan.frames["room"][0]
    first, second = (plan.source.view(cameras, frame, number) for number in range(2))
    assert (len(plan.cells), first.camera.width) == (4, 2592 / 8)
    assert np.linalg.norm((first.camera_from_world @ np.linalg.inv(second.camera_from_world))[:3, 3]) == pytest.approx(
        800
    )


def test_the_mean_pose_converges_and_even_views_cancel_a_depth_bias(tmp_path, command):
    words = "--set", "convergence.frames=[8, 32]", "--set", "convergence.runs=6"
    few, many = command("study", EXAMPLES / "convergence.toml", *words).summary["convergence"]
    # The length of a Gaussian vector has the mean 2 sqrt(2 / pi) sigma.
    for row in (few, many):
        assert row["mean_pose_error_mm"] == pytest.approx(1.596 * 0.5 / row["frames"] ** 0.5, rel=0.15)
    _, paper, _, even = command("study", EXAMPLES / "bias-cancellation.toml", *words).summary["convergence"]
    assert paper["mean_pose_error_mm"] > 1.7 > 0.2 > even["mean_pose_error_mm"]
    assert paper["paper_distance_mm"] > 5 * max(even["paper_distance_mm"], paper["ours_distance_mm"])
