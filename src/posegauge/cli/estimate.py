"""Find parts and their poses in a data set's images, from CAD alone."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from posegauge.cli.arguments import add_cues, add_part_options, names, positive
from posegauge.cli.terminal import say
from posegauge.wording import counted, some_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dataset", type=Path, required=True, metavar="DIR",
        help="a BOP or native IPD set; with --calibration, a folder of images for each camera",
    )  # fmt: skip
    parser.add_argument("--split", metavar="NAME", help="default: test, or the only one")
    add_cues(parser)
    parser.add_argument("--objects", type=names, metavar="1,2", help="ids or names of the parts; default: all")
    parser.add_argument("--parts", type=Path, metavar="DIR", help="the meshes; default: the data set's")
    parser.add_argument("--calibration", type=Path, metavar="DIR", help="what `posegauge calibrate` wrote")
    parser.add_argument("--depth-scale", type=positive, metavar="MM", help="per unit of depth, outside BOP")
    parser.add_argument(
        "--least-confidence", type=positive, metavar="SCORE", help="leave out poses below it; default: 0.4"
    )
    parser.add_argument("--model", type=Path, metavar="DIR", help="what `posegauge train` wrote; default: no training")
    parser.add_argument("--no-refine", action="store_true", help="keep the initial poses")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    add_part_options(parser)


def run(arguments: Namespace) -> int:
    from posegauge.estimate.estimator import LEAST_CONFIDENCE
    from posegauge.formats.output.estimate_files import details_file
    from posegauge.workflows.estimate import estimate_dataset

    alike = "split sensors use fusion objects parts part_units calibration depth_scale model"
    done = estimate_dataset(
        arguments.dataset,
        arguments.out,
        symmetry_tolerance_mm=arguments.symmetry_tolerance,
        least_confidence=arguments.least_confidence or LEAST_CONFIDENCE,
        refine=not arguments.no_refine,
        **{name: getattr(arguments, name) for name in alike.split()},
    )
    if done.untrained:
        say(f"The model was not trained on {some_of([part.name for part in done.untrained])}: left out.")
    counts = Counter(each.part.name for found in done.found.values() for each in found)
    say(
        f"Found {counted(counts.total(), 'pose')} in {counted(len(done.found), 'capture')}: "
        + some_of([f"{part.name} x {counts[part.name]}" for part in done.parts], 12),
        f"Wrote them to {arguments.out} and covariances to {details_file(arguments.out)}",
    )
    if not done.tells_range:
        say("One image without depth cannot fix a part's distance, so few poses reach --least-confidence.")
    if len(done.sensors) > 1:
        say(f"They are in the frame of {done.sensors[0]}.")
    return 0
