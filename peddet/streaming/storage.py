"""What a detector saw of some frames, in one file, so that the steps can run on it again.

The file is an .npz. `frames` holds JSON with each frame's stamp and Detections, in which a name and a shape stand for
each array. The arrays of one name lie end to end in the member of that name. All of this follows the fields of the
dataclasses, so a new column needs no change here.
"""

import io
import json
import math
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from peddet.detection.detections import NOBODY, Detections, View, changed
from peddet.errors import PeddetError
from peddet.files import atomic
from peddet.streaming.clock import Stamp

Seen = tuple[Stamp, Detections]

_FRAMES = "frames"
_FIELDS = {kind.__name__: {field.name for field in fields(kind)} for kind in (Detections, View)}


class DamagedFileError(PeddetError):
    """A file that can be made again from the footage."""


def save(path: Path, frames: Sequence[Seen]) -> None:
    """The stamps lose their source, since a drive may be renamed."""
    arrays: dict[str, list[np.ndarray]] = defaultdict(list)
    described = [[stamp[1:], _described(found, "found", arrays)] for stamp, found in frames]
    members = {name: _joined(parts) for name, parts in arrays.items()}
    members[_FRAMES] = np.frombuffer(json.dumps(described).encode(), np.uint8)
    # numpy's own level of compression would add a tenth to the time of detection.
    with atomic.replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in members.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, values, allow_pickle=False)


def load(path: Path, source: str) -> list[Seen]:
    taken: Counter[str] = Counter()

    def restored(description: dict[str, Any]) -> Any:
        if name := description.get("array"):
            start = taken[name]
            taken[name] += math.prod(description["shape"])
            return members[name][start : taken[name]].reshape(description["shape"])
        kind = description.pop("class")
        known = description.keys() & _FIELDS[kind]
        values: dict[str, Any] = {name: _tupled(description[name]) for name in known}
        return View(**values) if kind == View.__name__ else changed(NOBODY, **values)

    try:
        with zipfile.ZipFile(path) as archive:  # np.load would parse a member before its checksum is compared
            contents = ((name.removesuffix(".npy"), io.BytesIO(archive.read(name))) for name in archive.namelist())
            members = {name: _flattened(np.load(content, allow_pickle=False)) for name, content in contents}
        frames = json.loads(members[_FRAMES].tobytes(), object_hook=restored)
        return [(Stamp(source, *stamp), found) for stamp, found in frames]
    except (OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise DamagedFileError(path, "is damaged or missing", "run the review again with the drive at hand") from None


def _described(value: Any, place: str, arrays: dict[str, list[np.ndarray]]) -> Any:
    """`value` as JSON holds it. Its arrays go into `arrays`, and its fields that have their default are left out."""
    if isinstance(value, np.ndarray):
        name = f"{place}.{value.dtype.name}"
        arrays[name].append(value)
        return {"array": name, "shape": value.shape}
    if is_dataclass(value):
        given = {field.name: one for field in fields(value) if (one := getattr(value, field.name)) is not field.default}
        parts = {name: _described(one, f"{place}.{name}", arrays) for name, one in given.items()}
        return {"class": type(value).__name__, **parts}
    return value.item() if isinstance(value, np.generic) else value


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """One row of values, or for pictures a row each, with its change from the one before. That compresses well."""
    first = parts[0]
    if first.ndim < 2 or first.dtype.kind not in "iu" or any(part.shape != first.shape for part in parts):
        return np.concatenate([part.ravel() for part in parts])
    rows = np.stack([part.ravel() for part in parts])
    rows[1:] = rows[1:] - rows[:-1]  # it may wrap round, and then wraps back in the sum
    return rows


def _flattened(values: np.ndarray) -> np.ndarray:
    if values.ndim == 2:
        for row in range(1, len(values)):  # ten times as fast as cumsum down the columns
            values[row] += values[row - 1]
    return values.ravel()
