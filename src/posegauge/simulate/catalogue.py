"""The built-in parts, chosen to cover what makes pose estimation fail, and the tags of any part."""

from collections.abc import Sequence
from dataclasses import replace

from posegauge.errors import InputError
from posegauge.model.part import Part
from posegauge.simulate.parts import bracket, bushing, capsule, clamp, gear, nut, tee

_THIN_SHARE, _SMALL_MM = 0.05, 30.0


def built_in_parts(names: Sequence[str] | None = None) -> list[Part]:
    listed = [
        (bracket(), "aluminium", "prismatic"),
        (clamp(), "plastic", "prismatic"),
        (tee(), "steel", "thin"),
        (nut(22), "brass", "small"),
        (bushing(), "black-oxide", "round"),
        (capsule(), "polished-steel", "feature-poor"),
        (gear(), "steel", "toothed"),
    ]
    parts = {
        part.name: replace(part, tags={"material": material, "geometry": geometry})
        for part, material, geometry in listed
    }
    if unknown := [name for name in names or () if name not in parts]:
        raise InputError("objects", f"there is no built-in part `{unknown[0]}`", f"Choose among {', '.join(parts)}")
    return [parts[name] for name in dict.fromkeys(names or parts)]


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
