"""A table's cells by column and the numbers in them, and reading them from text as spreadsheets and scripts save it."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from peddet.errors import PeddetError, warn
from peddet.files.text import counted, csv_line, folded, listed

MAX_BYTES = 256 * 2**20
MAX_CELLS = 50_000_000
MAX_VALUE = 1e100  # its square still fits a float

NUMBER = re.compile(r"[+\-\N{MINUS SIGN}]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?", "-"})
BOOLEANS = {"true": "1", "false": "0"}

_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_FILL_IN = "fill it in, or delete the row"


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    cells: pd.DataFrame  # text or numbers, indexed by the row numbers that a spreadsheet shows
    naming: Literal["header", "position", "sparse"]  # in a sparse sheet, a column that is absent is zeros
    semicolons: bool = False

    @property
    def names(self) -> list[str]:
        return self.cells.columns.tolist()

    @property
    def rows(self) -> np.ndarray:
        return self.cells.index.to_numpy()

    def find(self, name: str) -> int | None:
        return next((place for place, own in enumerate(self.names) if folded(own) == folded(name)), None)

    def column(self, name: str, option: str) -> int:
        """The place of a column that the user named with `option`."""
        place = self.find(name)
        if place is None:
            names = self.names
            if len(names) > 10:
                names = [*names[:8], "...", names[-1]]
            choices = " ".join(", ".join(names).split())  # a name may hold a line break
            raise PeddetError(self.path, f"has no column {name!r}", f"give {option} one of: {choices}")
        return place

    def texts(self, place: int, allow_missing: bool = False) -> np.ndarray:
        """A column of names, such as labels. Numbers are spelled one way, so that 1, +1 and 1.0 are the same."""
        column = self.cells.iloc[:, place].map(str)
        missing = column.str.lower().isin(MISSING - {"-"}).to_numpy()  # "-" is a usual name for a class
        if missing.any() and not allow_missing:
            raise self.fault(int(missing.argmax()), place, "has no value", _FILL_IN)
        return column.map(canonical).mask(missing, "").to_numpy(object)

    def numbers(self, places: Sequence[int]) -> np.ndarray:
        """(rows, len(places)) finite floats."""
        chosen = self.cells.iloc[:, list(places)]
        is_text = ~chosen.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool)
        values = np.empty(chosen.shape)
        values[:, ~is_text] = chosen.loc[:, ~is_text].to_numpy(np.float64)
        values[:, is_text] = self._parse(np.array(places)[is_text])
        unusable = np.argwhere(~(abs(values) <= MAX_VALUE))
        if len(unusable):
            row, column = unusable[0]
            raise self.fault(row, places[column], f"holds {values[row, column]}", _FILL_IN)
        return values

    def fault(self, row: int, place: int, cause: str, remedy: str) -> PeddetError:
        return PeddetError(self.path, f"row {self.rows[row]}, column {self.names[place]!r} {cause}", remedy)

    def _parse(self, places: np.ndarray) -> np.ndarray:
        """The numbers in columns of text, which all use one decimal mark."""
        cells = self.cells.iloc[:, places].to_numpy(object)
        codes, distinct = pd.factorize(cells.ravel())
        codes = codes.reshape(cells.shape)
        text = pd.Series(distinct, dtype=object).str.lower().replace(BOOLEANS)

        def refuse(wrong: pd.Series, cause: str, remedy: str) -> None:
            if wrong.any():
                row, column = np.argwhere(wrong.to_numpy(bool)[codes])[0]
                raise self.fault(row, places[column], cause.format(cells[row, column][:40]), remedy)

        refuse(text.isin(MISSING), "has no value", _FILL_IN)
        remedy = "write plain numbers, or give the column to --label or --ignore"
        refuse(text.map(NUMBER.fullmatch).isna(), "holds {!r}, which is no number", remedy)
        with_comma = text[text.str.contains(",", regex=False)]
        decimal_comma = not with_comma.empty and (self.semicolons or not with_comma.str.fullmatch(_THOUSANDS).all())
        other_mark = "." if decimal_comma else ","
        remedy = "use one decimal mark throughout, and no thousands separator"
        refuse(text.str.contains(other_mark, regex=False), "holds {!r}, which can be read in two ways", remedy)
        return text.map(to_float).to_numpy(np.float64)[codes]


def canonical(cell: str) -> str:
    """The one spelling of a class or a group."""
    cell = unicodedata.normalize("NFC", cell.strip())
    if not NUMBER.fullmatch(cell) or len(cell) > 15:  # a long id would lose digits
        return cell
    return f"{to_float(cell) + 0.0:.15g}"


def positional_names(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


def column_number(name: str) -> int | None:
    """The 3 of "x3", or None for any other kind of name."""
    return int(name[1:]) if re.fullmatch(r"x[0-9]{1,18}", name) else None


def too_many_cells(path: Path) -> PeddetError:
    return PeddetError(path, f"is past the limit of {MAX_CELLS:,} cells", "take a sample of its rows")


def to_float(text: str) -> float:
    return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


DELIMITERS = "\t;|, "  # a comma comes late, since it may be a decimal mark

_SAMPLE_ROWS = 50
_QUOTE_REMEDY = 'close or delete that quote; inside a quoted cell, write a quote as ""'

log = logging.getLogger("peddet")


def read_delimited(path: Path, text: str) -> Sheet:
    delimiter = next((mark for mark in DELIMITERS if _splits_most_lines(text, mark)), ",")
    rows = _read_rows(path, text, delimiter)
    if '"' in text:
        _refuse_swallowed_rows(path, rows, delimiter)
    rows = rows.map(lambda cells: [cell.strip() for cell in cells])
    widths = pd.Series([_filled_width(cells) for cells in rows], rows.index)
    width = Counter(widths).most_common(1)[0][0] if len(rows) else 0
    rows = _without_titles(path, rows, width)

    has_header = len(rows) > 0 and _is_header(rows.iloc[0], rows.iloc[1:])
    if has_header:
        header = rows.iloc[0]
        names = header[: max(width, _filled_width(header))]
        if _holds_numbers(header):
            cause = f"row {rows.index[0]} is taken for the header, though it holds numbers: {listed(names)}"
            warn(path, f"{cause}; if it is data, correct the cells that are no numbers")
        rows = rows.iloc[1:]
    else:
        names = positional_names(width)
    if rows.empty:
        raise PeddetError(path, "has no rows of data", "save a table with a row for each example")
    too_wide = widths[rows.index].loc[lambda filled: filled > len(names)]
    if not too_wide.empty:
        cause = f"row {too_wide.index[0]} has {too_wide.iloc[0]} cells, and the table {len(names)} columns"
        raise PeddetError(path, cause, "name every column, and quote cells that hold the separator")
    if len(rows) * len(names) > max(MAX_CELLS, len(text)):
        raise PeddetError(path, "has far more columns than its rows fill", "give every row all of its cells")

    padding = [""] * len(names)
    cells = pd.DataFrame([(row + padding)[: len(names)] for row in rows], index=rows.index, dtype=object)
    return Sheet(path, _with_names(path, cells, names), "header" if has_header else "position", delimiter == ";")


def as_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which a spreadsheet finds no formula."""
    return "".join(csv_line(map(_escape_formula, row)) for row in rows)


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def _splits_most_lines(text: str, delimiter: str) -> bool:
    lines = [line[:9999] for line in text[: 2**20].splitlines()[:_SAMPLE_ROWS] if line.strip()]
    # Each line is split alone, so that a stray quote spoils only its own.
    split = sum(len(next(csv.reader([line], delimiter=delimiter))) > 1 for line in lines)
    return 2 * split > len(lines)


