"""Steps that say why people may have been missed, where the frames or the results show it."""

from collections import Counter

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections
from peddet.detection.finder import Finder, search_band
from peddet.errors import Notify
from peddet.road.search_band import SearchBand
from peddet.sources.heat import counts, pixels
from peddet.streaming.step import FrameResult, Step

NEAR_CAP = 0.7  # of the cap: a person often takes more than one candidate, so the cap bites before it is reached
FLAT = 0.02  # of the tone range: where nearly all pixels lie within this, nothing can be seen
FEW_LEVELS = 8
NOISY = 0.6  # neighbours differ by this share of what distant pixels do. Noise gives 1.
ENOUGH_FRAMES = 50  # a live source has no end to wait for
CONFIDENT = 0.8
MANY_PEOPLE, LARGE_SHARE = 6, 0.1  # outside the search band, both of which its warning needs

_COLUMNS = 32  # that are looked at
_SAME_PERSON_IOU = 0.5
_AUDITS_PER_GAP, _LONGEST_GAP = 10, 50  # the gap between audits grows by a frame after every so many, up to a limit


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


class BandAudit(Step):
    """Notices a camera whose search band misses people, by now and then searching a whole frame."""

    def __init__(self, finder: Finder, notify: Notify) -> None:
        self._model = finder.model
        self._notify = notify
        self._audits = self._frames_to_skip = 0
        self._people = self._outside = 0
        self._previous = np.empty((0, 4))
        self._warned = False

    def see(self, result: FrameResult) -> FrameResult:
        view = result.view
        if view.road and self.is_due():
            everywhere, _ = self._model.detect(pixels.squared(view.heat, view.pixel_aspect)[0])
            self.count(everywhere.xyxy, everywhere.confidence, search_band(view.road, view.crop))
        return result

    def is_due(self) -> bool:
        """Call once a frame."""
        self._frames_to_skip -= 1
        return self._frames_to_skip < 0 and not self._warned

    def count(self, found: np.ndarray, confidence: np.ndarray, band: SearchBand) -> None:
        """Take the boxes of a search of the whole frame."""
        self._audits += 1
        self._frames_to_skip = min(self._audits // _AUDITS_PER_GAP, _LONGEST_GAP - 1)
        # Someone who stays on a balcony counts once.
        new = boxes.iou(found, self._previous).max(axis=1, initial=0) < _SAME_PERSON_IOU
        confident = confidence >= CONFIDENT
        self._previous = found[confident | ~new]
        self._people += int((confident & new).sum())
        self._outside += int((confident & new & ~band.allows(found)).sum())
        if self._outside < max(MANY_PEOPLE, LARGE_SHARE * self._people):
            return
        self._warned = True
        self._notify(
            f"{self._outside} of {self._people} people checked stand outside the camera's search band, and are missed; "
            "its pitch or height is probably wrong, and `peddet calibrate` estimates both"
        )
