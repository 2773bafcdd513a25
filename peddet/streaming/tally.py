"""How a command over frames is going: its counts, its errors and its exit status."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from peddet.compute.signals import INTERRUPTED, on_request_to_stop
from peddet.detection.detections import Detections
from peddet.errors import PeddetError, complain
from peddet.sources.finding import find_sources, joined_parts
from peddet.sources.live import PATIENCE
from peddet.sources.source import Control, Source
from peddet.streaming.events import Events


@dataclass
class Tally:
    frames: int = 0
    dropped: int | None = None  # of a live source
    boxes: int = 0
    last_ids: dict[object, int] = field(default_factory=dict)  # of each tracked source, whose ids count from 1
    events: Events = field(default_factory=Events)
    seconds: float = 0
    detecting: float = 0
    written: list[str] = field(default_factory=list)
    status: int = 0

    def __post_init__(self) -> None:
        self.control = Control(self.fail)  # for all the command's sources

    def count(self, source: object, found: Detections) -> None:
        self.frames += 1
        self.boxes += len(found)
        if found.tracker_id is not None:
            self.last_ids[source] = int(found.tracker_id.max(initial=self.last_ids.get(source, 0)))

    def fail(self, error: PeddetError) -> None:
        complain(error)
        self.status = self.status or 1

    def find(self, names: Sequence[str], patience: float = PATIENCE, topic: str | None = None) -> list[Source]:
        found = []
        for named in names:
            try:
                found += find_sources(named, patience, topic)
            except PeddetError as error:
                self.fail(error)
        return joined_parts(found, topic) if len(names) > 1 else found

    @contextmanager
    def stopping_between_frames(self) -> Iterator[None]:
        """Ctrl-C in the middle of a write would spoil the file, so the first one only asks the loop to stop."""

        def stop() -> None:
            self.status = INTERRUPTED
            self.control.stop.set()

        with on_request_to_stop(stop):
            yield
        if self.status == INTERRUPTED:
            complain("interrupted; keeping the frames done so far")
