"""Whether real video is left as it is, and turned video is noticed: footage_study.py VIDEO... [--model MODEL]

It prints each video's notices, and the share of the run's CPU time that went into looking for a turned picture and for
small people. With --turn N, the first N frames of each are also streamed in the three other rotations.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

import peddet
from peddet.sources.finding import find_sources
from peddet.streaming import survey

SPENT: list[float] = []  # seconds


def timed(search: Callable[..., Any]) -> Callable[..., Any]:
    def timed_search(*arguments: Any) -> Any:
        started = time.process_time()
        result = search(*arguments)
        SPENT.append(time.process_time() - started)
        return result

    return timed_search


def run(detector: peddet.Detector, source: Any, frames: int | None = None) -> tuple[int, list[str]]:
    """The number of boxes, and the notices."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", peddet.PeddetWarning)
        count = sum(len(found) for _, found in itertools.islice(detector.stream(source), frames))
    return count, [str(notice.message) for notice in said]


def turned_back(detector: peddet.Detector, path: Path, frames: int) -> Iterable[bool]:
    images = [frame.image for frame in itertools.islice(find_sources(path)[0].frames(), frames)]
    counts = [run(detector, images)[0]]
    for quarters in (1, 2, 3):
        count, notices = run(detector, [np.rot90(image, quarters) for image in images])
        counts.append(count)
        yield any(f"--rotate {90 * quarters} " in notice for notice in notices)
    print(f"  boxes as it is, and turned: {counts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--frames", type=int, help="stop each video after so many")
    parser.add_argument("--turn", type=int, default=0)
    arguments = parser.parse_args()
    detector = peddet.Detector(arguments.model)
    detector.warmup()
    vars(survey)["search"] = timed(survey.search)  # the further searches are all that the checks cost

    started, noticed = time.process_time(), 0
    for path in arguments.videos:
        count, notices = run(detector, path, arguments.frames)
        noticed += bool(notices)
        print(f"{path.name}: {count:,} boxes", *notices, sep="\n  ", flush=True)
    seconds = time.process_time() - started
    share = sum(SPENT) / seconds
    print(f"{noticed} of {len(arguments.videos)} drew a notice. The checks took {share:.1%} of {seconds:.0f} s of CPU.")
    if arguments.turn:
        results = [one for path in arguments.videos for one in turned_back(detector, path, arguments.turn)]
        print(f"{sum(results)} of {len(results)} turned videos were turned back.")


if __name__ == "__main__":
    main()
