"""Sources that do not wait for their reader."""

import time
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from threading import Condition, Event, Thread

from peddet.errors import PeddetError
from peddet.sources.frame import Frame, Picture
from peddet.sources.source import Listener, Source

STALL_SECONDS = 5.0  # without data, before a connection is made anew
PATIENCE = 30.0  # seconds without a frame, before giving up
RETRY_SECONDS = 0.5

_LONGEST_STEP = 10.0  # seconds: a timestamp that jumps further, or backward, is from a clock that was reset

Pictures = Generator[Picture, None, None]


class LiveSource(Source):
    """A thread reads all frames and keeps only the newest, so that delay and memory stay bounded."""

    is_live = True
    label: str  # how frames and messages name it
    reconnects = True

    def __init__(self, patience: float) -> None:
        self.patience = patience

    @abstractmethod
    def _connect(self, listener: Listener) -> Pictures:
        """One connection's pictures, with their own times if they have any. Raises PeddetError if it fails."""

    def _drop_after(self, due: float) -> float | None:
        """From when a frame that is `due` then may replace one that was not taken. None is never."""
        return 0

    def _read(self, listener: Listener) -> Iterator[Frame]:
        slot = _Slot()
        reader = Thread(target=self._fill, args=(slot, listener), daemon=True)
        reader.start()
        try:
            while not listener.stop.is_set():
                frame = slot.take(self.patience, listener.stop)
                if frame is not None:
                    yield frame
                elif slot.failure:
                    raise slot.failure
                elif slot.ended or listener.stop.is_set():
                    return
                else:
                    cause = f"sent no frame for {self.patience:g} s"
                    raise PeddetError(self.label, cause, "check the camera, or wait longer with --give-up")
        finally:
            slot.close()
            reader.join(RETRY_SECONDS)  # it may be stuck in a read, which then ends by itself

    def _fill(self, slot: "_Slot", listener: Listener) -> None:
        clock = _Clock()
        index = 0
        try:
            while not slot.ended:
                before = index
                try:
                    with closing(self._connect(listener)) as connection:
                        for picture in connection:
                            seconds = clock.tick(picture.time, reconnected=index == before)
                            frame = Frame(picture.image, index, seconds, self.label, pixel_aspect=picture.pixel_aspect)
                            slot.put(frame, self._drop_after(clock.due))
                            index += 1
                            if slot.ended:
                                return
                except PeddetError:
                    if not (index and self.reconnects):
                        raise
                if not self.reconnects or slot.ended:
                    return
                if index > before:
                    listener.on_notice(self.label, f"stalled or ended after frame {index - 1}; reconnecting")
                time.sleep(RETRY_SECONDS)
        except Exception as error:  # raised in the reader's own thread
            slot.failure = error
        finally:
            slot.close()


class _Clock:
    """Seconds from the first frame: by the source's timestamps, and by the wall where those break off."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._start = 0.0
        self._stamp: float | None = None
        self._arrival: float | None = None

    @property
    def due(self) -> float:
        """When the latest frame would have come in real time."""
        return self._start + self._seconds

    def tick(self, stamp: float | None, reconnected: bool) -> float:
        now = time.monotonic()
        if self._arrival is None:
            self._start = now
        else:
            step = 0 if stamp is None or self._stamp is None or reconnected else stamp - self._stamp
            self._seconds += step if 0 < step < _LONGEST_STEP else now - self._arrival
        self._stamp = stamp
        self._arrival = now
        return self._seconds


class _Slot:
    """Room for one frame between two threads."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._frame: Frame | None = None
        self.ended = False
        self.failure: Exception | None = None

    def put(self, frame: Frame, drop_after: float | None) -> None:
        """Replace a frame that is still there, but not before `drop_after`."""
        timeout = None if drop_after is None else max(drop_after - time.monotonic(), 0)
        with self._changed:
            self._changed.wait_for(lambda: self._frame is None or self.ended, timeout)
            self._frame = frame
            self._changed.notify_all()

    def take(self, timeout: float, stop: Event) -> Frame | None:
        deadline = time.monotonic() + timeout
        with self._changed:
            while self._frame is None and not self.ended and not stop.is_set() and time.monotonic() < deadline:
                self._changed.wait(0.1)
            frame = self._frame
            self._frame = None
            self._changed.notify_all()
            return frame

    def close(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()
