"""The job of `peddet label`: frames from recordings, with a model's boxes as labels to correct."""

import bisect
import hashlib
import itertools
import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from peddet import boxes
from peddet.compute.threads import cores, limited
from peddet.detection.detections import Detections
from peddet.detection.detector import Detector
from peddet.detection.features import tone
from peddet.errors import PeddetError, UsageError
from peddet.evaluation import coco
from peddet.evaluation.label_files import RAW_FOLDER
from peddet.evaluation.labelled import LabelledFrame, LabelledSet, picture_digest
from peddet.files import atomic
from peddet.output.drawing import viewable
from peddet.output.writers import Names
from peddet.report.review_folder import MARKS, ReviewFolder, is_review
from peddet.runs.review import found_again
from peddet.sources.source import Control, Excerpt, Source
from peddet.streaming import storage
from peddet.streaming.events import Tally
from peddet.streaming.steps import Settings
from peddet.streaming.stream import FrameResult, Stream, search_pool

EVERY = 30  # of a video's frames, unless the user says
LEAST_CHANGE = 0.08  # of the tone range, in some cell of a thumbnail
SAME_PERSON = 0.3  # the IoU of boxes in neighbouring frames
CLOSEST = 0.25  # how near two doubtful frames may be, as a share of the distance between evenly spaced ones
MARKED = 1e6  # the doubt of a frame in which a reader found the model wrong
_THUMBNAIL = (80, 64)


@dataclass
class Drafts:
    """One batch of a set, with its own labels and images, so that no corrected file is ever rewritten."""

    folder: Path
    earlier: Sequence[LabelledFrame] = ()  # in the set's other batches
    frames: list[LabelledFrame] = field(default_factory=list)
    alike: int = 0
    known: int = 0  # frames that the set had already

    def __post_init__(self) -> None:
        self._names = Names()
        self._digests = {picture_digest(frame.read()) for frame in self.earlier if frame.path.exists()}

    @classmethod
    def next_in(cls, labelled_set: Path) -> "Drafts":
        """The first batch is the set's folder itself, and later ones lie inside it."""
        earlier: list[LabelledFrame] = []
        batch, number = cls(labelled_set), 1
        while (taken := batch._contents()) and not batch._is_unfinished_and_untouched():
            if "labels.json" not in taken:
                raise UsageError(batch.folder, f"has {taken[0]} but no labels.json to add to", "name a new folder")
            earlier += coco.read_labels(batch.labels.path).frames
            number += 1
            batch = cls(labelled_set / f"batch-{number}")
        atomic.check_writable(batch.folder, is_folder=True)
        return cls(batch.folder, earlier)

    def earlier_indices(self, source_name: str) -> list[int]:
        """Of the frames that the set has from a source of this name."""
        names = (frame.path.stem.rpartition("-") for frame in self.earlier)
        return [int(index) for name, _, index in names if name.endswith(source_name) and index.isdecimal()]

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
            if picture_digest(viewable(heat)) in self._digests:
                self.known += 1
                continue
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

    def _contents(self) -> list[str]:
        return [name for name in ("labels.json", "images", RAW_FOLDER) if os.path.lexists(self.folder / name)]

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


def doubts(frames: Iterable[tuple[int, Detections]], are_consecutive: bool) -> dict[int, float]:
    """By frame number. A box at even odds counts as one doubt, and so does a person who flickers."""
    doubt: dict[int, float] = {}
    recent: deque[tuple[int, np.ndarray]] = deque(maxlen=3)
    for index, found in frames:
        confidence = np.r_[found.confidence, found.view.faint.confidence if found.view else []]
        doubt[index] = float((4 * confidence * (1 - confidence)).sum())
        recent.append((index, found.xyxy))
        if are_consecutive and len(recent) == 3:
            (_, before), (middle, now), (_, after) = recent
            lost = _are_among(before, after) & ~_are_among(before, now)
            fleeting = ~_are_among(now, before) & ~_are_among(now, after)
            doubt[middle] += int(lost.sum() + fleeting.sum())
    return doubt


