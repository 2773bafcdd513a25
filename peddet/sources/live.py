"""Sources that do not wait for their reader, such as the cameras on this machine."""

import math
import sys
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from threading import Condition, Event, Thread

import cv2
import numpy as np

from peddet.errors import PeddetError, warn
from peddet.sources.heat import colours
from peddet.sources.source import Control, Frame, Picture, Silence, Source

SILENT_SECONDS = 0.7  # without a frame, before that is a fault
STALL_SECONDS = 5.0  # without data, before a connection is made anew
PATIENCE = 30.0  # seconds without a frame, before giving up
RETRY_SECONDS = 0.5

_PAUSE = 0.25  # seconds between reports of a silence
_LONGEST_STEP = 10.0  # seconds: a timestamp that jumps further, or backward, is from a clock that was reset

Pictures = Generator[Picture, None, None]


class LiveSource(Source):
    """A thread reads all frames and keeps only the newest, so that delay and memory stay bounded."""

    is_live = True
    label: str  # how frames and messages name it
    _is_recording = False  # it states its length, so it has an end and will wait

    def __init__(self, patience: float) -> None:
        self.patience = patience

    @abstractmethod
    def _connect(self, control: Control) -> Pictures:
        """One connection's pictures, with their own times if they have any. Raises PeddetError if it fails."""

    def _reconnects(self) -> bool:
        """Whether more is expected when a connection ends. A recording has ended then."""
        return not self._is_recording

    def _drop_after(self, due: float) -> float | None:
        """From when a frame that is `due` then may replace one that was not taken. None is never."""
        return None if self._is_recording else 0

    def _read(self, control: Control) -> Iterator[Frame]:
        slot = _Slot()
        reader = Thread(target=self._fill, args=(slot, control), daemon=True)
        reader.start()
        latest: Frame | None = None
        started = time.monotonic()
        try:
            while not control.stop.is_set():
                frame = slot.take(np.clip(slot.silent_from - time.monotonic(), _PAUSE, self.patience), control.stop)
                silence = time.monotonic() - max(slot.filled_at, started)
                if frame is not None:
                    latest = frame
                    yield frame
                elif slot.failure:
                    raise slot.failure
                elif slot.ended or control.stop.is_set():
                    return
                elif silence >= self.patience:
                    cause = f"sent no frame for {self.patience:g} s"
                    raise PeddetError(self.label, cause, "check the camera, or wait longer with --give-up")
                elif latest is not None and not self._is_recording:  # a recording may take its time
                    seconds = (latest.time or 0) + silence
                    yield Silence(latest.image, latest.index, seconds, self.label, pixel_aspect=latest.pixel_aspect)
        finally:
            slot.close()
            reader.join(RETRY_SECONDS)  # it may be stuck in a read, which then ends by itself

    def _fill(self, slot: "_Slot", control: Control) -> None:
        clock = _Clock()
        index = 0
        try:
            while not slot.ended:
                before = index
                try:
                    with closing(self._connect(control)) as connection:
                        for picture in connection:
                            seconds = clock.tick(picture.time, reconnected=index == before)
                            frame = Frame(picture.image, index, seconds, self.label, pixel_aspect=picture.pixel_aspect)
                            slot.put(frame, self._drop_after(clock.due))
                            index += 1
                            if slot.ended:
                                return
                except PeddetError:
                    if not (index and self._reconnects()):
                        raise
                if not self._reconnects() or slot.ended:
                    return
                if index > before:
                    warn(self.label, f"stalled or ended after frame {index - 1}; reconnecting")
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
        self.filled_at = -math.inf
        self._gaps: deque[float] = deque(maxlen=3)
        self.ended = False
        self.failure: Exception | None = None

    @property
    def silent_from(self) -> float:
        """When the next frame is overdue. That takes longer only with a source whose every frame is slow to come."""
        with self._changed:
            usual = min(self._gaps) if len(self._gaps) > 1 else 0
        return self.filled_at + max(SILENT_SECONDS, 1.5 * usual)

    def put(self, frame: Frame, drop_after: float | None) -> None:
        """Replace a frame that is still there, but not before `drop_after`."""
        timeout = None if drop_after is None else max(drop_after - time.monotonic(), 0)
        with self._changed:
            self._changed.wait_for(lambda: self._frame is None or self.ended, timeout)
            self._gaps.append(time.monotonic() - self.filled_at)
            self._frame, self.filled_at = frame, time.monotonic()
            self._changed.notify_all()

    def take(self, timeout: float, stop: Event) -> Frame | None:
        deadline = time.monotonic() + timeout
        with self._changed:
            while self._frame is None and not self.ended and not stop.is_set() and time.monotonic() < deadline:
                self._changed.wait(0.05)
            frame = self._frame
            self._frame = None
            self._changed.notify_all()
            return frame

    def close(self) -> None:
        with self._changed:
            self.ended = True
            self._changed.notify_all()


