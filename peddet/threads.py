"""Keeping the numeric libraries to a number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits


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
