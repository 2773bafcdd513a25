"""The ways in which a user or a system asks a job to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INTERRUPTED = 130  # the exit status


@contextmanager
def on_request_to_stop(react: Callable[[], None]) -> Iterator[None]:
    """Call `react` for the first Ctrl-C, SIGTERM or SIGHUP. A second Ctrl-C or SIGTERM stops at once."""
    hang_up = getattr(signal, "SIGHUP", None)  # Windows has none
    asked = False

    def handle(number: int, frame: object) -> None:
        nonlocal asked
        if not asked:
            asked = True
            react()
        elif number != hang_up:  # a closing terminal sends that twice
            raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN:  # nohup asks for it to be ignored
        numbers.append(hang_up)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interrupt() -> None:
    """React as Python does to Ctrl-C."""
    raise KeyboardInterrupt
