"""Convert a native IPD set to BOP's layout."""

from os import PathLike
from pathlib import Path

from posegauge.errors import InputError
from posegauge.formats.ipd.conversion import Conversion, convert_ipd
from posegauge.formats.output import new_summary, require_room, write_folder
from posegauge.parameters import parameter
from posegauge.workflows.guards import guarded


@guarded
def convert_dataset(
    dataset: str | PathLike[str], out: str | PathLike[str], *, split: str = "test", depth_scale: float | None = None
) -> Conversion:
    """Write one `split` of the native set `dataset` to the folder `out`, as a multi-sensor BOP set.

    `depth_scale` is the millimetres per unit of the depth images, by default as the set states or its labels imply.
    """
    if depth_scale is not None and depth_scale <= 0:
        raise InputError(parameter("depth_scale"), f"it is {depth_scale:g}", "Give a number above zero")
    require_room(Path(out), [], "convert")
    made = convert_ipd(Path(dataset), split, depth_scale)
    found = {"object_ids": made.object_ids, "sensors": made.sensors, "notes": made.notes}
    summary = new_summary("convert", options={"split": split, "depth_scale": depth_scale}, **found)
    write_folder(Path(out), summary, made.files)
    return made
