"""A table's cells by column, whatever file they came in, and the numbers in them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from peddet.errors import PeddetError
from peddet.text import folded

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