def _are_among(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return boxes.iou(some, others).max(axis=1, initial=0) >= SAME_PERSON


def most_doubtful(
    drives: Sequence[Mapping[int, float]], count: int, taken: Sequence[Collection[int]]
) -> list[list[int]]:
    """The frames to label in each drive, none of them near another or near one that is `taken`.

    A drive's doubts count for less as it gives more frames, so that one hard drive does not crowd out the rest.
    """
    gap = CLOSEST * sum(max(drive) - min(drive) + 1 for drive in drives if drive) / (count + sum(map(len, taken)))
    ranked = []
    for number, (drive, earlier) in enumerate(zip(drives, taken, strict=True)):
        used, given = sorted(earlier), 0
        for index in sorted(drive, key=drive.__getitem__, reverse=True):
            place = bisect.bisect(used, index)
            if given < count and all(abs(index - other) >= gap for other in used[max(place - 1, 0) : place + 1]):
                used.insert(place, index)
                ranked.append((-drive[index] / (1 + given * len(drives) / count), given, number, index))
                given += 1
    chosen = sorted(ranked)[:count]
    return [sorted(index for *_, own, index in chosen if own == number) for number in range(len(drives))]


def _reviewed_drives(
    review: ReviewFolder, only_marked: bool, tally: Tally, topic: str | None
) -> Iterator[tuple[Source, dict[int, float]]]:
    """With the doubts of what the model saw in the review. The frames of needless events are the most doubtful."""
    review.check()
    needless = review.marked_needless()
    if only_marked and not needless:
        remedy = f"save the page's marks as {review.path / MARKS}, or add --doubtful N"
        raise UsageError(review.path, "has no event that is marked as needless", remedy)
    for drive in review.drives():
        if not (source := found_again(drive, topic)):
            tally.fail(PeddetError(drive.name, "is no longer there", "run the review again with its new place"))
            continue
        files = (storage.load(review.seen(drive, number), drive.name) for number in range(drive.search.files))
        doubt = doubts(
            ((stamp.number, found) for stamp, found in itertools.chain.from_iterable(files)), source.is_video
        )
        indices = list(doubt)
        marked = {indices[moment.frame]: MARKED for own, moment in needless if own.id == drive.id}
        yield source, marked if only_marked else doubt | marked


def label(
    detector: Detector,
    names: Sequence[str],
    folder: Path,
    tally: Tally,
    *,
    every: int | None = None,
    doubtful: int | None = None,
    topic: str | None = None,
    threads: int | None = None,
) -> Drafts:
    """Unless `every` is given, stills are not thinned, and neither is a video that is searched for doubtful frames."""
    drafts, control = Drafts.next_in(folder), tally.control
    with limited(), tally.stopping_between_frames(), search_pool(detector, threads or cores()) as pool:

        def results(source: Source, step: int, control: Control) -> Iterator[FrameResult]:
            until_stopped = itertools.takewhile(lambda _: not control.stop.is_set(), source.frames(control))
            frames = tqdm(until_stopped, source.name, unit="frame", leave=False, disable=None)
            return Stream(detector, source, Settings(), control, pool).results(itertools.islice(frames, 0, None, step))

        reviews = [ReviewFolder(Path(name)) for name in names if is_review(Path(name))]
        sources = tally.find([name for name in names if not is_review(Path(name))], topic=topic)
        drives = [drive for review in reviews for drive in _reviewed_drives(review, doubtful is None, tally, topic)]
        for source in sources:
            if doubtful is None:
                step = every or (EVERY if source.is_video else 1)
                drafts.add(source.name, results(source, step, control), detector.exclude)
            elif source.is_live:
                raise UsageError("--doubtful", f"reads each source twice, and {source.name} is live", "record it first")
            else:
                seen = ((one.frame.index, one.findings.found) for one in results(source, every or 1, control))
                drives.append((source, doubts(seen, are_consecutive=source.is_video and every in (None, 1))))

        chosen = [sorted(doubt) for _, doubt in drives]
        if doubtful:
            taken = [drafts.earlier_indices(source.name) for source, _ in drives]
            chosen = most_doubtful([doubt for _, doubt in drives], doubtful, taken)
        for (source, _), indices in zip(drives, chosen, strict=True):
            if indices:
                excerpt = Excerpt([(index - 0.5, index + 0.5) for index in indices], fps=1)
                drafts.add(source.name, results(source, 1, replace(control, excerpt=excerpt)), detector.exclude)
        if drafts.frames:
            drafts.write_labels(complete=not control.stop.is_set())
    return drafts
