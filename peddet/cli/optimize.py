"""`peddet optimize`"""

import importlib.util
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from peddet.cli import options
from peddet.cli.console import say
from peddet.errors import PeddetError, UsageError
from peddet.recipe import PRESETS, Recipe

if TYPE_CHECKING:
    from peddet.optimize import Outcome
    from peddet.selection.run_folder import RunFolder

_DATA_HELP = "A folder of train, val, test and extern .json, or one COCO file to split. Without it: synthetic scenes."
_Split = Annotated[Path | None, typer.Option(metavar="FILE", help="This split's COCO file; give all four.")]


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
        Literal["default", "quick", "paper"] | None,
        typer.Option(help="About ten minutes, about one, or the published protocol."),
    ] = None,
    pipeline: Annotated[Literal["default", "paper"] | None, typer.Option(help="Which detector to train.")] = None,
    kernel: Annotated[
        Literal["diagonal", "isotropic"] | None, typer.Option(help="A scale for each feature, or one gamma.")
    ] = None,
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
) -> None:
    """Train a detector, searching its SVM for false alarms, misses and cost."""
    from peddet.optimize import optimize as run_optimizer
    from peddet.selection.run_folder import RunFolder

    files = {name: path for name, path in {"train": train, "val": val, "test": test, "extern": extern}.items() if path}
    if files and (data or len(files) < 4):
        raise typer.BadParameter("give either DATA, or all of --train, --val, --test and --extern")
    if scheduler and not importlib.util.find_spec("distributed"):
        raise UsageError(scheduler, "a cluster needs Dask", 'install it with pip install "dask[distributed]"')
    folder = RunFolder(run)
    base = _stored(folder) if resume and folder.started else PRESETS["default" if data or files else "quick"]
    if preset:
        kept = {key: getattr(base, key) for key in ("pipeline", "kernel", "seed", "vectors", "false_alarms")}
        base = replace(PRESETS[preset], **kept)
    given: dict[str, Any] = {"pipeline": pipeline, "kernel": kernel, "rows": rows, "seed": seed, "vectors": vectors}
    given |= {"population": population, "generations": generations, "trials": trials, "false_alarms": false_alarms}
    recipe = replace(base, **{key: value for key, value in given.items() if value is not None})

    try:
        outcome = run_optimizer(
            data or files or None,
            folder,
            recipe,
            jobs=jobs or options.cores(),
            say=say,
            scheduler=scheduler,
            resume=resume,
        )
    except KeyboardInterrupt:
        usable = f"; `peddet select` can export from {folder.front} now" if folder.front.exists() else ""
        say(f"interrupted; run it again with --resume to go on{usable}")
        raise typer.Exit(130) from None
    say(_summary(outcome, folder, recipe) if outcome else f"{run} is already finished")


def _stored(folder: "RunFolder") -> Recipe:
    try:
        return Recipe(**folder.read_manifest()["settings"])
    except TypeError:
        raise PeddetError(folder.manifest, "has settings that this peddet does not know", "upgrade peddet") from None


def _summary(outcome: "Outcome", folder: "RunFolder", recipe: Recipe) -> str:
    member, model = outcome.member, outcome.model
    lines = [
        f"The front has {len(outcome.front.table):,} members.",
        f"Member {member['id']} has the fewest support vectors within half a point of the best miss rate.",
        f"The model has {len(model.classifier.svm.vectors):,} vectors and a log-average miss rate of "
        f"{model.card['log_average_miss_rate']['test']:.1f}% on test"
        f"{' (synthetic)' if model.card['trained_on']['synthetic'] else ''}.",
        *(f"wrote {path}" for path in (folder.model, folder.report, folder.front, folder.evaluations)),
    ]
    if not recipe.vectors:
        command = f"peddet select {shlex.quote(str(folder.path))} --vectors 400 --false-alarms 0.1 -o refitted.npz"
        lines.append(f"Refitting on all rows usually gives a better model still: {command}")
    return "\n".join(lines)
