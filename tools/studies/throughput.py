"""Whether `detect` keeps up with its slowest stage, and how soon it starts: python tools/studies/throughput.py DATA"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import av
import cv2
import numpy as np

from peddet import Detector
from peddet.cli.console import table
from peddet.compute import threads
from peddet.sources.video import Video

sys.path.append(str(Path(__file__).parents[1]))
from benchmark import cluttered_frames, timed

FRAMES, ROUNDS = 1000, 5
CODECS = {"h264.mp4": ("libx264", "yuv420p"), "mjpeg.avi": ("mjpeg", "yuvj420p"), "ffv1-16.mkv": ("ffv1", "gray16le")}


def write_clip(path: Path, images: list[np.ndarray]) -> None:
    """A pan across each frame in turn."""
    codec, layout = CODECS[path.name]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 30, {"preset": "veryfast"} if codec == "libx264" else {})
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape
        encoder.pix_fmt, encoder.bit_rate = layout, 8_000_000
        for index in range(FRAMES):
            image = np.roll(images[index * len(images) // FRAMES], 3 * index, axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode(None))


def command(*arguments: object) -> tuple[str, float, float]:
    """What it says, its seconds, and the cores that it kept busy."""
    before, line = os.times(), [sys.executable, "-m", "peddet", *map(str, arguments)]
    said = subprocess.run(line, check=True, capture_output=True, text=True).stderr
    _, _, user, system, wall = np.subtract(os.times(), before)
    return said, wall, (user + system) / wall


def rates(clip: Path, detector: Detector) -> list[float]:
    start = perf_counter()
    images = [frame.image for frame in Video(clip).frames() if frame.index % 3 == 0]
    decoding = FRAMES / (perf_counter() - start)
    seconds = timed(detector, images)
    said = command("detect", clip, "-o", clip.with_suffix(".jsonl"))[0]
    detecting = 1 / float(np.mean(seconds + timed(detector, images)))  # on both sides, as a machine's speed drifts
    whole = int(re.findall(r"(\d+) frames a second", said)[0])
    return [decoding, detecting, whole, 100 * whole / min(decoding, detecting)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train.json")
    images, detector = cluttered_frames(parser.parse_args().data), Detector("classic")
    detector.warmup()
    rows = [["frames a second", "decoding", "detection", "whole command", "% of the slower"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in CODECS:
            write_clip(folder / file, images)
            medians = np.median([rates(folder / file, detector) for _ in range(ROUNDS)], axis=0)
            rows.append([file, *(f"{figure:.0f}" for figure in medians)])
        print(table(rows))
        cores = command("detect", folder / "h264.mp4", "--threads", 1, "-o", folder / "drawn.mp4")[2]
        print(f"--threads 1 with an annotated video keeps {cores:.2f} cores busy")
        cv2.imwrite(str(folder / "still.png"), images[0])
        still = ["detect", folder / "still.png", "-o", folder / "drawn.png", "-o", folder / "still.jsonl"]
        for title, arguments in (("--help", ["--help"]), ("a single image", still)):
            print(f"{title}: {np.median([command(*arguments)[1] for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    with threads.limited():
        main()