def _read_rows(path: Path, text: str, delimiter: str) -> pd.Series:
    """The cells of each row that is not blank, by the row's number.

    pandas.read_csv would pad a short header, and so hide that its names stand over the wrong columns.
    """
    rows = {}
    number = 0
    records = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for number, cells in enumerate(records, 1):
            if any(map(str.strip, cells)):
                rows[number] = cells
    except csv.Error as error:
        raise PeddetError(path, f"row {number + 1} is not CSV ({error})", _QUOTE_REMEDY) from None
    return pd.Series(rows, dtype=object)


def _refuse_swallowed_rows(path: Path, rows: pd.Series, delimiter: str) -> None:
    """A note may run over several lines. After a stray quote, those lines hold the numbers of other rows."""
    usual = np.median([_count_numbers(cells) for cells in rows.iloc[:_SAMPLE_ROWS]] or [0])
    for number, cells in rows.items():
        for cell in cells:
            if "\n" not in cell and "\r" not in cell:
                continue
            swallowed = re.split(f"[\r\n{delimiter}]", cell.replace('"', ""))
            if delimiter in cell and _count_numbers(swallowed) >= max(0.75 * usual, 1):
                cause = f"row {number} opens a quote that takes in the rows below it"
                raise PeddetError(path, cause, _QUOTE_REMEDY)


def _count_numbers(cells: Iterable[str]) -> int:
    return sum(_is_number(cell.strip()) or cell.lower() in BOOLEANS for cell in cells)


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _filled_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is not empty."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)


def _without_titles(path: Path, rows: pd.Series, width: int) -> pd.Series:
    for place, cells in enumerate(rows):
        if not _is_title(cells, rows.iloc[place + 1 : place + _SAMPLE_ROWS], width):
            if place:
                numbers = listed(rows.index[:place].tolist())
                log.info("%s: skipped %s above the table: row %s", path, counted(place, "title row"), numbers)
            return rows.iloc[place:]
    return rows


def _is_title(cells: Sequence[str], below: pd.Series, width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if _filled_width(cells) == width or _is_number(filled[0]):
        return False
    return 2 * len(filled) <= width or (len(below) > 1 and _is_header(below.iloc[0], below.iloc[1:]))


def _is_header(cells: Sequence[str], below: pd.Series) -> bool:
    if len(cells) > 2 and list(cells) == [str(number) for number in range(len(cells))]:  # pandas' own names
        return True
    if _holds_numbers(cells) and _ends_in_a_class(cells, below):  # data, even if one of its numbers is spoiled
        return False
    for place, cell in enumerate(cells):
        if cell.lower() in MISSING or _is_number(cell):
            continue
        others = {row[place] for row in below if len(row) > place}
        # Above numbers or two classes, a new word is a name. Above other words it may be an id.
        if cell not in others and (len(others) <= 2 or any(map(_is_number, others))):
            return True
    return False


def _holds_numbers(cells: Sequence[str]) -> bool:
    """Other than 0, 1, 2 and so on, which are pandas' own names."""
    numbers = [cell for cell in cells if _is_number(unicodedata.normalize("NFKC", cell))]
    if len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]:
        return False
    return bool(numbers)


def _ends_in_a_class(cells: Sequence[str], below: pd.Series) -> bool:
    last = _filled_width(cells) - 1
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
