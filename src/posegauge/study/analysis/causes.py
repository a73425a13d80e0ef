"""Why a part is hard: what its images show, measured where it is known to be."""

from dataclasses import replace

import cv2
import numpy as np

from posegauge.formats.images.reading import png_text
from posegauge.geometry.poses import Poses, invert, length, transform
from posegauge.imaging.fusion import best_exposure
from posegauge.imaging.stack import CLIPPED_SHARE, make_stack
from posegauge.model.backdrop import backdrop
from posegauge.model.capture import View
from posegauge.model.part import Part
from posegauge.model.poses import Estimates, Labels
from posegauge.model.recording import Recording
from posegauge.raycast.overlay import close_up
from posegauge.raycast.silhouettes import PartRenderer, whole_image
from posegauge.study.analysis.hardest import HardCase, Inspection, SeenPlace
from posegauge.study.analysis.judging import SeenScene, frames_of, recording_of
from posegauge.study.plan import StudyPlan
from posegauge.study.run.estimations import develop

_DARK_LEVEL = 0.05
_SAME_PLACE_MM = 10.0


def inspect_instance(plan: StudyPlan, cameras_name: str, fusion: str, scene: SeenScene, row: HardCase) -> Inspection:
    cameras, part = plan.camera_sets[cameras_name], plan.parts[row["part"]]
    reference = recording_of(plan, cameras_name, scene)
    if (pose := _where(plan, reference, row)) is None or part.mesh is None:
        return {}
    frame, renderer = next(each for each in frames_of(scene) if each.name == row["frame"]), PartRenderer(part.mesh)
    facts = plan.source.facts(cameras, frame)
    raw = plan.source.view(cameras, frame, 0)
    (view,) = develop(plan, cameras, fusion, raw)
    if (picture := backdrop(view)) is None:
        return {}
    camera = replace(view.camera, width=picture.shape[1], height=picture.shape[0])
    silhouette = renderer.render(camera, pose)
    if not (mask := silhouette.depth > 0).any():
        return {"measures": {"pixels_across": 0.0}}
    inside = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1][mask]
    # The mean distance to the edge of a strip is a quarter of its width.
    measures = {"pixels_across": float(np.sqrt(mask.sum())), "width_px": float(4 * (inside.mean() - 0.5))}
    measures |= _exposure(raw, fusion, renderer, pose)
    if (
        "depth" in cameras.use
        and (number := next((index for index, each in enumerate(facts) if each.has_depth), None)) is not None
    ):
        scan = plan.source.view(cameras, frame, number) if number else raw
        moved = scan.camera_from_world @ invert(raw.camera_from_world) @ pose if number else pose  # type: ignore[arg-type,operator]
        if (readings := _on_part(scan, scan.images["depth"](), renderer, moved)).size:
            measures["no_depth"] = float(np.mean(~(readings > 0)))
    near = _nearest(
        reference.estimates, row["frame"], part.name, transform(pose, part.shape.centre), plan, 2 * part.shape.radius
    )
    crop = close_up(picture, camera, [(renderer, pose)], [] if near is None else [(renderer, near)])
    return {"measures": measures, "png": png_text(crop)}


def _where(plan: StudyPlan, reference: Recording, row: HardCase) -> Poses | None:
    """Its label, or else a good estimate of it, carried to this frame by the robot's motion."""
    if reference.labels and row["x_mm"] is not None:
        return _nearest(reference.labels, row["frame"], row["part"], _place(row), plan, np.inf)
    if reference.labels:
        return _least_found(reference.labels, reference.estimates, row["frame"], plan.parts[row["part"]])
    if not (sighting := row["sighting"]):
        return None
    pose = _nearest(reference.estimates, sighting["frame"], row["part"], _place(sighting), plan, 2 * _SAME_PLACE_MM)
    if pose is None or sighting["frame"] == row["frame"]:
        return pose
    if not (reference.robot and reference.hand_eye):
        return None
    here, there = (
        reference.robot.base_from_gripper[reference.robot.frames == each["frame"]][0] for each in (row, sighting)
    )
    mount = reference.hand_eye.mount_from_camera
    return invert(mount) @ (invert(here) @ there if plan.camera_on_robot else here @ invert(there)) @ mount @ pose


def _place(row: SeenPlace) -> np.ndarray:
    return np.array([row["x_mm"], row["y_mm"], row["z_mm"]])


def _least_found(labels: Labels, estimates: Estimates, frame: str, part: Part) -> Poses | None:
    """For an instance that was never seen: the label that is farthest from every estimate."""
    true, seen = (_poses_in(table, frame, part.name) for table in (labels, estimates))
    gaps = length(transform(true, part.shape.centre)[:, None] - transform(seen, part.shape.centre))
    return true[gaps.min(axis=1, initial=np.inf).argmax()] if len(true) else None


def _poses_in(table: Estimates, frame: str, part: str) -> Poses:
    return table.camera_from_part[(table.frames == frame) & (table.parts == part)]


def _nearest(
    table: Estimates, frame: str, part: str, place: np.ndarray, plan: StudyPlan, reach_mm: float
) -> Poses | None:
    poses = _poses_in(table, frame, part)
    gaps = length(transform(poses, plan.parts[part].shape.centre) - place)
    return poses[gaps.argmin()] if (gaps < reach_mm).any() else None


def _on_part(view: View, image: np.ndarray, renderer: PartRenderer, pose: Poses) -> np.ndarray:
    camera = replace(view.camera, width=image.shape[1], height=image.shape[0])
    silhouette = renderer.render(camera, pose)
    return image[silhouette.window.within(whole_image(camera))][silhouette.depth > 0]


def _exposure(view: View, fusion: str, renderer: PartRenderer, pose: Poses) -> dict[str, float]:
    """The shares of the part that are clipped in every exposure used, and dark in every one."""
    loaders = (
        list(view.exposures.values()) or [view.images[name] for name in ("rgb", "gray") if name in view.images][:1]
    )
    if not loaders:
        return {}
    stack = make_stack([load() for load in loaders], needs_times=False)
    used = [best_exposure(stack)] if fusion == "none" else range(len(loaders))
    levels = np.array([_on_part(view, stack.images[index], renderer, pose).max(axis=1) for index in used]) / stack.white
    return {
        "clipped": float(np.mean(levels.min(axis=0) >= CLIPPED_SHARE)),
        "dark": float(np.mean(levels.max(axis=0) < _DARK_LEVEL)),
    }
