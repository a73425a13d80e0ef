"""What suits a short-lived process: collect little garbage, and leave without freeing everything."""

import atexit
import gc
import os
import sys
from collections.abc import Callable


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
