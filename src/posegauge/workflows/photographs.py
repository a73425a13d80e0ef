"""Each camera's photographs for a calibration, from a folder or from a ROS bag."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from posegauge.batches import thinned
from posegauge.errors import InputError
from posegauge.evaluate.inputs.clock import Stream
from posegauge.evaluate.inputs.robot_rows import with_stops_as_frames
from posegauge.evaluate.run import frames_of
from posegauge.formats.files import sha256
from posegauge.formats.images.reading import images_by_frame, read_image
from posegauge.formats.ros.dataset import nearest_images
from posegauge.formats.ros.sensors import ImageTopic, image_topics, named_topic
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Indices, angle_between, length
from posegauge.kinematics.repeats import SAME_POSE_ANGLE, SAME_POSE_MM, number_trials
from posegauge.model.finding import Finding
from posegauge.model.poses import RobotLog, as_names, index_of
from posegauge.parameters import parameter
from posegauge.workflows.inputs import hashes_of

# More frames of a video only repeat what these show.
_MOST_VIDEO_FRAMES = 100
# A robot stands if it moves less than this between a tenth of a second before an image and as long after it.
_STILL_MM, _STILL_S = 0.2, 0.1
_FEWEST_STOPS = 6


@dataclass(frozen=True)
class Photograph:
    """`name` is how a message calls it."""

    name: str
    load: Callable[[], np.ndarray]


@dataclass(frozen=True, eq=False)
class Album:
    """One camera's photographs, by frame. A bag may state the `camera`, and its `frame` in tf."""

    name: str
    source: str
    photographs: dict[str, Photograph]
    camera: Camera | None = None
    frame: str | None = None


@dataclass(frozen=True, eq=False)
class PhotoSession:
    """The albums, and the robot's pose by frame."""

    albums: list[Album]
    robot: RobotLog | None
    hashes: dict[str, str]
    findings: list[Finding]


def session_in_folders(folders: Sequence[Path], robot: RobotLog | None) -> PhotoSession:
    robot, findings = (None, []) if robot is None else with_stops_as_frames(robot)
    if robot is not None and robot.frames is None:
        cause = "photographs need a robot pose for each frame, not a stream"
        raise InputError(robot.source, cause, "Add a `frame` column")
    known_frames = set() if robot is None else set(frames_of(robot))
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else [f"{name}-{number}" for number, name in enumerate(names, 1)]
    albums, hashes = [], {}
    for name, folder in zip(names, folders, strict=True):
        images = images_by_frame(folder, known_frames)
        photographs = {frame: Photograph(path.name, partial(read_image, path)) for frame, path in images.items()}
        albums.append(Album(name, str(folder), photographs))
        hashes[f"{name} (images)"] = sha256(images.values())
    return PhotoSession(albums, robot, hashes, findings)


def session_in_bag(path: Path, topics: str | None, robot: RobotLog | None, clock_offset_s: float) -> PhotoSession:
    """Frames count the first topic's images from 0. Of a video, one image is taken at each of the robot's stops."""
    chosen = _chosen_topics(path, topics)
    stamps, findings = chosen[0].times[0], list[Finding]()
    if robot is None:
        rows = _thinned(np.arange(len(stamps)))
    elif robot.times is None:
        rows = np.flatnonzero(index_of(as_names(range(len(stamps))), frames_of(robot)) >= 0)
    else:
        stream, times = Stream.of(robot), stamps + clock_offset_s
        rows, findings = _at_stops(stream, times)
        provenance = replace(robot.provenance, numbers=None)
        robot = RobotLog(rows, stream.poses_at(times[rows]), provenance=provenance)
    if len(rows) == 0:
        remedy = f"Record the robot with the images, or pass {parameter('clock_offset_s')}"
        raise InputError(chosen[0].source, "the robot's pose is known for none of its images", remedy)
    albums = []
    for topic in chosen:
        nearest = nearest_images(topic.times[0], stamps)
        photographs = {
            str(row): Photograph(f"image {nearest[row]}", partial(topic.pixels, nearest[row]))
            for row in rows[nearest[rows] >= 0]
        }
        # Without a robot, the lens is all that there is to calibrate.
        camera = None if robot is None else topic.camera
        albums.append(Album(topic.name.strip("/").replace("/", "_"), topic.source, photographs, camera, topic.frame))
    return PhotoSession(albums, robot, hashes_of([path]), findings)


def _chosen_topics(path: Path, names: str | None) -> list[ImageTopic]:
    topics = image_topics(path)
    if names is not None:
        return [named_topic(topics, name) for name in names.split(",")]
    if len(pictures := [topic for topic in topics if not topic.is_depth]) != 1:
        remedy = f"Pass {parameter('topic')} with some of {', '.join(topic.name for topic in topics)}"
        raise InputError(path, f"it has {len(pictures)} topics of pictures", remedy)
    return pictures


def _at_stops(stream: Stream, times: Floats) -> tuple[Indices, list[Finding]]:
    """The middle image of each stop, or images of the whole motion if the robot hardly ever stops."""
    rows = np.flatnonzero(stream.covers(times))
    if len(rows) == 0:
        return rows, []
    if stream.is_sparse:
        # Such a log says where the robot was at its own times, and nothing of the way between.
        return np.intersect1d(rows, nearest_images(times, stream.times)), []
    before, after = (stream.poses_at(times[rows] + step) for step in (-_STILL_S, _STILL_S))
    moved = length(before[:, :3, 3] - after[:, :3, 3]) + SAME_POSE_MM / SAME_POSE_ANGLE * angle_between(before, after)
    still = rows[moved < _STILL_MM]
    stops = number_trials(stream.poses_at(times[still])) if len(still) else still
    if len(np.unique(stops)) >= _FEWEST_STOPS:
        return np.sort([(own := still[stops == stop])[len(own) // 2] for stop in np.unique(stops)]), []
    text = (
        "The robot was moving while the images were taken, so a delay between its stamps and the camera's becomes "
        f"an error. Stop for each image, or pass {parameter('clock_offset_s')}."
    )
    return _thinned(rows), [Finding("robot_moving", text)]


def _thinned(rows: Indices) -> Indices:
    return rows[thinned(len(rows), _MOST_VIDEO_FRAMES)]
