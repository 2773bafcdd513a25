"""The job of `peddet label`: from recordings to a set of frames with draft labels."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from peddet.compute.threads import cores, limited
from peddet.datasets.drafts import Drafts
from peddet.detector import Detector, finder_of
from peddet.streaming.stream import Settings, Stream
from peddet.streaming.tally import Tally, stopping_between_frames


def label(
    detector: Detector,
    names: Sequence[str],
    folder: Path,
    every: int,
    tally: Tally,
    topic: str | None = None,
    threads: int | None = None,
) -> Drafts:
    finder, settings = finder_of(detector), Settings(threads=threads or cores())
    drafts = Drafts(folder)
    listener = tally.listener()
    with limited(), stopping_between_frames(listener, tally):
        for source in tally.find(names, topic=topic):
            until_stopped = itertools.takewhile(lambda _: not listener.stop.is_set(), source.frames(listener))
            frames = tqdm(until_stopped, source.name, unit="frame", leave=False, disable=None)
            sampled = itertools.islice(frames, 0, None, every)
            drafts.add(source.name, Stream(finder, source, listener, settings).results(sampled), finder.excluded)
        if drafts.frames:
            drafts.write_labels(complete=not listener.stop.is_set())
    return drafts
