"""What a search measured, as a numpy record array with a row for each individual."""

import csv
import io
from collections.abc import Mapping, Sequence

import moocore
import numpy as np

Measured = dict[str, float]

GRID_TRIAL = 0  # the grid is evaluated once, for all trials
PLACE = np.dtype([("id", np.int64), ("trial", np.int64), ("generation", np.int64)])


def table_of(rows: Sequence[Mapping[str, float]], leading: np.dtype = PLACE) -> np.ndarray:
    """A table that starts with the `leading` columns. Every other key of the rows becomes a float column."""
    further = [(name, np.float64) for name in rows[0] if name not in names_of(leading)]
    layout = np.dtype([*leading.descr, *further])
    return np.array([tuple(row[name] for name in names_of(layout)) for row in rows], layout)


def names_of(layout: np.dtype) -> tuple[str, ...]:
    return layout.names or ()


def joined(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Tables of one run, end to end. Empty ones may lack some columns."""
    filled = [table for table in tables if len(table)]
    return np.concatenate(filled) if filled else tables[0]


def with_columns(table: np.ndarray, measured: Sequence[Measured]) -> np.ndarray:
    """The table with a column for each key. New columns hold floats."""
    added = [(name, np.float64) for name in measured[0] if name not in names_of(table.dtype)]
    wider = np.empty(len(table), [*table.dtype.descr, *added])
    for name in names_of(wider.dtype):
        wider[name] = [row[name] for row in measured] if name in measured[0] else table[name]
    return wider


def points(table: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """(rows, columns)"""
    return np.column_stack([table[column] for column in columns]).astype(np.float64)


def non_dominated(table: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """The rows that no other beats, in their order. Of equal rows, only the first is kept."""
    if not len(table):
        return table
    distinct, firsts = np.unique(points(table, columns), axis=0, return_index=True)
    return table[np.sort(firsts[moocore.is_nondominated(distinct)])]


def as_csv(table: np.ndarray) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([names_of(table.dtype), *table.tolist()])
    return text.getvalue()
