"""`peddet select`"""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import say

_Rate = Annotated[
    float | None,
    typer.Option(metavar="X", min=0, max=1, callback=options.finite, help="Over test's candidates, 0 to 1."),
]


def select(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `peddet optimize` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    max_fpr: _Rate = None,
    max_fnr: _Rate = None,
    max_sv: Annotated[int | None, typer.Option(metavar="N", min=0, help="Support vectors.")] = None,
    max_fppi: Annotated[
        float | None, typer.Option(metavar="X", min=0, callback=options.finite, help="False alarms a frame on test.")
    ] = None,
    member_id: Annotated[int | None, typer.Option("--id", metavar="ID", help="A member of front.csv.")] = None,
    vectors: options.Vectors = None,
    false_alarms: options.FalseAlarms = None,
) -> None:
    """Export another member of a run's front.

    Of those within the limits, it takes the fewest support vectors within half a point of the best miss rate.
    """
    from peddet import export

    given = {"test_fpr": max_fpr, "test_fnr": max_fnr, "n_sv": max_sv, "fppi": max_fppi}
    limits = {column: limit for column, limit in given.items() if limit is not None}
    model = export.select(
        run,
        output,
        limits=limits,
        member_id=member_id,
        vectors=vectors,
        false_alarms=false_alarms,
        jobs=options.cores(),
    )
    say(
        f"wrote {output}: member {model.card['member']['id']}, {len(model.classifier.svm.vectors):,} vectors, "
        f"log-average miss rate {model.card['log_average_miss_rate']['test']:.1f}% on test"
        f"{' (synthetic)' if model.card['trained_on']['synthetic'] else ''}"
    )
