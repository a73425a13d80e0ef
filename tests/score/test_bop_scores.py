"""Scores against bop_toolkit's (commit cea62d6), and the causes of failure against planted ones."""

import gzip
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bop_sets import MATRIX, disturbed_labels, random_parts, write_random_set
from helpers import findings, random_poses
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import posegauge as pg
from posegauge.formats.bop.results import bop_results_csv
from posegauge.geometry.distances.listed_symmetries import mspd, mssd
from posegauge.geometry.poses import length, make_poses, nudge, rotation_from_vector, transform
from posegauge.score.entries import select, with_visibility
from posegauge.score.pose_errors import measure_pairs, measure_vsd

TOOLKIT = json.loads((Path(__file__).parents[1] / "bop_toolkit_scores.json").read_text())


@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        (
            "megapose_lmo-test",
            "detection",
            {"bop24_mAP_mssd": 0.4400081055, "bop24_mAP_mspd": 0.5685263874, "bop25_mAP_mm": 0.1032525680},
        ),
        (
            "noisy_ipd-val",
            "detection",
            {"bop24_mAP_mssd": 0.7328155831, "bop24_mAP_mspd": 0.7592272264, "bop25_mAP_mm": 0.5926314171},
        ),
        (
            "megapose_lmo-test",
            "localization",
            {"bop19_average_recall_mssd": 0.4941176471, "bop19_average_recall_mspd": 0.6067128028},
        ),
        ("labels_lmo-test", "localization", {"bop19_average_recall_mssd": 1, "bop19_average_recall_mspd": 1}),
    ],
)
def test_real_files_score_as_in_the_toolkit(data, command, name, task, expected):
    scores = command("score", data / f"results/{name}.csv", "--dataset", data, "--task", task, "--no-report").summary[
        "scores"
    ]
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert scores.get("bop19_average_recall_vsd") is None


@pytest.mark.parametrize("seed", TOOLKIT["random_sets"])
def test_random_sets_score_as_in_the_toolkit(tmp_path, command, seed):
    words = ["score", write_random_set(tmp_path, int(seed)), "--dataset", tmp_path / "ipd", "--no-report"]
    detection, localization = (command(*words, "--task", task).summary for task in ("detection", "localization"))
    scores, expected = detection["scores"] | localization["scores"], TOOLKIT["random_sets"][seed]
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert min(detection["dropped"].values()) > 0
    lost = sum(cause["cost"] for cause in localization["failures"]["bop19_average_recall_mssd"].values())
    assert lost == pytest.approx(1 - scores["bop19_average_recall_mssd"])


@pytest.fixture
def one_image(data, tmp_path):
    targets = [{"scene_id": 2, "im_id": 3, "obj_id": number, "inst_count": 4} for number in (1, 5, 6, 8, 9, 10, 11, 12)]
    (tmp_path / "one.json").write_text(json.dumps(targets))
    return pg.read_benchmark(pg.BopDataset(data / "lmo"), "localization", targets=tmp_path / "one.json")


def test_vsd_agrees_with_the_toolkits_opengl(one_image):
    entries = select(one_image, disturbed_labels(one_image), "localization")
    assert measure_vsd(entries, measure_pairs(entries)).mean(axis=1) == pytest.approx(TOOLKIT["vsd"], abs=0.005)
    exact = replace(one_image.labels, scores=np.ones(8), seconds=np.ones(8))
    assert pg.score_poses(exact, one_image, "localization").summary["scores"]["bop19_average_recall"] == 1


def test_computed_visibility_agrees_with_the_data_sets(one_image):
    unknown = replace(one_image, labels=replace(one_image.labels, visible=np.full(8, np.nan)))
    assert with_visibility(unknown).visible == pytest.approx(one_image.labels.visible, abs=0.003)


def test_a_depth_scale_in_metres_is_refused(one_image):
    (view,) = one_image.views
    in_metres = replace(one_image, views=[replace(view, images={"depth": lambda: view.images["depth"]() / 1000})])
    with pytest.raises(pg.InputError, match="depth_scale"):
        pg.score_poses(disturbed_labels(one_image), in_metres, "localization")


