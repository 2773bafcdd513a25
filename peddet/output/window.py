"""A window that shows annotated frames as they come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import cv2
import numpy as np

from peddet.errors import UsageError

_LONGEST_PAUSE = 1.0  # seconds


@contextmanager
def window(title: str, on_close: Callable[[], None]) -> Iterator[Callable[[np.ndarray, float | None], None]]:
    """Yields a function that shows a BGR picture, not before its time in seconds if it has one."""
    try:
        import tkinter
    except ImportError:
        raise UsageError("--show", "this Python has no Tk", "install it (on Debian: python3-tk), or use -o") from None
    try:
        root = tkinter.Tk()
    except tkinter.TclError:
        raise UsageError("--show", "there is no display", "run it on a desktop, or write a video with -o") from None
    root.title(title)
    root.protocol("WM_DELETE_WINDOW", on_close)
    for key in ("q", "<Escape>"):
        root.bind(key, lambda event: on_close())
    photo = tkinter.PhotoImage(master=root)
    tkinter.Label(root, image=photo, borderwidth=0).pack()
    start: float | None = None

    def show(picture: np.ndarray, seconds: float | None) -> None:
        nonlocal start
        if seconds is not None:
            wait = 0 if start is None else min(max(start + seconds - time.monotonic(), 0), _LONGEST_PAUSE)
            time.sleep(wait)
            start = time.monotonic() - seconds
        height, width = picture.shape[:2]
        try:
            photo.configure(data=cv2.imencode(".ppm", picture)[1].tobytes(), width=width, height=height)
            root.update()
        except tkinter.TclError:  # destroyed from outside
            on_close()

    try:
        yield show
    finally:
        with suppress(tkinter.TclError):
            root.destroy()
