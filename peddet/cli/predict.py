"""`peddet predict`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from peddet.cli.console import counted, say


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from a run on a table.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, .npz or LIBSVM, with or without labels.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CSV", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Classify the rows of a table."""
    from peddet import atomic
    from peddet.runs import predict as job
    from peddet.tables.files import delimited
    from peddet.tables.model import TableModel

    atomic.check_outputs([output] if output and str(output) != "-" else [], [model, table])
    made = job.predict(TableModel.load(model), table)
    rows = zip(made.rows.tolist(), made.classes.tolist(), made.scores.tolist(), strict=True)
    text = delimited.as_text([("row", "prediction", "score"), *rows])
    if output and str(output) != "-":
        atomic.write(output, text)
        say(f"wrote {output}")
    else:
        sys.stdout.buffer.write(text.encode())
    if len(made.right):
        say(f"{1 - made.right.mean():.1%} of {counted(len(made.right), 'labelled row')} are misclassified")
