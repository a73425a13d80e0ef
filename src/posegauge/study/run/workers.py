"""Run jobs in local processes or on a Dask cluster. A job takes and returns plain data."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, TypeAlias, TypeVar

import loky
import psutil

from posegauge.errors import InputError
from posegauge.parameters import parameter
from posegauge.study.run.jobs import Answer, perform, whole_code

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
# Loky restarts a worker that has grown by this many bytes. Its own 300 MB is less than a few models take.
_SETTINGS = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "3e9"}
_CONNECT_SECONDS, _PATIENCE_SECONDS = 20, 10
_BYTES_A_WORKER = 3 * 2**30

Job = tuple[Any, ...]
Item = TypeVar("Item")


class LocalWorkers:
    """Each process has a pool of its own, so that a crash is that one job's. `room` jobs may be under way."""

    def __init__(self, count: int) -> None:
        self.count = self.room = count
        self._lanes: list[tuple[Any, Future[Any]]] = []

    def submit(self, job: Job) -> "Future[Any]":
        """The future fails only if the job's process dies."""
        pool = None
        if idle := next((lane for lane in self._lanes if lane[1].done()), None):
            self._lanes.remove(idle)
            pool = None if idle[1].exception() else idle[0]
        pool = pool or loky.ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=_SETTINGS)
        self._lanes.append((pool, future := pool.submit(perform, *job)))
        return future

    def close(self) -> None:
        for pool, _ in self._lanes:
            pool.shutdown(kill_workers=True)


class ClusterWorkers:
    """Dask gives the jobs of a worker that is lost to another."""

    def __init__(self, address: str) -> None:
        # As the caller spells it. Once the study runs, parameters are spelt as its keys.
        self._name = parameter("scheduler")
        if not find_spec("distributed"):
            raise InputError(self._name, "Dask is not installed", 'In a clone, run pip install ".[cluster]"')
        from distributed import Client

        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(self._name, f"{address} does not answer ({error})", "Check the address") from None
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            self._client.close()
            raise InputError(self._name, "it has no workers", f"Start one with `dask worker {address}`") from None
        try:
            is_alike = set(self._client.run(whole_code).values()) == {whole_code()}
        except (ImportError, AttributeError):
            is_alike = False
        if not is_alike:
            self._client.close()
            raise InputError(
                self._name, "a worker lacks this version of posegauge", "Install it there, and restart the worker"
            )
        self._executor: Executor = self._client.get_executor(pure=False)

    @property
    def count(self) -> int:
        with suppress(OSError, RuntimeError):
            if self._client.status == "running":
                return max(sum(self._client.nthreads().values()), 1)
        raise InputError(self._name, "the connection was lost", "Run the study again, which keeps what is done")

    @property
    def room(self) -> int:
        return 2 * self.count

    def submit(self, job: Job) -> "Future[Any]":
        return self._executor.submit(perform, *job)

    def close(self) -> None:
        self._client.close()


Workers: TypeAlias = LocalWorkers | ClusterWorkers


def open_workers(count: int | None, scheduler: str | None) -> Workers:
    """By default a process for each core, as far as the memory goes."""
    if count is not None and (scheduler or not 0 < count <= 1024):
        raise InputError(
            parameter("workers"), f"{count} local processes make no sense here", "Give 1 to 1,024, and no scheduler"
        )
    usual = max(1, min(loky.cpu_count(), psutil.virtual_memory().total // _BYTES_A_WORKER))
    return ClusterWorkers(scheduler) if scheduler else LocalWorkers(count or usual)


def completed(
    workers: Workers, queue: deque[Item], job_of: Callable[[Item], Job | None]
) -> Iterator[tuple[Item, Answer | None]]:
    """Each item with its job's result, or with None if its process died. The queue may grow meanwhile."""
    running: dict[Future[Answer], Item] = {}
    while queue or running:
        room = workers.room
        while queue and len(running) < room:
            if job := job_of(item := queue.popleft()):
                running[workers.submit(job)] = item
        for future in wait(running, _PATIENCE_SECONDS, FIRST_COMPLETED).done:
            if future.cancelled() or future.exception():
                # If the whole cluster is gone, this says so, and the job is not blamed.
                _ = workers.count
                yield running.pop(future), None
            else:
                yield running.pop(future), future.result()


def _follow(parent: int) -> None:
    """A worker would outlive a study that was killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            study = psutil.Process(parent)
            while study.is_running() and study.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
