"""The recipe of the shipped models: python tools/optimize.py DATA default|paper

It is `peddet optimize` and then `peddet select`, with fixed settings. It resumes runs/NAME if that
exists, and writes models/NAME.npz.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from peddet import export
from peddet.cli.console import say
from peddet.cli.options import cores
from peddet.detection import storage
from peddet.optimize import optimize
from peddet.recipe import preset
from peddet.selection.run_folder import RunFolder

ROOT = Path(__file__).parents[1]
VECTORS = 400
TERMS = "for research and prototypes, as most of its data states no licence; for a product, train on your own"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train, val, test and extern .json")
    parser.add_argument("name", choices=storage.SHIPPED)
    parser.add_argument("--jobs", type=int, default=cores())
    given = parser.parse_args()

    folder = RunFolder(ROOT / "runs" / given.name)
    recipe = preset("default", pipeline=given.name, seed=0)
    optimize(given.data, folder, recipe, jobs=given.jobs, say=say, resume=True)
    refitted = folder.path / "refitted.npz"
    model = export.select(folder.path, refitted, limits={}, vectors=VECTORS, false_alarms=recipe.false_alarms)
    card = {**model.card, "command": f"python tools/optimize.py {given.data.name} {given.name}", "terms": TERMS}
    storage.save_model(ROOT / "models" / f"{given.name}.npz", replace(model, card=card))


if __name__ == "__main__":
    main()
