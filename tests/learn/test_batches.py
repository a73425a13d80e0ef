"""Batches from one drawn image, in which a part is bright and all else is dark."""

from dataclasses import fields, replace

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge.geometry.poses import make_poses, transform
from posegauge.learn.contrast import standardised
from posegauge.learn.data import randomisation, samples
from posegauge.learn.data.examples import Example
from posegauge.learn.data.pool import TrainingSet
from posegauge.learn.keypoints import decode, layout_of
from posegauge.learn.model_folder import Description
from posegauge.learn.training.losses import CROPS
from posegauge.model.capture import held
from posegauge.raycast.silhouettes import PartRenderer, whole_image
from posegauge.simulate.catalogue import built_in_parts

(PART,) = built_in_parts(["bracket"])
LAYOUT, RENDERER = layout_of(PART), PartRenderer(PART.mesh)
CAMERA = pg.Camera(np.array([[1500, 0, 200], [0, 1500, 150], [0, 0, 1.0]]), 400, 300)
POSE = make_poses(Rotation.random(rng=1).as_matrix(), [30, -10, 1200])
SILHOUETTE = (RENDERER.render(CAMERA, POSE).depth_over(whole_image(CAMERA)) > 0).astype(np.float32)


def example(gray=SILHOUETTE, **others):
    return Example(pg.View(CAMERA, None, held({"gray": gray, **others})), np.array([0]), POSE[None])


def sampler(sets, kind="gray", favour=0):
    description = Description(pg.Recipe(kind), [PART.name], [""], [LAYOUT], 0.6)
    return samples.Sampler([TrainingSet(each, favour) for each in sets], [RENDERER], description, torch.device("cpu"))


@pytest.fixture
def undisturbed(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(samples, "disturbed", lambda light, cover, part_px: light)


def spot(point):
    gaps = whole_image(CAMERA).pixels() - CAMERA.project(transform(POSE, point))
    return np.exp(-np.square(gaps).sum(axis=2) / 8).astype(np.float32)


@pytest.mark.usefixtures("undisturbed")
def test_a_heatmap_peaks_where_the_crop_shows_its_keypoint():
    images, _, maps = samples.crops(sampler([[example(spot(LAYOUT.points[1]))]]).pool(0), 12, "gray")
    for image, own in zip(images[:, 0].numpy(), maps.numpy(), strict=True):
        moments = cv2.moments(np.maximum(image - image.max() / 4, 0))
        peaks = decode(own[1:2], LAYOUT.copies[1:2])
        seen = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        assert np.linalg.norm(2 * peaks.cells + 0.5 - seen, axis=1).min() < 0.25


@pytest.mark.usefixtures("undisturbed")
def test_polarization_turns_with_the_crop():
    """The light is polarized along the image's x, which is also the way in which it grows brighter."""
    ramp = np.tile(np.linspace(0.1, 1, 400, dtype=np.float32), (300, 1))
    pool = sampler([[example(ramp, aolp=0 * ramp, dolp=0 * ramp + 0.2)]], "polarization").pool(0)
    for light, first, second in samples.crops(pool, 8, "polarization")[0].numpy():
        down, across = (slope.mean() for slope in np.gradient(light[24:72, 24:72]))
        # Angles of polarization are counted anticlockwise.
        wanted = np.exp(2j * np.arctan2(-down, across))
        assert abs(np.angle((first[48, 48] + 1j * second[48, 48]) / wanted)) < 0.1


@pytest.mark.usefixtures("undisturbed")
def test_a_tiles_mask_covers_its_part():
    batch = samples.tiles(sampler([[example()]]).pool(0), 8, "gray", np.random.default_rng(0))
    for tile in batch:
        (mask,), is_bright = tile.masks, tile.image[0] > 0.3
        assert (mask & is_bright).sum() / (mask | is_bright).sum() > 0.75


def test_crops_are_made_on_the_pools_device_without_reading_anything_back():
    """Tensors of the meta device hold no values, and do not mix with those of the CPU."""
    pool = sampler([[example()]]).pool(0)
    moved = {field.name: getattr(pool, field.name).to("meta") for field in fields(pool) if "overview" not in field.name}
    images, _, maps = samples.crops(replace(pool, **moved), CROPS["cuda"], "gray")
    assert (images.is_meta, maps.is_meta, images.shape) == (True, True, (CROPS["cuda"], 1, 96, 96))


def test_a_large_set_is_held_a_share_at_a_time_and_a_small_one_is_drawn_as_often(monkeypatch):
    monkeypatch.setattr(samples, "_HELD_IMAGES", 3)
    both = sampler([[example()] * 5, [example()]])
    assert both.pool(0).chances.tolist() == pytest.approx([1 / 3] * 3 + [1])
    assert both.pool(0.9).chances.tolist() == pytest.approx([1 / 2] * 2 + [1])


def test_a_part_that_stands_out_is_favoured_over_one_that_is_lost_in_noise():
    noise = np.random.default_rng(0).random(SILHOUETTE.shape, np.float32)
    clear, lost = sampler([[example(), example(noise + 0.1 * SILHOUETTE)]], favour=1).pool(0).chances
    assert clear > 2 * lost


def test_local_contrast_is_that_of_the_release_whose_models_must_still_work():
    image = np.random.default_rng(0).random((70, 90), np.float32) * SILHOUETTE[100:170, 200:290] + 0.01
    light = np.sqrt(image)
    level = cv2.blur(light, (33, 33))
    wanted = (light - level) / (np.sqrt(cv2.blur((light - level) ** 2, (33, 33)).clip(0)) + 0.05 * level + 1e-4)
    found = standardised(torch.from_numpy(image)[None, None], "gray", locally=True)[0, 0]
    assert found.numpy() == pytest.approx(wanted, abs=0.01)


def test_a_part_behind_a_bins_wall_gets_no_label(monkeypatch):
    monkeypatch.setattr(randomisation, "_CARRIERS", {"bin": 1.0})
    counts = []
    for tilt in (0, 85):
        lean = Rotation.from_euler("x", tilt, degrees=True).as_matrix()
        monkeypatch.setattr(randomisation, "_OFF_AXIS", -1)
        monkeypatch.setattr(randomisation, "_leaning", lambda most, random, lean=lean: lean if most < 0 else np.eye(3))
        counts.append(len(next(randomisation.random_views([PART], "gray", 1750, 0.2, np.random.default_rng(0))).kinds))
    assert counts[0] > 25
    assert counts[1] < 8
