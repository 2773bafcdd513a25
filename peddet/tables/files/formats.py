"""Table files: delimited text, numpy's .npz and LIBSVM's format."""

import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from peddet.errors import PeddetError, read_at_most
from peddet.tables.files.delimited import read_delimited
from peddet.tables.files.libsvm import is_libsvm, read_libsvm
from peddet.tables.files.sheet import MAX_BYTES, MAX_CELLS, Sheet, positional_names, too_many_cells
from peddet.text import decode

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".npz", ".libsvm", ".svm", ".svmlight")

_LABEL_KEYS = ("label", "labels", "target", "y")
_NUMERIC_KINDS = "buif"


def read_sheet(path: Path) -> Sheet:
    content = read_at_most(path, MAX_BYTES, "is past the limit of 256 MiB", "take a sample of its rows")
    if path.suffix.lower() == ".npz":
        return _sheet_of_arrays(path, _load_arrays(path, content))
    text = decode(path, content, 'save it as "CSV UTF-8"')
    if is_libsvm(text):
        return read_libsvm(path, text)
    return read_delimited(path, text)


def _load_arrays(path: Path, content: bytes) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as index:
            if sum(member.file_size for member in index.infolist()) > 8 * MAX_CELLS:
                raise too_many_cells(path)
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except (ValueError, OSError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error):
        cause = "is damaged, or holds Python objects"
        raise PeddetError(path, cause, "save numbers and strings with numpy.savez(file, X=X, y=y)") from None


def _sheet_of_arrays(path: Path, arrays: dict[str, np.ndarray]) -> Sheet:
    """The matrix gives the columns x1, x2 and so on, and each vector a column of its own name."""
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and (array.shape[1] > 1 or name in "xX")]
    if len(matrices) != 1 or arrays[matrices[0]].dtype.kind not in _NUMERIC_KINDS or not arrays[matrices[0]].size:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise PeddetError(path, f"holds {shapes or 'nothing'}", "save one (rows, features) matrix X and a vector y")
    matrix = arrays.pop(matrices[0])
    cells = pd.DataFrame(matrix.astype(np.float64), range(1, len(matrix) + 1), positional_names(matrix.shape[1]))
    for name, array in arrays.items():
        is_label = name.lower() in _LABEL_KEYS
        if array.shape in ((len(matrix),), (len(matrix), 1)):
            column = _vector(array)
            cells.insert(len(cells.columns), "label" if is_label else name, column, allow_duplicates=True)
        elif is_label:
            cause = f"{name} has shape {array.shape}, and {matrices[0]} has {len(matrix)} rows"
            raise PeddetError(path, cause, "give one label for each row")
    return Sheet(path, cells, "position")


def _vector(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in _NUMERIC_KINDS:
        return array.ravel().astype(array.dtype.newbyteorder("="))  # pandas takes no other byte order
    return array.ravel().astype(str)
