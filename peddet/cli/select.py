"""`peddet select`"""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import say
from peddet.cli.summaries import about_model
from peddet.cli.tune import MaxMs
from peddet.compute.threads import cores

_Rate = Annotated[
    float | None,
    typer.Option(metavar="X", min=0, max=1, callback=options.finite, help="Over test's candidates, 0 to 1."),
]


def select(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `peddet optimize` or `tune` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    max_fpr: _Rate = None,
    max_fnr: _Rate = None,
    max_sv: Annotated[int | None, typer.Option(metavar="N", min=0, help="Support vectors.")] = None,
    max_fppi: Annotated[
        float | None, typer.Option(metavar="X", min=0, callback=options.finite, help="False alarms a frame on test.")
    ] = None,
    max_features: Annotated[int | None, typer.Option(metavar="N", min=1, help="For tables.")] = None,
    max_ms: MaxMs = None,
    member_id: Annotated[int | None, typer.Option("--id", metavar="ID", help="A member of front.csv.")] = None,
    choose: options.Choose = None,
    vectors: options.Vectors = None,
    false_alarms: options.FalseAlarms = None,
) -> None:
    """Export another member of a run's front.

    Among those within the limits, the run's own rule chooses, unless --choose names another.
    """
    from peddet.runs import select as job

    rates = {"max_fpr": max_fpr, "max_fnr": max_fnr, "max_fppi": max_fppi, "false_alarms": false_alarms}
    sizes = {"max_sv": max_sv, "max_features": max_features, "vectors": vectors, "max_ms": max_ms}
    model = job.select(run, output, rates | sizes | {"id": member_id, "choose": choose}, cores())
    say(f"wrote {output}: {about_model(model)}")
