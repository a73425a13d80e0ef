"""One capture, prepared once for the search of every part."""

from collections.abc import Sequence
from functools import cached_property, partial
from threading import Lock
from weakref import proxy

import cv2
import numpy as np

from posegauge.errors import InputError
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.kinds.depth import DepthCue, surfaces_in
from posegauge.estimate.cues.maps import Layer, as_packed, layer_of, pack_maps
from posegauge.estimate.cues.surface_points import Scan, lifted_edges, smooth_points
from posegauge.estimate.options import RESOLUTION, SEARCH
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.plain_options import STEREO
from posegauge.estimate.search.stereo import Corners, corners_seen_from, edges_in_space
from posegauge.estimate.threads import in_threads, side_by_side
from posegauge.estimate.verify.network import fitted_weights
from posegauge.geometry.poses import Floats, Mask, invert, length, rotate, transform, unit

Edges = tuple[Floats, Floats, Floats]
"""Their unit rays, tangents and strengths."""


class PreparedCapture:
    """`cues` are the capture's images, each with its camera and its pose from the first camera."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        self.cues = list(cues)
        self.places = [cue.place for cue in cues]
        self.has_depth = bool(surfaces_in(cues))
        self.weights = fitted_weights(self.has_depth)
        self._pyramids = [[cue] for cue in cues]
        self._layers: dict[tuple[int, int], Layer] = {}
        self._levels: dict[tuple[int, ...], Level] = {}
        self._corners: dict[tuple[Cue, ...], dict[int, Corners]] = {}
        self._lock, self._corners_lock = Lock(), Lock()

    def suited_to(self, model: PartModel, most_size_mm: float = np.inf, least_size_mm: float = 0.0) -> "Level":
        """With as few pixels as this part needs amid the scene. Parts share levels."""
        if (spot := self._middle) is None:
            return self._coarse
        size_mm = max(min(model.size, most_size_mm), least_size_mm)
        distances = length(np.array([transform(cue.camera_from_first, spot) for cue in self.cues]))
        sizes_px = size_mm * np.array([cue.camera.matrix[0, 0] for cue in self.cues]) / np.maximum(distances, size_mm)
        most_px = RESOLUTION.most_slender_size_px if self.has_depth and model.is_slender else RESOLUTION.most_size_px
        times = np.maximum(np.ceil(np.log2(sizes_px / most_px)), 0)
        is_small = np.array([cue.image[..., 0].size <= RESOLUTION.most_doubled_pixels for cue in self.cues])
        # Doubled depth would turn wires into surfaces.
        is_picture = np.array([not isinstance(cue, DepthCue) for cue in self.cues])
        return self._halved(times - (self.has_depth & is_small & is_picture & (sizes_px < RESOLUTION.least_size_px)))

    @cached_property
    def _coarse(self) -> "Level":
        sides = np.array([max(cue.image.shape) for cue in self.cues])
        return self._halved(np.maximum(np.ceil(np.log2(sides / RESOLUTION.stereo_side_px)), 0))

    @cached_property
    def _middle(self) -> Floats | None:
        """The median of the depth; or where the cameras aim; or the median of what they show together, if anything."""
        for surface in surfaces_in(self.cues):
            if depth := _usual_depth(surface):
                return transform(invert(surface.camera_from_first), np.array([0, 0, depth]))
        if (spot := _meeting_point([self.cues[place] for place in sorted(set(self.places))])) is not None:
            return spot
        return np.median(self._coarse.cloud, axis=0) if len(self._coarse.cloud) else None

    def _halved(self, times: Floats) -> "Level":
        """An image that is halved -1 times is doubled."""
        most = [max(min(cue.image.shape[:2]) // RESOLUTION.least_side_px, 1).bit_length() - 1 for cue in self.cues]
        key = tuple(np.minimum(times, most).astype(int).tolist())
        with self._lock:
            if key not in self._levels:
                layers = in_threads(lambda row: self._layer(row, key[row]), range(len(key)))
                level = self._levels[key] = Level(self, layers)
                self._layers |= {(row, key[row]): as_packed(own, level.maps, row) for row, own in enumerate(layers)}
            return self._levels[key]

    def _layer(self, row: int, times: int) -> Layer:
        if (row, times) not in self._layers:
            cue = self.cues[row].doubled() if times < 0 else self._in_pyramid(row, times)
            self._layers[row, times] = layer_of(cue, any(each.place == cue.place for each in surfaces_in(self.cues)))
        return self._layers[row, times]

    def _in_pyramid(self, row: int, times: int) -> Cue:
        pyramid = self._pyramids[row]
        while len(pyramid) <= times:
            pyramid.append(pyramid[-1].halved())
        return pyramid[times]

    def corners(self, anchors: Sequence[int], cues: Sequence[Cue]) -> dict[int, Corners]:
        """As `corners_seen_from`, for a level's cues. Levels that are finer than a sketch share theirs."""
        with self._lock:
            cues = tuple(self._sketched(row, cue) for row, cue in enumerate(cues))
        with self._corners_lock:
            if cues not in self._corners:
                self._corners[cues] = corners_seen_from(anchors, cues)
            return self._corners[cues]

    def _sketched(self, row: int, cue: Cue) -> Cue:
        if max(cue.image.shape) < 2 * STEREO.least_side_px:
            return cue
        times = int(np.log2(max(self.cues[row].image.shape) / STEREO.least_side_px))
        return self._in_pyramid(row, max(times, 0))

    @cached_property
    def anchors(self) -> list[int]:
        """The places from which parts are looked for: the first, then those with depth. The others only confirm."""
        with_depth = {cue.place for cue in surfaces_in(self.cues)}
        places = sorted(set(self.places), key=lambda place: (place > 0, place not in with_depth, place))
        return places[: SEARCH.anchors_with_depth if with_depth else SEARCH.anchors]

    @cached_property
    def tells_range(self) -> bool:
        return len(set(self.places)) > 1 or self.has_depth

    def cue_of(self, view: int) -> int:
        for index, cue in enumerate(self.cues):
            if cue.view == view:
                return index
        raise InputError("boxes", f"view {view} has no image in use", "Give boxes in views that have one")


