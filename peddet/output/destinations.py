"""Where `detect` writes: choosing the outputs, checking them, and opening them."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from peddet import atomic
from peddet.detection.detections import Detections
from peddet.errors import UsageError, writing
from peddet.output import drawing, records
from peddet.sources.frame import Frame
from peddet.sources.source import Source
from peddet.sources.stills import is_image

STANDARD_OUTPUT = Path("-")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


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


@dataclass(frozen=True)
class Destination:
    path: Path
    is_folder: bool = False

    @classmethod
    def named(cls, name: str) -> "Destination":
        path = Path(name).expanduser()
        return cls(path, name != "-" and (not path.suffix or name.endswith(("/", "\\")) or path.is_dir()))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def __str__(self) -> str:
        return f"{self.path}/" if self.is_folder else str(self.path)


@dataclass(frozen=True)
class Job:
    """Sources whose results go to the same outputs."""

    sources: Sequence[Source]
    destinations: Sequence[Destination]

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)


def plan(sources: Sequence[Source], outputs: Sequence[str], other_inputs: Iterable[Path] = ()) -> list[Job]:
    """One job for the named outputs or, with none, a job for each source with outputs named after it."""
    if outputs:
        jobs = [Job(sources, list(dict.fromkeys(map(Destination.named, outputs))))]
    else:
        names = Names()
        jobs = [Job([source], _defaults(source, names.unique(source.name))) for source in sources]
    checked = [(job, place) for job in jobs for place in job.destinations if place.path != STANDARD_OUTPUT]
    inputs = [file for source in sources for file in source.files]
    image_folders = {folder for file in filter(is_image, inputs) for folder in (file.parent, file.resolve().parent)}
    atomic.refuse_overwriting((place.path for _, place in checked), (*inputs, *other_inputs, *image_folders))
    for job, place in checked:
        _check_fits(place, job.sources)
    return jobs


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


def _defaults(source: Source, name: str) -> list[Destination]:
    if source.is_video or len(source.files) == 1:
        pictures = Destination(Path(f"{name}.peddet.{'mp4' if source.is_video else 'png'}"))
    else:
        pictures = Destination(Path(f"{name}.peddet"), is_folder=True)
    return [pictures, Destination(Path(f"{name}.peddet.jsonl"))]


def _check_fits(destination: Destination, sources: Sequence[Source]) -> None:
    if destination.is_folder:
        return
    one_sequence = len(sources) == 1 or not any(source.is_video for source in sources)
    if destination.suffix in PICTURE_SUFFIXES:
        if len(sources) > 1 or sources[0].is_video or len(sources[0].files) > 1:
            raise UsageError(destination, "an image holds one frame", "name a folder or an .mp4 for several")
    elif destination.suffix not in (*records.FORMATS, ".jsonl", ".mp4"):
        remedy = "use .jsonl, .csv, .json, .txt, .mp4, .png, .jpg, a folder/ or -"
        raise UsageError(destination, "unknown kind of output", remedy)
    elif (destination.suffix == ".mp4" and not one_sequence) or (destination.suffix == ".txt" and len(sources) > 1):
        raise UsageError(destination, "holds one sequence, but there are several", "run them one by one")


def _open(destination: Destination, job: Job, threads: int, stack: ExitStack) -> Writer:
    path = destination.path
    if destination.is_folder:
        names = Names()
        return lambda result: _write_picture(path / f"{names.of(result)}.png", result)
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


def _write_picture(path: Path, result: Result) -> None:
    atomic.write(path, cv2.imencode(path.suffix.lower(), result.picture)[1].tobytes())


class Names:
    """Keeps a/clip.mp4 and b/clip.mp4 from writing over each other's results."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._stems: dict[Source, str] = {}

    def unique(self, name: str) -> str:
        chosen, copy = name, 1
        while chosen.lower() in self._taken:
            copy += 1
            chosen = f"{name}-{copy}"
        self._taken.add(chosen.lower())
        return chosen

    def of(self, result: Result) -> str:
        if not result.source.is_video:
            return self.unique(Path(result.frame.source).stem)
        if result.source not in self._stems:
            self._stems[result.source] = self.unique(result.source.name)
        return f"{self._stems[result.source]}-{result.frame.index:06d}"
