"""Image files."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from peddet.errors import PeddetError, reading
from peddet.heat import channels
from peddet.heat.pixels import MAX_PIXELS, Orientation
from peddet.sources import flir, stacks, unreadable
from peddet.sources.frame import Frame, check_size
from peddet.sources.source import Listener, Recording, Source

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".fff", ".jfif", ".jpeg", ".jpg", ".npy", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)

_ANIMATED_SUFFIXES = (".png", ".webp")
_SAME_SHAPE = 0.02  # by how much two ratios of width to height may differ


@dataclass(frozen=True)
class Decoded:
    picture: np.ndarray  # the right way up
    degrees: np.ndarray | None  # a FLIR JPEG's raw frame, as it is stored
    orientation: Orientation


class Stills(Source):
    is_video = False

    def __init__(self, name: str, files: tuple[Path, ...]) -> None:
        self.name = name
        self.files = files

    def count(self) -> int:
        return len(self.files)

    def _read(self, listener: Listener) -> Iterator[Frame]:
        for index, path in enumerate(self.files):
            try:
                yield read_still(path, index)
            except PeddetError as error:
                listener.on_error(error)


class Animation(Recording):
    """An animated PNG or WebP."""

    def _read(self, listener: Listener) -> Iterator[Frame]:
        with _opened(self.path, self.path) as image:
            milliseconds = 0.0
            for index, frame in enumerate(ImageSequence.Iterator(image)):
                is_grey = frame.mode in ("L", "I;16")
                pixels = np.array(frame) if is_grey else np.array(frame.convert("RGB"))[..., ::-1]
                yield Frame(channels.plain(pixels), index, milliseconds / 1000, str(self.path))
                milliseconds += frame.info.get("duration", 0)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_still(path: Path, index: int = 0) -> Frame:
    """The file's picture at its own depth; of a stack, the first."""
    if stacks.is_stack(path):
        return Frame(next(stacks.read_stack(path)).image, index, None, str(path))
    if flir.is_recording(path):
        return Frame(next(flir.read_recording(path)).image, index, None, str(path), radiometric=True)
    decoded = decode(path)
    if decoded.degrees is not None:
        # An editor that turns the picture may leave the raw frame upright already.
        for degrees in (decoded.orientation.applied(decoded.degrees), decoded.degrees):
            if has_same_shape(degrees, decoded.picture):
                return Frame(
                    cv2.resize(degrees, decoded.picture.shape[1::-1]), index, None, str(path), radiometric=True
                )
    return Frame(channels.plain(decoded.picture), index, None, str(path))


def has_same_shape(one: np.ndarray, other: np.ndarray) -> bool:
    return abs((one.shape[1] / len(one)) / (other.shape[1] / len(other)) - 1) < _SAME_SHAPE


def decode(path: Path) -> Decoded:
    with reading(path):
        encoded = path.read_bytes()
    if not encoded:
        raise PeddetError(path, "the file is empty", "copy or export it again")
    with _opened(path, io.BytesIO(encoded)) as header:
        degrees = flir.temperatures(getattr(header, "applist", []))
        tag = None if degrees is None else header.getexif().get(ExifTags.Base.Orientation)
        # imread would fill a truncated JPEG with grey, and it crashes on names that are not UTF-8.
        picture = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if picture is None:
        raise unreadable.image(path)
    return Decoded(picture, degrees, Orientation.from_exif(tag))


def is_animated(path: Path) -> bool:
    if path.suffix.lower() not in _ANIMATED_SUFFIXES:
        return False
    with _opened(path, path) as image:
        return image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False)


@contextmanager
def _opened(path: Path, content: Path | io.BytesIO) -> Iterator[Image.Image]:
    """Pillow's view of the file, with any failure to decode it reported as damage."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(content)
        with image:
            check_size(path, *image.size)
            yield image
    except Image.DecompressionBombError:
        raise PeddetError(path, f"is past the limit of {MAX_PIXELS:,} pixels", "scale it down") from None
    except (cv2.error, OSError, ValueError, SyntaxError, EOFError):
        raise unreadable.image(path) from None
