"""The outputs of a job: choosing and checking them, and writing them so that they replace earlier ones together."""

import glob
import io
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from peddet import errors
from peddet.detection.detections import Detections
from peddet.errors import PeddetError, UsageError, writing
from peddet.files import atomic
from peddet.output import drawing, ros_messages, text_formats
from peddet.road.ground import Road
from peddet.sources.source import Frame, Source
from peddet.sources.stills import is_image
from peddet.streaming.events import Episode

STANDARD_OUTPUT = Path("-")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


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
    pictures_in_bags: bool = False
    lists_events: bool = False  # which are wanted to the end, even if no other output is

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    @property
    def draws(self) -> bool:
        has_pictures = (place.is_folder or place.suffix in (".mp4", *PICTURE_SUFFIXES) for place in self.destinations)
        return self.pictures_in_bags or any(has_pictures)


def plan(
    sources: Sequence[Source], outputs: Sequence[str], other_inputs: Iterable[Path] = (), pictures_in_bags: bool = False
) -> list[Job]:
    """One job for the named outputs or, with none, a job for each source with outputs named after it."""
    if outputs:
        jobs = [Job(sources, list(dict.fromkeys(map(Destination.named, outputs))), pictures_in_bags)]
    else:
        names = Names()
        jobs = [Job([source], _defaults(source, names.unique(source.name))) for source in sources]
    jobs = [_sparing_recordings(job) if job.is_live else job for job in jobs]
    checked = [(job, place) for job in jobs for place in job.destinations if place.path != STANDARD_OUTPUT]
    if pictures_in_bags and not any(place.suffix == ".mcap" for _, place in checked):
        raise UsageError("--mcap-pictures", "has no effect here", "name an .mcap file with -o")
    inputs = [file for source in sources for file in source.files]
    image_folders = {folder for file in filter(is_image, inputs) for folder in (file.parent, file.resolve().parent)}
    atomic.refuse_overwriting((place.path for _, place in checked), (*inputs, *other_inputs, *image_folders))
    for job, place in checked:
        _check_fits(place, job.sources)
        atomic.check_writable(place.path, place.is_folder)
    return jobs


def _defaults(source: Source, name: str) -> list[Destination]:
    if source.is_video or len(source.files) == 1:
        pictures = Destination(Path(f"{name}.peddet.{'mp4' if source.is_video else 'png'}"))
    else:
        pictures = Destination(Path(f"{name}.peddet"), is_folder=True)
    return [pictures, Destination(Path(f"{name}.peddet.jsonl"))]


def _sparing_recordings(job: Job) -> Job:
    places = [place if place.is_folder else Destination(beside_any_recording(place.path)) for place in job.destinations]
    return replace(job, destinations=places)


def beside_any_recording(path: Path) -> Path:
    """Where a live source's output goes. An earlier one's cannot be made again, so it is never replaced."""
    with writing(path):
        if path == STANDARD_OUTPUT or not (path.is_file() and path.stat().st_size):
            return path
    other = atomic.unused_name(path)
    errors.say(f"{path} is kept, and this run writes {other}")
    return other


def _check_fits(destination: Destination, sources: Sequence[Source]) -> None:
    if destination.is_folder:
        return
    one_sequence = len(sources) == 1 or not any(source.is_video for source in sources)
    is_numbered = destination.suffix in (".txt", ".mcap")  # only a frame's number or stamp tells it from another
    if destination.suffix in PICTURE_SUFFIXES:
        if len(sources) > 1 or sources[0].is_video or len(sources[0].files) > 1:
            raise UsageError(destination, "an image holds one frame", "name a folder or an .mp4 for several")
    elif destination.suffix not in (*text_formats.FORMATS, ".jsonl", ".mcap", ".mp4"):
        remedy = "use .jsonl, .csv, .json, .txt, .mcap, .mp4, .png, .jpg, a folder/ or -"
        raise UsageError(destination, "unknown kind of output", remedy)
    elif (destination.suffix == ".mp4" and not one_sequence) or (is_numbered and len(sources) > 1):
        raise UsageError(destination, "holds one sequence, but there are several", "run them one by one")
    elif destination.suffix == ".mcap":
        errors.require("ros", "rosbags", subject=destination)


