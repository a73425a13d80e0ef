import numpy as np
import pytest

import posegauge as pg
from posegauge.cli import main
from posegauge.estimate.cues.pictures import cues_of
from posegauge.estimate.search.judged import FittedCandidates
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.geometry.poses import make_poses, rotation_from_vector
from posegauge.learn.inference.resting import FirstFit, first_fit, ground_under, last_fit
from posegauge.simulate.catalogue import built_in_parts

(BRACKET,) = built_in_parts(["bracket"])


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """Brackets on a board, as three plain cameras see them, with their poses and their first fit."""
    cad, root = tmp_path_factory.mktemp("cad"), tmp_path_factory.mktemp("board") / "set"
    (cad / "bracket.stl").write_bytes(stl_bytes(BRACKET.mesh))
    cell = "--cameras basler-lr --scale 0.6 --carrier dark-board --frames 1 --instances 8 --seed 1"
    assert main(f"simulate --parts {cad} {cell} --out {root}".split()) == 0
    dataset, prepared = pg.BopDataset(root), PreparedPart(BRACKET, None)
    scene = PreparedCapture(cues_of([dataset.view((0, 0), sensor) for sensor in dataset.sensors], ["edges"]))
    truth = dataset.labels([(0, 0)], dataset.sensors[0]).poses
    return scene, prepared, truth, first_fit(scene, prepared, truth)


def test_the_ground_rights_poses_that_are_tilted_and_too_far(board):
    scene, prepared, truth, first = board
    rough = first.rough @ make_poses(rotation_from_vector(np.radians([18, 18, 0])))
    rough[:, :3, 3] *= 1.03
    astray = FirstFit(rough, first_fit(scene, prepared, truth[:0]).screened)
    found = last_fit(scene, prepared, astray, ground_under(scene, {prepared: first}))
    errors = pg.mvd(BRACKET.mesh, found.poses, truth[:, None], BRACKET.symmetry).min(axis=1)
    assert (errors < 5).sum() >= 7


def test_a_part_without_poses_counts_as_fitted_so_that_the_others_are_chosen_together(board):
    scene, prepared, truth, first = board
    empty = first_fit(scene, prepared, truth[:0])
    assert ground_under(scene, {prepared: empty}) is None
    for ground in (None, ground_under(scene, {prepared: first})):
        found = last_fit(scene, prepared, empty, ground)
        assert isinstance(found, FittedCandidates)
        assert not len(found.poses)
