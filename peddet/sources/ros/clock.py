"""A time for each frame that only moves forward, from stamps that may not."""

import statistics
from collections import deque

# Nanoseconds between frames.
SHORTEST_STEP = 500_000  # less is a stamp in the wrong unit
LONGEST_STEP = 3600 * 10**9  # more is a clock that was set
DISAGREEMENT = 200 * 10**6  # between the two clocks, which a recorder's delays do not reach
CAMERA_STEPS = (5 * 10**6, 600 * 10**6)

WRONG_UNIT = 300  # times as long as the recorder's step
FAILURES, OF_STEPS = 3, 30  # after which even the stamps that look right are not believed


class Clock:
    """Follows the headers' stamps. Where they stand still, crawl or jump and the recorder does not, it follows that.

    A recorder's times are not always sound either: it may get frames in bursts, or have converted a file at once.
    So they overrule stamps that advance only where they keep the camera's usual pace.
    """

    def __init__(self) -> None:
        self.stamps_failed = False  # so far
        self._elapsed = 0
        self._origin = 0  # the stamp that stands for time 0
        self._previous: tuple[int, int] | None = None
        self._steps: deque[int] = deque(maxlen=9)
        self._failures: deque[bool] = deque(maxlen=OF_STEPS)

    def seconds(self, stamp: int, recorded: int) -> float | None:
        """Seconds since the first frame, from two times in nanoseconds. None if neither has moved on."""
        previous, self._previous = self._previous, (stamp, recorded)
        if previous is None:
            self._origin = stamp
            return 0.0
        recorder_step = recorded - previous[1]

        # The first brings the time back in step after a stray stamp, and the second takes up a new clock.
        candidates = (stamp - self._origin - self._elapsed, stamp - previous[0])
        step = next((step for step in candidates if self._is_sound(step, recorder_step)), None)
        self._failures.append(step is None)
        self.stamps_failed |= step is None
        if 0 < recorder_step <= LONGEST_STEP and (step is None or sum(self._failures) >= FAILURES):
            step = recorder_step
        elif step is None:
            return None
        else:
            self._origin = stamp - self._elapsed - step
        self._steps.append(step)
        self._elapsed += step
        return self._elapsed / 1e9

    def _is_sound(self, step: int, recorder_step: int) -> bool:
        if not SHORTEST_STEP <= step <= LONGEST_STEP:
            return False
        if step - recorder_step < DISAGREEMENT or not CAMERA_STEPS[0] <= recorder_step <= CAMERA_STEPS[1]:
            return True
        if step > WRONG_UNIT * recorder_step:
            return False
        if not self._steps:
            return True
        usual = statistics.median(self._steps)
        return not usual / 2 <= recorder_step <= 2 * usual
