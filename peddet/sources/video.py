"""Video through FFmpeg: from a file, over the network or through a pipe."""

import logging
import math
import re
import sys
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import av
import av.logging
import numpy as np
from av.video.reformatter import VideoReformatter

from peddet.errors import PeddetError, reading, warn
from peddet.sources import live, stills
from peddet.sources.heat import colours, counts
from peddet.sources.heat.pixels import MAX_PIXELS, Orientation, first_field
from peddet.sources.source import Control, Excerpt, Frame, Picture, Recording, check_size

Container = av.container.InputContainer

_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would render these as pictures of text
_REMEDY = "copy or export it again"
_PACKETS_TRIED = 300  # to find a frame of each track
_HARMLESS = "APP fields"  # logged for every frame of many USB cameras' MJPEG
# Before version 19, which drops this argument, PyAV refuses a file whose tags are not UTF-8.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


MOST_STRETCH = 8.0  # a pixel that is said to be longer than this is taken for square

_TWO_BYTES_A_PIXEL = ("yuyv422", "uyvy422", "yvyu422", "yuv422p")
# FFmpeg's AVFieldOrder. Its own writers use 4 for "top first" and 5 for "bottom first", as they do 2 and 3.
_TOP_FIRST = (2, 4)
_BOTTOM_FIRST = (3, 5)
_GLANCE = (160, 120)

# FFmpeg skips or conceals much damage, such as a Matroska file's lost end, and says so only in its log.
if av.logging.get_level() is None:
    av.logging.set_level(av.logging.ERROR)
    logging.getLogger("libav").addHandler(logging.NullHandler())
av.logging.set_skip_repeated(False)


class Video(Recording):
    def count(self) -> int | None:
        """How many frames the header promises, if it says."""
        with _opened(self.path) as container:
            track = _video_tracks(container)[0]
            if track.frames:
                return track.frames
            if container.duration and track.average_rate:
                return round(container.duration / av.time_base * track.average_rate)
            return None

    def _read(self, control: Control) -> Iterator[Frame]:
        name = str(self.path)
        excerpt = control.excerpt
        decoded = index = 0
        start = time = None
        first_damage = ""
        with _opened(self.path) as container:
            coloured = self._coloured_tracks() if len(_video_tracks(container)) > 1 else set()
            track = thermal_track(name, container, coloured)
            seeking = _Seeking(excerpt if has_timestamps(container) else None)
            for picture in pictures(name, container, track, seeking.needed(container.demux(track))):
                if picture is None:
                    if not first_damage and (not excerpt or excerpt.holds(index, time, ahead=_LEAD)):
                        first_damage = f"frame {index} ({time:.1f} s)" if time else f"frame {index}"
                    continue
                if start is None:
                    start = seeking.origin = picture.time
                time = None if picture.time is None or start is None else picture.time - start
                index = decoded + seeking.skipped
                decoded += 1
                if excerpt and excerpt.is_over(index, time):
                    break
                yield Frame(picture.image, index, time, name, pixel_aspect=picture.pixel_aspect)
                index += 1
        if not decoded:
            raise stills.unsupported_format(self.path) or PeddetError(
                name, "no frame of this video can be decoded", _REMEDY
            )
        if first_damage:
            raise PeddetError(name, f"damaged or cut short near {first_damage}, {index} frames were read", _REMEDY)

    def _coloured_tracks(self) -> set[int]:
        """The indices of the tracks whose first frame is in colour."""
        coloured: dict[int, bool] = {}
        with _opened(self.path) as container, av.logging.Capture(), suppress(av.FFmpegError):
            tracks = _video_tracks(container)
            packets: Any = islice(container.demux(tracks), _PACKETS_TRIED)
            for packet in packets:
                for frame in packet.decode():
                    glance = frame.reformat(32, 24, "bgr24").to_ndarray()
                    coloured.setdefault(packet.stream.index, colours.is_coloured(glance))
                if len(coloured) == len(tracks):
                    break
        return {index for index, has_colour in coloured.items() if has_colour}


_REORDERED = 17  # frames, the most that a decoder holds back
_LEAD = 0.5  # seconds before a wanted frame from which packets are decoded, since they are not in the order of time
_MOST_HELD = 2000  # packets between key frames


