"""Detections as ROS 2 messages, for a live node or for a bag in one MCAP file."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections
from peddet.road.ground import Road
from peddet.sources.source import UNTIMED_RATE, Frame, StampedFrame

DETECTIONS, WARNING = "vision_msgs/msg/Detection2DArray", "std_msgs/msg/Bool"
TEXT = "std_msgs/msg/String"
PERSON = "person"

Types = Callable[[str], Any]  # from a name such as "std_msgs/msg/Header" to its class, rclpy's or rosbags'


def header_message(types: Types, stamp: int, frame_id: str) -> Any:
    """For a stamp in nanoseconds."""
    seconds, nanoseconds = divmod(stamp, 10**9)
    time = types("builtin_interfaces/msg/Time")(sec=seconds, nanosec=nanoseconds)
    return types("std_msgs/msg/Header")(stamp=time, frame_id=frame_id)


def detections_message(types: Types, header: Any, found: Detections, road: Road | None) -> Any:
    people = [_detection(types, header, found[k : k + 1], road) for k in range(len(found))]
    return types(DETECTIONS)(header=header, detections=people)


def warning_message(types: Types, found: Detections) -> Any:
    """True also while the camera is stuck, since that is no all-clear. None if warnings were not asked for."""
    if found.warning is None:
        return None
    return types(WARNING)(data=found.status in ("warning", "fault"))


def _detection(types: Types, header: Any, person: Detections, road: Road | None) -> Any:
    # rclpy takes Python's own floats only, which `tolist` and `item` give.
    x, y = boxes.centres(person.xyxy)[0].tolist()
    width, height = boxes.to_xywh(person.xyxy)[0, 2:].tolist()
    centre = types("vision_msgs/msg/Pose2D")(position=types("vision_msgs/msg/Point2D")(x=x, y=y), theta=0.0)
    box = types("vision_msgs/msg/BoundingBox2D")(center=centre, size_x=width, size_y=height)
    hypothesis = types("vision_msgs/msg/ObjectHypothesis")(class_id=PERSON, score=person.confidence.item())
    result = types("vision_msgs/msg/ObjectHypothesisWithPose")(hypothesis=hypothesis, pose=_pose(types, person, road))
    track = "" if person.tracker_id is None else str(person.tracker_id.item())
    return types("vision_msgs/msg/Detection2D")(header=header, results=[result], bbox=box, id=track)


def _pose(types: Types, person: Detections, road: Road | None) -> Any:
    """Where they stand, in the optical frame that an image's header names. Zero without a camera, NaN if not known."""
    x = y = z = 0.0
    if road is not None and person.distance is not None and person.lateral is not None:
        x, y, z = road.in_optical_frame(person.distance.item(), person.lateral.item())
    position = types("geometry_msgs/msg/Point")(x=x, y=y, z=z)
    unturned = types("geometry_msgs/msg/Quaternion")(x=0.0, y=0.0, z=0.0, w=1.0)
    pose = types("geometry_msgs/msg/Pose")(position=position, orientation=unturned)
    return types("geometry_msgs/msg/PoseWithCovariance")(pose=pose, covariance=np.zeros(36))


DETECTIONS_TOPIC, WARNING_TOPIC = "/peddet/detections", "/peddet/warning"  # as the node names them
STATUS_TOPIC, HEALTH_TOPIC = "/peddet/status", "/peddet/health"
PICTURE_TOPIC = "/peddet/image/compressed"
_JPEG_QUALITY = 85

# The fields of vision_msgs 4, which ROS 2 has had since Humble and rosbags does not bring.
_VISION_MSGS = {
    "Point2D": ("float64 x", "float64 y"),
    "Pose2D": ("Point2D position", "float64 theta"),
    "BoundingBox2D": ("Pose2D center", "float64 size_x", "float64 size_y"),
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "ObjectHypothesisWithPose": ("ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"),
    "Detection2D": ("std_msgs/Header header", "ObjectHypothesisWithPose[] results", "BoundingBox2D bbox", "string id"),
    "Detection2DArray": ("std_msgs/Header header", "Detection2D[] detections"),
}


@cache
def typestore() -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore  # a live node needs no rosbags

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _VISION_MSGS.items():
        store.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return store


@contextmanager
def recording(file: BinaryIO) -> Iterator[Callable[[Frame, Detections, Road | None, np.ndarray | None], None]]:
    """Yields a function that adds a frame's results. They reach `file` when the block ends without an error."""
    from rosbags.rosbag2 import StoragePlugin, Writer

    with tempfile.TemporaryDirectory(prefix="peddet-") as folder:  # rosbags writes only a new folder
        bag = Path(folder, "peddet")
        with Writer(bag, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            yield _Recorder(writer).add
        with (bag / "peddet.mcap").open("rb") as finished:
            shutil.copyfileobj(finished, file)


class _Recorder:
    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._store = typestore()
        self._connections: dict[str, Any] = {}

    def add(self, frame: Frame, found: Detections, road: Road | None, picture: np.ndarray | None) -> None:
        if isinstance(frame, StampedFrame):
            stamp, frame_id, recorded = frame.stamp, frame.frame_id, frame.recorded
        else:
            seconds = frame.index / UNTIMED_RATE if frame.time is None else frame.time
            stamp = recorded = round(seconds * 1e9)
            frame_id = ""
        types = self._store.types.__getitem__
        header = header_message(types, stamp, frame_id)
        self._write(DETECTIONS_TOPIC, recorded, detections_message(types, header, found, road))
        if warning := warning_message(types, found):
            self._write(WARNING_TOPIC, recorded, warning)
            self._write(STATUS_TOPIC, recorded, types(TEXT)(data=found.status))
        if warning or found.stale:
            self._write(HEALTH_TOPIC, recorded, types(TEXT)(data=found.health))
        if picture is not None:
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].ravel()
            image = types("sensor_msgs/msg/CompressedImage")(header=header, format="jpeg", data=jpeg)
            self._write(PICTURE_TOPIC, recorded, image)

    def _write(self, topic: str, recorded: int, message: Any) -> None:
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=self._store)
        self._writer.write(self._connections[topic], max(recorded, 0), self._store.serialize_cdr(message, kind))
