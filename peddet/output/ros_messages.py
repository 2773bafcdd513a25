"""Detections as ROS 2 messages, for a bag and a live node alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from peddet import boxes
from peddet.detection.detections import Detections
from peddet.road.ground import Road

DETECTIONS, WARNING = "vision_msgs/msg/Detection2DArray", "std_msgs/msg/Bool"
PERSON = "person"

Types = Callable[[str], Any]  # from a name such as "std_msgs/msg/Header" to its class, rclpy's or rosbags'


def header(types: Types, stamp: int, frame_id: str) -> Any:
    """For a stamp in nanoseconds."""
    seconds, nanoseconds = divmod(stamp, 10**9)
    time = types("builtin_interfaces/msg/Time")(sec=seconds, nanosec=nanoseconds)
    return types("std_msgs/msg/Header")(stamp=time, frame_id=frame_id)


def detections(types: Types, header: Any, found: Detections, road: Road | None) -> Any:
    people = [_detection(types, header, found[k : k + 1], road) for k in range(len(found))]
    return types(DETECTIONS)(header=header, detections=people)


def warning(types: Types, found: Detections) -> Any:
    """True also while the camera is stuck, since that is no all-clear. None if warnings were not asked for."""
    if found.warning is None:
        return None
    return types(WARNING)(data=bool(found.stale or found.warning.any()))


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
