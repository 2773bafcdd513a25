"""Frames with people, warnings and the road drawn on, and a window that shows them as they come."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

import cv2
import numpy as np

from peddet.detection.detections import Detections
from peddet.detection.features import tone
from peddet.errors import UsageError
from peddet.road.ground import USUAL_STATURE, Road
from peddet.sources.heat.reader import heat_of

Colour = tuple[int, int, int]  # blue, green, red
Rectangle = tuple[int, int, int, int]  # x1, y1, x2, y2

PERSON = (80, 255, 80)
DANGER = (70, 70, 255)
FAULT = (255, 130, 255)
GUIDE = (0, 190, 255)
WHITE = (255, 255, 255)
PALE = (180, 180, 180)
GREY = (80, 80, 80)
DARK = (24, 24, 24)
BLACK = (0, 0, 0)
FONT = cv2.FONT_HERSHEY_SIMPLEX
LEGIBLE_WIDTH = 600  # smaller frames are enlarged to at least this

AHEAD, BEHIND, GRID = 40, 3, 10  # metres, of the view from above
HEADING_SECONDS = 1.0
DISTANCES, LANE_WIDTH = (3, 5, 10, 20, 40), 3.5  # metres, that are marked on the road

# In pens:
_LABEL_HEIGHT = 17
_PANEL_WIDTH, _PANEL_HEADER, _LEAST_PANEL_HEIGHT = 200, 84, 240

_FAULTS = {"frozen": "PICTURE FROZEN", "blind": "CAMERA BLIND", "clock": "BAD CLOCK", "silent": "NO FRAMES"}
_STATUSES = {
    "clear": ("CLEAR", PERSON),
    "warning": ("PERSON IN PATH", DANGER),
    "fault": ("FAULT", FAULT),
    "unchecked": ("UNCHECKED", PALE),
}


def viewable(image: np.ndarray) -> np.ndarray:
    """8 bits, grey or BGR: unchanged if it already is, else stretched between the tone percentiles."""
    if image.dtype != np.uint8:
        return cv2.convertScaleAbs(tone.normalise(heat_of(image, None, subject=None)).clip(0, 1), alpha=255)
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    return np.ascontiguousarray(image)


def enlarged(image: np.ndarray) -> tuple[np.ndarray, int]:
    """A BGR copy that is large enough to write on, and how many times larger it is."""
    zoom = math.ceil(LEGIBLE_WIDTH / max(image.shape[:2]))
    bare = viewable(image)
    if zoom > 1:
        bare = cv2.resize(bare, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return bare.copy() if bare.ndim == 3 else cv2.cvtColor(bare, cv2.COLOR_GRAY2BGR), zoom


def annotate(
    image: np.ndarray,
    found: Detections,
    candidates: np.ndarray | None = None,
    *,
    seconds: float | None = None,
    speed: float | None = None,
    subject: int | None = None,
) -> np.ndarray:
    """A BGR picture of the detections. If they have warnings, a panel to its right has the view from above.

    With `candidates`, segmentation stands to the left. `subject` is the id of a person who is to stand out.
    """
    picture, zoom = enlarged(image)
    pen = _pen_for(picture)
    parts = [picture]
    notes: list[tuple[str, Colour]] = []
    if candidates is not None:
        parts.insert(0, _segmentation(picture.copy(), candidates * zoom, pen))
        notes.append((f"people: {len(found)}", PERSON))
    colours = _colours(found, subject)
    if found.warning is not None:
        parts.append(_panel(found, colours, seconds, speed, len(picture), pen))
    else:
        if found.stale:
            notes.append((f"FAULT: {_FAULTS[found.health]}", FAULT))
        if seconds is not None:
            notes.append((_clock(seconds), PALE))

    if found.status in ("warning", "fault"):
        height, width = picture.shape[:2]
        _outline(picture, (0, 0, width - 1, height - 1), _STATUSES[found.status][1], round(8 * pen))
    _draw_people(picture, found, colours, notes, zoom, pen)
    return _side_by_side(parts)


def _colours(found: Detections, subject: int | None) -> list[Colour]:
    colours = [FAULT if found.stale else PERSON] * len(found)
    for row in range(len(found)):
        if found.warning is not None and found.warning[row] and not found.stale:
            colours[row] = DANGER
        elif found.tracker_id is not None and found.tracker_id[row] == subject:
            colours[row] = GUIDE
    return colours


def _by_urgency(colours: list[Colour]) -> list[int]:
    """The rows of those who are warned of, then the subject's, then the others from the most confident."""
    return sorted(range(len(colours)), key=lambda row: (colours[row] != DANGER, colours[row] != GUIDE))


