"""The README's pictures: python tools/studies/pictures.py

The front is that of runs/classic, which tools/optimize.py leaves.
"""

from pathlib import Path

import cv2

from peddet import Detector
from peddet.detection.storage import load_model
from peddet.output.drawing import annotate
from peddet.report import search_plots
from peddet.search import indicators
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.synthetic.scenes import Scene
from peddet.training.recipe import Recipe

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"


def main() -> None:
    image = Scene(1, zoom=2).image(0)
    cv2.imwrite(str(IMAGES / "synthetic-detections.jpg"), annotate(image, *Detector().with_candidates(image)))

    run = RunFolder(ROOT / "runs" / "classic")
    front, rows = Front.load(run).table, run.read_settings(Recipe).rows
    (chosen,) = front[front["id"] == load_model("classic").card["member"]["id"]]
    volumes = {split: indicators.hypervolume(front, split, rows) for split in search_plots.SPLIT_COLOURS}
    search_plots.splits_side_by_side(front, chosen, volumes).savefig(IMAGES / "front.png", dpi=100)


if __name__ == "__main__":
    main()