def _usual_depth(surface: Cue) -> float:
    """The median of a coarse grid of readings, or 0 if it has none."""
    step = max(surface.image.shape) // 64 + 1
    depths = surface.image[::step, ::step, 0]
    return float(np.median(depths[depths > 0])) if (depths > 0).any() else 0.0


def _meeting_point(cues: Sequence[Cue]) -> Floats | None:
    """The point nearest to the middle rays of all images, if these converge."""
    poses = invert(np.array([cue.camera_from_first for cue in cues]))
    middles = np.array([cue.camera.rays(np.array([cue.camera.width, cue.camera.height]) / 2) for cue in cues])
    rays, eyes = unit(rotate(poses[:, :3, :3], middles)), poses[:, :3, 3]
    if (rays @ rays.T).min() > np.cos(np.radians(RESOLUTION.least_convergence_deg)):
        return None
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    spot = np.linalg.lstsq(across.sum(axis=0), rotate(across, eyes).sum(axis=0))[0]
    return spot if (np.vecdot(spot - eyes, rays) > 0).all() else None


class Level:
    """A capture at one resolution, with its edges found."""

    def __init__(self, capture: PreparedCapture, layers: Sequence[Layer]) -> None:
        self.places, self.anchors = capture.places, capture.anchors
        # A capture holds its levels, and must be freed as soon as it is let go.
        self._capture = proxy(capture)
        self.cues = [layer.cue for layer in layers]
        self.whole_cameras = [cue.camera for cue in capture.cues]
        """At full resolution, as boxes are."""
        self.edges = [layer.points for layer in layers]
        self.maps = pack_maps(layers)
        self.viewpoints = [np.flatnonzero(np.equal(self.places, place)) for place in sorted(set(self.places))]
        """The cues of each place."""
        self.has_depth = capture.has_depth
        self.leading = [own for own in self.viewpoints if own[0] in self.anchors]
        """The viewpoints that suffice to screen rough poses."""
        self._edges: dict[int, Edges] = {}
        self._scans: dict[tuple[int, bool], Scan] = {}

    def edges_beside(self, index: int) -> Edges:
        """All edges seen from a cue's place, in its axes, by their x."""
        if index not in self._edges:
            found = []
            for cue, points, place in zip(self.cues, self.edges, self.places, strict=True):
                if points and place == self.places[index]:
                    turn = (self.cues[index].camera_from_first @ invert(cue.camera_from_first))[:3, :3]
                    found.append((unit(points.rays @ turn.T), points.tangents @ turn.T, points.strengths))
            rays, tangents, strengths = map(np.concatenate, zip(*found, strict=True))
            order = np.argsort(rays[:, 0])
            self._edges[index] = rays[order], tangents[order], strengths[order]
        return self._edges[index]

    def shows_small(self, surface: int, radius: float) -> bool:
        """Whether a part of this radius is small in a depth image."""
        depth = self.cues[surface]
        return bool(radius * depth.camera.matrix[0, 0] < SEARCH.most_narrow_radius_px * _usual_depth(depth))

    def scan(self, surface: int, radius: float) -> Scan:
        """As it suits a part of this radius."""
        depth = self.cues[surface]
        with_narrow = self.shows_small(surface, radius)
        if (surface, with_narrow) not in self._scans:
            beside = [
                (points, cue)
                for cue, points, place in zip(self.cues, self.edges, self.places, strict=True)
                if points and place == self.places[surface]
            ]
            lifts = [partial(lifted_edges, points, cue, depth) for points, cue in beside]
            smooth, *edges = side_by_side(partial(smooth_points, surfaces_in([depth])[0], with_narrow), *lifts)
            has_picture = any(not isinstance(cue, DepthCue) for _, cue in beside)
            self._scans[surface, with_narrow] = Scan(smooth, np.vstack(edges), has_picture)
        return self._scans[surface, with_narrow]

    @cached_property
    def cloud(self) -> Floats:
        """Roughly where the edges are that no depth image covers, in the first camera's frame."""
        anchors = [each for each in self.anchors if self.edges[each] and self.maps.depth_of[each] < 0]
        corners = self._capture.corners(anchors, self.cues)
        clouds = [edges_in_space(own, points) for row, own in corners.items() if (points := self.edges[row])]
        cloud = np.concatenate([np.zeros((0, 3)), *clouds])
        for surface in surfaces_in(self.cues):
            cloud = cloud[~_are_covered(cloud, surface)]
        return cloud


def _are_covered(points: Floats, surface: Cue) -> Mask:
    """Which points a depth image has readings around. The narrow shadow beside a part is no gap."""
    side = 2 * SEARCH.narrow_gap_px + 1
    is_read = cv2.dilate((surface.image[..., 0] > 0).view(np.uint8), np.ones((side, side), np.uint8))
    pixels = np.rint(surface.camera.project(transform(surface.camera_from_first, points)))
    is_covered = ((pixels >= 0) & (pixels < is_read.shape[::-1])).all(axis=1)
    is_covered[is_covered] = is_read[tuple(pixels[is_covered, ::-1].astype(np.intp).T)] > 0
    return is_covered
