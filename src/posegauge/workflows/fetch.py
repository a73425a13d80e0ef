"""Download the Industrial Plenoptic Dataset."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import get_args

from posegauge.errors import InputError
from posegauge.formats.ipd.releases import BOP_URL, LICENCE, NATIVE_URL, fetch_bop, fetch_native
from posegauge.model.choices import Release, ReleasedCamera, require_among
from posegauge.parameters import parameter
from posegauge.workflows.guards import guarded


@guarded
def fetch_dataset(
    release: Release,
    out: str | PathLike[str],
    *,
    accept_licence: bool = False,
    sets: Sequence[str] = ("basket_0",),
    cameras: Sequence[ReleasedCamera] = ("Photoneo",),
    url: str | None = None,
    on_start: Callable[[str], None] | None = None,
) -> list[str]:
    """Download a release of IPD to the folder `out`, or resume that. Returns the parts that have no published mesh.

    It is for non-commercial use only, which `accept_licence` agrees to. `sets` and `cameras` choose from the native
    release, and `url` is a mirror. `on_start` is given the licence's notice before the first download.
    """
    require_among("release", release, get_args(Release))
    for camera in cameras:
        require_among("cameras", camera, get_args(ReleasedCamera))
    if not accept_licence:
        raise InputError(release, LICENCE, f"Pass {parameter('accept_licence', True)} if your use is allowed")
    url = (url or (BOP_URL if release == "ipd-bop" else NATIVE_URL)).rstrip("/")
    if not url.startswith(("https://", "http://")):
        raise InputError(parameter("url"), f"`{url}` is not a web address", "Start it with https://")
    if on_start:
        on_start(f"{LICENCE}.")
    if release == "ipd-native":
        return fetch_native(Path(out), sets, cameras, url)
    fetch_bop(Path(out), url)
    return []
