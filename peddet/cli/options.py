"""Options that several commands share."""

import math
from typing import Annotated

import typer


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a finite number")
    return value


Models = Annotated[
    list[str] | None,
    typer.Option("--model", "-m", metavar="NAME|FILE", help="default, paper or a model file. May be repeated."),
]
MinHeight = Annotated[
    float | None,
    typer.Option(metavar="PX", min=12, max=10_000, callback=finite, help="The smallest people to search for."),
]
MaxCandidates = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=10_000, help="How many regions of a frame the SVM judges.")
]
Threads = Annotated[int, typer.Option(metavar="N", min=1, max=256, help="Threads for OpenCV and BLAS.")]
