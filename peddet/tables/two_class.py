"""Two-class tables: which columns are what, and which rows go to which split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peddet.errors import PeddetError
from peddet.files.delimited import NUMBER, Sheet, canonical, to_float
from peddet.files.text import counted, folded
from peddet.search.recipe import SHARES, stratified_parts
from peddet.tables import formats
from peddet.tables.rates import Repeats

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
    notes: Sequence[str] = ()  # on rows that repeat


def load(files: Mapping[str, Path], roles: Roles, seed: int, equal_rows_together: bool = True) -> Table:
    """One file, whose rows are divided among the four splits, or a file for each split."""
    sheets = [formats.read_sheet(path) for path in files.values()]
    label, names = _label_and_features(sheets[0], roles)
    for sheet in sheets[1:]:
        formats.check_indices(sheet, names)
    features = np.vstack([features_of(sheet, names) for sheet in sheets])
    labels = _texts(sheets, label, "--label")
    classes = _classes(sheets, label, labels, roles.positive)
    positive = labels == classes[1]
    groups = _texts(sheets, roles.group, "--group").astype(str) if roles.group else None
    rows = np.concatenate([sheet.rows for sheet in sheets])
    repeats = Repeats.of(features) if equal_rows_together else Repeats(np.arange(len(rows)), by_chance=False)
    joined = repeats.joined_with(groups)
    notes = [f"{repeats}."] if repeats.count else []
    kept = np.ones(len(rows), bool)
    if len(sheets) == 1:
        splits = stratified_parts(positive, joined, list(SHARES.values()), np.random.default_rng(seed))
    else:
        splits = np.repeat(np.arange(len(sheets)), [len(sheet.rows) for sheet in sheets])
        _check_groups_apart(groups, splits, sheets)
        if repeats.are_copies:
            kept = splits == splits[repeats.first]
        if not kept.all():
            notes.append(f"Left out: {counted(int((~kept).sum()), 'row')} that an earlier split also holds.")
    _check_classes_in_splits(positive[kept], splits[kept], classes, sheets, groups is not None, repeats.are_copies)
    joined = None if joined is None else joined[kept]
    return Table(names, label, classes, features[kept], positive[kept], splits[kept], joined, rows[kept], notes)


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


def _check_classes_in_splits(
    positive: np.ndarray,
    splits: np.ndarray,
    classes: Sequence[str],
    sheets: Sequence[Sheet],
    grouped: bool,
    has_copies: bool,
) -> None:
    needed = "rows in a group of their own" if grouped else "rows"
    remedy = f"each class needs {needed} in all four splits"
    if has_copies:
        remedy += ", and copies of a row count as one"
    for place, name in enumerate(SHARES):
        for is_positive, value in enumerate(classes):
            if is_positive not in positive[splits == place]:
                cause = f"the split {name} has no row of class {value!r}"
                raise PeddetError(sheets[place % len(sheets)].path, cause, remedy)


def _check_groups_apart(groups: np.ndarray | None, splits: np.ndarray, sheets: Sequence[Sheet]) -> None:
    if groups is None:
        return
    for place, sheet in enumerate(sheets):
        shared = np.intersect1d(groups[splits == place], groups[splits != place])
        if len(shared):
            raise PeddetError(sheet.path, f"the group {str(shared[0])!r} is in two splits", "keep each group in one")
