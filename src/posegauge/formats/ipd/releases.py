"""Where IPD's two releases are published, and how their files are laid out on the disk."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from posegauge.errors import InputError
from posegauge.formats.downloads import NotFoundError, download, install, unpack
from posegauge.formats.files import expecting, opening, read_json
from posegauge.formats.output import locked_folder
from posegauge.parameters import parameter

NATIVE_URL = "https://storage.googleapis.com/akasha-public/industrial_plenoptic_dataset"
BOP_URL = "https://huggingface.co/datasets/bop-benchmark/ipd/resolve/main"
NATIVE_SETS = [
    f"{kind}_{number}" for kind, count in (("basket", 10), ("darkbg", 9), ("texturedbg", 5)) for number in range(count)
]
LICENCE = (
    "Intrinsic's Industrial Plenoptic Dataset (Kalra et al., CVPR 2024) is for non-commercial use only. The native "
    "release is under CC BY-NC-ND 4.0; the BOP release states its terms on its page. posegauge's licence covers neither"
)

_WORK = ".posegauge-fetch"


def fetch_bop(folder: Path, url: str) -> None:
    """The base files, the models and the validation split."""
    with locked_folder(folder):
        for name in ("ipd_base.zip", "ipd_models.zip", "ipd_val.zip"):
            _fetch_archive(url, name, folder, lambda member: PurePosixPath(*member.parts[member.parts[0] == "ipd" :]))


def fetch_native(folder: Path, sets: Sequence[str], cameras: Sequence[str], url: str) -> list[str]:
    """The sets and the models of their parts. Returns the parts for which no mesh is published."""
    names = [name.removeprefix("dataset_") for name in sets]
    if unknown := [name for name in names if name not in NATIVE_SETS]:
        remedy = "Choose among basket_0 to 9, darkbg_0 to 8 and texturedbg_0 to 4"
        raise InputError(parameter("sets"), f"IPD has no set `{unknown[0]}`", remedy)
    with locked_folder(folder):
        return _fetch_sets(folder, names, cameras, url)


def _fetch_sets(folder: Path, names: Sequence[str], cameras: Sequence[str], url: str) -> list[str]:
    parts: set[str] = set()
    for name in (f"dataset_{name}" for name in names):
        for camera in cameras:
            _fetch_archive(url, f"{camera}-{name}.zip", folder, partial(_in_set, name))
        parts |= _parts_of(folder / name)
    for part in sorted(parts):
        for name in (f"{part}.stl", f"symmetries/{part}_symm.json"):
            if not (folder / "models" / name).exists():
                with suppress(NotFoundError), opening(folder):
                    download(f"{url}/cad_models/{name}", staged := folder / _WORK / PurePosixPath(name).name)
                    install({folder / "models" / name: staged})
    return [part for part in sorted(parts) if not (folder / "models" / f"{part}.stl").exists()]


def _fetch_archive(url: str, name: str, folder: Path, place: Callable[[PurePosixPath], PurePosixPath]) -> None:
    archive, done = folder / _WORK / name, folder / _WORK / f"{name}.done"
    if done.exists():
        return
    if not archive.exists():
        download(f"{url}/{name}", archive)
    unpack(archive, folder, place)
    done.touch()
    archive.unlink()


def _in_set(name: str, member: PurePosixPath) -> PurePosixPath:
    """Under the set's own folder, whatever the archive puts above it."""
    parts = member.parts
    start = parts.index(name) + 1 if name in parts[:-1] else parts.index("test") if "test" in parts else len(parts) - 1
    return PurePosixPath(name, *parts[start:])


def _parts_of(dataset: Path) -> set[str]:
    """dataset_info.json can disagree with the labels, so both are asked."""
    names = set()
    for path in [*dataset.glob("dataset_info.json"), *sorted(dataset.glob("test/*/*/scene_gt.json"))[:1]]:
        with expecting(path, "the names of the set's parts"):
            content = read_json(path)
            names |= (
                {entry["obj_name"] for entry in content["0"]}
                if isinstance(content, dict)
                else {entry["part_id"] for entry in content}
            )
    return {name for name in names if re.fullmatch(r"[\w-]+", str(name), re.ASCII)}
