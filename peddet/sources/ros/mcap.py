"""MCAP files, from either ROS: https://mcap.dev/spec"""

import io
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from peddet.sources.ros import storage
from peddet.sources.ros.storage import DamagedError, Message, Storage, Topic

MAGIC = b"\x89MCAP0\r\n"

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 8, 11, 15
_ENDING = struct.Struct("<BQQQI8s")  # the footer's record, and the magic again


class Mcap(Storage):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._schemas = {0: "no type"}
        self._topics: dict[int, Topic] = {}
        self._chunks: dict[int, set[int]] = {}  # by place in the file, the channels in it; empty if it does not say
        self._counts: dict[int, int] = {}
        self._end: int | None = None
        with suppress(DamagedError):
            self._chunks, self._counts = self._read_summary()

    def indexed_counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        for channel, count in self._counts.items():
            counts[self._topics[channel]] += count
        return counts

    def indexed_end(self) -> int | None:
        return self._end

    def messages(self, wanted: Topic | None = None) -> Iterator[Message | None]:
        if not self._chunks:
            self._file.seek(len(MAGIC))
            yield from self._read_records(self._file, wanted)
            return
        for place, channels in sorted(self._chunks.items()):
            if wanted is None or not channels or any(self._topics[channel] == wanted for channel in channels):
                self._file.seek(place + 1)
                try:
                    yield from self._read_chunk(storage.read_number(self._file, 8), wanted)
                except DamagedError:
                    yield None

    def _read_summary(self) -> tuple[dict[int, set[int]], dict[int, int]]:
        file = self._file
        end = file.seek(max(file.seek(0, io.SEEK_END) - _ENDING.size, 0))
        kind, _, start, _, _, magic = _ENDING.unpack(storage.read_exactly(file, _ENDING.size))
        if (kind, magic) != (_FOOTER, MAGIC) or not 0 < start < end:
            raise DamagedError
        file.seek(start)
        chunks, counts = {}, {}
        while file.tell() < end:
            kind = storage.read_number(file, 1)
            record = io.BytesIO(storage.read_exactly(file, storage.read_number(file, 8)))
            if kind in (_SCHEMA, _CHANNEL):
                self._define(kind, record)
            elif kind == _CHUNK_INDEX:
                record.seek(16)  # past its first and last time
                place = storage.read_number(record, 8)
                record.seek(32)  # past its length
                chunks[place] = set(_read_by_channel(record))
            elif kind == _STATISTICS:
                record.seek(34)  # past the totals and the first time
                self._end = storage.read_number(record, 8)
                counts = _read_by_channel(record)
        if max(chunks, default=0) > end or not set(counts).union(*chunks.values()) <= self._topics.keys():
            raise DamagedError
        return chunks, counts

    def _read_records(self, file: BinaryIO, wanted: Topic | None) -> Iterator[Message | None]:
        """Those of an unpacked chunk, or those of the whole file, which must reach its closing record."""
        is_whole_file = file is self._file
        try:
            while is_whole_file or storage.bytes_left(file):
                kind, size = storage.read_number(file, 1), storage.read_number(file, 8)
                if kind in (_DATA_END, _FOOTER) and is_whole_file:
                    return
                if kind == _CHUNK and is_whole_file:
                    yield from self._read_chunk(size, wanted)
                elif kind == 0 or size > storage.bytes_left(file):  # a power cut may leave zeros
                    raise DamagedError
                elif kind == _MESSAGE:
                    yield from self._read_message(storage.read_exactly(file, size), wanted)
                elif kind in (_SCHEMA, _CHANNEL):
                    self._define(kind, io.BytesIO(storage.read_exactly(file, size)))
                else:
                    file.seek(size, io.SEEK_CUR)
        except DamagedError:
            yield None

    def _read_message(self, record: bytes, wanted: Topic | None) -> Iterator[Message | None]:
        topic = self._topics.get(int.from_bytes(record[:2], "little"))
        if topic is None:
            yield None
        elif wanted in (None, topic):
            yield Message(topic, int.from_bytes(record[6:14], "little"), record[22:])

    def _read_chunk(self, size: int, wanted: Topic | None) -> Iterator[Message | None]:
        record = io.BytesIO(storage.read_up_to(self._file, size))
        try:
            record.seek(16)  # past its first and last time
            unpacked_size, checksum = storage.read_number(record, 8), storage.read_number(record, 4)
            compression = _read_text(record)
            records = storage.decompressed(storage.read_up_to(record, storage.read_number(record, 8)), compression)
        except DamagedError:
            yield None
            return
        is_whole = len(records) == unpacked_size
        if is_whole and checksum and zlib.crc32(records) != checksum:
            yield None
            return
        yield from self._read_records(io.BytesIO(records), wanted)
        if not is_whole:
            yield None

    def _define(self, kind: int, record: BinaryIO) -> None:
        number = storage.read_number(record, 2)
        if kind == _SCHEMA:
            self._schemas[number] = _read_text(record)
            return
        schema = storage.read_number(record, 2)
        if schema not in self._schemas:
            raise DamagedError
        name, serialisation = _read_text(record), _read_text(record)
        self._topics[number] = Topic.spelled(name, self._schemas[schema], serialisation)


def _read_text(record: BinaryIO) -> str:
    return storage.read_sized(record).decode(errors="replace")


def _read_by_channel(record: BinaryIO) -> dict[int, int]:
    content = storage.read_sized(record)
    if len(content) % 10:
        raise DamagedError
    return dict(struct.iter_unpack("<HQ", content))
