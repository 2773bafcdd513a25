"""How a run knows its data again, wherever that is kept and however a later peddet decodes it.

Version 1 is a digest of the boxes and of the pixels as the first release decoded them. Version 2 is written
"2:FILES:PIXELS", a digest of the boxes and the files' bytes and one of the boxes and the pixels. Either may
match, so a fix to a decoder does no harm, and neither does saving the same pixels anew.
"""

import hashlib
from collections.abc import Iterable, Sequence

from peddet import boxes
from peddet.compat import first_stills
from peddet.datasets.labelled import LabelledSet, picture_digest
from peddet.errors import reading


def fingerprint(labels: LabelledSet, digests: Sequence[bytes], recorded: str = "") -> str:
    """Of a split whose frames have these digests. It is the `recorded` one if that stands for the same data."""
    pixels = _with_boxes(labels, digests)
    if recorded and pixels == recorded.rpartition(":")[2]:
        return recorded
    if recorded and ":" not in recorded:
        released = (picture_digest(first_stills.read_heat(frame.pixels)) for frame in labels.frames)
        return _with_boxes(labels, released)
    files = f"2:{_with_boxes(labels, _file_digests(labels))}:"
    if recorded and recorded.startswith(files):
        return recorded
    return files + pixels


def _file_digests(labels: LabelledSet) -> Iterable[bytes]:
    for frame in labels.frames:
        with reading(frame.pixels):
            yield hashlib.sha256(frame.pixels.read_bytes()).digest()


def _with_boxes(labels: LabelledSet, digests: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for frame, digest in zip(labels.frames, digests, strict=True):
        # Adding zero turns -0.0 into 0.0.
        rounded = [(boxes.to_xywh(group).round(4) + 0.0).tolist() for group in (frame.people, frame.ignored)]
        total.update(digest + repr(rounded).encode())
    return total.hexdigest()
