"""The detector as a ROS 2 node: what it listens to, and the people and diagnostics that it publishes.

rclpy and the message types come from the user's ROS.
"""

import array
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from peddet.compute.signals import on_request_to_stop
from peddet.compute.threads import limited
from peddet.detection.detections import Detections
from peddet.detection.detector import Detector
from peddet.errors import UsageError, say, warn
from peddet.output import drawing, ros_messages
from peddet.road import intrinsics
from peddet.road.camera import Camera
from peddet.sources import ros_images
from peddet.sources.live import SILENT_SECONDS
from peddet.sources.motion import SIDEWAYS, TWIST_CONTENTS, is_sideways
from peddet.sources.ros_images import Clock
from peddet.sources.source import Control, Source, StampedFrame
from peddet.streaming.events import Tally
from peddet.streaming.motion import Vehicle
from peddet.streaming.steps import Settings
from peddet.streaming.stream import FrameResult, Stream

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
        kind = ros_images.COMPRESSED_IMAGE if last in _TRANSPORTS else ros_images.IMAGE
        self._subscription = MatchingSubscription(node, kind, topic, self._arrived.append)

    def _read(self, control: Control) -> Iterator[StampedFrame]:
        clock, index = Clock(), 0
        for message in self._messages(control):
            try:
                image = ros_images.pixels(message, self.name)
            except ros_images.DamagedImageError as error:
                warn(self.name, f"{error}; such images are skipped")
                continue
            stamp, now = ros_images.stamp(message), time.monotonic_ns()
            seconds = clock.seconds(stamp, now)
            yield StampedFrame(
                image, index, seconds, self.name, stamp=stamp, frame_id=message.header.frame_id, recorded=now
            )
            index += 1

    def _messages(self, control: Control) -> Iterator[Any]:
        due, since = time.monotonic() + QUIET_SECONDS, ""
        while not control.stop.is_set():
            self._subscription.match()
            self._spin()
            if self._arrived:
                yield self._arrived.pop()
                due, since = time.monotonic() + QUIET_SECONDS, time.strftime(" since %X")
            elif time.monotonic() > due:
                warn(self.name, f"no image for {QUIET_SECONDS:g} s{since}; {self._advice()}")
                due = math.inf

    def _advice(self) -> str:
        known = {ros_images.IMAGE, ros_images.COMPRESSED_IMAGE}
        own = (self.name, self._node.resolve_topic_name("~/image"))
        topics = self._node.get_topic_names_and_types()
        others = sorted(name for name, kinds in topics if known & set(kinds) and name not in own)
        return f"--topic could also be {', '.join(others)}" if others else "check that the camera's driver runs"


class Lens:
    """Keeps a camera's lens as its CameraInfo says. The height and pitch stay those of its file."""

    def __init__(self, node: Any, camera: Camera, image_topic: str) -> None:
        parent, _, last = image_topic.rpartition("/")
        self._topic = f"{parent}/camera_info"
        self._is_rectified = "rect" in last.split("_")
        self._camera = camera
        self._mounting = replace(camera)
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
            warn(self._topic, f"{error}; the lens stays as it was")
            return
        for field in fields(camera):
            setattr(self._camera, field.name, getattr(camera, field.name))
        warn(self._topic, f"taking its lens, with a focal length of {camera.focal_length:g} px")

    def _with_lens(self, lens: dict[str, Any]) -> Camera:
        mounting = self._mounting
        # A horizon's row means a pitch only through the lens that it was given with.
        pitch = math.degrees(mounting.road((mounting.size or lens["size"])[::-1]).pitch)
        return Camera(height=mounting.height, pitch=pitch, pitch_tolerance=mounting.pitch_tolerance, **lens)


