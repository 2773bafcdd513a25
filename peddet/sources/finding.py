"""From what a user names to the sources that it stands for."""

import glob
import os
import re
from pathlib import Path

from peddet.errors import PeddetError, reading
from peddet.sources import addresses, stacks
from peddet.sources.cameras import CameraSource
from peddet.sources.live import PATIENCE
from peddet.sources.source import Source, Stack, Stills, Video
from peddet.sources.stills import is_image

VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)


def find_sources(named: str | int | os.PathLike[str], patience: float = PATIENCE) -> list[Source]:
    """A file or live source is itself. A folder or glob gives each of its videos, then its images as one source."""
    text = str(named) if isinstance(named, int) else os.fspath(named)
    path = Path(text).expanduser()
    if isinstance(named, int) or (text.isdecimal() and not os.path.lexists(text)):
        return [CameraSource(int(text), patience)]
    if text == "-" or addresses.is_address(text):
        return [_stream(text, patience)]
    with reading(path):
        if path.is_char_device():
            return [CameraSource(str(path), patience)]
        if path.is_fifo():
            return [_stream(path, patience)]
        if path.is_dir():
            files, name = list(path.iterdir()), path.resolve().name
        elif path.exists() or not re.search(r"[*?[]", str(path)):
            path.stat()
            return [_recording(path) or Stills(path.stem, (path,))]
        else:
            files = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
            name = files[0].resolve().parent.name if files else ""
        recordings = {file: _recording(file) for file in sorted(filter(_is_footage, files), key=natural_order)}
    if not recordings:
        raise PeddetError(named, "no videos or images there", "check the path; only a ** glob enters subfolders")
    stills = tuple(file for file, recording in recordings.items() if not recording)
    return [*filter(None, recordings.values()), *([Stills(name, stills)] if stills else [])]


def _stream(target: str | Path, patience: float) -> Source:
    from peddet.sources import streams

    if isinstance(target, Path) or target == "-":
        return streams.Pipe(None if target == "-" else Path(target), patience)
    return streams.NetworkStream(target, patience)


def _recording(path: Path) -> Source | None:
    if not is_image(path):
        return Video(path)
    try:
        return Stack(path) if stacks.is_stack(path) and stacks.count_frames(path) > 1 else None
    except PeddetError:  # reading it as a still will report it
        return None


def _is_footage(path: Path) -> bool:
    # Our own annotated results are left out, so that a second run sees what the first saw.
    if path.name.startswith(".") or path.stem.endswith(".peddet"):
        return False
    return (is_image(path) or path.suffix.lower() in VIDEO_SUFFIXES) and path.is_file()


def natural_order(path: Path) -> list[str | int]:
    """Sorts frame 2 before frame 10, whatever the letter case."""
    return [int(part) if place % 2 else part.casefold() for place, part in enumerate(re.split(r"(\d+)", str(path)))]
