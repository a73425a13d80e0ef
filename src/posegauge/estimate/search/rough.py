"""Thousands of rough poses of a part's centre, from the boxes of one view."""

from collections.abc import Sequence

import numpy as np

from posegauge.estimate.cues.surface_points import Scan
from posegauge.estimate.groups import ranks_and_sizes
from posegauge.estimate.options import SEARCH, VOTING
from posegauge.estimate.plain_options import RESTING
from posegauge.estimate.search.agreement import agreed_votes
from posegauge.estimate.search.context.ground import Ground
from posegauge.estimate.search.landmarks import Landmarks, distances_to
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import (
    THINNING,
    Box,
    SearchTile,
    are_in_boxes,
    busy_tiles,
    distance_spans,
    tiles_with_edges,
    whole_box,
)
from posegauge.estimate.search.scene import Level, PreparedCapture
from posegauge.estimate.search.screening import FREE, POSES_A_PIECE, fit_poses, place_along_rays
from posegauge.estimate.search.templates import Matches, RestingTemplates
from posegauge.estimate.threads import in_pieces
from posegauge.geometry.poses import (
    Floats,
    Indices,
    Poses,
    invert,
    length,
    transform,
    unit,
)


class Lookout:
    """One view's boxes, in which one part is sought."""

    def __init__(self, scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> None:
        self._prepared, self._boxes, self._radius = prepared, boxes, prepared.model.radius
        self._scene = scene
        self._level: Level = scene.suited_to(prepared.model)
        self._index = scene.cue_of(boxes[0].view)
        self._cue = scene.cues[self._index]
        self._first_from_cue = invert(self._cue.camera_from_first)
        self._depth_cue = self._level.maps.depth_of[self._index]
        # Parts share their scans, so these are made before each part gets its own thread.
        self._scan = self._level.scan(self._depth_cue, self._radius) if self._depth_cue >= 0 else None

    def anywhere(self) -> Poses:
        """Point pairs vote where the view has depth, and elsewhere templates are matched."""
        level, index = self._level, self._index
        if self._scan:
            return self._voted(self._scan)
        tiles = tiles_with_edges(level, index, self._boxes, self._prepared.model)
        matches = self._best(self._prepared.templates.search(level.edges_beside(index), tiles), SEARCH.matched_poses)
        return self._placed(matches, distance_spans(level, index, matches.centres, self._radius))

    def in_layer(self, landmarks: Landmarks, layer: Ground) -> Poses:
        edges = landmarks.other_edges(self._level, self._index)
        tiles = self._tiles_on(layer, 0.0, landmarks)
        matches = self._best(self._prepared.templates.search(edges, tiles), SEARCH.matched_poses)
        rays = unit(matches.centres)
        distances = np.minimum(self._distances(layer, 0.0, rays), 2 * length(matches.centres))[:, None]
        slack = landmarks.slack(transform(self._first_from_cue, distances * rays), self._radius)
        return self._placed(matches._replace(centres=distances * rays), distances + np.outer(slack, [-1, 1]))

    def on_ground(self, landmarks: Landmarks, ground: Ground) -> Poses:
        """Only poses in which the part can rest there. They are so few that even faint ones come to be judged."""
        footings, up = self._prepared.footings, self._cue.camera_from_first[:3, :3] @ ground.normal
        templates = RestingTemplates(self._prepared.tiles, footings, self._radius, up)
        tiles = self._tiles_on(ground, float(np.median(templates.heights)), landmarks, is_from_above=True)
        coarse = self._scene.suited_to(self._prepared.model, least_size_mm=RESTING.coarse_radii * self._radius)
        matches = templates.search(landmarks.other_edges(coarse, self._index), tiles)
        matches = self._best(matches, SEARCH.resting_poses)
        rays = unit(matches.centres)
        distances = self._distances(ground, templates.heights[matches.templates], rays)
        poses = templates.poses_of(matches._replace(centres=np.nan_to_num(distances, posinf=0)[:, None] * rays))
        return self._first_from_cue @ poses[distances < np.inf]

    def _voted(self, scan: Scan) -> Poses:
        cue = self._cue
        ballot = VOTING.small_parts if self._level.shows_small(self._depth_cue, self._radius) else VOTING.large_parts
        if self._boxes != [whole_box(cue)]:
            scan = scan._replace(surface=self._in_boxes(scan.surface), edges=self._in_boxes(scan.edges))
        poses, votes = self._prepared.pairs.vote(scan, ballot, SEARCH.most_references, self._prepared.skin.is_sheet)
        votes = agreed_votes(self._prepared, poses, votes)
        count = max(SEARCH.voted_poses, round(ballot.kept_share * len(poses)))
        centres = transform(cue.camera_from_first, poses[:, :3, 3])
        return poses[_best_here_and_there(centres, votes, self._radius, count)]

    def _in_boxes(self, points: Floats) -> Floats:
        seen = transform(self._cue.camera_from_first, points[:, :3])
        return points[are_in_boxes(seen, self._cue.camera, self._boxes)]

    def _distances(self, plane: Ground, height: float | Floats, rays: Floats) -> Floats:
        return distances_to(plane, height, self._cue.camera_from_first, rays)

    def _tiles_on(
        self, plane: Ground, height: float, landmarks: Landmarks, is_from_above: bool = False
    ) -> list[SearchTile]:
        """At this height above the plane, where edges near the landmarks are left to explain."""
        camera, model = self._level.cues[self._index].camera, self._prepared.model
        rays, tangents, _ = (each[::THINNING] for each in landmarks.other_edges(self._level, self._index))
        distances = self._distances(plane, height, rays)
        rows = np.flatnonzero(distances < np.inf)
        points = distances[rows, None] * rays[rows]
        is_sought = are_in_boxes(points, self._cue.camera, self._boxes)
        rows = rows[is_sought & landmarks.are_near(transform(self._first_from_cue, points))]
        if not len(rows):
            return []
        edges = camera.pinhole.project(rays[rows]), tangents[rows, :2]
        # A tile that lies on the plane is foreshortened in the image.
        facing = np.abs(rays[rows] @ self._cue.camera_from_first[:3, :3] @ plane.normal) if is_from_above else 1
        middles = unit(busy_tiles(camera, model, np.max(distances[rows] / facing), edges[0], edges))
        reaches = np.clip(self._distances(plane, height, middles), distances[rows].min(), distances[rows].max())
        return [SearchTile(ray, float(reach)) for ray, reach in zip(middles, reaches, strict=True)]

    def _best(self, matches: Matches, count: int) -> Matches:
        rows = _best_here_and_there(matches.centres, matches.scores, self._radius, count)
        return Matches(matches.centres[rows], matches.templates[rows], matches.scores[rows])

    def _placed(self, matches: Matches, spans: Floats) -> Poses:
        """Each is fitted to its own image, and then moved along its ray, within its span, to suit the others."""
        level, tiles = self._level, self._prepared.tiles
        poses = self._first_from_cue @ self._prepared.templates.poses_of(matches)
        own = np.equal(level.places, level.places[self._index]) & (level.maps.kinds >= 0)
        plan = np.array(SEARCH.template_widths), SEARCH.plain_samples, FREE

        def placed(rows: slice) -> Poses:
            fitting = fit_poses(level.maps, own, tiles, self._radius, poses[rows], *plan)
            return place_along_rays(level.maps, tiles, self._radius, fitting, spans[rows], self._index)

        return np.concatenate(in_pieces(placed, len(poses), POSES_A_PIECE))


def lookouts(scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> list[Lookout]:
    views = sorted({box.view for box in boxes})
    return [Lookout(scene, prepared, [box for box in boxes if box.view == view]) for view in views]


def _best_here_and_there(centres: Floats, scores: Floats, radius: float, count: int) -> Indices:
    """By score, lowered by the rank among neighbours, lest the echoes of a clear part crowd out a faint one."""
    distance = np.median(centres[:, 2]) if len(centres) else 1.0
    order = np.argsort(-scores, kind="stable")
    cells = (np.floor(centres[:, :2] / centres[:, 2:] * (2 * distance / radius)) @ [1, 1e6]).astype(np.intp)[order]
    lowered = scores[order] / (1 + ranks_and_sizes(cells)[0]) ** SEARCH.rank_power
    kept = np.sort(np.argsort(-lowered, kind="stable")[:count])
    # Neighbours stay together, and find their pixels in the processor's cache.
    return order[kept[np.argsort(cells[kept], kind="stable")]]
