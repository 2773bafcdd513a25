"""What every kind of source offers, and how it talks to its reader."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event

from peddet.errors import PeddetError, warn
from peddet.heat import counts, double_frames
from peddet.sources.frame import Frame

FILES_NAMED = 3  # with the same notice, before the rest go unsaid


def _raise(error: PeddetError) -> None:
    raise error


@dataclass(frozen=True)
class Listener:
    """How a source and its reader talk, beside the frames."""

    on_error: Callable[[PeddetError], None] = _raise  # if it returns, the other files still come
    on_notice: Callable[[str, str], None] = warn  # told the subject and the message
    stop: Event = field(default_factory=Event)  # ends the wait for a live frame


class Notices:
    """Remarks about a source's frames, each of which is made only once."""

    def __init__(self, say: Callable[[str, str], None]) -> None:
        self._say = say
        self._said: set[tuple[str, str]] = set()
        self._files: Counter[str] = Counter()

    def add(self, file: str, message: str) -> None:
        if (file, message) in self._said or self._files[message] == FILES_NAMED:
            return
        self._said.add((file, message))
        self._files[message] += 1
        if self._files[message] == FILES_NAMED:
            message += " (more such files will not be named)"
        self._say(file, message)


class Source(ABC):
    """Frames whose numbers count together."""

    name: str  # what outputs are called after
    files: tuple[Path, ...] = ()
    is_video = True
    is_live = False
    is_bag = False
    notice: tuple[str, str] | None = None  # a subject and a message, to be said before the first frame

    def count(self) -> int | None:
        return None

    def frames(self, listener: Listener | None = None) -> Iterator[Frame]:
        listener = listener or Listener()
        if self.notice:
            listener.on_notice(*self.notice)
        notices = Notices(listener.on_notice)
        try:
            yield from (_undisguised(frame, notices) for frame in self._read(listener))
        except PeddetError as error:
            listener.on_error(error)

    @abstractmethod
    def _read(self, listener: Listener) -> Iterator[Frame]: ...


def _undisguised(frame: Frame, notices: Notices) -> Frame:
    """Corrected at the source, so that whatever draws or saves the frame sees what the detector does."""
    notify = partial(notices.add, frame.source)
    image = counts.undisguised(double_frames.single(frame.image, notify), notify)
    return frame if image is frame.image else replace(frame, image=image)


class Recording(Source):
    """One file of several frames. It gives every frame that can be read, and raises damage after the last of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        self.files = (path,)
