import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from bop_sets import write_random_set
from helpers import findings, write_ipd

import posegauge as pg
from posegauge.cli import main
from posegauge.formats.bop.results import bop_results_csv
from posegauge.formats.images.reading import read_image
from posegauge.raycast.overlay import ESTIMATE_COLOUR, LABEL_COLOUR


def test_a_real_submission_checks_without_labels(data, capfd):
    assert main(["check", str(data / "results/participant_ipd-test.csv"), "--dataset", str(data / "ipd")]) == 0
    assert "986 of 1,232 target images" in capfd.readouterr().out
    multiview = ["--targets", str(data / "ipd/test_targets_multiview_bop25.json")]
    assert main(["check", str(data / "results/participant_ipd-test.csv"), *multiview]) == 0
    assert "target images have estimates" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("name", "change", "line"),
    [
        ("mine.csv", {}, "error   name"),
        ("a_ipd-test.csv", {"poses": lambda poses: poses * (1, 1, 1, 0.001)}, "error   units"),
        ("a_ipd-test.csv", {"poses": lambda poses: poses * (1, -1, 1, 1)}, "error   rotations"),
        ("a_ipd-test.csv", {"seconds": np.cumsum}, "error   times"),
        ("a_ipd-test.csv", {"scene": lambda scene: scene + 50}, "error   coverage"),
        ("a_ipd-test.csv", {"part": lambda part: part + 100}, "warning objects"),
        ("a_ipd-test.csv", {}, "warning limit"),
    ],
)
def test_the_check_names_each_fault(tmp_path, capfd, name, change, line):
    estimates = pg.read_bop_results(write_random_set(tmp_path, 0))
    estimates = replace(estimates, **{key: alter(getattr(estimates, key)) for key, alter in change.items()})
    (tmp_path / name).write_bytes(bop_results_csv(estimates))
    assert main(["check", str(tmp_path / name), "--dataset", str(tmp_path / "ipd")]) == line.startswith("error")
    assert line in capfd.readouterr().out


def test_outlines_land_on_the_real_brackets(data, command):
    done = command("view", data / "results/published_ipd-val.csv", "--dataset", data / "ipd")
    picture = read_image(done.folder / "000000_000003_photoneo.png")
    drawn = (picture == ESTIMATE_COLOUR).all(axis=2) | (picture == LABEL_COLOUR).all(axis=2)
    photograph = read_image(data / "ipd/val/000000/rgb_photoneo/000003.png").astype(np.float32)
    edges = np.hypot(*np.gradient(np.log(photograph.reshape(*drawn.shape, -1)[..., 0] + 1)))
    strengths = {
        shift: np.roll(edges, shift, (0, 1))[drawn].mean() for shift in [(0, 0), (8, 0), (-8, 0), (0, 8), (0, -8)]
    }
    assert max(strengths, key=strengths.get) == (0, 0)
    command("view", "--dataset", data / "ipd", "--split", "val", "--scene", 5).assert_refused("no picture")


def test_masks_and_scene_gt_info_agree_with_the_data_sets(data, command):
    scene = command("view", "--dataset", data / "lmo", "--image", 3, "--masks").folder / "test/000002"
    ours, official = (
        json.loads((folder / "scene_gt_info.json").read_text())["3"] for folder in (scene, data / "lmo/test/000002")
    )
    for index, (own, expected) in enumerate(zip(ours, official, strict=True)):
        assert own["px_count_all"] == pytest.approx(expected["px_count_all"], rel=0.005)
        assert own["bbox_obj"] == pytest.approx(expected["bbox_obj"], abs=1)
        assert np.count_nonzero(read_image(scene / f"mask_visib/000003_{index:06d}.png")) == own["px_count_visib"]


def test_evaluate_takes_a_bop_data_set(data, command):
    summary = command(
        "evaluate", data / "results/labels_lmo-test.csv", "--dataset", data / "lmo", "--no-report"
    ).summary
    assert (summary["basis"], summary["frames"], summary["overall"]["precision"]) == ("labels", 200, 1)
    assert summary["overall"]["mvd_mm"]["p99"] < 1e-6
    assert "hidden_instances" in findings(summary)


def test_a_converted_set_gives_the_native_sets_result(tmp_path, command):
    cell = pg.simulate_cell(instances=4, frames=35)
    words = write_ipd(tmp_path, cell, cameras=("000", "40406686"))
    for folder in tmp_path.glob("set/test/*/*"):
        (folder / "scene_camera.json").write_text(
            '{"0": {"cam_K": [60, 0, 32, 0, 60, 24, 0, 0, 1], "cam_dist": [0.1, 0, 0, 0, 0]}}'
        )
    pictures = {
        "000/depth/000000.png": 17500,
        "000/rgb/000000.png": 900,
        "40406686/rgb/0_1000.png": 5,
        "40406686/rgb/0_30000.png": 150,
    }
    for name, level in pictures.items():
        (path := tmp_path / "set/test/000000" / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(path), np.full((48, 64), level, np.uint16))
    converted = command("convert", tmp_path / "set")
    assert converted.summary["sensors"] == {"photoneo": "000", "basler-hr2": "40406686"}
    dataset = pg.BopDataset(converted.folder)
    assert dataset.view((0, 0), "photoneo").images["depth"]()[0, 0] == pytest.approx(1750)
    assert dataset.view((0, 0), "basler-hr2").images["rgb"]()[0, 0] == 150
    assert len(list(converted.folder.glob("test/000000/exposures_basler-hr2/*"))) == 2

    numbers = np.array([converted.summary["object_ids"][part] for part in cell.estimates.parts])
    frames = cell.estimates.frames.astype(int)
    (tmp_path / "e.csv").write_bytes(
        bop_results_csv(
            pg.BopPoses(
                0 * frames, frames, numbers, cell.estimates.camera_from_part, cell.estimates.scores, 1.0 + 0 * frames
            )
        )
    )
    native = command(*words, "--sensor", "photoneo").summary
    again = command(
        "evaluate", tmp_path / "e.csv", "--dataset", converted.folder, "--by", "lighting", "--no-report"
    ).summary
    for summary in (native, again):
        assert summary["overall"]["mvd_mm"]["mean"] == pytest.approx(cell.true_errors().mean(), abs=1e-4)
    assert again["overall"]["scatter_mm"]["mean"] == pytest.approx(native["overall"]["scatter_mm"]["mean"], abs=1e-4)
    assert list(again["slices"]["lighting"]) == ["daylight", "room"]
    assert (
        command("score", tmp_path / "e.csv", "--dataset", converted.folder, "--no-report").summary["scores"][
            "recall_2mm"
        ]
        == 1
    )
