"""Where a part may be: boxes in images, and in them the tiles and distances at which there are edges enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.parts.outlines import PartModel
from posegauge.estimate.plain_options import TILES
from posegauge.estimate.search.scene import Level, PreparedCapture
from posegauge.geometry.camera import Camera
from posegauge.geometry.poses import Floats, Mask, length, transform, unit

TILE_RADII = 4

# A part's centre lies a little behind what is seen of it.
_BEHIND_RADII = 0.2
# One edge pixel in so many is counted. It shares no factor with the number of a pixel's lenders of depth.
THINNING = 5


@dataclass(frozen=True)
class Box:
    """Pixels of the view with this number, among which some instances may lie."""

    view: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, eq=False)
class SearchTile:
    """The part's centre lies within two radii of a ray, about `distance_mm` along it."""

    ray: Floats
    distance_mm: float


def whole_images(scene: PreparedCapture, prepared: object) -> list[Box]:
    return [whole_box(scene.cues[index]) for index in scene.anchors]


def whole_box(cue: Cue) -> Box:
    return Box(cue.view, 0, 0, cue.camera.width, cue.camera.height)


def are_in_boxes(points: Floats, camera: Camera, boxes: Sequence[Box]) -> Mask:
    """For points in the camera's frame."""
    inside, ahead = np.zeros(len(points), bool), points[:, 2] > 0
    x, y = camera.project(points[ahead]).T
    for box in boxes:
        inside[ahead] |= (box.left <= x) & (x <= box.right) & (box.top <= y) & (y <= box.bottom)
    return inside


def tiles_with_edges(level: Level, index: int, boxes: Sequence[Box], model: PartModel) -> list[SearchTile]:
    if level.has_depth and not len(level.cloud):
        return []
    cue, has_cloud = level.cues[index], len(level.cloud) > 0
    camera, focal, sides = cue.camera.pinhole, cue.camera.matrix[0, 0], (cue.camera.width, cue.camera.height)
    rays, tangents, _ = (each[::THINNING] for each in level.edges_beside(index))
    points = transform(cue.camera_from_first, level.cloud[::THINNING]) if has_cloud else rays
    points = points[are_in_boxes(points, level.whole_cameras[index], boxes)]
    if not len(points):
        return []
    least_px = max(TILES.least_radius_px, 0 if has_cloud else TILES.least_radius_share * min(sides))
    nearest = model.radius * max(TILES.nearest_radii, 1.5 * focal / max(sides))
    reach = np.log([nearest, model.radius * focal / least_px]) / np.log(TILES.distance_step)
    pixels, edges = camera.project(points), (camera.project(rays), tangents[:, :2])
    # Distances are counted in steps. The usual one is tried exactly, so that one step covers a level carrier.
    steps = np.log(length(points) + _BEHIND_RADII * model.radius) / np.log(TILES.distance_step)
    first = reach[0] + (np.median(steps) - reach[0]) % 1 if has_cloud else reach[0]
    tiles = []
    for step in np.arange(first, reach[1]):
        seen, distance = pixels[np.abs(steps - step) <= 0.5] if has_cloud else pixels, TILES.distance_step**step
        if THINNING * len(seen) >= TILES.least_edge_radii * model.radius * focal / distance:
            tiles += [SearchTile(ray, float(distance)) for ray in busy_tiles(cue.camera, model, distance, seen, edges)]
    return tiles


def distance_spans(level: Level, index: int, centres: Floats, radius: float) -> Floats:
    """The nearest and farthest distance at which parts may lie whose templates matched at these centres."""
    distances = length(centres)[:, None]
    spans = distances + np.array([-1, 1]) * (TILES.distance_share * distances + _BEHIND_RADII * radius)
    cloud = level.cloud[:: len(level.cloud) // TILES.most_points + 1]
    if len(cloud) < TILES.neighbours or not len(centres):
        return spans
    cloud = transform(level.cues[index].camera_from_first, cloud)
    # Across the ray a radius counts as much as the template's whole span does along it.
    squeeze = radius / (2 * TILES.distance_share * np.median(distances))
    places, sought = (np.column_stack([unit(each), squeeze * np.log(length(each))]) for each in (cloud, centres))
    around = np.sort(length(cloud)[KDTree(places).query(sought, TILES.neighbours)[1]], axis=1)
    narrow = around[:, [1, -2]] + np.array([-1, 1]) * (TILES.stereo_share * distances + radius)
    narrow = np.clip(narrow, spans[:, :1], spans[:, 1:])
    return np.where(narrow[:, 1:] - narrow[:, :1] > radius, narrow, spans)


def busy_tiles(
    camera: Camera, model: PartModel, distance: float, pixels: Floats, edges: tuple[Floats, Floats]
) -> Floats:
    """The middle rays of tiles in which some spot has a part's worth of `pixels` around it, and `edges` that turn.

    Both are thinned. The edges are pixels and their tangents.
    """
    radius_px, size_px = np.array([model.radius, model.size]) * camera.matrix[0, 0] / distance
    shape = (np.array([camera.width, camera.height]) / radius_px).astype(np.intp) + 1

    def in_cells(places: Floats, weights: Floats | None = None) -> Floats:
        cells = np.ravel_multi_index(tuple((places / radius_px).astype(np.intp).T), shape, mode="clip")
        return float(THINNING) * np.bincount(cells, weights, shape.prod()).reshape(shape)

    def around(counts: Floats) -> Floats:
        return np.asarray(cv2.boxFilter(counts, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT), float)

    counts, places = in_cells(pixels), edges[0]
    x, y = edges[1].T
    # The smaller eigenvalue of the tangents' scatter is the length that runs across the rest.
    both, level, slanted = (around(in_cells(places, each)) for each in (x * x + y * y, x * x - y * y, 2 * x * y))
    has_turns = (both - np.hypot(level, slanted)) / 2 >= TILES.least_cross_sizes * size_px
    busy = np.argwhere((around(counts) >= TILES.least_edge_radii * radius_px) & (counts > 0) & has_turns)
    shifts = np.argwhere(np.ones((TILE_RADII, TILE_RADII)))
    tilings = [np.unique((busy + shift) // TILE_RADII, axis=0) * TILE_RADII - shift for shift in shifts]
    corners = tilings[np.argmin([len(each) for each in tilings])]
    return camera.pinhole.rays((corners + TILE_RADII / 2) * radius_px)
