"""Cameras on this machine, through OpenCV."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from peddet.errors import PeddetError
from peddet.heat import channels
from peddet.sources.frame import Frame, Picture
from peddet.sources.live import LiveSource, Pictures
from peddet.sources.source import Listener

_RAW_COUNTS = cv2.VideoWriter.fourcc(*"Y16 ")


class CameraSource(LiveSource):
    def __init__(self, device: int | str, patience: float) -> None:
        super().__init__(patience)
        self._device = device
        self.name = f"camera-{device}" if isinstance(device, int) else Path(device).name
        self.label = f"camera {device}" if isinstance(device, int) else device

    def _read(self, listener: Listener) -> Iterator[Frame]:
        if sys.platform == "darwin":
            # macOS asks the user's permission only from the main thread, and the frames are read in another.
            cv2.VideoCapture(self._device).release()
        yield from super()._read(listener)

    def _open(self) -> cv2.VideoCapture:
        if sys.platform == "win32":
            # Windows gives 16 bits only through DirectShow, which is not OpenCV's first choice.
            capture = cv2.VideoCapture(self._device, cv2.CAP_DSHOW)
            if capture.isOpened():
                return capture
        return cv2.VideoCapture(self._device)

    def _connect(self, listener: Listener) -> Pictures:
        capture = self._open()
        try:
            if not capture.isOpened():
                remedy = "check that it is plugged in, that no other program has it, and that you may read it"
                raise PeddetError(self.label, "cannot be opened as a camera", remedy)
            is_raw = _ask_for_counts(capture)
            announced = False
            while True:
                delivered, image = capture.read()
                if not delivered:
                    return
                image = channels.plain(self._counts(capture, image) if is_raw else image)
                if not announced:
                    listener.on_notice(self.label, _announcement(image))
                    announced = True
                yield Picture(image, None)
        finally:
            capture.release()

    def _counts(self, capture: cv2.VideoCapture, image: np.ndarray) -> np.ndarray:
        """Some versions of OpenCV, such as 4.11, deliver Y16 as bare bytes in one row."""
        if image.dtype == np.uint8 and image.shape[2:] == (3,):  # it was converted all the same
            return image
        if image.dtype != np.uint8 and min(image.shape[:2]) > 1:
            return image
        width, height = (round(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if image.shape == (height, width):
            return image
        line = image.nbytes // max(height, 1)  # a driver may pad its lines
        if not 0 < 2 * width <= line or line % 2 or line * height != image.nbytes:
            cause = f"sends {image.nbytes:,} bytes, which are no {width}x{height} frame of 16 bits"
            raise PeddetError(self.label, cause, "try another version of OpenCV, or pipe the camera in through ffmpeg")
        return np.frombuffer(image.tobytes(), "<u2").reshape(height, -1)[:, :width].astype(np.uint16)


def _ask_for_counts(capture: cv2.VideoCapture) -> bool:
    if sys.platform == "darwin":
        return False
    capture.set(cv2.CAP_PROP_FOURCC, _RAW_COUNTS)
    # A camera may refuse without a word. Its YUYV or MJPEG would then arrive as undecoded bytes.
    if capture.get(cv2.CAP_PROP_FOURCC) != _RAW_COUNTS:
        return False
    capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return True


def _announcement(image: np.ndarray) -> str:
    arrived = f"{image.shape[1]}x{image.shape[0]} at {8 * image.itemsize} bits"
    if sys.platform == "darwin":
        return f"sends {arrived}; OpenCV cannot ask for 16 bits on macOS"
    return f"was asked for 16 bits, and sends {arrived}"
