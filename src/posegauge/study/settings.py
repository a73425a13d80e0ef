"""The keys of a study file, and what each may hold. docs/study.md explains them."""

import difflib
import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from posegauge import limits
from posegauge.errors import InputError
from posegauge.estimate.cues.kinds import USES, Use
from posegauge.formats.files import Document, read_toml
from posegauge.imaging.choices import FusionMethod
from posegauge.model.result import Grasp
from posegauge.simulate.choices import CarrierName, CellError, RendererName, SampleCount, SensorsName

Item = TypeVar("Item")

MOST_FLAW_FACTOR = 16.0
_PLAINER = {"missing": "it is missing", "model_type": "it should be a table", "dict_type": "it should be a table"}


def _existing(path: str, info: ValidationInfo) -> str:
    """Relative to the study file."""
    whole = (Path(info.context or "") / Path(path).expanduser()).absolute()
    if not whole.exists():
        raise ValueError(f"{whole} does not exist")
    return str(whole)


def _function(name: str, info: ValidationInfo) -> str:
    module, _, function = name.rpartition(":")
    if not (module and function.isidentifier()):
        raise ValueError("it should be file.py:function or package.module:function")
    return f"{_existing(module, info)}:{function}" if module.endswith(".py") else name


def _distinct(values: list[Any]) -> list[Any]:
    if not values or len(set(values)) < len(values):
        raise ValueError("the list is empty, or repeats a value")
    return values


Some = Annotated[
    list[Item], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), AfterValidator(_distinct)
]
Existing = Annotated[str, AfterValidator(_existing)]
Positive = Annotated[float, Field(gt=0, lt=limits.COORDINATE_MM)]
Amount = Annotated[float, Field(ge=0, lt=1e12)]
Count = Annotated[int, Field(ge=1, le=limits.SIMULATED_FRAMES)]
Seed = Annotated[int, Field(ge=0, lt=2**48)]
Instances = Annotated[int, Field(ge=1, le=limits.SIMULATED_INSTANCES)]
Vector = Annotated[list[Annotated[float, Field(gt=-100, lt=100)]], Field(min_length=3, max_length=3)]
Unit = Literal["mm", "m", "in"]
_PoseFile = Literal["robot", "hand_eye", "truth"]
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _require_known_keys(cls, content: Any) -> Any:
        for key in content if isinstance(content, dict) else ():
            if key not in cls.model_fields:
                known = difflib.get_close_matches(key, cls.model_fields, 1) or cls.model_fields
                raise _UnknownKeyError(key, f"Use {' or '.join(known)}")
        return content


class _UnknownKeyError(ValueError):
    """Its arguments are the key and the remedy."""


class Required(Section):
    tolerance_mm: Positive = 3.0
    recall: Annotated[float, Field(gt=0, lt=1)] = 0.99
    spec: Existing | None = None
    cycle_seconds: Positive | None = None
    grasp: Annotated[Grasp, Field(strict=False)] = Grasp.CAD
    fixed_sample: bool = False


class Parts(Section):
    path: Existing | None = None
    objects: Some[Name] | None = None
    units: Unit | None = None
    materials: dict[str, str] = {}


class FlawFactors(Section):
    cameras: Annotated[float, Field(gt=0, le=MOST_FLAW_FACTOR)] = 1.0
    depth: Annotated[float, Field(gt=0, le=MOST_FLAW_FACTOR)] = 1.0


class Simulation(Section):
    scenes: Annotated[int, Field(ge=1, le=limits.STUDY_SCENES)] = 1
    frames: Count = 30
    instances: Instances = 10
    carrier: CarrierName = "basket"
    distractors: Annotated[int, Field(ge=0, le=limits.SIMULATED_INSTANCES)] = 0
    deviation_mm: Amount = 0.0
    sensors: SensorsName = "realistic"
    flaws: FlawFactors = Field(default_factory=FlawFactors)
    sensitivity_frames: Annotated[int, Field(ge=0, le=limits.SIMULATED_FRAMES)] | None = None
    errors: dict[CellError, float] = {}
    renderer: RendererName = "draft"
    samples: SampleCount = 16
    rig: Existing | None = None
    scale: Positive = 1.0
    seed: Seed = 0


