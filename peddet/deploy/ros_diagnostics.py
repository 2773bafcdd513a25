"""The camera's health on /diagnostics, which is published even when no frame comes."""

import math
import time
from typing import Any

from peddet.deploy.ros_inputs import message_type

PERIOD = 1.0  # seconds between reports while nothing changes, as ROS's aggregator expects
SILENT_SECONDS = 1.0  # without a frame that could be searched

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
    def __init__(self, node: Any, topic: str) -> None:
        self._node = node
        self._topic = topic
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
