"""Write the robot-consistent poses as labels for every frame."""

from argparse import ArgumentParser, Namespace

from posegauge.cli.arguments import add_cell_inputs, add_out, files_of, options_of
from posegauge.cli.terminal import say, wrapped
from posegauge.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    add_cell_inputs(parser)
    add_out(parser)


def run(arguments: Namespace) -> int:
    from posegauge.evaluate.run import frames_of
    from posegauge.workflows.label import SCENE_GT, TABLE, label_files

    made = label_files(files_of(arguments), arguments.out, options=options_of(arguments))
    frames = counted(len(set(frames_of(made.labels))), "frame")
    say(
        f"{counted(len(made.labels), 'label')} in {frames}, basis {made.basis}.",
        "Median uncertainty (95 %): {:.2f} mm, {:.2f} degrees.".format(*made.median_uncertainty),
        *(wrapped(finding.text) for finding in made.findings),
        "",
        f"Labels: {arguments.out / TABLE} and {arguments.out / SCENE_GT}",
    )
    return 0
