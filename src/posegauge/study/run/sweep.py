"""Get every cell's estimates for every frame: from the cache, or else from the workers."""

import time
from collections import deque
from dataclasses import dataclass

from posegauge import progress
from posegauge.model.study import GridCell
from posegauge.study.cache import digest
from posegauge.study.plan import StudyPlan
from posegauge.study.run.dispatch import DIED, Dispatcher
from posegauge.study.run.estimations import Estimation, effective, estimation_content
from posegauge.study.run.forecast import expected_seconds
from posegauge.study.run.workers import Job, completed
from posegauge.study.sources.base import Frame
from posegauge.wording import duration


@dataclass(frozen=True, eq=False)
class _Task:
    """`cells` are those to run, by their keys in the cache."""

    frame: Frame
    cells: dict[str, GridCell]
    seconds: float


class Sweep:
    """`keys` name each cell's estimations, in the order of its frames. Cells that do the same work share them."""

    def __init__(self, plan: StudyPlan, dispatcher: Dispatcher) -> None:
        self._plan, self._dispatcher, self._cache = plan, dispatcher, dispatcher.cache
        self.keys: dict[GridCell, list[str]] = {cell: [] for cell in plan.cells}
        self.failures: dict[GridCell, str] = {}
        self._users: dict[str, list[GridCell]] = {}
        self._tasks: list[_Task] = []
        parts_digest = digest(plan.source.parts)
        for frame in progress.track(plan.all_frames, "Checking the cache for frame"):
            facts = {name: plan.source.facts(each, frame) for name, each in plan.camera_sets.items()}
            to_run = {}
            for cell in (cell for cell in plan.cells if cell.lighting == frame.lighting):
                same = effective(plan, cell, facts[cell.cameras])
                key = self._cache.key(estimation_content(plan, same, frame, facts[cell.cameras], parts_digest))
                self.keys[cell].append(key)
                if key not in self._users and self._cache.get(key) is None:
                    to_run[key] = same
                self._users.setdefault(key, []).append(cell)
            if to_run:
                self._tasks.append(_Task(frame, to_run, expected_seconds(plan, facts, list(to_run.values()))))

    @property
    def counts(self) -> tuple[int, int]:
        """How many estimations are still to run, and how many there are."""
        return sum(len(task.cells) for task in self._tasks), len(self._users)

    @property
    def seconds(self) -> float:
        return sum(task.seconds for task in self._tasks) / max(min(self._dispatcher.workers.count, len(self._tasks)), 1)

    def run(self) -> None:
        queue, began, done = deque(self._tasks), time.monotonic(), 0.0
        whole, count, count_of_workers = sum(task.seconds for task in queue), 0, self._dispatcher.workers.count
        for task, answer in completed(self._dispatcher.workers, queue, self._job):
            if answer is None and len(task.cells) > 1:
                # Alone, the cell that brought the process down shows itself.
                queue.extendleft(
                    _Task(task.frame, {key: cell}, task.seconds / len(task.cells)) for key, cell in task.cells.items()
                )
                continue
            answer = answer or {"failure": f"Frame {task.frame.name}: {DIED}"}
            for key, own in zip(task.cells, answer.get("result") or [answer] * len(task.cells), strict=True):
                if "failure" in own:
                    self.failures = dict.fromkeys(self._users[key], own["failure"]) | self.failures
                else:
                    self._cache.put(key, own["result"])
            done, count = done + task.seconds, count + len(task.cells)
            # The jobs that are under way are half done, on average.
            under_way = min(task.seconds * (count_of_workers - 1), whole - done) / 2
            left = (time.monotonic() - began) * (whole - done - under_way) / (done + under_way)
            progress.stage(f"Trial {count:,}, {done / whole:.0%} of the work, about {duration(left)} left")

    def estimations(self, cell: GridCell) -> list[Estimation]:
        return [self._cache.get(key) for key in self.keys[cell]]

    def _job(self, task: _Task) -> Job | None:
        for key in [key for key in task.cells if all(cell in self.failures for cell in self._users[key])]:
            del task.cells[key]
        cells = list(map(list, task.cells.values()))
        return self._dispatcher.job("run.estimations.run_estimations", list(task.frame), cells) if cells else None
