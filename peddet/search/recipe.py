"""The settings of a run: everything but the data that its result depends on."""

from dataclasses import dataclass
from typing import Any

from peddet.search import objectives

MAX_ROWS = 40_000
TABLE = "table"  # the pipeline of a run on a table


@dataclass(frozen=True)
class Recipe:
    pipeline: str = "classic"
    start: str | None = None  # the model that it adapts
    guarded: bool = False  # each change to that model must win on held-out frames; runs of format 1 lack this
    seed: int = 0
    networks: str | None = None  # "fine-tune" or "from-scratch", if the run trains those of `accurate`
    network_steps: int | None = None

    views: int = 2400  # varied frames in each round of training
    variety: str | None = None  # kinds of augmentation between commas, in place of the pipeline's own
    template_rounds: int = 5
    mining_rounds: int = 3  # the first gathers candidates; the rest add hard negatives
    rows: int = 4000  # that each SVM of the search trains on
    held_out_rows: int = 4400  # that stand for a held-out split's candidates

    objectives: str = ",".join(objectives.DEFAULT)
    folds: int = 5
    kernel: str = "diagonal"
    informed: bool = True  # learned scales, a bias offset, random draws, and folds for a small table
    shared_genes: bool = True  # in a search that is not informed, three genes move all scales at once
    select_features: bool = False
    real_coded: bool = False
    population: int = 50
    generations: int = 30
    trials: int = 1

    choose: str = "best"
    vectors: int | None = None  # refit the chosen member on all rows, and compress it to this many
    false_alarms: float = 0.1  # a frame on val, at the chosen model's default threshold

    def __post_init__(self) -> None:
        if self.choose not in objectives.RULES:
            raise ValueError(f"choose must be one of {', '.join(objectives.RULES)}, got {self.choose!r}")
        if self.masked and self.real_coded:
            raise ValueError("Chatelain's genes cannot select features; take another preset")
        if self.kernel != "isotropic" and self.real_coded:
            raise ValueError("Chatelain's genes have one gamma; take another preset for another kernel")

    @property
    def goals(self) -> tuple[str, ...]:
        return objectives.parse(self.objectives)

    @property
    def masked(self) -> bool:
        return bool(objectives.COUNTING_FEATURES & set(self.goals)) or self.select_features


# What each preset changes.
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {
        "views": 400,
        "template_rounds": 3,
        "mining_rounds": 2,
        "rows": 1000,
        "held_out_rows": 1500,
        "population": 24,
        "generations": 25,
    },
    "paper": {
        "mining_rounds": 1,
        "rows": 1200,
        "held_out_rows": 2000,
        "informed": False,
        "shared_genes": False,
        "generations": 250,
        "trials": 10,
    },
    "adapt": {
        "views": 1200,
        "template_rounds": 2,
        "mining_rounds": 2,
        "rows": 2000,
        "held_out_rows": 3000,
        "population": 24,
        "generations": 15,
        "vectors": 400,
    },
    "chatelain": {
        "objectives": "fpr,fnr",
        "kernel": "isotropic",
        "informed": False,
        "real_coded": True,
        "population": 40,
    },
}


def preset(name: str, **changes: Any) -> Recipe:
    return Recipe(**PRESETS[name] | changes)
