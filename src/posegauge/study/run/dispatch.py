"""Send a study's jobs to its workers, unless the cache has their results."""

import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from posegauge import progress
from posegauge.study.cache import Cache
from posegauge.study.run.jobs import whole_code
from posegauge.study.run.workers import Job, Workers, completed
from posegauge.study.settings import Settings

Name = TypeVar("Name")

DIED = "Its process died: it crashed, ran out of memory, or its function took over `most_seconds`."


class Dispatcher:
    def __init__(self, settings: Settings, cache: Cache, workers: Workers) -> None:
        self.cache, self.workers = cache, workers
        self._head = whole_code(), settings.model_dump_json(exclude_unset=True), str(cache.folder), uuid.uuid4().hex

    def job(self, function: str, *arguments: Any) -> Job:
        return (*self._head, function, *arguments)

    def results(
        self, function: str, wanted: Mapping[Name, Sequence[Any]], content: Callable[[Name], Any], doing: str
    ) -> tuple[dict[Name, Any], dict[Name, str]]:
        """The results of a function of the arguments and of `content`, and its failures, which are not cached."""
        head = self.cache.key([whole_code(), function])
        keys = {name: self.cache.key([head, content(name), arguments]) for name, arguments in wanted.items()}
        found = {name: self.cache.get(key) for name, key in keys.items()}
        missing, failures = [name for name in wanted if found[name] is None], {}
        answers = completed(self.workers, deque(missing), lambda name: self.job(function, *wanted[name]))
        for done, (name, answer) in enumerate(answers, 1):
            progress.stage(f"{doing} {done}/{len(missing)}")
            if answer and "result" in answer:
                found[name] = answer["result"]
                self.cache.put(keys[name], found[name])
            else:
                failures[name] = answer["failure"] if answer else DIED
        results = {name: found[name] for name in wanted if name not in failures}
        return results, {name: failures[name] for name in wanted if name in failures}
