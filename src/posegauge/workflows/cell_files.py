"""The files of one cell, and how they are read into a Recording."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import get_args

from posegauge import progress
from posegauge.errors import InputError
from posegauge.evaluate.options import Options
from posegauge.formats.datasets import open_dataset
from posegauge.formats.files import sha256
from posegauge.formats.hand_eye import read_hand_eye
from posegauge.formats.pose_files import read_estimates, read_labels, read_robot_log
from posegauge.formats.ros.sources import is_bag, is_ros
from posegauge.formats.tables.conventions import Convention
from posegauge.model.choices import ReferenceName, require_among
from posegauge.model.part import Part
from posegauge.model.pose_formats import SHEETS, format_parameter
from posegauge.model.poses import Estimates, HandEye, Labels, RobotLog, loose_name
from posegauge.model.recording import Recording
from posegauge.parameters import parameter
from posegauge.workflows.inputs import AnyPath, PerName, by_name, hashes_of, part_folder
from posegauge.workflows.sheets import RosNames, Sheets

# A larger folder is a catalogue, of which the images are searched only for the parts that are named.
_MOST_UNNAMED_PARTS = 20


@dataclass(frozen=True, kw_only=True)
class ReadAs:
    """How the tables are written, where their headers do not say. A format is a vendor's name, such as "kuka".

    `units` ("mm", "cm", "m", "in"), `angles` ("deg", "rad") and `quaternion` ("xyzw", "wxyz") are one value for all
    files, or values by file: "estimates", "robot", "hand-eye" or "truth". `invert` names the files to invert.
    """

    estimates_format: str | None = None
    robot_format: str | None = None
    hand_eye_format: str | None = None
    truth_format: str | None = None
    units: PerName = None
    angles: PerName = None
    quaternion: PerName = None
    invert: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("units", "angles", "quaternion"):
            vars(self)[name] = list(by_name(getattr(self, name)).items())
            for sheet in by_name(getattr(self, name)):
                require_among(name, sheet, SHEETS)
        vars(self)["invert"] = [self.invert] if isinstance(self.invert, str) else list(self.invert)

    def convention(self, sheet: str) -> Convention:
        units, angles, quaternion = map(by_name, (self.units, self.angles, self.quaternion))
        return Convention(
            getattr(self, format_parameter(sheet)),
            units.get(sheet),
            units.get(None),
            angles.get(sheet, angles.get(None)),
            quaternion.get(sheet, quaternion.get(None)),
            sheet in self.invert,
        )

    def as_data(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class CellFiles:
    """The paths of a run: `estimates` (camera_from_part), a folder of meshes, `parts`, and what else there is.

    `robot` holds base_from_gripper, `hand_eye` base_from_camera or gripper_from_camera, and `truth` true poses.
    `dataset`, a BOP or IPD folder with its `split` and `sensor`, stands in for those four. `part_units` is the meshes'
    unit, for all or by part. A mesh is symmetric if it maps onto itself within `symmetry_tolerance_mm`.

    Of a ROS bag, `topic` names the estimates: topics or tf frames, joined by commas, each of which may end in "=PART".
    `robot_frames` is "BASE,GRIPPER" in its tf, or else `robot_topic` is a topic of the gripper's poses.

    With `reference="images"` the run's own images take the place of true poses. They are the data set's, or those in
    the folder `images`, with `intrinsics` (a file, or "fx,fy,cx,cy") and `depth_scale` in millimetres per unit.
    `images` may also be a bag, and is by default that of the estimates or the robot. `sensor` then names a topic.
    `fixture` holds measured poses on the carrier, and `touched` measured points. docs/reference.md has the layouts.
    """

    estimates: AnyPath
    _: KW_ONLY
    parts: AnyPath | None = None
    robot: AnyPath | None = None
    hand_eye: AnyPath | None = None
    truth: AnyPath | None = None
    dataset: AnyPath | None = None
    split: str | None = None
    sensor: str | None = None
    part_units: PerName = None
    symmetry_tolerance_mm: float = 1.0
    read_as: ReadAs = field(default_factory=ReadAs)
    topic: str | None = None
    robot_frames: str | None = None
    robot_topic: str | None = None
    reference: ReferenceName | None = None
    images: AnyPath | None = None
    intrinsics: AnyPath | None = None
    depth_scale: float | None = None
    fixture: AnyPath | None = None
    touched: AnyPath | None = None

    def __post_init__(self) -> None:
        require_among("reference", self.reference, get_args(ReferenceName))
        source, by_images = parameter("arguments"), parameter("reference", "images")
        if len(given := [name for name in ("truth", "reference", "fixture", "touched") if getattr(self, name)]) > 1:
            raise InputError(source, f"{' and '.join(map(parameter, given))} each give the truth", "Choose one")
        if not self.reference and (self.images or self.intrinsics or self.depth_scale):
            raise InputError(source, "images are given, but are not the reference", f"Pass {by_images}")
        is_whole = (self.images and self.intrinsics) or (self.dataset and not (self.images or self.intrinsics))
        if self.reference and not (is_whole or self.image_bag):
            remedy = f"Pass {parameter('images')} and {parameter('intrinsics')}, or {parameter('dataset')}, or a bag"
            raise InputError(by_images, "it needs the images and their camera", remedy)

    @property
    def image_bag(self) -> Path | None:
        """The bag whose images are the reference, if it is one."""
        if not self.reference or (self.dataset and not self.images):
            return None
        paths = [self.images] if self.images else [self.estimates, self.robot]
        return next((Path(path) for path in paths if path is not None and is_bag(Path(path))), None)

    @property
    def measured(self) -> list[Path]:
        """The file of the fixture or of the touched points, if there is one."""
        return [Path(path) for path in (self.fixture, self.touched) if path is not None]

    @property
    def ros_names(self) -> RosNames:
        return RosNames(self.topic, self.robot_frames, self.robot_topic)

    @property
    def sheets(self) -> dict[str, Path]:
        paths = (self.estimates, self.robot, self.hand_eye, self.truth)
        return {sheet: Path(path) for sheet, path in zip(SHEETS, paths, strict=True) if path is not None}

    def as_data(self) -> dict[str, object]:
        """How the files were read, for a result's record."""
        given: dict[str, object] = {
            "split": self.split,
            "sensor": self.sensor,
            "part_units": list(by_name(self.part_units).items()),
        }
        given |= {"reference": self.reference, "depth_scale": self.depth_scale}
        used = {name: value for name, value in (given | vars(self.ros_names)).items() if value}
        return {**used, "symmetry_tolerance": self.symmetry_tolerance_mm, **self.read_as.as_data()}


