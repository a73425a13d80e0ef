"""What could crash or hang a run ends in a result, or in one message."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import cv2
import numpy as np
import pytest
import xlsxwriter
from helpers import evaluate, write_cell

import posegauge as pg
from posegauge import limits
from posegauge.formats.documents.reading import parse_document
from posegauge.formats.files import read_json, read_toml
from posegauge.formats.images.reading import as_grey, read_image
from posegauge.formats.results import folder as results

HEADER = ["frame", "part", "x_mm", "y_mm", "z_mm", "qx", "qy", "qz", "qw"]
POSE = [1, "nut", 10, 20, 900, 0, 0, 0, 1]


def test_a_png_of_400_megapixels_is_refused(tmp_path, command):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    side = 20_000
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(bytes(side * (side // 8 + 1))))
    (tmp_path / "wide.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b""))
    command("fuse", tmp_path / "wide.png", out=tmp_path / "out.png").assert_refused("wide.png", "100 megapixels")


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [
        *((suffix, np.uint8) for suffix in ("png", "jpg", "tif", "bmp", "ppm", "webp", "gif", "jp2", "avif", "ras")),
        *(("png", np.uint16), ("tif", np.float64), ("hdr", np.float32)),
    ],
)
def test_the_size_of_every_compressed_format_is_checked_before_decoding(tmp_path, monkeypatch, suffix, kind):
    (path := tmp_path / "image").write_bytes(cv2.imencode(f".{suffix}", np.ones((64, 80, 3), kind))[1])
    assert read_image(path).shape == (64, 80, 3)
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 64 * 80 - 1)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(pg.InputError, match="80 x 64 pixels"):
        read_image(path)


def test_exposures_are_limited_in_all(tmp_path, command, monkeypatch):
    monkeypatch.setattr(limits, "EXPOSURE_PIXELS", 2 * 64 * 64)
    cv2.imwrite(path := tmp_path / "image.png", np.eye(64, dtype=np.uint8))
    command("fuse", path, path, path, out=tmp_path / "out.png").assert_refused("fewer exposures")


@pytest.mark.parametrize("length", [20, 60, -14])
def test_a_png_that_is_cut_short_gets_one_line(tmp_path, command, length):
    (tmp_path / "cut.png").write_bytes(cv2.imencode(".png", np.eye(64, dtype=np.uint8))[1][:length])
    done = command("fuse", tmp_path / "cut.png", out=tmp_path / "out.png")
    done.assert_refused("damaged")
    assert done.err.count("\n") == 1


@pytest.mark.parametrize("shape", [(12, 16), (12, 16, 3)])
@pytest.mark.parametrize(("kind", "usual"), [(np.float64, np.float32), (np.int16, np.uint16), (np.int32, np.uint16)])
def test_a_tiff_of_any_number_type_gives_the_usual_types_result(tmp_path, command, shape, kind, usual):
    image = np.random.default_rng(0).uniform(0.1, 0.9, shape) * (1 if usual is np.float32 else 4000)
    fused = []
    for name, values in (("odd", image.astype(kind)), ("usual", image.astype(usual))):
        cv2.imwrite(path := tmp_path / f"{name}.tif", values, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
        assert as_grey(read_image(path)).max() == 255
        fused.append(np.load(command("fuse", path, path, out=tmp_path / f"{name}.npy").folder))
    assert np.array_equal(*fused)


def workbook(path, far_cell, dimension):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write_row(1, 0, POSE)
        sheet.write("XFD1048576", far_cell, book.add_format({"bold": True}))
    with zipfile.ZipFile(data) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'<dimension ref="A1:XFD1048576"/>', dimension))
    return path


@pytest.mark.parametrize("dimension", [b"", b'<dimension ref="A1"/>', b'<dimension ref="A1:XFD1048576"/>'])
def test_a_far_cell_is_refused_unless_it_is_empty(tmp_path, dimension):
    with pytest.raises(pg.InputError, match="row 1,048,576 and column 16,384"):
        pg.read_estimates(workbook(tmp_path / "stray.xlsx", 1, dimension))
    estimates = pg.read_estimates(workbook(tmp_path / "formatted.xlsx", "", dimension))
    assert estimates.camera_from_part[:, :3, 3].tolist() == [[10, 20, 900]]


def test_yaml_aliases_are_followed_only_so_far(tmp_path):
    (path := tmp_path / "hand_eye.yaml").write_text("a: &a [1, 2]\nb: *a")
    assert parse_document(path.read_bytes(), path, 100) == {"a": ["1", "2"], "b": ["1", "2"]}
    nested = [f"n{level}: &n{level} [{', '.join([f'*n{level - 1}'] * 9)}]" for level in range(1, 30)]
    path.write_text("\n".join(["n0: &n0 [x]", *nested, "units: *n29", f"matrix: {np.eye(4).tolist()}"]))
    with pytest.raises(pg.InputError, match="aliases unfold"):
        pg.read_hand_eye(path)
    path.write_text("a: &a [*a]")
    with pytest.raises(pg.InputError, match="nested too deeply"):
        pg.read_hand_eye(path)


def timed_table(path, times):
    rows = [["time", *HEADER[1:]], *([f'"{time}"', *POSE[1:]] for time in times)]
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return path


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-29 00:59:59.750", "2026-03-29T01:00:00"),
        ("2026-03-29T00:59:59.750Z", "2026-03-29 01:00:00 UTC"),
        ("2026-03-29T01:59:59.750+01:00", "2026-03-29T03:00:00+02:00"),
        ("2026-03-28T19:59:59,75-0500", "2026-03-29 06:30:00.000000000 +05:30"),
        ("2026-03-29 01:59:59.75+01", "2026-03-29t01:00:00z"),
    ],
)
def test_iso_times_with_any_offset_are_the_same_instants(tmp_path, times):
    assert pg.read_estimates(timed_table(tmp_path / "poses.csv", times)).times.tolist() == [1774745999.75, 1774746000]


def test_times_with_and_without_an_offset_do_not_mix(tmp_path):
    with pytest.raises(pg.InputError, match=r"line 3.*some have none"):
        pg.read_estimates(timed_table(tmp_path / "poses.csv", ("2026-03-29T01:00:00+01:00", "2026-03-29T01:00:01")))


@pytest.mark.parametrize("digits", [20, 400, 5000])
def test_huge_integers_in_files_are_refused(tmp_path, digits):
    (tmp_path / "a.json").write_text(f'{{"a": [-{"9" * digits}]}}')
    (tmp_path / "a.toml").write_text(f"a = [0x{'f' * digits}]\nb = {'9' * digits}")
    for read, name in ((read_json, "a.json"), (read_toml, "a.toml")):
        with pytest.raises(pg.InputError, match="numbers are too large"):
            read(tmp_path / name)


def test_a_frame_number_of_thousands_of_digits_is_refused(tmp_path):
    (tmp_path / "poses.csv").write_text(f"{','.join(HEADER)}\n{'9' * 5000},nut,10,20,900,0,0,0,1")
    with pytest.raises(pg.InputError, match="line 2, column `frame`"):
        pg.read_estimates(tmp_path / "poses.csv")


@pytest.mark.parametrize(
    "words",
    [
        ["evaluate", "poses.csv", "--frame-offset", 10**30],
        ["evaluate", "poses.csv", "--expect", f"nut={10**400}"],
        ["evaluate", "poses.csv", "--clock-offset", "1e308"],
        ["plan", "--size", 1, 1, 10**200],
        ["plan", "--seed", -1],
        ["refine", "poses.csv", "--dataset", "set", "--search-mm", "1e-300"],
        ["calibrate", "photos", "--board", f"chessboard:{'9' * 5000}x6:25"],
        ["simulate", "--scale", "1e300"],
        ["train", "--seed", 2**64],
        ["view", "--dataset", "set", "--scene", 1, 10**19],
    ],
    ids=lambda words: " ".join(map(str, words))[:40],
)
def test_huge_numbers_in_options_are_refused(command, words):
    command(*words).assert_refused([word for word in words if str(word).startswith("--")][-1])


@pytest.mark.parametrize(("more", "status"), [([], 0), (["--require-pass"], 1), (["--help"], 0), (["--wrong"], 2)])
def test_a_closed_pipe_changes_neither_the_files_nor_the_exit_status(tmp_path, more, status):
    words = write_cell(pg.simulate_cell(instances=3, frames=8), tmp_path / "cell")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "posegauge", "evaluate", *words, "--no-report", "--out", tmp_path / "out", *more]
    done = subprocess.run(command, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == status
    assert (tmp_path / "out/summary.json").exists() == (more in ([], ["--require-pass"]))


def test_a_frame_offset_past_the_end_of_the_log_is_refused(tmp_path, command):
    words = write_cell(pg.simulate_cell(instances=3, frames=8), tmp_path / "cell")
    command("evaluate", *words, "--frame-offset", 10**10).assert_refused("--frame-offset")


def test_a_name_that_is_too_long_gets_one_message(tmp_path, command):
    done = command("calibrate", tmp_path / ("a" * 300))
    done.assert_refused("file name too long")


def places(value, place=()):
    """Of every key, however deep."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*place, key)
        yield from places(inner, (*place, key))


