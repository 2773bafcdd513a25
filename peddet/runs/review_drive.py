"""One drive of a review: it is searched once, run through the steps, and cut into clips. Any machine can do this."""

import hashlib
import itertools
import math
import os
import pickle
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from tqdm import tqdm

import peddet
from peddet.compute.threads import limited
from peddet.detection.detections import Detections, changed
from peddet.detection.detector import Detector
from peddet.errors import PeddetError, collecting_warnings, reading, warn, without_repeats, writing
from peddet.output import drawing
from peddet.output.video import AddPicture, video_writer
from peddet.report.review_folder import Drive, Result, ReviewFolder, Search, digest, is_review
from peddet.road.camera import Camera
from peddet.sources.motion import MotionLog
from peddet.sources.source import Control, Excerpt, Frame, Source
from peddet.streaming import motion, storage
from peddet.streaming.clock import Stamp
from peddet.streaming.events import WARNING
from peddet.streaming.moments import NEAR_MISS, PERSON, Moment, Moments
from peddet.streaming.steps import Settings, Steps
from peddet.streaming.stream import SearchPool, Stream

FRAMES_A_FILE = 256  # and so the most that a stopped run loses

# Seconds of a clip: before its moment's frame, at most from there to the moment's end, and after that end.
CLIP_SECONDS = {WARNING: (2, 7, 1), NEAR_MISS: (1.5, 3, 1), PERSON: (2, 1.5, 0.5)}
FAULT_CLIP_SECONDS = (3, 1, 1)  # a frozen picture is a fault only after two seconds
CLIP_RATE = 16  # frames a second, at most
POINTS = 40  # of an event's curves, at most

_MOST_FRAMES = 2000  # to either side of a moment, for clocks that stand still


@dataclass(frozen=True)
class Method:
    """What is done to every drive."""

    detector: Detector  # without a camera, so that what it saw serves any
    excerpt: Excerpt | None
    search_key: str  # a digest of these two
    settings: Settings
    camera: Camera | None
    camera_name: str

    @property
    def key(self) -> str:
        return digest(self.search_key, asdict(self.settings), self.camera, peddet.__version__)


@dataclass(frozen=True)
class Task:
    folder: ReviewFolder
    drive: Drive
    source: Source
    place: Path  # the absolute path of its file or folder
    method: Method

    @property
    def log_name(self) -> str | None:
        """A bag's own topic needs no name."""
        if self.method.settings.motion or self.source.is_bag or self.method.camera is None:
            return self.method.settings.motion
        stem = self.place.name if self.place.is_dir() else self.place.stem
        beside = (self.place.with_name(stem + suffix) for suffix in (".csv", ".CSV"))
        return next(map(str, filter(Path.is_file, beside)), None)


def review_drive(task: Task, pool: SearchPool | None = None) -> Drive:
    """Does what the folder does not hold yet. What goes wrong is listed in the drive, and not raised."""
    folder = task.folder
    if not is_review(folder.path):
        raise PeddetError(folder.path, "cannot be seen from a worker", "put it and the drives on a shared disk")
    # A worker that died may have come further than the task knows.
    drive = replace(folder.load(task.drive.id) or task.drive, name=task.drive.name, files=task.drive.files)
    try:
        with limited():
            try:
                _bring_up_to_date(task, drive, pool)
            except storage.DamagedFileError:
                drive.search = Search()
                _bring_up_to_date(task, drive, pool)
    except PeddetError as error:
        drive.result = Result(problems=[str(error)])
    for messages in (drive.search.notes, drive.search.problems, drive.result.notes, drive.result.problems):
        messages[:] = [_as_named(message, task) for message in messages]
    folder.save(drive)
    return drive


def _as_named(message: str, task: Task) -> str:
    """With the paths that the user gave, and not this machine's."""
    here = str(task.place).removesuffix(task.drive.name)
    return message.replace(here, "") if here.endswith(os.sep) and len(here) > 1 else message


def _bring_up_to_date(task: Task, drive: Drive, pool: SearchPool | None) -> None:
    _take_content(drive)
    search_key = digest(drive.content, task.method.search_key)
    if drive.search.key != search_key:
        task.folder.forget_seen(drive)
        drive.search, drive.result = Search(search_key), Result()
        task.folder.save(drive)
    if not drive.search.is_finished:
        drive.result = Result()
        with collecting_warnings(drive.search.notes):
            _search(task, drive, pool)
        task.folder.save(drive)

    log_name = task.log_name
    is_table = log_name is not None and motion.is_table(log_name, task.source)
    key = f"{task.method.key}-{digest(search_key, drive.name, file_digest([str(log_name)]) if is_table else None)}"
    has_clips = all((task.folder.path / moment.clip).is_file() for moment in drive.result.moments)
    if drive.result.key != key or not has_clips:
        drive.result = replace(_judged(task, drive), key=key)


