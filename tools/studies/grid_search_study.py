"""ParetoSVC's defaults beside GridSearchCV(SVC) on new rows: python tools/studies/grid_search_study.py TABLES

It prints the tables of docs/papers.md. Times are of the processor, with one thread.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import peddet
from peddet.cli.console import print_messages, table
from peddet.compute import threads
from peddet.errors import say

TRAINING_ROWS = {"breast-cancer": 200, "diabetes": 468, "heart": 170, "thyroid": 140, "digits-vs-letters": 400}
NEW_ROWS = 4000  # of a synthetic table
MAX_FNR = 0.1
MAX_SV = 40

# Training rows, features, and the value whose sign is the class, from the features and a normal noise.
SYNTHETIC: dict[str, tuple[int, int, Callable[[np.ndarray, np.ndarray], np.ndarray]]] = {
    "synthetic, 3 linear in 40": (500, 40, lambda x, noise: x[:, :3].sum(axis=1) + 0.75 * noise),
    "synthetic, 4 curved in 16": (300, 16, lambda x, noise: x[:, 0] * x[:, 1] + x[:, 2] ** 2 + x[:, 3] + noise / 2 - 2),
    "synthetic, pure noise": (300, 20, lambda x, noise: noise),
}


def split_of(name: str, tables: Path, seed: int) -> list[np.ndarray]:
    """The training and new features, then their classes."""
    if name in SYNTHETIC:
        rows, width, value = SYNTHETIC[name]
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(rows + NEW_ROWS, width))
        positive = value(features, rng.normal(size=len(features))) > 0
    else:
        rows = TRAINING_ROWS[name]
        content = np.loadtxt(tables / f"{name}.csv", delimiter=",", skiprows=1)
        features, positive = content[:, :-1], content[:, -1] > 0
    return train_test_split(features, positive, train_size=rows, stratify=positive, random_state=seed)


def grid_search(width: int) -> GridSearchCV:
    grid = {"svc__C": np.geomspace(1 / 4, 256, 7), "svc__gamma": np.geomspace(1 / 256, 4, 7) / width}
    return GridSearchCV(
        make_pipeline(StandardScaler(), SVC(class_weight="balanced")), grid, scoring="balanced_accuracy"
    )


def seconds_to_fit(estimator: Any, split: list[np.ndarray]) -> float:
    start = time.process_time()
    estimator.fit(split[0], split[2])
    return time.process_time() - start


def new_rates(estimator: Any, split: list[np.ndarray]) -> np.ndarray:
    """The false positive and false negative rates on the new rows, in percent."""
    _, features, _, positive = split
    wrong = estimator.predict(features) != positive
    return 100 * np.array([wrong[~positive].mean(), wrong[positive].mean()])


def with_grid_search(split: list[np.ndarray]) -> dict[str, float]:
    search = grid_search(split[0].shape[1])
    return {"grid seconds": seconds_to_fit(search, split), "grid": new_rates(search, split).mean()}


def with_pareto_svc(split: list[np.ndarray], seed: int) -> dict[str, float]:
    search = peddet.ParetoSVC(random_state=seed, verbose=False)
    figures = {"seconds": seconds_to_fit(search, split)}
    figures["fpr"], figures["fnr"] = new_rates(search, split)
    figures["said fpr"], figures["said fnr"] = 100 * search.held_out_["fpr"], 100 * search.held_out_["fnr"]
    search.select(max_fnr=MAX_FNR)
    figures["limited fnr"], figures["said limited fnr"] = new_rates(search, split)[1], 100 * search.held_out_["fnr"]
    search.select(max_sv=MAX_SV)
    return figures | {"capped": new_rates(search, split).mean(), "vectors": search.n_support_.sum()}


def with_error(values: pd.Series) -> str:
    return f"{values.mean():.1f} ± {values.sem():.1f}"


def summary(runs: pd.DataFrame) -> dict[str, dict[str, str]]:
    """A row of each of the three tables."""
    ours, said = (runs["fpr"] + runs["fnr"]) / 2, (runs["said fpr"] + runs["said fnr"]) / 2
    return {
        "balanced error, %": {
            "ParetoSVC": with_error(ours),
            "GridSearchCV": with_error(runs["grid"]),
            "difference": with_error(ours - runs["grid"]),
            "seconds": f"{runs['seconds'].mean():.1f}",
            "GridSearchCV's": f"{runs['grid seconds'].mean():.1f}",
        },
        "held_out_, %": {
            "balanced error": with_error(said),
            "less the true one": with_error(said - ours),
            "fpr less the true": with_error(runs["said fpr"] - runs["fpr"]),
            "fnr less the true": with_error(runs["said fnr"] - runs["fnr"]),
        },
        "limits": {
            f"fnr at max_fnr={MAX_FNR}": with_error(runs["limited fnr"]),
            "held_out_'s": with_error(runs["said limited fnr"]),
            f"balanced error at max_sv={MAX_SV}": with_error(runs["capped"]),
            "most vectors": f"{runs['vectors'].max():.0f}",
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of the four medical sets and digits-vs-letters.csv")
    parser.add_argument("--splits", type=int, default=10, help="seeded splits of each table")
    given = parser.parse_args()
    peddet.ParetoSVC(generations=0).fit(np.arange(20)[:, None], np.arange(20) > 9)  # compiles the solver
    printed: dict[str, list[list[str]]] = {}
    for name in (*TRAINING_ROWS, *SYNTHETIC):
        runs = []
        for seed in range(given.splits):
            split = split_of(name, given.tables, seed)
            with threads.limited():
                runs.append(with_pareto_svc(split, seed) | with_grid_search(split))
        for title, row in summary(pd.DataFrame(runs)).items():
            printed.setdefault(title, [[title, *row]]).append([name, *row.values()])
        say(f"{name} is done")
    print(*map(table, printed.values()), sep="\n\n")


if __name__ == "__main__":
    print_messages()
    main()
