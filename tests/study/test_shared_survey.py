"""Cells with the same images share one reference."""

from dataclasses import replace

import numpy as np
import pytest
from study.study_files import labelled_study

from posegauge.geometry.poses import make_poses, rotation_from_vector, turn_about
from posegauge.model.survey import CarrierGuess, CarrierSurvey, Placings, Surveyed
from posegauge.simulate.catalogue import built_in_parts
from posegauge.study.analysis import judging
from posegauge.study.analysis.shared_survey import SharedSurveyor


def believing(calls):
    """A surveyor that places every instance at its guess."""

    def surveyor(guess):
        calls.append(guess)
        entries = [Surveyed(guess.kinds[row], pose, row, 0.6, True) for row, pose in enumerate(guess.carrier_from_part)]
        camera, ones = guess.cameras_from_mount[0], np.ones((len(guess.frames), len(entries)))
        seen = Placings((camera @ guess.mount_from_carrier)[:, None] @ guess.carrier_from_part, *[0.01 * ones] * 4)
        return CarrierSurvey(entries, seen, seen, camera, ones, np.ones(len(ones), bool), (0.1, 0.01))

    return surveyor


def test_a_survey_serves_every_guess_whose_instances_it_has_placed():
    parts, calls, still = built_in_parts(["bracket", "clamp"]), [], np.eye(4)[None]
    poses = make_poses(None, [(0, 0, 0), (200, 0, 0)])
    first = CarrierGuess(np.array(["0"]), still, False, still, True, parts, np.array([0, 1]), poses)
    shared = SharedSurveyor(believing(calls))
    shared(first)
    flipped = poses[1] @ turn_about(rotation_from_vector([np.pi, 0, 0]), parts[1].shape.centre)
    survey = shared(replace(first, kinds=np.array([1]), carrier_from_part=flipped[None]))
    assert (len(calls), [entry.guess for entry in survey.instances]) == (1, [None, 0])
    assert survey.instances[1].carrier_from_part == pytest.approx(poses[1])
    shared(replace(first, carrier_from_part=make_poses(None, (0, 150, 0)) @ poses))
    assert len(calls) == 2


@pytest.mark.slow
@pytest.mark.usefixtures("without_processes")
def test_a_study_surveys_a_scene_once_for_all_its_estimators(tmp_path, labels, command, monkeypatch):
    calls = []
    monkeypatch.setattr(judging, "ImageSurveyor", lambda *_: believing(calls))
    options = f"{{ labels = '{labels}', log = '{tmp_path / 'log'}', bias_mm = 2.2 }}"
    study = labelled_study(tmp_path, labels)
    study.write_text(f'{study.read_text()}[estimators.other]\nfunction = "mine.py:logged"\noptions = {options}\n')
    cells = command("study", study, "--set", "reference=images", "--set", "simulation.frames=6").summary["cells"]
    assert len(calls) == 1
    assert [cell["overall"]["mvd_mm"]["mean"] for cell in cells] == pytest.approx([0, 2], abs=0.01)
