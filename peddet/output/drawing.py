"""Frames with people, warnings and the road drawn on, and a window that shows them as they come."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import cv2
import numpy as np

from peddet.detection.detections import Detections
from peddet.detection.features import tone
from peddet.errors import UsageError
from peddet.road.ground import USUAL_STATURE, Road

Colour = tuple[int, int, int]  # blue, green, red

PERSON = (80, 255, 80)
DANGER = (70, 70, 255)
FAULT = (255, 130, 255)
GUIDE = (0, 190, 255)
WHITE = (255, 255, 255)
GREY = (110, 110, 110)
FONT = cv2.FONT_HERSHEY_SIMPLEX
LEGIBLE_WIDTH = 600  # smaller frames are enlarged to at least this

AHEAD, TO_EACH_SIDE, BEHIND, GRID = 40, 10, 3, 10  # metres, of the view from above
HEADING_SECONDS = 1.0
DISTANCES, LANE_WIDTH = (3, 5, 10, 20, 40), 3.5  # metres, that are marked on the road
_SHARE_OF_HEIGHT = 0.36  # that the view from above takes
_LABEL_HEIGHT = 14  # in pens
_FAULTS = {"frozen": "FAULT: PICTURE FROZEN", "blind": "FAULT: CAMERA BLIND", "clock": "FAULT: BAD CLOCK"}


def viewable(image: np.ndarray) -> np.ndarray:
    """8 bits: unchanged if it already is, else stretched between the tone percentiles."""
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    return cv2.convertScaleAbs(tone.normalise(image).clip(0, 1), alpha=255)


def enlarged(image: np.ndarray) -> tuple[np.ndarray, int]:
    """A BGR copy that is large enough to write on, and how many times larger it is."""
    zoom = math.ceil(LEGIBLE_WIDTH / max(image.shape[:2]))
    bare = cv2.resize(viewable(image), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return bare if bare.ndim == 3 else cv2.cvtColor(bare, cv2.COLOR_GRAY2BGR), zoom


def annotate(image: np.ndarray, found: Detections, candidates: np.ndarray | None = None) -> np.ndarray:
    """A BGR picture of the detections; with `candidates`, segmentation stands to their left."""
    picture, zoom = enlarged(image)
    segmentation = picture if candidates is None else picture.copy()
    pen = _pen_for(picture)
    _draw_people(picture, found, zoom, pen)
    _draw_warnings(picture, found, pen)
    if candidates is None:
        return picture

    for box in candidates * zoom:
        _outline(segmentation, box, GUIDE, round(pen))
    _label(segmentation, f"candidates: {len(candidates)}", 0, 0, GUIDE, pen)
    _label(picture, f"people: {len(found)}", 0, 0, PERSON, pen)
    return np.hstack([segmentation, picture])


def _draw_people(picture: np.ndarray, found: Detections, zoom: int, pen: float) -> None:
    # Weakest first, so that the surest label ends on top.
    for one in found[::-1]:
        box = one.xyxy[0] * zoom
        colour = PERSON
        if one.stale:
            colour = FAULT
        elif one.warning is not None and one.warning[0]:
            colour = DANGER
        is_predicted = one.predicted is not None and one.predicted[0]
        _outline(picture, box, colour, round(pen if is_predicted else 2 * pen))
        _label(picture, _caption(one), box[0] - pen, box[1], colour, pen)


def _draw_warnings(picture: np.ndarray, found: Detections, pen: float) -> None:
    if found.warning is not None:
        _draw_from_above(picture, found, pen)
    if found.stale:
        banner, colour = _FAULTS[found.health], FAULT
    elif found.warning is not None and found.warning.any():
        banner, colour = "PERSON IN PATH", DANGER
    else:
        return
    height, width = picture.shape[:2]
    _outline(picture, np.array([0, 0, width - 1, height - 1]), colour, round(8 * pen))
    _label(picture, banner, 0, height, colour, 2 * pen)


def _caption(one: Detections) -> str:
    words = [f"{one.confidence[0]:.2f}" if one.tracker_id is None else f"#{one.tracker_id[0]}"]
    for column, form in ((one.distance, "{:.0f} m"), (one.ttc, "{:.1f} s")):
        if column is not None and np.isfinite(column[0]):
            words.append(form.format(column[0]))
    return " ".join(words)


def _draw_from_above(picture: np.ndarray, found: Detections, pen: float) -> None:
    """Each person and where they are heading, in the picture's upper right corner, which is usually sky."""
    assert found.distance is not None and found.lateral is not None
    assert found.velocity is not None and found.warning is not None
    per_metre = _SHARE_OF_HEIGHT * min(picture.shape[:2]) / (AHEAD + BEHIND)
    height, width = round((AHEAD + BEHIND) * per_metre), round(2 * TO_EACH_SIDE * per_metre)
    if width < 1:
        return
    panel = picture[:height, -width:] // 3

    def point(ahead: float, left: float) -> tuple[int, int]:
        return round((TO_EACH_SIDE - left) * per_metre), round((AHEAD - ahead) * per_metre)

    thin = round(pen)
    for ahead in range(GRID, AHEAD, GRID):
        cv2.line(panel, point(ahead, TO_EACH_SIDE), point(ahead, -TO_EACH_SIDE), GREY, thin)
        x, y = point(ahead + 0.6, TO_EACH_SIDE - 0.4)
        cv2.putText(panel, f"{ahead} m", (x, y), FONT, 0.3 * pen, WHITE, thin, cv2.LINE_AA)
    cv2.line(panel, point(0, 0), point(AHEAD, 0), GREY, thin)
    cv2.rectangle(panel, point(0, 0.9), point(-BEHIND, -0.9), WHITE, cv2.FILLED)

    positions = np.column_stack([found.distance, found.lateral])
    for position, velocity, warning in zip(positions, found.velocity, found.warning, strict=True):
        if not (np.abs(position) < 2 * AHEAD).all():  # also where it is unknown
            continue
        colour = DANGER if warning else PERSON
        heading = position + HEADING_SECONDS * np.nan_to_num(velocity).clip(-AHEAD, AHEAD)
        cv2.line(panel, point(*position), point(*heading), colour, thin, cv2.LINE_AA)
        cv2.circle(panel, point(*position), round(3 * pen), colour, cv2.FILLED, cv2.LINE_AA)
    cv2.rectangle(panel, (0, 0), (width - 1, height - 1), GREY, thin)
    picture[:height, -width:] = panel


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


def _outline(picture: np.ndarray, box: np.ndarray, colour: Colour, thickness: int) -> None:
    x1, y1, x2, y2 = (round(float(side)) for side in box)
    cv2.rectangle(picture, (x1, y1), (x2, y2), colour, thickness)


def _label(picture: np.ndarray, text: str, x: float, y: float, colour: Colour, pen: float) -> None:
    """Dark text on a filled tab whose lower left corner is at x, y, or as near as the picture allows."""
    scale, padding = 0.45 * pen, round(2 * pen)
    width, height = (side + 2 * padding for side in cv2.getTextSize(text, FONT, scale, round(pen))[0])
    left, bottom = max(0, min(round(x), picture.shape[1] - width)), max(round(y), height)
    cv2.rectangle(picture, (left, bottom - height), (left + width, bottom), colour, cv2.FILLED)
    cv2.putText(picture, text, (left + padding, bottom - padding), FONT, scale, (0, 0, 0), round(pen), cv2.LINE_AA)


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
