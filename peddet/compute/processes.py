"""Work on many frames in several processes.

A frame's search gives up and takes back the GIL so often that two threads are only 1.1 to 1.3 times as fast as one.
"""

import multiprocessing
import os
import pickle
import shutil
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, Generic, TypeVar

from peddet.compute.threads import limited

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST = 16  # processes. One of them decodes for all, and cannot feed more
FIRST_ITEMS = 8  # that are done before any worker is started, since a start costs a second
TASKS_EACH = 2  # so that a worker's next item is there before it asks
PATIENCE = 2.0  # seconds for which a worker's result is waited for

# In a worker:
_work: Callable[[Any], Any]
_LIMITS = ExitStack()  # which is never closed


class Pool(Generic[Item, Result]):
    """`count` processes, of which the caller's is one. `work` must change nothing, and all must pickle.

    The caller does whatever no worker is free for, or fails to return. So workers that are still starting, are
    refused by the system, die or are stopped cost only time.
    """

    def __init__(self, work: Callable[[Item], Result], count: int) -> None:
        self._work = work
        is_a_worker = multiprocessing.current_process().daemon  # such as Dask's, which may have no children
        self._workers = 0 if is_a_worker else min(count, MOST) - 1
        self._items = 0
        self._executor: ProcessPoolExecutor | None = None
        self._tasks: list[Future] = []
        self._cleanup = ExitStack()

    def close(self) -> None:
        self._executor = None
        self._cleanup.close()

    def map(self, items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order. It reads a few items ahead."""
        coming: deque[tuple[Item, Future]] = deque()
        for item in items:
            coming.append((item, self._given_to_a_worker(item) or self._done_here(item)))
            while coming and (coming[0][1].done() or len(coming) > 3 * TASKS_EACH * self._workers):
                yield self._collected(*coming.popleft())
        while coming:
            yield self._collected(*coming.popleft())

    def _done_here(self, item: Item) -> Future:
        task: Future = Future()
        task.set_result(self._work(item))
        return task

    def _given_to_a_worker(self, item: Item) -> Future | None:
        self._items += 1
        self._tasks = [task for task in self._tasks if not task.done()]
        try:
            if self._items == FIRST_ITEMS and self._workers:
                self._start(item)
            elif self._executor and len(self._tasks) < TASKS_EACH * self._workers:
                self._tasks.append(self._executor.submit(_serve, _stored(item, self._folder / str(self._items))))
                return self._tasks[-1]
        except (OSError, RuntimeError):  # no room for a process, a thread or a file, or a worker has died
            self._executor = None
        return None

    def _collected(self, item: Item, task: Future) -> tuple[Item, Result]:
        if not wait([task], PATIENCE).done or task.exception():
            return item, self._work(item)  # if `work` failed in the worker, it now raises here
        result = task.result()
        return item, _taken(result) if isinstance(result, _File) else result

    def _start(self, example: Item) -> None:
        self._folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="peddet-")))
        job = _stored((self._work, example), self._folder / "work")
        # A fork is unsafe once a library has started a thread.
        executor = ProcessPoolExecutor(self._workers, multiprocessing.get_context("spawn"), _prepare, (job,))
        self._executor = self._cleanup.enter_context(executor)
        self._cleanup.callback(_kill_children, except_for=multiprocessing.active_children())
        # These empty tasks start the workers, and keep real ones from waiting for that.
        self._tasks = [executor.submit(int) for _ in range(TASKS_EACH * self._workers)]


class _File(str):
    """Items and results travel in files. They would fill the executor's pipes, which then hang if a worker ends."""


def _stored(value: object, path: Path) -> _File:
    path.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
    return _File(path)


def _taken(file: _File) -> Any:
    value = pickle.loads(Path(file).read_bytes())
    Path(file).unlink()
    return value


def _kill_children(except_for: list[multiprocessing.process.BaseProcess]) -> None:
    """The executor would wait for a worker that is starting or stopped."""
    for child in multiprocessing.active_children():
        if child not in except_for:
            child.kill()


def _prepare(job: _File) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    Thread(target=_end_with_parent, args=(Path(job).parent,), daemon=True).start()
    _work, example = pickle.loads(Path(job).read_bytes())
    with suppress(Exception):  # the parent meets the same error, and reports it
        _work(example)  # which loads all that a first call does
    _LIMITS.enter_context(limited())


def _end_with_parent(folder: Path) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _serve(file: _File) -> _File:
    return _stored(_work(_taken(file)), Path(f"{file}-result"))
