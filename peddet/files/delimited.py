"""Delimited text as spreadsheets, scripts and loggers save it, and the numbers in its columns."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from peddet.errors import PeddetError
from peddet.files.text import csv_line, folded

MAX_VALUE = 1e100  # its square still fits a float

NUMBER = re.compile(r"[+\-\N{MINUS SIGN}]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?", "-"})
BOOLEANS = {"true": "1", "false": "0"}

DELIMITERS = "\t;|, "  # a comma comes late, since it may be a decimal mark
SAMPLE_ROWS = 50

Row = tuple[int, list[str]]  # the number that a spreadsheet shows, and the cells

_QUOTE_REMEDY = 'close or delete that quote; inside a quoted cell, write a quote as ""'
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
        values[:, is_text] = self.parse(
            np.array(places)[is_text], "write plain numbers, or give the column to --label or --ignore"
        )
        unusable = np.argwhere(~(abs(values) <= MAX_VALUE))
        if len(unusable):
            row, column = unusable[0]
            raise self.fault(row, places[column], f"holds {values[row, column]}", _FILL_IN)
        return values

    def fault(self, row: int, place: int, cause: str, remedy: str) -> PeddetError:
        return PeddetError(self.path, f"row {self.rows[row]}, column {self.names[place]!r} {cause}", remedy)

    def parse(self, places: np.ndarray, remedy: str, gaps: Collection[str] = ()) -> np.ndarray:
        """The numbers in columns of text, which all use one decimal mark. The lower-case words `gaps` give NaN."""
        cells = self.cells.iloc[:, places].to_numpy(object)
        codes, distinct = pd.factorize(cells.ravel())
        codes = codes.reshape(cells.shape)
        text = pd.Series(distinct, dtype=object).str.lower().replace(BOOLEANS)

        def refuse(wrong: pd.Series, cause: str, remedy: str) -> None:
            if wrong.any():
                row, column = np.argwhere(wrong.to_numpy(bool)[codes])[0]
                raise self.fault(row, places[column], cause.format(cells[row, column][:40]), remedy)

        is_gap = text.isin(gaps)
        text = text.mask(is_gap, "0")
        refuse(text.isin(MISSING), "has no value", _FILL_IN)
        refuse(~text.map(is_number).astype(bool), "holds {!r}, which is no number", remedy)
        with_comma = text[text.str.contains(",", regex=False)]
        decimal_comma = not with_comma.empty and (self.semicolons or not with_comma.str.fullmatch(_THOUSANDS).all())
        other_mark = "." if decimal_comma else ","
        remedy = "use one decimal mark throughout, and no thousands separator"
        refuse(text.str.contains(other_mark, regex=False), "holds {!r}, which can be read in two ways", remedy)
        return text.map(to_float).mask(is_gap).to_numpy(np.float64)[codes]


def canonical(cell: str) -> str:
    """The one spelling of a class or a group."""
    cell = unicodedata.normalize("NFC", cell.strip())
    if not NUMBER.fullmatch(cell) or len(cell) > 15:  # a long id would lose digits
        return cell
    return f"{to_float(cell) + 0.0:.15g}"


def to_float(text: str) -> float:
    return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def as_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which a spreadsheet finds no formula."""
    return "".join(csv_line(map(_escape_formula, row)) for row in rows)


def _escape_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def delimiter_of(text: str) -> str:
    """The first one that splits most of the first lines."""
    lines = [line[:9999] for line in text[: 2**20].splitlines()[:SAMPLE_ROWS] if line.strip()]
    for delimiter in DELIMITERS:
        # Each line is split alone, so that a stray quote spoils only its own.
        if 2 * sum(len(split_line(line, delimiter)) > 1 for line in lines) > len(lines):
            return delimiter
    return ","


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def lines_of(text: str) -> Iterator[str]:
    """With their ends, and without a copy of the whole text."""
    return (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def read_rows(path: Path, lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[Row]:
    """The rows that are not blank, one at a time, numbered from `first`.

    pandas.read_csv would pad a short header, and so hide that its names stand over the wrong columns.
    """
    rows = _parsed_rows(path, lines, delimiter, first)
    sample = list(islice(rows, SAMPLE_ROWS))
    usual = np.median([_count_numbers(cells) for _, cells in sample] or [0])
    for number, cells in chain(sample, rows):
        joined = "".join(cells)
        if "\n" in joined or "\r" in joined:
            # A note may run over several lines. After a stray quote, those lines hold the numbers of other rows.
            for cell in cells:
                lines_within = re.split(r"[\r\n]", cell.replace('"', ""))
                swallowed = delimiter.join(lines_within).split(delimiter)
                if len(lines_within) > 1 and delimiter in cell and _count_numbers(swallowed) >= max(0.75 * usual, 1):
                    cause = f"row {number} opens a quote that takes in the rows below it"
                    raise PeddetError(path, cause, _QUOTE_REMEDY)
        yield number, cells


def read_columns(path: Path, rows: Iterable[Row], width: int, places: Sequence[int]) -> pd.DataFrame:
    """Only the columns at `places`, indexed by row number. A row may be shorter than `width`, but not longer."""
    numbers, kept = [], []
    for number, cells in rows:
        if len(cells) > width and filled_width(cells) > width:
            cause = f"row {number} has {filled_width(cells)} cells, and the table {width} columns"
            raise PeddetError(path, cause, "name every column, and quote cells that hold the separator")
        numbers.append(number)
        kept.append([cells[place].strip() if place < len(cells) else "" for place in places])
    return pd.DataFrame(kept, numbers, list(places), dtype=object)


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _parsed_rows(path: Path, lines: Iterable[str], delimiter: str, first: int) -> Iterator[Row]:
    number = first - 1
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error as error:
        raise PeddetError(path, f"row {number + 1} is not CSV ({error})", _QUOTE_REMEDY) from None


def _count_numbers(cells: Iterable[str]) -> int:
    return sum(is_number(cell.strip()) or cell.lower() in BOOLEANS for cell in cells)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None