def read_cell(files: CellFiles, options: Options) -> tuple[Recording, Options]:
    """The run, and the options with what its files add: a data set's counts, and a bag's mount and frame."""
    source, hashes = parameter("arguments"), {}
    dataset_named = parameter("dataset", "DIR")
    if files.dataset is not None:
        if files.robot or options.camera_on_robot:
            remedy = f"Leave out {parameter('robot')} and {parameter('camera_on_robot')}"
            raise InputError(source, "a data set has its own robot log and a fixed camera", remedy)
        cell = _read_dataset(files, Path(files.dataset))
        hashes[f"{Path(files.dataset).resolve().name} (scene files)"] = sha256(cell.files)
        assert cell.models is not None
        folder = part_folder(Path(files.parts or cell.models), files.part_units, files.symmetry_tolerance_mm)
    elif files.parts is None:
        if files.topic is None and is_bag(Path(files.estimates)):
            # Its refusal lists what the bag holds, which is what a first try is after.
            read_estimates(files.estimates)
        remedy = f"Pass {parameter('parts', 'DIR')}, or {dataset_named}"
        raise InputError(source, "the parts' meshes are needed", remedy)
    elif files.split or (files.sensor and not files.image_bag):
        cause = f"{parameter('split')} and {parameter('sensor')} belong to a data set"
        raise InputError(source, cause, f"Pass {dataset_named} too")
    else:
        folder = part_folder(Path(files.parts), files.part_units, files.symmetry_tolerance_mm)
        cell, options = _read_tables(files, folder.names, options)
    counts = {**cell.counts, **options.expect}
    named = {*cell.estimates.parts, *(cell.labels.parts if cell.labels else ())}
    if files.measured or (files.reference and len(folder.names) <= _MOST_UNNAMED_PARTS):
        # The reference may hold a part that no estimate names.
        known = set(map(loose_name, named | set(counts)))
        named |= {_as_named(name, named) for name in folder.names if loose_name(name) not in known}
    parts = {name: Part(name, symmetry_source="unknown") for name in cell.counts}
    for name, part in folder.read(named | set(counts)).items():
        if name in named or part.mesh is not None:
            parts[name] = part
    hashes = hashes_of([*files.sheets.values(), *files.measured, *folder.files]) | hashes
    return replace(cell, counts=counts, parts=parts, hashes=hashes), replace(options, expect=counts)


