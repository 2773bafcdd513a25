"""The settings of a run: everything but the data that its result depends on."""

from dataclasses import dataclass

MAX_ROWS = 40_000


@dataclass(frozen=True)
class Recipe:
    pipeline: str = "default"
    seed: int = 0

    views: int = 2400  # varied frames in each round of training
    template_rounds: int = 5
    mining_rounds: int = 3  # the first gathers candidates; the rest add hard negatives
    rows: int = 4000  # that each SVM of the search trains on
    held_out_rows: int = 4400  # that stand for a held-out split's candidates

    kernel: str = "diagonal"
    shared_genes: bool = True
    population: int = 50
    generations: int = 30
    trials: int = 1

    vectors: int | None = None  # refit the chosen member on all rows, and compress it to this many
    false_alarms: float = 0.1  # a frame on val, at the chosen model's default threshold


PRESETS = {
    "default": Recipe(),
    "quick": Recipe(
        views=400, template_rounds=3, mining_rounds=2, rows=1000, held_out_rows=1500, population=24, generations=25
    ),
    "paper": Recipe(mining_rounds=1, rows=1200, held_out_rows=2000, shared_genes=False, generations=250, trials=10),
}
