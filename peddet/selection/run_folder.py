"""The folder that a run writes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from peddet import atomic, modelfile
from peddet.errors import PeddetError, UsageError, reading
from peddet.selection import evaluations
from peddet.selection.fitness import Hyperparameters

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Front:
    table: np.ndarray
    settings: Mapping[int, Hyperparameters]  # by id

    @property
    def members(self) -> list[Hyperparameters]:
        return [self.settings[number] for number in self.table["id"].tolist()]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest, self.splits, self.state = path / "run.json", path / "splits", path / "state"
        self.model, self.report = path / "model.npz", path / "report.html"
        self.front, self.evaluations = path / "front.csv", path / "evaluations.csv"
        self.candidates, self._members = self.state / "candidates.npz", self.state / "front.npz"

    @property
    def contents(self) -> list[Path]:
        return [self.manifest, self.splits, self.state, self.model, self.report, self.front, self.evaluations]

    @property
    def started(self) -> bool:
        return self.manifest.exists()

    @property
    def finished(self) -> bool:
        return self.started and self.model.exists()  # the model is written last

    def check_free(self) -> None:
        if self.finished:
            raise UsageError(self.path, "already holds a finished run", "name another folder with -o")
        if self.started:
            raise UsageError(self.path, "holds an unfinished run", "add --resume, or name another folder with -o")
        if taken := [path.name for path in self.contents if path.exists()]:
            raise UsageError(self.path, f"already has a {taken[0]}", "name another folder with -o")

    def start(self, settings: Mapping[str, Any], data: Mapping[str, str], synthetic: bool) -> None:
        manifest = {"format_version": FORMAT_VERSION, "settings": settings, "data": data, "synthetic": synthetic}
        atomic.write(self.manifest, json.dumps(manifest, indent=2) + "\n")

    def read_manifest(self) -> dict[str, Any]:
        if not self.started:
            raise PeddetError(self.path, "is not a run folder", "name one that `peddet optimize` wrote")
        try:
            with reading(self.manifest):
                manifest = json.loads(self.manifest.read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise modelfile.newer(self.path, f"run format {manifest['format_version']}")
            return {key: kind(manifest[key]) for key, kind in (("settings", dict), ("data", dict), ("synthetic", bool))}
        except modelfile.MALFORMED:
            raise PeddetError(self.manifest, "damaged", "restore it from a copy, or start a new run") from None

    def check_same(self, part: str, given: Mapping[str, Any]) -> None:
        """Refuse to resume with other "settings" or "data"."""
        stored = self.read_manifest()[part]
        if changed := [key for key, value in stored.items() if given.get(key) != value]:
            details = [f"{key} was {stored[key]}" if part == "settings" else f"{key} differs" for key in changed]
            cause = f"was started with other {part} ({', '.join(details)})"
            raise UsageError(self.path, cause, f"resume with the same {part}, or name another folder with -o")

    def save_results(self, evaluated: np.ndarray, front: Front) -> None:
        arrays = {"table": front.table, "scales": np.array([member.scales for member in front.members])}
        modelfile.save(self._members, "front", {}, arrays)
        atomic.write(self.evaluations, evaluations.as_csv(evaluated))
        atomic.write(self.front, evaluations.as_csv(front.table))

    def load_front(self) -> Front:
        if not self._members.exists():
            raise PeddetError(self.path, "has no front yet", "finish it with `peddet optimize --resume`")
        arrays = modelfile.load(self._members, "front")[1]
        rows = zip(arrays["table"][["id", "c_pos", "c_neg", "fusion"]].tolist(), arrays["scales"], strict=True)
        settings = {
            number: Hyperparameters(c_pos, c_neg, scales, fusion) for (number, c_pos, c_neg, fusion), scales in rows
        }
        return Front(arrays["table"], settings)
