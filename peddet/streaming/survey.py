"""What a source's first frames tell of how it was filmed and saved: which way is up, and why people may be missed."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.detection.detections import WIDEST_UPRIGHT, Detections, upright_boxes
from peddet.detection.detector import Detector, Findings, SearchArea, for_smaller_people, rotated_area, search
from peddet.errors import PeddetError, warn
from peddet.road.camera import FrameSizeError
from peddet.sources.heat import counts
from peddet.sources.heat.pixels import ROTATIONS, rotated
from peddet.sources.source import Frame

Searched = tuple[Frame, SearchArea, Findings]

# Each look costs up to three more searches, so looks become rarer.
FIRST_WAIT, LONGEST_WAIT = 90, 900  # frames
FOLLOW_UP = 40  # frames for which a rotation that showed one person is tried again

PLAUSIBLE, CONVINCING, CERTAIN = 0.8, 0.95, 0.995  # confidences
BETTER = 1.5  # times as much evidence as the picture gives as it is
MOVED = 0.3  # of a person's height
SKY = 0.5  # of a picture's variance, that lies between its rows if it has a horizon


@dataclass
class _Suspicion:
    """A rotation in which somebody stands."""

    rotation: int
    box: np.ndarray
    frames: int = FOLLOW_UP


class WayUp:
    """Finds out whether a camera is on its side or upside down, by searching some frames in other rotations too.

    A person who lies down also stands in some rotation. So it takes two people, or one who moves under a cold sky.
    """

    def __init__(self, detector: Detector, is_video: bool, on_error: Callable[[PeddetError], None]) -> None:
        self.rotation = detector.rotate or 0  # for the frames to come
        self._detector = detector
        self._is_video = is_video
        self._on_error = on_error
        self._is_settled = detector.rotate is not None
        self._wait, self._next_wait = 0, FIRST_WAIT
        self._awaits_someone = True
        self._suspicion: _Suspicion | None = None

    def upright(self, searched: Iterable[Searched], may_wait: bool) -> Iterator[Searched]:
        """The same frames, searched again if they are turned. If they `may_wait`, they do until a doubt is settled."""
        waiting: list[Searched] = []
        try:
            for frame, area, findings in searched:
                waiting.append((frame, area, findings))
                rotation = self._rotation_of(area, findings.found, frame.source)
                if not (self._suspicion and may_wait):
                    ready, waiting = waiting, []
                    yield from self._in_rotation(ready, rotation)
        except PeddetError:  # a damaged video first gives all that can be read
            yield from waiting
            raise
        yield from waiting

    def _rotation_of(self, area: SearchArea, found: Detections, source: str) -> int:
        if self._is_settled or not (noticed := self._look(area, found)):
            return self.rotation
        how = "upside down" if noticed == 180 else "on its side"
        warn(source, f"is {how}, and is searched upright; give --rotate {noticed} (rotate in Python) to be sure")
        if self._is_video:
            self.rotation, self._is_settled, self._suspicion = noticed, True, None
        else:  # the next still may be turned too, or not
            self._wait = 0
        return noticed

    def _in_rotation(self, searched: list[Searched], rotation: int) -> Iterator[Searched]:
        """Frames that were read ahead may still have the old one."""
        for frame, area, findings in searched:
            if area.rotation != rotation:
                try:
                    area = rotated_area(self._detector, area, rotation)
                except FrameSizeError as error:  # the camera's file is of the picture as it is stored
                    self._on_error(error)
                    return
                findings = search(self._detector, area)
            yield frame, area, findings

    def _look(self, area: SearchArea, found: Detections) -> int | None:
        self._wait -= 1
        if self._suspicion:
            return self._follow_up(self._suspicion, area, found)
        is_first_person = self._awaits_someone and (found.confidence >= PLAUSIBLE).any()
        if self._wait > 0 and not is_first_person:
            return None
        self._awaits_someone &= not is_first_person
        self._wait, self._next_wait = self._next_wait, min(2 * self._next_wait, LONGEST_WAIT)

        others = (180,) if (found.confidence[_is_slim(found)] >= CERTAIN).any() else ROTATIONS[1:]
        turned = {rotation: self._found(area, rotation) for rotation in others}
        best = max(turned, key=lambda rotation: _evidence(turned[rotation]))
        if _is_better(turned[best], found):
            if _is_beyond_doubt(turned[best], area, best):
                return best
            if self._is_video:
                self._suspicion = _Suspicion(best, _standing(turned[best])[0])
        elif len(_standing(found)) and _evidence(found) >= _evidence(turned[best]):
            self._is_settled = self._is_video
        return None

    def _follow_up(self, suspicion: _Suspicion, area: SearchArea, found: Detections) -> int | None:
        suspicion.frames -= 1
        if not suspicion.frames:
            self._suspicion = None
        turned = self._found(area, suspicion.rotation)
        if not _is_better(turned, found):
            return None
        has_moved = abs(_standing(turned)[0] - suspicion.box).max() > MOVED * (suspicion.box[3] - suspicion.box[1])
        is_turned = _is_beyond_doubt(turned, area, suspicion.rotation) or (
            has_moved and _has_sky(rotated(area.heat, suspicion.rotation))
        )
        return suspicion.rotation if is_turned else None

    def _found(self, area: SearchArea, rotation: int) -> Detections:
        return upright_boxes(search(self._detector, area._replace(rotation=rotation, road=None)).found)


def _is_slim(found: Detections) -> np.ndarray:
    """Unlike `upright`, this holds for someone whose feet are out of view."""
    x1, y1, x2, y2 = found.xyxy.T
    return x2 - x1 <= WIDEST_UPRIGHT * (y2 - y1)


def _standing(found: Detections) -> np.ndarray:
    return found.xyxy[_is_slim(found) & (found.confidence >= CONVINCING)]


def _evidence(found: Detections) -> float:
    """The log-odds of all who stand."""
    confidence = found.confidence[_is_slim(found) & (found.confidence >= PLAUSIBLE)].clip(max=0.999)
    return float(np.log(confidence / (1 - confidence)).sum())


def _is_better(turned: Detections, found: Detections) -> bool:
    return bool(len(_standing(turned))) and _evidence(turned) > BETTER * _evidence(found)


def _is_beyond_doubt(turned: Detections, area: SearchArea, rotation: int) -> bool:
    """Under a sky that is where it belongs, two people may well lie side by side."""
    return len(_standing(turned)) >= (4 if _has_sky(area.heat) else 2)


def _has_sky(heat: np.ndarray) -> bool:
    """Whether a picture is in level layers, with the colder ones above."""
    sample = heat[:: max(len(heat) // 32, 1), :: max(heat.shape[1] // 32, 1)]
    ranks = np.searchsorted(np.sort(sample, axis=None), sample)  # so that hot people count for little
    rows = ranks.mean(axis=1)
    return bool(rows.var() > SKY * ranks.var() and rows[: len(rows) // 3].mean() < rows.mean())


NEAR_THE_LIMIT = 1.25  # times the least height that is searched for
ENOUGH_SMALL, MOST_MISSED = 5, 3  # people, and how many times as many as were found


class SizeAdvice:
    """Says so when most people are too small for the search, as from a drone."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._closer = for_smaller_people(detector)
        self._wait, self._next_wait = 0, 2 * FIRST_WAIT

    def see(self, area: SearchArea, found: Detections, source: str) -> None:
        self._wait -= 1
        if self._closer is None or self._wait > 0:
            return
        assert found.view is not None and found.view.shape is not None
        limit = self._detector.model.pipeline.min_height_in(int(found.view.searched[3] - found.view.searched[1]))
        sizes, faint = boxes.lengths(found.xyxy), boxes.lengths(found.view.faint.xyxy)
        if (sizes > 2 * limit).any():
            self._wait = FIRST_WAIT
        elif np.count_nonzero(np.append(sizes, faint) < NEAR_THE_LIMIT * limit) >= 2:  # the tallest of them show
            self._wait, self._next_wait = self._next_wait, 2 * self._next_wait
            everyone = search(self._closer, area).found
            small = boxes.lengths(everyone.xyxy)
            small = small[small < limit]
            if len(small) >= max(ENOUGH_SMALL, MOST_MISSED * len(found)):
                height = max(math.floor(small.min()), self._closer.model.pipeline.min_height)
                warn(
                    source,
                    f"most people are under the {limit:g} px that are searched for, and are missed; "
                    f"give --min-height {height:g} (min_height in Python)",
                )
                self._closer = None


