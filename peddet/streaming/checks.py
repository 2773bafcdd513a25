"""Steps that say why people may have been missed, where the frames or the results show it."""

from collections import Counter

import numpy as np

from peddet.detection.detections import Detections
from peddet.detection.finder import Finder
from peddet.errors import Notify
from peddet.sources.heat import counts
from peddet.streaming.step import FrameResult, Step

NEAR_CAP = 0.7  # of the cap: a person often takes more than one candidate, so the cap bites before it is reached
FLAT = 0.02  # of the tone range: where nearly all pixels lie within this, nothing can be seen
FEW_LEVELS = 8
NOISY = 0.6  # neighbours differ by this share of what distant pixels do. Noise gives 1.
ENOUGH_FRAMES = 50  # a live source has no end to wait for

_COLUMNS = 32  # that are looked at


class Crowding(Step):
    """Says once that the cap on candidates may have cost people."""

    def __init__(self, finder: Finder, notify: Notify) -> None:
        self._model = finder.model
        self._notify = notify
        self._warned = False

    def see(self, result: FrameResult) -> FrameResult:
        self.check(result.found)
        return result

    def check(self, found: Detections) -> None:
        cap = self._model.pipeline.max_candidates
        if not self._warned and np.count_nonzero(found.confidence >= self._model.threshold) >= NEAR_CAP * cap:
            self._warned = True
            self._notify(
                f"has about as many people as the {cap} candidates that a frame may have, so some may be "
                "missed; raise --max-candidates (max_candidates in Python)"
            )


class UnusableFrames(Step):
    """Says what is wrong with most frames. It watches a source's first frames, and on until somebody is found."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._faults: Counter[str | None] = Counter()
        self._anyone = False
        self._watching = True

    def see(self, result: FrameResult) -> FrameResult:
        if self._watching:
            self._anyone |= bool(len(result.found))
            self._faults[fault(result.view.heat, result.toned_rows)] += 1
            if self._faults.total() >= ENOUGH_FRAMES:
                self.finish()
                self._watching &= not self._anyone
        return result

    def finish(self) -> None:
        if self._watching and 2 * self._faults[None] < self._faults.total():
            self._watching = False
            commonest = next(fault for fault, _ in self._faults.most_common() if fault)
            outcome = "people may be missed, as" if self._anyone else "nobody was found, and"
            self._notify(f"{outcome} the frames {commonest}")


def fault(heat: np.ndarray, rows: np.ndarray) -> str | None:
    """What makes a frame unusable, with its likely cause. `rows` are some of its rows after tone."""
    if min(heat.shape) < 4:
        return None
    ranked = np.sort(rows[:, :: max(1, rows.shape[1] // _COLUMNS) | 1], axis=None)
    low, high = ranked[len(ranked) // 50], ranked[-1 - len(ranked) // 50]
    if high - low < FLAT:
        return (
            "are nearly constant; check for a lens cap, a closed shutter or missing data, and leave any large "
            "hot area or border out with --crop"
        )
    if heat.dtype == np.uint8 and heat.shape[1] % 2 == 0 and counts.byte_order(heat.reshape(len(heat), -1, 2)):
        return "look like 16-bit counts that were saved as twice as many bytes; save them as 16 bits"
    if np.count_nonzero(np.diff(ranked)) < FEW_LEVELS:
        return "have only a few grey levels; raw counts may have been cut down to 8 bits, so record all 16"
    if abs(np.diff(rows)).mean() > NOISY * abs(rows - np.roll(rows, rows.size // 2 + rows.shape[1] // 3)).mean():
        return "look like noise; check for a lens cap, and for a wrong pixel format, byte order or width"
    return None