_RAW_COUNTS = cv2.VideoWriter.fourcc(*"Y16 ")
# Only these give 16 bits. OpenCV would first choose Media Foundation, or GStreamer where it was built with that.
_BACK_ENDS = {"win32": cv2.CAP_DSHOW, "linux": cv2.CAP_V4L2}


class CameraSource(LiveSource):
    def __init__(self, device: int | str, patience: float) -> None:
        super().__init__(patience)
        self._device = device
        self.name = f"camera-{device}" if isinstance(device, int) else Path(device).name
        self.label = f"camera {device}" if isinstance(device, int) else device

    def _read(self, control: Control) -> Iterator[Frame]:
        if sys.platform == "darwin":
            # macOS asks the user's permission only from the main thread, and the frames are read in another.
            cv2.VideoCapture(self._device).release()
        yield from super()._read(control)

    def _open(self) -> cv2.VideoCapture:
        if sys.platform in _BACK_ENDS:
            capture = cv2.VideoCapture(self._device, _BACK_ENDS[sys.platform])
            if capture.isOpened():
                return capture
        return cv2.VideoCapture(self._device)

    def _connect(self, control: Control) -> Pictures:
        capture = self._open()
        try:
            if not capture.isOpened():
                remedy = "check that it is plugged in, that no other program has it, and that you may read it"
                raise PeddetError(self.label, "cannot be opened as a camera", remedy)
            is_raw = _ask_for_counts(capture)
            announced = False
            while True:
                delivered, image = capture.read()
                if not delivered:
                    return
                image = colours.plain(self._counts(capture, image) if is_raw else image)
                if not announced:
                    warn(self.label, _announcement(image))
                    announced = True
                yield Picture(image, None)
        finally:
            capture.release()

    def _counts(self, capture: cv2.VideoCapture, image: np.ndarray) -> np.ndarray:
        """Some versions of OpenCV, such as 4.11, deliver Y16 as bare bytes in one row."""
        if image.dtype == np.uint8 and image.shape[2:] == (3,):  # it was converted all the same
            return image
        if image.dtype != np.uint8 and min(image.shape[:2]) > 1:
            return image
        width, height = (round(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if image.shape == (height, width):
            return image
        line = image.nbytes // max(height, 1)  # a driver may pad its lines
        if not 0 < 2 * width <= line or line % 2 or line * height != image.nbytes:
            cause = f"sends {image.nbytes:,} bytes, which are no {width}x{height} frame of 16 bits"
            raise PeddetError(self.label, cause, "try another version of OpenCV, or pipe the camera in through ffmpeg")
        return np.frombuffer(image.tobytes(), "<u2").reshape(height, -1)[:, :width].astype(np.uint16)


def _ask_for_counts(capture: cv2.VideoCapture) -> bool:
    if sys.platform == "darwin":
        return False
    capture.set(cv2.CAP_PROP_FOURCC, _RAW_COUNTS)
    # A camera may refuse without a word. Its YUYV or MJPEG would then arrive as undecoded bytes.
    if capture.get(cv2.CAP_PROP_FOURCC) != _RAW_COUNTS:
        return False
    capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return True


def _announcement(image: np.ndarray) -> str:
    arrived = f"{image.shape[1]}x{image.shape[0]} at {8 * image.itemsize} bits"
    if sys.platform == "darwin":
        return f"sends {arrived}; OpenCV cannot ask for 16 bits on macOS"
    return f"was asked for 16 bits, and sends {arrived}"
