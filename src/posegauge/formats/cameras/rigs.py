"""A rig from a TOML file."""

import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from posegauge import limits
from posegauge.errors import InputError
from posegauge.formats.files import read_toml
from posegauge.geometry.camera import Camera, camera_matrix
from posegauge.model.rig import Rig, Sensor, SensorKind, aimed_from

PAPER_RIG = Path(__file__).with_name("ipd_rig.toml")

_Positive = Annotated[float, Field(gt=0, lt=1e9)]
_Table = TypeVar("_Table", bound=BaseModel)


class _RigTable(BaseModel):
    distance_mm: float = Field(ge=100, le=20_000)
    exposures_ms: list[float]
    models: dict[str, dict[str, Any]]
    sensors: dict[str, dict[str, Any]] = Field(min_length=1)


class _SensorTable(BaseModel):
    model: str
    kind: SensorKind
    width: int = Field(ge=16)
    height: int = Field(ge=16)
    focal_px: float = Field(lt=1e6)
    distortion: list[Annotated[float, Field(gt=-10, lt=10)]] = Field([0] * 5, min_length=5, max_length=5)
    position_mm: list[Annotated[float, Field(gt=-20_000, lt=20_000)]] = Field(min_length=3, max_length=3)
    exposures_ms: tuple[Annotated[float, Field(ge=0.001, lt=1e6)], ...] = Field(
        min_length=1, max_length=limits.EXPOSURES
    )
    pixel_um: _Positive = Sensor.pixel_um
    f_number: _Positive = Sensor.f_number
    full_well: _Positive = Sensor.full_well
    read_noise: float = Field(Sensor.read_noise, ge=0, lt=1e9)
    quantum_efficiency: _Positive = Sensor.quantum_efficiency
    bits: Literal[8, 12, 14, 16] = 8
    blur_px: float = Field(Sensor.blur_px, ge=0, lt=1e9)
    baseline_mm: _Positive = Sensor.baseline_mm
    projector_lux: _Positive = Sensor.projector_lux
    ambient_share: _Positive = Sensor.ambient_share


def read_rig(path: str | PathLike[str] = PAPER_RIG) -> Rig:
    """The rig in the TOML file `path`, in millimetres; by default the paper's 13 cameras, whose models any may name."""
    path, paper = Path(path), read_toml(PAPER_RIG)
    rig = _validated(_RigTable, paper | {"sensors": {}} | read_toml(path), path, "top level")
    models, sensors = paper["models"] | rig.models, []
    for name, own in rig.sensors.items():
        if "model" in own and own["model"] not in list(models):
            remedy = f"Choose among {', '.join(models)}"
            raise InputError(path, f"there is no model `{own['model']}`", remedy, place=f"sensors.{name}")
        entry = {"model": name, "exposures_ms": rig.exposures_ms, **models.get(own.get("model"), {}), **own}
        sensors.append(_sensor(name, _validated(_SensorTable, entry, path, f"sensors.{name}"), rig.distance_mm, path))
    return Rig(tuple(sensors), rig.distance_mm)


def _validated(table: type[_Table], content: dict[str, Any], path: Path, place: str) -> _Table:
    if unknown := [key for key in content if key not in table.model_fields]:
        remedy = f"Choose among {', '.join(table.model_fields)}"
        raise InputError(path, f"the key `{unknown[0]}` is unknown", remedy, place=place)
    try:
        return table.model_validate(content)
    except ValidationError as errors:
        error = errors.errors()[0]
        fault = "is missing" if error["type"] == "missing" else error["msg"].partition(" ")[2]
        raise InputError(path, f"{error['loc'][0]} {fault}", "Correct it", place=place) from None


def _sensor(name: str, table: _SensorTable, distance_mm: float, path: Path) -> Sensor:
    width, height, focal = table.width, table.height, table.focal_px
    rules = {
        "the name may hold only letters, digits and hyphens": re.fullmatch(r"[A-Za-z0-9-]{1,40}", name),
        f"it may have at most {limits.SENSOR_PIXELS:,} pixels": width * height <= limits.SENSOR_PIXELS,
        "focal_px must be at least a quarter of the width": width <= 4 * focal,
        "position_mm must be short of the work volume": table.position_mm[2] < distance_mm,
        "exposures_ms must be different times": len(table.exposures_ms) == len(set(table.exposures_ms)),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(path, broken[0], "Correct it", place=f"sensors.{name}")
    matrix = camera_matrix(focal, focal, (width - 1) / 2, (height - 1) / 2)
    camera = Camera(matrix, width, height, np.array(table.distortion, float))
    tuned = table.model_dump(exclude={"width", "height", "focal_px", "distortion", "position_mm"})
    return Sensor(name, camera=camera, rig_from_camera=aimed_from(np.array(table.position_mm), distance_mm), **tuned)
