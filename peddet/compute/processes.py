"""Work on many frames in forked processes.

A frame's search gives up and takes back the GIL very often, so threads spend their gain on waking each other.
"""

import gc
import multiprocessing
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, cycle, islice
from multiprocessing.connection import Connection
from typing import Any, BinaryIO, Generic, TypeVar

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
        self._given: deque[tuple[Item, BinaryIO]] = deque()
        self._trays = cycle([stack.enter_context(os.fdopen(os.memfd_create("tray"), "r+b", 0)) for _ in range(TRAYS)])
        self._bell, far_bell = multiprocessing.Pipe()
        stack.enter_context(self._bell)
        process = multiprocessing.get_context("fork").Process(target=self._serve, args=(far_bell, earlier), daemon=True)
        with far_bell, threads.WORKING_BEHIND:
            process.start()
        stack.callback(process.join)
        stack.callback(process.kill)

    def give(self, item: Item) -> None:
        tray = next(self._trays)
        self._given.append((item, tray))
        _put(tray, item)
        with suppress(OSError):  # `result` deals with a process that has ended
            self._bell.send(None)

    def result(self) -> Result:
        """Of the earliest item whose result was not taken yet."""
        item, tray = self._given.popleft()
        with suppress(EOFError, OSError):
            self._bell.recv()
            return _taken(tray)
        return self._work(item)  # the process was killed, or `work` failed there and now raises here

    def _serve(self, bell: Connection, earlier: Sequence["_Worker"]) -> None:
        gc.freeze()  # what was inherited is the parent's to tidy away
        for worker in (*earlier, self):
            worker._bell.close()  # or the parent's death would go unnoticed
        with suppress(BaseException):
            for tray in self._trays:
                bell.recv()
                _put(tray, self._work(_taken(tray)))
                bell.send(None)


def _put(tray: BinaryIO, value: object) -> None:
    tray.seek(0)
    pickle.dump(value, tray, pickle.HIGHEST_PROTOCOL)


def _taken(tray: BinaryIO) -> Any:
    tray.seek(0)
    return pickle.load(tray)
