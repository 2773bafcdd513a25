"""Detections as text: JSON Lines, CSV, COCO results and MOTChallenge."""

import csv
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TextIO

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections
from peddet.files.text import csv_line
from peddet.sources.source import Frame
from peddet.streaming.events import Episode

Recorder = Callable[[Frame, Detections], object]

_BOX_HEADINGS = ("x1", "y1", "x2", "y2", "confidence")


def json_line(frame: Frame, found: Detections) -> str:
    detections = [{"box": box, "confidence": confidence, **more} for box, confidence, more in _rows(found.xyxy, found)]
    line = {"source": frame.source, "frame": frame.index, "time": _time(frame), "detections": detections}
    if found.warning is not None or found.stale:
        line |= {"stale": found.stale, "health": found.health, "status": found.status}
    return json.dumps(line) + "\n"


@contextmanager
def comma_separated(file: TextIO) -> Iterator[Recorder]:
    headed = False

    def record(frame: Frame, found: Detections) -> None:
        nonlocal headed
        if not headed:
            headings = [*_headings(found), *_health(found)]
            file.write(csv_line(["source", "frame", "time", *_BOX_HEADINGS, *headings]))
            headed = True
        for box, confidence, more in _rows(found.xyxy, found):
            cells = _cells(more | _health(found))
            file.write(csv_line([_inert(frame.source), frame.index, _time(frame), *box, confidence, *cells]))
        if found.warning is not None and found.stale and not len(found):  # no row at all would read as an empty road
            blanks = [None] * (len(_BOX_HEADINGS) + len(list(_headings(found))))
            file.write(csv_line([_inert(frame.source), frame.index, _time(frame), *blanks, *_health(found).values()]))

    yield record


@contextmanager
def coco_results(file: TextIO) -> Iterator[Recorder]:
    """Frames are numbered from 1 in the order read, across all sources."""
    image_id, separator = 0, ""

    def record(frame: Frame, found: Detections) -> None:
        nonlocal image_id, separator
        image_id += 1
        for box, score, more in _rows(boxes.to_xywh(found.xyxy), found):
            result = {"image_id": image_id, "category_id": 1, "bbox": box, "score": score, **more, **_health(found)}
            file.write(f"{separator}\n{json.dumps({**result, 'source': frame.source, 'frame': frame.index})}")
            separator = ","

    file.write("[")
    yield record
    file.write("\n]\n")


@contextmanager
def mot_challenge(file: TextIO) -> Iterator[Recorder]:
    """MOTChallenge counts frames and pixels from 1, and writes -1 for no track."""
    table = csv.writer(file, lineterminator="\n")
    yield lambda frame, found: table.writerows(
        [frame.index + 1, more.get("track", -1), *box, confidence, -1, -1, -1]
        for box, confidence, more in _rows(boxes.to_xywh(found.xyxy + 1), found)
    )


FORMATS: dict[str, Callable[[TextIO], AbstractContextManager[Recorder]]] = {
    ".csv": comma_separated,
    ".json": coco_results,
    ".txt": mot_challenge,
}


def event_lines(episodes: Iterable[Episode], more: Sequence[str] = ()) -> Iterator[str]:
    """`more` names further columns, which are fields of these episodes."""
    yield csv_line(["kind", "source", "start", "end", "track", "ttc", "distance", *more])
    for one in episodes:
        times = (round(one.start, 6), round(one.end, 6))
        rest = (_values(np.array([getattr(one, name)]))[0] for name in ("ttc", "distance", *more))
        yield csv_line([one.kind, _inert(one.source), *times, one.track, *rest])


def _rows(sides: np.ndarray, found: Detections) -> Iterator[tuple[list[float], float, dict[str, Any]]]:
    extras = {name: _values(column) for name, column in _extras(found).items()}
    more = [{name: values[row] for name, values in extras.items()} for row in range(len(found))]
    return zip(sides.round(2).tolist(), found.confidence.tolist(), more, strict=True)


def _extras(found: Detections) -> dict[str, np.ndarray]:
    columns = {"track": found.tracker_id, "distance": found.distance, "lateral": found.lateral, "ttc": found.ttc}
    columns |= {"velocity": found.velocity, "predicted": found.predicted, "warning": found.warning}
    return {name: column for name, column in columns.items() if column is not None}


def _health(found: Detections) -> dict[str, str]:
    """Beside each `warning`, which a fault sets too."""
    return {} if found.warning is None else {"health": found.health, "status": found.status}


def _values(column: np.ndarray) -> list[Any]:
    """Each person's value, or None where it is undefined."""
    if column.dtype.kind != "f":
        return column.tolist()
    rounded = column.round(2).tolist()
    if column.ndim == 2:
        return [None if math.isnan(pair[0]) else pair for pair in rounded]
    return [None if math.isnan(value) else value for value in rounded]


def _headings(found: Detections) -> Iterator[str]:
    for name in _extras(found):
        yield from ("velocity_ahead", "velocity_left") if name == "velocity" else (name,)


def _cells(extras: dict[str, Any]) -> Iterator[Any]:
    for name, value in extras.items():
        if name == "velocity":
            yield from value or (None, None)
        elif isinstance(value, bool):
            yield json.dumps(value)
        else:
            yield value


def _time(frame: Frame) -> float | None:
    return None if frame.time is None else round(frame.time, 6)


def _inert(name: str) -> str:
    """The same path, spelled so that a spreadsheet does not run it as a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
