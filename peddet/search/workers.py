"""Training many SVMs at once on this machine."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import TypeVar

from peddet.search.fitness import Hyperparameters, Problem, evaluate
from peddet.search.measurements import Measured
from peddet.svm.solver import CACHE_BYTES

Output = TypeVar("Output")

KERNEL_BYTES = 2 * CACHE_BYTES  # for the kernel rows of all fits that run at once


def affordable_jobs(jobs: int, rows: int) -> int:
    # Fewer jobs, not smaller caches: a cache's size changes a fit's last digits, and `jobs` must not.
    return min(jobs, KERNEL_BYTES // min(4 * rows**2, CACHE_BYTES))


def map_fits(
    work: Callable[[Hyperparameters, Event], Output], settings: Sequence[Hyperparameters], jobs: int
) -> Generator[Output, None, None]:
    """Results in order, from threads: BLAS and the solver release the GIL. Ctrl-C abandons running fits."""
    abandon = Event()
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(lambda one: work(one, abandon), settings)
    finally:
        abandon.set()
        pool.shutdown(cancel_futures=True)


def evaluate_locally(problem: Problem, jobs: int, settings: Sequence[Hyperparameters]) -> list[Measured]:
    return list(map_fits(partial(evaluate, problem), settings, affordable_jobs(jobs, len(problem.train))))
