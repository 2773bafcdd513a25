"""The three kinds of bag file: ROS 1's format 2.0, ROS 2's SQLite files, and MCAP.

rosbags decodes the messages. The files are read here, because its readers need the index that a cut recording lacks.
The format of ROS 1 is described at https://wiki.ros.org/Bags/Format/2.0.
"""

import bz2
import io
import sqlite3
import struct
import sys
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.summary import Summary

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
    """A part that makes no sense. What follows it may still be intact."""


class UnsupportedError(Exception):
    """Intact, but not readable here. Its arguments are the cause and the remedy."""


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


ROS1_MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = 2, 5, 6, 7


class Ros1Bag(Storage):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._topics: dict[int, Topic] = {}
        self._chunks: dict[int, dict[int, int]] = {}  # by place in the file, how many messages each connection has
        self._end = 0
        file.seek(len(ROS1_MAGIC))
        header = _Fields.read(file)
        if header.get("encryptor") not in (None, b"", b"rosbag/NoEncryptor"):
            raise UnsupportedError("is encrypted", "decrypt it with rosbag decrypt")
        read_sized(file)
        self._start = file.tell()
        with suppress(DamagedError):
            self._chunks = self._read_index(header)

    def indexed_counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        for chunk in self._chunks.values():
            for connection, count in chunk.items():
                counts[self._topics[connection]] += count
        return counts

    def indexed_end(self) -> int | None:
        return self._end if self._chunks else None

    def messages(self, wanted: Topic | None = None) -> Iterator[Message | None]:
        if not self._chunks:
            self._file.seek(self._start)
            yield from self._read_records(self._file, wanted)
            yield None  # a bag without its index was never closed, or has lost its end
            return
        for place, connections in sorted(self._chunks.items()):
            if wanted is None or any(self._topics[connection] == wanted for connection in connections):
                self._file.seek(place)
                try:
                    yield from self._read_record(self._file, wanted)
                except DamagedError:
                    yield None

    def _read_index(self, header: "_Fields") -> dict[int, dict[int, int]]:
        place = header.number("index_pos")  # 0 until the recorder closes the bag
        if not 0 < place - self._start < bytes_left(self._file):
            raise DamagedError
        size = self._file.seek(0, io.SEEK_END)
        self._file.seek(place)
        chunks = {}
        for _ in range(header.number("conn_count") + header.number("chunk_count")):
            fields, content = _Fields.read(self._file), read_sized(self._file)
            if fields.number("op") == _CONNECTION:
                self._add_connection(fields, content)
            elif fields.number("op") == _CHUNK_INFO and len(content) % 8 == 0:
                chunks[fields.number("chunk_pos")] = dict(struct.iter_unpack("<II", content))
                self._end = max(self._end, fields.time("end_time"))
            else:
                raise DamagedError
        if not all(place < size and counts.keys() <= self._topics.keys() for place, counts in chunks.items()):
            raise DamagedError
        return chunks

    def _read_records(self, file: BinaryIO, wanted: Topic | None) -> Iterator[Message | None]:
        try:
            while bytes_left(file):
                yield from self._read_record(file, wanted)
        except DamagedError:
            yield None

    def _read_record(self, file: BinaryIO, wanted: Topic | None) -> Iterator[Message | None]:
        fields = _Fields.read(file)
        kind = fields.number("op")
        if kind == _CHUNK and file is self._file:
            yield from self._read_chunk(fields.text("compression"), wanted)
            return
        content = read_sized(file)
        if kind == _CONNECTION:
            self._add_connection(fields, content)
        elif kind == _MESSAGE:
            topic = self._topics.get(fields.number("conn"))
            if topic is None:
                yield None
            elif wanted in (None, topic):
                yield Message(topic, fields.time("time"), content)

    def _read_chunk(self, compression: str, wanted: Topic | None) -> Iterator[Message | None]:
        size = read_number(self._file, 4)
        if size == 0 and compression != "none":  # the recorder died before it could fill the size in
            size = bytes_left(self._file)
        content = read_up_to(self._file, size)
        try:
            records = decompressed(content, compression)
        except DamagedError:
            yield None
        else:
            yield from self._read_records(io.BytesIO(records), wanted)

    def _add_connection(self, fields: "_Fields", content: bytes) -> None:
        message_type = _Fields.parse(content).text("type")
        self._topics[fields.number("conn")] = Topic.spelled(fields.text("topic"), message_type, "ros1")


