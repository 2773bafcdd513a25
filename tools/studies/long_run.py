"""The memory of `peddet detect --track --camera` over 100,000 synthetic frames: python tools/studies/long_run.py"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import psutil

from peddet.training.synthetic.scenes import Scene

FRAMES, LOOP, MARKS = 100_000, 100, 10


def write_clip(path: Path) -> None:
    """Raw H.264 can be repeated byte for byte."""
    scene = Scene(1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30)
        stream.width, stream.height = 160, 128
        for index in range(LOOP):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene.image(index)[::2, ::2].copy(), "gray")))
        container.mux(stream.encode(None))
    path.write_bytes(path.read_bytes() * (FRAMES // LOOP))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_clip(Path(folder, "a.h264"))
        Path(folder, "camera.toml").write_text("height = 1.5\nfocal_length = 190\nhorizon = 48\n")
        options = ["--track", "--camera", "camera.toml", "--threads", "1", "-o", "-", "-o", "r.csv", "-o", "r.mp4"]
        command = [sys.executable, "-m", "peddet", "detect", "a.h264", *options]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            for line in process.stdout or ():
                if (frame := json.loads(line)["frame"]) % (FRAMES // MARKS) == FRAMES // MARKS - 1000:
                    print(f"frame {frame:,}: {psutil.Process(process.pid).memory_info().rss / 2**20:.1f} MiB")


if __name__ == "__main__":
    main()
