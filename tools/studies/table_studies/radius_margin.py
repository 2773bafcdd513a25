"""Section 4 of Suttorp and Igel: radius-margin fronts on four medical sets (its figures 4 and 5)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import peddet
from peddet.cli.console import table
from peddet.search import front

TRAINING_ROWS = {"breast-cancer": 200, "diabetes": 468, "heart": 170, "thyroid": 140}
POPULATION, GENERATIONS = 30, 49  # with the grid's 30 points, 1,500 evaluations
MASK_GENERATIONS = 44  # the same, since that grid has 180
RULES = {"t-rm": "C1", "t-dm": "C2", "knee": "C3"}  # and their colours


@dataclass(frozen=True)
class Trial:
    search: peddet.ParetoSVC
    training: tuple[np.ndarray, np.ndarray]
    external: tuple[np.ndarray, np.ndarray]

    @classmethod
    def run(cls, tables: Path, name: str, seed: int, **settings: object) -> "Trial":
        rows = np.loadtxt(tables / f"{name}.csv", delimiter=",", skiprows=1)
        parts = train_test_split(rows, train_size=TRAINING_ROWS[name], stratify=rows[:, -1], random_state=seed)
        training, external = ((part[:, :-1], part[:, -1]) for part in parts)
        budget = {"population": POPULATION, "generations": GENERATIONS, **settings}
        search = peddet.ParetoSVC("isotropic", objectives="radius-margin", random_state=seed).set_params(**budget)
        return cls(search.fit(*training), training, external)

    def chosen(self, rule: str) -> np.void:
        """From the whole front as in the paper, even a member that rejects everything."""
        return front.pick_member(self.search.front_, rule, ("f1", "f2"))

    def error(self, member: np.void) -> float:
        return 100 * (1 - self.search.select(member["id"]).score(*self.external))

    def cross_validated_error(self) -> float:
        size = self.training[0].shape[1]
        grid = {"svc__C": 4.0 ** np.arange(-1, 5), "svc__gamma": 4.0 ** np.arange(-3, 2) / size}
        tuned = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=5).fit(*self.training)
        return 100 * (1 - tuned.score(*self.external))

    def curve(self) -> tuple[np.ndarray, list[float]]:
        front = np.sort(self.search.front_, order="f1")
        return front, [self.error(member) for member in front]


def study(tables: Path, splits: int, images: Path) -> None:
    trials = {name: [Trial.run(tables, name, seed) for seed in range(splits)] for name in TRAINING_ROWS}
    diagonal = [Trial.run(tables, "thyroid", seed, kernel="diagonal") for seed in range(splits)]
    mask = {"select_features": True, "generations": MASK_GENERATIONS}
    masked = [Trial.run(tables, "breast-cancer", seed, **mask) for seed in range(splits)]
    rows = [["external error, %", *RULES, "cross-validated SVC", "least T_RM"]]
    for name, runs in (*trials.items(), ("thyroid, diagonal", diagonal), ("breast-cancer, mask", masked)):
        errors = [
            [*(t.error(t.chosen(rule)) for rule in RULES), t.cross_validated_error(), t.chosen("t-rm")["t_rm"]]
            for t in runs
        ]
        means, spreads = np.mean(errors, axis=0), np.std(errors, axis=0) / np.sqrt(max(splits - 1, 1))
        rows.append([name, *(f"{mean:.1f} ± {spread:.1f}" for mean, spread in zip(means, spreads, strict=True))])
    print(table(rows), end="\n\n", flush=True)
    _fronts({name: runs[0] for name, runs in trials.items()}).savefig(images / "radius-margin.png", dpi=90)
    _kernels({"isotropic": trials["thyroid"][0], "diagonal": diagonal[0]}).savefig(images / "thyroid.png", dpi=90)


def _fronts(trials: dict[str, Trial]) -> Figure:
    figure = Figure((13, 5.6), layout="constrained")
    panels = figure.subplots(2, len(trials), sharex="col", height_ratios=(2, 1))
    for (above, below), (name, trial) in zip(panels.T, trials.items(), strict=True):
        front, errors = trial.curve()
        above.plot(front["f1"], front["f2"], ".", markersize=2, label="f2")
        above.plot(front["f1"], front["t_rm"], color=RULES["t-rm"], label="T_RM")
        above.plot(front["f1"], front["t_dm"], color=RULES["t-dm"], label="T_DM")
        below.plot(front["f1"], errors, ".", color="0.5", markersize=2)
        for (rule, colour), marker in zip(RULES.items(), "os^", strict=True):
            member = trial.chosen(rule)
            below.plot(member["f1"], trial.error(member), marker, color=colour, label=f"chosen by {rule}")
        above.set(title=name, xscale="log", ylim=(0, 2 * front["f2"].max()))
        below.set_xlabel("f1")
    panels[1, 0].set_ylabel("external error, %")
    panels[0, 0].legend()
    panels[1, -1].legend(loc="upper right", fontsize="small")
    return figure


def _kernels(trials: dict[str, Trial]) -> Figure:
    figure = Figure((9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for kernel, trial in trials.items():
        front, errors = trial.curve()
        left.plot(front["f1"], front["f2"], ".", markersize=3, label=kernel)
        right.plot(front["f1"], errors, ".", markersize=3)
    left.set(xscale="log", xlabel="f1", ylabel="f2")
    right.set(xlabel="f1", ylabel="external error, %")
    left.legend()
    return figure