def _draw_people(
    picture: np.ndarray,
    found: Detections,
    colours: list[Colour],
    notes: list[tuple[str, Colour]],
    zoom: int,
    pen: float,
) -> None:
    """`notes` are labels about the whole frame."""
    boxes = [tuple(box) for box in (found.xyxy * zoom).round().clip(-1e6, 1e6).astype(int).tolist()]
    rows = _by_urgency(colours)
    for row in reversed(rows):
        is_predicted = found.predicted is not None and found.predicted[row]
        _outline(picture, boxes[row], colours[row], round(pen if is_predicted else 2 * pen))

    urgent = [box for box, colour in zip(boxes, colours, strict=True) if colour in (DANGER, GUIDE)]
    labels = Labels(picture, pen, people=boxes, kept_clear=urgent)
    for text, colour in notes:
        labels.in_a_corner(text, colour)
    for row in rows:
        labels.beside(boxes[row], _captions(found, row, colours[row] == DANGER), colours[row])


def _captions(found: Detections, row: int, is_warned: bool) -> list[str]:
    """From the fullest to the shortest. A word parts the numbers, or "#1 8 m" would read as 18 m."""
    name = f"{found.confidence[row]:.2f}" if found.tracker_id is None else f"#{found.tracker_id[row]}"
    captions = [name]
    if found.distance is not None and math.isfinite(distance := found.distance[row]):
        captions.insert(0, f"{name} at {distance:.0f} m")
    if is_warned and found.ttc is not None and math.isfinite(ttc := found.ttc[row]):
        captions.insert(0, f"{captions[0]}, in {ttc:.1f} s")
    return captions


def _clock(seconds: float) -> str:
    """Such as 12:03.4, or 1:12:03.4."""
    minutes, tenths = divmod(round(10 * abs(seconds)), 600)
    hours = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)
    return f"{'-' if seconds < 0 else ''}{hours}:{tenths / 10:04.1f}"


class Labels:
    """Puts labels where they cover no earlier label and no box that is `kept_clear`, and if possible nobody at all.

    A label that has no such place is left out.
    """

    def __init__(
        self, picture: np.ndarray, pen: float, people: Sequence[Rectangle], kept_clear: Sequence[Rectangle]
    ) -> None:
        self._picture = picture
        self._pen = pen
        self._people = people
        self._taken = list(kept_clear)

    def beside(self, box: Rectangle, texts: Sequence[str], colour: Colour) -> None:
        """Writes the first of the texts that has a place."""
        edge = round(self._pen)
        x1, y1, x2, y2 = box[0] - edge, box[1] - edge, box[2] + edge + 1, box[3] + edge + 1
        for text in texts:
            tab = _tab(text, colour, self._pen)
            height, width = tab.shape[:2]
            above_or_below = [(x, y) for y in (y1 - height, y2) for x in (x1, x2 - width)]
            if self._put(tab, [*above_or_below, (x2, y1), (x1 - width, y1)]):
                return

    def in_a_corner(self, text: str, colour: Colour) -> None:
        bottom, right = self._picture.shape[:2]
        self._put(_tab(text, colour, self._pen), [(0, 0), (right, 0), (0, bottom), (right, bottom)], shuns_people=False)

    def _put(self, tab: np.ndarray, corners: list[tuple[int, int]], shuns_people: bool = True) -> bool:
        chosen = None
        for x, y in corners:
            place = _moved_inside(self._picture, tab, x, y)
            if not _overlaps(place, self._taken):
                chosen = chosen or place
                if not (shuns_people and _overlaps(place, self._people)):
                    chosen = place
                    break
        if chosen is None:
            return False
        _paste(self._picture, tab, *chosen[:2])
        gap = round(2 * self._pen)  # so that two labels do not read as one
        self._taken.append((chosen[0] - gap, chosen[1] - gap, chosen[2] + gap, chosen[3] + gap))
        return True


def _overlaps(place: Rectangle, others: Sequence[Rectangle]) -> bool:
    x1, y1, x2, y2 = place
    return any(left < x2 and x1 < right and top < y2 and y1 < bottom for left, top, right, bottom in others)


def _segmentation(picture: np.ndarray, candidates: np.ndarray, pen: float) -> np.ndarray:
    for box in candidates:
        _outline(picture, box, GUIDE, round(pen))
    _label(picture, f"candidates: {len(candidates)}", 0, 0, GUIDE, pen)
    return picture


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    height = max(map(len, parts))
    return np.hstack([part if len(part) == height else _padded(part, height) for part in parts])


