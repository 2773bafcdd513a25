"""What the label formats share: finding an export's images and label files, and reading the values in their entries."""

import json
import math
import re
import reprlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peddet.errors import PeddetError, read_at_most, reading
from peddet.files.text import counted, decode, folded, listed
from peddet.sources.finding import natural_order
from peddet.sources.stills import is_image

RAW_FOLDER = "raw"
MAX_TEXT_BYTES = 16 * 2**20

_ROBOFLOW_SUFFIX = re.compile(r"_[a-z]{3,4}\.rf\.\w+$")
_EXPORT_PREFIX = re.compile(r"^[0-9a-f]{8}__(?=.)")  # Label Studio adds this to a file that it exports,
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=.)")  # and this to one that is uploaded
_SHARED_NAMES = 0.8  # two folders whose names agree this far show the same scenes, through two cameras


def read_bytes(path: Path) -> bytes:
    return read_at_most(path, MAX_TEXT_BYTES, "is past the limit of 16 MiB", "check that it is a label file")


def read_text(path: Path) -> str:
    return decode(path, read_bytes(path))


def files_under(folder: Path) -> list[Path]:
    """In natural order, without hidden files."""
    with reading(folder):
        files = [path for path in folder.rglob("*") if path.is_file() and not _is_hidden(path.relative_to(folder))]
    return sorted(files, key=natural_order)


def images_among(files: Iterable[Path]) -> list[Path]:
    """Without the folders of raw twins."""
    images = list(filter(is_image, files))
    viewable = {stem for path in images if path.parent.name != RAW_FOLDER for stem in possible_stems(path)}
    twin_folders = {path.parent for path in images if path.parent.name == RAW_FOLDER and path.stem in viewable}
    return [path for path in images if path.parent not in twin_folders]


def possible_stems(path: Path) -> list[str]:
    """The file's stem, and then what it may have been before each renaming by Roboflow or Label Studio."""
    stems = [path.stem]
    for addition in (_ROBOFLOW_SUFFIX, _EXPORT_PREFIX, _UPLOAD_PREFIX):
        stems.append(addition.sub("", stems[-1]))
    return list(dict.fromkeys(stems))


def original_stems(paths: Collection[Path]) -> dict[Path, str]:
    """What each file was called before it was renamed.

    Eight digits and a dash may be an upload's hash, or a date or frame number. They are taken for a hash
    if neither they nor the rest of the name occur again.
    """
    stems = {path: _EXPORT_PREFIX.sub("", _ROBOFLOW_SUFFIX.sub("", path.stem)) for path in paths}
    prefixed = {path: stem for path, stem in stems.items() if _UPLOAD_PREFIX.match(stem)}
    parts = Counter(part for stem in prefixed.values() if stem[:8].isdecimal() for part in (stem[:9], stem[9:]))
    for path, stem in prefixed.items():
        prefix, rest = stem[:9], stem[9:]
        if not stem[:8].isdecimal() or parts[prefix] == parts[rest] == 1:
            stems[path] = rest
    return stems


def raw_twin(picture: Path) -> Path | None:
    """The same frame at full depth, in a folder "raw" one or two levels above the picture's."""
    picture = picture.absolute()
    for parent in picture.parents[1:3]:
        if not (parent / RAW_FOLDER).is_dir():
            continue
        for stem in possible_stems(picture):
            for suffix in (".png", ".tiff"):
                twin = parent / RAW_FOLDER / f"{stem}{suffix}"
                if twin.is_file() and twin != picture:
                    return twin
    return None


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


class NameIndex:
    """Finds files by their stem, even where a labelling tool has renamed one side."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_earlier_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            own, *earlier = possible_stems(path)
            self._by_stem[folded(own)].append(path)
            for stem in earlier:
                self._by_earlier_stem[folded(stem)].append(path)

    def namesakes(self, file: Path) -> list[Path]:
        for stem in possible_stems(file):
            if folded(stem) in self._by_stem:
                return self._by_stem[folded(stem)]
        return self._by_earlier_stem.get(folded(file.stem), [])


def nearest(paths: Sequence[Path], other: Path) -> list[Path]:
    """Those of `paths` whose folders have the most names in common with the other's."""
    shared = [len(set(path.absolute().parent.parts) & set(other.parent.parts)) for path in paths]
    most = max(shared, default=0)
    return [path for path, count in zip(paths, shared, strict=True) if count == most]


