import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.geometry.poses import invert, transform
from posegauge.learn import extra
from posegauge.learn.crops import crop_at
from posegauge.learn.data.examples import read_examples
from posegauge.learn.data.samples import target_maps
from posegauge.learn.inference import pipeline
from posegauge.learn.inference.detection import Detections, detect
from posegauge.learn.keypoints import layout_of
from posegauge.learn.networks import KeypointNetwork
from posegauge.learn.training import fitting
from posegauge.learn.training import steps as training
from posegauge.simulate.catalogue import built_in_parts

PARTS = {part.name: part for part in built_in_parts()}
SMALL = pg.Recipe(backbone="mobilenetv3_large_100", detector_backbone="mobilenetv3_large_100")


@pytest.fixture(scope="module")
def cad(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cad")
    (folder / "tee.stl").write_bytes(stl_bytes(PARTS["tee"].mesh))
    return folder


@pytest.fixture(scope="module")
def model(cad, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    assert main(["train", "--parts", str(cad), "--steps", "450", "--weights", "none", "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def cell(cad, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cell") / "set"
    words = f"simulate --parts {cad} --cameras basler-hr --scale 0.4 --frames 1 --instances 4 --seed 3 --out {folder}"
    assert main(words.split()) == 0
    return folder


def test_a_tiny_model_learns(model):
    state = json.loads((model / "model.json").read_text())
    # The detector's loss grows with the number of good proposals, so its boxes are tested as well.
    for name, share in (("detector", 0.9), ("keypoints", 0.7)):
        curve = state["training"][name]["curve"]
        assert curve[-1]["validation"] < share * curve[0]["validation"]
    assert sorted(path.name for path in model.iterdir()) == [
        "curves.png",
        "data",
        "detector.safetensors",
        "keypoints.safetensors",
        "model.json",
    ]


def test_the_best_boxes_are_on_the_parts(model, cell):
    dataset = pg.BopDataset(cell)
    view, labels = dataset.view((0, 0), "basler-hr3"), dataset.labels([(0, 0)], "basler-hr3")
    found = pg.LearnedModel(model).look(PreparedCapture(cues_of([view], ["edges"]))).detections[0]
    middles = found.boxes[np.argsort(-found.scores)[:4]].reshape(4, 2, 2).mean(axis=1)
    outlines = [view.camera.project(transform(pose, PARTS["tee"].mesh.vertices)) for pose in labels.poses]
    gaps = [np.abs(middles - (each.min(axis=0) + each.max(axis=0)) / 2) / np.ptp(each, axis=0) for each in outlines]
    assert (np.max(gaps, axis=2).min(axis=1) < 0.25).sum() >= 3


@pytest.mark.parametrize(("words", "within"), [([], 3), (["--no-refine"], 15)])
def test_the_pipeline_recovers_poses(model, cell, command, tmp_path, words, within):
    done = command(
        "estimate", "--dataset", cell, "--model", model, "--least-confidence", 0.2, *words, out=tmp_path / "found.csv"
    )
    poses, labels = pg.read_bop_results(done.folder).poses, pg.BopDataset(cell).labels([(0, 0)], "basler-hr1").poses
    errors = pg.mvd(PARTS["tee"].mesh, poses, labels[:, None], PARTS["tee"].symmetry).min(axis=1)
    assert (errors < within).sum() >= 3


def test_another_mesh_and_a_damaged_model_are_refused(model, cell, command, tmp_path):
    (tmp_path / "obj_000001.stl").write_bytes(stl_bytes(PARTS["gear"].mesh))
    command("estimate", "--dataset", cell, "--model", model, "--parts", tmp_path).assert_refused(
        "not trained on this mesh"
    )
    broken = shutil.copytree(model, tmp_path / "broken", ignore=shutil.ignore_patterns("data"))
    (broken / "keypoints.safetensors").write_bytes(b"not tensors")
    command("estimate", "--dataset", cell, "--model", broken).assert_refused("keypoints.safetensors", "damaged")


def test_a_base_model_lends_its_detector_and_snapshots_serve_a_study(model, cad, cell, command, tmp_path):
    words = "train", "--steps", 4, "--weights", "none", "--base", model, "--snapshots", 2
    command(*words, "--objects", "gear").assert_refused("other parts")
    folder = command(*words, "--parts", cad).folder
    weights = {path.stem: path.read_bytes() for path in folder.glob("*.safetensors")}
    assert weights["detector"] == (model / "detector.safetensors").read_bytes()
    assert weights["keypoints-1"] != weights["keypoints-2"] == weights["keypoints"]
    tables = f"whole.model = '{model}'\nbrief = {{ model = '{folder}', snapshots = [1, 2] }}"
    (tmp_path / "study.toml").write_text(f"[dataset]\npath = '{cell}'\n[estimators]\n{tables}")
    cells = command("study", tmp_path / "study.toml", "--workers", 1).summary["cells"]
    assert [each["estimator"] for each in cells] == ["whole", "brief 1", "brief 2"]
    assert cells[0]["overall"]["recall"] >= 0.75 > cells[1]["overall"]["recall"]


def test_a_training_goes_on_from_a_model_with_a_cells_own_labels(model, cad, cell, command):
    folder = command("train", "--parts", cad, "--from", model, "--data", cell / "test", "--steps", 5).folder
    before, after = (json.loads((each / "model.json").read_text()) for each in (model, folder))
    assert (after["images"], after["more_images"], (folder / "data").exists()) == (before["images"], [5], False)
    for name in training.NETWORKS:
        old, new = (state["training"][name]["curve"] for state in (before, after))
        assert new[-1]["validation"] < old[0]["validation"]
        assert (folder / f"{name}.safetensors").read_bytes() != (model / f"{name}.safetensors").read_bytes()


def test_a_model_of_other_parts_gives_its_recipe_and_all_but_its_last_layers(command, tmp_path):
    first = tmp_path / "first"
    pg.train([PARTS["tee"]], first, recipe=SMALL, weights="none", steps=1)
    words = "train", "--objects", "gear,nut", "--from", first, "--steps", 1
    command(*words, "--input", "rgb").assert_refused("another input")
    command(*words, "--base", first).assert_refused("one of the two")
    second = command(*words, "--seed", 1).folder
    old, new = (load_file(each / "keypoints.safetensors") for each in (first, second))
    stem = "pyramid.backbone.conv_stem.weight"
    assert new[stem].numpy() == pytest.approx(old[stem].numpy(), abs=1e-3)
    assert (len(new["readouts"]), (second / "data").exists()) == (2, True)


def test_a_training_keeps_its_starts_keypoints_for_another_file_of_the_mesh(tmp_path):
    first = pg.train([PARTS["bracket"]], tmp_path / "first", recipe=SMALL, weights="none", steps=1)
    (reread,) = pg.read_parts(tmp_path / "first/data/models").values()
    assert np.abs(layout_of(reread).points - first["parts"][0]["keypoints_mm"]).max() > 1
    second = pg.train([reread], tmp_path / "second", start=tmp_path / "first", steps=1)
    assert second["parts"][0]["keypoints_mm"] == first["parts"][0]["keypoints_mm"]


def test_a_step_with_an_infinite_loss_changes_no_weight(tmp_path):
    network = torch.nn.Linear(2, 1)
    before = network.weight.clone()

    def loss(network, random, share):
        return network.weight.sum() * np.inf

    fitting.fit("line", network, loss, 0.1, fitting.Budget(0, 2), 0, tmp_path / "checkpoint")
    assert torch.equal(network.weight.cpu(), before)


def test_a_study_trains_its_models_once(command, tmp_path):
    brief = "steps = 2, weights = 'none'"
    text = "[simulation]\nframes = 1\nscale = 0.2\n[parts]\nobjects = 'tee'\n[grid]\ncameras = 'photoneo'\n"
    (file := tmp_path / "study.toml").write_text(
        f"{text}[estimators.a]\ntrain = {{ {brief}, snapshots = 2, base = {{ {brief} }} }}"
    )
    first = command("study", file, "--no-report")
    assert ("Training 2 models" in first.out, [each["failure"] for each in first.summary["cells"]]) == (
        True,
        [None] * 2,
    )
    assert "2 trials, 2 of them cached.\n" in command("study", file, "--no-report", out=first.folder).out


def test_another_training_never_overwrites_a_model(model, cad):
    before = (model / "model.json").read_bytes()
    assert main(["train", "--parts", str(cad), "--steps", "5", "--out", str(model)]) == 2
    assert (model / "model.json").read_bytes() == before


def test_the_training_scenes_are_a_bop_set_with_coco_masks(model):
    dataset = pg.BopDataset(model / "data")
    coco = json.loads((dataset.scenes[0] / "scene_gt_coco.json").read_text())
    first = max((each for each in coco["annotations"] if each["image_id"] == 0), key=lambda each: each["area"])
    counts, size = first["segmentation"]["counts"], first["segmentation"]["size"]
    mask = np.repeat(np.arange(len(counts)) % 2, counts).reshape(size, order="F").astype(np.uint8)
    assert (list(cv2.boundingRect(mask)), mask.sum()) == (first["bbox"], first["area"])
    assert dataset.view((0, 0), "").images["gray"]().shape == mask.shape


def test_other_sets_are_matched_by_mesh(cell):
    assert {kind for each in read_examples(cell, [PARTS["gear"], PARTS["tee"]]) for kind in each.kinds} == {1}
    with pytest.raises(pg.InputError, match="no labelled image"):
        read_examples(cell, [PARTS["gear"]])


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums are not repeatable")
def test_a_killed_training_resumes_to_the_same_weights(cell, tmp_path, monkeypatch):
    def run(name):
        pg.train([PARTS["tee"]], tmp_path / name, recipe=SMALL, weights="none", steps=3, more_data=[cell / "test"])

    run("whole")
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    write = fitting.write_tensors

    def write_and_die(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "write_tensors", write_and_die)
    for _ in range(6):
        with pytest.raises(KeyboardInterrupt):
            run("killed")
    with pytest.raises(pg.InputError, match="not finished"):
        pg.LearnedModel(tmp_path / "killed")
    run("killed")
    for name in training.NETWORKS:
        whole, killed = (load_file(tmp_path / each / f"{name}.safetensors") for each in ("whole", "killed"))
        assert all(torch.equal(whole[key], killed[key]) for key in whole)


@pytest.mark.parametrize("kind", ["rgb", "polarization"])
def test_the_learned_stages_turn_true_boxes_and_heatmaps_into_the_true_poses(tmp_path, monkeypatch, kind):
    """Both networks run on this kind of image, and their answers are then replaced by the labels'."""
    part, recipe = PARTS["bracket"], pg.Recipe(kind, "hrnet_w18_small", "mobilenetv3_large_100")
    state = pg.train([part, PARTS["bushing"]], tmp_path, recipe=recipe, weights="none", steps=1)
    assert np.isfinite(state["training"]["keypoints"]["curve"][0]["validation"])
    dataset, layout, crops = pg.BopDataset(tmp_path / "data"), layout_of(part), []
    view, labels = dataset.view((0, 0), ""), dataset.labels([(0, 0)], "")
    labels = labels.poses[labels.part == 1]
    pixels = view.camera.project(transform(labels, part.shape.centre))
    truth = labels[np.argsort(np.abs(pixels - (view.camera.width / 2, view.camera.height / 2)).max(axis=1))[:3]]
    network = KeypointNetwork.forward

    def true_boxes(detector, image, largest_px):
        detect(detector, image, largest_px)
        outlines = [view.camera.project(transform(pose, part.mesh.vertices)) + 0.5 for pose in truth]
        boxes = np.array([[*each.min(axis=0), *each.max(axis=0)] for each in outlines])
        return Detections(np.zeros(3, int), boxes * image.shape[2] / view.camera.width, np.ones(3))

    def noted_crop(*arguments):
        crops.append(crop_at(*arguments))
        return crops[-1]

    def true_heatmaps(self, images, kinds):
        poses = crops[-1].crop_from_camera @ truth
        pose = poses[np.linalg.norm(transform(poses, part.shape.centre)[:, :2], axis=1).argmin()]
        cells = crops[-1].camera.project(transform(pose, layout.seen_from(invert(pose)[:3, 3])))
        maps = target_maps(torch.tensor(cells[None]).float(), torch.tensor(layout.channels[None]))
        return maps.log().view_as(network(self, images, kinds))

    monkeypatch.setattr(pipeline, "detect", true_boxes)
    monkeypatch.setattr(pipeline, "crop_at", noted_crop)
    monkeypatch.setattr(KeypointNetwork, "forward", true_heatmaps)
    found = pg.Estimator([part], stages=pg.LearnedModel(tmp_path).stages(refine=False)).estimate([view])
    assert len(found) == 3
    errors = pg.mvd(part.mesh, np.array([each.pose for each in found]), truth[:, None], part.symmetry)
    assert errors.min(axis=1).max() < 1


def test_backbone_weights_can_come_from_a_folder(tmp_path):
    import timm
    from safetensors.torch import save_file

    source = timm.create_model("resnet18").state_dict()
    save_file(source, tmp_path / "resnet18.safetensors")
    network = KeypointNetwork(pg.Recipe("rgb"), 1, str(tmp_path))
    assert torch.equal(network.pyramid.backbone.conv1.weight, source["conv1.weight"])


def test_a_part_on_the_seam_of_two_tiles_is_found_once():
    class Spotter(torch.nn.Linear):
        def forward(self, images):
            rows, columns = torch.nonzero(images[0][0], as_tuple=True)
            boxes = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []
            ones = torch.ones(len(boxes))
            return [{"boxes": torch.tensor(boxes).reshape(-1, 4).float(), "scores": ones, "labels": ones}]

    image = torch.zeros(1, 300, 2500)
    image[0, 100:150, 1070:1130] = 1
    assert detect(Spotter(1, 1), image, 60).boxes.tolist() == [[1070, 100, 1130, 150]]


def test_without_the_extra_the_commands_say_what_to_install(cad, cell, command, monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: None)
    command("train", "--parts", cad).assert_refused(".[learn]")
    command("estimate", "--dataset", cell, "--model", cad).assert_refused(".[learn]")
