"""ROS 2's SQLite files."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

from peddet.sources.ros.storage import DamagedError, Message, Storage, Topic, UnsupportedError

MAGIC = b"SQLite format 3\0"

_LONGEST_LEAP = 2**32  # rows, in search of sound ones behind damage


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so the server of a Windows share must be part of the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


class Db3(Storage):
    def __init__(self, path: Path) -> None:
        # A recorder that died may have left its last messages in a write-ahead log, which `immutable` ignores.
        # Without that flag, though, SQLite puts files of its own beside a sound bag.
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
        # One row a query, since a cursor reads a row ahead and so loses the last sound one.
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
