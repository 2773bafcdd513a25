"""`peddet detect`"""

import itertools
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import typer
from tqdm import tqdm

from peddet.cli import options
from peddet.cli.console import complain, counted, say
from peddet.errors import PeddetError

if TYPE_CHECKING:
    from peddet.detection.detector import Detector
    from peddet.output.destinations import Job

_OUTPUT_HELP = (
    "Write this and nothing else: .jsonl, .csv, .json (COCO results), .txt (MOTChallenge), .mp4, an image, "
    "a folder/ of stills, or - for JSON Lines on standard output. May be repeated."
)


def detect(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Videos, images, folders or globs.")],
    output: Annotated[list[str] | None, typer.Option("--output", "-o", metavar="OUT", help=_OUTPUT_HELP)] = None,
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="NAME|FILE", help="default, paper or a model file.")
    ] = "default",
    confidence: Annotated[
        float | None,
        typer.Option(metavar="P", min=0, max=1, callback=options.finite, help="The least confidence to report."),
    ] = None,
    min_height: options.MinHeight = None,
    max_candidates: options.MaxCandidates = None,
    threads: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=256, help="Without it: one thread detects, and all may encode video."),
    ] = None,
    candidates: Annotated[bool, typer.Option("--candidates", help="Draw segmentation beside detections.")] = False,
) -> None:
    """Find people in videos and images.

    Without -o, NAME.peddet.mp4 (or annotated stills) and NAME.peddet.jsonl go into the current folder.
    """
    from peddet.detection import storage
    from peddet.detection.detector import Detector
    from peddet.output import destinations
    from peddet.sources.source import find_sources
    from peddet.threads import limited

    detector = Detector(model, confidence, min_height, max_candidates=max_candidates)
    tally, found = _Tally(), []
    for named in sources:
        try:
            found += find_sources(named)
        except PeddetError as error:
            tally.fail(error)
    with limited(threads or 1):
        for job in destinations.plan(found, output or (), [storage.locate(model)]) if found else ():
            if tally.status != 130:
                _run(job, detector, candidates, threads or 0, tally)
    if tally.frames:
        say(tally.summary())
    raise typer.Exit(tally.status)


@dataclass
class _Tally:
    frames: int = 0
    people: int = 0
    seconds: float = 0
    detecting: float = 0
    written: list[str] = field(default_factory=list)
    status: int = 0

    def fail(self, error: PeddetError) -> None:
        complain(error)
        self.status = 1

    def summary(self) -> str:
        counts = f"{counted(self.frames, 'frame')}, {counted(self.people, 'person', 'people')} found in them"
        speed = f"{self.frames / self.seconds:.0f} frames a second ({self.frames / self.detecting:.0f} detecting alone)"
        return "\n".join([f"{counts}, {speed}", *(f"wrote {name}" for name in self.written)])


def _run(job: "Job", detector: "Detector", draw_candidates: bool, encoder_threads: int, tally: _Tally) -> None:
    from peddet.output import destinations

    frames = (frame for source in job.sources for frame in source.frames(on_error=tally.fail))
    first = next(frames, None)
    if first is None:  # earlier results stay as they are
        return
    if not tally.frames:
        detector.warmup(first.image.shape)
    started = time.perf_counter()
    with destinations.opened(job.destinations, encoder_threads) as write:
        try:
            title, total = job.sources[0].name, _total(job)
            for frame in tqdm(itertools.chain([first], frames), title, total, unit="frame", leave=False, disable=None):
                before = time.perf_counter()
                found, proposed = detector.with_candidates(frame.image)
                tally.detecting += time.perf_counter() - before
                write(destinations.Result(frame, found, proposed if draw_candidates else None))
                tally.frames += 1
                tally.people += len(found)
        except KeyboardInterrupt:
            say("interrupted; keeping the frames done so far")
            tally.status = 130
    tally.seconds += time.perf_counter() - started
    tally.written += [str(place) for place in job.destinations if place.path != destinations.STANDARD_OUTPUT]


def _total(job: "Job") -> int | None:
    with suppress(PeddetError):  # reading the frames will report it
        counts = [source.count() for source in job.sources]
        return sum(filter(None, counts)) if all(counts) else None
    return None
