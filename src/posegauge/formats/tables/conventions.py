"""Turn a table's numbers into poses, from what its header and the user say. Nothing is guessed."""

from dataclasses import dataclass, replace

import numpy as np

from posegauge.errors import InputError
from posegauge.formats.robots import robot_formats
from posegauge.formats.tables.headers import OrientationNames
from posegauge.formats.tables.reading import Table
from posegauge.geometry.orientations import QUATERNION_SLACK, ROLL_PITCH_YAW, ROTATION_VECTOR, AngleForm, QuaternionForm
from posegauge.geometry.poses import Floats, Poses, invert, length, make_poses
from posegauge.model.choices import require_among
from posegauge.model.pose_formats import (
    ANGLE_UNITS,
    MILLIMETRES_PER,
    POSE_FORMATS,
    QUATERNION_ORDERS,
    Provenance,
    format_parameter,
)
from posegauge.model.poses import checked_poses
from posegauge.parameters import parameter


@dataclass(frozen=True)
class Convention:
    """How to read one file.

    `unit`, `angles` ("deg" or "rad") and `quaternion` ("xyzw" or "wxyz", in the order of the columns) overrule
    the header. `default_unit` serves a file that states none.
    """

    format: str | None = None
    unit: str | None = None
    default_unit: str | None = None
    angles: str | None = None
    quaternion: str | None = None
    invert: bool = False

    def __post_init__(self) -> None:
        require_among("format", self.format, robot_formats())
        require_among("unit", self.unit, MILLIMETRES_PER)
        require_among("default_unit", self.default_unit, MILLIMETRES_PER)
        require_among("angles", self.angles, ANGLE_UNITS)
        require_among("quaternion", self.quaternion, QUATERNION_ORDERS)


def pose_columns(table: Table) -> tuple[list[int], list[int]]:
    """The columns of the position, and of the orientation or the whole matrix."""
    position, orientation = table.header.position(), table.header.orientation()
    if position and orientation:
        return position, orientation[1]
    matrix = table.header.matrix()
    assert matrix is not None
    return matrix[3:12:4], matrix


