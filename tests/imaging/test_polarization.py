import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posegauge as pg
from posegauge.formats.images.reading import png_bytes, read_image
from posegauge.geometry.camera import Camera

LAYOUT = (90, 45, 135, 0)


def mosaic_of(channels, layout=LAYOUT):
    mosaic = np.empty_like(channels[0])
    for index, angle in enumerate(layout):
        mosaic[index // 2 :: 2, index % 2 :: 2] = channels[angle][index // 2 :: 2, index % 2 :: 2]
    return mosaic


def malus(s0, aolp, dolp, layout=LAYOUT, shape=(16, 20)):
    return mosaic_of(
        {
            angle: np.full(shape, s0 * ((1 - dolp) / 2 + dolp * np.cos(aolp - np.radians(angle)) ** 2))
            for angle in layout
        },
        layout,
    )


def angle_gap(first, second):
    return np.abs((first - second + np.pi / 2) % np.pi - np.pi / 2)


@given(st.floats(0, np.pi), st.floats(0.05, 1), st.permutations(LAYOUT), st.sampled_from([(16, 20), (15, 21)]))
def test_light_that_obeys_malus_decodes_exactly_up_to_the_border(aolp, dolp, layout, shape):
    light = pg.decode_polarization([malus(0.9, aolp, dolp, layout, shape)], layout=layout)
    assert (light.s0, light.dolp) == (pytest.approx(0.9, abs=1e-5), pytest.approx(dolp, abs=1e-5))
    assert angle_gap(light.aolp, aolp).max() < 2e-5
    assert 0 <= light.aolp.min() <= light.aolp.max() < np.pi


def test_a_ramp_of_unpolarized_light_stays_unpolarized():
    assert pg.decode_polarization([np.tile(np.linspace(0.1, 0.9, 40), (20, 1))]).dolp[2:-2, 2:-2].max() < 1e-5


def test_one_clipped_polarizer_does_not_bend_the_angle():
    exposures = [np.minimum(malus(0.3, 0.4, 0.8) * time, 1) for time in (1, 5)]
    light = pg.decode_polarization(exposures, [1, 5])
    assert (light.aolp, light.dolp, light.valid.all()) == (
        pytest.approx(0.4, abs=1e-4),
        pytest.approx(0.8, abs=1e-4),
        True,
    )
    assert not pg.decode_polarization(exposures[1:]).valid.any()
    assert not pg.decode_polarization([np.zeros((8, 8), np.uint8)]).valid.any()


def test_the_edge_cue_sees_no_edge_at_the_angles_wrap():
    def strength(left, right):
        halves = [malus(0.8, np.radians(angle), 0.5) for angle in (left, right)]
        return pg.decode_polarization([np.hstack(halves)]).edges().max()

    assert strength(179, 1) == pytest.approx(strength(89, 91), rel=0.02)
    assert strength(179, 1) < 0.05 * strength(0, 90)


def test_undistorting_moves_a_spot_to_its_pinhole_place():
    camera = Camera(np.array([[200.0, 0, 100], [0, 200, 80], [0, 0, 1]]), 200, 160, np.array([-0.2, 0, 0, 0, 0]))
    point, pixels = np.array([0.4, 0.25, 1]), np.stack(np.meshgrid(np.arange(200), np.arange(160)), axis=-1)
    spot = np.exp(-np.square(pixels - camera.project(point)).sum(axis=-1) / 18)
    light = pg.decode_polarization([spot * malus(0.9, 1.0, 0.6, shape=spot.shape)]).undistorted(camera)
    assert np.average(pixels, (0, 1), light.s0) == pytest.approx([180, 130], abs=0.1)
    assert light.aolp[130, 180] == pytest.approx(1, abs=0.01)


def test_the_knife_decodes_better_than_by_bilinear_demosaicing(data):
    """Bilinear interpolation of each channel is polanalyser's default."""
    true = {angle: read_image(data / f"polarization/knife/NIR_filtre_nir_{angle}_aligned.tif") for angle in LAYOUT}
    mosaic, taps = mosaic_of(true), np.float32([0.5, 1, 0.5])
    cells = mosaic_of({angle: np.full(mosaic.shape, angle) for angle in LAYOUT})
    bilinear = {angle: cv2.sepFilter2D(np.float32(mosaic * (cells == angle)), -1, taps, taps) for angle in LAYOUT}
    truth, theirs = (np.arctan2(1.0 * each[45] - each[135], 1.0 * each[0] - each[90]) / 2 for each in (true, bilinear))
    assert angle_gap(pg.decode_polarization([mosaic]).aolp, truth).mean() < 0.96 * angle_gap(theirs, truth).mean()


def test_the_command_writes_arrays_and_a_picture(tmp_path, command):
    (tmp_path / "raw.png").write_bytes(
        png_bytes(np.dstack([np.uint16(4000 * malus(0.9, 2.0, 0.5, (0, 135, 45, 90)))] * 3))
    )
    words = ["polar", tmp_path / "raw.png", "--picture", tmp_path / "p.png", "--layout"]
    assert [command(*words, "0,135,45,90", out=tmp_path / "p.npz").status for _ in range(2)] == [0, 0]
    arrays = np.load(tmp_path / "p.npz")
    assert (arrays["aolp"], arrays["dolp"]) == (pytest.approx(2, abs=0.002), pytest.approx(0.5, abs=0.002))
    assert read_image(tmp_path / "p.png").std() > 0
    command(*words, "0,45,90,90", out=tmp_path / "q.npz").assert_refused("--layout")
