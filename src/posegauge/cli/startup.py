"""What suits a short-lived process: import only what is used, and leave without freeing everything."""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import lazy_loader

# Each of these packages imports much that a brief command never uses. What it does use is in the module beside it.
_SCIPY_HOMES = {
    "scipy.special": "_ufuncs",
    "scipy.spatial": "_kdtree",
    "scipy.spatial.transform": "_rotation",
    "scipy.sparse.csgraph": "_traversal",
}


def tune_process() -> None:
    # Threads only spin on matrices this small, and the collector would rescan the imports many times over.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000, 50, 50)
    # Once a block this large has been freed, glibc reuses the memory of smaller arrays and no longer maps each anew.
    bytes(30 << 20)


def prepare_quick_exit() -> Callable[[int], None]:
    """Returns the function that takes the exit status. Exit handlers that are registered later still run."""
    statuses: list[int] = []

    @atexit.register
    def leave() -> None:
        if statuses:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])

    return statuses.append


def postpone_numpy_tools() -> None:
    """Importing scipy touches every name of numpy, which would load its Fortran wrapper and its test helpers."""
    import numpy as np

    for name in ("f2py", "testing"):
        setattr(np, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))


def postpone_scipy() -> None:
    for package, home in _SCIPY_HOMES.items():
        if package not in sys.modules:
            _postpone_package(package, home)


def _postpone_package(package: str, home: str) -> None:
    """Run the package's `__init__` only when a name is wanted that its module `home` lacks, or if that has gone."""
    spec = find_spec(package)
    if spec is None or (loader := spec.loader) is None:
        return
    module, lock, is_started = module_from_spec(spec), threading.RLock(), False

    def find(name: str) -> object:
        nonlocal is_started
        # The import system asks for each private module before it imports it, and must hear that there is none.
        is_public = not name.startswith("_")
        if is_public:
            with suppress(ImportError, AttributeError):
                return getattr(import_module(f"{package}.{home}"), name)
        with lock:
            if (is_public or name == "__all__") and not is_started:
                is_started = True
                loader.exec_module(module)
        if name not in vars(module):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return vars(module)[name]

    vars(module)["__getattr__"] = find
    parent, _, own_name = package.rpartition(".")
    sys.modules[package] = vars(sys.modules[parent])[own_name] = module
