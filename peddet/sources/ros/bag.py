"""A bag's image topic as a source of frames."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from peddet.errors import PeddetError, reading, writing
from peddet.sources.frame import StampedFrame
from peddet.sources.ros import db3, images, mcap, ros1, storage
from peddet.sources.ros.clock import Clock
from peddet.sources.ros.storage import ZSTD_MAGIC, DamagedError, Message, Storage, Topic, UnsupportedError, zstd
from peddet.sources.source import Listener, Notices, Source

TOPICS_NAMED = 12  # in one message

_REMEDY = "copy it again, if there is a whole one"
_OTHER_PACE = (
    "the header stamps and the recorder's times run at different paces, and the stamps are used; "
    "if the camera's rate is another, give --fps"
)
_SERIALISATIONS = ("cdr", "ros1")
_PIECE_BYTES = 1 << 17  # one block of zstd, so that a cut costs no more
_types = cache(get_typestore)


class Extent(NamedTuple):
    """What tells whether one file continues another."""

    first_image: int  # nanoseconds on the recorder's clock
    last_message: int
    image_topics: list[Topic]


class Bag(Source):
    """One file, or the parts of one recording. With no `topic`, it must have just one of images."""

    is_bag = True

    def __init__(self, path: Path, name: str, parts: Sequence[Path], topic: str | None) -> None:
        self._path = path
        self._asked = topic
        self.name = name
        self.files = tuple(parts)

    def count(self) -> int:
        return self._counts[self._topic()]

    def topics(self) -> list[Topic]:
        """Those whose messages can be decoded."""
        return [topic for topic in sorted(self._counts) if topic.serialisation in _SERIALISATIONS]

    def contents(self, topic: Topic) -> Iterator[tuple[int, Any]]:
        """When each sound message of a topic was recorded, and what it holds."""
        for message in filter(None, self._messages(topic)):
            with suppress(DamagedError):
                yield message.recorded, _deserialised(message)

    def _read(self, listener: Listener) -> Iterator[StampedFrame]:
        label, clock = str(self._path), Clock()
        notify = partial(Notices(listener.on_notice).add, label)
        index, time, damage = 0, None, ""
        first: tuple[int, int] | None = None
        for message in self._messages(self._topic()):
            try:
                if message is None:
                    raise DamagedError
                content = _deserialised(message)
                image = images.pixels(content, label, notify)
            except (DamagedError, images.DamagedImageError) as error:
                damage = damage or _where(index, time, str(error))
                continue
            stamp, failed_before = images.stamp(content), clock.stamps_failed
            time = clock.seconds(stamp, message.recorded)
            if clock.stamps_failed and not failed_before:
                cause = f"the header stamps are zero, stand still, crawl or jump at frame {index}"
                listener.on_notice(label, f"{cause}; wherever they do, the recorder's times are used")
            first = first or (stamp, message.recorded)
            if not clock.stamps_failed and _differ_in_pace(stamp - first[0], message.recorded - first[1]):
                notify(_OTHER_PACE)
            frame_id = content.header.frame_id
            yield StampedFrame(image, index, time, label, stamp=stamp, frame_id=frame_id, recorded=message.recorded)
            index += 1

        missing = [part.name for part in self.files if not part.exists()]
        if missing:
            raise PeddetError(label, f"lacks {_some(missing)}, {index} frames were read", _REMEDY)
        if damage or index < self.count():
            near = damage or _where(index, time, "")
            raise PeddetError(label, f"damaged or cut short near {near}, {index} frames were read", _REMEDY)

    def _messages(self, topic: Topic) -> Iterator[Message | None]:
        for part in filter(Path.exists, self.files):
            try:
                with _opened(part) as file:
                    yield from map(_unpacked, file.messages(topic))
            except DamagedError:
                yield None

    @cached_property
    def _counts(self) -> Counter[Topic]:
        counts: Counter[Topic] = Counter()
        for part in filter(Path.exists, self.files):
            with suppress(DamagedError), _opened(part) as file:
                counts += file.counts()
        return counts

    def _topic(self) -> Topic:
        if not self._counts:
            cause = "not a ROS bag, or one that is empty, or damaged or cut short before its first message"
            raise PeddetError(self._path, cause, "name a .bag, .mcap or .db3 file, or a ROS 2 bag's folder")
        of_images = [topic for topic in sorted(self._counts) if _has_images(topic)]
        if not of_images:
            others = _some(f"{topic.name} ({topic.type})" for topic in sorted(self._counts))
            cause = f"has no sensor_msgs/Image or CompressedImage, only {others}"
            raise PeddetError(self._path, cause, "record the camera's image topic")
        chosen = [topic for topic in of_images if not self._asked or topic.name == storage.absolute(self._asked)]
        if len(chosen) == 1:
            return chosen[0]
        listed = _some(f"{topic.name} ({self._counts[topic]:,} frames)" for topic in of_images)
        if not chosen:
            raise PeddetError(self._path, f"has no images on {self._asked}", f"give --topic one of {listed}")
        if self._asked:
            raise PeddetError(self._path, f"has images of several types on {self._asked}", "record each on its own")
        raise PeddetError(self._path, f"has several image topics: {listed}", "choose one with --topic")


def extent(path: Path) -> Extent | None:
    """None for a file without images, or one that cannot be read."""
    with suppress(DamagedError, PeddetError), _opened(path) as file:
        topics = [topic for topic in sorted(file.counts()) if _has_images(topic)]
        if topics and (first := next(filter(None, file.messages(topics[0])), None)):
            return Extent(first.recorded, file.end(), topics)
    return None


def _differ_in_pace(stamped: int, recorded: int) -> bool:
    """From the nanoseconds on each clock so far. A far greater difference is that of a converted file."""
    longer, shorter = max(stamped, recorded), min(stamped, recorded)
    return longer - shorter > 10**9 and 1.2 * shorter < longer < 5 * shorter


def _has_images(topic: Topic) -> bool:
    return topic.type in (images.IMAGE, images.COMPRESSED_IMAGE) and topic.serialisation in _SERIALISATIONS


def _unpacked(message: Message | None) -> Message | None:
    """ROS 2 can compress each message by itself. One that is not compressed never starts as zstd does."""
    if message and message.topic.serialisation == "cdr" and message.content.startswith(ZSTD_MAGIC):
        try:
            return message._replace(content=storage.decompressed(message.content, "zstd"))
        except DamagedError:
            return None
    return message


def _deserialised(message: Message) -> Any:
    try:
        if message.topic.serialisation == "ros1":
            return _types(Stores.ROS1_NOETIC).deserialize_ros1(message.content, message.topic.type)
        return _types(Stores.ROS2_HUMBLE).deserialize_cdr(message.content, message.topic.type)
    except SerdeError:
        raise DamagedError from None


def _where(index: int, time: float | None, reason: str) -> str:
    details = [f"{time:.1f} s"] if time else []
    if reason:
        details.append(reason)
    return f"frame {index} ({'; '.join(details)})" if details else f"frame {index}"


def _some(names: Iterable[str]) -> str:
    """One printable line, whatever the bag calls its topics."""
    names = list(names)
    listed = ", ".join(name if name.isprintable() else ascii(name) for name in names[:TOPICS_NAMED])
    return listed if len(names) <= TOPICS_NAMED else f"{listed} and {len(names) - TOPICS_NAMED} more"


@contextmanager
def _opened(path: Path) -> Iterator[Storage]:
    """Its first bytes tell its kind. Raises DamagedError if it is of no known kind, or too damaged to start."""
    try:
        with reading(path), ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            plain = path
            if file.peek().startswith(ZSTD_MAGIC):
                plain = stack.enter_context(_unpacked_copy(path))
                file = stack.enter_context(plain.open("rb"))
            start = file.peek()
            if start.startswith(ros1.MAGIC):
                yield ros1.Ros1Bag(file)
            elif start.startswith(mcap.MAGIC):
                yield mcap.Mcap(file)
            elif start.startswith(db3.MAGIC):
                yield stack.enter_context(closing(db3.Db3(plain)))
            else:
                raise DamagedError
    except UnsupportedError as error:
        raise PeddetError(path, *error.args) from None


@contextmanager
def _unpacked_copy(path: Path) -> Iterator[Path]:
    """A temporary copy of as much as unpacks, since SQLite and the indexes need to seek."""
    with tempfile.TemporaryDirectory(prefix="peddet-") as folder:
        copy = Path(folder, "bag")
        subject = f"the unpacked copy of {path} in {tempfile.gettempdir()} (TMPDIR)"
        with zstd.open(path) as packed, writing(subject), copy.open("wb") as file, suppress(EOFError, zstd.ZstdError):
            while piece := packed.read1(_PIECE_BYTES):
                file.write(piece)
        yield copy
