"""The estimator with its default settings on real frames, which its weights were not fitted to."""

from dataclasses import replace

import numpy as np
import pytest

import posegauge as pg
from posegauge.estimate.cues.pictures import reduced_view
from posegauge.geometry.poses import length, transform


def first_frame(data, name):
    dataset = pg.BopDataset(data / "rgbd" / name)
    image = dataset.images("")[0]
    return dataset.view(image, ""), dataset.labels([image], "")


def right_and_false(found, labels, symmetry=None):
    gaps = [
        pg.mvd(each.part.mesh, each.pose, labels.poses[labels.part == int(each.part.name)], symmetry).min()
        / each.part.mesh.diameter
        for each in found
    ]
    return np.count_nonzero(np.less(gaps, 0.1)), np.count_nonzero(np.greater(gaps, 0.1))


@pytest.fixture(scope="module")
def printed(data):
    parts = pg.read_parts(data / "rgbd/printed_parts/models", ["1", "3", "4"], "mm")
    return pg.Estimator([replace(part, name=name) for name, part in parts.items()])


@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_look_alike_parts_are_found_in_smoothed_depth_at_any_resolution(data, printed, factor):
    view, labels = first_frame(data, "printed_parts")
    assert right_and_false(printed.estimate([reduced_view(view, factor)]), labels) == (6, 0)


def test_parts_are_not_found_in_a_heap_of_others(data, printed):
    survey = printed.survey([first_frame(data, "cups")[0]])
    assert survey.found == []
    assert 0 < survey.best_rejected.confidence < 0.5


def test_a_symmetry_that_is_not_declared_costs_no_part(data):
    view, labels = first_frame(data, "cups")
    cup = pg.read_parts(data / "rgbd/cups/models", ["1"], "mm")["1"]
    found = pg.Estimator([pg.Part("1", cup.mesh)]).estimate([view])
    right, false = right_and_false(found, labels, cup.symmetry)
    assert right >= 10
    assert false <= 1


def test_pins_a_few_pixels_wide_are_found(data):
    view, labels = first_frame(data, "steel_pins")
    pin = replace(pg.read_parts(data / "rgbd/steel_pins/models", ["1"], "mm")["1"], name="1")
    right, false = right_and_false(pg.Estimator([pin]).estimate([reduced_view(view, 0.5)]), labels, pin.symmetry)
    assert right >= 25
    assert false <= 1


def test_rough_castings_are_found_in_a_cloud(data):
    folder = data / "clouds/cast_levers"
    lever = pg.read_parts(folder, ["lever"], "mm")["lever"]
    found = pg.Estimator([lever]).estimate([pg.view_of_cloud(pg.read_cloud(folder / "nine_apart.ply"))])
    centres = np.array([transform(each.pose, lever.mesh.box_centre) for each in found])
    assert [each.size_share for each in found] == pytest.approx([0.9] * 9, abs=0.03)
    assert np.sort(length(centres[:, None] - centres), axis=1)[:, 1].min() > 25
