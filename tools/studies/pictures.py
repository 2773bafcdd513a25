"""The pictures of the sample and of a front: python tools/studies/pictures.py

The front is that of runs/classic, which tools/optimize.py leaves.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

from peddet.detection.storage import load_model
from peddet.report import run_page
from peddet.search.front import Front, hypervolume
from peddet.search.run_folder import RunFolder
from peddet.training.recipe import Recipe

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"
SHOWN_FRAME = 20


def main() -> None:
    draw_sample()
    draw_front()


def draw_sample() -> None:
    """A frame of the video that the README's command writes."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "peddet", "detect", ROOT / "sample_data"], cwd=folder, check=True)
        video = cv2.VideoCapture(str(Path(folder, "synthetic-street.peddet.mp4")))
        video.set(cv2.CAP_PROP_POS_FRAMES, SHOWN_FRAME)
        cv2.imwrite(str(IMAGES / "synthetic-detections.jpg"), video.read()[1])


def draw_front() -> None:
    run = RunFolder(ROOT / "runs" / "classic")
    front, rows = Front.load(run).table, run.read_settings(Recipe).rows
    (chosen,) = front[front["id"] == load_model("classic").card["member"]["id"]]
    volumes = {split: hypervolume(front, split, rows) for split in run_page.SPLIT_COLOURS}
    run_page.splits_side_by_side(front, chosen, volumes).savefig(IMAGES / "front.png", dpi=100)


if __name__ == "__main__":
    main()
