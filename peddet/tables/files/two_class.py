"""Two-class tables: which columns are what, and which rows go to which split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peddet.errors import PeddetError
from peddet.holdout import SHARES, deal
from peddet.tables.files import formats, libsvm
from peddet.tables.files.sheet import NUMBER, Sheet, canonical, to_float
from peddet.text import folded

MAX_FEATURES = 10_000


@dataclass(frozen=True)
class Roles:
    """What the user said about the columns."""

    label: str | None = None
    positive: str | None = None
    group: str | None = None
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Table:
    names: Sequence[str]
    label: str
    classes: tuple[str, str]  # negative, positive
    features: np.ndarray
    positive: np.ndarray
    splits: np.ndarray  # each row's place in SHARES
    groups: np.ndarray | None
    rows: np.ndarray  # each row's number in its file


def load(files: Mapping[str, Path], roles: Roles, seed: int) -> Table:
    """One file, whose rows are dealt to the four splits, or a file for each split."""
    sheets = [formats.read_sheet(path) for path in files.values()]
    label, names = _label_and_features(sheets[0], roles)
    for sheet in sheets[1:]:
        libsvm.check_indices(sheet, names)
    features = np.vstack([features_of(sheet, names) for sheet in sheets])
    labels = _texts(sheets, label, "--label")
    classes = _classes(sheets, label, labels, roles.positive)
    positive = labels == classes[1]
    groups = _texts(sheets, roles.group, "--group").astype(str) if roles.group else None
    if len(sheets) == 1:
        splits = deal(positive, groups, list(SHARES.values()), np.random.default_rng(seed))
    else:
        splits = np.repeat(np.arange(len(sheets)), [len(sheet.rows) for sheet in sheets])
    rows = np.concatenate([sheet.rows for sheet in sheets])
    table = Table(names, label, classes, features, positive, splits, groups, rows)
    _check_splits(table, sheets)
    return table


def features_of(sheet: Sheet, names: Sequence[str]) -> np.ndarray:
    """The named columns, in this order."""
    known = {folded(name): place for place, name in enumerate(sheet.names)}
    present = {k: known[folded(name)] for k, name in enumerate(names) if folded(name) in known}
    if len(present) < len(names) and sheet.naming != "sparse":
        missing = next(name for k, name in enumerate(names) if k not in present)
        raise PeddetError(sheet.path, f"has no column {missing!r}", "give it the columns of the training table")
    features = np.zeros((len(sheet.rows), len(names)))
    if present:
        features[:, list(present)] = sheet.numbers(list(present.values()))
    return features


def _label_and_features(sheet: Sheet, roles: Roles) -> tuple[str, list[str]]:
    """The label is the column that the user names, else the one named "label", else the last that has no role."""
    set_aside = {sheet.column(name, "--ignore") for name in roles.ignore}
    if roles.group:
        set_aside.add(sheet.column(roles.group, "--group"))
    label = sheet.column(roles.label, "--label") if roles.label else sheet.find("label")
    if label is None:
        label = max(set(range(len(sheet.names))) - set_aside, default=0)
    names = [name for place, name in enumerate(sheet.names) if place != label and place not in set_aside]
    if not 0 < len(names) <= MAX_FEATURES:
        remedy = f"give from 1 to {MAX_FEATURES:,}, separated by commas, semicolons or tabs"
        raise PeddetError(sheet.path, f"has {len(names):,} columns beside the label", remedy)
    return sheet.names[label], names


def _texts(sheets: Sequence[Sheet], name: str, option: str) -> np.ndarray:
    return np.concatenate([sheet.texts(sheet.column(name, option)) for sheet in sheets])


def _classes(sheets: Sequence[Sheet], label: str, labels: np.ndarray, positive: str | None) -> tuple[str, str]:
    """The negative class and the positive one."""
    values, counts = np.unique(labels, return_counts=True)
    if len(values) == 1:
        raise PeddetError(sheets[0].path, f"the column {label!r} holds only {values[0]!r}", "give two classes")
    commonest = values[np.argsort(-counts, kind="stable")[:2]].tolist()
    if len(values) > 2:
        for sheet in sheets:
            _refuse_a_third_class(sheet, sheet.column(label, "--label"), commonest)
    low, high = sorted(commonest, key=to_float if all(map(NUMBER.fullmatch, commonest)) else str.casefold)
    if positive is None or canonical(positive) == high:
        return low, high
    if canonical(positive) != low:
        cause = f"the column {label!r} has no class {positive!r}"
        raise PeddetError(sheets[0].path, cause, f"give --positive {low!r} or {high!r}")
    return high, low


def _refuse_a_third_class(sheet: Sheet, place: int, classes: Sequence[str]) -> None:
    for row, text in enumerate(sheet.texts(place)):
        if text not in classes:
            cause = f"holds {text[:40]!r}, beside the classes {classes[0]!r} and {classes[1]!r}"
            raise sheet.fault(row, place, cause, "keep to two classes, or name the right column with --label")


def _check_splits(table: Table, sheets: Sequence[Sheet]) -> None:
    """Every split needs both classes, and no group may be in two splits."""
    for place, name in enumerate(SHARES):
        path = sheets[place % len(sheets)].path
        inside = table.splits == place
        for is_positive, value in enumerate(table.classes):
            if is_positive not in table.positive[inside]:
                needed = "rows" if table.groups is None else "rows in a group of their own"
                cause = f"the split {name} has no row of class {value!r}"
                raise PeddetError(path, cause, f"each class needs {needed} in all four splits")
        if table.groups is not None:
            shared = np.intersect1d(table.groups[inside], table.groups[~inside])
            if len(shared):
                raise PeddetError(path, f"the group {str(shared[0])!r} is in two splits", "keep each group in one")
