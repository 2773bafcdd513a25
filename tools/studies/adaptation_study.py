"""What adapting gains on a user's camera, and what it costs on others: python tools/studies/adaptation_study.py DATA

For a data set of `thermal`, the user labels 300 of its train frames, and is scored on its held-out frames. `classic`
then starts as new_camera.py trains it without that set, and any other model as it is. For `streets`, the user
labels half of the sequences and is scored on the rest. A seed chooses the frames too. Every adapted model is thrown
away. Results are kept in runs/adaptation, so the tool resumes.
"""

import argparse
import itertools
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from new_camera import CAMERAS, KEPT, trained

from peddet.cli.console import say, table
from peddet.compute import threads
from peddet.compute.threads import cores
from peddet.detection import storage
from peddet.detection.model import Model
from peddet.evaluation import coco
from peddet.evaluation.comparison import detect_frames
from peddet.evaluation.curve import Protocol
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.evaluation.summary import curve_of
from peddet.files import atomic
from peddet.runs import optimize
from peddet.search.run_folder import RunFolder
from peddet.training import adaptation, splits

FRAMES = 300
RESULTS = KEPT.parent / "adaptation"

read_labels = cache(coco.read_labels)


def starting_model(name: str, camera: str, data: Path) -> Path:
    if name != "classic" or camera == "streets":
        return storage.locate(name)
    trained("classic", "cameras", camera, read_labels(data / "thermal" / "train.json").frames, cores())
    return KEPT / f"classic-cameras-without-{camera}.npz"


def frames_for(
    camera: str, seed: int, data: Path, held_out: Sequence[str]
) -> tuple[LabelledSet, dict[str, list[LabelledFrame]]]:
    """What the user labels, and the frames of that camera and of the others on which models are scored."""
    rng = np.random.default_rng(seed)
    scored = [frame for split in held_out for frame in read_labels(data / "thermal" / f"{split}.json").frames]
    if camera == "streets":
        labels = read_labels(data / "tuning" / "streets.json")
        sequences = sorted({frame.sequence for frame in labels.frames})
        half = rng.permutation(sequences)[: len(sequences) // 2]
        given = [frame for frame in labels.frames if frame.sequence in half]
        own = [frame for frame in labels.frames if frame.sequence not in half]
    else:
        labels = read_labels(data / "thermal" / "train.json")
        available = [frame for frame in labels.frames if frame.dataset == camera]
        given = [available[place] for place in np.sort(rng.permutation(len(available))[:FRAMES])]
        own = [frame for frame in scored if frame.dataset == camera]
    return replace(labels, frames=given), {"own": own, "others": [f for f in scored if f.dataset != camera]}


def adapted(start: Path, given: LabelledSet, seed: int, search: bool) -> Model:
    with tempfile.TemporaryDirectory() as scratch:
        folder, labels = RunFolder(Path(scratch, "run")), Path(scratch, "given.json")
        coco.write_labels(replace(given, path=labels))
        recipe = optimize.recipe_for(optimize.Request(folder, labels, settings={"start": str(start), "seed": seed}))
        if search:
            optimize.on_frames(labels, folder, recipe, jobs=cores(), say=say)
            return storage.load_model(folder.model)
        parts = splits.load(labels, Protocol().min_height)
        adaptation.judge_changes(folder, storage.load_model(start), parts, recipe, cores(), say)
        return adaptation.winner(folder, recipe.false_alarms)


def miss_rate(model: Model, frames: Sequence[LabelledFrame]) -> float:
    return 100 * curve_of(detect_frames(model, frames, cores(), "scoring"), Protocol()).log_average_miss_rate()


@cache
def starting_miss_rate(start: Path, frames: tuple[LabelledFrame, ...]) -> float:
    return miss_rate(storage.load_model(start), frames)


def cell(name: str, camera: str, seed: int, given: argparse.Namespace) -> dict[str, Any]:
    key = [Path(name).stem, camera, str(seed), *given.held_out, "search" if given.search else "judged"]
    path = RESULTS / f"{'-'.join(key)}.json"
    if not path.exists():
        say(f"adapting {name} to {camera}, seed {seed}")
        start = starting_model(name, camera, given.data)
        labels, scored = frames_for(camera, seed, given.data, given.held_out)
        model = adapted(start, labels, seed, given.search)
        result = {
            part: [starting_miss_rate(start, tuple(frames)), miss_rate(model, frames)]
            for part, frames in scored.items()
        }
        atomic.write(path, json.dumps(result | {"kept": adaptation.kept_changes(model)}))
    return dict(json.loads(path.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds thermal/ and tuning/")
    parser.add_argument("--models", nargs="+", default=["classic", "accurate"])
    parser.add_argument("--cameras", nargs="+", choices=(*CAMERAS, "streets"), default=[*CAMERAS, "streets"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--held-out", nargs="+", default=["val", "test"], help="the splits of thermal to score on")
    parser.add_argument("--no-search", dest="search", action="store_false", help="stop once the changes are judged")
    given = parser.parse_args()
    rows = [["model", "camera", "seed", "its miss rate, %", "other cameras", "kept"]]
    for name, camera, seed in itertools.product(given.models, given.cameras, given.seeds):
        result = cell(name, camera, seed, given)
        rates = ["{:.1f} to {:.1f}".format(*result[part]) for part in ("own", "others")]
        rows.append([Path(name).stem, camera, str(seed), *rates, ", ".join(result["kept"]) or "nothing"])
        say(table([rows[0], rows[-1]]))
    print(table(rows))


if __name__ == "__main__":
    with threads.limited():
        main()
