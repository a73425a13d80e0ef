"""Plan the robot poses of a capture. Reach and collisions are not checked."""

from argparse import ArgumentParser, Namespace

from posegauge.cli.arguments import FORMATS, add_mount, add_out, add_requirement
from posegauge.cli.terminal import say, wrapped
from posegauge.wording import percent

_WARNING = "Reach and collisions are not checked. Simulate every pose and every move before running the robot."


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)
    parser.add_argument("--poses", type=int, default=30, metavar="N", help="default: 30")
    for option, default, names, help_text in (
        ("--centre", (0, 0, 0), "XYZ", "the middle of the work volume in the base frame, mm (default: 0 0 0)"),
        ("--size", (1000, 1000, 500), "XYZ", "its size, mm (default: 1000 1000 500)"),
        (
            "--orientation",
            None,
            ("ROLL", "PITCH", "YAW"),
            "the tool's, in degrees, when camera and parts face each other",
        ),
    ):
        parser.add_argument(option, type=float, nargs=3, default=default, metavar=tuple(names), help=help_text)
    parser.add_argument("--tilt", type=float, default=30, metavar="DEG", help="largest tilt (default: 30)")
    parser.add_argument("--yaw", type=float, default=180, metavar="DEG", help="largest turn either way (default: 180)")
    parser.add_argument(
        "--distance", type=float, default=1750, metavar="MM", help="from camera to parts (default: 1750)"
    )
    parser.add_argument(
        "--reach", type=float, metavar="MM",
        help="from the tool to the parts, along its z axis (default: 0; --distance for a camera on the robot)",
    )  # fmt: skip
    add_mount(parser)
    parser.add_argument("--robot-format", type=str.lower, choices=FORMATS, metavar="NAME", help=", ".join(FORMATS))
    add_requirement(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="N")


def run(arguments: Namespace) -> int:
    from dataclasses import asdict

    from posegauge.evaluate.options import Requirement
    from posegauge.evaluate.planning import WorkVolume, plan_capture
    from posegauge.formats.output import new_summary, write_folder
    from posegauge.formats.tables.writing import robot_csv, tum_text
    from posegauge.model.poses import RobotLog

    reach = arguments.distance * arguments.camera_on_robot if arguments.reach is None else arguments.reach
    volume = WorkVolume(
        arguments.centre,
        arguments.size,
        arguments.orientation,
        arguments.tilt,
        arguments.yaw,
        reach,
        arguments.distance,
    )
    requirement = Requirement(arguments.tolerance, arguments.recall)
    plan = plan_capture(
        volume,
        arguments.poses,
        requirement=requirement,
        camera_on_robot=arguments.camera_on_robot,
        seed=arguments.seed,
        fixed_sample=arguments.fixed_sample,
    )
    poses = plan.base_from_gripper
    if arguments.robot_format == "tum":
        name, content = "poses.txt", tum_text(poses)
    else:
        name, content = ("poses.csv", robot_csv(RobotLog(list(range(len(poses))), poses), arguments.robot_format))
    options = {
        key: getattr(arguments, key) for key in ("poses", "camera_on_robot", "robot_format", "seed", "fixed_sample")
    }
    summary = new_summary(
        "plan", options=options | asdict(volume) | asdict(requirement), warning=_WARNING, **plan.describe()
    )
    write_folder(arguments.out, summary, {name: content})

    shares = {key: f"{100 * share:.0f} %" for key, share in plan.revealed.items()}
    needed = [f"{count:,}" if count else "over ten million" for count in plan.frames_needed.values()]
    notes = [
        "Of a bias, these poses reveal {x} along the camera's x axis, {y} along y, {z} in depth, {range_scale} of a "
        "range scale, and nothing of one that is fixed in the part.".format(**shares),
        f"Proving {requirement.tolerance_mm:g} mm at {percent(requirement.recall)} takes {needed[0]} different poses "
        f"with no failure, {needed[1]} with one, {needed[2]} with two. This plan has {plan.independent_frames:,}.",
    ]
    if plan.missing_motion:
        notes.append(f"It cannot calibrate or pass, because {plan.missing_motion}. Allow some tilt.")
    if not any(arguments.centre):
        notes.append("No --centre was given, so the poses are relative to the middle of the work volume.")
    say(f"{len(poses):,} poses: {arguments.out / name}", *map(wrapped, notes), "", _WARNING)
    return 0
