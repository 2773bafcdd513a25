"""Who runs on which thread: the numeric libraries, and the stages of a loop."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")


@contextmanager
def limited(count: int = 1) -> Iterator[None]:
    """Holds for the whole process, and for the libraries that are loaded when the block starts."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        cv2.setNumThreads(before)


def ahead(items: Iterator[Item], burst: int = 4) -> Iterator[Item]:
    """The same items, none of them None, of which another thread has up to two bursts ready.

    Waking that thread for each item would cost a tenth of a quick loop's time.
    """
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(2 * burst))
        while (item := coming.popleft().result()) is not None:
            if len(coming) == burst:
                coming.extend(pool.submit(next, items, None) for _ in range(burst))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def behind(work: Callable[[Item], object]) -> Iterator[Callable[[Item], None]]:
    """Yields a function that leaves `work` to another thread. A failure is raised by the next call, or at the end."""
    running: list[Future[object]] = []

    def finish() -> None:
        if running:
            running.pop().result()

    def start(item: Item) -> None:
        finish()
        running.append(pool.submit(work, item))

    with ThreadPoolExecutor(1) as pool:
        yield start
        finish()
