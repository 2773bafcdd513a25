"""Why a file did not open. One of a format that peddet does not read is not called damaged."""

import re
from pathlib import Path

from peddet.errors import PeddetError, reading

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


def video(path: Path) -> PeddetError:
    if named := by_format(path):
        return named
    if _start(path)[4:8] == b"ftyp":
        remedy = "name a complete video; an MP4 whose recording was not closed has no index"
        return PeddetError(path, "damaged or cut short", remedy)
    return PeddetError(path, "not a video in a format that peddet reads, or damaged", f"copy it again, or {_EXPORT}")


def image(path: Path) -> PeddetError:
    damaged = PeddetError(path, "damaged, or not an image", "export it again as PNG, TIFF or JPEG")
    return by_format(path) or damaged


def by_format(path: Path) -> PeddetError | None:
    start = _start(path)
    by_start = (known for pattern, known in _STARTS.items() if re.match(pattern, start, re.DOTALL))
    if known := _SUFFIXES.get(path.suffix.lower()) or next(by_start, None):
        what, remedy = known
        return PeddetError(path, f"is {what}, which peddet does not read", remedy)
    return None


def _start(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return file.read(256)
