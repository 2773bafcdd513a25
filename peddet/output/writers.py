"""Writing each frame's result to all of a job's outputs."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from peddet import atomic
from peddet.detection.detections import Detections
from peddet.errors import writing
from peddet.output import drawing, records
from peddet.output.destinations import PICTURE_SUFFIXES, STANDARD_OUTPUT, Destination, Job, Names
from peddet.sources.frame import Frame
from peddet.sources.source import Source


@dataclass(frozen=True, eq=False)
class Result:
    source: Source
    frame: Frame
    found: Detections
    candidates: np.ndarray | None = None

    @cached_property
    def picture(self) -> np.ndarray:
        return drawing.annotate(self.frame.image, self.found, self.candidates)


Writer = Callable[[Result], object]


@contextmanager
def opened(job: Job, threads: int) -> Iterator[Writer]:
    """Yields a function that writes a result everywhere. Files appear when the block ends without an error.

    JSON Lines are kept after an error too, and a live source's appear as they are written.
    """
    # JSON Lines close last, when the drafts of a full disk have been cleared away.
    destinations = sorted(job.destinations, key=lambda destination: destination.suffix != ".jsonl")
    with ExitStack() as stack:
        writers = [_open(destination, job, threads, stack) for destination in destinations]

        def write(result: Result) -> None:
            for destination, writer in zip(destinations, writers, strict=True):
                with writing(destination):
                    writer(result)

        yield write


def _open(destination: Destination, job: Job, threads: int, stack: ExitStack) -> Writer:
    path = destination.path
    if destination.is_folder:
        return _stills_writer(path)
    if destination.suffix in PICTURE_SUFFIXES:
        return lambda result: _write_picture(path, result)
    if destination.suffix == ".mp4":
        from peddet.output.video import video_writer

        add = stack.enter_context(video_writer(path, threads))
        return lambda result: add(result.picture, result.frame.time)
    if path == STANDARD_OUTPUT:
        return lambda result: print(records.json_line(result.frame, result.found), end="", flush=True)
    if destination.suffix == ".jsonl":
        append = stack.enter_context(atomic.growing(path, at_once=job.is_live))
        return lambda result: append(records.json_line(result.frame, result.found))
    file = stack.enter_context(atomic.replacing(path))
    text = stack.enter_context(io.TextIOWrapper(file, "utf-8", "surrogateescape", newline=""))
    record = stack.enter_context(records.FORMATS[destination.suffix](text))
    return lambda result: record(result.frame, result.found)


def _stills_writer(folder: Path) -> Writer:
    names = Names()
    stem_of = cache(lambda video: names.unique(video.name))

    def write(result: Result) -> None:
        frame, source = result.frame, result.source
        name = f"{stem_of(source)}-{frame.index:06d}" if source.is_video else names.unique(Path(frame.source).stem)
        _write_picture(folder / f"{name}.png", result)

    return write


def _write_picture(path: Path, result: Result) -> None:
    atomic.write(path, cv2.imencode(path.suffix.lower(), result.picture)[1].tobytes())
