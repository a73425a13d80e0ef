"""Tables as people save them give the clean file's poses, or a message that names the cause."""

import json

import cv2
import numpy as np
import pytest
import xlsxwriter
import yaml
from helpers import random_poses
from scipy.spatial.transform import Rotation

import posegauge as pg
from posegauge import limits
from posegauge.formats.tables.writing import estimates_csv, robot_csv
from posegauge.model.pose_formats import POSE_FORMATS

POSES = random_poses(5, spread=900)
XYZ, ROTATIONS = POSES[:, :3, 3], Rotation.from_matrix(POSES[:, :3, :3])
HEADER = ["frame", "part", "x_mm", "y_mm", "z_mm", "qx", "qy", "qz", "qw"]
ROWS = [
    [str(frame), "Träger 部", *map(repr, row)]
    for frame, row in enumerate(np.hstack([XYZ, ROTATIONS.as_quat()]).tolist())
]


def text(header=HEADER, rows=ROWS, separator=",", cell=str):
    return "".join(separator.join(row) + "\n" for row in [header, *([cell(each) for each in row] for row in rows)])


def numbers(header, *blocks):
    return text(
        ["frame", "part", *header],
        [row[:2] + list(map(repr, cells)) for row, cells in zip(ROWS, np.hstack(blocks).tolist(), strict=True)],
    )


def grouped(cell):
    return f"{float(cell):,.9f}".translate({44: 46, 46: 44}) if "." in cell else cell


VARIANTS = {
    "clean": text(),
    "semicolons and decimal commas": text(separator=";", cell=lambda cell: cell.replace(".", ",")),
    "thousands separators": text(separator=";", cell=grouped),
    "quoted decimal commas": text(cell=lambda cell: f'"{cell.replace(".", ",")}"'),
    "tabs": text(separator="\t"),
    "spaces": text(
        ["frame", "part", "X [mm]", "Y [mm]", "Z [mm]", *HEADER[5:]],
        separator="   ",
        cell=lambda cell: f'"{cell}"' if " " in cell else cell,
    ),
    "byte-order mark and CRLF": "\ufeff" + text().replace("\n", "\r\n"),
    "UTF-16": text(separator="\t").encode("utf-16"),
    "title and blank rows": "Cell 4, run 2\n\n,,,\n" + text().replace("\n", "\n\n,,,,,,,,\n"),
    "comments": "# " + text() + "# the end\n",
    "joined files": text(rows=ROWS[:2]) + text(rows=ROWS[2:]),
    "case, padding and order": text(
        [f" {name.upper()} " for name in HEADER[::-1]], [row[::-1] for row in ROWS], cell=" {} ".format
    ),
    "padded frames": text(rows=[[f"00{row[0]}", *row[1:]] for row in ROWS]),
    "decomposed accents": text().replace("ä", "a\u0308"),
    "minus signs": text().replace(",-", ",\u2212"),
    "units in a second row": text(["frame", "part", "x", "y", "z", *HEADER[5:]], [["", "", "mm", "mm", "mm"], *ROWS]),
    "units twice": text(rows=[["", "", "[mm]", "[mm]", "[mm]"], *ROWS]),
    "metres": numbers(
        ["x (m)", "y (m)", "z (m)", "qw", "qx", "qy", "qz"], XYZ / 1000, ROTATIONS.as_quat(scalar_first=True)
    ),
    "inches": numbers(["x_in", "y_in", "z_in", "rotvec_x", "rotvec_y", "rotvec_z"], XYZ / 25.4, ROTATIONS.as_rotvec()),
    "A B C": numbers([*HEADER[2:5], "A [deg]", "B [deg]", "C [°]"], XYZ, ROTATIONS.as_euler("ZYX", degrees=True)),
    "W P R": numbers([*HEADER[2:5], "W", "P", "R"], XYZ, ROTATIONS.as_euler("xyz", degrees=True)),
    "yaw pitch roll": numbers([*HEADER[2:5], "yaw_rad", "pitch_rad", "roll_rad"], XYZ, ROTATIONS.as_euler("ZYX")),
    "rotation matrix": numbers(
        [*HEADER[2:5], *(f"r{i}{j}" for i in "123" for j in "123")], XYZ, POSES[:, :3, :3].reshape(5, 9)
    ),
    "16 entries": numbers([f"m{i}{j}" + " [mm]" * (j == "3") for i in "0123" for j in "0123"], POSES.reshape(5, 16)),
    "12 entries": numbers([f"T{i}" + "_mm" * (i % 4 == 0) for i in range(1, 13)], POSES[:, :3].reshape(5, 12)),
}


