"""Sharing a first run's compiling between cores."""

from collections.abc import Callable
from functools import partial

import numpy as np

from peddet import boxes
from peddet.compute import jit
from peddet.detection import crop_network
from peddet.detection.features import contours
from peddet.detection.pipeline import Pipeline


def compile_on_cores(pipeline: Pipeline, cores: int) -> None:
    """Compiles tone and segmentation here, while other cores take the later stages, the slowest to compile first."""
    no_boxes, image = np.empty((0, 4)), np.zeros((2, 2), np.float32)
    later: list[Callable[[], object]] = []
    if pipeline.features.describe is contours.describe:
        later.append(partial(contours.described, np.empty((0, 1, 1), np.float32)))
    later.append(partial(crop_network.crops if pipeline.crop_network else contours.patches, image, no_boxes))
    later.append(partial(boxes.suppress, no_boxes, np.empty(0), overlap=0.5, of_smaller=False))

    side = min(2 * round(pipeline.min_height), 4096)  # with room for a person
    noise = np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)
    with jit.helped_by(later[: cores - 1]):
        pipeline.propose(pipeline.features.normalise(noise))
