"""Downloads, against a server on this machine."""

import hashlib
import io
import threading
import time
import zipfile
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from posegauge.formats import downloads

LARGE = np.random.default_rng(0).bytes(300_000)


def archive(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as opened:
        for name, content in members.items():
            opened.writestr(name, content)
    return data.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, content = self.server, self.server.files.get(self.path[1:])
        server.requests.append((self.path[1:], self.headers["Range"]))
        if server.refusals:
            status, retry_after = server.refusals.pop(0)
            self.send_response(status)
            if retry_after is not None:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            return
        if content is None:
            self.send_error(404)
            return
        tag = f'"{hashlib.md5(content).hexdigest()}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : start + server.most_bytes])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.most_bytes = [], 10**9
        running.refusals, running.waits = [], []
        monkeypatch.setattr(downloads, "sleep", running.waits.append)
        running.files = {
            "ipd_base.zip": archive({"ipd/dataset_info.md": "about"}),
            "ipd_models.zip": archive({"models/models_info.json": "{}"}),
            "ipd_val.zip": archive({"val/000000/large.bin": LARGE}),
        }
        running.words = ["--url", f"http://127.0.0.1:{running.server_port}", "--accept-licence"]
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def visible_files(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if not name.startswith("."))


def test_nothing_is_fetched_before_the_licence_is_accepted(server, command):
    command("fetch", "ipd-bop", *server.words[:-1]).assert_refused("non-commercial", "--accept-licence")
    assert server.requests == []


def test_the_bop_release_is_fetched_once(server, command):
    done = command("fetch", "ipd-bop", *server.words)
    assert visible_files(done.folder) == ["dataset_info.md", "models/models_info.json", "val/000000/large.bin"]
    assert (command("fetch", "ipd-bop", *server.words, out=done.folder).status, len(server.requests)) == (0, 3)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_broken_download_leaves_nothing_half_written_and_resumes(server, command, is_replaced):
    server.most_bytes = 20_000
    broken = command("fetch", "ipd-bop", *server.words)
    assert (broken.status, "resume" in broken.err, (broken.folder / "val").exists()) == (2, True, False)
    server.most_bytes, content = 10**9, LARGE[::-1] if is_replaced else LARGE
    if is_replaced:
        server.files["ipd_val.zip"] = archive({"val/000000/large.bin": content})
    assert command("fetch", "ipd-bop", *server.words, out=broken.folder).status == 0
    assert server.requests[-1] == ("ipd_val.zip", "bytes=100000-")
    assert (broken.folder / "val/000000/large.bin").read_bytes() == content


@pytest.mark.parametrize(
    ("refusals", "status", "waits"),
    [
        ([(503, None)] * 3, 0, [1, 2, 4]),
        ([(500, None)] * 5, 2, [1, 2, 4, 8]),
        ([(429, "30"), (503, "7")], 0, [30, 7]),
        ([(429, "soon"), (503, "Wed, 21 Oct 2015 07:28:00 GMT"), (429, "9" * 400)], 0, [1, 2, 4]),
        ([(429, "86400")], 2, []),
        ([(403, "5")], 2, []),
    ],
)
def test_it_waits_between_tries_as_long_as_the_server_asks(server, command, refusals, status, waits):
    server.refusals += refusals
    assert (command("fetch", "ipd-bop", *server.words).status, server.waits) == (status, waits)


def test_retry_after_may_be_a_date(server, command):
    server.refusals.append((503, formatdate(time.time() + 300, usegmt=True)))
    assert command("fetch", "ipd-bop", *server.words).status == 0
    assert server.waits == [pytest.approx(300, abs=60)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (archive({"val/a": "a", "../outside": "b"}), "outside the folder"),
        (archive({"val/a": "a", "val/b": LARGE}).replace(LARGE[:9], bytes(9)), "damaged"),
        (b"<html>", "damaged"),
    ],
    ids=["escape", "checksum", "page"],
)
def test_a_bad_archive_unpacks_nothing(server, command, tmp_path, content, cause):
    server.files["ipd_val.zip"] = content
    done = command("fetch", "ipd-bop", *server.words)
    assert (done.status, cause in done.err) == (2, True)
    assert not (done.folder / "val").exists()
    assert list(tmp_path.iterdir()) == [done.folder]


def test_a_users_file_is_not_overwritten(server, command, tmp_path):
    (tmp_path / "dataset_info.md").write_text("mine")
    assert command("fetch", "ipd-bop", *server.words, out=tmp_path).status == 2
    assert (tmp_path / "dataset_info.md").read_text() == "mine"


@pytest.mark.parametrize("above", ["", "dataset_darkbg_1/", "export/dataset_darkbg_1/"])
def test_a_native_set_comes_with_its_models(server, command, above):
    info = '[{"part_id": "gear1"}, {"part_id": "corner_bracket5"}, {"part_id": "../x"}]'
    for camera, folder in (("Photoneo", "000"), ("Basler-LR", "24466147")):
        members = {f"{above}dataset_info.json": info, f"{above}test/000000/{folder}/scene_pose.json": "{}"}
        server.files[f"{camera}-dataset_darkbg_1.zip"] = archive(members)
    server.files |= {"cad_models/gear1.stl": b"mesh", "cad_models/symmetries/gear1_symm.json": b"{}"}
    done = command("fetch", "ipd-native", "--sets", "darkbg_1", "--cameras", "Photoneo", "Basler-LR", *server.words)
    assert visible_files(done.folder) == [
        "dataset_darkbg_1/dataset_info.json",
        "dataset_darkbg_1/test/000000/000/scene_pose.json",
        "dataset_darkbg_1/test/000000/24466147/scene_pose.json",
        "models/gear1.stl",
        "models/symmetries/gear1_symm.json",
    ]
    assert "No mesh is published for corner_bracket5" in done.out
    command("fetch", "ipd-native", "--sets", "basket_77", *server.words).assert_refused("basket_77")
