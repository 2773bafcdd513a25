"""`peddet optimize`"""

import importlib.util
from pathlib import Path
from typing import Annotated, Literal

import typer

from peddet.cli import options
from peddet.cli.console import say
from peddet.cli.summaries import about_interruption, about_run
from peddet.compute.threads import cores
from peddet.errors import UsageError
from peddet.search.objectives import COLUMNS
from peddet.signals import INTERRUPTED

_DATA_HELP = (
    "A folder of train, val, test and extern files, or one to split: COCO, YOLO, VOC, or a CSV, .npz or LIBSVM table. "
    "Without it: synthetic scenes."
)
_OBJECTIVES_HELP = f"What to minimise, from {', '.join(COLUMNS)} and radius-margin; fpr,fnr,sv by default."
_PIPELINE_HELP = "classic and paper learn from your frames alone; accurate reuses the shipped networks and their terms."
_NETWORKS_HELP = "Also train the two networks of accurate, from the shipped weights or from nothing. Needs PyTorch."
_Split = Annotated[Path | None, typer.Option(metavar="FILE", help="This split's file; give all four.")]


def optimize(
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help=_DATA_HELP)] = None,
    run: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The folder to write.")] = Path(
        "peddet-run"
    ),
    train: _Split = None,
    val: _Split = None,
    test: _Split = None,
    extern: _Split = None,
    preset: Annotated[
        Literal["default", "quick", "adapt", "paper", "chatelain"] | None,
        typer.Option(help="About ten minutes, about one, a few with --from, or either paper's protocol."),
    ] = None,
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help=_PIPELINE_HELP)] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Adapt this model; accurate, if the set is small.")
    ] = None,
    networks: Annotated[Literal["fine-tune", "from-scratch"] | None, typer.Option(help=_NETWORKS_HELP)] = None,
    network_steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Of each network; 1,500 to fine-tune, 10,000 from scratch.")
    ] = None,
    person: options.Person = None,
    kernel: Annotated[
        Literal["diagonal", "isotropic", "full"] | None,
        typer.Option(help="A scale for each feature, one gamma, or a matrix."),
    ] = None,
    objectives: Annotated[str | None, typer.Option(metavar="A,B,..", help=_OBJECTIVES_HELP)] = None,
    select_features: Annotated[bool, typer.Option("--select-features", help="Also search a mask of features.")] = False,
    choose: options.Choose = None,
    population: Annotated[int | None, typer.Option(metavar="N", min=2, max=2000, help="SVMs a generation.")] = None,
    generations: Annotated[int | None, typer.Option(metavar="N", min=0, help="After the grid.")] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", min=1, help="Independent searches.")] = None,
    rows: Annotated[int | None, typer.Option(metavar="N", min=10, help="Training rows of each SVM.")] = None,
    vectors: options.Vectors = None,
    false_alarms: options.FalseAlarms = None,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="The same seed gives the same front.")] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, max=256, help="Cores to use; all by default.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Evaluate on this Dask cluster.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with RUN; what is left out stays as it was.")] = False,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's classes; else label, or the last.")
    ] = None,
    positive: Annotated[str | None, typer.Option(metavar="VALUE", help="Its positive class; else the greater.")] = None,
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="Rows that share it stay in one split.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Is no feature. May be repeated.")] = None,
    folds: Annotated[int | None, typer.Option(metavar="K", min=2, max=1000, help="Of cross-validation; 5.")] = None,
) -> None:
    """Train a detector, or an SVM for a table, searching for false alarms, misses and cost."""
    from peddet.runs import optimize as job
    from peddet.search.run_folder import RunFolder
    from peddet.tables.files.two_class import Roles

    files = {name: path for name, path in {"train": train, "val": val, "test": test, "extern": extern}.items() if path}
    if files and (data or len(files) < 4):
        raise typer.BadParameter("give either DATA, or all of --train, --val, --test and --extern")
    if scheduler and not importlib.util.find_spec("distributed"):
        raise UsageError(scheduler, "a cluster needs Dask", 'install it with pip install "dask[distributed]"')
    settings = {
        "pipeline": pipeline,
        "start": start,
        "networks": networks,
        "network_steps": network_steps,
        "kernel": kernel,
        "objectives": objectives,
        "select_features": select_features or None,
        "choose": choose,
        "population": population,
        "generations": generations,
        "trials": trials,
        "rows": rows,
        "vectors": vectors,
        "false_alarms": false_alarms,
        "seed": seed,
        "folds": folds,
    }
    folder = RunFolder(run)
    request = job.Request(
        folder,
        data=data or files or None,
        preset=preset,
        settings={name: value for name, value in settings.items() if value is not None},
        person=tuple(person or ()),
        roles=Roles(label, positive, group, tuple(ignore or ())),
        resume=resume,
    )
    try:
        finished = job.optimize(request, jobs=jobs or cores(), say=say, scheduler=scheduler)
    except KeyboardInterrupt:
        say(about_interruption(folder))
        raise typer.Exit(INTERRUPTED) from None
    say(about_run(folder, finished))