@given(st.integers(0, 10**6), st.sampled_from([0.1, 10, 300]), st.sampled_from([60, 1500]))
def test_mssd_and_mspd_equal_brute_force(seed, size, distance):
    random = np.random.default_rng(seed)
    mesh, branches = (
        pg.Mesh.welded(random.normal(0, 30, (1500, 3))),
        pg.Symmetry.cyclic(9, (1, 2, 0), (3, 0, 0)).branches,
    )
    truth = make_poses(None, (0, 0, distance)) @ random_poses(6, seed, 20)
    seen = truth @ nudge(random.normal(0, size, (6, 6)) * np.repeat([1, 0.01], 3), np.zeros(3))
    seen[:, :3, :3] += random.normal(0, 1e-3, (6, 3, 3))
    points = [transform(poses[..., None, :, :], mesh.vertices) for poses in (truth[:, None] @ branches, seen[:, None])]
    assert mssd(mesh, truth, seen, branches)[0] == pytest.approx(length(points[0] - points[1]).max(axis=2).min(axis=1))
    matrix = np.reshape(MATRIX, (3, 3))
    first, second = ((each / each[..., 2:]) @ matrix.T for each in points)
    assert mspd(mesh, truth, seen, np.tile(matrix, (6, 1, 1)), branches) == pytest.approx(
        length(first - second).max(axis=2).min(axis=1)
    )


@pytest.mark.parametrize("count", [1, 5, 64, 65, 1500])
def test_add_s_equals_the_plain_search(count):
    random = np.random.default_rng(count)
    mesh = pg.Mesh.welded(random.normal(0, [40, 10, 1], (count, 3)))
    poses = nudge(random.normal(size=(4, 6)) * np.outer([0, 0.01, 0.3, 30], [20, 20, 20, 1, 1, 1]), np.zeros(3))
    plain = [cdist(mesh.vertices, transform(pose, mesh.vertices)).min(axis=1).mean() for pose in poses]
    assert pg.add_s(mesh, poses, np.eye(4)) == pytest.approx(plain, abs=1e-9)


def test_add_s_forgives_a_symmetry_that_add_does_not():
    nut, pose = random_parts()[4], random_poses(1)[0]
    turned = pose @ nut.symmetry.branches[1]
    assert pg.add_s(nut.mesh, turned, pose) == pytest.approx(0, abs=1e-9)
    assert pg.add_s(nut.mesh, make_poses(None, (0.5, 0, 0)) @ turned, pose) == pytest.approx(0.5)
    assert pg.add(nut.mesh, turned, pose) > 10


