"""A study's scenes from the simulator, as `posegauge simulate` would render them with the seeds that follow `seed`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from posegauge import limits
from posegauge.disk_cache import keep, recall
from posegauge.formats.cameras.rigs import PAPER_RIG, read_rig
from posegauge.formats.meshes.parts import PartFolder
from posegauge.geometry.poses import invert
from posegauge.model.capture import View, held
from posegauge.model.choices import require_among
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog
from posegauge.model.recording import Recording
from posegauge.model.rig import Sensor
from posegauge.simulate.beliefs import Beliefs, CellErrors
from posegauge.simulate.catalogue import built_in_parts, tagged
from posegauge.simulate.choices import LIGHTINGS
from posegauge.simulate.materials import MATERIALS
from posegauge.simulate.realism import IDEAL, Realism
from posegauge.simulate.renderers import Renderer, make_renderer
from posegauge.simulate.session import Recorded, Session
from posegauge.study.cache import code_digest, digest
from posegauge.study.settings import KeyMistakeError, Parts, Simulation, at_key
from posegauge.study.sources.base import CameraSet, Frame, ViewFacts
from posegauge.study.sources.parts import with_materials

_STAGING = ("instances", "carrier", "distractors", "deviation_mm")


class SimulatedSource:
    is_simulated = True

    def __init__(self, simulation: Simulation, parts: Parts, cache_folder: Path, named: Sequence[str] = ()) -> None:
        """`named` are the cameras that the study mentions, which may be spares of the rig."""
        self._simulation, self._renders = simulation, cache_folder / "renders"
        self._realism = IDEAL if simulation.sensors == "ideal" else Realism(**simulation.flaws.model_dump())
        with at_key("simulation.errors"):
            stated = {str(name): size for name, size in simulation.errors.items()}
            self._errors = CellErrors(**self._realism.cell_errors(stated))
        with at_key("simulation.rig"):
            self._rig = read_rig(simulation.rig or PAPER_RIG).with_spares(named)
        with at_key("parts"):
            if parts.path:
                folder = PartFolder(Path(parts.path), {None: parts.units} if parts.units else {})
                own = [tagged(part, "steel") for part in folder.chosen(parts.objects)]
            self.parts = with_materials(own if parts.path else built_in_parts(parts.objects), parts.materials)
        with at_key("parts.materials"):
            for material in sorted(parts.materials.values()):
                require_among("material", material, MATERIALS)
        if simulation.instances < len(self.parts):
            remedy = "Raise it, or name fewer in parts.objects"
            raise KeyMistakeError("simulation.instances", f"it leaves out some of the {len(self.parts)} parts", remedy)
        self.models = {sensor.name: sensor.model for sensor in self._rig.sensors}
        self._session, self._sensors = lru_cache(4)(self._make_session), cache(self._make_sensors)

    def frames(self, camera_sets: Sequence[CameraSet], lightings: Sequence[str] | None) -> list[Frame]:
        with at_key("grid.lighting"):
            for lighting in lightings or ():
                require_among("lighting", lighting, LIGHTINGS)
        for cameras in camera_sets:
            self._sensors(cameras)
        with at_key("simulation"):
            self._session("room", 0)
        scenes, count = range(self._simulation.scenes), self._simulation.frames
        if len(scenes) * count > limits.STUDY_CAPTURES:
            cause = f"it has over {limits.STUDY_CAPTURES:,} frames"
            raise KeyMistakeError("simulation", cause, "Give fewer scenes or frames")
        return [
            Frame(lighting, scene, f"{scene}/{number}")
            for lighting in lightings or ["room"]
            for scene in scenes
            for number in range(count)
        ]

    def facts(self, cameras: CameraSet, frame: Frame) -> list[ViewFacts]:
        return [
            ViewFacts(
                [self._cell_digest, self._simulation.seed + frame.scene, frame.lighting, _number(frame), own_digest],
                sensor.camera.width * sensor.camera.height / 1e6,
                sensor.has_depth,
                () if sensor.has_depth else sensor.exposures_ms,
                sensor.kind == "polarization",
            )
            for sensor, own_digest in self._sensors(cameras)
        ]

    def view(self, cameras: CameraSet, frame: Frame, number: int) -> View:
        sensor, session = self._sensors(cameras)[number][0], self._session(frame.lighting, frame.scene)
        path = self._renders / f"{digest([code_digest('simulate'), self.facts(cameras, frame)[number].content])}.npz"
        if (recorded := recall(path, _read_render)) is None:
            recorded = session.record(_number(frame), sensor, developed=False)
            # A draft is rendered about as fast as it is compressed.
            if self._simulation.renderer != "draft":
                _write_render(path, recorded)
        beliefs = self._beliefs(session, frame)
        placed, is_mosaic = invert(beliefs.base_from_camera(sensor)), sensor.kind == "polarization"
        return View(beliefs.camera(sensor), placed, held(recorded.images), held(recorded.exposures), is_mosaic)

    def reference(self, cameras: CameraSet, frames: Sequence[Frame], estimates: Estimates) -> Recording:
        sensor, session = self._sensors(cameras)[0][0], self._session(frames[0].lighting, frames[0].scene)
        names, numbers = [frame.name for frame in frames], list(map(_number, frames))
        parts = [self.parts[kind].name for kind in session.kinds]
        poses = np.concatenate([session.camera_from_part(number, sensor) for number in numbers])
        instances = np.tile(range(len(parts)), len(names))
        labels = Labels(np.repeat(names, len(parts)), parts * len(names), poses, instances=instances)
        beliefs = self._beliefs(session, frames[0])
        robot = RobotLog(names, beliefs.base_from_gripper[numbers])
        return Recording(estimates, robot, HandEye(beliefs.base_from_camera(sensor)), labels, Counter(parts))

    def _beliefs(self, session: Session, frame: Frame) -> Beliefs:
        return Beliefs(session, self._errors, self._simulation.seed + frame.scene)

    @cached_property
    def _cell_digest(self) -> str:
        chosen = self._simulation.model_dump(include={*_STAGING, "renderer", "samples", "errors"})
        materials = [part.tags["material"] for part in self.parts]
        distances = [self._rig.distance_mm, self._rig.travel_scale_mm]
        return digest([chosen, self._realism.cameras, distances, self.parts, materials])

    @cached_property
    def _renderer(self) -> Renderer:
        return make_renderer(self._simulation.renderer, self._simulation.samples)

    def _make_session(self, lighting: str, scene: int) -> Session:
        chosen = self._simulation.model_dump(include={*_STAGING, "frames"})
        seed = self._simulation.seed + scene
        return Session(
            self._rig,
            self.parts,
            lighting=lighting,
            renderer=self._renderer,
            sensors=self._realism,
            seed=seed,
            **chosen,
        )

    def _make_sensors(self, cameras: CameraSet) -> list[tuple[Sensor, str]]:
        by_name = {sensor.name: sensor for sensor in self._rig.sensors}
        rig = replace(self._rig, sensors=tuple(by_name[name] for name in cameras.sensors))
        if cameras.baseline_mm is not None:
            if rig.baseline_mm == 0:
                raise KeyMistakeError(f"{cameras.key}.baseline_mm", "one viewpoint has no baseline", "Give two cameras")
            rig = rig.with_baseline(cameras.baseline_mm)
        rig = rig.scaled(self._simulation.scale * cameras.scale)
        if not rig.has_usable_sizes:
            key = f"{cameras.key}.scale" if cameras.scale != 1 else "simulation.scale"
            raise KeyMistakeError(key, "it makes an image too small or too large", "Stay nearer to 1")
        return [(sensor, digest([sensor, self._realism.depth if sensor.has_depth else None])) for sensor in rig.sensors]


def _number(frame: Frame) -> int:
    return int(frame.name.rpartition("/")[2])


def _write_render(path: Path, recorded: Recorded) -> None:
    exposures = {repr(time): image for time, image in recorded.exposures.items()}
    keep(path, lambda file: np.savez_compressed(file, allow_pickle=False, **recorded.images, **exposures))


def _read_render(file: BinaryIO) -> Recorded:
    with np.load(file) as arrays:
        exposures = {float(name): arrays[name] for name in arrays if not name.isalpha()}
        return Recorded(exposures, {name: arrays[name] for name in arrays if name.isalpha()})