class _Seeking:
    """Leaves out the packets that no wanted frame needs.

    FFmpeg's own seek cannot say how many frames it passed, and fails without an index. Counting packets keeps the
    frames' numbers exact, and costs a hundredth of decoding them.
    """

    def __init__(self, excerpt: Excerpt | None) -> None:
        self._excerpt = excerpt
        self.origin: float | None = None  # the first frame's time. Nothing is left out until it is known
        self.skipped = 0

    def needed(self, packets: Iterator[Any]) -> Iterator[Any]:
        if self._excerpt is None:
            yield from packets
            return
        held: list[Any] = []  # since the last key frame, in case a later one is wanted
        latest_wanted = 0
        is_closed = True  # no frame leans on those before its key frame
        pairs: Iterator[tuple[Any, Any]] = pairwise(chain(packets, [None]))
        for number, (packet, following) in enumerate(pairs):
            is_last = following is None  # an empty packet, which drains the decoder
            if packet.is_keyframe and number and not is_last and None not in (packet.pts, following.pts):
                is_closed &= following.pts > packet.pts
            if is_last or (packet.is_keyframe and is_closed):
                self.skipped += len(held)
                held = []
            held.append(packet)
            if not is_closed or len(held) > _MOST_HELD or self._is_wanted(self._excerpt, number, packet):
                latest_wanted = number
            if is_last or number <= latest_wanted + _REORDERED:
                yield from held
                held = []

    def _is_wanted(self, excerpt: Excerpt, number: int, packet: Any) -> bool:
        if self.origin is None or packet.pts is None:
            return True
        time = float(packet.pts * packet.time_base) - self.origin
        is_near = excerpt.holds(number, time, ahead=_LEAD) or excerpt.holds(number + _REORDERED, time)
        return is_near or excerpt.is_over(number, time)  # the first frame past the end stops the reading


@contextmanager
def _opened(path: Path) -> Iterator[Container]:
    # An open file, not a name: FFmpeg would read "12:30.mp4" as a protocol and "%d" as a pattern.
    with reading(path), path.open("rb") as file:
        if not file.peek(1):
            raise PeddetError(path, "the file is empty", _REMEDY)
        try:
            container = open_video(path, file)
        except (av.FFmpegError, OSError):
            raise stills.unreadable_video(path) from None
        with container:
            yield container


def open_video(
    name: object, target: str | BinaryIO, options: Mapping[str, str] | None = None, timeout: float | None = None
) -> Container:
    """Raises av.FFmpegError if it cannot be opened, and a PeddetError about `name` if it holds no usable video."""
    with av.logging.Capture():  # FFmpeg may log an address with its password
        limits = {"max_pixels": str(2 * MAX_PIXELS), **(options or {})}  # probing decodes some frames
        container = av.open(target, "r", options=limits, timeout=timeout, **_ANY_METADATA)
    try:
        if container.format.name in _TEXT_FORMATS:
            raise PeddetError(name, "not a video", "name a video or image file")
        if not _video_tracks(container):
            raise PeddetError(name, "holds no video that can be decoded", "name a video or image file")
        for track in _video_tracks(container):
            check_size(name, track.codec_context.width, track.codec_context.height)
            track.codec_context.thread_count = 1
    except PeddetError:
        container.close()
        raise
    return container


def _video_tracks(container: Container) -> list[av.VideoStream]:
    """Those that can be decoded, without cover pictures unless there is nothing else."""
    tracks = [track for track in container.streams.video if track.codec_context is not None]
    return [track for track in tracks if not track.disposition & av.stream.Disposition.attached_pic] or tracks


def thermal_track(name: object, container: Container, coloured: set[int]) -> av.VideoStream:
    """Of several tracks, the first of those that look most like a thermal camera's: grey, and then deep."""

    def likeness(track: av.VideoStream) -> tuple[bool, bool, int]:
        layout = track.codec_context.format
        if layout is None:
            return False, False, 0
        return track.index not in coloured, layout.name.startswith("gray"), layout.components[0].bits

    tracks = _video_tracks(container)
    chosen = max(tracks, key=likeness)
    if len(tracks) > 1:
        number = list(container.streams.video).index(chosen)
        size = f"{chosen.codec_context.width}x{chosen.codec_context.height}"
        warn(
            name,
            f"has {len(tracks)} video tracks, and only track {number} ({size}) is read; "
            "to read another, copy it out with ffmpeg -i FILE -map 0:v:NUMBER -c copy track.mkv",
        )
    return chosen


def has_timestamps(container: Container) -> bool:
    """False for bare streams of pictures, such as MJPEG, to which FFmpeg gives an invented 25 frames a second."""
    form = container.format
    has_none = form.flags & av.format.Flags.no_timestamps.value  # type: ignore[operator]  # PyAV's stubs mistype it
    return not (has_none or form.name.endswith("pipe"))