def edited(summary, place, *replacement):
    inner = copy = json.loads(json.dumps(summary))
    for key in place[:-1]:
        inner = inner[key]
    del inner[place[-1]]
    inner.update(zip(place[-1:], replacement, strict=False))
    return json.dumps(copy)


@pytest.fixture(scope="module")
def result():
    return evaluate(pg.simulate_cell(instances=1, frames=8))


def test_a_summary_that_lacks_any_key_is_refused_at_load(tmp_path, result, monkeypatch):
    monkeypatch.setattr(results, "RESULT_FORMAT", 2)
    pg.save_result(pg.Result(result.summary | {"format": 2}, result.errors), tmp_path)
    summary = pg.load_result(tmp_path).summary
    for place in places(result.summary):
        (tmp_path / "summary.json").write_text(edited(summary, place))
        with pytest.raises(pg.InputError, match=f"{place[-1]}. is missing"):
            pg.load_result(tmp_path)
    (tmp_path / "summary.json").write_text(edited(summary, ("verdict", "tolerance_mm"), "3 mm"))
    with pytest.raises(pg.InputError, match=r"`verdict\.tolerance_mm` is not a number"):
        pg.load_result(tmp_path)
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"signed": "QA"}))
    assert pg.load_result(tmp_path).summary["signed"] == "QA"


@pytest.mark.parametrize("place", [("verdict",), ("is_lower_bound",), ("overall", "mvd_mm", "p99"), ("kind",)])
def test_a_summary_of_format_1_is_checked_too(tmp_path, result, command, place):
    pg.save_result(pg.Result(result.summary | {"format": 1}, result.errors), folder := tmp_path / "run")
    (folder / "summary.json").write_text(edited(pg.load_result(folder).summary, place))
    command("compare", folder, folder).assert_refused("summary.json", place[-1], "is missing")
