"""What `peddet optimize` gains on a user's camera, and costs on others: python tools/studies/adaptation_study.py DATA

The user has whole days of `crossings/tuning`, which a seed draws until they hold half of its frames, and is scored on
the other days. The other cameras are `streets`, and val and test of `thermal`. Every adapted model is thrown away.
Runs are kept in runs/adaptation, so the tool resumes.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from peddet.cli.console import print_messages, table
from peddet.compute import threads
from peddet.detection.detector import Detector
from peddet.detection.storage import load_model
from peddet.evaluation import coco
from peddet.evaluation.labelled import LabelledFrame, grouped_sequences
from peddet.files import atomic
from peddet.runs import label, optimize
from peddet.search.run_folder import RunFolder
from peddet.training import adaptation
from peddet.training.comparison import Scored
from peddet.training.mining import spread

RUNS = Path(__file__).parents[2] / "runs" / "adaptation"
PICKED = 100  # frames, where the user does not label all

Frames = Sequence[LabelledFrame]


def divided(days: Sequence[Frames], seed: int) -> tuple[list[Frames], list[LabelledFrame]]:
    """The user's days, and the frames of the others."""
    drawn = [days[place] for place in np.random.default_rng(seed).permutation(len(days))]
    totals = np.cumsum([len(day) for day in drawn])
    count = int(totals.searchsorted(totals[-1] / 2)) + 1
    return drawn[:count], [frame for day in drawn[count:] for frame in day]


def labelled_frames(days: Sequence[Frames], pick: str, model: str) -> list[LabelledFrame]:
    every = [frame for day in days for frame in day]
    if pick != "doubtful":
        return every if pick == "all" else spread(every, PICKED)
    detector = Detector(model)
    doubts = [label.doubts(enumerate(detector(frame.read()) for frame in day), are_consecutive=False) for day in days]
    chosen = label.most_doubtful(doubts, PICKED, [() for _ in days])
    return [day[index] for day, indices in zip(days, chosen, strict=True) for index in indices]


def other_cameras(data: Path) -> dict[str, Frames]:
    frames = [f for split in ("val", "test") for f in coco.read_labels(data / "thermal" / f"{split}.json").frames]
    cameras: dict[str, Frames] = {"streets": coco.read_labels(data / "tuning" / "streets.json").frames}
    return cameras | {name: [f for f in frames if f.dataset == name] for name in sorted({f.dataset for f in frames})}


def result(seed: int, pick: str, given: argparse.Namespace) -> dict[str, Any]:
    home = RUNS / f"{Path(given.model).stem}-{pick}-{given.network_steps or 'default'}-{seed}"
    if not (home / "result.json").exists():
        camera = coco.read_labels(given.data / "crossings" / "tuning.json")
        days, unlabelled = divided(list(grouped_sequences(camera).values()), seed)
        labels = replace(camera, path=home / "labels.json", frames=labelled_frames(days, pick, given.model))
        coco.write_labels(labels)
        settings = {"start": given.model, "seed": seed}
        if given.network_steps:
            settings["network_steps"] = given.network_steps
        folder, started = RunFolder(home / "run"), time.process_time()
        request = optimize.Request(folder, labels.path, settings=settings, resume=True)
        optimize.optimize(request, jobs=given.jobs)
        minutes, models = (time.process_time() - started) / 60, [load_model(given.model), load_model(folder.model)]
        rates = {
            name: [Scored.of(model, frames, given.jobs, name).miss_rate for model in models]
            for name, frames in ({"own": unlabelled} | other_cameras(given.data)).items()
        }
        facts = {"frames": len(labels.frames), "minutes": minutes, "kept": adaptation.kept_changes(models[1])}
        atomic.write(home / "result.json", json.dumps(facts | {"rates": rates}))
    return dict(json.loads((home / "result.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds crossings/, thermal/ and tuning/")
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--picks", nargs="+", choices=("all", "even", "doubtful"), default=["all"])
    parser.add_argument("--network-steps", type=int)
    parser.add_argument("--jobs", type=int, default=1, help="with more, the CPU time leaves out the search's processes")
    given = parser.parse_args()
    for seed in given.seeds:
        for pick in given.picks:
            one = result(seed, pick, given)
            print(
                f"\nseed {seed}, {one['frames']} frames ({pick}), {one['minutes']:.1f} CPU minutes, kept: {one['kept']}"
            )
            rows = [[name, *(f"{rate:.1f}" for rate in rates)] for name, rates in one["rates"].items()]
            print(table([["log-average miss rate, %", "before", "after"], *rows]), flush=True)


if __name__ == "__main__":
    print_messages()
    with threads.limited():
        main()
