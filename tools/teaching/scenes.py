"""Model-labelled frames from unlabelled videos.

DETR and peddet's own model make different mistakes. A person is whom both find, or DETR finds for certain, and
whatever else either of them suspects is an ignore region. The rest, with its faint false alarms, is background.
"""

from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from peddet import boxes
from peddet.detection.features import tone
from peddet.detection.model import Model
from peddet.evaluation import coco
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.sources.video import Video
from peddet.training.mining import spread
from teaching.detr import Detr

TEACHER_ZOOM, OWN_ZOOM = 1.25, 1.5  # both miss fewer small people in an enlarged frame
TEACHER_SUSPECTS, TEACHER_IS_CERTAIN, OWN_SUSPECTS = 0.5, 0.98, 0.4
SAME_PERSON_IOU = 0.6
RESERVED = ("0117_1620", "0114_1609")  # for choosing among models


def write_labels(videos: Path, path: Path, model: Model, frames_a_video: int) -> None:
    """A COCO file at `path`, with its frames beside it."""
    teacher, frames = Detr(), []
    path.parent.mkdir(parents=True, exist_ok=True)
    taught = [video for video in sorted(videos.glob("*.mp4")) if video.stem not in RESERVED]
    for video in tqdm(taught, "labelling scenes", unit="video", leave=False, disable=None):
        every = list(Video(video).frames())
        for frame in spread(every, min(frames_a_video, len(every) // 4)):
            still = path.with_name(f"{video.stem}-{frame.index:03}.png")
            cv2.imwrite(str(still), frame.image)
            image = cv2.imread(str(still), cv2.IMREAD_ANYDEPTH)
            assert image is not None
            size = image.shape[1], len(image)
            frames.append(LabelledFrame(still.stem, still, *_labels(image, teacher, model), size, "m3svd", video.stem))
    coco.write_labels(LabelledSet(path, frames, model_labelled=True))


def _labels(image: np.ndarray, teacher: Detr, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The people and the ignore regions."""
    return _agreed(*_teachers_suspects(image, teacher), _own_suspects(image, model))


def _agreed(found: np.ndarray, chances: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    agreed = boxes.iou(boxes.with_aspect(found), boxes.with_aspect(own)).max(axis=1, initial=0) >= SAME_PERSON_IOU
    sure = agreed | (chances > TEACHER_IS_CERTAIN)
    on_people = boxes.iou(boxes.with_aspect(own), boxes.with_aspect(found[sure])).max(axis=1, initial=0) >= 0.5
    return found[sure], np.vstack([found[~sure], own[~on_people]])


def _teachers_suspects(image: np.ndarray, teacher: Detr) -> tuple[np.ndarray, np.ndarray]:
    brightened = tone.normalise(image).clip(0, 1) ** 0.75
    found, chances = teacher.people(cv2.resize(brightened, None, fx=TEACHER_ZOOM, fy=TEACHER_ZOOM))
    kept = boxes.suppress(found, chances, overlap=SAME_PERSON_IOU, of_smaller=False)
    kept = kept[chances[kept] > TEACHER_SUSPECTS]
    return found[kept] / TEACHER_ZOOM, chances[kept]


def _own_suspects(image: np.ndarray, model: Model) -> np.ndarray:
    plain = model.detect(image)[0]
    other = model.detect(cv2.resize(image[:, ::-1], None, fx=OWN_ZOOM, fy=OWN_ZOOM))[0]
    found = np.vstack([plain.xyxy, boxes.mirrored(other.xyxy / OWN_ZOOM, image.shape[1])])
    return found[np.r_[plain.confidence, other.confidence] > OWN_SUSPECTS]
