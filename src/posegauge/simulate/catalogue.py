"""The built-in parts, chosen to cover what makes pose estimation fail, and the tags of any part."""

from dataclasses import replace

from posegauge.model.part import Part
from posegauge.simulate.parts import bracket, bushing, capsule, clamp, gear, nut, tee

_THIN_SHARE, _SMALL_MM = 0.05, 30.0


def built_in_parts() -> list[Part]:
    listed = [
        (bracket(), "aluminium", "prismatic"),
        (clamp(), "plastic", "prismatic"),
        (tee(), "steel", "thin"),
        (nut(22), "brass", "small"),
        (bushing(), "black-oxide", "round"),
        (capsule(), "polished-steel", "feature-poor"),
        (gear(), "steel", "toothed"),
    ]
    return [replace(part, tags={"material": material, "geometry": geometry}) for part, material, geometry in listed]


def tagged(part: Part, material: str) -> Part:
    """A user's part, with its geometry judged from its size and symmetry."""
    assert part.mesh is not None
    diameter = part.mesh.diameter
    kinds = {
        "small": diameter < _SMALL_MM,
        "thin": min(part.mesh.extents) < _THIN_SHARE * diameter,
        "round": len(part.symmetry.axes) > 0,
    }
    return replace(
        part, tags={"material": material, "geometry": next((kind for kind, fits in kinds.items() if fits), "prismatic")}
    )
