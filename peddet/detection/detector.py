"""The library's front door."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike

import numpy as np

from peddet.detection import storage
from peddet.detection.detections import Detections
from peddet.sources.frame import MAX_PIXELS, Frame
from peddet.sources.source import find_sources

_GREY_TOLERANCE = 8  # levels by which a video decoder lets the channels of grey drift apart


class Detector:
    """Finds pedestrians in thermal frames where warmer is brighter.

    It keeps nothing between frames, and one instance may be called from several threads.

    Args:
        model: "default", "paper" or the path of a model file.
        confidence: the least confidence to report, from 0 to 1. None takes the model's own threshold.
        min_height: the height in pixels of the smallest people to search for. None takes the model's.
        max_candidates: how many regions of a frame the SVM judges. None takes the model's.

    Raises:
        PeddetError: the model file is missing, damaged or from a newer peddet.
    """

    def __init__(
        self,
        model: str | PathLike[str] = "default",
        confidence: float | None = None,
        min_height: float | None = None,
        *,
        max_candidates: int | None = None,
    ) -> None:
        # Freeing one large block teaches glibc to keep a frame's buffers for the next frame, where it would
        # return them to the system and fault them in again (the dynamic thresholds of mallopt(3)).
        np.empty(30 << 20, np.uint8)
        loaded = storage.load_model(model)
        pipeline = replace(
            loaded.pipeline,
            min_height=_setting("min_height", min_height, loaded.pipeline.min_height, *storage.HEIGHT_RANGE),
            max_candidates=int(
                _setting("max_candidates", max_candidates, loaded.pipeline.max_candidates, *storage.CANDIDATE_RANGE)
            ),
        )
        self._model = replace(
            loaded, pipeline=pipeline, threshold=_setting("confidence", confidence, loaded.threshold, 0, 1)
        )

    @property
    def confidence(self) -> float:
        """The least confidence that is reported."""
        return self._model.threshold

    def __call__(self, frame: np.ndarray) -> Detections:
        """The people in one (height, width) array of uint8, uint16, int16 or floats."""
        return self.with_candidates(frame)[0]

    def with_candidates(self, frame: np.ndarray) -> tuple[Detections, np.ndarray]:
        """The people, and the (n, 4) regions that segmentation proposed, best first."""
        found, candidates = self._model.detect(_checked(frame))
        return found[found.confidence >= self.confidence], candidates.boxes

    def stream(self, source: str | PathLike[str]) -> Iterator[tuple[Frame, Detections]]:
        """Each frame of a video, image, folder or glob, with the people in it. Frames are read one at a time."""
        sources = find_sources(source)
        return ((frame, self(frame.image)) for part in sources for frame in part.frames())

    def warmup(self, shape: tuple[int, ...] = (512, 640)) -> None:
        """Compile now, so that the first real frame is as quick as the rest. `shape` is height and width."""
        # Every compiled loop runs only on a frame that has room for a person.
        room = 2 * round(self._model.pipeline.min_height)
        height, width = (max(side, min(room, 4096)) for side in shape[:2])
        self(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8))


def _setting(name: str, given: float | None, own: float, least: float, most: float) -> float:
    if given is not None and not least <= given <= most:
        raise ValueError(f"{name} must be between {least} and {most}, got {given}")
    return own if given is None else float(given)


def _checked(frame: np.ndarray) -> np.ndarray:
    if not isinstance(frame, np.ndarray):
        raise TypeError(f"expected a numpy array, got {type(frame).__name__}; for files use Detector.stream")
    if frame.dtype.kind != "f" and frame.dtype.name not in ("uint8", "uint16", "int16"):
        raise TypeError(f"expected uint8, uint16, int16 or floats, got {frame.dtype}; convert it with astype")
    if not frame.size:
        raise ValueError(f"expected a frame of shape (height, width), got an empty array of shape {frame.shape}")
    if frame.ndim == 3 and frame.shape[2] in (1, 3, 4):
        if np.ptp(frame[::4, ::4, :3], axis=2).mean() > (_GREY_TOLERANCE if frame.dtype == np.uint8 else 0):
            raise ValueError(f"expected one channel of heat, got colour of shape {frame.shape}; save it white-hot")
        frame = frame[..., min(1, frame.shape[2] - 1)]
    if frame.ndim != 2:
        raise ValueError(f"expected one frame of shape (height, width), got {frame.shape}")
    if frame.size > MAX_PIXELS:
        raise ValueError(f"expected at most {MAX_PIXELS:,} pixels, got shape {frame.shape}; scale it down")
    return np.asarray(frame)
