"""The job of `peddet ros`: the node, until it is asked to stop."""

from peddet.compute.threads import limited
from peddet.deploy import ros_node
from peddet.detector import Detector
from peddet.signals import on_request_to_stop
from peddet.streaming.tally import Tally


def serve(detector: Detector, options: ros_node.Options, threads: int, tally: Tally) -> None:
    listener = tally.listener()
    with limited(threads), on_request_to_stop(listener.stop.set):
        for found in ros_node.serve(detector, options, listener):
            tally.count(options.topic, found)