class Odometry:
    """The vehicle's speed and yaw rate, from whichever of `odom` and `twist` is published."""

    def __init__(self, node: Any) -> None:
        self._heard = -math.inf
        self._latest = Vehicle()
        self._named: set[str] = set()
        odom, twist = node.resolve_topic_name("odom"), node.resolve_topic_name("twist")
        subscribe(node, "nav_msgs/msg/Odometry", "odom", lambda message: self._take(odom, message.twist.twist))
        subscribe(node, "geometry_msgs/msg/TwistStamped", "twist", lambda message: self._take(twist, message.twist))

    def now(self) -> Vehicle:
        return self._latest if time.monotonic() - self._heard <= MOTION_SECONDS else Vehicle()

    def _take(self, topic: str, twist: Any) -> None:
        if topic not in self._named:
            self._named.add(topic)
            say(f"{topic}: reading {TWIST_CONTENTS}")
        if math.isfinite(twist.linear.x + twist.angular.z):
            self._latest = Vehicle(doubt=SIDEWAYS) if is_sideways(twist) else Vehicle(twist.linear.x, twist.angular.z)
            self._heard = time.monotonic()


PERIOD = 1.0  # seconds between reports while nothing changes, as ROS's aggregator expects

_ARRAY, _STATUS, _VALUE = (
    f"diagnostic_msgs/msg/{kind}" for kind in ("DiagnosticArray", "DiagnosticStatus", "KeyValue")
)
_MEANINGS = {
    "ok": "ok",
    "frozen": "frozen: the picture has stopped",
    "blind": "blind: the picture shows no detail",
    "clock": "clock: the frames' times cannot be right",
    "silent": "silent: no usable image is arriving",
}


class Diagnostics:
    def __init__(self, node: Any, topic: str, on_silence: Callable[[], None]) -> None:
        self._node = node
        self._topic = topic
        self._on_silence = on_silence  # is called with each report of one
        self._publisher = node.create_publisher(message_type(_ARRAY), "/diagnostics", 10)
        self._health = self._reported = "silent"
        self._seen_at = self._reported_at = -math.inf

    def see(self, health: str) -> None:
        """Call for each frame that was searched."""
        self._health, self._seen_at = health, time.monotonic()
        self.report()

    def report(self) -> None:
        """Call often. It publishes when the health changes, and when a period has passed."""
        now = time.monotonic()
        health = self._health if now - self._seen_at <= SILENT_SECONDS else "silent"
        if health != self._reported or now - self._reported_at >= PERIOD:
            self._publisher.publish(self._message(health))
            self._reported, self._reported_at = health, now
            if health == "silent":
                self._on_silence()

    def _message(self, health: str) -> Any:
        status = message_type(_STATUS)
        camera = status(
            level=status.OK if health == "ok" else status.ERROR,
            name=f"{self._node.get_name()}: camera",
            message=_MEANINGS[health],
            hardware_id=self._topic,
            values=[message_type(_VALUE)(key="health", value=health)],
        )
        header = message_type("std_msgs/msg/Header")(stamp=self._node.get_clock().now().to_msg(), frame_id="")
        return message_type(_ARRAY)(header=header, status=[camera])


NAME = "peddet"
SPIN_SECONDS = 0.05  # the longest that a request to stop, or a new driver, goes unseen

