"""What is measured of each SVM, and which of those figures a search minimises."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

import moocore
import numpy as np

# An objective's column in a table of evaluations. Those with a split are measured on held-out rows.
COLUMNS = {
    "fpr": "{split}_fpr",
    "fnr": "{split}_fnr",
    "sv": "n_sv",
    "error": "{split}_error",
    "train-error": "train_error",
    "cv-error": "cv_error",
    "cv-train-error": "cv_train_error",
    "features": "n_features",
    "cost": "cost",
    "f1": "f1",
    "f2": "f2",
}
DEFAULT = ("fpr", "fnr", "sv")
HELD_OUT = frozenset({"fpr", "fnr", "error"})
CROSS_VALIDATED = frozenset({"cv-error", "cv-train-error"})
RADIUS_MARGIN = frozenset({"f1", "f2"})
COUNTING_FEATURES = frozenset({"features", "cost"})
RULES = ("best", "t-rm", "t-dm", "knee")

_SHORTHANDS = {"radius-margin": ("f1", "f2"), "holdout-error": ("error",)}


def parse(names: str | Iterable[str]) -> tuple[str, ...]:
    given = [name.strip().lower().replace("_", "-") for name in (names.split(",") if isinstance(names, str) else names)]
    chosen = tuple(dict.fromkeys(part for name in given for part in _SHORTHANDS.get(name, (name,))))
    if not chosen or not set(chosen) <= set(COLUMNS):
        raise ValueError(f"objectives must be some of {', '.join([*COLUMNS, 'radius-margin'])}, got {names!r}")
    return chosen


def f1_advice(names: Iterable[str]) -> str | None:
    """For objectives that look as if the F1 score was meant."""
    if set(names) & RADIUS_MARGIN == {"f1"}:
        return "the objective f1 is the radius-margin term R^2 sum(alpha), not the F1 score, and belongs with f2"
    return None


def columns(names: Iterable[str], split: str) -> list[str]:
    return [column(name, split) for name in names]


def column(name: str, split: str) -> str:
    """A name that is not built in is a scorer's, whose column holds minus its score."""
    return COLUMNS[name].format(split=split) if name in COLUMNS else f"{split}_neg_{name}"


def needs_held_out_rows(names: Iterable[str]) -> bool:
    return any(name in HELD_OUT or name not in COLUMNS for name in names)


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
