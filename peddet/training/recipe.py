"""The settings of a run of `optimize`: everything but the data that its result depends on."""

from dataclasses import dataclass
from typing import Any

from peddet.search.recipe import SearchRecipe

TABLE = "table"  # the pipeline of a run on a table


@dataclass(frozen=True)
class Recipe(SearchRecipe):
    """Adds what comes before and after the search. A run on a table stores these too, and leaves them unused."""

    pipeline: str = "classic"
    start: str | None = None  # the model that it adapts
    guarded: bool = False  # each change to that model must win on held-out frames; runs of format 1 lack this
    equal_rows_together: bool = False  # in a table's splits; stored runs that lack this split them row by row
    networks: str | None = None  # "fine-tune" or "from-scratch", if the run trains those of `accurate`
    network_steps: int | None = None

    views: int = 2400  # varied frames in each round of training
    variety: str | None = None  # kinds of augmentation between commas, in place of the pipeline's own
    template_rounds: int = 5
    mining_rounds: int = 3  # the first gathers candidates; the rest add hard negatives
    held_out_rows: int = 4400  # that stand for a held-out split's candidates

    vectors: int | None = None  # refit the chosen member on all rows, and compress it to this many
    false_alarms: float | None = 0.1  # a frame at the chosen model's threshold; None matches the starting model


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
