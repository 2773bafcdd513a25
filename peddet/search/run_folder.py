"""The folder that a run writes, and the checkpoints from which its trials resume."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from peddet.errors import MissingError, PeddetError, UsageError, reading, writing
from peddet.files import atomic, modelfile, upgrades
from peddet.search import measurements

USUAL_COMMAND = "optimize"  # the settings of any other have the field `command`
FORMAT_VERSION = 2

RunSettings = TypeVar("RunSettings")


class RunFolder:
    """Its settings are a dataclass of JSON values, which each command defines for itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = path / "run.json"
        self.model = path / "model.npz"
        self.report = path / "report.html"
        self.front = path / "front.csv"
        self.evaluations = path / "evaluations.csv"
        self.splits = path / "splits"
        self.state = path / "state"
        self.candidates = self.state / "candidates.npz"
        self.start_model = self.state / "start.npz"
        self.seen = self.state / "seen.npz"
        self._members = self.state / "front.npz"

    @property
    def contents(self) -> list[Path]:
        return [self.manifest, self.splits, self.state, self.model, self.report, self.front, self.evaluations]

    @property
    def started(self) -> bool:
        return self.manifest.exists()

    @property
    def finished(self) -> bool:
        return self.started and self.model.exists()  # the model is written last

    @property
    def command(self) -> str:
        """Which command started the run."""
        return str(self.read_manifest()["settings"].get("command", USUAL_COMMAND))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep other runs out of the folder. If that is still empty at the end, and was made for this, it goes."""
        with ExitStack() as stack:
            stack.enter_context(self.advising())
            if not self.finished or os.access(self.path, os.W_OK):  # a read-only copy can still say that it is finished
                with writing(self.path):
                    if not self.path.exists():
                        self.path.mkdir(parents=True, exist_ok=True)
                        stack.callback(_remove_if_empty, self.path)
                    stack.enter_context(atomic.locked(self.path / ".in-use", self.path))
            yield

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Say how to get back a file of `state/` that is missing or damaged."""
        try:
            yield
        except PeddetError as error:
            file = error.args[0]
            if not (isinstance(file, Path) and file.parent == self.state):
                raise
            steps = "repeat the command that made the run, with --resume"
            if self.finished:
                steps = f"rename {self.model}, and then {steps}"
            if isinstance(error, modelfile.DamagedError):
                raise PeddetError(file, "is damaged", f"delete it, {steps}") from None
            if isinstance(error, MissingError):
                raise PeddetError(file, "is missing", steps) from None
            raise

    def check_free(self) -> None:
        if self.finished:
            raise UsageError(self.path, "already holds a finished run", "name another folder with -o")
        if self.started:
            raise UsageError(self.path, "holds an unfinished run", "add --resume, or name another folder with -o")
        if taken := [path.name for path in self.contents if path.exists()]:
            raise UsageError(self.path, f"already has a {taken[0]}", "name another folder with -o")

    def protect_from(self, output: Path) -> None:
        atomic.check_outputs([output], [*self.contents, *self.state.glob("*"), *self.splits.glob("*")])

    def read_manifest(self) -> dict[str, Any]:
        if not self.started:
            raise PeddetError(self.path, "is not a run folder", "name one that `peddet optimize` or `tune` wrote")
        try:
            with reading(self.manifest):
                manifest = json.loads(self.manifest.read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise modelfile.newer(self.path, f"run format {manifest['format_version']}")
            manifest["settings"] = upgrades.run_settings(manifest)
            return {key: kind(manifest[key]) for key, kind in (("settings", dict), ("data", dict), ("synthetic", bool))}
        except modelfile.MALFORMED:
            raise PeddetError(self.manifest, "damaged", "restore it from a copy, or start a new run") from None

    def read_settings(self, kind: type[RunSettings]) -> RunSettings:
        if self.command != getattr(kind, "command", USUAL_COMMAND):
            remedy = "resume it with that command, or name another folder with -o"
            raise UsageError(self.path, f"is a run of `peddet {self.command}`", remedy)
        try:
            return kind(**self.read_manifest()["settings"])
        except (TypeError, ValueError):
            raise PeddetError(self.manifest, "has settings that this peddet does not know", "upgrade peddet") from None

    def open_for(self, settings: Any, resume: bool) -> None:
        """Refuse a folder that is taken, unless its own run is resumed."""
        if not (resume and self.started):
            self.check_free()
            return
        stored, given = asdict(self.read_settings(type(settings))), asdict(settings)
        if given.get("generations", 0) > stored.get("generations", 0):
            del stored["generations"]  # `admit` extends the run
        self._refuse_changes("settings", [f"{key} was {value}" for key, value in stored.items() if given[key] != value])

    def admit(self, settings: Any, data: Mapping[str, str], synthetic: bool) -> None:
        """Record the settings and the data's fingerprints, or check the fingerprints against those recorded.

        A resumed run with more generations is unfinished again, and its model is kept under another name.
        """
        if self.started:
            stored = self.read_manifest()["data"]
            self._refuse_changes("data", [f"{key} differs" for key, value in stored.items() if data.get(key) != value])
            before = self.read_manifest()["settings"].get("generations")
            if asdict(settings).get("generations") == before:
                return
            if self.finished:
                with writing(self.model):
                    self.model.replace(self.path / f"model-after-{before}-generations.npz")
        manifest = {"settings": asdict(settings), "data": data, "synthetic": synthetic}
        atomic.write(self.manifest, json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2) + "\n")

    def save_results(
        self, evaluated: np.ndarray, front: np.ndarray, arrays: Mapping[str, np.ndarray] | None = None
    ) -> None:
        """`arrays` hold what the front's table does not say about its members."""
        modelfile.save(self._members, "front", {}, {"table": front, **(arrays or {})})
        atomic.write(self.evaluations, measurements.as_csv(evaluated))
        atomic.write(self.front, measurements.as_csv(front))

    def load_front(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The front's table, and the arrays that were saved with it."""
        if not (self._members.exists() or self.finished):
            raise PeddetError(self.path, "has no front yet", "finish it with --resume")
        arrays = modelfile.load(self._members, "front")[1]
        return arrays.pop("table"), arrays

    def _refuse_changes(self, part: str, changes: list[str]) -> None:
        if changes:
            cause = f"was started with other {part} ({', '.join(changes)})"
            raise UsageError(self.path, cause, f"resume with the same {part}, or name another folder with -o")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


CHECKPOINT_KIND = "checkpoint"


@dataclass(frozen=True, eq=False)
class Parents:
    """NSGA-II's population between two generations, in its own order."""

    ids: np.ndarray
    rank: np.ndarray
    crowding: np.ndarray
    random_state: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    table: np.ndarray  # all that the trial measured
    genomes: dict[int, np.ndarray]  # of the parents and the archive, by id
    parents: Parents | None = None  # the grid has none


class Checkpoints:
    def __init__(self, folder: Path | None = None) -> None:
        """With no folder, they last as long as this object."""
        self._folder = folder
        self._known: dict[int, Checkpoint | None] = {}

    def load(self, trial: int) -> Checkpoint | None:
        if trial not in self._known and self._folder and self.path(trial).exists():
            self._known[trial] = _read(self.path(trial))
        return self._known.get(trial)

    def save(self, trial: int, checkpoint: Checkpoint) -> None:
        self._known[trial] = checkpoint
        if self._folder:
            _write(self.path(trial), checkpoint)

    def path(self, trial: int) -> Path:
        return Path(self._folder or "", f"trial-{trial:02d}.npz")


def _write(path: Path, checkpoint: Checkpoint) -> None:
    header = {}
    arrays = {
        "table": checkpoint.table,
        "genome_ids": np.array(list(checkpoint.genomes), np.int64),
        "genomes": np.array(list(checkpoint.genomes.values())),
    }
    if parents := checkpoint.parents:
        header["random_state"] = parents.random_state
        arrays |= {"parent_ids": parents.ids, "rank": parents.rank, "crowding": parents.crowding}
    modelfile.save(path, CHECKPOINT_KIND, header, arrays, compress=False)


def _read(path: Path) -> Checkpoint | None:
    header, arrays = modelfile.load(path, CHECKPOINT_KIND)
    try:
        if "genomes" not in arrays:  # run format 1 kept too little to go on from, so its trial starts again
            return None
        genomes = dict(zip(arrays["genome_ids"].tolist(), arrays["genomes"], strict=True))
        parents = None
        if "parent_ids" in arrays:
            parents = Parents(arrays["parent_ids"], arrays["rank"], arrays["crowding"], header["random_state"])
        return Checkpoint(arrays["table"], genomes, parents)
    except modelfile.MALFORMED:
        raise modelfile.damaged(path) from None
