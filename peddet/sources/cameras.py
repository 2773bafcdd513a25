"""Cameras on this machine, through OpenCV."""

from pathlib import Path

import cv2

from peddet.errors import PeddetError
from peddet.sources import channels
from peddet.sources.live import LiveSource, Pictures
from peddet.sources.source import Listener

_RAW_COUNTS = cv2.VideoWriter.fourcc(*"Y16 ")


class CameraSource(LiveSource):
    def __init__(self, device: int | str, patience: float) -> None:
        super().__init__(patience)
        self._device = device
        self.name = f"camera-{device}" if isinstance(device, int) else Path(device).name
        self.label = f"camera {device}" if isinstance(device, int) else device

    def _connect(self, listener: Listener) -> Pictures:
        capture = cv2.VideoCapture(self._device)
        try:
            if not capture.isOpened():
                remedy = "check that it is plugged in, that no other program has it, and that you may read it"
                raise PeddetError(self.label, "cannot be opened as a camera", remedy)
            capture.set(cv2.CAP_PROP_FOURCC, _RAW_COUNTS)
            # A camera may refuse without a word. Its YUYV or MJPEG would then arrive as undecoded bytes.
            if capture.get(cv2.CAP_PROP_FOURCC) == _RAW_COUNTS:
                capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
            announced = False
            while (read := capture.read())[0]:
                image = channels.plain(read[1])
                if not announced:
                    arrived = f"{image.shape[1]}x{image.shape[0]} at {8 * image.itemsize} bits"
                    listener.on_notice(self.label, f"was asked for 16 bits, and sends {arrived}")
                    announced = True
                yield image, None
        finally:
            capture.release()
