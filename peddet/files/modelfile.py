"""The container of models and of a run's state: one .npz of plain arrays and a JSON header, never a pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from peddet.errors import PeddetError, reading
from peddet.files import atomic

FORMAT_VERSION = 2
MAX_BYTES = 2**30


class DamagedError(PeddetError):
    """A container that cannot be read, or that holds the wrong things."""


def save(
    path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], compress: bool = True
) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **header})
    with atomic.replacing(path) as file:
        store = np.savez_compressed if compress else np.savez
        store(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def check_finite(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Refuse to write a model that could never be loaded."""
    for name, value in {**header, **arrays}.items():
        if not _is_finite(value):
            cause = f"not written, as training left values in {name!r} that are not finite"
            raise PeddetError(path, cause, "choose another member of the front, or other settings")


def _is_finite(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_finite, value.values()))
    if isinstance(value, list):
        return all(map(_is_finite, value))
    return not isinstance(value, float | np.ndarray) or bool(np.isfinite(value).all())


def load(path: Path, kind: str | None) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays. With no `kind`, any will do."""
    with reading(path):
        file = path.open("rb")
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive, zipfile.ZipFile(file) as index:
            if sum(member.file_size for member in index.infolist()) > MAX_BYTES:
                raise PeddetError(path, "unpacks to more than the limit of 1 GiB", "name a peddet model")
            header = json.loads(archive["header"].tobytes())
            if header["format_version"] > FORMAT_VERSION:
                raise newer(path, f"model format {header['format_version']}")
            if kind not in (header["kind"], None):
                raise PeddetError(path, f"is of the kind {header['kind']!r}, not a {kind}", f"name a {kind} file")
            return header, {name: np.asarray(archive[name]) for name in archive.files if name != "header"}
    except (*MALFORMED, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError):
        raise damaged(path) from None


MALFORMED = (KeyError, TypeError, ValueError, RecursionError, OverflowError)


def array(
    arrays: Mapping[str, np.ndarray], name: str, *shape: int, least: float = -math.inf, dtype: type = np.float32
) -> np.ndarray:
    # Compiled loops do not check bounds, so a wrong shape must stop here.
    checked: np.ndarray = np.ascontiguousarray(arrays[name], dtype)
    if checked.shape != shape or not (np.isfinite(checked) & (checked >= least)).all():
        raise ValueError(name)
    return checked


def number(value: Any, least: float = -1e30, most: float = 1e30) -> float:
    if not least <= value <= most:
        raise ValueError(value)
    return float(value)


def damaged(path: Path) -> PeddetError:
    return DamagedError(path, "damaged, or not a peddet model", "copy or export the model again")


def newer(path: Path, what: str) -> PeddetError:
    return PeddetError(path, f"uses {what}, which is newer than this peddet", "upgrade peddet")