_MESSAGE_PACKAGES = ("diagnostic_msgs", "geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "vision_msgs")


@dataclass(frozen=True)
class Options:
    topic: str
    settings: Settings
    draw_candidates: bool
    ros_arguments: Sequence[str]  # such as --ros-args -r odom:=/wheels


def serve(detector: Detector, options: Options, control: Control) -> Iterator[Detections]:
    """Runs the node until the control's `stop`, and yields what it has published for each image."""
    _require_ros()
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    detector.warmup((0, 0))
    with ExitStack() as stack:
        try:
            rclpy.init(args=[NAME, *options.ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.try_shutdown)
            node = rclpy.create_node(NAME)
            stack.callback(node.destroy_node)
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            publishers = _Publishers(node, options.settings.track and options.settings.warn)
            diagnostics = Diagnostics(node, node.resolve_topic_name(options.topic), publishers.publish_fault)

            def spin() -> None:
                executor.spin_once(timeout_sec=SPIN_SECONDS)
                diagnostics.report()

            source = ImageTopic(node, options.topic, spin)
        except RuntimeError as error:  # the base of rclpy's own
            cause = f"ROS did not start the node ({' '.join(str(error).split())})"
            raise UsageError("ros", cause, "check --topic, and the arguments after --ros-args") from None
        for found in _publish_each(node, publishers, source, detector, options, control):
            diagnostics.see(found.health)
            yield found


def _publish_each(
    node: Any, publishers: "_Publishers", source: ImageTopic, detector: Detector, options: Options, control: Control
) -> Iterator[Detections]:
    if detector.camera:
        Lens(node, detector.camera, source.raw_name)
    for result in Stream(detector, source, options.settings, control, measure=Odometry(node).now).results():
        publishers.publish(result, options.draw_candidates)
        yield result.found


class _Publishers:
    def __init__(self, node: Any, warns: bool) -> None:
        self._warns = warns
        self._detections = node.create_publisher(message_type(ros_messages.DETECTIONS), "~/detections", 10)
        self._image = node.create_publisher(message_type(ros_images.IMAGE), "~/image", 1)
        self._warning = node.create_publisher(message_type(ros_messages.WARNING), "~/warning", 10)
        self._status = node.create_publisher(message_type(ros_messages.TEXT), "~/status", 10)

    def publish_fault(self) -> None:
        """While no image comes, so that a subscriber is not left with the last all-clear."""
        if self._warns:
            self._warning.publish(message_type(ros_messages.WARNING)(data=True))
            self._status.publish(message_type(ros_messages.TEXT)(data="fault"))

    def publish(self, result: FrameResult, draw_candidates: bool) -> None:
        frame, found = result.frame, result.found
        assert isinstance(frame, StampedFrame)
        header = ros_messages.header_message(message_type, frame.stamp, frame.frame_id)
        self._detections.publish(ros_messages.detections_message(message_type, header, found, result.area.road))
        if warning := ros_messages.warning_message(message_type, found):
            self._warning.publish(warning)
            self._status.publish(message_type(ros_messages.TEXT)(data=found.status))
        if self._image.get_subscription_count():  # drawing can cost more than detecting
            candidates = result.findings.candidates if draw_candidates else None
            picture = drawing.annotate(frame.image, found, candidates, seconds=frame.time, speed=result.vehicle.speed)
            self._image.publish(_image_message(header, picture))


def _image_message(header: Any, picture: np.ndarray) -> Any:
    height, width = picture.shape[:2]
    data = array.array("B", picture.tobytes())  # rclpy would check any other sequence byte by byte
    layout = {"height": height, "width": width, "encoding": "bgr8", "is_bigendian": 0, "step": 3 * width}
    return message_type(ros_images.IMAGE)(header=header, data=data, **layout)


def _require_ros() -> None:
    distribution = os.environ.get("ROS_DISTRO", "humble")
    try:
        import_module("rclpy.executors")
    except ImportError:
        remedy = f"run: source /opt/ros/{distribution}/setup.bash, and use the Python version that ROS was built for"
        raise UsageError("ros", "needs ROS 2's rclpy, which cannot be imported", remedy) from None
    for package in _MESSAGE_PACKAGES:
        try:
            import_module(f"{package}.msg")
        except ImportError:
            remedy = f"run: sudo apt install ros-{distribution}-{package.replace('_', '-')}"
            raise UsageError("ros", f"needs the messages of {package}", remedy) from None


def serve_until_stopped(detector: Detector, options: Options, threads: int, tally: Tally) -> None:
    control = tally.control
    with limited(threads), on_request_to_stop(control.stop.set):
        for found in serve(detector, options, control):
            tally.count(options.topic, found)
