"""Choose Mitsuba's back end. With LLVM 16 or older its first render aborts the process, so a child tries first."""

import os
import re
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from posegauge.errors import InputError
from posegauge.parameters import parameter

_LIBRARY_SETTING = "DRJIT_LIBLLVM_PATH"
_OLDEST_LLVM = 17
_TRIAL = """
import mitsuba as mi
mi.set_variant("llvm_ad_rgb")
scene = mi.cornell_box()
scene["sensor"]["film"].update(width=4, height=4)
mi.render(mi.load_dict(scene), spp=1).numpy()
"""


def load_mitsuba(polarized: bool) -> Any:
    """Mitsuba, set to a variant that works here: with LLVM if it can, which is several times faster."""
    if find_spec("mitsuba") is None:
        remedy = "Install posegauge[sim], or use the draft renderer"
        raise InputError(parameter("renderer", "physical"), "it needs an optional package", remedy)
    variants = (
        ("llvm_ad_rgb", "llvm_ad_mono_polarized") if has_working_llvm() else ("scalar_rgb", "scalar_spectral_polarized")
    )
    import mitsuba

    mitsuba.set_variant(variants[polarized])
    mitsuba.set_log_level(mitsuba.LogLevel.Error)
    return mitsuba


@cache
def has_working_llvm() -> bool:
    # Once Dr.Jit is imported it keeps the library that it found, so only the present setting can be tried.
    if _LIBRARY_SETTING not in os.environ and "drjit" not in sys.modules and (newest := _newest_llvm()):
        os.environ[_LIBRARY_SETTING] = str(newest)
    try:
        trial = subprocess.run([sys.executable, "-I", "-c", _TRIAL], capture_output=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


def _newest_llvm() -> Path | None:
    versions = {
        int(found[1]): path
        for pattern in ("lib*/libLLVM*.so*", "lib/*-linux-gnu/libLLVM*.so*")
        for path in Path("/usr").glob(pattern)
        if (found := re.match(r"libLLVM(?:-|\.so\.)(\d+)", path.name))
    }
    return versions[max(versions)] if versions and max(versions) >= _OLDEST_LLVM else None
