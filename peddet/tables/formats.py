"""Table files: delimited text, numpy's .npz, and LIBSVM's sparse format, in which a row is `label index:value ...`."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peddet.errors import PeddetError, read_at_most, say, warn
from peddet.files import delimited
from peddet.files.delimited import MISSING, SAMPLE_ROWS, Sheet, filled_width, is_number
from peddet.files.text import counted, decode, folded, listed

MAX_BYTES = 256 * 2**20
MAX_CELLS = 50_000_000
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


def positional_names(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


def column_number(name: str) -> int | None:
    """The 3 of "x3", or None for any other kind of name."""
    return int(name[1:]) if re.fullmatch(r"x[0-9]{1,18}", name) else None


def too_many_cells(path: Path) -> PeddetError:
    return PeddetError(path, f"is past the limit of {MAX_CELLS:,} cells", "take a sample of its rows")


def read_delimited(path: Path, text: str) -> Sheet:
    """Where the titles end, and whether there is a header, is told from all the cells below."""
    delimiter = delimited.delimiter_of(text)
    rows = pd.Series(dict(delimited.read_rows(path, delimited.lines_of(text), delimiter)), dtype=object)
    rows = rows.map(lambda cells: [cell.strip() for cell in cells])
    width = Counter(map(filled_width, rows)).most_common(1)[0][0] if len(rows) else 0
    rows = _without_titles(path, rows, width)

    has_header = len(rows) > 0 and _is_header(rows.iloc[0], rows.iloc[1:])
    if has_header:
        header = rows.iloc[0]
        names = header[: max(width, filled_width(header))]
        if _holds_numbers(header):
            cause = f"row {rows.index[0]} is taken for the header, though it holds numbers: {listed(names)}"
            warn(path, f"{cause}; if it is data, correct the cells that are no numbers")
        rows = rows.iloc[1:]
    else:
        names = positional_names(width)
    if rows.empty:
        raise PeddetError(path, "has no rows of data", "save a table with a row for each example")
    if len(rows) * len(names) > max(MAX_CELLS, len(text)):
        raise PeddetError(path, "has far more columns than its rows fill", "give every row all of its cells")

    cells = delimited.read_columns(path, zip(rows.index, rows, strict=True), len(names), range(len(names)))
    return Sheet(path, _with_names(path, cells, names), "header" if has_header else "position", delimiter == ";")


def _without_titles(path: Path, rows: pd.Series, width: int) -> pd.Series:
    for place, cells in enumerate(rows):
        if not _is_title(cells, rows.iloc[place + 1 : place + SAMPLE_ROWS], width):
            if place:
                numbers = listed(rows.index[:place].tolist())
                say(f"{path}: skipped {counted(place, 'title row')} above the table: row {numbers}")
            return rows.iloc[place:]
    return rows


def _is_title(cells: Sequence[str], below: pd.Series, width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if filled_width(cells) == width or is_number(filled[0]):
        return False
    return 2 * len(filled) <= width or (len(below) > 1 and _is_header(below.iloc[0], below.iloc[1:]))


def _is_header(cells: Sequence[str], below: pd.Series) -> bool:
    if len(cells) > 2 and list(cells) == [str(number) for number in range(len(cells))]:  # pandas' own names
        return True
    if _holds_numbers(cells) and _ends_in_a_class(cells, below):  # data, even if one of its numbers is spoiled
        return False
    for place, cell in enumerate(cells):
        if cell.lower() in MISSING or is_number(cell):
            continue
        others = {row[place] for row in below if len(row) > place}
        # Above numbers or two classes, a new word is a name. Above other words it may be an id.
        if cell not in others and (len(others) <= 2 or any(map(is_number, others))):
            return True
    return False


def _holds_numbers(cells: Sequence[str]) -> bool:
    """Other than 0, 1, 2 and so on, which are pandas' own names."""
    numbers = [cell for cell in cells if is_number(unicodedata.normalize("NFKC", cell))]
    if len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]:
        return False
    return bool(numbers)


