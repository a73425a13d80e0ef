"""A rig from a TOML file."""

import re
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import expecting, read_toml
from posegauge.geometry.camera import Camera
from posegauge.model.rig import SENSOR_KINDS, Rig, Sensor, aimed_from

PAPER_RIG = Path(__file__).with_name("ipd_rig.toml")

_TUNABLE = [field.name for field in fields(Sensor) if isinstance(field.default, int | float)]
_KEYS = ["model", "kind", "width", "height", "focal_px", "distortion", "position_mm", "exposures_ms", *_TUNABLE]
_LAYOUT = "distance_mm, and [sensors] with a position_mm and either a model or kind, width, height and focal_px"


def read_rig(path: str | PathLike[str] = PAPER_RIG) -> Rig:
    """The paper's 13 cameras by default. Any file may name their models."""
    path = Path(path)
    content, paper = read_toml(path), read_toml(PAPER_RIG)
    with expecting(path, _LAYOUT):
        _require_known(content, ["distance_mm", "exposures_ms", "models", "sensors"], path, "top level")
        distance, models = (
            float(content.get("distance_mm", paper["distance_mm"])),
            paper["models"] | content.get("models", {}),
        )
        if not (content["sensors"] and 100 <= distance <= 20_000):
            raise ValueError("it needs a sensor, and a distance from 100 to 20,000 mm")
        sensors = []
        for name, own in content["sensors"].items():
            if "model" in own and own["model"] not in models:
                raise InputError(
                    path,
                    f"there is no model `{own['model']}`",
                    f"Choose among {', '.join(models)}",
                    place=f"sensors.{name}",
                )
            entry = {
                "exposures_ms": content.get("exposures_ms", paper["exposures_ms"]),
                **models.get(own.get("model"), {}),
                **own,
            }
            sensors.append(_sensor(name, entry, distance, path))
    return Rig(tuple(sensors), distance)


def _require_known(entry: dict[str, Any], keys: list[str], path: Path, place: str) -> None:
    if unknown := [key for key in entry if key not in keys]:
        raise InputError(path, f"the key `{unknown[0]}` is unknown", f"Choose among {', '.join(keys)}", place=place)


def _sensor(name: str, entry: dict[str, Any], distance: float, path: Path) -> Sensor:
    _require_known(entry, _KEYS, path, f"sensors.{name}")
    width, height, focal = int(entry["width"]), int(entry["height"]), float(entry["focal_px"])
    position, exposures = (
        np.array(entry["position_mm"], dtype=float).reshape(3),
        tuple(map(float, entry["exposures_ms"])),
    )
    distortion = np.array(entry.get("distortion", np.zeros(5)), dtype=float).reshape(5)
    tuned = {key: (int if key == "bits" else float)(entry[key]) for key in _TUNABLE if key in entry}
    rules = {
        "the name may hold only letters, digits and hyphens": re.fullmatch(r"[A-Za-z0-9-]{1,40}", name),
        f"kind must be one of {', '.join(SENSOR_KINDS)}": entry["kind"] in SENSOR_KINDS,
        f"width and height must be at least 16, and at most {limits.SENSOR_PIXELS:,} pixels together": min(
            width, height
        )
        >= 16
        and width * height <= limits.SENSOR_PIXELS,
        "focal_px must be at least a quarter of the width": width / 4 <= focal < 1e6,
        "position_mm must be finite, and short of the work volume": np.abs(position).max() < 20_000
        and position[2] < distance,
        "distortion must be five small numbers": np.abs(distortion).max() < 10,
        "exposures_ms must be different times from 0.001 up": 0
        < len(exposures)
        == len(set(exposures))
        <= limits.EXPOSURES
        and all(0.001 <= time < 1e6 for time in exposures),
        "bits must be 8, 12, 14 or 16": tuned.get("bits", 8) in (8, 12, 14, 16),
        **{
            f"{key} must be above zero": 0 < value < 1e9 or (value == 0 and key in ("blur_px", "read_noise"))
            for key, value in tuned.items()
        },
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(path, broken[0], "Correct it", place=f"sensors.{name}")
    camera = Camera(
        np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]), width, height, distortion
    )
    pose = aimed_from(position, distance)
    return Sensor(name, entry.get("model", name), entry["kind"], camera, pose, exposures, **tuned)  # type: ignore[arg-type]
