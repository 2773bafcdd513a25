"""Whether sound video is called sound, and spoiled video is not: health_study.py VIDEO... [--spoil VIDEO...]

The faults are synthetic. Each spoiled video runs for two seconds from its middle, and is then changed. Two synthetic
drives are spoiled too. A video whose name has "drive" in it is taken to be from a vehicle at 8 m/s.
"""

import argparse
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from peddet.detection.detections import View, thumbnail_of
from peddet.road.camera import Camera
from peddet.sources.heat.reader import heat_of
from peddet.sources.video import Video
from peddet.streaming.clock import Tick
from peddet.streaming.health import HealthCheck
from peddet.streaming.motion import Vehicle
from peddet.training.synthetic.drives import ordinary_drive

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
SPEED = 8.0
START, END = 2 * RATE, 6 * RATE  # frames
CAMERA = Camera(height=1.2, focal_length=375, pitch=1.0, size=(320, 256))

Change = Callable[[list[np.ndarray], int], np.ndarray]  # from a video and a frame's number to that frame

_RNG = np.random.default_rng(0)


def noisy(image: np.ndarray) -> np.ndarray:
    return (image + 1.5 * _RNG.standard_normal(image.shape, np.float32)).round().clip(0, 255).astype(np.uint8)


def pasted(image: np.ndarray, other: np.ndarray, left: float, top: float, right: float, bottom: float) -> np.ndarray:
    height, width = image.shape
    part = np.s_[round(top * height) : round(bottom * height), round(left * width) : round(right * width)]
    image = image.copy()
    image[part] = other[part]
    return image


def written(image: np.ndarray, text: str, x: float, y: float, size: float = 0.5) -> np.ndarray:
    height, width = image.shape
    return cv2.putText(image.copy(), text, (round(x * width), round(y * height)), 0, size * width / 320, 255, 1)


