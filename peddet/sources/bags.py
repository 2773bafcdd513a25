"""A bag's topics: its images as a source of frames, and the vehicle's speed and yaw rate."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from peddet.errors import PeddetError, UsageError, reading, warn, writing
from peddet.files.text import listed
from peddet.sources import bag_files, ros_images
from peddet.sources.bag_files import ZSTD_MAGIC, DamagedError, Message, Storage, Topic, UnsupportedError, zstd
from peddet.sources.motion import MAX_SPEED, MAX_YAW_RATE, SIDEWAYS, TWIST_CONTENTS, MotionLog, Signal, is_sideways
from peddet.sources.ros_images import Clock
from peddet.sources.source import Control, Source, StampedFrame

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
        """When each intact message of a topic was recorded, and what it holds."""
        for message in filter(None, self._messages(topic)):
            with suppress(DamagedError):
                yield message.recorded, _deserialised(message)

    def _read(self, control: Control) -> Iterator[StampedFrame]:
        label, excerpt = str(self._path), control.excerpt
        index, time, damage, is_whole = 0, None, "", True
        for timed in self._timed_images():
            try:
                if timed is None:
                    raise DamagedError
                content, recorded, seconds = timed
                if excerpt and excerpt.is_over(index, seconds):
                    is_whole = False
                    break
                if not excerpt or excerpt.holds(index, seconds):
                    header = {"stamp": ros_images.stamp(content), "frame_id": content.header.frame_id}
                    yield StampedFrame(
                        ros_images.pixels(content, label), index, seconds, label, **header, recorded=recorded
                    )
                index, time = index + 1, seconds
            except (DamagedError, ros_images.DamagedImageError) as error:
                damage = damage or _where(index, time, str(error))

        missing = [part.name for part in self.files if not part.exists()]
        if missing:
            raise PeddetError(label, f"lacks {_some(missing)}, {index} frames were read", _REMEDY)
        if damage or (is_whole and index < self.count()):
            near = damage or _where(index, time, "")
            raise PeddetError(label, f"damaged or cut short near {near}, {index} frames were read", _REMEDY)

    def _timed_images(self) -> Iterator[tuple[Any, int, float | None] | None]:
        """Each image's message, when it was recorded, and its seconds from the first. None for a damaged one."""
        label, clock = str(self._path), Clock()
        first: tuple[int, int] | None = None
        for index, message in enumerate(self._messages(self._topic())):
            try:
                if message is None:
                    raise DamagedError
                content = _deserialised(message)
            except DamagedError:
                yield None
                continue
            stamp, failed_before = ros_images.stamp(content), clock.stamps_failed
            time = clock.seconds(stamp, message.recorded)
            if clock.stamps_failed and not failed_before:
                cause = f"the header stamps are zero, stand still, crawl or jump at frame {index}"
                warn(label, f"{cause}; wherever they do, the recorder's times are used")
            first = first or (stamp, message.recorded)
            if not clock.stamps_failed and _differ_in_pace(stamp - first[0], message.recorded - first[1]):
                warn(label, _OTHER_PACE)
            yield content, message.recorded, time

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
        chosen = [topic for topic in of_images if not self._asked or topic.name == bag_files.absolute(self._asked)]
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
    return topic.type in (ros_images.IMAGE, ros_images.COMPRESSED_IMAGE) and topic.serialisation in _SERIALISATIONS


def _unpacked(message: Message | None) -> Message | None:
    """ROS 2 can compress each message by itself. One that is not compressed never starts as zstd does."""
    if message and message.topic.serialisation == "cdr" and message.content.startswith(ZSTD_MAGIC):
        try:
            return message._replace(content=bag_files.decompressed(message.content, "zstd"))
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
            if start.startswith(bag_files.ROS1_MAGIC):
                yield bag_files.Ros1Bag(file)
            elif start.startswith(bag_files.MCAP_MAGIC):
                yield bag_files.Mcap(file)
            elif start.startswith(bag_files.DB3_MAGIC):
                yield stack.enter_context(closing(bag_files.Db3(plain)))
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


_ODOMETRY, _BARE_TWIST = "nav_msgs/msg/Odometry", "geometry_msgs/msg/Twist"
_TYPES = (_ODOMETRY, _BARE_TWIST, f"{_BARE_TWIST}Stamped", f"{_BARE_TWIST}WithCovarianceStamped")
_MOVED = 2.0  # metres
_SKIDDING = 0.02  # the share of its messages in which a vehicle may really move sideways


def named_log(bag: Bag, name: str) -> MotionLog:
    topics = _topics(bag)
    chosen = next((topic for topic in topics if topic.name == bag_files.absolute(name)), None)
    if chosen is None:
        remedy = f"name a CSV file or one of {_names(topics)}" if topics else "name a CSV file, as the bag has none"
        raise UsageError(name, f"is no file, and no odometry or twist topic of {bag.name}", remedy)
    return _read(bag, chosen)


def only_log(bag: Bag) -> MotionLog | None:
    """Of the bag's one odometry or twist topic, if it has just one."""
    topics = _topics(bag)
    if len(topics) > 1:
        warn(bag.name, f"has several topics of motion, and none is used; give --motion one of {_names(topics)}")
    if len(topics) != 1:
        return None
    if topics[0].type == _BARE_TWIST:
        warn(bag.name, f"the speed is taken from {_names(topics)}; if that is only a command, give --motion or --speed")
    return _read(bag, topics[0])


def _topics(bag: Bag) -> list[Topic]:
    return [topic for topic in bag.topics() if topic.type in _TYPES]


def _names(topics: list[Topic]) -> str:
    return listed([topic.name for topic in topics])


def _read(bag: Bag, topic: Topic) -> MotionLog:
    rows, places = [], []
    for recorded, content in bag.contents(topic):
        twist = _twist(content)
        rows.append((recorded / 1e9, twist.linear.x, twist.angular.z, is_sideways(twist)))
        if topic.type == _ODOMETRY:
            places.append((content.pose.pose.position.x, content.pose.pose.position.y))
    times, speeds, yaw_rates, sideways = np.reshape(rows, (-1, 4)).T
    flaw = ""
    if sideways.sum() > _SKIDDING * len(rows):
        flaw = SIDEWAYS
    elif places and not speeds.any() and math.dist(places[0], places[-1]) > _MOVED:
        flaw = "has a pose that moves but no speed"
    speed, yaw_rate = Signal.of(times, speeds, MAX_SPEED), Signal.of(times, yaw_rates, MAX_YAW_RATE)
    return MotionLog(_names([topic]), TWIST_CONTENTS, speed, yaw_rate, span=None, flaw=flaw)


def _twist(content: Any) -> Any:
    while hasattr(content, "twist"):
        content = content.twist
    return content