class _Fields(dict[str, bytes]):
    """A record's header: a list of name=value."""

    @classmethod
    def read(cls, file: BinaryIO) -> "_Fields":
        return cls.parse(read_sized(file))

    @classmethod
    def parse(cls, content: bytes) -> "_Fields":
        fields, rest = cls(), io.BytesIO(content)
        while rest.tell() < len(content):
            name, equals, value = read_sized(rest).partition(b"=")
            if not equals:
                raise DamagedError
            fields[name.decode(errors="replace")] = value
        return fields

    def __missing__(self, name: str) -> bytes:
        raise DamagedError

    def number(self, name: str) -> int:
        if len(self[name]) > 8:
            raise DamagedError
        return int.from_bytes(self[name], "little")

    def time(self, name: str) -> int:
        nanoseconds, seconds = divmod(self.number(name), 2**32)
        return seconds * 10**9 + nanoseconds

    def text(self, name: str) -> str:
        return self[name].decode(errors="replace")


DB3_MAGIC = b"SQLite format 3\0"

_LONGEST_LEAP = 2**32  # rows, in search of intact ones behind damage


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so the server of a Windows share must be part of the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


class Db3(Storage):
    def __init__(self, path: Path) -> None:
        # A recorder that died may have left its last messages in a write-ahead log, which `immutable` ignores.
        # Without that flag, though, SQLite puts files of its own beside an intact bag.
        log = path.resolve().with_name(f"{path.resolve().name}-wal")
        has_log = log.exists() and log.stat().st_size > 0
        address = f"{sqlite_uri(path.resolve())}?mode=ro&immutable={int(not has_log)}"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            self._database.execute("PRAGMA writable_schema = ON")  # or a cut file is refused whole
            tables = self._database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            if not {("topics",), ("messages",)} <= set(tables):
                raise UnsupportedError("is a database, but no ROS 2 bag", "name a recording of ros2 bag")
            rows = self._database.execute("SELECT id, name, type, serialization_format FROM topics")
            self._topics = {int(number): Topic.spelled(*map(str, words)) for number, *words in rows}
        except (sqlite3.Error, TypeError, ValueError):
            self.close()
            raise DamagedError from None
        except UnsupportedError:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def indexed_counts(self) -> Counter[Topic] | None:
        counts: Counter[Topic] = Counter()
        try:
            for number, count in self._database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"):
                if number in self._topics:
                    counts[self._topics[number]] += count
        except sqlite3.Error:
            return None
        return counts

    def indexed_end(self) -> int | None:
        try:
            (end,) = self._database.execute("SELECT max(timestamp) FROM messages").fetchone()
        except sqlite3.Error:
            return None
        return end if isinstance(end, int) else None

    def messages(self, wanted: Topic | None = None) -> Iterator[Message | None]:
        others = ", ".join(str(number) for number, topic in self._topics.items() if wanted not in (None, topic))
        # One row a query, since a cursor reads a row ahead and so loses the last intact one.
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? AND topic_id NOT IN"
        query += f" ({others}) ORDER BY id LIMIT 1"
        after, leap = -1, 1
        while leap < _LONGEST_LEAP:
            try:
                row = self._database.execute(query, (after,)).fetchone()
                if row is None:
                    return
                if row[0] <= after or tuple(map(type, row)) != (int, int, int, bytes) or row[1] not in self._topics:
                    raise DamagedError
            except (sqlite3.Error, DamagedError):
                yield None
                after += leap
                leap *= 2
            else:
                after, number, recorded, content = row
                leap = 1
                yield Message(self._topics[number], recorded, content)


MCAP_MAGIC = b"\x89MCAP0\r\n"

_RECORD_HEADER = struct.Struct("<BQ")  # its kind and its size
# What the mcap package raises for a record that makes no sense.
_MCAP_DAMAGE = (McapError, struct.error, ValueError, OSError, OverflowError, MemoryError)


