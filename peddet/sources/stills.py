"""Image files, and why a file did not open. One in a format that peddet does not read is not called damaged."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from peddet.errors import PeddetError, reading
from peddet.sources import flir, stacks
from peddet.sources.heat import colours
from peddet.sources.heat.pixels import MAX_PIXELS, Orientation
from peddet.sources.source import Control, Frame, Recording, Source, check_size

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

    def _read(self, control: Control) -> Iterator[Frame]:
        for index, path in enumerate(self.files):
            if control.excerpt and not control.excerpt.holds(index, None):
                continue
            try:
                yield read_still(path, index)
            except PeddetError as error:
                control.on_error(error)


class Animation(Recording):
    """An animated PNG or WebP."""

    def _read(self, control: Control) -> Iterator[Frame]:
        with _opened(self.path, self.path) as image:
            milliseconds = 0.0
            for index, frame in enumerate(ImageSequence.Iterator(image)):
                is_grey = frame.mode in ("L", "I;16")
                pixels = np.array(frame) if is_grey else np.array(frame.convert("RGB"))[..., ::-1]
                yield Frame(colours.plain(pixels), index, milliseconds / 1000, str(self.path))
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
    return Frame(colours.plain(decoded.picture), index, None, str(path))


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
        raise unreadable_image(path)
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
        raise unreadable_image(path) from None


_EXPORT = "export its frames as TIFF or PNG with the program that made it"
_UNPACK = "unpack it, and name what it holds"
_ARRAY = "save its frames as .npy or TIFF"
_STARTS = {
    rb"AFF\0": ("in FLIR's older AFF format", _EXPORT),
    rb"FLIR ATS": ("in FLIR's ATS format", _EXPORT),
    rb"\xed\xfe\0\0": ("a Norpix sequence", _EXPORT),
    rb".{4}ftyp(hei[cx]|mif1|avif)": ("a HEIF or AVIF image", _EXPORT),
    rb".{128}DICM": ("a DICOM file", _EXPORT),
    rb"%PDF": ("a PDF document", _EXPORT),
    rb"MATLAB \d": ("a MATLAB file", _ARRAY),
    rb"\x89HDF": ("an HDF5 file", _ARRAY),
    rb"\x93NUMPY": ("a numpy array under another name", "end its name in .npy"),
    rb"PK\x03\x04|\x1f\x8b|7z\xbc\xaf|Rar!": ("an archive", _UNPACK),
    rb"version https://git-lfs": ("a Git LFS pointer", "fetch the file itself with git lfs pull"),
    rb"(?i:\s*<(!doctype )?html)": ("a web page", "download the file itself"),
}
# These have no published signature, or none at all.
_SUFFIXES = {
    **dict.fromkeys((".ats", ".ptw", ".sfmov"), ("in one of FLIR's research formats", _EXPORT)),
    **dict.fromkeys((".is2", ".is3", ".irb", ".irg", ".bmt"), ("in a camera maker's own format", _EXPORT)),
    **dict.fromkeys((".bin", ".dat", ".raw", ".y16", ".yuv"), ("bare pixels of no stated size", _ARRAY)),
    **dict.fromkeys((".csv", ".npz", ".xlsx"), ("a table or a set of arrays", _ARRAY)),
}


def unreadable_video(path: Path) -> PeddetError:
    if named := unsupported_format(path):
        return named
    if _start(path)[4:8] == b"ftyp":
        remedy = "name a complete video; an MP4 whose recording was not closed has no index"
        return PeddetError(path, "damaged or cut short", remedy)
    return PeddetError(path, "not a video in a format that peddet reads, or damaged", f"copy it again, or {_EXPORT}")


def unreadable_image(path: Path) -> PeddetError:
    damaged = PeddetError(path, "damaged, or not an image", "export it again as PNG, TIFF or JPEG")
    return unsupported_format(path) or damaged


def unsupported_format(path: Path) -> PeddetError | None:
    start = _start(path)
    by_start = (known for pattern, known in _STARTS.items() if re.match(pattern, start, re.DOTALL))
    if known := _SUFFIXES.get(path.suffix.lower()) or next(by_start, None):
        what, remedy = known
        return PeddetError(path, f"is {what}, which peddet does not read", remedy)
    return None


def _start(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return file.read(256)
