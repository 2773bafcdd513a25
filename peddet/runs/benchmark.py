"""The job of `peddet benchmark`: where a frame's time goes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from time import perf_counter

import cv2
import numpy as np

from peddet.detection.detector import Detector, search, search_area
from peddet.sources.finding import find_sources
from peddet.sources.heat.reader import HeatReader, heat_of
from peddet.training.synthetic.scenes import Scene

_DISTINCT_FRAMES = 50


def frames_to_time(source: str | None, size: tuple[int, int], count: int) -> list[np.ndarray]:
    """Grey frames of this width and height, from the start of a source or else from synthetic scenes."""
    if source:
        frames = (frame for part in find_sources(source) for frame in part.frames())
        originals = (heat_of(frame.image, None, source) for frame in frames)
    else:
        originals = (Scene(seed).image(0) for seed in range(8))
    return list(islice(cycle(cv2.resize(image, size) for image in islice(originals, _DISTINCT_FRAMES)), count))


def time_stages(detector: Detector, images: Sequence[np.ndarray]) -> dict[str, list[float]]:
    """Seconds for each grey image in each stage of a detector, and in its whole call, timed apart."""
    detector.warmup(images[0].shape)
    seconds: dict[str, list[float]] = defaultdict(list)
    start = perf_counter()

    def lap(stage: str) -> None:
        nonlocal start
        seconds[stage].append(perf_counter() - start)
        start = perf_counter()

    # In turns, so that a machine's changing speed touches both alike, and on different frames, which are not cached.
    for image, other in zip(images, reversed(images), strict=True):
        search(detector, search_area(detector, image, HeatReader(), None), lap)
        start = perf_counter()  # what follows the last stage is no part of the next call
        detector(other)
        lap("whole call")
    return seconds
