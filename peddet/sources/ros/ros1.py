"""ROS 1 bags, format 2.0: https://wiki.ros.org/Bags/Format/2.0"""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from peddet.sources.ros import storage
from peddet.sources.ros.storage import DamagedError, Message, Storage, Topic, UnsupportedError

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = 2, 5, 6, 7


class Ros1Bag(Storage):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._topics: dict[int, Topic] = {}
        self._chunks: dict[int, dict[int, int]] = {}  # by place in the file, how many messages each connection has
        self._end = 0
        file.seek(len(MAGIC))
        header = _Fields.read(file)
        if header.get("encryptor") not in (None, b"", b"rosbag/NoEncryptor"):
            raise UnsupportedError("is encrypted", "decrypt it with rosbag decrypt")
        storage.read_sized(file)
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
        if not 0 < place - self._start < storage.bytes_left(self._file):
            raise DamagedError
        size = self._file.seek(0, io.SEEK_END)
        self._file.seek(place)
        chunks = {}
        for _ in range(header.number("conn_count") + header.number("chunk_count")):
            fields, content = _Fields.read(self._file), storage.read_sized(self._file)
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
            while storage.bytes_left(file):
                yield from self._read_record(file, wanted)
        except DamagedError:
            yield None

    def _read_record(self, file: BinaryIO, wanted: Topic | None) -> Iterator[Message | None]:
        fields = _Fields.read(file)
        kind = fields.number("op")
        if kind == _CHUNK and file is self._file:
            yield from self._read_chunk(fields.text("compression"), wanted)
            return
        content = storage.read_sized(file)
        if kind == _CONNECTION:
            self._add_connection(fields, content)
        elif kind == _MESSAGE:
            topic = self._topics.get(fields.number("conn"))
            if topic is None:
                yield None
            elif wanted in (None, topic):
                yield Message(topic, fields.time("time"), content)

    def _read_chunk(self, compression: str, wanted: Topic | None) -> Iterator[Message | None]:
        size = storage.read_number(self._file, 4)
        if size == 0 and compression != "none":  # the recorder died before it could fill the size in
            size = storage.bytes_left(self._file)
        content = storage.read_up_to(self._file, size)
        try:
            records = storage.decompressed(content, compression)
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
        return cls.parse(storage.read_sized(file))

    @classmethod
    def parse(cls, content: bytes) -> "_Fields":
        fields, rest = cls(), io.BytesIO(content)
        while rest.tell() < len(content):
            name, equals, value = storage.read_sized(rest).partition(b"=")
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
