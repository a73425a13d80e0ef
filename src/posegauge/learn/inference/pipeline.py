"""A trained model as the stages of an `Estimator`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch

from posegauge.errors import InputError
from posegauge.estimate.cues.cue import Cue
from posegauge.estimate.cues.kinds.depth import surfaces_in
from posegauge.estimate.estimator import Stages, keep_candidate
from posegauge.estimate.judging import judged
from posegauge.estimate.options import DESCENT
from posegauge.estimate.refine.descent import Prior, Refined, refine_one
from posegauge.estimate.search.context.ground import Ground
from posegauge.estimate.search.judged import Candidates
from posegauge.estimate.search.prepared import PreparedPart
from posegauge.estimate.search.regions import Box
from posegauge.estimate.search.scene import PreparedCapture
from posegauge.geometry.poses import Floats, Poses, invert, length, rotate, transform, unit
from posegauge.learn.contrast import standardised
from posegauge.learn.crops import crop_at, network_image, reduced
from posegauge.learn.inference.association import Rays, associate
from posegauge.learn.inference.detection import Detections, detect
from posegauge.learn.inference.lifting import depth_in_box, registered
from posegauge.learn.inference.pnp import SeenCrop, agreement, pose_from
from posegauge.learn.inference.resting import FirstFit, first_fit, ground_under, last_fit
from posegauge.learn.model_folder import read_model
from posegauge.learn.model_state import position_in
from posegauge.learn.networks import best_device, on_device
from posegauge.learn.recipe import mesh_digest
from posegauge.model.part import Part
from posegauge.model.poses import loose_name
from posegauge.parameters import parameter
from posegauge.progress import track

_LEAST_AGREEMENT, _ERROR_RADII = 0.45, 0.035
_BOX_RADII = 1.05
# One viewpoint has one chance at a part, so it also follows up the faintest boxes.
_LEAST_SCORE = 0.2
_LEAST_FACTOR, _MOST_FACTOR = 0.02, 3.0


@dataclass(frozen=True)
class ScoredBox(Box):
    score: float = 1.0


@dataclass(eq=False)
class Seen:
    """What the networks made of one capture, by view."""

    images: dict[int, tuple[Cue, np.ndarray]]
    detections: dict[int, Detections] = field(default_factory=dict)
    instances: dict[Part, list[tuple[Poses, list[SeenCrop]]]] = field(default_factory=dict)
    boxes: dict[PreparedPart, list[Box]] = field(default_factory=dict)
    fits: dict[tuple[PreparedPart, tuple[Box, ...]], FirstFit] = field(default_factory=dict)
    grounds: dict[frozenset[PreparedPart], Ground | None] = field(default_factory=dict)


class LearnedModel:
    """What `train` wrote. Its methods serve singly, too, as stages beside the training-free ones."""

    def __init__(self, folder: str | PathLike[str], snapshot: int | None = None) -> None:
        self._folder = Path(folder)
        self._description, networks = read_model(self._folder, snapshot)
        self._detector, self._keypoints = (on_device(network).eval() for network in networks.values())
        # Masks help the training. Nothing here uses them.
        self._detector.roi_heads.mask_head = None
        self._seen: WeakKeyDictionary[PreparedCapture, Seen] = WeakKeyDictionary()
        self._kinds: dict[Part, int] = {}

    def stages(self, *, refine: bool = True) -> Stages:
        if refine:
            return Stages(detection=self.detection, initial_pose=self.fitted_pose)
        return Stages(detection=self.detection, initial_pose=self.initial_pose, refinement=self.no_refinement)

    def was_trained_on(self, part: Part) -> bool:
        """By its mesh or its name. A name with another mesh is an error when it is used."""
        return loose_name(part.name) in map(loose_name, self._description.names) or (
            part.mesh is not None and mesh_digest(part.mesh) in self._description.digests
        )

    def kind_of(self, part: Part) -> int:
        if part not in self._kinds:
            self._kinds[part] = position_in(self._description.digests, part, self._folder)
        return self._kinds[part]

    def detection(self, scene: PreparedCapture, prepared: PreparedPart) -> list[Box]:
        seen, kind = self.look(scene), self.kind_of(prepared.part)
        seen.boxes[prepared] = [
            ScoredBox(view, *row)
            for view, own in seen.detections.items()
            for row in np.column_stack([own.boxes, own.scores])[own.kinds == kind].tolist()
        ]
        return list(seen.boxes[prepared])

    def adopt(self, scene: PreparedCapture, seen: Seen) -> None:
        """What a model with the same detector saw, which spares this one the look."""
        self._seen[scene] = Seen(seen.images, seen.detections)

    def look(self, scene: PreparedCapture) -> Seen:
        """Runs the detector once on each view."""
        seen, description = self._of(scene), self._description
        for view in track([view for view in seen.images if view not in seen.detections], "Detecting in view"):
            cue, image = seen.images[view]
            factor = description.px_per_mm * description.recipe.distance_mm / cue.camera.matrix[0, 0]
            if not _LEAST_FACTOR < factor < _MOST_FACTOR:
                remedy = "Train one for the distance at which this camera sees the parts"
                raise InputError(self._folder, "the model's scale does not suit this camera", remedy)
            small = self._input([reduced(image, cue.camera, factor)[0]], locally=True)[0]
            found = detect(
                self._detector, small, 2 * description.px_per_mm * max(each.radius for each in description.layouts)
            )
            rows = found.scores >= (_LEAST_SCORE if len({cue.place for cue, _ in seen.images.values()}) > 1 else 0)
            seen.detections[view] = Detections(found.kinds[rows], found.boxes[rows] / factor - 0.5, found.scores[rows])
        return seen

    def initial_pose(self, scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> Candidates:
        """Each box should hold one instance."""
        seen, kind = self._of(scene), self.kind_of(prepared.part)
        surfaces = surfaces_in(scene.cues)
        found = seen.instances[prepared.part] = []
        for centre, is_sure in self._centres(
            seen, surfaces, [box for box in boxes if box.view in seen.images], prepared.part.shape.radius
        ):
            # A guessed distance gives a crop of the wrong size, so the pose from it frames a better one.
            for _ in range(1 if is_sure and len(seen.images) > 1 else 2):
                sights = self._sights(seen, kind, centre)
                if not sights or (pose := pose_from(sights, centre if is_sure else None)) is None:
                    break
                if len(sights) == 1 and surfaces:
                    pose = registered(sights[0], surfaces[0], prepared.model, pose)
                centre = transform(pose, sights[0].layout.points[0])
            else:
                assert pose is not None
                found.append((pose, sights))
        poses, scores = (
            np.reshape([pose for pose, _ in found], (-1, 4, 4)),
            np.array([agreement(sights, pose) for pose, sights in found]),
        )
        return Candidates(poses[scores > _LEAST_AGREEMENT], scores[scores > _LEAST_AGREEMENT])

    def fitted_pose(self, scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> Candidates:
        """The keypoints' poses and their flips and neighbours, fitted to the images, so that rivals can be compared."""
        first = self._first_fit(scene, prepared, boxes)
        if scene.has_depth or not scene.tells_range:
            return last_fit(scene, prepared, first, None)
        # Every part that was looked for shows the ground, so that a rare one profits from the others.
        seen = self._of(scene)
        sought = {**seen.boxes, prepared: boxes}
        if (parts := frozenset(sought)) not in seen.grounds:
            fits = {part: self._first_fit(scene, part, own) for part, own in sought.items()}
            seen.grounds[parts] = ground_under(scene, fits)
        return last_fit(scene, prepared, first, seen.grounds[parts])

    def _first_fit(self, scene: PreparedCapture, prepared: PreparedPart, boxes: Sequence[Box]) -> FirstFit:
        fits, key = self._of(scene).fits, (prepared, tuple(boxes))
        if key not in fits:
            fits[key] = first_fit(scene, prepared, self.initial_pose(scene, prepared, boxes).poses)
        return fits[key]

    def no_refinement(self, scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> Refined:
        """Heatmaps show a part in any crop, so the confidence rests on the detector too."""
        if not self._of(scene).instances.get(prepared.part):
            return keep_candidate(scene, prepared, pose)
        return Refined(pose, self._agreement(scene, prepared, pose) * self._box_score(scene, prepared, pose) ** 0.5)

    def refinement(self, scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> Refined:
        error_mm = max(_ERROR_RADII * prepared.model.radius, 1.0)
        refined = refine_one(
            scene.cues, prepared.model, pose[None], error_mm, Prior(pose, 1.5 * error_mm), DESCENT.thorough
        )
        return judged(scene, prepared, refined)

    def _agreement(self, scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> float:
        """With the heatmaps of the nearest instance. A pose from another stage has none, and counts as agreeing."""
        if not (instances := self._of(scene).instances.get(prepared.part)):
            return 1.0
        sights = min(instances, key=lambda each: float(np.abs(each[0] - pose).max()))[1]
        return float(np.interp(agreement(sights, pose), [_LEAST_AGREEMENT, 1], [0.15, 1]))

    def _box_score(self, scene: PreparedCapture, prepared: PreparedPart, pose: Poses) -> float:
        """Of the best box around its centre in any view, or 1 if the boxes came from another stage."""
        seen, best = self._of(scene), 0.0
        for view, own in seen.detections.items():
            cue = seen.images[view][0]
            pixel = cue.camera.project(transform(cue.camera_from_first @ pose, prepared.part.shape.centre))
            is_around = ((own.boxes[:, :2] < pixel) & (pixel < own.boxes[:, 2:])).all(axis=1)
            best = max(best, own.scores[is_around & (own.kinds == self.kind_of(prepared.part))].max(initial=0))
        return float(best) if seen.detections else 1.0

    def _input(self, images: Sequence[np.ndarray], *, locally: bool = False) -> torch.Tensor:
        batch = torch.from_numpy(np.array(images, np.float32)).to(best_device()).permute(0, 3, 1, 2)
        return standardised(batch, self._description.recipe.input, locally=locally)

    def _of(self, scene: PreparedCapture) -> Seen:
        if scene not in self._seen:
            images, kind = {}, self._description.recipe.input
            for view in sorted({cue.view for cue in scene.cues}):
                pictures = {cue.kind: cue.image for cue in scene.cues if cue.view == view}
                if (image := network_image(pictures, kind)) is not None:
                    images[view] = scene.cues[scene.cue_of(view)], image
            if not images:
                remedy = f"Check {parameter('sensors')} and {parameter('use')}"
                raise InputError(self._folder, f"the model needs {kind} images, and no view has one", remedy)
            self._seen[scene] = Seen(images)
        return self._seen[scene]

    def _centres(
        self, seen: Seen, surfaces: Sequence[Cue], boxes: list[Box], radius: float
    ) -> list[tuple[Floats, bool]]:
        """In the first camera's frame, each with whether its distance was measured."""
        if not boxes:
            return []
        cues = [seen.images[box.view][0] for box in boxes]
        corners = np.array([[(box.left, box.top), (box.right, box.bottom)] for box in boxes])
        poses = invert(np.array([cue.camera_from_first for cue in cues]))
        ends = rotate(
            poses[:, None], unit(np.array([cue.camera.rays(each) for cue, each in zip(cues, corners, strict=True)]))
        )
        rays = Rays(
            np.array([cue.place for cue in cues]),
            poses[:, :3, 3],
            unit(ends.sum(axis=1)),
            length(ends[:, 0] - ends[:, 1]) / 2,
            np.array([box.score if isinstance(box, ScoredBox) else 1.0 for box in boxes]),
        )
        agreed, alone = associate(rays, radius)
        centres = [(centre, True) for centre in agreed]
        for row in alone:
            surface = next((each for each in surfaces if each.place == cues[row].place), None)
            depth = depth_in_box(surface, corners[row].ravel()) if surface else None
            if depth is not None:
                distance = depth / (rays.directions[row] @ poses[row, :3, 2])
            elif len({cue.place for cue, _ in seen.images.values()}) == 1:
                distance = _BOX_RADII * radius / max(rays.angles[row], 1e-6)
            else:
                continue
            centres.append((rays.origins[row] + distance * rays.directions[row], depth is not None))
        return centres

    def _sights(self, seen: Seen, kind: int, centre: Floats) -> list[SeenCrop]:
        """From every view that has the centre in it, whether or not the detector saw the part there."""
        layout, crops = self._description.layouts[kind], []
        for cue, image in seen.images.values():
            own = transform(cue.camera_from_first, centre)
            if own[2] > 2 * layout.radius and (np.abs(cue.camera.project(own) / image.shape[1::-1] - 0.5) < 0.5).all():
                crops.append((cue, crop_at(image, cue.camera, own, layout.radius)))
        if not crops:
            return []
        images = self._input([crop.image for _, crop in crops])
        with torch.inference_mode():
            maps = self._keypoints(images, torch.full((len(crops),), kind, device=images.device)).exp().cpu().numpy()
        return [
            SeenCrop(layout, own, crop.camera, crop.crop_from_camera @ cue.camera_from_first)
            for own, (cue, crop) in zip(maps, crops, strict=True)
        ]