class Mcap(Storage):
    """The mcap package parses the summary and each record.

    The records are walked here, since its readers stop at the first damaged chunk, lose the whole of a cut one, and
    unpack any size.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._schemas = {0: "no type"}
        self._topics: dict[int, Topic] = {}
        self._summary = Summary()
        with suppress(*_MCAP_DAMAGE):
            self._summary = self._read_summary()

    def indexed_counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        if statistics := self._summary.statistics:
            for channel, count in statistics.channel_message_counts.items():
                counts[self._topics[channel]] += count
        return counts

    def indexed_end(self) -> int | None:
        return self._summary.statistics.message_end_time if self._summary.statistics else None

    def messages(self, wanted: Topic | None = None) -> Iterator[Message | None]:
        if not self._summary.chunk_indexes:
            self._file.seek(len(MCAP_MAGIC))
            yield from self._read_records(self._file, wanted)
        for chunk in sorted(self._summary.chunk_indexes, key=lambda chunk: chunk.chunk_start_offset):
            topics = {self._topics[channel] for channel in chunk.message_index_offsets}  # empty if it does not say
            if wanted is None or not topics or wanted in topics:
                self._file.seek(chunk.chunk_start_offset + _RECORD_HEADER.size)
                yield from self._read_chunk(max(chunk.chunk_length - _RECORD_HEADER.size, 0), wanted)

    def _read_summary(self) -> Summary:
        size = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        summary = SeekingReader(self._file, record_size_limit=MAX_RECORD_BYTES).get_summary() or Summary()
        for schema in summary.schemas.values():
            self._define(schema)
        for channel in summary.channels.values():
            self._define(channel)
        channels = set(summary.statistics.channel_message_counts if summary.statistics else ())
        channels.update(*(chunk.message_index_offsets for chunk in summary.chunk_indexes))
        if channels - self._topics.keys() or any(chunk.chunk_start_offset > size for chunk in summary.chunk_indexes):
            raise DamagedError
        return summary

    def _read_records(self, file: BinaryIO, wanted: Topic | None) -> Iterator[Message | None]:
        """Those of an unpacked chunk, or those of the whole file, which must reach its closing record."""
        is_whole_file = file is self._file
        try:
            while is_whole_file or bytes_left(file):
                kind, size = _RECORD_HEADER.unpack(file.read(_RECORD_HEADER.size))
                if kind in (Opcode.DATA_END, Opcode.FOOTER) and is_whole_file:
                    return
                if kind == Opcode.CHUNK and is_whole_file:
                    yield from self._read_chunk(size, wanted)
                elif kind == 0 or size > bytes_left(file):  # a power cut may leave zeros
                    raise DamagedError
                elif kind == Opcode.MESSAGE:
                    message = records.Message.read(_record(file, size), size)
                    topic = self._topics.get(message.channel_id)
                    if topic is None:
                        yield None
                    elif wanted in (None, topic):
                        yield Message(topic, message.log_time, message.data)
                elif kind == Opcode.SCHEMA:
                    self._define(records.Schema.read(_record(file, size)))
                elif kind == Opcode.CHANNEL:
                    self._define(records.Channel.read(_record(file, size)))
                else:
                    file.seek(size, io.SEEK_CUR)
        except _MCAP_DAMAGE:
            yield None

    def _read_chunk(self, size: int, wanted: Topic | None) -> Iterator[Message | None]:
        try:
            chunk = records.Chunk.read(_record(self._file, size))
            content = decompressed(chunk.data, chunk.compression)
        except _MCAP_DAMAGE:
            yield None
            return
        is_whole = len(content) == chunk.uncompressed_size
        if is_whole and chunk.uncompressed_crc not in (0, zlib.crc32(content)):
            yield None
            return
        yield from self._read_records(io.BytesIO(content), wanted)
        if not is_whole:
            yield None

    def _define(self, record: records.Schema | records.Channel) -> None:
        if isinstance(record, records.Schema):
            self._schemas[record.id] = record.name
        elif record.schema_id in self._schemas:
            kind = self._schemas[record.schema_id]
            self._topics[record.id] = Topic.spelled(record.topic, kind, record.message_encoding)
        else:
            raise DamagedError


def _record(file: BinaryIO, size: int) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(read_up_to(file, size)))
