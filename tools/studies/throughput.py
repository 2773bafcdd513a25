"""How `detect` gains from threads, and how soon it starts: python tools/studies/throughput.py DATA

It times the whole command on 640x512 clips that it writes, to JSON Lines, with one thread and with more in turns.
"""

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

from peddet.cli.console import table
from peddet.compute import threads
from peddet.sources.video import Video

sys.path.append(str(Path(__file__).parents[1]))
from benchmark import cluttered_frames

FRAMES = 1000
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


def rates(clip: Path, model: str, count: int) -> list[float]:
    """Frames a second of decoding alone, and of the command on one thread and on `count`; and the gain."""
    start = perf_counter()
    decoding = sum(1 for _ in Video(clip).frames()) / (perf_counter() - start)
    whole, results = [], set()
    for number in (1, count):
        output = clip.with_suffix(".jsonl")
        said = command("detect", clip, "--model", model, "--threads", number, "-o", output)[0]
        whole.append(int(re.findall(r"(\d+) frames a second", said)[0]))
        results.add(output.read_bytes())
    if len(results) > 1:
        sys.exit(f"{clip.name}: the results depend on the number of threads")
    return [decoding, *whole, whole[1] / whole[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of train.json")
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clips", nargs="+", choices=CODECS, default=list(CODECS))
    given = parser.parse_args()
    images = cluttered_frames(given.data)
    rows = [["frames a second", "decoding", "--threads 1", f"--threads {given.threads}", "times as fast"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in given.clips:
            write_clip(folder / file, images)
            rounds = [rates(folder / file, given.model, given.threads) for _ in range(given.rounds)]
            *speeds, gain = np.median(rounds, axis=0)
            rows.append([file, *(f"{speed:.0f}" for speed in speeds), f"{gain:.2f}"])
        print(table(rows))
        cores = command("detect", folder / given.clips[0], "--threads", 1, "-o", folder / "drawn.mp4")[2]
        print(f"--threads 1 with an annotated video keeps {cores:.2f} cores busy")
        cv2.imwrite(str(folder / "still.png"), images[0])
        still = ["detect", folder / "still.png", "-o", folder / "drawn.png", "-o", folder / "still.jsonl"]
        for title, arguments in (("--help", ["--help"]), ("a single image", still)):
            print(f"{title}: {np.median([command(*arguments)[1] for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    with threads.limited():
        main()
