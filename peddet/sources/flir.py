"""FLIR's raw frames, each in a block of records. The offsets are those of ExifTool's table of FLIR tags.

A radiometric JPEG embeds one such block, and a .seq, .csq or .fff file is a series of them.
"""

import io
import mmap
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from peddet.errors import PeddetError, reading
from peddet.sources.heat import counts
from peddet.sources.heat.pixels import MAX_PIXELS
from peddet.sources.source import Control, Frame, Recording

_FREEZING = 273.15  # kelvin


def celsius(signals: np.ndarray, camera: bytes, byte_order: str) -> np.ndarray:
    """Planck's law, less what the object reflects and what the air and a window halfway to it radiate.

    `camera` is FLIR's record of the calibration. The offsets are those of ExifTool's table of FLIR tags.
    """

    def numbers(layout: str, offset: int) -> np.ndarray:
        return np.array(struct.unpack_from(byte_order + layout, camera, offset), np.float64)

    emissivity, metres, reflected, air, window, clearness, humidity = numbers("6f4xf", 0x20)
    r1, b, f = numbers("3f", 0x58)
    zero, r2 = numbers("if", 0x308)
    alpha = numbers("2f", 0x70)
    beta = numbers("2f", 0x78)
    (share,) = numbers("f", 0x80)

    def signal(kelvin: float) -> float:
        return r1 / (r2 * (np.exp(b / kelvin) - f)) - zero

    saturated = np.exp(np.polyval([6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587], air - _FREEZING))
    water = saturated * (humidity / 100 if humidity > 2 else humidity)  # a few cameras give percent
    half_way = np.exp(-np.sqrt(metres / 2) * (alpha + beta * np.sqrt(water))) @ (share, 1 - share)
    own = signals.astype(np.float64)
    for passed, kelvin in ((half_way, air), (clearness, window), (half_way, air), (emissivity, reflected)):
        own = (own - (1 - passed) * signal(kelvin)) / passed
    return b / np.log(r1 / (r2 * (own + zero)) + f) - _FREEZING


SUFFIXES = frozenset({".csq", ".fff", ".seq"})

_BLOCK_MARK = b"FFF\x00"
_LEAST_BLOCK = 4096  # bytes: anything shorter between two blocks is padding
_SEGMENT_MARK = b"FLIR\x00"  # starts each APP1 segment that holds a part of the embedded block
_RAW_RECORD = 0x01
_CAMERA_RECORD = 0x20
_PADDING = 16  # bytes at a block's end that a frame can do without
_MOST_RECORDS = 1024
_UNDECODABLE = (struct.error, ValueError, OSError, SyntaxError, RuntimeError, Image.DecompressionBombError)
_LONGEST_PREAMBLE = 1 << 16  # bytes that some recorders write before the first block
_REMEDY = "copy or export it again"


@dataclass(frozen=True)
class Block:
    raw: bytes  # the record with the frame, or nothing
    camera: bytes  # the record with the calibration and the time, or nothing
    end: int


class FlirRecording(Recording):
    def _read(self, control: Control) -> Iterator[Frame]:
        return read_recording(self.path)


def read_recording(path: Path) -> Iterator[Frame]:
    index = 0
    start = first_damage = None
    camera = b""
    with _mapped(path) as content:
        for block in _blocks(content):
            image = None
            if block is not None:
                camera = block.camera or camera
                image = _measurements(block.raw, camera)
            if block is None or image is None:
                if first_damage is None:
                    first_damage = index
                continue
            taken = _time_taken(block.camera)
            if start is None:
                start = taken
            time = None if taken is None or start is None else (taken - start) / 1000
            yield Frame(image, index, time, str(path), radiometric=True)
            index += 1
    if not index:
        raise PeddetError(path, "holds no FLIR frame that can be decoded", _REMEDY)
    if first_damage is not None:
        raise PeddetError(path, f"damaged or cut short near frame {first_damage}, {index} frames were read", _REMEDY)