def saved(tmp_path, content, name="poses.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def assert_clean(estimates):
    assert (list(estimates.frames), set(estimates.parts)) == (list("01234"), {"Träger 部"})
    assert estimates.camera_from_part == pytest.approx(POSES, abs=1e-6)


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(tmp_path, name):
    assert_clean(pg.read_estimates(saved(tmp_path, VARIANTS[name])))


def test_a_workbook_with_a_title_and_a_cover_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "poses.xlsx", {"strings_to_numbers": True}) as workbook:
        workbook.add_worksheet("Cover").write(0, 0, "Acceptance run")
        sheet = workbook.add_worksheet("Poses")
        for number, row in enumerate([["Cell 4"], [], HEADER, *ROWS], 1):
            sheet.write_row(number, 1, row)
    assert_clean(pg.read_estimates(tmp_path / "poses.xlsx"))


def about(axis, degrees):
    return Rotation.from_rotvec(np.outer(degrees, np.eye(3)["xyz".index(axis)]), degrees=True).as_matrix()


ANGLES = np.random.default_rng(0).uniform(-170, 170, (5, 3))
A, B, C = ANGLES.T
VENDORS = {
    "ur": (XYZ / 1000, ROTATIONS.as_rotvec(), POSES[:, :3, :3]),
    "kuka": (XYZ, ANGLES, about("z", A) @ about("y", B) @ about("x", C)),
    "fanuc": (XYZ, ANGLES, about("z", C) @ about("y", B) @ about("x", A)),
    "yaskawa": (XYZ, ANGLES, about("z", C) @ about("y", B) @ about("x", A)),
    "abb": (XYZ, np.roll(ROTATIONS.as_quat(), 1, axis=1), POSES[:, :3, :3]),
    "staubli": (XYZ, ANGLES, about("x", A) @ about("y", B) @ about("z", C)),
    "doosan": (XYZ, ANGLES, about("z", A) @ about("y", B) @ about("z", C)),
    "ros": (XYZ / 1000, ROTATIONS.as_quat(), POSES[:, :3, :3]),
    "tum": (np.column_stack([np.arange(5) / 30, XYZ / 1000]), ROTATIONS.as_quat(), POSES[:, :3, :3]),
    "matrix": (POSES[:, 0], POSES[:, 1:3].reshape(5, 8), POSES[:, :3, :3]),
}


@pytest.mark.parametrize("separator", [",", " ", "\t", ", "])
@pytest.mark.parametrize("name", VENDORS)
def test_a_vendors_log_without_a_header(tmp_path, name, separator):
    *blocks, rotations = VENDORS[name]
    np.savetxt(tmp_path / "log.txt", np.hstack(blocks), delimiter=separator)
    log = pg.read_robot_log(tmp_path / "log.txt", pg.Convention(name, default_unit="mm" if name == "matrix" else None))
    assert log.base_from_gripper[:, :3, :3] == pytest.approx(rotations)
    assert log.base_from_gripper[:, :3, 3] == pytest.approx(XYZ)
    assert log.times == pytest.approx(np.arange(5) / 30) if name == "tum" else list(log.frames) == list("01234")


@pytest.mark.parametrize("name", POSE_FORMATS)
def test_what_we_write_in_a_vendors_form_reads_back(tmp_path, name):
    path = saved(tmp_path, robot_csv(pg.RobotLog(range(5), POSES), name))
    assert pg.read_robot_log(path, pg.Convention(name)).base_from_gripper == pytest.approx(POSES, abs=1e-5)


def changed(row, column, cell):
    rows = [list(each) for each in ROWS]
    rows[row][column] = cell
    return text(rows=rows)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        (text(rows=[]), "no rows"),
        (changed(2, 3, "abc"), r"line 4, column `y_mm`: `abc` is not a finite number"),
        (changed(2, 3, "NaN"), "line 4.*not a finite"),
        (changed(0, 8, ""), "line 2, column `qw`: the cell is empty"),
        (changed(1, 1, ""), "line 3, column `part`"),
        (changed(1, 5, "7"), "line 3: the quaternion has length"),
        (changed(1, 2, "1e30"), "line 3.*from the origin"),
        (changed(1, 2, "1,5"), "line 3: it has 10 cells"),
        (text().replace("_mm", ""), "unit of length is not stated.*units="),
        (text().replace("_mm", " [ft]"), "`ft` is not a known unit"),
        (text().replace("qw", "w2"), "no column for qw"),
        (text().replace("frame", "x (m)"), "name the same thing"),
        (text().replace("frame", "shot"), "no `frame` column"),
        (text().encode("utf-8").replace("ä".encode(), b"\xe4"), "line 2: it is not UTF-8"),
        (text(ROWS[0], ROWS[1:]), "no header.*estimates_format"),
        (numbers([*HEADER[2:5], "rx", "ry", "rz"], XYZ, ANGLES), "rotation vector or Euler angles.*estimates_format"),
        (numbers([*HEADER[2:5], "roll", "pitch", "yaw"], XYZ, ANGLES / 100), "degrees or radians.*angles="),
        (VARIANTS["12 entries"].replace("T1,T2", "T2,T1"), "line 2: the matrix is not a rotation"),
        (text(rows=[["0", "a", "1,234", "0", "0", "0", "0", "0", "1"]], separator="\t"), "decimal mark or a thousands"),
        (b"PK\x03\x04 not a workbook", "workbook"),
    ],
    ids=lambda value: None if len(value) < 50 else "table",
)
def test_bad_tables_name_the_file_the_place_and_the_cause(tmp_path, content, words):
    with pytest.raises(pg.InputError, match=f"poses.csv.*{words}"):
        pg.read_estimates(saved(tmp_path, content))


