"""peddet's side of serve.py."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from peddet import boxes
from peddet.evaluation.labelled import LabelledFrame
from peddet.files import atomic
from peddet.output.drawing import viewable

FOLDER = Path(__file__).parents[2] / "runs" / "peers"
YOLOS, HOGS = ("YOLO26n", "YOLO11n"), ("OpenCV HOG", "dlib HOG")
DLIB_FRAMES = 400


class Peers:
    def __init__(self, python: Path, threads: int, train: Sequence[LabelledFrame]) -> None:
        if not (FOLDER / "train.json").exists():
            plain = [frame for frame in train if _suits_dlib(frame)]
            some = plain[:: max(len(plain) // DLIB_FRAMES, 1)]
            files = written("train", (frame.read() for frame in some))
            labels = {file: boxes.with_aspect(f.people, 0.5).tolist() for file, f in zip(files, some, strict=True)}
            atomic.write(FOLDER / "train.json", json.dumps(labels))
        command = [str(part) for part in (python, Path(__file__).with_name("serve.py"), FOLDER, threads)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, peer: str, files: Sequence[str]) -> list[tuple[float, np.ndarray]]:
        """For each file, the seconds that it took, and rows of a box and its score."""
        assert self._process.stdin and self._process.stdout
        print(json.dumps({"peer": peer, "files": files}), file=self._process.stdin, flush=True)
        return [(seconds, np.reshape(rows, (-1, 5))) for seconds, rows in json.loads(self._process.stdout.readline())]

    def close(self) -> None:
        self._process.communicate()


def written(name: str, images: Iterable[np.ndarray]) -> list[str]:
    """As 8-bit files, which every peer can take."""
    files = []
    for number, image in enumerate(images):
        files.append(str(FOLDER / name / f"{number}.png"))
        atomic.write(Path(files[-1]), cv2.imencode(".png", viewable(image))[1].tobytes())
    return files


def _suits_dlib(frame: LabelledFrame) -> bool:
    """Its trainer takes no ignore regions, and refuses people whom its window cannot fit or tell apart."""
    shaped = boxes.with_aspect(frame.people, 0.5)
    apart = np.count_nonzero(boxes.intersections(shaped, shaped)) == len(shaped)
    return bool(len(shaped) and not len(frame.ignored) and apart and boxes.heights(shaped).min() >= 30)
