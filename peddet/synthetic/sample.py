"""Synthetic scenes as files: a clip, and labelled frames in four splits."""

from collections.abc import Mapping
from pathlib import Path

import cv2

from peddet import atomic
from peddet.datasets import coco
from peddet.datasets.labelled import LabelledFrame, LabelledSet
from peddet.errors import UsageError
from peddet.output.video import video_writer
from peddet.synthetic.scenes import HEIGHT, RATE, WIDTH, Scene

CLIP_NAME = "synthetic-street.mp4"
CLIP_SEED, CLIP_FRAMES = 7, 120
SCENES = {"train": 12, "val": 4, "test": 4, "extern": 4}
FRAMES_A_SCENE, FRAME_STEP = 4, 40


def write_sample(folder: Path) -> None:
    """The clip in `folder`, and the labelled set in its subfolder `labelled`."""
    for path in (folder / CLIP_NAME, folder / "labelled"):
        if path.exists():
            raise UsageError(path, "already exists", "remove it or name another folder")
    atomic.check_writable(folder, is_folder=True)
    write_clip(folder / CLIP_NAME)
    write_labelled(folder / "labelled")


def write_clip(path: Path) -> None:
    scene = Scene(CLIP_SEED)
    with video_writer(path) as add:
        for index in range(CLIP_FRAMES):
            add(cv2.cvtColor(scene.image(index), cv2.COLOR_GRAY2BGR), index / RATE)


def write_labelled(folder: Path, scenes: Mapping[str, int] = SCENES) -> None:
    seed = 100
    for split, count in scenes.items():
        frames: list[LabelledFrame] = []
        for _ in range(count):
            seed += 1
            scene, sequence = Scene(seed, walkers=2 + seed % 3), f"synthetic-{seed}"
            for index in range(0, FRAMES_A_SCENE * FRAME_STEP, FRAME_STEP):
                path = folder / "images" / f"{sequence}-{index:03d}.jpg"
                atomic.write(
                    path, cv2.imencode(".jpg", scene.image(index), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
                )
                labels = scene.labels(index)
                frames.append(LabelledFrame(len(frames) + 1, path, *labels, (WIDTH, HEIGHT), "synthetic", sequence))
        coco.write_labels(LabelledSet(folder / f"{split}.json", frames, synthetic=True))
