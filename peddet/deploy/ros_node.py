"""The detector as a ROS 2 node. rclpy and the message types come from the user's ROS."""

import array
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from peddet.deploy.ros_diagnostics import Diagnostics
from peddet.deploy.ros_inputs import ImageTopic, Lens, Motion, message_type
from peddet.detection.detections import Detections
from peddet.detector import Detector, finder_of
from peddet.errors import UsageError
from peddet.output import drawing, ros_messages
from peddet.sources.frame import StampedFrame
from peddet.sources.ros import images
from peddet.sources.source import Listener
from peddet.streaming.following import Tracking
from peddet.streaming.step import FrameResult
from peddet.streaming.stream import Settings, Stream
from peddet.tracking.ground_filter import Vehicle

NAME = "peddet"
SPIN_SECONDS = 0.05  # the longest that a request to stop, or a new driver, goes unseen

_MESSAGE_PACKAGES = ("diagnostic_msgs", "geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "vision_msgs")


@dataclass(frozen=True)
class Options:
    topic: str
    tracking: Tracking | None
    draw_candidates: bool
    ros_arguments: Sequence[str]  # such as --ros-args -r odom:=/wheels
    scene: bool = True


def serve(detector: Detector, options: Options, listener: Listener) -> Iterator[Detections]:
    """Runs the node until the listener's `stop`, and yields what it has published for each image."""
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
            diagnostics = Diagnostics(node, node.resolve_topic_name(options.topic))

            def spin() -> None:
                executor.spin_once(timeout_sec=SPIN_SECONDS)
                diagnostics.report()

            source = ImageTopic(node, options.topic, spin)
        except RuntimeError as error:  # the base of rclpy's own
            cause = f"ROS did not start the node ({' '.join(str(error).split())})"
            raise UsageError("ros", cause, "check --topic, and the arguments after --ros-args") from None
        for found in _publish_each(node, source, detector, options, listener):
            diagnostics.see(found.health)
            yield found


def _publish_each(
    node: Any, source: ImageTopic, detector: Detector, options: Options, listener: Listener
) -> Iterator[Detections]:
    publishers = _Publishers(node)
    if detector.camera:
        Lens(node, detector.camera, source.raw_name, listener)
    motion = Motion(node)
    settings = Settings(options.tracking, motion=lambda time: Vehicle(*motion.now()), scene=options.scene)
    for result in Stream(finder_of(detector), source, listener, settings).results():
        publishers.publish(result, options.draw_candidates)
        yield result.found


class _Publishers:
    def __init__(self, node: Any) -> None:
        self._detections = node.create_publisher(message_type(ros_messages.DETECTIONS), "~/detections", 10)
        self._image = node.create_publisher(message_type(images.IMAGE), "~/image", 1)
        self._warning = node.create_publisher(message_type(ros_messages.WARNING), "~/warning", 10)

    def publish(self, result: FrameResult, draw_candidates: bool) -> None:
        frame, found = result.frame, result.found
        assert isinstance(frame, StampedFrame)
        header = ros_messages.header(message_type, frame.stamp, frame.frame_id)
        self._detections.publish(ros_messages.detections(message_type, header, found, result.view.road))
        if warning := ros_messages.warning(message_type, found):
            self._warning.publish(warning)
        if self._image.get_subscription_count():  # drawing can cost more than detecting
            candidates = result.candidates if draw_candidates else None
            self._image.publish(_image_message(header, drawing.annotate(frame.image, found, candidates)))


def _image_message(header: Any, picture: np.ndarray) -> Any:
    height, width = picture.shape[:2]
    data = array.array("B", picture.tobytes())  # rclpy would check any other sequence byte by byte
    layout = {"height": height, "width": width, "encoding": "bgr8", "is_bigendian": 0, "step": 3 * width}
    return message_type(images.IMAGE)(header=header, data=data, **layout)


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
