"""What the images say of each instance, of the meshes and of the lens, in sentences."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from posegauge.evaluate.images.bias import FLIP_DEG
from posegauge.evaluate.images.reference import ImageReference
from posegauge.geometry.poses import Poses, angle_between, length, transform
from posegauge.model.finding import Finding
from posegauge.model.image_figures import PartBias
from posegauge.model.part import Part
from posegauge.model.survey import Surveyed
from posegauge.parameters import parameter
from posegauge.wording import counted, some_of

_SHIFTED_ORIGIN_MM = 10.0
# A search for symmetries needs a tolerance a little above their deviation.
_ROOM = 1.1

UNCOUNTED = "images_uncounted"
NOTHING_PLACED = Finding(
    "images_show_nothing",
    "The images gave no reference, so the figures are those of Robot Consistency. Either no estimates agree from frame "
    "to frame, or the images show no part. Check the intrinsics, the meshes, that the images are from the camera "
    "whose frame the estimates are in, and that each belongs to its frame.",
    blocks_pass=True,
)


def find_in_reference(reference: ImageReference, harmless: Collection[Surveyed] = ()) -> list[Finding]:
    """The outcome does not depend on which of their poses the `harmless` instances have."""
    found = [each for entry in reference.entries for each in _on_instance(reference, entry, entry in harmless)]
    found += [*_on_surplus(reference), *_on_meshes(reference)]
    if lens := reference.survey.lens:
        text = (
            f"The images do not fit the lens: they ask for another distortion or principal point, or a focal length "
            f"that differs by {lens.focal_percent:+.2f} %. That would move the reference by {lens.move_mm:.2g} mm. "
            "Calibrate the camera again; if its calibration is sound, check the robot's."
        )
        found.append(Finding("lens_misfit", text, {"move_mm": lens.move_mm}, blocks_pass=True))
    if frames := reference.unmatched_frames:
        read = len(frames) + int(reference.survey.is_fitted.sum())
        text = (
            f"In {len(frames)} of the {read} frames that were read, the images do not show the parts where the robot "
            f"puts them: {some_of(frames)}. Check that they are lit, and that image and robot pose belong together. "
            "There the reference rests on the robot alone, and no label is made."
        )
        found.append(Finding("images_unmatched", text, {"frames": frames}))
    if names := [part.name for part in reference.run.parts if part.mesh is None]:
        text = f"There is no mesh for {some_of(names)}, so the images cannot place it and its estimates count as false."
        found.append(Finding("no_mesh", text, {"parts": names}, blocks_pass=True))
    if names := uncounted(reference):
        shown = Counter(reference.part_of(entry).name for entry in reference.entries)
        text = (
            f"Nothing says how many of {some_of(names)} there are. The search of the images may miss the same instance "
            f"as the estimator does. If the counts that they show are right, give them: "
            f"{parameter('expect', {name: shown[name] for name in names})}."
        )
        found.append(Finding(UNCOUNTED, text, {"parts": names}, True, tuple(names)))
    return found


def uncounted(reference: ImageReference) -> list[str]:
    """No search proves that there is nothing more, so only the user can give a count."""
    names = (reference.part_of(entry).name for entry in reference.entries)
    return [name for name in dict.fromkeys(names) if name not in reference.expect]


def find_in_biases(biases: Mapping[str, PartBias]) -> Iterator[Finding]:
    for name, bias in biases.items():
        if bias["mvd_mm"] > bias["margin_mm"] and np.linalg.norm(bias["turn_deg"]) <= FLIP_DEG:
            shift = ", ".join(f"{each:+.2f}" for each in bias["shift_mm"])
            text = (
                f"{name}: the estimates share a bias of {bias['mvd_mm']:.2f} ± {bias['margin_mm']:.2f} mm in the "
                f"part's frame, such as a shifted CAD origin gives: a shift of ({shift}) mm and a turn of "
                f"{np.linalg.norm(bias['turn_deg']):.1f} degrees. Without it, their mean error would be "
                f"{bias['scatter_mm']:.2f} mm."
            )
            yield Finding("part_bias", text, {"part": name})


def _on_instance(reference: ImageReference, entry: Surveyed, is_harmless: bool) -> Iterator[Finding]:
    part, title = reference.part_of(entry), reference.title(entry)
    details: dict[str, object] = {"part": part.name, "instance": title}
    # A BOP set numbers its parts, and two bare numbers would read as one.
    if part.name.isdigit():
        title = f"instance {title.removeprefix(part.name).strip()} of part {part.name}"
    if not entry.is_placed:
        text = (
            f"The images cannot place {title}: they show {max(entry.support, 0):.0%} of its outline. It may be hidden, "
            "too faint or not there, or its mesh may be wrong. Its errors are only a lower bound."
        )
        yield Finding("instance_not_placed", text, details, True, (part.name,))
        return
    if entry.is_faint:
        text = (
            f"The images show too little of the outline of {title} to be sure of its pose. "
            "Check its mesh, and the lighting."
        )
        yield Finding("instance_faint", text, details, True, (part.name,))
    if slip := entry.slip:
        first, last = (reference.run.frames[slip.frames[end]] for end in (0, -1))
        if slip.move_mm is None:
            seen = f"do not show {title} in its place. It has moved or is hidden"
        else:
            seen = f"show {title} {slip.move_mm:.2g} mm from its place in the others. It has moved"
        text = f"Frames {first} to {last} {seen}, so its poses there are not checked. Fasten it, or leave them out."
        yield Finding("instance_moved", text, details, True, (part.name,))
    if entry.rival is not None:
        if entry.rival.kind == entry.kind:
            turn = _turn_deg(part.exact, entry.carrier_from_part, entry.rival.carrier_from_part)
            other = f"itself turned by {turn:.0f} degrees" if turn > FLIP_DEG else "itself in a place close by"
            remedy = "Add views that show the difference, or declare the symmetry if it does not matter."
            if is_harmless:
                remedy = "The outcome is the same either way, but the MVD holds only for the one that was taken."
            elif turn > FLIP_DEG:
                remedy += _declaration(part, entry.carrier_from_part, entry.rival.carrier_from_part)
        else:
            other, remedy = (
                f"the look-alike {reference.part_of(entry.rival).name}",
                "Add views that show the difference.",
            )
        text = f"The images cannot tell {title} from {other}. {remedy}"
        yield Finding("instance_ambiguous", text, details, not is_harmless, (part.name,))
    if entry.guess is None:
        if not reference.has_estimate(entry):
            yield Finding("never_found", f"The images show {title}, which the estimator never found.", details)
        return
    kind, guessed = reference.guess.kinds[entry.guess], reference.guess.carrier_from_part[entry.guess]
    centres = transform(np.array([guessed, entry.carrier_from_part]), part.shape.centre)
    if kind != entry.kind:
        text = (
            f"A look-alike: what the estimator takes for {reference.guess.parts[kind].name} is {title} in the images."
        )
        yield Finding("look_alike", text, details)
    elif (turn := _turn_deg(part.exact, guessed, entry.carrier_from_part)) > FLIP_DEG:
        text = f"A constant flip: the estimates of {title} are turned by {turn:.0f} degrees from what the images show."
        yield Finding("constant_flip", text, details)
    elif (gap := float(length(centres[0] - centres[1]))) > _SHIFTED_ORIGIN_MM:
        text = (
            f"The estimates of {title} lie {gap:.0f} mm from where the images show it. The estimator's model may have "
            "a shifted CAD origin."
        )
        yield Finding("shifted_origin", text, details)


def _on_surplus(reference: ImageReference) -> Iterator[Finding]:
    for entry in reference.surplus:
        part = reference.part_of(entry)
        place = ", ".join(f"{each:.0f}" for each in transform(entry.carrier_from_part, part.shape.centre))
        frame = "base" if reference.guess.camera_on_robot else "gripper"
        text = (
            f"The images {'may' if entry.is_faint else 'clearly'} show a further {part.name}, at ({place}) mm in the "
            f"{frame}'s frame, which the estimator never found. It is not counted as missed. If it is there, count it "
            f"in {parameter('expect')}."
        )
        yield Finding("further_instance", text, {"part": part.name}, not entry.is_faint, (part.name,))


def _on_meshes(reference: ImageReference) -> Iterator[Finding]:
    growths = {reference.part_of(entry).name: entry.growth for entry in reference.placed if not entry.fits_mesh}
    for name, growth in growths.items():
        text = (
            f"{name} looks {abs(growth):.1%} {'larger' if growth > 0 else 'smaller'} in the images than its mesh. "
            "Check the mesh; if all parts do, check the focal length and the scale of the robot's log."
        )
        yield Finding("mesh_misfit", text, {"part": name}, True, (name,))
    stretches = {reference.part_of(entry).name: entry.stretch_mm for entry in reference.placed if entry.stretch_mm}
    for name in sorted(stretches.keys() - growths.keys()):
        text = (
            f"{name} is about {abs(stretches[name]):.2g} mm {'longer' if stretches[name] > 0 else 'shorter'} in the "
            "images than its mesh, along one of its axes. Check that the mesh is of this variant of the part."
        )
        yield Finding("mesh_misfit", text, {"part": name}, True, (name,))


def _turn_deg(part: Part, one: Poses, other: Poses) -> float:
    return float(np.degrees(angle_between(part.symmetry.align(one[None], other[None])[0], other)))


def _declaration(part: Part, one: Poses, other: Poses) -> str:
    """Ready to paste, if the mesh nearly has the symmetry that takes one pose to the other."""
    assert part.mesh is not None
    searched = Part.from_mesh(part.name, part.mesh)
    tolerances_mm = sorted(_ROOM * near.deviation_mm for near in searched.near_symmetries)
    for looser in chain([searched.loosest], (Part.from_mesh(part.name, part.mesh, each) for each in tolerances_mm)):
        if _turn_deg(looser, one, other) <= FLIP_DEG:
            declaration = replace(looser, unit=part.unit).declaration()
            return f" To declare it, save this as {part.name}_symm.json beside the mesh:\n{declaration}"
    return ""


def blind_spots(reference: ImageReference) -> list[str]:
    spots = [
        "The reference takes the intrinsics and the scale of the robot's motion as given. A focal length that is a "
        "little off moves it along the camera's axis, as it does the estimates.",
        "An instance is only counted if the estimates or a search of a few frames show it, and its mesh was given.",
    ]
    if not reference.guess.has_hand_eye:
        spots.append("No hand-eye transform was given, so the error of the cell's own is not checked.")
    if unread := int(np.count_nonzero(~reference.survey.is_fitted)):
        spots.append(
            f"In {counted(unread, 'frame')} whose images were not fitted, the robot's error is in the figures."
        )
    return spots
