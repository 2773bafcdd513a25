"""From paths to the bags that they stand for, and their parts. Only a bag that is found needs the extra."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from peddet import extras
from peddet.errors import reading
from peddet.sources.source import Source

if TYPE_CHECKING:
    from peddet.sources.ros.bag import Extent

METADATA = "metadata.yaml"  # ROS 2 writes it into a bag's folder when it closes the bag

_SUFFIX = re.compile(r"\.(bag|bag\.active|(db3|mcap)(\.zstd)?)$", re.IGNORECASE)
_PART = re.compile(r"(.+)_(\d+)\.(?:db3|mcap)(?:\.zstd)?")
_SIDE_FILES = (".db3-wal", ".db3-shm", ".db3-journal")
_MAX_METADATA_BYTES = 16 << 20
_OVERLAP, _GAP = 10**8, 25 * 10**8  # nanoseconds, that may lie between the parts of one recording


def bag_at(path: Path, topic: str | None) -> Source | None:
    """The source for a bag's file, or for a ROS 2 bag's folder or metadata. None for anything else."""
    if _is_bag_file(path):
        return _bag(path, [path], topic)
    folder = path.parent if path.name == METADATA else path
    parts = list(map(_as_it_is_now, _listed_parts(folder))) if folder.is_dir() else []
    if not parts:
        return None
    if path.is_dir() and not any(part.exists() for part in parts) and any(map(_is_bag_file, path.iterdir())):
        return None  # its parts were renamed, and are found as a folder's files are
    return _bag(folder, parts, topic)


def bags_among(entries: list[Path], topic: str | None) -> tuple[list[Source], list[Path]]:
    """The bags in a folder or glob, such as one that has lost its metadata, and the entries that belong to none."""
    found = [entry for entry in entries if _is_bag_file(entry)]
    bags = [_bag(path, parts, topic) for path, parts in _grouped(found).items()]
    others = [entry for entry in entries if entry not in found and not entry.name.endswith((METADATA, *_SIDE_FILES))]
    return joined(bags, topic), others


def joined(sources: Sequence[Source], topic: str | None) -> list[Source]:
    """With the files of bags that continue each other as one source, whatever their names and their order."""
    files = [source for source in sources if len(source.files) == 1 and _is_bag_file(source.files[0])]
    if len(files) < 2:
        return list(sources)
    from peddet.sources.ros.bag import extent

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
    extras.require("ros", "rosbags", subject=path)
    from peddet.sources.ros.bag import Bag

    return Bag(path, path.resolve().name if path.is_dir() else _SUFFIX.sub("", path.name), parts, topic)


def _is_bag_file(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and path.is_file()


def _listed_parts(folder: Path) -> list[Path]:
    """The files that a ROS 2 bag's metadata names, whether they exist or not. Empty without sound metadata."""
    path = folder / METADATA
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
