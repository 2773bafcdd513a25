"""From what a user names to the sources that it stands for. Only a bag that is found needs the extra `ros`."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from peddet import errors
from peddet.errors import PeddetError, reading
from peddet.sources import flir, stacks, stills
from peddet.sources.live import PATIENCE, CameraSource
from peddet.sources.source import Source
from peddet.sources.stills import Animation, Stills

if TYPE_CHECKING:
    from peddet.sources.bags import Extent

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


def find_recordings(path: Path, topic: str | None, is_left_out: Callable[[Path], bool]) -> list[Source]:
    """As `find_sources`, but a folder gives its bags too, and all that is in the subfolders that are not left out."""
    with reading(path):
        if not path.is_dir():
            return find_sources(path, topic=topic)
        if bag := bag_at(path, topic):
            return [bag]
        entries = sorted((entry for entry in path.iterdir() if not _is_clutter(entry)), key=natural_order)
        sources, others = bags_among(entries, topic)
        if footage := list(filter(_is_footage, others)):
            sources += _collection(str(path), path.name, footage, topic)
        # A link to a folder above would never end.
        folders = [one for one in others if one.is_dir() and not path.resolve().is_relative_to(one.resolve())]
    for folder in folders:
        if not is_left_out(folder):
            sources += find_recordings(folder, topic, is_left_out)
    return sources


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
    from peddet.sources import video

    if isinstance(target, Path):
        return video.Pipe(target, patience)
    if target == "-":
        return video.Pipe(None, patience)
    return video.NetworkStream(target, patience)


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


BAG_METADATA = "metadata.yaml"  # ROS 2 writes it into a bag's folder when it closes the bag

_SUFFIX = re.compile(r"\.(bag|bag\.active|(db3|mcap)(\.zstd)?)$", re.IGNORECASE)
_PART = re.compile(r"(.+)_(\d+)\.(?:db3|mcap)(?:\.zstd)?")
_SIDE_FILES = (".db3-wal", ".db3-shm", ".db3-journal")
_MAX_METADATA_BYTES = 16 << 20
_OVERLAP, _GAP = 10**8, 25 * 10**8  # nanoseconds, that may lie between the parts of one recording


def bag_at(path: Path, topic: str | None) -> Source | None:
    """The source for a bag's file, or for a ROS 2 bag's folder or metadata. None for anything else."""
    if _is_bag_file(path):
        return _bag(path, [path], topic)
    folder = path.parent if path.name == BAG_METADATA else path
    parts = list(map(_as_it_is_now, _listed_parts(folder))) if folder.is_dir() else []
    if not parts:
        return None
    if path.is_dir() and not any(part.exists() for part in parts) and any(map(_is_bag_file, path.iterdir())):
        return None  # its parts were renamed, and are found as a folder's files are
    return _bag(folder, _with_unlisted_parts(folder, parts), topic)


def _with_unlisted_parts(folder: Path, listed: list[Path]) -> list[Path]:
    """A recorder that dies leaves the metadata that it wrote after an earlier part."""
    names = {part[1] for file in listed if (part := _PART.fullmatch(file.name))}
    with reading(folder):
        files = sorted(filter(_is_bag_file, folder.iterdir()), reverse=True)  # a plain part replaces a packed one
    parts = [(_PART.fullmatch(file.name), file) for file in (*files, *listed)]
    by_number = {int(part[2]): file for part, file in parts if part and part[1] in names}
    if len(names) != 1 or not set(listed) < set(by_number.values()):
        return listed
    return [by_number[number] for number in sorted(by_number)]


def bags_among(entries: list[Path], topic: str | None) -> tuple[list[Source], list[Path]]:
    """The bags in a folder or glob, such as one that has lost its metadata, and the entries that belong to none."""
    found = [entry for entry in entries if _is_bag_file(entry)]
    bags = [_bag(path, parts, topic) for path, parts in _grouped(found).items()]
    others = [
        entry for entry in entries if entry not in found and not entry.name.endswith((BAG_METADATA, *_SIDE_FILES))
    ]
    return joined_parts(bags, topic), others


def joined_parts(sources: Sequence[Source], topic: str | None) -> list[Source]:
    """With the files of bags that continue each other as one source, whatever their names and their order."""
    files = [source for source in sources if len(source.files) == 1 and _is_bag_file(source.files[0])]
    if len(files) < 2:
        return list(sources)
    from peddet.sources.bags import extent

    extents = {source: found for source in files if (found := extent(source.files[0]))}
    chains: list[list[Source]] = []
    for source in sorted(extents, key=extents.__getitem__):
        chain = next((chain for chain in chains if _continues(extents[chain[-1]], extents[source])), None)
        if chain is None:
            chains.append([source])
        else:
            chain.append(source)
    wholes: dict[Source, Source] = {}
    for chain in chains:
        if len(chain) > 1:
            wholes |= dict.fromkeys(chain, _whole(chain, topic))
    return list(dict.fromkeys(wholes.get(source, source) for source in sources))


def _continues(earlier: "Extent", later: "Extent") -> bool:
    is_next = -_OVERLAP <= later.first_image - earlier.last_message <= _GAP and later.first_image > earlier.first_image
    return is_next and later.image_topics == earlier.image_topics


def _whole(parts: list[Source], topic: str | None) -> Source:
    """It is called after its folder if that holds no other bag, and else after its first part."""
    files = [part.files[0] for part in parts]
    folder = files[0].parent
    with reading(folder):
        fills_folder = set(filter(_is_bag_file, folder.iterdir())) == set(files)
    whole = _bag(folder if fills_folder else files[0], files, topic)
    whole.notice = next(filter(None, (part.notice for part in parts)), None)
    return whole


def _as_it_is_now(part: Path) -> Path:
    """A part may have been unpacked or packed since the metadata was written."""
    other = part.with_suffix("") if part.suffix == ".zstd" else part.with_name(f"{part.name}.zstd")
    return other if _is_bag_file(other) and not part.exists() else part


def _bag(path: Path, parts: list[Path], topic: str | None) -> Source:
    errors.require("ros", "rosbags", "mcap", subject=path)
    from peddet.sources.bags import Bag

    return Bag(path, path.resolve().name if path.is_dir() else _SUFFIX.sub("", path.name), parts, topic)


def _is_bag_file(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and path.is_file()


def _listed_parts(folder: Path) -> list[Path]:
    """The files that a ROS 2 bag's metadata names, whether they exist or not. Empty without valid metadata."""
    path = folder / BAG_METADATA
    with reading(path):
        if not path.is_file() or path.stat().st_size > _MAX_METADATA_BYTES:
            return []
        content = path.read_bytes()
    import yaml

    try:
        names = yaml.safe_load(content)["rosbag2_bagfile_information"]["relative_file_paths"]
        if not isinstance(names, list):
            return []
        # Early versions of ROS 2 put the folder's own name in front.
        return [folder / Path(name).name for name in dict.fromkeys(names)]
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return []


def _grouped(files: list[Path]) -> dict[Path, list[Path]]:
    """The parts of each bag, by its path. A file is a bag by itself, unless all in its folder are numbered parts."""
    bags = {}
    for folder in dict.fromkeys(file.parent for file in files):
        siblings = [file for file in files if file.parent == folder]
        if parts := _numbered_parts(siblings):
            bags[folder] = parts
        else:
            bags.update({file: [file] for file in siblings})
    return bags


def _numbered_parts(files: list[Path]) -> list[Path]:
    """The files in order, if they are NAME_0, NAME_1 and so on, as a ROS 2 recorder that died leaves them."""
    names, by_number = set(), {}
    # A part that was being compressed is there twice. The plain one is whole, and is taken last.
    for file in sorted(files, reverse=True):
        part = _PART.fullmatch(file.name)
        if not part:
            return []
        names.add(part[1])
        by_number[int(part[2])] = file
    if len(names) > 1 or sorted(by_number) != list(range(len(by_number))):
        return []
    return [by_number[number] for number in sorted(by_number)]