FLAT = 0.02  # of the tone range: where nearly all pixels lie within this, nothing can be seen
FEW_LEVELS = 8
NOISY = 0.6  # neighbours differ by this share of what distant pixels do. Noise gives 1.
ENOUGH_FRAMES = 50  # a live source has no end to wait for

_COLUMNS = 32  # that are looked at


class FormatAdvice:
    """Says what is wrong with how most frames were saved. It watches the first ones, and on until somebody is found."""

    def __init__(self) -> None:
        self._source = ""
        self._flaws: Counter[str | None] = Counter()
        self._anyone = False
        self._watching = True

    def see(self, area: SearchArea, findings: Findings, source: str) -> None:
        if self._watching:
            self._source = source
            self._anyone |= bool(len(findings.found))
            self._flaws[_flaw(area.heat, findings.toned_rows)] += 1
            if self._flaws.total() >= ENOUGH_FRAMES:
                self.finish()
                self._watching &= not self._anyone

    def finish(self) -> None:
        if self._watching and 2 * self._flaws[None] < self._flaws.total():
            self._watching = False
            commonest = next(flaw for flaw, _ in self._flaws.most_common() if flaw)
            outcome = "people may be missed, as" if self._anyone else "nobody was found, and"
            warn(self._source, f"{outcome} the frames {commonest}")


def _flaw(heat: np.ndarray, rows: np.ndarray) -> str | None:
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
