"""From what a user names to the sources that it stands for."""

import glob
import os
import re
from collections import Counter
from pathlib import Path

from peddet.errors import PeddetError, reading
from peddet.sources import flir, stacks, stills
from peddet.sources.cameras import CameraSource
from peddet.sources.live import PATIENCE
from peddet.sources.ros.finding import bag_at, bags_among
from peddet.sources.source import Source
from peddet.sources.stills import Animation, Stills

# What a folder or glob takes for a recording. A file that is named is tried whatever its suffix.
VIDEO_SUFFIXES = flir.SUFFIXES | {
    *(".264", ".265", ".3g2", ".3gp", ".apng", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv", ".gif"),
    *(".h264", ".h265", ".hevc", ".ivf", ".m2t", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg", ".mjpg", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogv", ".ravi", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}

_CLUTTER = ("thumbs.db", "desktop.ini")
_KINDS_NAMED = 4


def find_sources(
    named: str | int | os.PathLike[str], patience: float = PATIENCE, topic: str | None = None
) -> list[Source]:
    """A file or live source is itself. A folder or glob gives each of its videos, then its images as one source.

    `topic` chooses among a ROS bag's image topics.
    """
    text = str(named) if isinstance(named, int) else os.fspath(named)
    path = Path(text).expanduser()
    if isinstance(named, int) or (text.isdecimal() and not os.path.lexists(text)):
        return [CameraSource(int(text), patience)]
    if text == "-" or _is_address(text):
        return [_stream(text, patience)]
    with reading(path):
        if path.is_char_device():
            return [CameraSource(str(path), patience)]
        if path.is_fifo():
            return [_stream(path, patience)]
        if bag := bag_at(path, topic):
            return [bag]
        if path.is_dir():
            return _collection(text, path.resolve().name, list(path.iterdir()), topic)
        if path.exists() or not re.search(r"[*?[]", str(path)):
            path.stat()
            return [_recording(path) or Stills(path.stem, (path,))]
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        name = matches[0].resolve().parent.name if matches else ""
        return _collection(text, name, [match for match in matches if not match.is_dir()], topic)


def stills_joined(sources: list[Source]) -> list[Source]:
    """With the images of each folder that were named one by one, as a shell does for *.png, as one sequence."""
    by_folder: dict[Path, list[Source]] = {}
    for source in sources:
        if isinstance(source, Stills) and len(source.files) == 1:
            by_folder.setdefault(source.files[0].parent, []).append(source)
    wholes: dict[Source, Source] = {}
    for folder, parts in by_folder.items():
        if len(parts) > 1:
            files = sorted((part.files[0] for part in parts), key=natural_order)
            wholes |= dict.fromkeys(parts, Stills(folder.resolve().name, tuple(files)))
    return list(dict.fromkeys(wholes.get(source, source) for source in sources))


def _is_address(text: str) -> bool:
    # A known scheme counts even with its slashes mistyped, since the rest may hold a password.
    return bool(re.match(r"(?i)[a-z][a-z0-9+]+://|(rtsps?|rtmps?|rtp|https?|udp|tcp|srt):", text))


def _stream(target: str | Path, patience: float) -> Source:
    from peddet.sources import streams

    if isinstance(target, Path):
        return streams.Pipe(target, patience)
    if target == "-":
        return streams.Pipe(None, patience)
    return streams.NetworkStream(target, patience)


def _recording(path: Path) -> Source | None:
    """The source for a file of several frames, or None for a still."""
    try:
        if flir.is_recording(path):
            is_still = stills.is_image(path) and not flir.has_several_frames(path)
            return None if is_still else flir.FlirRecording(path)
        if stills.is_image(path) and stacks.is_stack(path):
            return stacks.Stack(path) if stacks.has_more_than_a_frame(path) else None
        if stills.is_animated(path):
            return Animation(path)
    except PeddetError:  # reading it will report this
        pass
    if stills.is_image(path):
        return None
    from peddet.sources.video import Video  # PyAV loads only when it is needed

    return Video(path)


def _collection(named: str, name: str, entries: list[Path], topic: str | None) -> list[Source]:
    sources: list[Source] = []
    images = []
    skipped = []
    for entry in sorted(entries, key=natural_order):
        if _is_clutter(entry):
            continue
        if not _is_footage(entry):
            skipped.append(entry)
        elif recording := _recording(entry):
            sources.append(recording)
        else:
            images.append(entry)
    if images:
        sources.append(Stills(name, tuple(images)))
    if not sources:  # bags beside other footage are most often what it was taken from
        sources, skipped = bags_among(skipped, topic)
    if not sources:
        cause = f"no videos or images there (skipped: {_counted(skipped)})" if skipped else "no videos or images there"
        raise PeddetError(named, cause, "check the path; only a ** glob enters subfolders")
    if len(skipped) == 1 and skipped[0].is_dir():
        sources[0].notice = (str(skipped[0]), "is a subfolder and was not searched; name it to search it")
    elif skipped:
        sources[0].notice = (named, f"skipped {_counted(skipped)}; if one of them is footage, name it to read it")
    return sources


def _is_clutter(path: Path) -> bool:
    # Our own results are left out, so that a second run sees what the first saw.
    return path.name.startswith(".") or path.name.lower() in _CLUTTER or ".peddet" in path.suffixes


def _is_footage(path: Path) -> bool:
    return (stills.is_image(path) or path.suffix.lower() in VIDEO_SUFFIXES) and path.is_file()


def _counted(entries: list[Path]) -> str:
    """Such as "2 .txt files, 1 folder"."""
    kinds = Counter("folder" if entry.is_dir() else f"{entry.suffix.lower()} file".strip() for entry in entries)
    commonest = kinds.most_common(_KINDS_NAMED)
    parts = [f"1 {kind}" if count == 1 else f"{count:,} {kind}s" for kind, count in commonest]
    if others := len(entries) - sum(count for _, count in commonest):
        parts.append(f"{others:,} more")
    return ", ".join(parts)


def natural_order(path: Path) -> list[str | int]:
    """Sorts frame 2 before frame 10, whatever the letter case."""
    return [int(part) if place % 2 else part.casefold() for place, part in enumerate(re.split(r"(\d+)", str(path)))]
