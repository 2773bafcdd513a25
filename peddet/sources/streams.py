"""Video that arrives over the network or through a pipe."""

import sys
from abc import abstractmethod
from pathlib import Path

import av

from peddet.errors import PeddetError
from peddet.sources import addresses, decoding, live
from peddet.sources.source import Listener

_OPTIONS = {"analyzeduration": "200000", "fpsprobesize": "0"}  # probing holds frames back


class _Stream(live.LiveSource):
    _is_recording = False  # it states its length, so it has an end and will wait

    @abstractmethod
    def _open(self) -> decoding.Container: ...

    def _drop_after(self, due: float) -> float | None:
        return None if self._is_recording else 0

    def _connect(self, listener: Listener) -> live.Pictures:
        with self._open() as container:
            if container.duration:
                self._is_recording, self.reconnects = True, False
            count, damaged = 0, False
            for picture in decoding.pictures(self.label, container):
                damaged = picture is None or damaged
                if picture is not None:
                    count += 1
                    yield picture
        if not self.reconnects and (damaged or not count):
            raise PeddetError(self.label, f"damaged or cut short, {count} frames were read", "check what sends it")


class NetworkStream(_Stream):
    name = "stream"

    def __init__(self, address: str, patience: float) -> None:
        super().__init__(patience)
        self._address, self.label = address, addresses.without_secrets(address)

    def _open(self) -> decoding.Container:
        stall = min(live.STALL_SECONDS, self._patience)
        try:
            return decoding.open_video(self.label, self._address, _OPTIONS | {"rtsp_flags": "prefer_tcp"}, stall)
        except av.FFmpegError as error:  # its own text holds the address
            reason = f"nothing came in {stall:g} s" if isinstance(error, av.error.ExitError) else error.strerror
        raise PeddetError(self.label, f"cannot be opened ({reason})", "check the address, and that the camera sends")


class Pipe(_Stream):
    """Standard input, or a named pipe."""

    reconnects = False

    def __init__(self, path: Path | None, patience: float) -> None:
        super().__init__(patience)
        self._path = path
        self.name, self.label = (path.stem, str(path)) if path else ("stdin", "-")

    def _drop_after(self, due: float) -> float | None:
        return None if self._is_recording else due  # what comes faster than real time is a recording too

    def _open(self) -> decoding.Container:
        remedy = "pipe in a format that can be streamed, such as Matroska, NUT or MPEG-TS"
        if self._path is None and sys.stdin.isatty():
            raise PeddetError(self.label, "standard input is a terminal", remedy)
        try:
            return decoding.open_video(self.label, f"file:{self._path}" if self._path else "pipe:0", _OPTIONS)
        except av.FFmpegError:
            raise PeddetError(self.label, "the pipe is empty or holds no video", remedy) from None
