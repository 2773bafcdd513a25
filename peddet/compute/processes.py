"""Work on many frames in forked processes.

A frame's search gives up and takes back the GIL very often, so threads spend their gain on waking each other.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, cycle, islice
from multiprocessing.connection import Connection
from typing import Any, Generic, NoReturn, TypeVar

from peddet.compute import threads

Item = TypeVar("Item")
Result = TypeVar("Result")

# macOS's own libraries do not survive a fork, and a fresh process would spend over a second on its imports.
CAN_FORK = sys.platform == "linux" and hasattr(os, "memfd_create")
MOST = 16  # processes. One parent cannot decode for more
TRAYS = 2  # for each process, so that its next item is there before it asks


def in_order(work: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """`threads.in_order` in `count` processes. `work` must change nothing, and items and results must pickle."""
    if count == 1 or not CAN_FORK:
        yield from threads.in_order(work, items, count)
        return
    items = iter(items)
    yield from map(work, islice(items, 1))  # so the processes inherit all that a first call loads
    second = list(islice(items, 1))
    if not second:
        return
    with ExitStack() as stack:
        workers: list[_Worker[Item, Result]] = []
        for _ in range(min(count, MOST)):
            workers.append(_Worker(work, workers, stack))
        busy: deque[_Worker[Item, Result]] = deque()
        for item, worker in zip(chain(second, items), cycle(workers)):
            if len(busy) == TRAYS * len(workers):
                yield busy.popleft().result()
            worker.give(item)
            busy.append(worker)
        while busy:
            yield busy.popleft().result()


class _Worker(Generic[Item, Result]):
    """A process. Items and results lie on trays, which are files in memory, since a frame would fill a pipe."""

    def __init__(self, work: Callable[[Item], Result], earlier: Sequence["_Worker"], stack: ExitStack) -> None:
        self._work = work
        self._given: deque[tuple[Item, int]] = deque()
        trays = [os.memfd_create("tray") for _ in range(TRAYS)]
        for tray in trays:
            stack.callback(os.close, tray)
        self._trays = cycle(trays)
        self._bell, far_bell = multiprocessing.Pipe()
        stack.enter_context(self._bell)
        # A multiprocessing.Process is waited for when Python exits, and cannot be started from a pool's worker.
        with far_bell, threads.WORKING_BEHIND:
            process = os.fork()
            if process == 0:
                self._serve(far_bell, earlier)
        stack.callback(_end, process)

    def give(self, item: Item) -> None:
        tray = next(self._trays)
        self._given.append((item, tray))
        try:
            _put(tray, item)
            self._bell.send(None)
        except OSError:  # the process has ended, or the item exceeds a limit on the size of files
            self._bell.close()

    def result(self) -> Result:
        """Of the earliest item whose result was not taken yet."""
        item, tray = self._given.popleft()
        with suppress(EOFError, OSError):
            self._bell.recv()
            return _taken(tray)
        return self._work(item)  # the process is of no more use. If `work` failed there, it now raises here

    def _serve(self, bell: Connection, earlier: Sequence["_Worker"]) -> NoReturn:
        try:
            gc.freeze()  # what was inherited is the parent's to tidy away
            for worker in (*earlier, self):
                worker._bell.close()  # or the parent's death would go unnoticed
            while True:
                bell.recv()
                tray = next(self._trays)
                _put(tray, self._work(_taken(tray)))
                bell.send(None)
        finally:
            os._exit(0)


def _end(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # a program that ignores SIGCHLD leaves none to wait for
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)


def _put(tray: int, value: object) -> None:
    with os.fdopen(tray, "wb", closefd=False) as file:
        file.seek(0)
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def _taken(tray: int) -> Any:
    with os.fdopen(tray, "rb", closefd=False) as file:
        file.seek(0)
        return pickle.load(file)