def only_image(label_file: Path, images: Sequence[Path]) -> Path:
    if len(images) > 1:
        remedy = "choose by putting the label files beside their images, or by moving the other images out of the set"
        raise PeddetError(label_file, f"could label any of {listed(images)}", remedy)
    return images[0]


def frames_among(images: Sequence[Path], labelled: Collection[Path]) -> tuple[list[Path], list[str]]:
    """The images that are frames of the set, and notes on those without a label file.

    Such an image shows nobody, unless its folder is a second camera's view of a labelled one.
    """
    stems = defaultdict(set)
    for image in images:
        stems[image.parent].add(folded(image.stem))
    labelled_folders = {image.parent for image in labelled}
    second_views = [
        folder
        for folder in stems
        if folder not in labelled_folders and any(_is_second_view(folder, other, stems) for other in labelled_folders)
    ]
    frames = [image for image in images if image.parent not in second_views]

    notes = []
    if second_views:
        left_out = counted(len(images) - len(frames), "unlabelled image")
        notes.append(f"left out {left_out} with the same names as labelled ones, in {listed(second_views)}")
    empty = [image.name for image in frames if image not in labelled]
    if empty:
        notes.append(f"took {counted(len(empty), 'image')} without a label file to show nobody: {listed(empty)}")
    return frames, notes


def _is_second_view(folder: Path, other: Path, stems: dict[Path, set[str]]) -> bool:
    return len(stems[folder] & stems[other]) >= _SHARED_NAMES * len(stems[folder] | stems[other])


MAX_FILE_BYTES = 2**30
MAX_COORDINATE = 1e9  # pixels


def read_large_file(path: Path) -> bytes:
    return read_at_most(path, MAX_FILE_BYTES, "larger than the limit of 1 GiB", "split it into smaller files")


def load_json(path: Path) -> Any:
    content = read_large_file(path)
    if not content:
        raise PeddetError(path, "the file is empty", "export it again")
    remedy = "export it again as COCO JSON in UTF-8"
    try:
        return json.loads(content)
    except ValueError as error:
        raise PeddetError(path, f"not valid JSON ({error})", remedy) from None
    except RecursionError:
        raise PeddetError(path, "its JSON is nested too deeply", remedy) from None


@contextmanager
def entry(path: Path, where: str) -> Iterator[None]:
    """Report a missing or unusable value as a PeddetError that says where it is."""
    remedy = "correct that entry or export the file again"
    try:
        yield
    except KeyError as error:
        raise PeddetError(path, f"{where}: {error} is missing", remedy) from None
    except json.JSONDecodeError as error:
        raise PeddetError(path, f"{where} is not valid JSON ({error.msg}: column {error.colno})", remedy) from None
    except RecursionError:
        raise PeddetError(path, f"{where}: its JSON is nested too deeply", remedy) from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise PeddetError(path, f"{where}: {error}", remedy) from None


def identifier(value: Any) -> int | str:
    """Tools write the same id as 7, 7.0 or "7"."""
    if isinstance(value, list | dict):
        raise ValueError(f"{reprlib.repr(value)} is not an id")
    name = text(value)
    if re.fullmatch(r"(0|[1-9][0-9]*)(\.0*)?", name):
        return int(name.partition(".")[0])
    return name


def text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def file_name(value: Any) -> Path:
    """A path as any system writes it."""
    if not isinstance(value, str) or not value.strip() or re.search("[\0\n\r\ud800-\udc7f\udd00-\udfff]", value):
        raise ValueError(f"{reprlib.repr(value)} is not the name of a file")
    return Path(value.strip().replace("\\", "/"))


def number(value: Any) -> float:
    parsed = math.nan if value is None else float(value)
    if not math.isfinite(parsed):
        raise ValueError(f"{reprlib.repr(value)} is not a finite number")
    return parsed


def flag(value: Any) -> bool:
    """Tools write a yes as 1, true, "1" or "True"."""
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        return value.strip().lower() == "true"
    return number(value or 0) != 0


def box(value: Any) -> list[float]:
    """The corners of a COCO bbox."""
    sides = [number(side) for side in value] if isinstance(value, list) else []
    if len(sides) != 4 or min(sides[2:]) < 0 or max(map(abs, sides)) > MAX_COORDINATE:
        raise ValueError(f"the bbox {reprlib.repr(value)} is not [x, y, width, height]")
    x, y, width, height = sides
    return [x, y, x + width, y + height]