class DatasetSettings(Section):
    path: Existing
    split: str | None = None
    frames: Count | None = None
    depth_scale: Positive | None = None
    calibration: Existing | None = None
    robot: Existing | None = None
    robot_format: str | None = None
    robot_frames: str | None = None
    hand_eye: Existing | None = None
    camera_on_robot: bool = False
    truth: Existing | None = None
    units: dict[_PoseFile, Unit] = {}
    expect: dict[str, Annotated[int, Field(ge=0, le=limits.ESTIMATES_PER_FRAME)]] = {}


class Axes(Section):
    cameras: Some[str] | None = None
    lighting: Some[str] | None = None
    fusion: Some[FusionMethod] = ["linear"]
    estimator: Some[str] | None = None
    refinement: Some[str] = ["own"]


class Cameras(Section):
    sensors: Some[str]
    count: Some[Count] | None = None
    baseline_mm: Some[Positive] | None = None
    scale: Some[Positive] | None = None
    use: Some[Use] = list(USES)
    capture_seconds: Amount | None = None


class Training(Section):
    minutes: Positive = 45.0
    steps: Annotated[int, Field(ge=1)] | None = None
    input: str = "gray"
    backbone: str = "resnet18"
    weights: Literal["hub", "none"] = "hub"
    distance_mm: Positive = 1750.0
    snapshots: Annotated[int, Field(ge=0, le=limits.SNAPSHOTS)] = 0
    seed: Seed = 0
    base: "Training | None" = None


class Algorithm(Section):
    model: Existing | None = None
    train: Training | None = None
    snapshots: Some[Count] | None = None
    least_confidence: Annotated[float, Field(gt=0, le=1)] | None = None
    function: Annotated[str, AfterValidator(_function)] | None = None
    command: Annotated[list[Annotated[Name, Field(pattern="^[^\\x00]*$")]], Field(min_length=1)] | None = None
    folder: Existing | None = None
    options: Document = {}
    inputs: list[Existing] = []
    most_seconds: Annotated[float, Field(ge=0.01, le=1e6)] = 600.0
    results: Annotated[dict[str, Existing], Field(min_length=1)] | None = None
    seconds: Amount | None = None

    @model_validator(mode="before")
    @classmethod
    def _run_beside_the_file(cls, content: Any) -> Any:
        return {"folder": "."} | content if isinstance(content, dict) and "command" in content else content


class ValidationSettings(Section):
    label_jitter_mm: Some[Positive] = [1.0, 2.0, 3.0]


class Convergence(Section):
    frames: Some[Annotated[int, Field(ge=2, le=1000)]] = [3, 5, 10, 30, 100]
    views: Some[Literal["paper", "even"]] = ["paper"]
    runs: Annotated[int, Field(ge=2, le=10_000)] = 50
    instances: Instances = 10
    noise_mm: Annotated[float, Field(gt=0, le=3)] = 0.5
    noise_deg: Annotated[float, Field(gt=0, le=3)] = 0.5
    camera_bias_mm: Vector = [0.0, 0.0, 0.0]
    part_bias_mm: Vector = [0.0, 0.0, 0.0]
    seed: Seed = 0


class Settings(Section):
    title: str = "Study"
    reference: Literal["labels", "robot", "images"] | None = None
    currency: str = ""
    requirement: Required = Field(default_factory=Required)
    parts: Parts = Field(default_factory=Parts)
    simulation: Simulation | None = None
    dataset: DatasetSettings | None = None
    convergence: Convergence | None = None
    grid: Axes = Field(default_factory=Axes)
    cameras: dict[str, Cameras] = {}
    estimators: dict[str, Algorithm] = {}
    prices: dict[str, Amount] = {}
    validation: ValidationSettings | None = None