def _as_named(mesh: str, named: Collection[str]) -> str:
    """`obj_000008` is `8` beside other numbers."""
    return loose_name(mesh) if all(name.isdecimal() for name in named) and loose_name(mesh).isdecimal() else mesh


def read_sheets(
    paths: Mapping[str, Path], read_as: ReadAs, meshes: Sequence[str] = (), names: RosNames | None = None
) -> Sheets:
    """`meshes` are the parts' names, of which a single one names the poses that have none."""
    names = names or RosNames()
    from_ros = {sheet: path for sheet, path in paths.items() if sheet in ("estimates", "robot") and is_ros(path)}
    names.require_use(from_ros)
    in_tf = ["hand-eye"] if names.robot_frames else []
    if lacking := [sheet for sheet in read_as.invert if sheet not in (*paths, *in_tf)]:
        raise InputError(parameter("invert"), f"there is no {lacking[0]} file to invert", "Leave it out")
    others = {sheet: path for sheet, path in paths.items() if sheet not in from_ros}
    sheets = _read_files(others, read_as, meshes[0] if len(meshes) == 1 else None)
    if not from_ros:
        return sheets
    from posegauge.workflows.ros_inputs import with_ros

    return with_ros(sheets, from_ros, read_as.convention, names, meshes)


def _read_tables(files: CellFiles, meshes: Sequence[str], options: Options) -> tuple[Recording, Options]:
    sheets = read_sheets(files.sheets, files.read_as, meshes, files.ros_names)
    if sheets.tree_source or files.image_bag:
        from posegauge.workflows.ros_inputs import apply_mounting, mount_camera

        options = apply_mounting(sheets, files.read_as.convention("hand-eye"), options)
        if options.is_in_base and files.image_bag:
            options = mount_camera(sheets, files.image_bag, files.sensor, files.robot_frames, options)
    assert sheets.estimates is not None
    frame = "" if options.is_in_base else sheets.frame or ""
    tables = sheets.estimates, sheets.robot, sheets.hand_eye, sheets.truth
    return Recording(*tables, notes=sheets.notes, camera_frame=frame), options


def _read_files(paths: Mapping[str, Path], read_as: ReadAs, only_part: str | None) -> Sheets:
    """One unit for all serves the files that state none; if there is none, it overrules a format's usual one."""
    readers: dict[str, Callable[[Path, Convention], Estimates | Labels | RobotLog | HandEye]] = {
        "estimates": partial(read_estimates, part=only_part),
        "truth": partial(read_labels, part=only_part),
        "robot": read_robot_log,
        "hand-eye": read_hand_eye,
    }
    conventions = {sheet: read_as.convention(sheet) for sheet in paths}
    sheets = Sheets()
    is_taken = False
    for sheet in sorted(paths, key=lambda sheet: conventions[sheet].format not in (None, "matrix")):
        convention, needs_unit = conventions[sheet], conventions[sheet].format in (None, "matrix")
        if is_taken and not needs_unit:
            convention = replace(convention, default_unit=None)
        progress.stage(f"Reading {sheet}")
        table = readers[sheet](paths[sheet], convention)
        setattr(sheets, sheet.replace("-", "_"), table)
        is_taken |= needs_unit and table.provenance.is_default_unit
    return sheets


def _read_dataset(files: CellFiles, root: Path) -> Recording:
    sheets = read_sheets(files.sheets, files.read_as, names=files.ros_names)
    assert sheets.estimates is not None
    dataset = open_dataset(root, files.split, results=Path(files.estimates))
    if is_blind := bool(files.reference or files.measured):
        dataset.ignore_labels()
    cell = dataset.recording(sheets.estimates, files.sensor)
    cell = replace(cell, labels=None, counts=dataset.part_counts()) if is_blind else cell
    labels = cell.labels if sheets.truth is None else sheets.truth
    return replace(cell, hand_eye=sheets.hand_eye or cell.hand_eye, labels=labels)
