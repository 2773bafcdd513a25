"""Video that arrives over the network or through a pipe."""

import re
import sys
import time
from abc import abstractmethod
from functools import partial
from pathlib import Path

import av

from peddet.errors import PeddetError
from peddet.sources import live, video
from peddet.sources.source import Listener

_OPTIONS = {"analyzeduration": "200000", "fpsprobesize": "0"}  # probing holds frames back
_USUAL_RATE = 25  # frames a second

# Some cameras take their parameters in the path, as in /user=admin_password=secret.
_PARAMETERS = re.compile(r"([?#=]).*", re.DOTALL)
_LOGIN = re.compile(r"^([\w+]+:/*).+@", re.DOTALL)


class _Stream(live.LiveSource):
    _is_recording = False  # it states its length, so it has an end and will wait
    _is_timed = True

    @abstractmethod
    def _open(self) -> video.Container: ...

    def _drop_after(self, due: float) -> float | None:
        return None if self._is_recording else 0

    def _connect(self, listener: Listener) -> live.Pictures:
        with self._open() as container:
            if container.duration:
                self._is_recording = True
                self.reconnects = False
            self._is_timed = video.has_timestamps(container)
            notify = partial(listener.on_notice, self.label)
            track = video.thermal_track(container, set(), notify)
            count = 0
            damaged = False
            for picture in video.pictures(self.label, container, track, notify):
                if picture is None:
                    damaged = True
                else:
                    count += 1
                    yield picture
        if not self.reconnects and (damaged or not count):
            raise PeddetError(self.label, f"damaged or cut short, {count} frames were read", "check what sends it")


class NetworkStream(_Stream):
    name = "stream"

    def __init__(self, address: str, patience: float) -> None:
        super().__init__(patience)
        self._address = address
        self.label = without_secrets(address)

    def _open(self) -> video.Container:
        stall = min(live.STALL_SECONDS, self.patience)
        try:
            return video.open_video(self.label, self._address, _OPTIONS | {"rtsp_flags": "prefer_tcp"}, stall)
        except av.FFmpegError as error:  # its own text holds the address
            reason = f"nothing came in {stall:g} s" if isinstance(error, av.error.ExitError) else error.strerror
        raise PeddetError(self.label, f"cannot be opened ({reason})", "check the address, and that the camera sends")


class Pipe(_Stream):
    """Standard input, or a named pipe."""

    reconnects = False

    def __init__(self, path: Path | None, patience: float) -> None:
        super().__init__(patience)
        self._path = path
        self.name = path.stem if path else "stdin"
        self.label = str(path) if path else "-"
        self._nominal_due: float | None = None

    def _drop_after(self, due: float) -> float | None:
        """What comes faster than real time is a recording too, and loses no frames."""
        if self._is_recording:
            return None
        if self._is_timed:
            return due
        self._nominal_due = (self._nominal_due or time.monotonic()) + 1 / _USUAL_RATE
        return self._nominal_due

    def _open(self) -> video.Container:
        remedy = "pipe in a format that can be streamed, such as Matroska, NUT or MPEG-TS"
        if self._path is None and sys.stdin.isatty():
            raise PeddetError(self.label, "standard input is a terminal", remedy)
        try:
            return video.open_video(self.label, f"file:{self._path}" if self._path else "pipe:0", _OPTIONS)
        except av.FFmpegError:
            raise PeddetError(self.label, "the pipe is empty or holds no video", remedy) from None


def without_secrets(address: str) -> str:
    """Safe to print: without its login and its parameters, any of which may be a secret with any character in it."""
    parameters = _PARAMETERS.search(address)
    if parameters and "@" in parameters[0]:  # the login may reach this far, or the parameters may start this early
        return f"{address.partition(':')[0]}://***"
    return _LOGIN.sub(r"\1***@", _PARAMETERS.sub(r"\1***", address))
