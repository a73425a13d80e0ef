"""Train a detector and a keypoint network from CAD. Needs the `learn` extra."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from posegauge.cli.arguments import add_out, add_part_options, names, positive
from posegauge.cli.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--parts", type=Path, metavar="DIR", help="the meshes; default: the simulator's seven parts")
    parser.add_argument("--objects", type=names, metavar="1,2", help="ids or names of the parts; default: all")
    parser.add_argument("--minutes", type=positive, default=45.0, metavar="N", help="rendering included; default: 45")
    parser.add_argument("--steps", type=int, metavar="N", help="for each network, in place of a time; repeatable")
    parser.add_argument("--input", default="gray", metavar="KIND", help="gray (default), rgb or polarization")
    parser.add_argument("--backbone", default="resnet18", metavar="NAME", help="for keypoints, such as hrnet_w18_small")
    parser.add_argument("--detector-backbone", default="resnet18", metavar="NAME", help="default: resnet18")
    parser.add_argument(
        "--weights", default="hub", metavar="FROM", help="of backbones: hub (default), none or a folder"
    )
    parser.add_argument(
        "--distance-mm", type=positive, default=1750.0, metavar="MM", help="to the parts; default: 1750"
    )
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        default=[],
        metavar="SPLIT",
        help="a labelled BOP split's folder to mix in",
    )
    parser.add_argument("--snapshots", type=int, default=0, metavar="N", help="of the keypoint network, for a study")
    parser.add_argument("--base", type=Path, metavar="MODEL", help="reuse its scenes and its detector")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    add_out(parser)
    add_part_options(parser)


def run(arguments: Namespace) -> int:
    from posegauge.learn.extra import require_extra
    from posegauge.learn.recipe import Recipe
    from posegauge.simulate.catalogue import built_in_parts
    from posegauge.workflows.inputs import part_folder

    require_extra()
    recipe = Recipe(
        arguments.input, arguments.backbone, arguments.detector_backbone, arguments.distance_mm, arguments.seed
    )
    names = arguments.objects
    parts = (
        part_folder(arguments.parts, arguments.part_units, arguments.symmetry_tolerance).chosen(names)
        if arguments.parts
        else built_in_parts(names)
    )

    from posegauge.formats.output import write_whole
    from posegauge.learn.training.steps import train
    from posegauge.report.training import curves_png

    options = {name: getattr(arguments, name) for name in ("weights", "steps", "snapshots", "base")}
    state = train(parts, arguments.out, arguments.minutes, recipe, more_data=arguments.data, **options)
    runs = {name: run for name, run in state["training"].items() if "curve" in run}
    if not (picture := arguments.out / "curves.png").exists():
        write_whole(picture, curves_png({name: run["curve"] for name, run in runs.items()}))
    for name, run in runs.items():
        first, last = (run["curve"][index]["validation"] for index in (0, -1))
        say(f"{name}: {run['steps']} steps on the {run['device']}, validation loss from {first:.2f} to {last:.2f}")
    say(f"Wrote the model to {arguments.out}. Use it with `posegauge estimate --model`.")
    return 0
