"""A calibration target's poses, and how a session of photographs gives them."""

from dataclasses import dataclass, field, replace

import numpy as np

from posegauge import progress
from posegauge.calibrate.boards import Board
from posegauge.calibrate.cameras import Views, calibrate_cameras
from posegauge.errors import InputError
from posegauge.evaluate.run import Run, frames_of
from posegauge.formats.cameras.building import fitted_to
from posegauge.formats.cameras.intrinsics import read_intrinsics
from posegauge.formats.images.reading import as_grey
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Poses
from posegauge.geometry.symmetry.group import Symmetry
from posegauge.model.finding import Finding
from posegauge.model.pose_formats import Provenance
from posegauge.model.poses import Estimates, index_of
from posegauge.model.summaries import CameraFigures
from posegauge.parameters import parameter
from posegauge.wording import some_of
from posegauge.workflows.photographs import Album, PhotoSession


@dataclass
class Target:
    """The target's poses, and what finding them left behind."""

    poses: Estimates
    board: Board | None = None
    shared_errors: list[Poses] = field(default_factory=list)
    cameras: dict[str, CameraFigures] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    lenses: dict[str, Camera] = field(default_factory=dict)

    @property
    def symmetry(self) -> Symmetry:
        return self.board.symmetry if self.board else Symmetry()

    def shared_errors_in(self, run: Run) -> list[Poses]:
        rows = index_of(frames_of(run.estimates), frames_of(self.poses))
        return [errors[rows] for errors in self.shared_errors]


def target_in_photographs(session: PhotoSession, board: Board, intrinsics: list[str], frame_offset: int) -> Target:
    albums, robot = session.albums, session.robot
    if len(intrinsics) not in (0, 1, len(albums)):
        cause = f"there are {len(intrinsics)} for {len(albums)} cameras"
        raise InputError(parameter("intrinsics"), cause, "Give it once, or once for each")
    known_frames = set() if robot is None else set(frames_of(robot))
    rig, findings = [], list(session.findings)
    for index, album in enumerate(albums):
        known = _known_camera(album, intrinsics[index % len(intrinsics)] if intrinsics else None)
        views = _find_board(album, board)
        rig.append(replace(views, known=known))
        if known is not None and not intrinsics:
            text = f"{album.name}: the intrinsics of the bag's CameraInfo were kept."
            findings.append(Finding("camera_info_kept", text))
        if blank := [each.name for frame, each in album.photographs.items() if frame not in views.corners]:
            text = f"{album.name}: the board was not found in {some_of(blank)}."
            findings.append(Finding("board_not_found", text, {"images": blank}))
    calibration = calibrate_cameras(rig, board)
    cameras = calibration.describe()
    for name, camera in cameras.items():
        if frames := camera["outlier_views"]:
            text = f"{name}: the corners fit badly in frame {some_of(frames)}, and count for little."
            findings.append(Finding("outlier_views", text))
    provenance = Provenance(albums[0].source, is_measured=True)
    poses = Estimates(calibration.frames, "board", calibration.scene.first_from_board, provenance=provenance)
    keeps_all = robot is None or frame_offset != 0
    rows = np.flatnonzero([keeps_all or frame in known_frames for frame in calibration.frames])
    if robot is not None and len(rows) == 0:
        cause = f"none of its frames is among those of the images ({some_of(calibration.frames, 4)})"
        raise InputError(robot.source, cause, "End each image's name with its frame number")
    if extra := np.delete(calibration.frames, rows).tolist():
        text = f"Frame {some_of(extra)} has no robot pose, and served the cameras alone."
        findings.append(Finding("frames_left_out", text, {"frames": extra}))
    shared_errors = [errors[rows] for errors in calibration.shared_errors]
    lenses = dict(zip(calibration.names, calibration.scene.cameras, strict=True))
    return Target(poses.take(rows), board, shared_errors, cameras, findings, session.hashes, lenses)


def _known_camera(album: Album, given: str | None) -> Camera | None:
    camera = album.camera if given is None else read_intrinsics(given, album.name)
    if camera is None or not album.photographs:
        return None
    return fitted_to(camera, next(iter(album.photographs.values())).load().shape, given or album.source)


def _find_board(album: Album, board: Board) -> Views:
    corners, size = {}, None
    for frame, photograph in progress.track(list(album.photographs.items()), "Finding the board in image"):
        image = as_grey(photograph.load())
        size = size or image.shape
        if image.shape != size:
            cause = f"it has {image.shape[1]} x {image.shape[0]} pixels, and the images before it {size[1]} x {size[0]}"
            remedy = "Keep each camera's images in a folder of their own"
            raise InputError(album.source, cause, remedy, place=photograph.name)
        if found := board.find(image):
            corners[frame] = found
    if not corners or size is None:
        remedy = (
            f"Check {parameter('board')}: a chessboard is counted in inner corners, a ChArUco board in squares, "
            "and circles by those in one row"
        )
        raise InputError(album.source, f"the board is in none of the {len(album.photographs)} images", remedy)
    return Views(album.name, size[1], size[0], corners)
