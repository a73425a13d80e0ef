"""Calibrate the hand-eye transform, and the cameras, from pose pairs or photographs of a board."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from posegauge.cli.arguments import add_no_report, add_out, add_reading_options, add_robot
from posegauge.cli.terminal import say, wrapped
from posegauge.wording import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources", type=Path, nargs="+", metavar="SOURCE",
        help="a table of camera_from_target poses, or a folder of photographs for each camera",
    )  # fmt: skip
    add_robot(parser)
    parser.add_argument(
        "--board", metavar="BOARD",
        help="chessboard:9x6:25 (inner corners, mm), charuco:10x7:25:18:5x5_100 (squares) or apriltag:36h11:48",
    )  # fmt: skip
    parser.add_argument(
        "--intrinsics", action="append", default=[], metavar="FILE",
        help="keep known intrinsics: a file, or fx,fy,cx,cy[,k1,k2,p1,p2,k3]; once, or once for each camera",
    )  # fmt: skip
    add_out(parser)
    add_no_report(parser)
    add_reading_options(parser, ("estimates", "robot"))


def run(arguments: Namespace) -> int:
    from posegauge.cli.calibration_steps import calibrate_files
    from posegauge.formats.output import require_room, write_folder
    from posegauge.formats.results.folder import REPORT

    require_room(arguments.out, _names(arguments, REPORT), "calibrate")
    summary, files = calibrate_files(arguments)
    if not arguments.no_report:
        from posegauge.report.calibration import render_calibration

        files[REPORT] = render_calibration(summary).encode()
    write_folder(arguments.out, summary, files)
    say(*_digest(summary), "", "Written: " + ", ".join(str(arguments.out / name) for name in files if "/" not in name))
    return 0


def _names(arguments: Namespace, report: str) -> list[str]:
    """The files whose names are known before the work."""
    is_written = {
        "hand_eye.csv": arguments.robot is not None,
        "cameras.json": arguments.board is not None,
        "estimates.csv": arguments.board is not None,
        report: not arguments.no_report,
    }
    return [name for name in is_written if is_written[name]]


def _digest(summary: dict[str, Any]) -> list[str]:
    lines = []
    for name, camera in summary["cameras"].items():
        focal = f"{camera['camera_matrix'][0][0]:.1f}" + f" ± {camera['margins']['fx']:.1f}" * bool(
            camera["margins"]["fx"]
        )
        lines.append(
            f"{name}: {counted(camera['views'], 'view')}, misfit {camera['reprojection_px']:.2f} px, fx {focal} px"
        )
    if hand_eye := summary["hand_eye"]:
        margins = list(hand_eye["margins"].values())
        position = ", ".join(
            f"{row[3]:.2f} ± {margin:.2g}" for row, margin in zip(hand_eye["matrix"][:3], margins, strict=False)
        )
        lines += [
            f"{summary['transform']}: position {position} mm, rotation ± {max(margins[3:]):.2g} degrees (95 %)",
            f"Held-out residual: {hand_eye['held_out_mm']:.2f} mm on average, "
            f"{hand_eye['worst_held_out_mm']:.2f} mm at worst, "
            f"over {counted(len(hand_eye['frames']) - len(hand_eye['outlier_frames']), 'frame')}",
        ]
    return lines + [wrapped(finding["text"]) for finding in summary["findings"]]
