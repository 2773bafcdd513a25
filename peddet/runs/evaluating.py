"""Checking what `peddet evaluate` is asked to read and write, before any model runs."""

import os
import shlex
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from peddet import atomic
from peddet.datasets import labels
from peddet.datasets.labelled import LabelledSet
from peddet.errors import PeddetError, UsageError
from peddet.evaluation.matching import Protocol
from peddet.evaluation.summary import require_people

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PAGE_SUFFIXES = (".html", ".htm")


def check_outputs(plots: Sequence[Path], page: Path | None) -> None:
    for path in plots:
        if path.suffix.lower() not in PLOT_SUFFIXES:
            raise UsageError(path, "unknown kind of plot", "use .png, .svg or .pdf")
    if page and page.suffix.lower() not in PAGE_SUFFIXES:
        raise UsageError(page, "the mistakes are written as a web page", "end its name in .html")


def read_truth(path: Path, person: Collection[str], protocol: Protocol) -> LabelledSet:
    try:
        truth = labels.read(path, person, only_val=True)
    except PeddetError:
        _refuse_table(path)
        raise
    require_people(truth, protocol, "label some, or lower --ignore-under")
    return truth


def protect_inputs(outputs: Iterable[Path], truth: LabelledSet, others: Iterable[Path]) -> None:
    pictures = [path for frame in truth.frames for path in (frame.path, frame.pixels)]
    atomic.refuse_overwriting(outputs, [truth.path, *others, *pictures])


def _refuse_table(path: Path) -> None:
    from peddet.tables.files import formats

    suffix = path.suffix.lower()
    if suffix not in formats.SUFFIXES or not os.path.isfile(path):  # noqa: PTH113 - it never raises
        return
    remedy = f"score a table's model with `peddet predict MODEL {shlex.quote(str(path))}`"
    if suffix == ".txt":
        remedy += ", or for YOLO labels name their folder"
    elif suffix == ".npz":
        remedy += ", or give a detector with --model"
    raise PeddetError(path, "looks like a table, and `evaluate` takes labelled frames", remedy) from None
