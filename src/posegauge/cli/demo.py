"""Simulate a cell, write its input files and evaluate them."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli import evaluate
from posegauge.cli.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("posegauge-demo"), metavar="DIR", help="default: posegauge-demo"
    )


def run(arguments: Namespace) -> int:
    import shlex

    from posegauge.formats.meshes.reading import stl_bytes
    from posegauge.formats.tables.writing import estimates_csv, hand_eye_csv, robot_csv
    from posegauge.simulate.cell import Faults, simulate_cell

    faults = Faults(0.25, 0.2, camera_bias_mm=(0, 0, 1.2), flip_rate=0.02, miss_rate=0.02, false_positive_rate=0.01)
    cell = simulate_cell(faults=faults, instances=9, frames=120, seed=1)
    files = {
        "estimates.csv": estimates_csv(cell.estimates),
        "robot.csv": robot_csv(cell.robot),
        "hand_eye.csv": hand_eye_csv(cell.hand_eye),
        "truth.csv": estimates_csv(cell.labels),
        **{f"parts/{part.name}.stl": stl_bytes(part.mesh) for part in cell.parts if part.mesh},
    }

    def command(folder: Path) -> list[str]:
        named = {"--parts": "parts", "--robot": "robot.csv", "--hand-eye": "hand_eye.csv"}
        words = [word for option, name in named.items() for word in (option, str(folder / name))]
        counts = [f"{part.name}=3" for part in cell.parts]
        return [str(folder / "estimates.csv"), *words, "--expect", *counts, "--out", "my-result"]

    parser = ArgumentParser()
    evaluate.add_arguments(parser)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "parts").mkdir()
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        result = evaluate.evaluate_files(parser.parse_args(command(Path(scratch))))
    result.summary["simulated"] = True
    inputs = {f"inputs/{name}": content for name, content in files.items()}
    evaluate.publish(result, arguments.out, with_report=True, more_files=inputs)
    say(
        "",
        "This cell is simulated, with a 1.2 mm depth bias and a few flips and misses. To evaluate its files yourself:",
        "  posegauge evaluate " + shlex.join(command(arguments.out / "inputs")),
    )
    return 0