def _take_content(drive: Drive) -> None:
    """Footage is read through only if its size or times have changed, and a mere copy is then not searched again."""
    present = list(filter(os.path.exists, drive.files))  # a bag may lack a part
    with reading(drive.name):
        states = [[one.st_size, one.st_mtime_ns, one.st_ctime_ns] for one in map(os.stat, present)]
    if states != drive.states:
        drive.content, drive.states = file_digest(present), states


def file_digest(files: Sequence[str | Path]) -> str:
    whole = hashlib.sha256()
    for name in files:
        with reading(name), Path(name).open("rb") as file:
            while block := file.read(1 << 20):
                whole.update(block)
    return whole.hexdigest()[:16]


def _search(task: Task, drive: Drive, pool: SearchPool | None) -> None:
    """Goes on after the last file that an earlier run wrote."""
    search = drive.search
    search.problems = []
    search.files = next(number for number in itertools.count() if not task.folder.seen(drive, number).exists())
    last_done = storage.load(task.folder.seen(drive, search.files - 1), "")[-1][0].number if search.files else -1
    control = Control(lambda error: search.problems.append(str(error)), excerpt=task.method.excerpt)
    # The frames that are done are decoded again, so that damage among them is still reported.
    frames = (frame for frame in task.source.frames(control) if frame.index > last_done)
    results = Stream(task.method.detector, task.source, Settings(), control, pool).results(frames)
    total = None
    with suppress(PeddetError):  # reading the frames will report it
        total = None if task.method.excerpt else task.source.count()
    progress = tqdm(results, task.source.name, total, initial=last_done + 1, unit="frame", leave=False, disable=None)
    seen = ((Stamp.of(result.frame), result.findings.found) for result in progress)
    while frames_of_a_file := list(itertools.islice(seen, FRAMES_A_FILE)):
        storage.save(task.folder.seen(drive, search.files), frames_of_a_file)
        search.files += 1
        if search.files == 1:  # with the advice on its first frames, which a resumed run will not see
            task.folder.save(drive)
    search.is_finished = search.files > 0  # a drive that gave no frame costs nothing to try again


def _judged(task: Task, drive: Drive) -> Result:
    """A log that cannot be used is a problem, and the picture alone then serves."""
    settings = task.method.settings
    notes: list[str] = []
    with collecting_warnings(notes):
        try:
            is_wanted = task.method.camera is not None and settings.speed is None and drive.search.files > 0
            log = motion.find_log(task.source, task.log_name, is_wanted)
        except PeddetError as error:
            return replace(_replayed(task, drive, None), notes=notes, problems=[str(error)])
        try:
            return replace(_replayed(task, drive, log), notes=notes)
        except PeddetError as error:
            if log is None or error.args[0] != log.name:
                raise
            return replace(_replayed(task, drive, None), notes=notes, problems=[str(error)])


class _Tracked(NamedTuple):
    stamp: Stamp
    time: float  # on the stream's clock
    speed: float | None
    found: Detections


