"""A review's folder: what it keeps of each drive, and the page and the table that are made from that."""

import hashlib
import json
import math
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import jinja2

from peddet.errors import PeddetError, UsageError, reading, warn, writing
from peddet.files import atomic, delimited, text
from peddet.output import text_formats
from peddet.streaming.moments import Moment

FORMAT = 1
MARKER = "review.json"
MARKS = "marks.csv"
MORE_COLUMNS = ("least_ttc", "least_distance", "clearance", "clip")  # than those of `detect --events`

_RECORD = "drive.json"
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]+")  # in a name that every disk and every address must take


@dataclass
class Search:
    """How far the model has come in a drive. Its results are in the drive's folder."""

    key: str = ""  # a digest of the footage, the model and its settings
    is_finished: bool = False
    files: int = 0  # how many hold the results
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Result:
    """What the steps made of a drive."""

    key: str = ""  # a digest of the search's key, the log, the camera and the steps' settings
    frames: int = 0
    start: float = 0  # seconds, of the first frame
    seconds: float = 0
    sound_seconds: float = 0  # without a fault
    people: int = 0
    log: str = ""  # the name of the motion log
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)


@dataclass
class Drive:
    id: str  # the name of its folders
    name: str  # its path, as the page and the table give it
    files: list[str]  # absolute
    states: list[list[int]] = field(default_factory=list)  # each file's size and times, when `content` was taken
    content: str = ""  # a digest of the files
    search: Search = field(default_factory=Search)
    result: Result = field(default_factory=Result)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.search.notes, *self.result.notes]))

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys([*self.search.problems, *self.result.problems]))


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def new_drive(name: str, files: Sequence[str]) -> Drive:
    readable = _UNSAFE.sub("-", Path(name).stem).strip("-")[:40] or "drive"
    return Drive(f"{readable}-{digest(name)[:8]}", name, list(files))


def is_review(path: Path) -> bool:
    return os.path.isfile(path / MARKER)  # noqa: PTH113 - it never raises


