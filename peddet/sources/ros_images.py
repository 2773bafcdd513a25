"""The pixels and times of sensor_msgs/Image and CompressedImage, whether rosbags or rclpy made the message."""

import io
import re
import statistics
import warnings
from collections import deque
from typing import Any

import cv2
import numpy as np
from PIL import Image

from peddet.errors import PeddetError, warn
from peddet.files.text import counted
from peddet.sources.heat import colours, counts
from peddet.sources.heat.pixels import MAX_PIXELS
from peddet.sources.source import check_size

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"

_NAMED = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_OPENCV_STYLE = re.compile(r"(8[us]|16[usf]|32[usf]|64f)(?:c([1-4])?)?")
_CHANNELS = {"rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
_KINDS = {"u": "u", "s": "i", "f": "f"}
# ROS names a mosaic by its first row, and OpenCV by its second.
_MOSAICS = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
_LUMA_BYTE = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}  # of each pixel's two
_CHROMA_STEP = {"nv12": 2, "nv21": 2, "nv24": 1}  # pixels to a sample, across and down
_BY_SIZE = {1: ("mono8", "u1", 1), 2: ("mono16", "u2", 1), 3: ("bgr8", "u1", 3)}  # bytes a pixel
_DEPTH_HEADER_BYTES = 12  # before the PNG of compressedDepth
_REMEDY = "use a topic of mono8, mono16, bgr8 or the like, plain or as PNG or JPEG"


class DamagedImageError(ValueError):
    """This message holds no picture, though the next may."""


def pixels(message: Any, subject: object) -> np.ndarray:
    """A frame's image, in memory of its own. An encoding that is not known is refused in the name of `subject`."""
    is_compressed = hasattr(message, "format")
    image = colours.plain(_decompressed(message, subject) if is_compressed else _plain(message, subject))
    is_usual = image.dtype.name in ("uint8", "uint16", "int16")
    with np.errstate(over="ignore"):  # the detector mends what is not finite
        return image.astype(image.dtype.name if is_usual else np.float32, order="C")