def _padded(picture: np.ndarray, height: int) -> np.ndarray:
    return cv2.copyMakeBorder(picture, 0, height - len(picture), 0, 0, cv2.BORDER_CONSTANT)


def _panel(
    found: Detections, colours: list[Colour], seconds: float | None, speed: float | None, height: int, pen: float
) -> np.ndarray:
    """The status, the time and the speed, over the view from above."""
    height, header = max(height, round(_LEAST_PANEL_HEIGHT * pen)), round(_PANEL_HEADER * pen)
    panel = _empty_panel(height, header, pen).copy()
    status, colour = _STATUSES[found.status]
    cv2.rectangle(panel, (0, 0), (panel.shape[1], round(30 * pen)), colour, cv2.FILLED)
    _write(panel, status, (8 * pen, 22 * pen), BLACK, pen, scale=0.65)

    rows = _by_urgency(colours)
    if found.stale:
        _write(panel, _FAULTS[found.health], (8 * pen, 51 * pen), FAULT, pen)
    elif rows and colours[rows[0]] != PERSON:  # someone who fills the picture has no room for a label there
        first = rows[0]
        _write(panel, _captions(found, first, colours[first] == DANGER)[0], (8 * pen, 51 * pen), WHITE, pen)
    if seconds is not None:
        _write(panel, _clock(seconds), (8 * pen, 74 * pen), WHITE, pen)
    _write(panel, "no speed" if speed is None else f"{3.6 * speed:.0f} km/h", (112 * pen, 74 * pen), WHITE, pen)

    if found.distance is not None and found.lateral is not None:
        positions = np.column_stack([found.distance, found.lateral])
        velocities = np.zeros_like(positions) if found.velocity is None else np.nan_to_num(found.velocity)
        headings = positions + HEADING_SECONDS * velocities.clip(-AHEAD, AHEAD)
        road = panel[header:]
        for row in reversed(rows):
            if (np.abs(positions[row]) < 2 * AHEAD).all():  # and so is known
                place, heading = _from_above(road, *positions[row]), _from_above(road, *headings[row])
                cv2.line(road, place, heading, colours[row], round(pen), cv2.LINE_AA)
                cv2.circle(road, place, round(4 * pen), colours[row], cv2.FILLED, cv2.LINE_AA)
    return panel


@lru_cache(maxsize=4)
def _empty_panel(height: int, header: int, pen: float) -> np.ndarray:
    panel = np.full((height, round(_PANEL_WIDTH * pen), 3), DARK, np.uint8)
    road = panel[header:]
    for ahead in range(GRID, AHEAD + 1, GRID):
        row = _from_above(road, ahead, 0)[1]
        cv2.line(road, (0, row), (road.shape[1], row), GREY, round(pen))
        _write(road, f"{ahead} m", (6 * pen, row + 15 * pen), PALE, pen, scale=0.42)
    cv2.line(road, _from_above(road, 0, 0), _from_above(road, AHEAD, 0), GREY, round(pen))
    cv2.rectangle(road, _from_above(road, 0, 0.9), _from_above(road, -BEHIND, -0.9), WHITE, cv2.FILLED)
    return panel


def _from_above(road: np.ndarray, ahead: float, left: float) -> tuple[int, int]:
    """The pixel of a place, in a picture of the road that has the same scale both ways."""
    per_metre = len(road) / (AHEAD + BEHIND)
    return round(road.shape[1] / 2 - left * per_metre), round((AHEAD - ahead) * per_metre)


def camera_check(image: np.ndarray, road: Road, people: np.ndarray) -> np.ndarray:
    """The horizon, distances, and beside each of the (n, 4) boxes a rod that should be about as tall."""
    picture, zoom = enlarged(image)
    pen = _pen_for(picture)

    def line(left: np.ndarray, drop: np.ndarray, colour: Colour) -> np.ndarray:
        points = zoom * np.column_stack(road.pixels(*np.broadcast_arrays(left, drop)))
        path = points.clip(-1e5, 1e5).round().astype(np.int32)
        cv2.polylines(picture, [path], False, colour, round(pen), cv2.LINE_AA)
        return points

    sides = road.directions(np.array([0.0, image.shape[1]]), np.full(2, road.centre_y))[0]
    horizon = line(np.linspace(sides[0], sides[1], 50), np.zeros(1), DANGER)
    _label(picture, "horizon", 0, horizon[0, 1], DANGER, pen)

    half_lane = LANE_WIDTH / 2
    aheads = np.geomspace(DISTANCES[0], 200, 50)
    for side in (-half_lane, half_lane):
        line(side / aheads, road.camera_height / aheads, GUIDE)
    labelled_row = np.inf
    for ahead in DISTANCES:
        across = np.linspace(half_lane, -half_lane, 20) / ahead
        x, y = line(across, np.array(road.camera_height / ahead), GUIDE)[-1]
        if y < min(len(picture), labelled_row - _LABEL_HEIGHT * pen):
            labelled_row = y
            _label(picture, f"{ahead} m", x + 4 * pen, y + _LABEL_HEIGHT * pen / 2, GUIDE, pen)

    for box in people:
        _outline(picture, box * zoom, PERSON, round(pen))
        left, drop = road.directions(box[[0]] - 3 / zoom, box[[3]])
        if drop[0] > 0:
            line(left, drop * np.array([1, 1 - USUAL_STATURE / road.camera_height]), WHITE)
    _label(picture, f"lane: {LANE_WIDTH} m wide; white rods: {USUAL_STATURE} m tall", 0, 0, WHITE, pen)
    return picture


