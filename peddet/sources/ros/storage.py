"""What the three kinds of bag file have in common."""

import bz2
import io
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RECORD_BYTES = 512 << 20  # of a message or a chunk of messages, when unpacked
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}


class DamagedError(ValueError):
    """A part that makes no sense. What follows it may still be sound."""


class UnsupportedError(Exception):
    """Sound, but not to be read. Its arguments are the cause and the remedy."""


class Topic(NamedTuple):
    name: str
    type: str  # as ROS 2 spells it: sensor_msgs/msg/Image
    serialisation: str  # "cdr" in ROS 2, "ros1" in ROS 1

    @classmethod
    def spelled(cls, name: str, type: str, serialisation: str) -> "Topic":
        """From the spelling of either ROS."""
        if type.count("/") == 1:
            type = type.replace("/", "/msg/")
        return cls(absolute(name), type, serialisation)


class Message(NamedTuple):
    topic: Topic
    recorded: int  # nanoseconds on the recorder's clock
    content: bytes


class Storage(ABC):
    """One open file of a bag."""

    @abstractmethod
    def messages(self, wanted: Topic | None = None) -> Iterator[Message | None]:
        """The messages of one topic, or of all, in the order of recording. None stands for a damaged stretch."""

    @abstractmethod
    def indexed_counts(self) -> Counter[Topic] | None:
        """How many messages each topic has, if the file says so."""

    @abstractmethod
    def indexed_end(self) -> int | None:
        """When the last message was recorded, if the file says so."""

    def end(self) -> int:
        return self.indexed_end() or max((message.recorded for message in self.messages() if message), default=0)

    def counts(self) -> Counter[Topic]:
        return self.indexed_counts() or Counter(message.topic for message in self.messages() if message)


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def bytes_left(file: BinaryIO) -> int:
    here = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(here)
    return max(end - here, 0)


def read_up_to(file: BinaryIO, size: int) -> bytes:
    """`size` bytes, or as many as a cut file still has."""
    size = min(size, bytes_left(file))
    _check_record_size(size)
    return file.read(size)


def read_exactly(file: BinaryIO, size: int) -> bytes:
    if size > bytes_left(file):
        raise DamagedError
    return read_up_to(file, size)


def read_number(file: BinaryIO, size: int) -> int:
    content = file.read(size)
    if len(content) < size:
        raise DamagedError
    return int.from_bytes(content, "little")


def read_sized(file: BinaryIO) -> bytes:
    """Bytes that follow their 32-bit length."""
    return read_exactly(file, read_number(file, 4))


def decompressed(content: bytes, method: str) -> bytes:
    """As much as `content` holds, which may be cut."""
    if method in ("", "none"):
        return content
    if method not in _DECOMPRESSORS:
        raise DamagedError
    try:
        unpacked = _DECOMPRESSORS[method]().decompress(content, MAX_RECORD_BYTES + 1)
    except (OSError, RuntimeError, zstd.ZstdError):  # one for each library
        raise DamagedError from None
    _check_record_size(len(unpacked))
    return unpacked


def _check_record_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        cause = f"holds a message or chunk past the limit of {MAX_RECORD_BYTES >> 20} MiB"
        raise UnsupportedError(cause, "record the camera's topic alone, with smaller chunks")