def poses_in(table: Table, convention: Convention, sheet: str) -> tuple[Poses, Provenance]:
    """`sheet` is the table's name in options: estimates, truth, robot or hand-eye."""
    convention = replace(convention, format=convention.format or table.format)
    position, others = pose_columns(table)
    numbers = table.numbers(position + others)
    units = _length_units(table, position, convention, sheet)
    millimetres = np.array([MILLIMETRES_PER[unit] for unit in units])
    is_default = not (convention.unit or any(table.header.units[column] for column in position))
    provenance = Provenance(str(table.path), units[0], is_default_unit=is_default, format=convention.format)
    if len(others) >= 12:
        poses = make_poses(None, np.zeros((len(table), 3)))
        poses[:, : len(others) // 4] = numbers[:, 3:].reshape(len(table), -1, 4)
        if len(others) == 16 and _is_by_columns(poses, convention.format):
            poses = poses.mT.copy()
        poses[:, :3, 3] *= millimetres
    else:
        provenance = _with_orientation(table, numbers[:, 3:], convention, sheet, provenance)
        assert provenance.orientation is not None and provenance.numbers is not None
        is_degrees = isinstance(provenance.orientation, AngleForm) and provenance.angle_unit == "deg"
        written = np.radians(provenance.numbers) if is_degrees else provenance.numbers
        poses = make_poses(provenance.orientation.to_rotations(written), numbers[:, :3] * millimetres)
    return finished(poses, provenance, convention, table.places)


def _is_by_columns(matrices: Floats, format_name: str | None) -> bool:
    """That shows in where the zeros are, unless there is no translation."""
    is_stated = format_name is not None and bool(POSE_FORMATS[format_name].columns)
    return not matrices[:, :3, 3].any() and (is_stated or bool(matrices[:, 3, :3].any()))


def finished(
    poses: Poses, provenance: Provenance, convention: Convention, places: list[str] | None
) -> tuple[Poses, Provenance]:
    poses = checked_poses(poses, provenance.source, places)
    return (invert(poses), replace(provenance, is_inverted=True)) if convention.invert else (poses, provenance)


def _no_unit(source: object, sheet: str, place: str = "") -> InputError:
    for_all, for_one = parameter("units", "mm"), parameter("units", {sheet: "m"})
    remedy = f"Pass {for_all}, m or in ({for_one} for this file alone), or name it as in `x_mm`"
    return InputError(str(source), "the unit of length is not stated", remedy, place=place)


def _length_units(table: Table, columns: list[int], convention: Convention, sheet: str) -> list[str]:
    stated = [table.header.units[column] for column in columns]
    if convention.unit is None:
        for column, unit in zip(columns, stated, strict=True):
            if unit is not None and unit not in MILLIMETRES_PER:
                place = f"column `{table.header.cells[column]}`"
                cause = f"`{unit}` is not a known unit of length"
                raise InputError(table.path, cause, "Use mm, cm, m or in", place=place)
    shared = next(iter(set(stated) - {None})) if len(set(stated) - {None}) == 1 else None
    from_format = POSE_FORMATS[convention.format].unit if convention.format else None
    units = [convention.unit or unit or shared or convention.default_unit or from_format for unit in stated]
    if None in units:
        raise _no_unit(table.path, sheet, "header" if table.has_own_header else "")
    return [unit for unit in units if unit]


def _with_orientation(
    table: Table, numbers: Floats, convention: Convention, sheet: str, provenance: Provenance
) -> Provenance:
    found = table.header.orientation()
    assert found is not None
    names, columns = found
    stated = {table.header.units[column] for column in columns} - {None}
    form = _form(table, names, convention, sheet, stated)
    if isinstance(form, QuaternionForm):
        if convention.quaternion:
            form, numbers = QuaternionForm(convention.quaternion), numbers[:, np.argsort(columns)]
        elif columns == [*range(columns[-1] + 1, columns[-1] + 4), columns[-1]]:
            form, numbers = QuaternionForm("wxyz"), np.roll(numbers, 1, axis=1)
        norms = length(np.clip(numbers, -1e100, 1e100))
        if (np.abs(norms - 1) > QUATERNION_SLACK).any():
            row = int(np.argmax(np.abs(norms - 1) > QUATERNION_SLACK))
            cause = f"the quaternion has length {norms[row]:.4g}, not 1"
            raise InputError(table.path, cause, "Check the row and the columns' names", place=table.places[row])
        return replace(provenance, orientation=form, numbers=numbers)

    if convention.angles is None and (len(stated) > 1 or not stated <= {"deg", "rad"}):
        raise InputError(table.path, "the angles are not all in deg or all in rad", "Use one of them", place="header")
    from_format = POSE_FORMATS[convention.format].angle_unit if convention.format else None
    is_beyond_radians = np.abs(numbers).max() > 4 * np.pi
    implied = from_format or names.angle_unit or ("deg" if is_beyond_radians else None)
    unit = convention.angles or next(iter(stated), implied)
    degrees, radians = (parameter("angles", {sheet: each}) for each in ANGLE_UNITS)
    if not unit:
        remedy = f"Pass {degrees} or {radians}, or name the unit as in `yaw [deg]`"
        raise InputError(table.path, "the angles could be degrees or radians", remedy, place="header")
    if np.abs(numbers).max() > 1e4 or (unit == "rad" and is_beyond_radians):
        row, index = divmod(int(np.abs(numbers).argmax()), 3)
        remedy = f"Check {parameter(format_parameter(sheet))}, or pass {degrees} if the angles are degrees"
        raise table.refuse(row, columns[index], f"{numbers[row, index]:g} is too large for an angle in {unit}", remedy)
    return replace(provenance, orientation=form, numbers=numbers, angle_unit=unit)


def _form(
    table: Table, names: OrientationNames, convention: Convention, sheet: str, units: set[str | None]
) -> AngleForm | QuaternionForm:
    listed = ", ".join(names.names)
    if convention.format is not None:
        named = POSE_FORMATS[convention.format]
        if named.orientation is None or len(named.columns) != len(names.names):
            cause = f"the columns {listed} do not fit {parameter(format_parameter(sheet), convention.format)}"
            raise InputError(table.path, cause, "Leave the option out, or name the right format", place="header")
        # Roll, pitch and yaw say which angle is which, but people also put them above a rotation vector.
        is_same_product = names.form != ROLL_PITCH_YAW or convention.format == "kuka"
        if names.form is None or not names.is_explicit or not is_same_product or names.names[0] == "w":
            return named.orientation
    if names.form is not None:
        return names.form
    if len(names.names) == 4:
        if convention.quaternion:
            return QuaternionForm(convention.quaternion)
        options = " or ".join(parameter("quaternion", {sheet: order}) for order in QUATERNION_ORDERS)
        raise InputError(table.path, "the quaternion's w could be its first number or its last", f"Pass {options}")
    if units == {"rad"} and names.names[0] == "rx":
        return ROTATION_VECTOR
    subject = "the three numbers after the position" if names.names[0] == "angle1" else listed
    cause = f"{subject} could be a rotation vector or Euler angles in any order"
    *vendors, last = (name for name, each in POSE_FORMATS.items() if isinstance(each.orientation, AngleForm))
    remedy = f"Pass {parameter(format_parameter(sheet))} with one of {', '.join(vendors)} or {last}"
    raise InputError(table.path, cause, remedy, place="header" if table.has_own_header else "")
