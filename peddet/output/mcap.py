"""Detections as a ROS 2 bag in one MCAP file."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from peddet.detection.detections import Detections
from peddet.output import ros_messages
from peddet.road.ground import Road
from peddet.sources.source import Frame, StampedFrame

DETECTIONS_TOPIC, WARNING_TOPIC = "/peddet/detections", "/peddet/warning"  # as the node names them
HEALTH_TOPIC = "/peddet/health"
UNTIMED_RATE = 30  # frames a second, for those that have no time of their own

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
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _VISION_MSGS.items():
        store.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return store


@contextmanager
def recording(file: BinaryIO) -> Iterator[Callable[[Frame, Detections, Road | None], None]]:
    """Yields a function that adds a frame's detections. They reach `file` when the block ends without an error."""
    with tempfile.TemporaryDirectory(prefix="peddet-") as folder:  # rosbags writes only a new folder
        bag = Path(folder, "peddet")
        with Writer(bag, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            yield _Recorder(writer).add
        with (bag / "peddet.mcap").open("rb") as finished:
            shutil.copyfileobj(finished, file)


class _Recorder:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._store = typestore()
        self._connections: dict[str, Any] = {}

    def add(self, frame: Frame, found: Detections, road: Road | None) -> None:
        if isinstance(frame, StampedFrame):
            stamp, frame_id, recorded = frame.stamp, frame.frame_id, frame.recorded
        else:
            seconds = frame.index / UNTIMED_RATE if frame.time is None else frame.time
            stamp = recorded = round(seconds * 1e9)
            frame_id = ""
        types = self._store.types.__getitem__
        header = ros_messages.header(types, stamp, frame_id)
        self._write(DETECTIONS_TOPIC, recorded, ros_messages.detections(types, header, found, road))
        if warning := ros_messages.warning(types, found):
            self._write(WARNING_TOPIC, recorded, warning)
        if warning or found.stale:
            self._write(HEALTH_TOPIC, recorded, types("std_msgs/msg/String")(data=found.health))

    def _write(self, topic: str, recorded: int, message: Any) -> None:
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=self._store)
        self._writer.write(self._connections[topic], max(recorded, 0), self._store.serialize_cdr(message, kind))