@dataclass(frozen=True)
class ReviewFolder:
    path: Path

    @property
    def page(self) -> Path:
        return self.path / "index.html"

    @property
    def table(self) -> Path:
        return self.path / "events.csv"

    def check(self) -> None:
        """Refuses a folder that a review would spoil."""
        if is_review(self.path):
            self._check_format()
            return
        with reading(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise UsageError(self.path, "is a file", "name a folder for the review")
            if self.path.exists() and any(not entry.name.startswith(".") for entry in self.path.iterdir()):
                raise UsageError(self.path, "holds other files, and is no review", "name a new or empty folder")

    def _check_format(self) -> None:
        with reading(self.path / MARKER):
            content = (self.path / MARKER).read_bytes()
        try:
            is_newer = json.loads(content)["format"] > FORMAT
        except (ValueError, KeyError, TypeError):
            raise PeddetError(self.path / MARKER, "is damaged, or not peddet's", "name another folder") from None
        if is_newer:
            raise PeddetError(self.path, "was written by a newer peddet", "upgrade peddet, or name another folder")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """For one run at a time."""
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        atomic.check_writable(self.path, is_folder=True)
        with atomic.locked(self.path / ".lock", self.path):
            atomic.write(self.path / MARKER, json.dumps({"format": FORMAT}) + "\n")
            yield

    def drives(self) -> list[Drive]:
        records = sorted((self.path / "drives").glob(f"*/{_RECORD}"))
        return [drive for record in records if (drive := self.load(record.parent.name))]

    def load(self, drive_id: str) -> Drive | None:
        """None for a record that is missing or damaged, since all of it can be made again."""
        try:
            record = json.loads((self.path / "drives" / drive_id / _RECORD).read_bytes())
            moments = [_moment(values) for values in record["result"].pop("moments")]
            parts = {"search": Search(**record["search"]), "result": Result(**record["result"], moments=moments)}
            return Drive(**record | parts | {"id": drive_id})
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def save(self, drive: Drive) -> None:
        atomic.write(self.path / "drives" / drive.id / _RECORD, json.dumps(_plain(asdict(drive)), allow_nan=False))

    def seen(self, drive: Drive, number: int) -> Path:
        """One of the files that hold what the model saw."""
        return self.path / "drives" / drive.id / f"seen-{number:05d}.npz"

    def marked_needless(self) -> list[tuple[Drive, Moment]]:
        """The events that the page's marks call so, if the reader has saved those into the folder."""
        path = self.path / MARKS
        if not path.exists():
            return []
        with reading(path):
            content = text.decode(path, path.read_bytes())
        rows = delimited.read_rows(path, delimited.lines_of(content), delimited.delimiter_of(content))
        names, *marks = [list(map(text.folded, cells)) for _, cells in rows] or [[]]
        if missing := {"kind", "start", "end", "track", "mark", "drive_id"} - set(names):
            raise PeddetError(
                path, f"has no column {text.listed(sorted(missing))}", "save the marks from the page again"
            )
        drives, needless = {f"d{_page_id(drive)}": drive for drive in self.drives()}, []
        for mark in (defaultdict(str, zip(names, cells, strict=False)) for cells in marks):
            if mark["mark"] in ("", "needed") or not mark["track"]:  # a fault concerns nobody
                continue
            drive = drives.get(mark["drive_id"])
            has_numbers = all(delimited.is_number(mark[name]) for name in ("start", "end", "track"))
            if not (drive and has_numbers and mark["mark"] == "needless"):
                raise PeddetError(path, "has a mark that is not of this review", "save the marks from its page again")
            events = [(drive, moment) for moment in drive.result.moments if _is_about(mark, moment)]
            if not events:
                warn(path, f"{drive.name} has no {mark['kind']} at {mark['start']} s, so that mark is not used")
            needless += events
        return needless

    def forget_seen(self, drive: Drive) -> None:
        for file in self.seen(drive, 0).parent.glob("seen-*.npz"):
            with writing(file):
                file.unlink()

    def clip_name(self, drive: Drive, key: str) -> str:
        return f"clips/{drive.id}/{key}.mp4"

    def remove_unused(self, drives: Sequence[Drive]) -> None:
        """The clips that no event names, and what was kept of drives that are no longer listed."""
        ids = {drive.id for drive in drives}
        used = {self.path / moment.clip for drive in drives for moment in drive.result.moments}
        with suppress(OSError):  # they only take room
            for clip in self.path.glob("clips/*/" + "[0-9a-f]" * 16 + ".mp4"):
                if clip not in used:
                    clip.unlink()
            for record in self.path.glob(f"drives/*/{_RECORD}"):
                if record.parent.name not in ids:
                    shutil.rmtree(record.parent)
            for folder in self.path.glob("clips/*/"):
                if not any(folder.iterdir()):
                    folder.rmdir()

    def publish(self, drives: Sequence[Drive], settings: dict[str, str], warns: bool) -> None:
        """Writes the table and the page. `settings` is shown as it is."""
        moments = (moment for drive in drives for moment in drive.result.moments)
        table = "".join(text_formats.event_lines(moments, MORE_COLUMNS))
        atomic.write(self.table, table.encode(errors="surrogateescape"))
        review = {"settings": list(settings.items()), "warns": warns, "drives": list(map(_for_page, drives))}
        # report/rendering.py loads matplotlib, which would double the time of a short second run.
        templates = jinja2.Environment(loader=jinja2.PackageLoader("peddet.report", ""), autoescape=True)
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        page = templates.get_template("review_page.html").render(name=self.path.name, review=_plain(review))
        atomic.write(self.page, page.encode(errors="replace"))


def _is_about(mark: Mapping[str, str], moment: Moment) -> bool:
    """As on the page, a mark stays with its person's event when other settings move that a little."""
    start, end, track = (delimited.to_float(mark[name]) for name in ("start", "end", "track"))
    is_same = (mark["kind"], track) == (moment.kind, moment.track)
    return is_same and start - 1e-3 <= moment.end and moment.start <= end + 1e-3


def _page_id(drive: Drive) -> str:
    return digest(drive.id, drive.content)


def _for_page(drive: Drive) -> dict[str, Any]:
    shown = {"id": _page_id(drive), "name": drive.name, "notes": drive.notes, "problems": drive.problems}
    events = [vars(moment) | {"source": None} for moment in drive.result.moments]
    return vars(drive.result) | shown | {"moments": events}


def _plain(value: Any) -> Any:
    """With None for NaN, which JSON lacks."""
    if isinstance(value, dict):
        return {name: _plain(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _moment(values: dict[str, Any]) -> Moment:
    """A measure that is None takes its default, which is NaN."""
    known = {one.name for one in fields(Moment)}
    return Moment(**{name: value for name, value in values.items() if name in known and value is not None})
