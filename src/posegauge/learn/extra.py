"""Say what to install, before anything tries to import it."""

from importlib.util import find_spec

from posegauge.errors import InputError


def require_extra() -> None:
    if lacking := [name for name in ("torch", "torchvision", "timm", "safetensors", "poselib") if not find_spec(name)]:
        remedy = 'In a clone, run pip install ".[learn]", on any system but Linux on ARM'
        raise InputError("the learned pipeline", f"{lacking[0]} is not installed", remedy)
