"""The job of `peddet label`: frames from recordings, with a model's boxes as labels to correct."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from peddet import boxes
from peddet.compute.threads import cores, limited
from peddet.detection.detector import Detector
from peddet.detection.features import tone
from peddet.errors import UsageError
from peddet.evaluation import coco
from peddet.evaluation.label_files import RAW_FOLDER
from peddet.evaluation.labelled import LabelledFrame, LabelledSet
from peddet.files import atomic
from peddet.output.drawing import viewable
from peddet.output.writers import Names
from peddet.streaming.steps import Settings
from peddet.streaming.stream import FrameResult, Stream, search_pool
from peddet.streaming.tally import Tally

LEAST_CHANGE = 0.08  # of the tone range, in some cell of a thumbnail
_THUMBNAIL = (80, 64)


@dataclass
class Drafts:
    folder: Path
    frames: list[LabelledFrame] = field(default_factory=list)
    alike: int = 0
    _names: Names = field(default_factory=Names)

    def __post_init__(self) -> None:
        taken = [name for name in ("labels.json", "images", RAW_FOLDER) if os.path.lexists(self.folder / name)]
        if taken and not self._is_unfinished_and_untouched():
            raise UsageError(self.folder, f"already has {taken[0]}, which may be corrected work", "name a new folder")
        atomic.check_writable(self.folder, is_folder=True)

    def add(self, source_name: str, results: Iterable[FrameResult], excluded: np.ndarray) -> None:
        """Write one source's frames, without those that hardly differ from the last one kept.

        The (n, 4) `excluded` regions become ignore regions, since people in them get no box.
        """
        sequence = self._names.unique(source_name)
        last = None
        for result in results:
            heat, crop = result.area.heat, result.area.crop
            thumbnail = cv2.resize(tone.normalise(heat), _THUMBNAIL, interpolation=cv2.INTER_AREA)
            if last is not None and abs(thumbnail - last).max() < LEAST_CHANGE:
                self.alike += 1
                continue
            last = thumbnail
            name = f"{sequence}-{result.frame.index:06d}"
            if heat.dtype != np.uint8:
                suffix = ".png" if heat.dtype == np.uint16 else ".tiff"
                self._save(Path(RAW_FOLDER, name + suffix), heat)
            picture = self._save(Path("images", f"{name}.png"), viewable(heat))
            people = (result.found.xyxy - crop.offset).round(1)
            size = crop.width, crop.height
            ignored = (excluded - crop.offset).clip(0.0, size * 2)
            ignored = ignored[boxes.areas(ignored) > 0]
            self.frames.append(LabelledFrame(len(self.frames) + 1, picture, people, ignored, size, sequence=sequence))

    @property
    def labels(self) -> LabelledSet:
        return LabelledSet(self.folder / "labels.json", self.frames, model_labelled=True)

    def write_labels(self, complete: bool) -> None:
        coco.write_labels(self.labels)
        if complete:
            self._marker.unlink()
        else:
            atomic.write(self._marker, self._labels_digest())

    @property
    def _marker(self) -> Path:
        """Exists until the set is complete, and holds the digest of the labels as they were left."""
        return self.folder / ".unfinished"

    def _is_unfinished_and_untouched(self) -> bool:
        return self._marker.exists() and self._marker.read_bytes() == self._labels_digest()

    def _labels_digest(self) -> bytes:
        path = self.labels.path
        return hashlib.sha256(path.read_bytes()).digest() if path.exists() else b""

    def _save(self, name: Path, image: np.ndarray) -> Path:
        if not self._marker.exists():
            atomic.write(self._marker, b"")
        atomic.write(self.folder / name, cv2.imencode(name.suffix, image)[1].tobytes())
        return self.folder / name


def label(
    detector: Detector,
    names: Sequence[str],
    folder: Path,
    every: int,
    tally: Tally,
    topic: str | None = None,
    threads: int | None = None,
) -> Drafts:
    drafts = Drafts(folder)
    control = tally.control
    with limited(), tally.stopping_between_frames(), search_pool(detector, threads or cores()) as pool:
        for source in tally.find(names, topic=topic):
            until_stopped = itertools.takewhile(lambda _: not control.stop.is_set(), source.frames(control))
            frames = tqdm(until_stopped, source.name, unit="frame", leave=False, disable=None)
            sampled = itertools.islice(frames, 0, None, every)
            stream = Stream(detector, source, Settings(), control, pool)
            drafts.add(source.name, stream.results(sampled), detector.exclude)
        if drafts.frames:
            drafts.write_labels(complete=not control.stop.is_set())
    return drafts
