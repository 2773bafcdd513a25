"""The study of Suttorp and Igel's section 5, beside the grid, random search and the default preset.

python tools/studies/pedestrian_study.py DATA resumes the runs in runs/, prints the hypervolumes, and draws the paper's
figures 7 and 8 into docs/images. With --brief it leaves out the searches of 12,500 SVMs, and the figures.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from baselines import hypervolumes, random_search

from peddet.cli.console import print_messages, table
from peddet.compute import threads
from peddet.compute.threads import cores
from peddet.report import run_page as plots
from peddet.runs.optimize import on_frames
from peddet.search import fitness, front, nsga2
from peddet.search.encoding import InformedEncoding
from peddet.search.fitness import Hyperparameters
from peddet.search.nsga2 import Search
from peddet.search.run_folder import Checkpoints, RunFolder
from peddet.search.svm_search import make_search
from peddet.training import splits
from peddet.training.preparation import Prepared
from peddet.training.recipe import Recipe, preset

ROOT = Path(__file__).parents[2]
PUBLISHED = preset("paper", pipeline="paper")
DEFAULT = preset("default", pipeline="paper")


def searched(prepared: Prepared, recipe: Recipe, name: str, jobs: int, offset: bool = True) -> Search[Hyperparameters]:
    evaluator = partial(fitness.evaluate_locally, prepared.problem, jobs)
    search = make_search(prepared.problem, recipe, evaluator, Checkpoints(ROOT / "runs" / name))
    if isinstance(search.space, InformedEncoding):
        search.space = replace(search.space, offset=offset)
    nsga2.advance(search)
    return search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train, val, test and extern .json")
    parser.add_argument("--brief", action="store_true", help="only the searches of 1,500 SVMs")
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()
    folder = RunFolder(ROOT / "runs" / "study")
    if not folder.candidates.exists():
        on_frames(given.data, folder, replace(PUBLISHED, generations=0), jobs=given.jobs, resume=True)
    prepared = Prepared.load(folder.candidates, splits.load(folder.splits, 0))
    score = partial(hypervolumes, prepared.problem, prepared.rows["extern"], jobs=given.jobs)

    with threads.limited():
        grid = searched(prepared, replace(PUBLISHED, generations=0), "study-grid", given.jobs)
        default = searched(prepared, DEFAULT, "study-default", given.jobs)
        unshifted = searched(prepared, DEFAULT, "study-no-offset", given.jobs, offset=False)
        results = {
            "grid": score(grid.table, grid.settings_of),
            "default preset, 1,500": score(default.table, default.settings_of),
            "the same without the offset": score(unshifted.table, unshifted.settings_of),
            "random search, 1,500": score(*random_search(prepared.problem, DEFAULT, given.jobs)),
        }
        if not given.brief:
            study = searched(prepared, PUBLISHED, "study-published", given.jobs)
            trials = np.array([score(trial, study.settings_of) for trial in front.trials(study.table)])
            results |= {
                "random search, 12,500": score(*random_search(prepared.problem, PUBLISHED, given.jobs)),
                "as published, worst trial": trials.min(axis=0).tolist(),
                "as published, median trial": np.median(trials, axis=0).tolist(),
                "as published, best trial": trials.max(axis=0).tolist(),
            }
            images = ROOT / "docs" / "images"
            plots.archive_progress(front.trials(study.table)[0]).savefig(images / "archive.png", dpi=100)
            plots.attainment_curves(study.table).savefig(images / "attainment.png", dpi=100)
    rows = [
        [name, *(f"{volume:.3f}" for volume in volumes), f"{volumes[2] / results['grid'][2] - 1:+.1%}"]
        for name, volumes in results.items()
    ]
    print(table([["hypervolume", "val", "test", "extern", "gain on extern"], *rows]))


if __name__ == "__main__":
    print_messages()
    main()
