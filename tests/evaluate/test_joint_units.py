"""Joint angles in the wrong unit."""

import numpy as np
from budget.cells import Cell


def test_radians_under_a_heading_of_degrees_are_named(tmp_path, command):
    cell = Cell(0, ("robot",), 2)
    capture = cell.capture(30)
    capture.joints[:] = np.radians(capture.joints)
    done = command("evaluate", *cell.write(capture, tmp_path / "run"), "--no-report")
    assert "radians may have been read as degrees" in " ".join(done.out.split())
