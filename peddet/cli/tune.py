"""`peddet tune`"""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import say
from peddet.cli.summaries import about_interruption, about_run
from peddet.compute.threads import cores
from peddet.errors import UsageError
from peddet.signals import INTERRUPTED

_LABELS_HELP = "Labelled frames from your camera: COCO, YOLO or VOC, or a folder of train, val, test and extern files."


def _positive(ms: float | None) -> float | None:
    if ms is not None and ms <= 0:
        raise UsageError("--max-ms", f"no model takes {ms:g} ms", "give more than 0, or leave it out to set no budget")
    return options.finite(ms)


MaxMs = Annotated[
    float | None, typer.Option(metavar="T", callback=_positive, help="Tune's budget: milliseconds a frame on one core.")
]


def tune(
    labels: Annotated[Path | None, typer.Argument(metavar="LABELS", help=_LABELS_HELP)] = None,
    run: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The folder to write.")] = Path(
        "peddet-tune"
    ),
    model: Annotated[
        str | None, typer.Option("--model", "-m", metavar="NAME|FILE", help="The model to tune; accurate, if left out.")
    ] = None,
    max_ms: MaxMs = None,
    person: options.Person = None,
    population: Annotated[int | None, typer.Option(metavar="N", min=2, max=2000, help="Settings a generation.")] = None,
    generations: Annotated[int | None, typer.Option(metavar="N", min=0, help="After the first settings.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="Of the search's random draws.")] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, max=256, help="Cores to use; all by default.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with RUN; what is left out stays as it was.")] = False,
) -> None:
    """Search a model's settings for miss rate against time a frame on this machine."""
    from peddet.runs import tune as job
    from peddet.search.run_folder import RunFolder

    folder = RunFolder(run)
    given = {"model": model, "max_ms": max_ms, "population": population, "generations": generations, "seed": seed}
    recipe = job.recipe_for(folder, {name: value for name, value in given.items() if value is not None}, resume)
    try:
        finished = job.tune(labels, folder, recipe, jobs=jobs or cores(), say=say, resume=resume, person=person or ())
    except KeyboardInterrupt:
        say(about_interruption(folder))
        raise typer.Exit(INTERRUPTED) from None
    say(about_run(folder, finished))
