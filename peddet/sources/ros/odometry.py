"""The vehicle's speed and yaw rate from a bag's topic."""

import math
from typing import Any

import numpy as np

from peddet.errors import Notify, UsageError
from peddet.sources.motion import LIMITS, MotionLog, Signal
from peddet.sources.ros import storage
from peddet.sources.ros.bag import Bag
from peddet.sources.ros.storage import Topic
from peddet.text import listed

_ODOMETRY, _BARE_TWIST = "nav_msgs/msg/Odometry", "geometry_msgs/msg/Twist"
_TYPES = (_ODOMETRY, _BARE_TWIST, f"{_BARE_TWIST}Stamped", f"{_BARE_TWIST}WithCovarianceStamped")
_MOVED = 2.0  # metres


def named_log(bag: Bag, name: str) -> MotionLog:
    topics = _topics(bag)
    chosen = next((topic for topic in topics if topic.name == storage.absolute(name)), None)
    if chosen is None:
        remedy = f"name a CSV file or one of {_names(topics)}" if topics else "name a CSV file, as the bag has none"
        raise UsageError(name, f"is no file, and no odometry or twist topic of {bag.name}", remedy)
    log = _read(bag, chosen)
    if log is None:
        raise UsageError(name, "has a pose that moves but no speed", "name another topic, or a CSV file")
    return log


def only_log(bag: Bag, notify: Notify) -> MotionLog | None:
    """Of the bag's one odometry or twist topic, if it has just one."""
    topics = _topics(bag)
    if len(topics) > 1:
        notify(f"has several topics of motion, and none is used; give --motion one of {_names(topics)}")
    if len(topics) != 1:
        return None
    log = _read(bag, topics[0])
    if log is None:
        notify(f"{_names(topics)} has a pose that moves but no speed, so it is not used")
    elif topics[0].type == _BARE_TWIST:
        notify(f"the speed is taken from {_names(topics)}; if that is only a command, give --motion or --speed")
    return log


def _topics(bag: Bag) -> list[Topic]:
    return [topic for topic in bag.topics() if topic.type in _TYPES]


def _names(topics: list[Topic]) -> str:
    return listed([topic.name for topic in topics])


def _read(bag: Bag, topic: Topic) -> MotionLog | None:
    """None for odometry that leaves its twist empty, which would end all warnings as if the vehicle stood."""
    rows, places = [], []
    for recorded, content in bag.contents(topic):
        twist = _twist(content)
        rows.append((recorded / 1e9, twist.linear.x, twist.angular.z))
        if topic.type == _ODOMETRY:
            places.append((content.pose.pose.position.x, content.pose.pose.position.y))
    times, speeds, yaw_rates = np.reshape(rows, (-1, 3)).T
    if places and not speeds.any() and math.dist(places[0], places[-1]) > _MOVED:
        return None
    speed, yaw_rate = Signal.of(times, speeds, LIMITS["speed"]), Signal.of(times, yaw_rates, LIMITS["yaw_rate"])
    return MotionLog(_names([topic]), speed, yaw_rate, is_recorded=True)


def _twist(content: Any) -> Any:
    while hasattr(content, "twist"):
        content = content.twist
    return content
