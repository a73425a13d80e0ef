import hashlib
import json
from concurrent.futures import Future

import pytest
from study.study_files import SIMULATED, write_study

from posegauge.study.run.jobs import perform
from posegauge.study.run.workers import LocalWorkers


@pytest.fixture
def without_processes(monkeypatch):
    """Jobs run in this process, since starting a worker takes longer than most tests' studies."""

    def submit(_, job):
        future = Future()
        future.set_result(perform(*job))
        return future

    monkeypatch.setattr(LocalWorkers, "submit", submit)


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    """A file with the true poses of the first frames of `SIMULATED`, by the hash of their depth images."""
    from posegauge.study.plan import StudyPlan
    from posegauge.study.run.estimations import develop
    from posegauge.study.settings import read_settings
    from posegauge.study.sources.base import NO_ESTIMATES

    folder, poses = tmp_path_factory.mktemp("labels"), {}
    plan = StudyPlan(read_settings(write_study(folder, SIMULATED), ["simulation.frames=6"])[0], folder)
    cameras = plan.camera_sets["photoneo"]
    for frame in plan.all_frames:
        (view,) = develop(plan, cameras, "linear", plan.source.view(cameras, frame, 0))
        true = plan.source.reference(cameras, [frame], NO_ESTIMATES).labels.camera_from_part
        poses[hashlib.sha256(view.images["depth"]().tobytes()).hexdigest()] = true.tolist()
    (folder / "labels.json").write_text(json.dumps(poses))
    return folder / "labels.json"
