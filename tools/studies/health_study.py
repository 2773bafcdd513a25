"""Whether sound video is called sound, and spoiled video is not: health_study.py VIDEO... [--spoil VIDEO...]

The faults are synthetic. Each spoiled video runs for two seconds from its middle, and is then stopped or dimmed.
"""

import argparse
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from peddet.detection.detections import thumbnail_of
from peddet.sources.heat.reader import heat_of
from peddet.sources.video import Video
from peddet.streaming.clock import Tick
from peddet.streaming.health import HealthCheck
from peddet.streaming.motion import Vehicle

RATE = 30
CRF_28 = ("libx264", {"preset": "veryfast", "crf": "28"})
CONSTANT_RATE = {"preset": "veryfast", "tune": "zerolatency", "b": "300k", "maxrate": "300k", "bufsize": "150k"}
CODECS = [
    ("libx264", {"preset": "veryfast", "crf": "23", "g": "25"}),
    ("libx264", CONSTANT_RATE | {"g": "25"}),
    ("libx264", CONSTANT_RATE | {"intra-refresh": "1", "g": "25"}),
    ("mpeg4", {"b": "300k", "g": "12"}),
    ("mjpeg", {"b": "2M"}),
    ("libvpx", {"b": "300k", "g": "25", "deadline": "realtime"}),
]
LOSSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "covered": lambda image: np.full(image.shape, 120),
    "a tenth of the contrast": lambda image: 110 + 0.1 * image,
    "blurred by 2% of the width": lambda image: cv2.GaussianBlur(image, (0, 0), 0.02 * image.shape[1]),
    "blurred by 1% of the width": lambda image: cv2.GaussianBlur(image, (0, 0), 0.01 * image.shape[1]),
}


def read(path: Path) -> tuple[list[np.ndarray], float]:
    """The heat of each frame, and the frames a second."""
    frames = list(Video(path).frames())
    return [heat_of(frame.image, None, subject=None) for frame in frames], frames[-1].index / (frames[-1].time or 1)


def eight_bits(images: list[np.ndarray]) -> list[np.ndarray]:
    if images[0].dtype == np.uint8:
        return images
    low, high = np.percentile(images[::10], (0.1, 99.9))
    return [((image - low) * 255 / (high - low)).clip(0, 255).astype(np.uint8) for image in images]


def encoded(images: Sequence[np.ndarray], codec: str, options: dict[str, str], rate: float = RATE) -> list[np.ndarray]:
    file = io.BytesIO()
    height, width = (side - side % 2 for side in images[0].shape)
    with av.open(file, "w", format="matroska") as container:
        track = container.add_stream(codec, round(rate), dict(options), width=width, height=height, thread_count=1)
        assert isinstance(track, av.VideoStream)
        track.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for image in images:
            container.mux(track.encode(av.VideoFrame.from_ndarray(image[:height, :width].copy(), format="gray")))
        container.mux(track.encode(None))
    with av.open(io.BytesIO(file.getvalue()), "r") as video:
        return [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]


def healths(images: Sequence[np.ndarray], rate: float = RATE, speed: float | None = None) -> np.ndarray:
    check = HealthCheck(tracks=False)
    ticks = (Tick(index / rate, 1 / rate if index else 0, is_new_recording=not index) for index in range(len(images)))
    pairs = zip(images, ticks, strict=True)
    return np.array([check.see(thumbnail_of(image), tick, Vehicle(speed), "clip").health for image, tick in pairs])


def with_clock(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [cv2.putText(image.copy(), f"{k / RATE:06.3f}", (8, 16), 0, 0.5, 255) for k, image in enumerate(images)]


def spoil(path: Path) -> None:
    images = eight_bits(read(path)[0])
    start = len(images) // 2
    moving, later = images[start : start + 2 * RATE], images[start + 2 * RATE : start + 4 * RATE]
    stopped = moving + moving[-1:] * 3 * RATE
    runs = [encoded(video, *codec) for video in (stopped, with_clock(stopped)) for codec in CODECS]
    slack = 3  # frames
    standing = sum((healths(run)[4 * RATE + slack :] == "frozen").all() for run in runs)
    driving = sum((healths(run, speed=10)[5 * RATE // 2 + slack :] == "frozen").all() for run in runs)
    print(
        f"{path.name}: of {len(runs)} stops, {standing} are frozen from 2.1 s on, and {driving} from 0.6 s with a speed"
    )
    rng = np.random.default_rng(0)
    for name, loss in LOSSES.items():
        lost = [(loss(image) + rng.normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8) for image in later]
        print(f"  {name}: {(healths(moving + lost)[3 * RATE :] == 'blind').mean():.0%} blind after a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path)
    parser.add_argument("--spoil", nargs="+", type=Path, default=[])
    arguments = parser.parse_args()
    frames = faulty = faulty_again = 0
    for path in arguments.videos:
        images, rate = read(path)
        frames += len(images)
        faulty += int((healths(images, rate) != "ok").sum())
        faulty_again += int((healths(encoded(eight_bits(images), *CRF_28, rate), rate) != "ok").sum())
        print(f"up to {path.name}: of {frames:,} frames, {faulty} have a fault, and {faulty_again} at CRF 28")
    for path in arguments.spoil:
        spoil(path)


if __name__ == "__main__":
    main()
