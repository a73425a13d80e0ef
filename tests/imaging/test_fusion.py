import cv2
import numpy as np
import pytest

import posegauge as pg
from posegauge.formats.images.reading import png_bytes, read_image
from posegauge.imaging.fusion import METHODS

TIMES = [1, 30, 80, 200]


def ramp_stack(channels=3):
    """8-bit exposures of a textured scene whose brightest corner clips in all of them, and its radiance."""
    random = np.random.default_rng(0)
    radiance = np.geomspace(0.2, 400, 160)[None, :, None] * cv2.GaussianBlur(
        random.uniform(0.3, 1.7, (120, 160, 3)), (0, 0), 1
    )
    radiance = radiance if channels == 3 else radiance[..., 0]
    return [np.rint(np.minimum(radiance * time, 255)).astype(np.uint8) for time in TIMES], radiance / 255


@pytest.fixture(scope="module")
def memorial(data):
    rows = [line.split() for line in (data / "exposures/memorial/image_list.txt").read_text().splitlines()[1:]]
    images = [read_image(data / "exposures/memorial" / row[0])[20:-20, 20:-20].copy() for row in rows if row]
    return images, np.float32([1000 / float(row[2]) for row in rows if row])


def test_mertens_matches_opencv_on_memorial(memorial):
    images, _ = memorial
    levels = 255 * np.abs(pg.fuse(images).image - np.clip(cv2.createMergeMertens().process(images), 0, 1))
    assert (levels.mean() < 0.1, np.quantile(levels, 0.999) < 1) == (True, True)


@pytest.mark.parametrize("method", ["debevec", "robertson"])
def test_radiance_merges_match_opencv_on_memorial(memorial, method):
    images, times = memorial
    response = cv2.createCalibrateDebevec().process(images, times)
    theirs = getattr(cv2, f"createMerge{method.title()}")().process(images, times, response)
    ratios = np.abs(np.log(pg.fuse(images, method, times, response=response).image / theirs))
    assert (np.median(ratios) < 0.001, np.quantile(ratios, 0.99) < 0.1) == (True, True)
    if method == "robertson":
        theirs = cv2.createMergeRobertson().process(
            images, times, cv2.createCalibrateRobertson().process(images, times)
        )
    ratios = np.log(pg.fuse(images, method, times).image / theirs)
    assert np.median(np.abs(ratios)) < 0.01


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("method", METHODS)
def test_bit_depths_agree_and_stay_in_range(method, channels):
    images, _ = ramp_stack(channels)
    fused = pg.fuse(images, method, TIMES)
    assert fused.image.shape == images[0].shape
    assert np.isfinite(fused.image).all()
    assert 0 <= fused.picture.min() <= fused.picture.max() <= 1
    assert (fused.valid[:, :20].all(), fused.valid[:, -3:].mean() < 0.05) == (True, True)
    deeper = {
        "12": ([np.rint(image * (4095 / 255)).astype(np.uint16) for image in images], {}),
        "16": ([image * np.uint16(257) for image in images], {}),
        "float": ([image / 255 for image in images], {}),
        "with a black level": (
            [image * np.uint16(4) + 64 for image in images],
            {"black_level": 64, "white_level": 1084},
        ),
    }
    for name, (stack, levels) in deeper.items():
        assert np.abs(pg.fuse(stack, method, TIMES, **levels).picture - fused.picture).mean() < 1 / 255, name


@pytest.mark.parametrize("method", ["linear", "debevec", "robertson"])
def test_clipped_values_do_not_pull_the_radiance_down(method):
    images, radiance = ramp_stack()
    fused = pg.fuse(images, method, TIMES, response=np.arange(256) / 255)
    assert np.quantile(np.abs(fused.image / radiance - 1)[fused.valid], 0.99) < 0.07
    assert fused.image[~fused.valid].max(axis=1).min() > 0.98


@pytest.mark.parametrize("level", [0, 100, 255])
@pytest.mark.parametrize("method", METHODS)
def test_a_flat_stack_gives_a_finite_image(method, level):
    fused = pg.fuse([np.full((32, 32, 3), level, np.uint8)] * 2, method, [1, 2])
    assert np.isfinite(fused.image).all()
    assert np.isfinite(fused.picture).all()


def test_no_hdr_is_the_best_single_exposure():
    scene = np.random.default_rng(0).uniform(1, 3, (40, 40))
    images = [np.minimum(scene * time, 255).astype(np.uint8) for time in TIMES]
    assert pg.fuse(images, "none").image == pytest.approx(images[2] / 255)


def test_tone_mapping_keeps_order_and_ignores_scale():
    hdr = np.geomspace(1, 4095, 400).reshape(4, 100)
    assert np.all(np.diff(pg.tone_map(hdr).ravel()) >= 0)
    assert pg.tone_map(hdr / 4095) == pytest.approx(pg.tone_map(hdr), abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "linear"}, "times_ms"),
        ({"method": "linear", "times_ms": [1, 2]}, "2 for 4"),
        ({"method": "linear", "times_ms": TIMES[::-1]}, "order"),
        ({"black_level": 300}, "black_level"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(pg.InputError, match=cause):
        pg.fuse(ramp_stack()[0], **arguments)


def test_floats_of_unknown_range_are_refused():
    with pytest.raises(pg.InputError, match="white_level"):
        pg.fuse([image.astype(float) for image in ramp_stack()[0]])


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.tif", "out.hdr", "out.npy"])
def test_the_command_writes_each_kind_of_file_and_replaces_only_its_own(tmp_path, command, name):
    images, _ = ramp_stack()
    paths = [tmp_path / f"{time}.png" for time in TIMES]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(png_bytes(image))
    words, fused = ["fuse", *paths, "--method", "linear", "--times", "1,30,80,200"], pg.fuse(images, "linear", TIMES)
    assert [command(*words, out=tmp_path / name).status for _ in range(2)] == [0, 0]
    written = np.load(tmp_path / name) if name.endswith("npy") else read_image(tmp_path / name)
    expected = 255 * fused.picture if written.dtype == np.uint8 else fused.image
    assert np.abs(written - expected).mean() <= {"out.tif": 0, "out.npy": 0}.get(name, 0.04) * expected.mean()
    assert command(*words, out=paths[0]).status == 2
    assert np.array_equal(read_image(paths[0]), images[0])


def test_black_at_the_edge_of_the_floats_leaves_the_rest_of_the_picture_as_it_is():
    radiance = np.random.default_rng(0).uniform(1, 100, (40, 40)).astype(np.float32)
    radiance[2:] = 0
    assert pg.tone_map(np.maximum(radiance, np.float32(1e-42))) == pytest.approx(pg.tone_map(radiance), abs=1e-6)
