"""A simulated cell, from its files to its verdict."""

import tempfile
from pathlib import Path

from posegauge.evaluate.options import Options
from posegauge.formats.meshes.reading import stl_bytes
from posegauge.formats.results.folder import save_result
from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
from posegauge.model.result import Result
from posegauge.simulate.cell import Faults, simulate_cell
from posegauge.workflows.cell_files import CellFiles
from posegauge.workflows.evaluate import evaluate_files, report_file
from posegauge.workflows.guards import guarded
from posegauge.workflows.inputs import AnyPath


@guarded
def run_demo(out: AnyPath = "posegauge-demo") -> Result:
    """Simulate a cell and evaluate it. The folder `out` gets the result, and the cell's files under inputs/."""
    faults = Faults(0.25, 0.2, camera_bias_mm=(0, 0, 1.2), flip_rate=0.02, miss_rate=0.02, false_positive_rate=0.01)
    cell = simulate_cell(faults=faults, instances=9, frames=120, seed=1)
    inputs = {
        "estimates.csv": estimates_csv(cell.estimates),
        "robot.csv": robot_csv(cell.robot),
        "hand_eye.csv": hand_eye_csv(cell.hand_eye),
        "truth.csv": estimates_csv(cell.labels),
        **{f"parts/{part.name}.stl": stl_bytes(part.mesh) for part in cell.parts if part.mesh},
    }
    with tempfile.TemporaryDirectory() as scratch:
        here = Path(scratch)
        (here / "parts").mkdir()
        for name, content in inputs.items():
            (here / name).write_bytes(content)
        files = CellFiles(
            here / "estimates.csv", parts=here / "parts", robot=here / "robot.csv", hand_eye=here / "hand_eye.csv"
        )
        result = evaluate_files(files, options=Options(expect={part.name: 3 for part in cell.parts}))
    result.summary["simulated"] = True
    save_result(result, out, {f"inputs/{name}": content for name, content in inputs.items()} | report_file(result))
    return result
