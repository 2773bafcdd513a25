"""`peddet predict`: a table model applied to a table file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peddet.errors import PeddetError, warn
from peddet.files.delimited import Sheet
from peddet.files.text import counted, listed
from peddet.tables import formats, two_class
from peddet.tables.formats import column_number, positional_names
from peddet.tables.model import TableModel


@dataclass(frozen=True, eq=False)
class Predictions:
    rows: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    right: np.ndarray  # for the rows whose label is one of the model's classes


def predict(model: TableModel, path: Path) -> Predictions:
    sheet = formats.read_sheet(path)
    names, label = _columns(model, sheet)
    used_names = [name for name, used in zip(names, model.decision.used, strict=True) if used]
    scores = model.decision.scores(two_class.features_of(sheet, used_names))
    classes = np.array(model.classes)[(scores > 0).astype(int)]
    if label is None:
        return Predictions(sheet.rows, scores, classes, np.empty(0, bool))

    truth = sheet.texts(label, allow_missing=True)
    known = np.isin(truth, model.classes)
    unknown = truth[~known & (truth != "")]
    if len(unknown):
        rows = f"{counted(len(unknown), 'row')} labelled {listed(sorted(set(unknown)))}"
        warn(path, f"the error rate leaves out {rows}, since the model's classes are {listed(model.classes)}")
    return Predictions(sheet.rows, scores, classes, (truth == classes)[known])


def _columns(model: TableModel, sheet: Sheet) -> tuple[list[str], int | None]:
    """What the sheet calls each of the model's features, and where its label is."""
    if sheet.naming == "header":
        return list(model.names), sheet.find(model.label)
    width = sum(column_number(name) is not None for name in sheet.names)
    if sheet.naming == "position" and width == len(model.names):
        return positional_names(width), sheet.find("label")

    numbers = [number for number in map(column_number, model.names) if number is not None]
    if len(numbers) == len(model.names):
        label_number = column_number(model.label)
        if sheet.naming == "position" and width == max([*numbers, label_number or 0]):  # as the training file was
            return list(model.names), sheet.find(model.label)
        # A label before or among the training file's features shifted their numbers.
        if sheet.naming == "sparse" and (label_number is None or label_number > max(numbers, default=0)):
            formats.check_indices(sheet, model.names)
            return list(model.names), sheet.find("label")
    if sheet.naming == "sparse":
        cause = "is LIBSVM, whose indices cannot be matched to the columns that the model was trained on"
        raise PeddetError(sheet.path, cause, "save it as a table like the training table")
    cause = f"has no header and {width} columns, and the model was trained on {len(model.names)} features"
    raise PeddetError(sheet.path, cause, "add a header with the training table's names, or keep only the features")