_TABLES: dict[str, type[Section]] = {
    "train": Training,
    "grid": Axes,
    "dataset": DatasetSettings,
    "simulation": Simulation,
    "requirement": Required,
}
# The library's parameters that a study sets: those that a table has under the same name, and then the others.
_KEYS = {name: f"{table}.{name}" for table, section in _TABLES.items() for name in section.model_fields} | {
    **{f"units.{file}": f"dataset.units.{file}" for file in get_args(_PoseFile)},
    "units": "dataset.units.FILE",
    "expect.PART": "dataset.expect.PART",
    "dataset": "dataset.path",
    "parts": "parts.path",
    "objects": "parts.objects",
    "part_units": "parts.units",
    "sensor": "grid.cameras",
    "sensors": "grid.cameras",
    "use": "cameras.NAME.use",
    "out": "the cache",
}


class _Key(str):
    """Tells an error's source that is a key from one that is a file."""

    __slots__ = ()


def as_key(name: str, value: object) -> str:
    """How a study spells the library's parameters: `units`, {"robot": "m"} is dataset.units.robot = "m"."""
    if isinstance(value, Mapping):
        return _Key(", ".join(as_key(f"{name}.{inner}", each) for inner, each in value.items()))
    key = _KEYS.get(name.replace("-", "_"))
    text = (key or name) if value is None else f"{key or name} = {json.dumps(value, default=str)}"
    return _Key(text if key else f"{text} (not a key of a study, so correct the file)")


class KeyMistakeError(InputError):
    """A mistake whose source is a key of the study file."""


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Name the key that led to an error in some other file or value."""
    try:
        yield
    except KeyMistakeError:
        raise
    except InputError as error:
        is_named = isinstance(error.source, _Key) or error.source in key.split(".")
        raise KeyMistakeError(key, error.cause if is_named else f"{error.where}: {error.cause}", error.remedy) from None


def read_settings(path: Path, changes: Sequence[str] = ()) -> tuple[Settings, Document]:
    """The settings, and the file's content with the changes, each `key=value` in TOML."""
    content = read_toml(path)
    for change in changes:
        _change(content, change)
    content = json.loads(json.dumps(content, default=str))
    try:
        settings = Settings.model_validate(content, context=path.parent)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, _UnknownKeyError):
            raise KeyMistakeError(".".join([*key, cause.args[0]]), "the key is unknown", cause.args[1]) from None
        text = _PLAINER.get(error["type"])
        text = text or str(cause or f"{error['msg'].replace('Input', 'it')}, not {error['input']!r:.60}")
        raise KeyMistakeError(".".join(key), text, "Correct it") from None
    if len(sources := [name for name in ("simulation", "dataset", "convergence") if name in content]) != 1:
        cause = "they exclude each other" if sources else "it is missing"
        raise KeyMistakeError(
            " and ".join(sources) or "simulation", cause, "Give one of [simulation], [dataset] or [convergence]"
        )
    if simulation := settings.simulation:
        if simulation.sensors == "ideal" and "flaws" in simulation.model_fields_set:
            raise KeyMistakeError("simulation.flaws", "ideal sensors have none to multiply", "Leave it out")
        if simulation.sensitivity_frames == 1:
            raise KeyMistakeError("simulation.sensitivity_frames", "one frame shows no spread", "Give 2 or more, or 0")
    if settings.convergence and (unused := sorted(content.keys() - {"title", "convergence"})):
        raise KeyMistakeError(unused[0], "a convergence study has no use for it", "Leave it out")
    return settings, content


def _change(content: Document, change: str) -> None:
    key, _, text = change.partition("=")
    *tables, last = key.strip().split(".")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    for name in tables:
        content = content.setdefault(name, {})
        if not isinstance(content, dict):
            raise KeyMistakeError(key, f"`{name}` is not a table", "Correct the key")
    content[last] = value