def _pen_for(picture: np.ndarray) -> float:
    """The width of a thin line, in pixels."""
    return max(1.0, max(picture.shape) / 900)


def _outline(picture: np.ndarray, box: np.ndarray | Rectangle, colour: Colour, thickness: int) -> None:
    x1, y1, x2, y2 = (round(float(side)) for side in box)
    cv2.rectangle(picture, (x1, y1), (x2, y2), colour, thickness)


def _write(
    picture: np.ndarray, text: str, start: tuple[float, float], colour: Colour, pen: float, scale: float = 0.55
) -> None:
    """`start` is the left end of the text's baseline."""
    cv2.putText(picture, text, (round(start[0]), round(start[1])), FONT, scale * pen, colour, round(pen), cv2.LINE_AA)


@lru_cache(maxsize=512)
def _tab(text: str, colour: Colour, pen: float) -> np.ndarray:
    """A label's pixels: dark text on its colour."""
    scale, padding = 0.48, 3 * pen
    width = cv2.getTextSize(text, FONT, scale * pen, round(pen))[0][0] + 2 * padding
    tab = np.full((round(_LABEL_HEIGHT * pen), round(width), 3), colour, np.uint8)
    _write(tab, text, (padding, len(tab) - 4 * pen), BLACK, pen, scale)
    return tab


def _label(picture: np.ndarray, text: str, x: float, y: float, colour: Colour, pen: float) -> None:
    """A label whose lower left corner is at x, y, or as near as the picture allows."""
    tab = _tab(text, colour, pen)
    _paste(picture, tab, *_moved_inside(picture, tab, round(x), round(y) - len(tab))[:2])


def _moved_inside(picture: np.ndarray, tab: np.ndarray, x: int, y: int) -> Rectangle:
    height, width = tab.shape[:2]
    x, y = max(0, min(x, picture.shape[1] - width)), max(0, min(y, picture.shape[0] - height))
    return x, y, x + width, y + height


def _paste(picture: np.ndarray, tab: np.ndarray, x: int, y: int) -> None:
    covered = picture[y : y + tab.shape[0], x : x + tab.shape[1]]
    covered[:] = tab[: covered.shape[0], : covered.shape[1]]


_LONGEST_PAUSE = 1.0  # seconds


@contextmanager
def window(title: str, on_close: Callable[[], None]) -> Iterator[Callable[[np.ndarray, float | None], None]]:
    """Yields a function that shows a BGR picture, not before its time in seconds if it has one."""
    try:
        import tkinter
    except ImportError:
        raise UsageError("--show", "this Python has no Tk", "install it (on Debian: python3-tk), or use -o") from None
    try:
        root = tkinter.Tk()
    except tkinter.TclError:
        raise UsageError("--show", "there is no display", "run it on a desktop, or write a video with -o") from None
    root.title(title)
    root.protocol("WM_DELETE_WINDOW", on_close)
    for key in ("q", "<Escape>"):
        root.bind(key, lambda event: on_close())
    photo = tkinter.PhotoImage(master=root)
    tkinter.Label(root, image=photo, borderwidth=0).pack()
    start: float | None = None

    def show(picture: np.ndarray, seconds: float | None) -> None:
        nonlocal start
        if seconds is not None:
            wait = 0 if start is None else min(max(start + seconds - time.monotonic(), 0), _LONGEST_PAUSE)
            time.sleep(wait)
            start = time.monotonic() - seconds
        height, width = picture.shape[:2]
        try:
            photo.configure(data=cv2.imencode(".ppm", picture)[1].tobytes(), width=width, height=height)
            root.update()
        except tkinter.TclError:  # destroyed from outside
            on_close()

    try:
        yield show
    finally:
        with suppress(tkinter.TclError):
            root.destroy()