def _ends_in_a_class(cells: Sequence[str], below: pd.Series) -> bool:
    last = filled_width(cells) - 1
    classes = {row[last] for row in below if len(row) > last}
    return len(classes) <= 2 and unicodedata.normalize("NFKC", cells[last]) in classes


def _with_names(path: Path, cells: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A column without a name is left out if it is empty, or if it comes first, as the row index of pandas or R."""
    kept = [place for place, name in enumerate(names) if name or (place > 0 and cells[place].any())]
    names = [names[place] or f"column {place + 1}" for place in kept]
    for name, count in Counter(map(folded, names)).items():
        if count > 1:
            raise PeddetError(path, f"has two columns named {name!r}", "rename one")
    return cells[kept].set_axis(names, axis="columns")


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


_ROW = re.compile(r"^[ \t]*[+-]?[\d.]+[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\d]+([eE][+-]?\d+)?(\s|$)", re.MULTILINE)


def is_libsvm(text: str) -> bool:
    return _ROW.search(text[:100_000]) is not None


def read_libsvm(path: Path, text: str) -> Sheet:
    """Columns are named by their index, so that a file means the same whichever indices occur in it."""
    lines = {number: line for number, line in enumerate(text.splitlines(), 1) if line.partition("#")[0].strip()}
    try:
        matrix, labels = _parse(lines.values())
    except (ValueError, OverflowError):
        _refuse_the_first_bad_line(path, lines)
        raise
    present, places = np.unique(matrix.indices, return_inverse=True)
    if len(present) * len(labels) > MAX_CELLS:
        raise too_many_cells(path)
    dense = np.zeros((len(labels), len(present) + 1))
    dense[np.repeat(np.arange(len(labels)), np.diff(matrix.indptr)), places] = matrix.data
    dense[:, -1] = labels
    names = [*(f"x{index}" for index in present), "label"]
    return Sheet(path, pd.DataFrame(dense, index=list(lines), columns=names, copy=False), "sparse")


def check_indices(sheet: Sheet, trained_names: Sequence[str]) -> None:
    """Some tools count features from 0 and others from 1, and a file does not say which it does."""
    trained = _indices(trained_names)
    if sheet.naming != "sparse" or not trained:
        return
    given = _indices(sheet.names)
    if not given:
        return
    remedy = "number its features as the training file does"
    if 0 in given and 0 not in trained and max(given) < max(trained):
        raise PeddetError(sheet.path, "uses index 0, and the training file counted its features from 1", remedy)
    if 0 in trained and 0 not in given:
        if max(given) > max(trained):
            raise PeddetError(sheet.path, "counts its features from 1, and the training file from index 0", remedy)
        warn(sheet.path, f"never uses index 0, as the training file did; if it counts from 1, {remedy}")
    unknown = [f"index {index}" for index in sorted(given - trained)]
    if unknown:
        warn(sheet.path, f"left out {counted(len(unknown), 'feature')} that training did not use: {listed(unknown)}")


def _indices(names: Iterable[str]) -> set[int]:
    return {number for number in map(column_number, names) if number is not None}


def _parse(lines: Iterable[str]) -> tuple[Any, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)


def _refuse_the_first_bad_line(path: Path, lines: dict[int, str]) -> None:
    """scikit-learn does not say which line it failed on, so the lines are halved until one is left."""
    numbers = list(lines)
    while numbers:
        half = numbers[: (len(numbers) + 1) // 2]
        try:
            _parse(lines[number] for number in half)
        except (ValueError, OverflowError) as error:
            if len(half) == 1:
                cause = f"row {half[0]} is not LIBSVM ({error})"
                raise PeddetError(path, cause, "write: label index:value ...") from None
            numbers = half
        else:
            numbers = numbers[len(half) :]