def is_recording(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        if path.suffix.lower() in SUFFIXES:
            return _BLOCK_MARK in file.read(_LONGEST_PREAMBLE)
        return file.read(len(_BLOCK_MARK)) == _BLOCK_MARK


def has_several_frames(path: Path) -> bool:
    with _mapped(path) as content:
        return len(list(islice(_blocks(content), 2))) > 1


def temperatures(segments: Iterable[tuple[str, bytes]]) -> np.ndarray | None:
    """Degrees Celsius from a JPEG's application segments. None if they hold no usable raw frame."""
    parts = [content[8:] for name, content in segments if name == "APP1" and content.startswith(_SEGMENT_MARK)]
    block = _block_at(b"".join(parts), 0, whole=False)
    image = None if block is None else _measurements(block.raw, block.camera)
    return image if image is not None and image.dtype == np.float32 else None


def _block_at(content: bytes | mmap.mmap, start: int, whole: bool = True) -> Block | None:
    """None if there is no block there, or if it must be `whole` and is cut short."""
    header = content[start : start + 0x20]
    if len(header) < 0x20:
        return None
    order = ">" if 100 <= struct.unpack_from(">I", header, 0x14)[0] < 200 else "<"  # by the format's version
    first, count = struct.unpack_from(f"{order}II", header, 0x18)
    end = start + first + 32 * count
    if not 0 < count <= _MOST_RECORDS or end > len(content):
        return None
    places = {}
    for kind, offset, size in struct.iter_unpack(f"{order}H10xII12x", content[start + first : end]):
        if kind:
            places[kind] = slice(start + offset, start + offset + size)
            end = max(end, start + offset + size)
    if whole and end > len(content) + _PADDING:
        return None
    raw, camera = (content[places.get(kind, slice(0))] for kind in (_RAW_RECORD, _CAMERA_RECORD))
    return Block(raw, camera, end)


def _measurements(raw: bytes, camera: bytes) -> np.ndarray | None:
    """The frame in degrees Celsius, or in counts if the camera gives no calibration. None if it is damaged."""
    try:
        image = _counts(raw)
    except _UNDECODABLE:
        return None
    try:
        with np.errstate(all="ignore"):
            table = celsius(np.arange(int(image.max()) + 1), camera, _byte_order(camera))
            degrees = table.astype(np.float32).take(image)
    except struct.error:
        return image
    finite = degrees[np.isfinite(degrees)]
    is_calibrated = finite.size and (finite.min() < finite.max() or image.min() == image.max())
    return degrees if is_calibrated else image


def _time_taken(camera: bytes) -> int | None:
    """Milliseconds since 1970, if the camera had a clock."""
    if len(camera) < 0x38C:
        return None
    seconds, fraction = struct.unpack_from(f"{_byte_order(camera)}II", camera, 0x384)
    return 1000 * seconds + (fraction & 0xFFFF) if seconds else None


def _byte_order(record: bytes) -> str:
    return "<" if record.startswith(b"\x02\x00") else ">"


def _counts(record: bytes) -> np.ndarray:
    order = _byte_order(record)
    width, height = struct.unpack_from(f"{order}HH", record, 2)
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError("size")
    pixels = record[0x20:]
    if pixels.startswith(b"\x89PNG"):
        # Most cameras write the PNG's two bytes the wrong way round, and nothing says which.
        return counts.smoother_order(_from_png(pixels, width, height))
    if pixels.startswith(b"\xff\xd8\xff"):
        return _from_jpeg_ls(pixels, width, height)
    return np.frombuffer(pixels, f"{order}u2", width * height).reshape(height, width).astype(np.uint16)


def _from_png(encoded: bytes, width: int, height: int) -> np.ndarray:
    with Image.open(io.BytesIO(encoded)) as picture:
        if picture.size != (width, height):
            raise ValueError("size")
        return np.asarray(picture).astype(np.uint16).reshape(height, width)


def _from_jpeg_ls(encoded: bytes, width: int, height: int) -> np.ndarray:
    import imagecodecs

    # Given the array to fill, the decoder refuses a stream of any other size before it allocates.
    return imagecodecs.jpegls_decode(encoded, out=np.zeros((height, width), np.uint16))


def _blocks(content: mmap.mmap) -> Iterator[Block | None]:
    """Each block with a frame, and None at each sign of damage."""
    end = max(content.find(_BLOCK_MARK), 0)
    while (start := content.find(_BLOCK_MARK, end)) >= 0:
        if start - end > _LEAST_BLOCK:  # a block whose mark was lost
            yield None
        block = _block_at(content, start)
        if block is None or block.raw:
            yield block
        end = start + len(_BLOCK_MARK) if block is None else block.end
    if len(content) - end > _LEAST_BLOCK:
        yield None


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with reading(path), path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
