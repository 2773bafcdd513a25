"""The step that checks the picture's health where no tracker does."""

from dataclasses import replace

from peddet.detection.detections import hints_of
from peddet.streaming.step import FrameResult, Step
from peddet.tracking.feed import Feed


class PictureHealth(Step):
    """Without tracking nothing rests on the frames' times, so the clock has no faults."""

    def __init__(self) -> None:
        self._feed = Feed(lambda notice: None)  # its notices speak of distances and warnings

    def see(self, result: FrameResult) -> FrameResult:
        health = self._feed.step(hints_of(result.found), result.time, result.vehicle.speed).health
        if health in ("ok", "clock"):
            return result
        return replace(result, found=replace(result.found, health=health))