@pytest.fixture
def perfect(tmp_path):
    """A set of well separated brackets, and its labels as estimates."""
    write_random_set(tmp_path, 0)
    benchmark = pg.read_benchmark(pg.BopDataset(tmp_path / "ipd"))
    labels, count = benchmark.labels, len(benchmark.labels)
    spots = np.column_stack([150 * (np.arange(count) % 4), 150 * (np.arange(count) // 4 % 3), np.full(count, 1600)])
    labels = replace(
        labels,
        part=np.arange(count) % 2 * 19,
        poses=make_poses(labels.poses[:, :3, :3], 3 * spots * (1, 1, 1 / 3)),
        visible=np.ones(count),
    )
    return replace(benchmark, labels=labels), replace(labels, scores=np.linspace(1, 0, count), seconds=np.ones(count))


def spoilt(estimates, cause):
    rows, poses = np.arange(len(estimates)), estimates.poses.copy()
    hit = (rows % 12 == 0) | (rows % 12 == 1)
    if cause in ("missed", "duplicate"):
        return estimates.take(rows[~hit] if cause == "missed" else np.append(rows, rows[hit]))
    if cause == "wrong_part":
        return replace(estimates, part=np.where(hit, 19 - estimates.part, estimates.part))
    poses[hit] = (
        poses[hit] @ make_poses(rotation_from_vector([np.pi, 0, 0]))
        if cause == "flipped"
        else make_poses(None, (0, 0, 25)) @ poses[hit]
    )
    return replace(estimates, poses=poses)


@pytest.mark.parametrize("cause", ["missed", "duplicate", "wrong_part", "flipped", "imprecise"])
def test_a_planted_failure_takes_the_whole_blame(perfect, cause):
    benchmark, estimates = perfect
    summary = pg.score_poses(spoilt(estimates, cause), benchmark).summary
    costs = {name: each["cost"] for name, each in summary["failures"]["bop25_mAP_mm"].items()}
    assert costs.pop(cause) == pytest.approx(1 - summary["scores"]["bop25_mAP_mm"])
    assert (summary["scores"]["bop25_mAP_mm"] < 0.9, max(costs.values())) == (True, pytest.approx(0))
    assert summary["failures"]["bop25_mAP_mm"][cause]["count"] == 2 * summary["images"]


def test_recall_in_millimetres_and_the_comparison_of_scored_files(perfect):
    benchmark, estimates = perfect
    shifted = replace(estimates, poses=make_poses(None, (1.5, 0, 0)) @ estimates.poses)
    runs = {
        name: pg.score_poses(each, benchmark, with_add_s=True)
        for name, each in {"a": shifted, "b": spoilt(shifted, "missed")}.items()
    }
    scores = runs["a"].summary["scores"]
    assert [scores[f"recall_{name}"] for name in ("1mm", "2mm", "3mm", "add", "add_s")] == [0, 1, 1, 1, 1]
    assert runs["a"].summary["intervals"]["recall_2mm"][0] < 0.9
    assert pg.compare_results(runs)["regression"]
    assert not pg.compare_results({"a": runs["a"], "b": runs["a"]})["regression"]


def test_result_files_as_people_write_them(tmp_path, command):
    path = write_random_set(tmp_path, 1, scenes=2)
    text = path.read_text()
    spaced = r"(?<=,)((?:[^, ]+ )+[^, ]+)(?=,)"
    forms = {
        "lists_ipd-test.csv": re.sub(spaced, lambda found: f'"[{found[1].replace(" ", ", ")}]"', text).encode(),
        "packed_ipd-test_v2.csv.gz": gzip.compress(text.encode()),
        "padded_ipd-test.csv": (
            "\ufeff" + re.sub(r"(?m)^(\d),(\d)", r"00000\1,00\2", text).replace("\n", "\r\n\r\n")
        ).encode(),
        "bare_ipd-test.csv": text.partition("\n")[2].encode(),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
    done = command("score", path, *(tmp_path / name for name in forms), "--dataset", tmp_path / "ipd", "--no-report")
    scores = [pg.load_result(folder).summary["scores"] for folder in done.folder.iterdir()]
    assert scores == scores[:1] * 5


def test_any_name_works_and_missing_visibility_is_computed(tmp_path, command):
    path = write_random_set(tmp_path, 2, scenes=2).rename(tmp_path / "mine.csv")
    root = (tmp_path / "ipd").rename(tmp_path / "my cell")
    (root / "test").rename(root / "week_12")
    shutil.rmtree(root / "models_eval")
    for info in root.glob("*/*/scene_gt_info*"):
        info.unlink()
    command("score", path, "--dataset", root).assert_refused("camera_photoneo.json", "width")
    (root / "camera_photoneo.json").write_text('{"width": 2064, "height": 1544}')
    summary = command("score", path, "--dataset", root, "--no-report").summary
    assert (summary["options"]["split"], summary["images"]) == ("week_12", 6)
    assert "visibility_computed" in findings(summary)
    assert len(summary["slices"]["visibility"]) > 1


def test_bad_result_files_are_refused(tmp_path, command):
    path = write_random_set(tmp_path, 0, scenes=2)
    words, estimates, lines = (
        ["score", path, "--dataset", tmp_path / "ipd"],
        pg.read_bop_results(path),
        path.read_text().splitlines(),
    )
    command(*words, "--split", "val").assert_refused("no split `val`", "test")
    command(*words, "--sensor", "cam9").assert_refused("cam9", "photoneo")
    for line, cause in ((lines[3].rpartition(",")[0], "17 numbers"), (lines[3].rpartition(",")[0] + ",nan", "finite")):
        path.write_text("\n".join([*lines[:3], line]))
        command(*words).assert_refused("line 4", cause)
    path.write_bytes(
        bop_results_csv(
            replace(estimates, poses=make_poses(estimates.poses[:, :3, :3], estimates.poses[:, :3, 3] / 1000))
        )
    )
    command(*words).assert_refused("metres", "1000")


def test_every_sensor_scores_the_same_estimates(data, command, tmp_path):
    (tmp_path / "few.json").write_text('[{"scene_id": 0, "im_id": 0}, {"scene_id": 0, "im_id": 1}]')
    words = [data / "results/noisy_ipd-val.csv", "--dataset", data / "ipd", "--targets", tmp_path / "few.json"]
    sensors = command("score", *words, "--all-sensors").summary["slices"]["sensor"]
    assert list(sensors) == ["photoneo", "cam1", "cam2", "cam3"]
    assert np.ptp([each["scores"]["bop25_mAP"] for each in sensors.values()]) < 0.1
