"""The job of `peddet label`: from recordings to a set of frames with draft labels."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from peddet.compute.threads import limited
from peddet.datasets.drafts import Drafts
from peddet.detector import Detector, finder_of
from peddet.streaming.stream import Stream
from peddet.streaming.tally import Tally, stopping_between_frames


def label(
    detector: Detector, names: Sequence[str], folder: Path, every: int, tally: Tally, topic: str | None = None
) -> Drafts:
    drafts = Drafts(folder)
    listener = tally.listener()
    with limited(), stopping_between_frames(listener, tally):
        for source in tally.find(names, topic=topic):
            until_stopped = itertools.takewhile(lambda _: not listener.stop.is_set(), source.frames(listener))
            frames = tqdm(until_stopped, source.name, unit="frame", leave=False, disable=None)
            sampled = itertools.islice(frames, 0, None, every)
            drafts.add(source.name, Stream(finder_of(detector), source, listener).results(sampled))
        if drafts.frames:
            drafts.write_labels(complete=not listener.stop.is_set())
    return drafts
