"""Simulate a cell, write its input files and evaluate them."""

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

    from posegauge.workflows.demo import run_demo

    summary, inputs = run_demo(arguments.out).summary, arguments.out / "inputs"
    evaluate.show(summary, arguments.out, report=True)
    named = {"--parts": "parts", "--robot": "robot.csv", "--hand-eye": "hand_eye.csv"}
    words = [word for option, name in named.items() for word in (option, str(inputs / name))]
    counts = [f"{part}={count}" for part, count in summary["options"]["expect"].items()]
    command = [str(inputs / "estimates.csv"), *words, "--expect", *counts, "--out", "my-result"]
    say(
        "",
        "This cell is simulated, with a 1.2 mm depth bias and a few flips and misses. To evaluate its files yourself:",
        "  posegauge evaluate " + shlex.join(command),
    )
    return 0
