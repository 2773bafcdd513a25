"""What every kind of source offers, and the kinds that are files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from peddet.errors import PeddetError, warn
from peddet.sources import stacks
from peddet.sources.frame import Frame
from peddet.sources.stills import read_still


def _raise(error: PeddetError) -> None:
    raise error


@dataclass(frozen=True)
class Listener:
    """How a source and its reader talk, beside the frames."""

    on_error: Callable[[PeddetError], None] = _raise  # if it returns, the other files still come
    on_notice: Callable[[str, str], None] = warn  # told the subject and the message
    stop: Event = field(default_factory=Event)  # ends the wait for a live frame


class Source(ABC):
    """Frames whose numbers count together."""

    name: str  # what outputs are called after
    files: tuple[Path, ...] = ()
    is_video = True
    is_live = False

    def count(self) -> int | None:
        return None

    def frames(self, listener: Listener | None = None) -> Iterator[Frame]:
        listener = listener or Listener()
        try:
            yield from self._read(listener)
        except PeddetError as error:
            listener.on_error(error)

    @abstractmethod
    def _read(self, listener: Listener) -> Iterator[Frame]: ...


class Video(Source):
    def __init__(self, path: Path) -> None:
        self.name, self.files = path.stem, (path,)

    def count(self) -> int | None:
        from peddet.sources.video import count_frames

        return count_frames(self.files[0])

    def _read(self, listener: Listener) -> Iterator[Frame]:
        from peddet.sources.video import read_video

        return read_video(self.files[0])


class Stack(Video):
    def count(self) -> int:
        return stacks.count_frames(self.files[0])

    def _read(self, listener: Listener) -> Iterator[Frame]:
        return stacks.read_stack(self.files[0])


class Stills(Source):
    is_video = False

    def __init__(self, name: str, files: tuple[Path, ...]) -> None:
        self.name, self.files = name, files

    def count(self) -> int:
        return len(self.files)

    def _read(self, listener: Listener) -> Iterator[Frame]:
        for index, path in enumerate(self.files):
            try:
                yield read_still(path, index)
            except PeddetError as error:
                listener.on_error(error)