@pytest.mark.parametrize("row", ["1 2 3 4 5 x", "#DIV/0! 2 3 4 5 6", "1 (2) 3 4 5 6"])
def test_a_damaged_first_row_is_not_skipped_as_a_title(tmp_path, row):
    with pytest.raises(pg.InputError, match="line 1"):
        pg.read_robot_log(saved(tmp_path, f"{row}\n1 2 3 4 5 6\n"), pg.Convention("kuka"))


def test_a_frame_listed_twice_in_a_robot_log(tmp_path):
    with pytest.raises(pg.InputError, match="line 6: frame 1 is listed twice, first in line 3"):
        pg.read_robot_log(saved(tmp_path, changed(4, 0, "001")))


def test_input_past_a_limit_is_refused(tmp_path):
    with pytest.raises(pg.InputError, match="past the limit"):
        pg.read_estimates(saved(tmp_path, text() + "1\n" * (limits.TABLE_ROWS + 1000)))
    for name, read in (("huge.csv", pg.read_estimates), ("huge.stl", pg.read_mesh)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**30)
        with pytest.raises(pg.InputError, match="larger than the limit"):
            read(tmp_path / name)


def test_written_text_cannot_become_a_formula_and_reads_back(tmp_path):
    names = ["=1+1", "+cmd", "-x", "@SUM(A1)", "'=quoted"]
    content = estimates_csv(pg.Estimates(names, names, POSES, columns={"=note": names}))
    cells = [line.split(",") for line in content.decode().splitlines()]
    assert all(row[column].startswith("'") for row in cells[1:] for column in (0, 1, -1))
    assert cells[0][-1] == "'=note"
    assert list(pg.read_estimates(saved(tmp_path, content)).parts) == names


def opencv_yaml(**matrices):
    storage = cv2.FileStorage("memory.yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, matrix in matrices.items():
        storage.write(name, np.ascontiguousarray(matrix))
    return storage.releaseAndGetString()


HAND_EYES = {
    "rows.txt": "\n".join(" ".join(map(repr, row)) for row in POSES[0].tolist()),
    "three rows.csv": "\n".join(",".join(map(repr, row)) for row in POSES[0, :3].tolist()),
    "printed.txt": np.array2string(POSES[0], precision=10, max_line_width=200),
    "line.txt": " ".join(map(repr, POSES[0].ravel().tolist())),
    "bare.json": json.dumps(POSES[0].tolist()),
    "named.json": json.dumps({"date": "May", "base_from_camera": POSES[0].ravel().tolist()}),
    "named.yaml": yaml.safe_dump({"hand_eye": {"matrix": POSES[0].tolist()}}),
    "opencv.yml": opencv_yaml(transformationMatrix=POSES[0]),
    "pieces.yml": opencv_yaml(R=POSES[0, :3, :3], t=POSES[0, :3, 3:]),
}


@pytest.mark.parametrize("name", HAND_EYES)
def test_a_hand_eye_matrix_needs_only_its_unit(tmp_path, name):
    path = saved(tmp_path, HAND_EYES[name], name)
    assert pg.read_hand_eye(path, pg.Convention(default_unit="mm")).mount_from_camera == pytest.approx(POSES[0])
    with pytest.raises(pg.InputError, match="units='mm'"):
        pg.read_hand_eye(path)


def test_a_hand_eye_document_may_state_its_unit_but_not_hold_two_matrices(tmp_path):
    path = saved(tmp_path, json.dumps({"units": "m", "T": POSES[0].tolist()}), "x.json")
    assert pg.read_hand_eye(path).mount_from_camera[:3, 3] == pytest.approx(1000 * XYZ[0])
    with pytest.raises(pg.InputError, match="several matrices"):
        pg.read_hand_eye(saved(tmp_path, opencv_yaml(a=POSES[0], b=POSES[1]), "x.yml"))


def test_a_lost_angle_column_does_not_shift_the_frame_number_into_x(tmp_path):
    path = tmp_path / "robot.csv"
    path.write_text("frame,x_mm,y_mm,z_mm,a_deg,b_deg\n0,1000,-175,118,-157,31\n1,800,207,370,176,4\n")
    with pytest.raises(pg.InputError, match="missing column"):
        pg.read_robot_log(path, pg.Convention("kuka"))
