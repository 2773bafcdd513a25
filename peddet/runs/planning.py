"""What a search is asked for and what it hands back: on frames or a table, from which model, with which preset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from peddet.detection.model import Model
from peddet.detection.storage import load_model
from peddet.errors import UsageError, reading
from peddet.evaluation.labels import is_label_file
from peddet.search import objectives
from peddet.search.recipe import SHARES, Data
from peddet.search.run_folder import RunFolder
from peddet.tables import formats
from peddet.tables.model import TableModel
from peddet.tables.two_class import Roles
from peddet.training import adaptation
from peddet.training.pipelines import PIPELINES
from peddet.training.recipe import PRESETS, TABLE, Recipe

BEST_SHIPPED = (
    "accurate"  # a run adapts it unless told otherwise, and a model that starts from no other is set beside it
)
PUBLISHED_PRESETS = ("paper", "chatelain")
FOR_FRAMES_ONLY = ("pipeline", "start", "networks", "network_steps", "vectors", "false_alarms")
FOR_TABLES_ONLY = ("folds",)


@dataclass(frozen=True)
class Request:
    folder: RunFolder
    data: Data | None = None  # None is a resumed run's own data, or else synthetic scenes
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # the fields of a Recipe that the user gave
    person: tuple[str, ...] = ()
    roles: Roles = field(default_factory=Roles)
    resume: bool = False


def recipe_for(request: Request) -> Recipe:
    """What the request leaves out comes from the preset, then from a resumed run."""
    if request.resume and not (request.folder.started or request.data):
        remedy = "name the run's folder with -o, or leave out --resume to start on synthetic scenes"
        raise UsageError(request.folder.path, "holds no run to resume", remedy)
    stored = request.folder.read_settings(Recipe) if request.resume and request.folder.started else None
    settings = dict(request.settings)
    if _is_on_table(request.data, stored):
        refuse_for("a table", {name: settings.get(name) for name in FOR_FRAMES_ONLY} | {"person": request.person})
        settings["pipeline"] = TABLE
        if not stored:
            settings["equal_rows_together"] = True
    else:
        refuse_for("labelled frames", vars(request.roles) | {name: settings.get(name) for name in FOR_TABLES_ONLY})
        settings |= _starting_point(request, stored)

    if "start" in settings and not stored:
        settings = {"guarded": True, "false_alarms": None} | settings
    preset = request.preset or _usual_preset(request, stored, adapting="start" in settings)
    if stored:
        settings["informed"] = stored.informed  # a preset may have meant another search when the run was started
    try:
        if "objectives" in settings:
            settings["objectives"] = ",".join(objectives.parse(settings["objectives"]))
        return replace(stored or Recipe(), **_preset_settings(preset) | settings)
    except ValueError as error:
        raise UsageError("optimize", str(error), "see --help") from None


def table_files_of(data: Data) -> Mapping[str, Path] | None:
    """The one table or the four that `data` names, or None if it names labelled frames."""
    if isinstance(data, Path) and data.is_dir():
        files = {path.stem.lower(): path for path in data.iterdir() if path.suffix.lower() in formats.SUFFIXES}
        if set(SHARES) <= set(files) and not any(data.glob("*.json")):
            return {name: files[name] for name in SHARES}
        return None
    named = {"all": data} if isinstance(data, Path) else data
    for path in named.values():
        with reading(path):
            path.stat()  # a mistyped folder of labels must not pass for a table
    if any(path.is_dir() or is_label_file(path) for path in named.values()):
        return None
    return named


def refuse_for(subject: str, given: Mapping[str, object]) -> None:
    """Refuse the first of these options that has a value."""
    for name, value in given.items():
        if value not in (None, ()):
            option = "from" if name == "start" else name.replace("_", "-")
            raise UsageError(f"--{option}", f"does not apply to {subject}", "leave it out")


def _is_on_table(data: Data | None, stored: Recipe | None) -> bool:
    if data:
        return table_files_of(data) is not None
    return stored is not None and stored.pipeline == TABLE


def can_train_networks() -> bool:
    return all(find_spec(module) for module in ("torch", "onnx"))


def _starting_point(request: Request, stored: Recipe | None) -> dict[str, str]:
    """What the request leaves open of the model to adapt, its pipeline, and how its networks are trained."""
    pipeline, start, networks = map(request.settings.get, ("pipeline", "start", "networks"))
    if pipeline and start:
        raise UsageError("--from", "a model brings its own pipeline", "give one of --from and --pipeline")
    if pipeline and pipeline not in PIPELINES:
        raise UsageError("--pipeline", f"{pipeline!r} is unknown", f"use one of: {', '.join(PIPELINES)}")
    if networks and pipeline not in (None, "accurate"):
        raise UsageError("--networks", "trains the pipeline accurate", "leave out --pipeline")

    by_default = request.data and not (pipeline or networks or request.preset in PUBLISHED_PRESETS)
    if not (start or stored) and (by_default or networks == "fine-tune"):
        start = BEST_SHIPPED
    chosen = {"pipeline": "accurate"} if networks else {}
    if start:
        model = load_model(start)
        chosen = {"start": start, "pipeline": model.pipeline.name}
        can_be_tuned = networks != "from-scratch" and adaptation.has_shipped_networks(model)
        if networks and not (can_be_tuned or stored):
            raise UsageError("--networks", f"cannot start from {start}", "leave out --from or --networks")
        if can_be_tuned and not stored and (can_train_networks() or "network_steps" in request.settings):
            networks = chosen["networks"] = "fine-tune"
    if "network_steps" in request.settings and not (networks or (stored and stored.networks)):
        raise UsageError("--network-steps", "applies only where networks are trained", "leave it out")
    return chosen


def _usual_preset(request: Request, stored: Recipe | None, adapting: bool) -> str | None:
    if stored:
        return None
    if adapting:
        return "adapt"
    if request.data:
        return "default"
    return "quick"


def _preset_settings(preset: str | None) -> dict[str, Any]:
    """With the sizes that it leaves at their defaults, so that resuming under another preset is noticed."""
    if preset is None:
        return {}
    sizes = {key for changes in PRESETS.values() for key in changes} - {"kernel", "objectives", "vectors"}
    return {key: getattr(Recipe(), key) for key in sizes} | PRESETS[preset]


@dataclass(frozen=True, eq=False)
class Finished:
    members: int  # of the front
    model: Model | TableModel
    remarks: Sequence[str] = ()  # the run's last words