def pictures(
    name: object, container: Container, track: av.VideoStream, packets: Iterator[Any] | None = None
) -> Iterator[Picture | None]:
    """Each picture of a track, or of some of its packets, and None at each sign of damage."""
    packets = packets or container.demux(track)
    converter = _Converter(name, track)
    times = _Times(container, track)
    started = False
    while True:
        with av.logging.Capture() as errors:
            try:
                packet: Any = next(packets, None)
            except av.FFmpegError:
                packet = None
                errors.append((av.logging.ERROR, "", "unreadable"))
            try:
                decoded = [] if packet is None else packet.decode()
            except av.FFmpegError:
                decoded = []
                errors.append((av.logging.ERROR, "", "undecodable"))
        logged = any(level <= av.logging.ERROR and _HARMLESS not in text for level, _, text in errors)
        # A stream that is joined between key frames cannot decode until the next one, and is not damaged.
        if (started and logged) or any(part is not None and part.is_corrupt for part in (packet, *decoded)):
            yield None
        for frame in decoded:
            check_size(name, frame.width, frame.height)
            started = True
            yield converter.picture(frame, times.of(frame))
        if packet is None:
            return


class _Times:
    """Each frame's seconds, where the container tells them.

    AVI and ASF store only when each packet is decoded, which B-frames put out of order. A frame is then shown at the
    time of the packet that released it.
    """

    def __init__(self, container: Container, track: av.VideoStream) -> None:
        self._is_timed = has_timestamps(container)
        self._is_by_decoding = container.format.name in ("avi", "asf")
        self._unit = track.time_base or 0
        self._latest: float | None = None
        self._interval = 1 / float(track.average_rate or _USUAL_RATE)

    def of(self, frame: av.VideoFrame) -> float | None:
        if not self._is_timed:
            return None
        if not self._is_by_decoding:
            return frame.time
        # No packet releases the last frames.
        seconds = (self._latest or 0) + self._interval if frame.dts is None else float(frame.dts * self._unit)
        if self._latest is not None:
            self._interval = seconds - self._latest
        self._latest = seconds
        return seconds


class _Converter:
    """From one track's frames to arrays, as a player would show them. It keeps FFmpeg's scalers between frames."""

    def __init__(self, name: object, track: av.VideoStream) -> None:
        self._track = track
        self._name = name
        self._glance, self._colour, self._grey, self._packed = (VideoReformatter() for _ in range(4))
        self._orientations: dict[int, Orientation] = {}
        self._count_order: str | None = None  # if frames that are labelled as colour hold raw counts

    def picture(self, frame: av.VideoFrame, time: float | None) -> Picture:
        pixels = self._counts(frame)
        if pixels is None:
            pixels = self._pixels(frame)
        field_order = getattr(self._track.codec_context, "field_order", 0)
        if frame.interlaced_frame or field_order in _TOP_FIRST + _BOTTOM_FIRST:
            pixels = first_field(pixels, bottom_first=field_order in _BOTTOM_FIRST)
        orientation = self._orientation(frame)
        aspect = float(self._track.sample_aspect_ratio or 1)
        if not 1 / MOST_STRETCH <= aspect <= MOST_STRETCH:
            aspect = 1.0
        return Picture(orientation.applied(pixels), time, 1 / aspect if orientation.transposed else aspect)

    def _orientation(self, frame: av.VideoFrame) -> Orientation:
        # Reading side data ties a frame into a cycle that only the garbage collector frees, so it is done rarely.
        if frame.rotation not in self._orientations:
            matrix: Any = frame.side_data.get("DISPLAYMATRIX")
            found = Orientation() if matrix is None else Orientation.from_display_matrix(bytes(matrix))
            self._orientations[frame.rotation] = found
        return self._orientations[frame.rotation]

    def _pixels(self, frame: av.VideoFrame) -> np.ndarray:
        layout = frame.format
        if layout.name.startswith("grayf32"):
            return frame.to_ndarray()
        if not layout.name.startswith("gray"):
            glance = self._glance.reformat(frame, *_GLANCE, "bgr24", interpolation="POINT", threads=1).to_ndarray()
            if colours.is_coloured(glance):
                return self._bgr(frame)
            if colours.is_paint(glance).any():
                return colours.unpainted(self._bgr(frame))
        depth = "gray16le" if max(component.bits for component in layout.components) > 8 else "gray"
        # Calling both ranges full stops FFmpeg from stretching 16..235, which would clip the hottest pixels.
        grey = self._grey.reformat(frame, format=depth, src_color_range="JPEG", dst_color_range="JPEG", threads=1)
        return grey.to_ndarray()

    def _bgr(self, frame: av.VideoFrame) -> np.ndarray:
        return self._colour.reformat(frame, format="bgr24", threads=1).to_ndarray()

    def _counts(self, frame: av.VideoFrame) -> np.ndarray | None:
        """The raw counts that many USB cameras send under the name of YUYV, or None for real YUYV."""
        if frame.format.name not in _TWO_BYTES_A_PIXEL or frame.width % 2:
            return None
        if frame.format.is_planar:
            frame = self._packed.reformat(frame, format="yuyv422", threads=1)
        plane: Any = frame.planes[0]
        lines = np.frombuffer(plane, np.uint8).reshape(frame.height, -1)
        if plane.line_size < 0:  # stored from the bottom up
            lines = lines[::-1]
        pairs = lines[:, : 2 * frame.width].reshape(frame.height, frame.width, 2)
        if self._count_order is None:
            self._count_order = counts.order_in_either_half(pairs)
            if self._count_order is None:
                return None
            warn(self._name, "is labelled YUYV, but holds raw 16-bit counts, and is read as those")
        return pairs.copy().view(self._count_order)[..., 0].astype(np.uint16)


