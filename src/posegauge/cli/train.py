"""Train a detector and a keypoint network from CAD. Needs the `learn` extra."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from pathlib import Path

from posegauge.cli.arguments import add_out, add_part_options, names, positive
from posegauge.cli.terminal import say

_OPTIONS = ("parts", "objects", "part_units", "minutes", "weights", "steps", "snapshots", "base", "start")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--parts", type=Path, metavar="DIR", help="the meshes; default: the simulator's seven parts")
    parser.add_argument("--objects", type=names, metavar="1,2", help="ids or names of the parts; default: all")
    parser.add_argument("--minutes", type=positive, default=45.0, metavar="N", help="rendering included; default: 45")
    parser.add_argument("--steps", type=int, metavar="N", help="for each network, in place of a time; repeatable")
    parser.add_argument("--input", metavar="KIND", help="gray (default), rgb or polarization")
    parser.add_argument("--backbone", metavar="NAME", help="for keypoints, such as hrnet_w18_small")
    parser.add_argument("--detector-backbone", metavar="NAME", help="default: resnet18")
    parser.add_argument(
        "--weights", default="hub", metavar="FROM", help="of backbones: hub (default), none or a folder"
    )
    parser.add_argument("--distance-mm", type=positive, metavar="MM", help="to the parts; default: 1750")
    parser.add_argument(
        "--data", type=Path, action="append", default=[], metavar="SPLIT",
        help="a labelled BOP split's folder to mix in",
    )  # fmt: skip
    parser.add_argument("--snapshots", type=int, default=0, metavar="N", help="of the keypoint network, for a study")
    parser.add_argument("--base", type=Path, metavar="MODEL", help="reuse its scenes and its detector")
    parser.add_argument(
        "--from", dest="start", type=Path, metavar="MODEL",
        help="start from its weights; its input, backbones, distance and seed become the defaults",
    )  # fmt: skip
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    add_out(parser)
    add_part_options(parser)


def run(arguments: Namespace) -> int:
    from posegauge.learn.model_state import recipe_for
    from posegauge.learn.recipe import Recipe
    from posegauge.workflows.train import train_model

    given = {field.name: getattr(arguments, field.name) for field in fields(Recipe)}
    recipe = replace(recipe_for(arguments.start), **{name: each for name, each in given.items() if each is not None})
    options = {name: getattr(arguments, name) for name in _OPTIONS}
    options |= {"more_data": arguments.data, "symmetry_tolerance_mm": arguments.symmetry_tolerance}
    runs = train_model(arguments.out, recipe=recipe, **options)
    for name, run in runs.items():
        first, last = (run["curve"][index]["validation"] for index in (0, -1))
        say(f"{name}: {run['steps']} steps on the {run['device']}, validation loss from {first:.2f} to {last:.2f}")
    say(f"Wrote the model to {arguments.out}. Use it with `posegauge estimate --model`.")
    return 0
