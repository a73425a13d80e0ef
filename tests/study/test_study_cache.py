"""A path that is not there never hashes as nothing, or changed code would reuse old work."""

import hashlib
import os

import pytest

import posegauge as pg
from posegauge.formats.files import sha256
from posegauge.study import cache


@pytest.mark.parametrize("name", ["absent", "study/absent.py"])
def test_missing_source_code_is_refused(name):
    with pytest.raises(pg.InputError, match=r"absent.*no source code"):
        cache.code_digest("study", name)


def test_a_folder_that_its_code_has_left_is_refused(tmp_path):
    (tmp_path / "moved/__pycache__").mkdir(parents=True)
    (tmp_path / "moved/__pycache__/module.pyc").write_bytes(b"compiled")
    with pytest.raises(pg.InputError, match=r"moved.*no source code"):
        cache.code_digest(str(tmp_path / "moved"))


def test_a_missing_file_is_refused_and_an_empty_one_is_not(tmp_path):
    (tmp_path / "empty.py").touch()
    assert sha256([tmp_path / "empty.py"]) == hashlib.sha256().hexdigest()
    with pytest.raises(pg.InputError, match=r"absent\.py"):
        cache.digest([tmp_path / "empty.py", tmp_path / "absent.py"])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs named pipes")
def test_a_pipe_is_not_read_again(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert sha256([tmp_path / "pipe"]) == sha256([])


def test_a_file_that_is_yet_to_be_written_shares_no_key(tmp_path):
    work, path = cache.Cache(tmp_path / "cache"), tmp_path / "weights"
    before = {work.key(path), work.key(tmp_path / "other")}
    path.touch()
    assert len(before | {work.key(path)}) == 3


def test_new_weights_beside_the_same_code_are_another_version(tmp_path):
    for version in ("old", "new"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "network.py").write_text("the same")
        (tmp_path / version / "weights.npz").write_text(version)
    assert cache.code_digest(str(tmp_path / "old")) != cache.code_digest(str(tmp_path / "new"))
