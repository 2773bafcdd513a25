"""The settings of a search for SVMs, on any kind of rows."""

from dataclasses import dataclass

from peddet.search import objectives

MAX_ROWS = 40_000


@dataclass(frozen=True)
class SearchRecipe:
    seed: int = 0
    rows: int = 4000  # that each SVM of the search trains on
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