def with_crosshair(image: np.ndarray, k: int) -> np.ndarray:
    middle = (image.shape[1] // 2, image.shape[0] // 2)
    return cv2.drawMarker(written(image, f"{20 + k // 4 % 9 / 10} C", 0.55, 0.45), middle, 255, 0, 40, 2)


def with_dead_pixels(image: np.ndarray) -> np.ndarray:
    image = image.copy()
    image.flat[np.random.default_rng(1).integers(0, image.size, 60)] = _RNG.choice([0, 255], 60)
    return image


def flat(image: np.ndarray) -> np.ndarray:
    return noisy(np.full(image.shape, 90, np.float32))


def covered(*box: float) -> Change:
    return lambda video, k: pasted(video[k], flat(video[k]), *box)


def stopped(*box: float) -> Change:
    return lambda video, k: pasted(video[k], video[START], *box)


def blurred(share: float) -> Change:
    return lambda video, k: noisy(cv2.GaussianBlur(video[k], (0, 0), share * video[k].shape[1]))


def smeared(video: list[np.ndarray], k: int) -> np.ndarray:
    """Something on the lens is out of focus, and so has a soft edge."""
    share = np.interp(np.linspace(0, 1, video[k].shape[1]), [0.3, 0.45], [0, 1])
    return noisy((1 - share) * video[k] + share * 120)


FAULTS: dict[str, Change] = {
    "covered": covered(0, 0, 1, 1),
    "the left half covered": covered(0, 0, 0.5, 1),
    "the lower 60% covered": covered(0, 0.4, 1, 1),
    "the lower 45% covered": covered(0, 0.55, 1, 1),
    "the middle covered": covered(0.3, 0.3, 0.7, 0.8),
    "the right 60% under a soft cover": smeared,
    "covered, under a crosshair": lambda video, k: with_crosshair(flat(video[k]), k),
    "covered, with blinking pixels": lambda video, k: with_dead_pixels(flat(video[k])),
    "a bouncing 'no signal'": lambda video, k: written(0 * video[k], "NO SIGNAL", k % 70 / 200, 0.3 + k % 50 / 100, 1),
    "a tenth of the contrast": lambda video, k: noisy(110 + 0.1 * video[k]),
    "blurred by 2% of the width": blurred(0.02),
    "blurred by 1% of the width": blurred(0.01),
    "stopped under a timecode": lambda video, k: written(video[START], f"12:00:{k / RATE:05.2f}", 0.3, 0.7),
    "stopped under a crosshair": lambda video, k: with_crosshair(video[START], k),
    "stopped, with blinking pixels": lambda video, k: with_dead_pixels(video[START]),
    "the left half stopped": stopped(0, 0, 0.5, 1),
    "the lower 60% stopped": stopped(0, 0.4, 1, 1),
    "the middle stopped": stopped(0.3, 0.3, 0.7, 0.8),
    "a loop of 0.2 s": lambda video, k: video[START - 6 + k % 6],
    "a loop of 2 s": lambda video, k: video[k % START],
}
HARMLESS: dict[str, Change] = {
    "nothing": lambda video, k: video[k],
    "a blank sky": covered(0, 0, 1, 0.38),
    "a bonnet": lambda video, k: pasted(video[k], video[0][::-1] // 2 + 100, 0, 0.75, 1, 1),
    "black bars": lambda video, k: pasted(0 * video[k], video[k], 0.2, 0.15, 0.8, 0.85),
    "a crosshair and a timecode": lambda video, k: written(with_crosshair(video[k], k), f"{k / RATE:05.2f}", 0.3, 0.7),
    "blinking pixels": lambda video, k: with_dead_pixels(video[k]),
    "shaking": lambda video, k: np.roll(video[k], round(1.4 * np.sin(2.1 * k)), axis=0),
    "a sixth of the gain": lambda video, k: video[k] if k < START else video[k] // 6 + 20,
    "three times the gain": lambda video, k: video[k] // 3 + 20 if k < START else video[k],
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
    """With a speed, the horizon is known to be at the picture's middle."""
    check, (height, width), states = HealthCheck(tracks=False), images[0].shape, []
    road = Camera(height=1.2, focal_length=width).road((height, width)) if speed else None
    for index, image in enumerate(images):
        view = View(image.shape, np.array([0.0, 0, width, height]), thumbnail_of(image), road)
        tick = Tick(index / rate, 1 / rate if index else 0, is_new_recording=not index)
        states.append(check.see(view, tick, Vehicle(speed), "clip").health)
    return np.array(states)


def with_clock(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [written(image, f"{k / RATE:06.3f}", 0.02, 0.07) for k, image in enumerate(images)]


def stop_behind_codecs(name: str, video: list[np.ndarray]) -> None:
    images = video[:START] + [video[START - 1]] * 3 * RATE
    runs = [encoded(one, *codec) for one in (images, with_clock(images)) for codec in CODECS]
    slack = 3  # frames
    standing = sum((healths(run)[4 * RATE + slack :] == "frozen").all() for run in runs)
    driving = sum((healths(run, speed=10)[5 * RATE // 2 + slack :] == "frozen").all() for run in runs)
    print(f"{name}: of {len(runs)} stops, {standing} are frozen from 2.1 s on, and {driving} from 0.6 s with a speed")


def spoil(videos: dict[str, list[np.ndarray]]) -> None:
    """A fault must hold from 1 s after its start in a drive, and else from 2.6 s."""
    print(f"Right (+) or wrong (-), as it is and at CRF 28, for {', '.join(videos)}")
    for kind, change in (FAULTS | HARMLESS).items():
        marks = []
        for name, video in videos.items():
            speed, due = (SPEED, START + RATE) if "drive" in name else (None, START + round(2.6 * RATE))
            images = [video[k] if kind in FAULTS and k < START else change(video, k) for k in range(END)]
            runs = [healths(run, speed=speed) != "ok" for run in (images, encoded(images, *CRF_28))]
            marks.append("".join("-+"[bool(run[due:].all() if kind in FAULTS else not run.any())] for run in runs))
        print(f"{kind:34}", *marks, flush=True)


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
    if arguments.spoil:
        videos = {}
        for path in arguments.spoil:
            images = eight_bits(read(path)[0])
            videos[path.name] = images[len(images) // 2 :][:END]
            stop_behind_codecs(path.name, videos[path.name])
        for seed, pitching in enumerate((0, 0.3)):
            drive = ordinary_drive(seed, CAMERA, END / RATE, pitching)
            videos[f"synthetic drive {seed}"] = [drive.image(k / RATE) for k in range(END)]
        spoil(videos)


if __name__ == "__main__":
    main()