_OPTIONS = {"analyzeduration": "200000", "fpsprobesize": "0"}  # probing holds frames back
_USUAL_RATE = 25  # frames a second
_ENDLESS_AVI = 2**30  # frames, which FFmpeg states where it cannot go back to write their number

# Some cameras take their parameters in the path, as in /user=admin_password=secret.
_PARAMETERS = re.compile(r"([?#=]).*", re.DOTALL)
_LOGIN = re.compile(r"^([\w+]+:/*).+@", re.DOTALL)


class _Stream(live.LiveSource):
    _is_timed = True

    @abstractmethod
    def _open(self) -> Container: ...

    def _connect(self, control: Control) -> live.Pictures:
        with self._open() as container:
            self._is_timed = has_timestamps(container)
            track = thermal_track(self.label, container, set())
            end = _stated_end(container, track)
            self._is_recording = end is not None
            count = 0
            damaged = False
            for picture in pictures(self.label, container, track):
                if picture is None:
                    damaged = True
                else:
                    count += 1
                    if end is not None and (picture.time or 0) > end:  # that was the length of its first fragment
                        self._is_recording = False
                    yield picture
        if not self._reconnects() and (damaged or not count):
            raise PeddetError(self.label, f"damaged or cut short, {count} frames were read", "check what sends it")


def _stated_end(container: Container, track: av.VideoStream) -> float | None:
    """The seconds at which a recording ends, or None for a live stream, though MP4 and AVI state a length for those."""
    if not container.duration:
        return None
    if (container.size or 0) > 0 or not {"mp4", "avi"} & set(container.format.name.split(",")):
        return math.inf
    if not 0 < track.frames < _ENDLESS_AVI:
        return None
    return ((container.start_time or 0) + container.duration) / av.time_base


class NetworkStream(_Stream):
    name = "stream"

    def __init__(self, address: str, patience: float) -> None:
        super().__init__(patience)
        self._address = address
        self.label = without_secrets(address)

    def _open(self) -> Container:
        stall = min(live.STALL_SECONDS, self.patience)
        try:
            return open_video(self.label, self._address, _OPTIONS | {"rtsp_flags": "prefer_tcp"}, stall)
        except av.FFmpegError as error:  # its own text holds the address
            reason = f"nothing came in {stall:g} s" if isinstance(error, av.error.ExitError) else error.strerror
        raise PeddetError(self.label, f"cannot be opened ({reason})", "check the address, and that the camera sends")


class Pipe(_Stream):
    """Standard input, or a named pipe."""

    def __init__(self, path: Path | None, patience: float) -> None:
        super().__init__(patience)
        self._path = path
        self.name = path.stem if path else "stdin"
        self.label = str(path) if path else "-"
        self._nominal_due: float | None = None

    def _reconnects(self) -> bool:
        return False

    def _drop_after(self, due: float) -> float | None:
        """What comes faster than real time is a recording too, and loses no frames."""
        if self._is_recording:
            return None
        if self._is_timed:
            return due
        self._nominal_due = (self._nominal_due or time.monotonic()) + 1 / _USUAL_RATE
        return self._nominal_due

    def _open(self) -> Container:
        remedy = "pipe in a format that can be streamed, such as Matroska, NUT or MPEG-TS"
        if self._path is None and sys.stdin.isatty():
            raise PeddetError(self.label, "standard input is a terminal", remedy)
        try:
            return open_video(self.label, f"file:{self._path}" if self._path else "pipe:0", _OPTIONS)
        except av.FFmpegError:
            raise PeddetError(self.label, "the pipe is empty or holds no video", remedy) from None


def without_secrets(address: str) -> str:
    """Safe to print: without its login and its parameters, any of which may be a secret with any character in it."""
    parameters = _PARAMETERS.search(address)
    if parameters and "@" in parameters[0]:  # the login may reach this far, or the parameters may start this early
        return f"{address.partition(':')[0]}://***"
    return _LOGIN.sub(r"\1***@", _PARAMETERS.sub(r"\1***", address))
