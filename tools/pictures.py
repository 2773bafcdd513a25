"""The README's pictures: python tools/pictures.py

The front is that of runs/classic, which tools/optimize.py leaves.
"""

from pathlib import Path

import cv2

from peddet import Detector
from peddet.detection.storage import load_model
from peddet.output.drawing import annotate
from peddet.report import search
from peddet.search import evaluations
from peddet.search.front import Front
from peddet.search.run_folder import RunFolder
from peddet.synthetic.scenes import Scene

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"


def main() -> None:
    image = Scene(1, zoom=2).image(0)
    cv2.imwrite(str(IMAGES / "synthetic-detections.jpg"), annotate(image, *Detector().with_candidates(image)))

    run = RunFolder(ROOT / "runs" / "classic")
    front, rows = Front.load(run).table, run.read_recipe().rows
    (chosen,) = front[front["id"] == load_model("classic").card["member"]["id"]]
    volumes = {split: evaluations.hypervolume(front, split, rows) for split in search.SPLIT_COLOURS}
    search.splits_side_by_side(front, chosen, volumes).savefig(IMAGES / "front.png", dpi=100)


if __name__ == "__main__":
    main()
