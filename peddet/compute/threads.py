"""Who runs on which thread: the numeric libraries, and the stages of a loop."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

# Held during a fork too, so that no child inherits a lock which that work has taken inside a library.
WORKING_BEHIND = threading.Lock()


def cores() -> int:
    """Those that this process may run on, and no more than its container's quota pays for."""
    from joblib import cpu_count  # `--help` must not wait for it

    return cpu_count()


@contextmanager
def limited(count: int = 1) -> Iterator[None]:
    """Holds for the whole process, and for the libraries that are loaded when the block starts."""
    with ExitStack() as stack:
        if cv2 := sys.modules.get("cv2"):
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(count)
        stack.enter_context(threadpool_limits(count))
        yield


def map_frames(work: Callable[[Item], Result], items: Sequence[Item], jobs: int, title: str) -> list[Result]:
    """The results in order, from `jobs` threads, with a progress bar."""
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(tqdm(pool.map(work, items), title, len(items), unit="frame", leave=False, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map` on several threads. The caller's thread takes the items, at most two for each thread before their turn."""
    if threads == 1:
        yield from map(work, items)
        return
    pool, coming = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > 2 * threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def behind(work: Callable[[Item], object]) -> Iterator[Callable[[Item], None]]:
    """Yields a function that leaves `work` to another thread. A failure is raised by the next call, or at the end."""
    running: list[Future[None]] = []

    def guarded(item: Item) -> None:
        with WORKING_BEHIND:
            work(item)

    def finish() -> None:
        if running:
            running.pop().result()

    def start(item: Item) -> None:
        finish()
        running.append(pool.submit(guarded, item))

    with ThreadPoolExecutor(1) as pool:
        yield start
        finish()
