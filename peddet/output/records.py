"""Detections as text: JSON Lines, CSV, COCO results and MOTChallenge."""

import csv
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TextIO

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections
from peddet.sources.frame import Frame

Recorder = Callable[[Frame, Detections], object]


@contextmanager
def json_lines(file: TextIO) -> Iterator[Recorder]:
    def record(frame: Frame, found: Detections) -> None:
        detections = [{"box": box, "confidence": confidence} for box, confidence in _rows(found.xyxy, found)]
        line = {"source": frame.source, "frame": frame.index, "time": _time(frame), "detections": detections}
        file.write(json.dumps(line) + "\n")
        file.flush()

    yield record


@contextmanager
def comma_separated(file: TextIO) -> Iterator[Recorder]:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["source", "frame", "time", "x1", "y1", "x2", "y2", "confidence"])
    yield lambda frame, found: table.writerows(
        [_inert(frame.source), frame.index, _time(frame), *box, confidence]
        for box, confidence in _rows(found.xyxy, found)
    )


@contextmanager
def coco_results(file: TextIO) -> Iterator[Recorder]:
    """Frames are numbered from 1 in the order read, across all sources."""
    image_id, separator = 0, ""

    def record(frame: Frame, found: Detections) -> None:
        nonlocal image_id, separator
        image_id += 1
        for box, score in _rows(boxes.to_xywh(found.xyxy), found):
            result = {"image_id": image_id, "category_id": 1, "bbox": box, "score": score}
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
        [frame.index + 1, -1, *box, confidence, -1, -1, -1]
        for box, confidence in _rows(boxes.to_xywh(found.xyxy + 1), found)
    )


FORMATS: dict[str, Callable[[TextIO], AbstractContextManager[Recorder]]] = {
    ".jsonl": json_lines,
    ".csv": comma_separated,
    ".json": coco_results,
    ".txt": mot_challenge,
}


def _rows(sides: np.ndarray, found: Detections) -> Iterator[tuple[list[float], float]]:
    return zip(sides.round(2).tolist(), found.confidence.tolist(), strict=True)


def _time(frame: Frame) -> float | None:
    return None if frame.time is None else round(frame.time, 6)


def _inert(name: str) -> str:
    """The same path, spelled so that a spreadsheet does not run it as a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