def stamp(message: Any) -> int:
    """The time in a message's header, in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def _plain(message: Any, subject: object) -> np.ndarray:
    encoding = message.encoding.strip().lower()
    if not (message.width and message.height and len(message.data)):
        raise DamagedImageError("an image is empty")
    if message.width * message.height <= len(message.data):  # or its size is damage, which is found below
        check_size(subject, message.width, message.height)
    order = ">" if message.is_bigendian else "<"
    if named := _NAMED.fullmatch(encoding):
        layout, bits = named.groups()
        dtype, depth = f"{order}u{int(bits) // 8}", _CHANNELS.get(layout, 1)
        if (values := _by_its_size(message, dtype, depth, subject)) is not None:
            return values
        return _in_bgr_order(_rows(message, dtype, depth), layout)
    if typed := _OPENCV_STYLE.fullmatch(encoding):
        bits, kind = typed[1][:-1], _KINDS[typed[1][-1]]
        dtype, depth = f"{order}{kind}{int(bits) // 8}", int(typed[2] or 1)
        if (values := _by_its_size(message, dtype, depth, subject)) is not None:
            return values
        values = _rows(message, dtype, depth)
        raw = _counts_in(values) if typed[0] == "8uc2" else None
        return values if raw is None else raw
    if encoding in _LUMA_BYTE:
        return _packed_yuv(_rows(message, "u1", 2), _LUMA_BYTE[encoding])
    if encoding in _CHROMA_STEP:
        return _planar_yuv(message, encoding)
    raise PeddetError(subject, f"its images have the encoding {message.encoding[:40]!r}, which is not known", _REMEDY)


def _by_its_size(message: Any, dtype: str, depth: int, subject: object) -> np.ndarray | None:
    """The pixels of an image that has a whole number of bytes for each, but not as many as its encoding says."""
    data = np.frombuffer(message.data, np.uint8)
    stated = depth * np.dtype(dtype).itemsize
    size, rest = divmod(len(data), message.height * message.width)
    if rest or size == stated:
        return None
    beyond = data.reshape(message.height, -1)[:, stated * message.width :]
    if size > stated and beyond.min() == beyond.max():  # padding
        return None
    cause = f"its images are said to be {message.encoding}, but have {counted(size, 'byte')} a pixel"
    if size not in _BY_SIZE:
        raise PeddetError(subject, cause, "correct the encoding that the driver states")
    name, kind, depth = _BY_SIZE[size]
    warn(subject, f"{cause}, so they are read as {name}; correct the encoding that the driver states")
    return _rows(message, dtype[0] + kind, depth)


def _rows(message: Any, dtype: str, depth: int) -> np.ndarray:
    """(height, width, depth) in this machine's byte order, without the rows' padding."""
    data, stored = np.frombuffer(message.data, np.uint8), np.dtype(dtype)
    row_bytes = message.width * depth * stored.itemsize
    # Some drivers leave `step` at 0, or count it in pixels. Without padding it is not needed.
    step = row_bytes if len(data) == message.height * row_bytes else message.step
    if step < row_bytes or not 0 <= message.height * step - len(data) <= step - row_bytes:
        raise _misfit(message)
    rows = np.lib.stride_tricks.as_strided(data, (message.height, row_bytes), (step, 1))
    values = np.ascontiguousarray(rows).view(stored).astype(stored.newbyteorder("="), copy=False)
    return values.reshape(message.height, message.width, depth)


def _in_bgr_order(values: np.ndarray, layout: str) -> np.ndarray:
    if layout in _MOSAICS and min(values.shape[:2]) > 2:
        return cv2.cvtColor(values, _MOSAICS[layout])
    if layout.startswith("rgb") and values.ndim == 3:
        return values[..., 2::-1]
    return values


def _counts_in(pairs: np.ndarray) -> np.ndarray | None:
    """The raw counts that many USB cameras send as two bytes of colour, or None for real colour."""
    order = counts.order_in_either_half(pairs)
    if order is None:
        return None
    return counts.single_frame(np.ascontiguousarray(pairs).view(order)[..., 0], lambda notice: None)


def _packed_yuv(pairs: np.ndarray, luma_byte: int) -> np.ndarray:
    raw = _counts_in(pairs)
    if raw is not None:
        return raw
    if pairs.shape[1] % 2:
        raise DamagedImageError("an image in YUV 4:2:2 has an odd width")
    chroma = pairs[..., 1 - luma_byte].reshape(len(pairs), -1, 2)
    return _from_yuv(pairs[..., luma_byte], chroma.repeat(2, axis=1))


def _planar_yuv(message: Any, encoding: str) -> np.ndarray:
    """A plane of luma, and then one of chroma in pairs."""
    data, every = np.frombuffer(message.data, np.uint8), _CHROMA_STEP[encoding]
    height, width = message.height, message.width
    step, rest = divmod(len(data) * every**2, height * (every**2 + 2))  # drivers disagree on what `step` counts
    if rest or step < width or height % every or step % every:
        raise _misfit(message)
    luma = data[: height * step].reshape(height, step)
    chroma = data[height * step :].reshape(height // every, step // every, 2).repeat(every, 0).repeat(every, 1)
    if encoding == "nv21":
        chroma = chroma[..., ::-1]
    return _from_yuv(luma[:, :width], chroma[:, :width])


def _from_yuv(luma: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """BGR from BT.601 with a U and V for each pixel. Grey keeps its luma, whose ends stretching would clip."""
    if not colours.is_coloured(_bgr(luma[::8, ::8], chroma[::8, ::8])):
        return luma
    return _bgr(luma, chroma)


def _bgr(luma: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    # OpenCV takes the range of video, 16 to 235, only in its subsampled layouts. So each pixel becomes a YUYV pair.
    doubled = np.dstack([luma, chroma[..., 0], luma, chroma[..., 1]]).reshape(len(luma), -1, 2)
    return cv2.cvtColor(doubled, cv2.COLOR_YUV2BGR_YUY2)[:, ::2]


def _decompressed(message: Any, subject: object) -> np.ndarray:
    """`format` is "jpeg" or, from image_transport, such as "rgb8; jpeg compressed bgr8"."""
    described, content = message.format.lower(), bytes(message.data)
    if re.search(r"h\.?26[45]|hevc|av1|vp[89]|theora|zstd|qoi|rvl|32fc1; *compresseddepth", described):
        raise PeddetError(subject, f"its images are compressed as {message.format[:40]!r}, which is not read", _REMEDY)
    if "compresseddepth" in described:
        content = content[_DEPTH_HEADER_BYTES:]
    image = _decoded(content, subject)
    # A mosaic is stored as it came, and colour in the order that follows the word "compressed".
    layout = re.match(r"bayer_[rgb]{4}", described) if image.ndim == 2 else re.search(r"(?<=compressed )rgb", described)
    return _in_bgr_order(image, layout[0]) if layout else image


def _decoded(content: bytes, subject: object) -> np.ndarray:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(io.BytesIO(content)) as header:
                check_size(subject, *header.size)
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except Image.DecompressionBombError:
        raise PeddetError(subject, f"an image is past the limit of {MAX_PIXELS:,} pixels", "scale it down") from None
    except (cv2.error, OSError, ValueError, SyntaxError):
        image = None
    if image is None:
        raise DamagedImageError("a compressed image is no whole PNG, JPEG or TIFF")
    return image


def _misfit(message: Any) -> DamagedImageError:
    shape = f"{message.width}x{message.height} {message.encoding} with a step of {message.step}"
    return DamagedImageError(f"an image of {shape} has {len(message.data):,} bytes")


# Nanoseconds between frames.
SHORTEST_STEP = 500_000  # less is a stamp in the wrong unit
LONGEST_STEP = 3600 * 10**9  # more is a clock that was set
DISAGREEMENT = 200 * 10**6  # between the two clocks, which a recorder's delays do not reach
CAMERA_STEPS = (5 * 10**6, 600 * 10**6)

WRONG_UNIT = 300  # times as long as the recorder's step
FAILURES, OF_STEPS = 3, 30  # after which even the stamps that look right are not believed


class Clock:
    """Follows the headers' stamps. Where they stand still, crawl or jump and the recorder does not, it follows that.

    A recorder's times are not always reliable either: it may get frames in bursts, or have converted a file at once.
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