class _Tape:
    """A drive's tracked frames, in a temporary file, since it is known only later which of them a clip will show."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets = array("q")
        self.times = array("d")

    def append(self, tracked: _Tracked) -> None:
        self._offsets.append(self._file.tell())
        self.times.append(tracked.time)
        pickle.dump(tracked, self._file, pickle.HIGHEST_PROTOCOL)

    def __getitem__(self, frame: int) -> _Tracked:
        self._file.seek(self._offsets[frame])
        return pickle.load(self._file)


def _replayed(task: Task, drive: Drive, log: MotionLog | None) -> Result:
    method = task.method
    steps = Steps(method.settings, method.camera, method.camera_name, log=log)
    moments = Moments(drive.name, method.settings.vehicle_width if method.camera else None)
    files = (storage.load(task.folder.seen(drive, number), drive.name) for number in range(drive.search.files))
    outcomes = ((stamp, steps.see(found, stamp)) for stamp, found in itertools.chain.from_iterable(files))
    with writing(task.folder.path), tempfile.TemporaryFile(dir=task.folder.path) as file:
        tape = _Tape(file)
        for stamp, outcome in without_repeats(outcomes):
            moments.see(outcome)
            tape.append(_Tracked(stamp, outcome.time, outcome.vehicle.speed, changed(outcome.found, view=None)))
        steps.finish()
        found = moments.finish()
        _cut_clips(task, [_planned_clip(task, drive, moment, tape) for moment in found], tape)
    return Result(
        frames=moments.frames,
        start=tape.times[0] if tape.times else 0,
        seconds=moments.seconds,
        sound_seconds=moments.sound_seconds,
        people=moments.people,
        log=Path(log.name).name if log else "",
        moments=found,
    )


@dataclass(frozen=True)
class _Clip:
    path: Path
    frames: range  # of the tape
    subject: int | None  # the id of the person whom it is about


def _planned_clip(task: Task, drive: Drive, moment: Moment, tape: _Tape) -> _Clip:
    """Also gives the moment its clip and its curves. A clip is named after all that it shows, so it is cut once."""
    frames = _frames_around(moment, tape.times)
    shown = [tape[frame] for frame in frames]
    content = hashlib.sha256(repr((drive.content, task.method.search_key, moment.track, peddet.__version__)).encode())
    for tracked in shown:
        for value in (tracked.stamp.number, tracked.time, tracked.speed, *_values(tracked.found)):
            content.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    moment.clip = task.folder.clip_name(drive, content.hexdigest()[:16])
    moment.clip_start = round(shown[0].time, 3)
    if task.method.camera and moment.track:
        moment.series = [_point(tracked, moment.track) for tracked in shown[:: math.ceil(len(shown) / POINTS)]]
    return _Clip(task.folder.path / moment.clip, frames, moment.track)


def _values(found: Detections) -> Iterator[object]:
    return (getattr(found, field.name) for field in fields(found))


def _frames_around(moment: Moment, times: Sequence[float]) -> range:
    before, during, after = CLIP_SECONDS.get(moment.kind, FAULT_CLIP_SECONDS)
    now = times[moment.frame]
    start = max(now - before, moment.start - after) if moment.kind == PERSON else now - before
    end = max(min(moment.end, now + during), now) + after
    first = last = moment.frame
    while first > max(moment.frame - _MOST_FRAMES, 0) and start <= times[first - 1] <= end:
        first -= 1
    while last < min(moment.frame + _MOST_FRAMES, len(times) - 1) and start <= times[last + 1] <= end:
        last += 1
    step = max(math.ceil((last - first) / max(times[last] - times[first], 1) / CLIP_RATE), 1)
    return range(first + (moment.frame - first) % step, last + 1, step)  # so that it holds the moment's own frame


def _point(tracked: _Tracked, track: int) -> list[float]:
    found = tracked.found
    distance = ttc = math.nan
    if found.distance is not None and found.ttc is not None:
        for row in np.flatnonzero(found.tracker_id == track):
            distance, ttc = found.distance[row].item(), found.ttc[row].item()
    return [round(tracked.time, 2), round(distance, 1), round(ttc, 2)]


class _LostTrackError(Exception):
    """The frames are not those that were searched."""


def _cut_clips(task: Task, clips: Sequence[_Clip], tape: _Tape) -> None:
    def missing() -> list[_Clip]:
        return list({clip.path: clip for clip in clips if not clip.path.is_file()}.values())

    stretches = [(tape[clip.frames[0]].stamp.number, tape[clip.frames[-1]].stamp.number + 1) for clip in missing()]
    # Seeking counts packets, and in damaged footage not each of them is a frame. Then all of it is decoded.
    for excerpt in (Excerpt(stretches, fps=1), None):
        with suppress(_LostTrackError), collecting_warnings([]):  # the search has heard them all
            _film(task.source.frames(Control(lambda error: None, excerpt=excerpt)), missing(), tape)
            return
    warn(task.drive.name, "has changed while it was reviewed, so some clips are missing; run the review again")


def _film(frames: Iterator[Frame], clips: Sequence[_Clip], tape: _Tape) -> None:
    """In one pass over the footage, with a video open for each clip that shows the frame."""
    videos: dict[_Clip, tuple[ExitStack, AddPicture]] = {}
    wanted = sorted((place, number) for number, clip in enumerate(clips) for place in clip.frames)
    with ExitStack() as unfinished:
        for place, entries in itertools.groupby(wanted, key=lambda entry: entry[0]):
            stamp, time, speed, found = tape[place]
            image = drawing.viewable(_frame_of(stamp, frames).image)
            for clip in (clips[number] for _, number in entries):
                if clip not in videos:
                    video = unfinished.enter_context(ExitStack())
                    videos[clip] = video, video.enter_context(video_writer(clip.path))
                video, add = videos[clip]
                picture = drawing.annotate(image, found, seconds=time, speed=speed, subject=clip.subject)
                add(picture, time - tape.times[clip.frames[0]])
                if place == clip.frames[-1]:
                    videos.pop(clip)[0].close()


def _frame_of(stamp: Stamp, frames: Iterator[Frame]) -> Frame:
    frame = next((frame for frame in frames if frame.index >= stamp.number), None)
    if frame is None or (frame.index, frame.time) != (stamp.number, stamp.time):
        raise _LostTrackError
    return frame