class Names:
    """Keeps a/clip.mp4 and b/clip.mp4 from writing over each other's results."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def unique(self, name: str) -> str:
        chosen, copy = name, 1
        while chosen.lower() in self._taken:
            copy += 1
            chosen = f"{name}-{copy}"
        self._taken.add(chosen.lower())
        return chosen


@dataclass(frozen=True, eq=False)
class FrameOutput:
    source: Source
    frame: Frame
    found: Detections
    candidates: np.ndarray | None = None
    road: Road | None = None
    speed: float | None = None  # the vehicle's

    @cached_property
    def picture(self) -> np.ndarray:
        return drawing.annotate(
            self.frame.image, self.found, self.candidates, seconds=self.frame.time, speed=self.speed
        )


Writer = Callable[[FrameOutput], object]


# The longest side of a picture that each format's encoder takes, where a frame can have a longer one.
_LONGEST_SIDES = {".mp4": 16_384, ".webp": 16_383, ".jpg": 65_500, ".jpeg": 65_500, ".mcap": 65_500, ".png": 1_000_000}


class Outputs:
    """All of a job's outputs, open for as long as `stack`. No file appears or changes before `finish`.

    There are three exceptions. Stills appear one by one, a live source's JSON Lines appear as they are written,
    and JSON Lines that replace no earlier file are kept after an error.
    """

    def __init__(self, job: Job, threads: int, stack: ExitStack) -> None:
        self._job = job
        self._threads = threads
        self._files = _Drafts(stack)
        self._formats = ExitStack()
        # JSON Lines open first so that they close last, when the drafts of a full disk have been cleared away.
        destinations = sorted(job.destinations, key=lambda destination: destination.suffix != ".jsonl")
        try:
            self._writers = {destination: self._open(destination) for destination in destinations}
        finally:
            stack.enter_context(self._formats)

    def write(self, result: FrameOutput) -> None:
        for destination, writer in list(self._writers.items()):
            try:
                with writing(destination):
                    writer(result)
            except BrokenPipeError:
                del self._writers[destination]  # its reader has had enough, but the others go on
                if not (self._writers or self._job.lists_events):
                    raise

    def finish(self, complete: bool) -> list[str]:
        """Returns the names of what was written."""
        self._formats.close()
        self._files.publish(complete)
        places = [place for place in self._job.destinations if place.path != STANDARD_OUTPUT]
        return [str(self._files.diverted.get(place.path, place)) for place in places]

    def _open(self, destination: Destination) -> Writer:
        path = destination.path
        if path == STANDARD_OUTPUT:
            return _print_line
        if destination.is_folder:
            return _stills_writer(path)
        if destination.suffix in PICTURE_SUFFIXES:
            file = self._files.draft(path).file
            return lambda result: file.write(_encoded(path, result))
        if destination.suffix == ".mp4":
            from peddet.output.video import encoding

            add = self._formats.enter_context(encoding(self._files.draft(path), self._threads))
            return lambda result: add(_fitting_picture(path, result), result.frame.time)
        if destination.suffix == ".jsonl":
            append = self._files.lines(path, at_once=self._job.is_live)
            return lambda result: append(text_formats.json_line(result.frame, result.found))
        self._formats.enter_context(writing(path))
        if destination.suffix == ".mcap":
            add_to_bag = self._formats.enter_context(ros_messages.recording(self._files.draft(path).file))
            return lambda result: add_to_bag(
                result.frame,
                result.found,
                result.road,
                _fitting_picture(path, result) if self._job.pictures_in_bags else None,
            )
        text = self._formats.enter_context(self._files.text(path))
        record = self._formats.enter_context(text_formats.FORMATS[destination.suffix](text))
        return lambda result: record(result.frame, result.found)


def write_events(path: Path, episodes: Iterable[Episode], complete: bool) -> str:
    """Returns the name of what was written."""
    with ExitStack() as stack:
        files = _Drafts(stack)
        with writing(path), files.text(path) as text:
            text.writelines(text_formats.event_lines(episodes))
        files.publish(complete)
        return str(files.diverted.get(path, path))


def _print_line(result: FrameOutput) -> None:
    with writing("standard output"):
        print(text_formats.json_line(result.frame, result.found), end="", flush=True)


def _stills_writer(folder: Path) -> Writer:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    names = Names()

    @cache
    def stem_of(video: Source) -> str:
        stem = names.unique(video.name)
        while video.is_live and any(folder.glob(f"{glob.escape(stem)}-{'[0-9]' * 6}.png")):
            stem = names.unique(video.name)
        return stem

    def write(result: FrameOutput) -> None:
        frame, source = result.frame, result.source
        name = f"{stem_of(source)}-{frame.index:06d}" if source.is_video else names.unique(Path(frame.source).stem)
        path = folder / f"{name}.png"
        atomic.write(path, _encoded(path, result), sync=False)

    return write


def _encoded(path: Path, result: FrameOutput) -> bytes:
    return cv2.imencode(path.suffix.lower(), _fitting_picture(path, result))[1].tobytes()


def _fitting_picture(path: Path, result: FrameOutput) -> np.ndarray:
    height, width = result.picture.shape[:2]
    longest = _LONGEST_SIDES.get(path.suffix.lower(), math.inf)
    if max(height, width) > longest:
        cause = f"cannot hold a picture of {width}x{height}, as its limit is {longest:,} px a side"
        raise PeddetError(path, cause, "write .tiff or .jsonl, or scale the source down")
    return result.picture


class _Drafts:
    """Output files that last as long as `stack`."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._drafts: list[atomic.Draft] = []
        self.diverted: dict[Path, Path] = {}  # where an unfinished result went, so as to spare an earlier one

    def draft(self, path: Path, buffering: int = -1) -> atomic.Draft:
        draft = self._stack.enter_context(atomic.drafting(path, buffering))
        self._drafts.append(draft)
        return draft

    @contextmanager
    def text(self, path: Path) -> Iterator[io.TextIOWrapper]:
        text = io.TextIOWrapper(self.draft(path).file, "utf-8", "surrogateescape", newline="")
        yield text
        with suppress(BrokenPipeError), writing(path):
            text.detach()

    def lines(self, path: Path, at_once: bool) -> Callable[[str], None]:
        """A function that adds whole lines. Those written before an error are kept, unless there is an earlier file.

        With `at_once`, they take the place of `path` with the first of them, so that other programs can follow.
        """
        draft = self.draft(path, buffering=0)
        at_once = at_once and os.name != "nt"  # Windows cannot rename an open file
        size = 0

        def add(lines: str) -> None:
            nonlocal size
            rest = content = lines.encode()
            while rest:
                rest = rest[draft.file.write(rest) :]
            if at_once and not size:
                draft.publish()
                if not draft.is_pending:  # or it could only be copied, and must be again at the end
                    self._drafts.remove(draft)
            size += len(content)

        def keep_whole_lines() -> None:
            if draft.file.closed or not (draft.is_hidden and size):
                return
            with suppress(OSError, PeddetError):
                draft.file.truncate(size)  # a full disk may have taken half a line
                draft.close()
                if not path.exists() or (at_once and draft.is_pending):
                    draft.publish()

        self._stack.callback(keep_whole_lines)
        return add

    def publish(self, finished: bool) -> None:
        """Results that are not `finished` replace nothing: beside an earlier file, they get another name."""
        for draft in self._drafts:
            with suppress(BrokenPipeError):
                draft.close()
        for draft in self._drafts:
            if not finished and draft.path.is_file():
                self.diverted[draft.path] = _name_for_partial(draft.path)
            draft.publish(self.diverted.get(draft.path))


def _name_for_partial(path: Path) -> Path:
    path = path.resolve() if path.is_symlink() else path  # the draft lies beside the link's target
    prefixes = itertools.chain(["partial"], (f"partial-{number}" for number in itertools.count(2)))
    names = (path.with_name(f"{prefix}-{path.name}") for prefix in prefixes)
    return next(name for name in names if not os.path.lexists(name))
