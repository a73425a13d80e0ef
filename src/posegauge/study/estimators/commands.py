"""A user's program as an estimator. It runs in its own environment, once for each capture, and speaks through files."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from posegauge.errors import InputError
from posegauge.formats.files import expecting, read_json
from posegauge.formats.images.reading import png_bytes
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.geometry.poses import invert
from posegauge.model.capture import View
from posegauge.study.estimators.base import Detected, FusedFrame, Method, Step
from posegauge.study.settings import KeyMistakeError
from posegauge.study.sources.base import Frame

_GUESSED_SECONDS = 5.0
_SHOWN_BYTES = 1000
# They would put this environment's packages before the program's own.
_OUR_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
_ANSWER = '{"poses": [{"part": NAME, "pose": 4 x 4 in mm, "score": NUMBER}]}'


class UserCommand(Method):
    kind = "command"
    takes = ("folder", "options", "inputs", "most_seconds")

    def check(self, camera_sets: Collection[str], frames: Sequence[Frame]) -> None:
        _ = self._program

    def content(self, cameras: str, frame: Frame) -> object:
        return [self.settings.command, self.settings.options, self._code_files, self._input_files]

    def expected_seconds(self, megapixels: float, views: int) -> float:
        return _GUESSED_SECONDS

    def step(self, shot: FusedFrame, refine: bool) -> Step[Detected]:
        def work(views: Sequence[View]) -> Detected:
            detected, step.stated_seconds = self._call(views)
            return detected

        step = Step(work, shot.pictures)
        return step

    def _call(self, views: Sequence[View]) -> tuple[Detected, float]:
        """With the seconds that the program says it took, or else those for which it ran."""
        with TemporaryDirectory(prefix="posegauge-") as name:
            capture, answer = Path(name, "capture.json"), Path(name, "poses.json")
            capture.write_text(json.dumps(self._written(views, Path(name))))
            began = time.perf_counter()
            self._run([str(capture), str(answer)], Path(name, "log.txt"))
            seconds = time.perf_counter() - began
            if not answer.is_file():
                remedy = f"Write {_ANSWER} to the file that its last argument names, even if nothing was found"
                raise InputError(self.key, "the command wrote no poses", remedy)
            with expecting(answer, _ANSWER):
                content = read_json(answer)
                rows = [(each["part"], each["pose"], each.get("score", 1.0)) for each in content["poses"]]
                if not 0 <= (seconds := float(content.get("seconds", seconds))) <= self.settings.most_seconds:
                    raise ValueError(f"{seconds} seconds")
        return self._detected(rows), seconds

    def _written(self, views: Sequence[View], folder: Path) -> dict[str, object]:
        """Write the images and meshes, and describe them."""
        meshes = {}
        for number, part in enumerate(self.source.parts):
            assert part.mesh is not None
            meshes[part.name] = str(path := folder / f"part{number}.stl")
            path.write_bytes(stl_bytes(part.mesh))
        described = [_written_view(view, views[0], folder / f"view{number}") for number, view in enumerate(views)]
        return {"views": described, "parts": meshes, "options": self.settings.options}

    def _run(self, files: list[str], log: Path) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in _OUR_VARIABLES}
        with log.open("w+b") as output:
            process = subprocess.Popen(
                [self._program, *self._words[1:], *files],
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            try:
                status = process.wait(self.settings.most_seconds)
                cause = f"the command ended with the status {status}"
            except subprocess.TimeoutExpired:
                status, cause = 1, f"the command took over {self.settings.most_seconds:g} s, its `most_seconds`"
            finally:
                _end(process)
            output.seek(max(log.stat().st_size - _SHOWN_BYTES, 0))
            printed = output.read().decode(errors="replace").strip()
        if status:
            raise InputError(self.key, cause, f"Its last output was: {printed}" if printed else "It printed nothing")

    @property
    def _words(self) -> list[str]:
        return self.settings.command or []

    @property
    def _folder(self) -> Path:
        return Path(str(self.settings.folder))

    @cached_property
    def _program(self) -> str:
        """Links are not followed, since a virtual environment's Python is one."""
        name = Path(self._words[0]).expanduser()
        is_path = name.name != self._words[0]
        if (program := shutil.which(self._folder / name if is_path else name)) is None:
            remedy = 'Give the program and each argument as an entry of their own, as in ["env/bin/python", "mine.py"]'
            raise KeyMistakeError(f"{self.key}.command", f"there is no program `{self._words[0]}`", remedy)
        return program

    @cached_property
    def _code_files(self) -> list[Path]:
        """The program, the files among its arguments, and the neighbours of a Python script."""
        # Unlike pathlib, it says no to a word that is too long for a file's name.
        named = [self._folder / word for word in self._words[1:] if os.path.isfile(self._folder / word)]  # noqa: PTH113
        beside = [each for path in named if path.suffix == ".py" for each in sorted(path.parent.glob("*.py"))]
        return [Path(self._program), *named, *beside]


def _written_view(view: View, first: View, stem: Path) -> dict[str, object]:
    images = {}
    for name, load in view.images.items():
        image, is_picture = load(), name in ("rgb", "gray")
        path = stem.with_name(f"{stem.name}_{name}.{'png' if is_picture else 'npy'}")
        if not is_picture:
            np.save(path, image.astype(np.float32))
        elif image.dtype.kind == "f":
            path.write_bytes(png_bytes(np.rint(np.nan_to_num(image).clip(0, 1) * 65535).astype(np.uint16)))
        else:
            path.write_bytes(png_bytes(image))
        images[name] = str(path)
    camera, own, firsts = view.camera, view.camera_from_world, first.camera_from_world
    from_first = np.eye(4) if view is first else None if own is None or firsts is None else own @ invert(firsts)
    return {
        "camera_matrix": camera.matrix.tolist(),
        "distortion": camera.distortion.tolist(),
        **({"distortion_model": "equidistant"} if camera.is_fisheye else {}),
        "camera_from_first_mm": None if from_first is None else from_first.tolist(),
        "images": images,
    }


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With the processes that it started, as `conda run` does."""
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    process.wait()
