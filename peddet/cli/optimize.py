"""The commands that search for a model and choose one: `optimize`, `tune` and `select`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from peddet.cli import options
from peddet.cli.console import about_interruption, about_model, about_run
from peddet.compute.signals import INTERRUPTED
from peddet.compute.threads import cores
from peddet.errors import UsageError, require, say
from peddet.search.objectives import COLUMNS

_DATA_HELP = (
    "Labels (COCO, YOLO, VOC) or a table (CSV, .npz, LIBSVM) to split four ways, or a folder of train, val, test and "
    "extern files. Without it, synthetic scenes are used."
)
_OBJECTIVES_HELP = f"What to minimise, from {', '.join(COLUMNS)} and radius-margin (default fpr,fnr,sv)."
_PIPELINE_HELP = "classic and paper learn from your frames alone; accurate reuses the shipped networks and their terms."
_NETWORKS_HELP = "Train the networks of accurate from its weights (the default, with PyTorch) or from nothing."
_PRESET_HELP = "adapt is for adapting, default and quick for training from nothing, and the rest follow the papers."
_Split = Annotated[Path | None, typer.Option(metavar="FILE", help="The file of this split. Give all four, or none.")]
_Run = Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The folder to write.")]
_Population = Annotated[int | None, typer.Option(metavar="N", min=2, max=2000, help="Size of each generation.")]
_Generations = Annotated[int | None, typer.Option(metavar="N", min=0, help="Generations after the initial one.")]
_Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Seed of the random search (default 0).")]
_Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, max=256, help="Number of cores to use (default all).")]
_Resume = Annotated[bool, typer.Option("--resume", help="Continue RUN. Options that you leave out keep their values.")]


# How --help groups the options of `optimize`.
OPTIMIZE_GROUPS = {
    "Most used": ("run", "start", "person", "false_alarms", "preset", "jobs", "resume"),
    "Labelled frames": ("pipeline", "networks", "network_steps", "vectors"),
    "Tables": ("label", "positive", "group", "ignore", "folds"),
    "Your own splits": ("train", "val", "test", "extern"),
    "The search": (
        *("objectives", "kernel", "select_features", "choose", "population", "generations", "trials", "rows"),
        *("seed", "scheduler"),
    ),
}


def optimize(
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help=_DATA_HELP)] = None,
    run: _Run = Path("peddet-run"),
    train: _Split = None,
    val: _Split = None,
    test: _Split = None,
    extern: _Split = None,
    preset: Annotated[
        Literal["default", "quick", "adapt", "paper", "chatelain"] | None, typer.Option(help=_PRESET_HELP)
    ] = None,
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help=_PIPELINE_HELP)] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Adapt this model (default accurate).")
    ] = None,
    networks: Annotated[Literal["fine-tune", "from-scratch"] | None, typer.Option(help=_NETWORKS_HELP)] = None,
    network_steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Training steps of each network (default by the set's size).")
    ] = None,
    person: options.Person = None,
    kernel: Annotated[
        Literal["diagonal", "isotropic", "full"] | None,
        typer.Option(help="Give the kernel a scale for each feature (default), one gamma, or a full matrix."),
    ] = None,
    objectives: Annotated[str | None, typer.Option(metavar="A,B,..", help=_OBJECTIVES_HELP)] = None,
    select_features: Annotated[
        bool, typer.Option("--select-features", help="Also search which features to use.")
    ] = False,
    choose: options.Choose = None,
    population: _Population = None,
    generations: _Generations = None,
    trials: Annotated[int | None, typer.Option(metavar="N", min=1, help="Number of independent searches.")] = None,
    rows: Annotated[
        int | None, typer.Option(metavar="N", min=10, help="Number of rows that each SVM trains on.")
    ] = None,
    vectors: options.Vectors = None,
    false_alarms: options.FalseAlarms = None,
    seed: _Seed = None,
    jobs: _Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask cluster.")] = None,
    resume: _Resume = False,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of a table's classes (default label, or the last).")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The positive class (default the one that sorts last).")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep rows that agree in this column in one split.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Ignore this column. May be repeated.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", min=2, max=1000, help="Number of folds (default 5).")
    ] = None,
) -> None:
    """Fit a detector to your camera, or an SVM to a table, trading false alarms against misses and speed."""
    from peddet.runs import optimize as job
    from peddet.search.run_folder import RunFolder
    from peddet.tables.two_class import Roles

    files = {name: path for name, path in {"train": train, "val": val, "test": test, "extern": extern}.items() if path}
    if files and (data or len(files) < 4):
        raise typer.BadParameter("give either DATA, or all of --train, --val, --test and --extern")
    if scheduler:
        require("cluster", "distributed", subject="--scheduler")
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
        finished = job.optimize(request, jobs=jobs or cores(), scheduler=scheduler)
    except KeyboardInterrupt:
        say(about_interruption(folder))
        raise typer.Exit(INTERRUPTED) from None
    say(about_run(folder, finished))


_LABELS_HELP = "Labelled frames from your camera: COCO, YOLO or VOC, or a folder of train, val, test and extern files."


def _positive(ms: float | None) -> float | None:
    if ms is not None and ms <= 0:
        raise UsageError("--max-ms", f"no model takes {ms:g} ms", "give more than 0, or leave it out to set no budget")
    return options.finite(ms)


MaxMs = Annotated[
    float | None,
    typer.Option(metavar="T", callback=_positive, help="Most milliseconds that a frame may take on one core."),
]


def tune(
    labels: Annotated[Path | None, typer.Argument(metavar="LABELS", help=_LABELS_HELP)] = None,
    run: _Run = Path("peddet-tune"),
    model: Annotated[
        str | None, typer.Option("--model", "-m", metavar="NAME|FILE", help="The model to tune (default accurate).")
    ] = None,
    max_ms: MaxMs = None,
    person: options.Person = None,
    population: _Population = None,
    generations: _Generations = None,
    seed: _Seed = None,
    jobs: _Jobs = None,
    resume: _Resume = False,
) -> None:
    """Trade a model's accuracy against its speed on this machine."""
    from peddet.runs import tune as job
    from peddet.search.run_folder import RunFolder

    folder = RunFolder(run)
    given = {"model": model, "max_ms": max_ms, "population": population, "generations": generations, "seed": seed}
    recipe = job.recipe_for(folder, {name: value for name, value in given.items() if value is not None}, resume)
    try:
        finished = job.tune(labels, folder, recipe, jobs=jobs or cores(), resume=resume, person=person or ())
    except KeyboardInterrupt:
        say(about_interruption(folder))
        raise typer.Exit(INTERRUPTED) from None
    say(about_run(folder, finished))


_Rate = Annotated[
    float | None,
    typer.Option(
        metavar="X", min=0, max=1, callback=options.finite, help="Highest such error rate on test, from 0 to 1."
    ),
]


def select(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `peddet optimize` or `tune` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    max_fpr: _Rate = None,
    max_fnr: _Rate = None,
    max_sv: Annotated[int | None, typer.Option(metavar="N", min=0, help="Most support vectors.")] = None,
    max_fppi: Annotated[
        float | None,
        typer.Option(metavar="X", min=0, callback=options.finite, help="Most false alarms a frame on test."),
    ] = None,
    max_features: Annotated[int | None, typer.Option(metavar="N", min=1, help="Most features of a table.")] = None,
    max_ms: MaxMs = None,
    member_id: Annotated[int | None, typer.Option("--id", metavar="ID", help="Take this row of front.csv.")] = None,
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
