"""Each verdict here is that of bop_toolkit's `check_bop_results` and `parse_result_filename` at commit cea62d6."""

import gzip

import pytest

import posegauge as pg
from posegauge.cli import main

HEADER = "scene_id,im_id,obj_id,score,R,t,time\n"
ROW = "1,2,3,0.9,1 0 0 0 1 0 0 0 1,10 20 900,0.5\n"
UNTIMED = ROW.replace(",0.5", ",-1")
ACCEPTED = {
    "clean": HEADER + ROW,
    "no header": ROW,
    "no last line end": HEADER + ROW.strip(),
    "windows": ("\ufeff" + HEADER + ROW).replace("\n", "\r\n"),
    "padded ids": HEADER + "000001,000002" + ROW[3:],
    "spaces in a row": HEADER + ROW.replace(",", ", "),
    "exponents": HEADER + ROW.replace("900", "9.E+02"),
    "a time left out": HEADER + ROW + UNTIMED,
}
REJECTED = {
    "brackets": HEADER + "1,2,3,0.9,[1 0 0 0 1 0 0 0 1],[10 20 900],0.5\n",
    "lists": HEADER + '1,2,3,0.9,"[1, 0, 0, 0, 1, 0, 0, 0, 1]","[10, 20, 900]",0.5\n',
    "no time": HEADER.replace(",time", "") + ROW.replace(",0.5", ""),
    "decimal ids": HEADER + "1.0" + ROW[1:],
    "blank last line": HEADER + ROW + "\n",
    "blank first line": "\n" + HEADER + ROW,
    "spaces in the header": HEADER.replace(",", ", ") + ROW,
    "lower case": HEADER.lower() + ROW,
    "reordered": HEADER.replace("scene_id,im_id", "im_id,scene_id") + ROW,
    "repeated header": (HEADER + ROW) * 2,
    "semicolons": (HEADER + ROW).replace(",", ";"),
    "marked without a header": "\ufeff" + ROW,
    "mixed times": HEADER + ROW + ROW.replace(",0.5", ",0.7") + "5" + UNTIMED,
}


def check(path, content):
    path.write_bytes(content)
    assert pg.read_bop_results(path).poses[0, 2, 3] == 900
    return main(["check", str(path)])


@pytest.mark.parametrize("name", ACCEPTED | REJECTED)
def test_check_fails_what_the_toolkit_rejects_though_it_can_be_read(tmp_path, name):
    assert check(tmp_path / "mine_ipd-test.csv", (ACCEPTED | REJECTED)[name].encode()) == (name in REJECTED)


def test_check_fails_a_dotted_method_and_other_encodings(tmp_path):
    text = ACCEPTED["clean"]
    assert check(tmp_path / "mine1.5_ipd-test.csv", text.encode()) == 1
    assert check(tmp_path / "mine_ipd-test_1.5.csv", text.encode()) == 0
    assert check(tmp_path / "mine_ipd-test.csv", text.encode("utf-16")) == 1
    assert check(tmp_path / "mine_ipd-test.csv.gz", gzip.compress(text.encode())) == 1
