"""Where a frame's time goes."""

from collections import defaultdict
from collections.abc import Sequence
from time import perf_counter

import numpy as np

from peddet.detector import Detector, finder_of
from peddet.heat.reader import HeatReader


def time_stages(detector: Detector, images: Sequence[np.ndarray]) -> dict[str, list[float]]:
    """Seconds for each grey image in each stage of a detector, and in its whole call, timed apart."""
    detector.warmup(images[0].shape)
    finder = finder_of(detector)
    seconds: dict[str, list[float]] = defaultdict(list)
    start = perf_counter()

    def lap(stage: str) -> None:
        nonlocal start
        seconds[stage].append(perf_counter() - start)
        start = perf_counter()

    # In turns, so that a machine's changing speed touches both alike, and on different frames, which are not cached.
    for image, other in zip(images, reversed(images), strict=True):
        finder.find(finder.view(image, HeatReader(), lambda notice: None), lap)
        start = perf_counter()  # what follows the last stage is no part of the next call
        detector(other)
        lap("whole call")
    return seconds
