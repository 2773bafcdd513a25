"""What the ROS node listens to: images, the lens's calibration and the vehicle's motion."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cache, partial
from importlib import import_module
from typing import Any

from peddet.road import intrinsics
from peddet.road.camera import Camera
from peddet.sources.frame import StampedFrame
from peddet.sources.ros import images
from peddet.sources.ros.clock import Clock
from peddet.sources.source import Listener, Notices, Source
from peddet.tracking.tracker import MAX_SPEED, MAX_YAW_RATE

QUIET_SECONDS = 5.0  # without an image, before that is said
MOTION_SECONDS = 0.5  # for which a published speed holds

_TRANSPORTS = ("compressed", "compressedDepth")  # image_transport's names for topics of CompressedImage


@cache
def message_type(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def subscribe(node: Any, kind: str, topic: str, callback: Callable[[Any], None], reliable: bool = False) -> Any:
    """Best effort hears every kind of publisher, and a depth of 1 drops a late message and does not queue it."""
    from rclpy.qos import QoSProfile, ReliabilityPolicy

    reliability = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return node.create_subscription(message_type(kind), topic, callback, QoSProfile(depth=1, reliability=reliability))


class MatchingSubscription:
    """Is reliable while all the topic's publishers are.

    Fast DDS loses most best-effort messages of over 0.5 MB, but a reliable subscription hears no best-effort driver.
    """

    def __init__(self, node: Any, kind: str, topic: str, callback: Callable[[Any], None]) -> None:
        self._node = node
        self._topic = topic
        self._subscribe = partial(subscribe, node, kind, topic, callback)
        self._is_reliable = False
        self._subscription = self._subscribe()

    def match(self) -> None:
        """Call often, since a driver may start after the node, or be replaced."""
        from rclpy.qos import ReliabilityPolicy

        offers = {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(self._topic)}
        reliable = offers == {ReliabilityPolicy.RELIABLE}
        if reliable != self._is_reliable:
            self._node.destroy_subscription(self._subscription)
            self._subscription, self._is_reliable = self._subscribe(reliable), reliable


class ImageTopic(Source):
    """Reading it calls `spin`, which waits a moment for any of the node's messages."""

    is_live = True

    def __init__(self, node: Any, topic: str, spin: Callable[[], None]) -> None:
        self.name = node.resolve_topic_name(topic)
        self._node = node
        self._spin = spin
        self._arrived: list[Any] = []
        parent, _, last = self.name.rpartition("/")
        self.raw_name = parent if last in _TRANSPORTS else self.name
        kind = images.COMPRESSED_IMAGE if last in _TRANSPORTS else images.IMAGE
        self._subscription = MatchingSubscription(node, kind, topic, self._arrived.append)

    def _read(self, listener: Listener) -> Iterator[StampedFrame]:
        clock, index, said_damaged = Clock(), 0, False
        notify = partial(Notices(listener.on_notice).add, self.name)
        for message in self._messages(listener):
            try:
                image = images.pixels(message, self.name, notify)
            except images.DamagedImageError as error:
                if not said_damaged:
                    listener.on_notice(self.name, f"{error}; such images are skipped")
                said_damaged = True
                continue
            stamp, now = images.stamp(message), time.monotonic_ns()
            seconds = clock.seconds(stamp, now)
            yield StampedFrame(
                image, index, seconds, self.name, stamp=stamp, frame_id=message.header.frame_id, recorded=now
            )
            index += 1

    def _messages(self, listener: Listener) -> Iterator[Any]:
        due = time.monotonic() + QUIET_SECONDS
        while not listener.stop.is_set():
            self._subscription.match()
            self._spin()
            if self._arrived:
                yield self._arrived.pop()
                due = time.monotonic() + QUIET_SECONDS
            elif time.monotonic() > due:
                listener.on_notice(self.name, f"no image for {QUIET_SECONDS:g} s; {self._advice()}")
                due = math.inf

    def _advice(self) -> str:
        known = {images.IMAGE, images.COMPRESSED_IMAGE}
        own = (self.name, self._node.resolve_topic_name("~/image"))
        topics = self._node.get_topic_names_and_types()
        others = sorted(name for name, kinds in topics if known & set(kinds) and name not in own)
        return f"--topic could also be {', '.join(others)}" if others else "check that the camera's driver runs"


class Lens:
    """Keeps a camera's lens as its CameraInfo says. The height and pitch stay those of its file."""

    def __init__(self, node: Any, camera: Camera, image_topic: str, listener: Listener) -> None:
        parent, _, last = image_topic.rpartition("/")
        self._topic = f"{parent}/camera_info"
        self._is_rectified = "rect" in last.split("_")
        self._camera = camera
        self._mounting = replace(camera)
        self._listener = listener
        self._described: dict[str, Any] | None = None
        subscribe(node, "sensor_msgs/msg/CameraInfo", self._topic, self._take)

    def _take(self, info: Any) -> None:
        described = {name: getattr(info, name) for name in ("width", "height", "binning_x", "binning_y")}
        described["roi"] = {name: getattr(info.roi, name) for name in ("x_offset", "y_offset", "width", "height")}
        if self._is_rectified:
            described["k"] = [value for place, value in enumerate(info.p) if place % 4 < 3]
        else:
            described |= {"k": list(info.k), "d": list(info.d), "distortion_model": info.distortion_model}
        if repr(described) == repr(self._described):  # it comes again with every image, and may hold NaN
            return
        self._described = described
        try:
            camera = self._with_lens(intrinsics.lens_settings(described))
        except ValueError as error:
            self._listener.on_notice(self._topic, f"{error}; the lens stays as it was")
            return
        for field in fields(camera):
            setattr(self._camera, field.name, getattr(camera, field.name))
        self._listener.on_notice(self._topic, f"taking its lens, with a focal length of {camera.focal_length:g} px")

    def _with_lens(self, lens: dict[str, Any]) -> Camera:
        mounting = self._mounting
        # A horizon's row means a pitch only through the lens that it was given with.
        pitch = math.degrees(mounting.road((mounting.size or lens["size"])[::-1]).pitch)
        return Camera(height=mounting.height, pitch=pitch, pitch_tolerance=mounting.pitch_tolerance, **lens)


class Motion:
    """The vehicle's speed and yaw rate, from whichever of `odom` and `twist` is published."""

    def __init__(self, node: Any) -> None:
        self._heard = -math.inf
        self._latest = (0.0, 0.0)
        subscribe(node, "nav_msgs/msg/Odometry", "odom", lambda message: self._take(message.twist.twist))
        subscribe(node, "geometry_msgs/msg/TwistStamped", "twist", lambda message: self._take(message.twist))

    def now(self) -> tuple[float | None, float | None]:
        return self._latest if time.monotonic() - self._heard <= MOTION_SECONDS else (None, None)

    def _take(self, twist: Any) -> None:
        if abs(twist.linear.x) <= MAX_SPEED and abs(twist.angular.z) <= MAX_YAW_RATE:  # and so not NaN
            self._latest = (twist.linear.x, twist.angular.z)
            self._heard = time.monotonic()
