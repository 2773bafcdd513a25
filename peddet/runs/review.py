"""The job of `peddet review`: many drives in, and out one folder with the moments that matter."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from peddet import errors
from peddet.compute.signals import INTERRUPTED
from peddet.compute.threads import cores
from peddet.errors import PeddetError, UsageError, complain, say, warn
from peddet.files.text import counted
from peddet.report.review_folder import Drive, Result, ReviewFolder, digest, is_review, new_drive
from peddet.runs.review_drive import Method, Task, file_digest, review_drive
from peddet.sources.finding import find_recordings, find_sources, joined_parts, natural_order, stills_joined
from peddet.sources.source import Source
from peddet.streaming import motion
from peddet.streaming.events import WARNING
from peddet.streaming.stream import check_settings, search_pool

_NOT_DONE = "has not been reviewed with these settings yet; run the review again"


@dataclass(frozen=True)
class Options:
    output: Path
    method: Method
    model_name: str
    topic: str | None = None
    threads: int | None = None
    scheduler: str | None = None


@dataclass
class Reviewed:
    folder: ReviewFolder
    drives: list[Drive]
    status: int = 0

    def fail(self, error: object) -> None:
        complain(error)
        self.status = self.status or 1


def search_key(model_file: Path, **settings: Any) -> str:
    """Settings that were not given are left out, so that a later release's new ones do not undo a search."""
    return digest(file_digest([model_file]), {name: value for name, value in settings.items() if value is not None})


def review(names: Sequence[str], options: Options) -> Reviewed:
    """Adds the named drives to the folder, and brings all of its drives up to date."""
    folder = ReviewFolder(options.output.expanduser().absolute())
    folder.check()
    if options.scheduler:
        errors.require("cluster", "distributed", subject="--scheduler")
    reviewed = Reviewed(folder, [])
    sources = _named_sources(names, options, reviewed)
    if not sources:
        return reviewed

    with folder.opened():
        tasks, absent = _planned(folder, sources, options)
        check_settings([task.source for task in tasks], options.method.settings)
        drives = {task.drive.id: _as_far_as_known(task.drive, options.method, _NOT_DONE) for task in tasks}
        work = _on_cluster(tasks, options.scheduler) if options.scheduler else _here(tasks, options)
        try:
            with closing(work):
                for number, drive in enumerate(work, 1):
                    drives[drive.id] = drive
                    _report(drive, f"{number}/{len(tasks)}", reviewed)
        except KeyboardInterrupt:
            complain("interrupted; run the same command again to go on")
            reviewed.status = INTERRUPTED
        reviewed.drives = sorted([*drives.values(), *absent], key=lambda drive: natural_order(Path(drive.name)))
        folder.publish(reviewed.drives, _shown_settings(options), warns=options.method.camera is not None)
        if reviewed.status != INTERRUPTED:
            folder.remove_unused(reviewed.drives)
    return reviewed


def describe(reviewed: Reviewed, output: Path, warns: bool) -> str:
    results = [drive.result for drive in reviewed.drives]
    kinds = [moment.kind for result in results for moment in result.moments]
    people = counted(sum(result.people for result in results), "person", "people")
    lines = [f"{counted(len(results), 'drive')}, {people}, {counted(len(kinds), 'event')}"]
    if warns and (hours := sum(result.sound_seconds for result in results) / 3600):
        warnings = kinds.count(WARNING)
        lines.append(f"{counted(warnings, 'warning')}, or {warnings / hours:,.1f} an hour of footage without faults")
    lines.append(f"wrote {output / reviewed.folder.table.name}")
    lines.append(f"wrote {output / reviewed.folder.page.name}; open it in a browser")
    return "\n".join(lines)


def _named_sources(names: Sequence[str], options: Options, reviewed: Reviewed) -> list[Source]:
    """By absolute paths, since a worker has another current folder."""
    sources: list[Source] = []
    for name in names:
        path = Path(os.path.abspath(Path(name).expanduser()))  # noqa: PTH100 - it drops ".." and keeps links
        try:
            found = find_recordings(path, options.topic, is_review) if path.exists() else _not_a_path(name, options)
            if not found:
                raise PeddetError(name, "holds no videos or bags", "check the path")
            sources += found
        except UsageError:
            raise
        except PeddetError as error:
            reviewed.fail(error)
    if live := next((source for source in sources if source.is_live), None):
        raise UsageError(live.name, "is live, and a review is of recordings", "record it first")
    sources = joined_parts(stills_joined(list({source.files: source for source in sources}.values())), options.topic)
    if options.method.settings.fps:
        return sources
    videos = [source for source in sources if source.is_video]
    for stills in (source for source in sources if not source.is_video):
        subject, remedy = _name_of(_place(stills)), "give --fps if they are the frames of a drive"
        if videos:
            warn(subject, f"its images are left out; {remedy}")
        else:
            reviewed.fail(PeddetError(subject, "images have no times", remedy))
    return videos


def _not_a_path(name: str, options: Options) -> list[Source]:
    """A glob's files. Anything else is live, or is refused under the name that it was given."""
    sources = find_sources(name, topic=options.topic)
    if any(source.is_live for source in sources):
        return sources
    return find_sources(Path(name).expanduser().absolute(), topic=options.topic)


def _place(source: Source) -> Path:
    """The folder of a bag or of stills that are called after it, and else the first file."""
    first = source.files[0]
    fills_a_folder = (source.is_bag or len(source.files) > 1) and source.name == first.parent.resolve().name
    return first.parent if fills_a_folder else first


def _name_of(place: Path) -> str:
    return str(place.relative_to(Path.cwd()) if place.is_relative_to(Path.cwd()) else place)


def _planned(folder: ReviewFolder, sources: Sequence[Source], options: Options) -> tuple[list[Task], list[Drive]]:
    """A task for each named drive and each earlier one, and the earlier drives that are not where they were."""
    method = options.method
    if (log := method.settings.motion) and motion.is_table(log, sources[0]):
        method = replace(method, settings=replace(method.settings, motion=str(Path(log).expanduser().absolute())))
    earlier = folder.drives()
    ids = {drive.id for drive in earlier}
    tasks = []
    for source in sources:
        name, files = _name_of(_place(source)), list(map(str, source.files))
        known = next((one for one in earlier if set(one.files) & set(files)), None)
        known = known or next((one for one in earlier if _has_moved_to(one, source.files)), None)
        drive = replace(known, name=name, files=files) if known else new_drive(name, files)
        while not known and drive.id in ids:  # the same name was given from another folder
            drive.id += "+"
        ids.add(drive.id)
        earlier = [one for one in earlier if one is not known and not set(one.files) & set(files)]
        tasks.append(Task(folder, drive, source, _place(source), method))

    absent = []
    for drive in earlier:
        if again := found_again(drive, options.topic):
            tasks.append(Task(folder, drive, again, _place(again), method))
        elif drive.search.files:
            absent.append(_as_far_as_known(drive, method, "is no longer there, so it is left out"))
            warn(drive.name, f"is no longer there; name its new place, or delete drives/{drive.id} from the review")
    return tasks, absent


def _has_moved_to(drive: Drive, files: Sequence[Path]) -> bool:
    if any(map(os.path.exists, drive.files)):
        return False
    present = [file for file in files if file.exists()]
    has_the_sizes = [file.stat().st_size for file in present] == [state[0] for state in drive.states]
    return has_the_sizes and file_digest(present) == drive.content


def found_again(drive: Drive, topic: str | None) -> Source | None:
    try:
        parts = [source for file in drive.files for source in find_sources(file, topic=topic)]
    except PeddetError:
        return None
    sources = joined_parts(stills_joined(parts), topic)
    return sources[0] if len(sources) == 1 else None


def _as_far_as_known(drive: Drive, method: Method, otherwise: str) -> Drive:
    """Events of other settings must not stand among those of these."""
    if drive.result.key.startswith(method.key):
        return drive
    return replace(drive, result=Result(problems=[f"{drive.name}: {otherwise}"]))


def _here(tasks: Sequence[Task], options: Options) -> Generator[Drive, None, None]:
    with search_pool(options.method.detector, options.threads or cores()) as pool:
        for task in tasks:
            yield review_drive(task, pool)


def _on_cluster(tasks: Sequence[Task], address: str) -> Generator[Drive, None, None]:
    """Dask gives a dead worker's drive to another, which goes on from what is on the disk."""
    from distributed import KilledWorker, as_completed

    from peddet.search.cluster import connect

    longest_first = sorted(
        tasks, key=lambda task: -sum(file.stat().st_size for file in task.source.files if file.exists())
    )
    with connect(address) as client:
        try:
            futures = {client.submit(review_drive, task, pure=False): task for task in longest_first}
            for future in as_completed(futures, loop=client.loop):
                drive = futures[future].drive
                try:
                    yield future.result()
                except KilledWorker:
                    cause = "every worker that took it has died; review it without --scheduler to see why"
                    yield replace(drive, result=Result(problems=[f"{drive.name}: {cause}"]))
        except (OSError, ImportError, CancelledError) as error:
            remedy = "check that it is up and has this version of peddet, then run the same command again"
            raise PeddetError(address, f"the cluster failed ({type(error).__name__})", remedy) from None


def _report(drive: Drive, progress: str, reviewed: Reviewed) -> None:
    for note in drive.notes:
        warn(*note.split(": ", 1))
    for problem in drive.problems:
        reviewed.fail(problem)
    result = drive.result
    say(f"{progress} {drive.name}: {counted(result.frames, 'frame')}, {counted(len(result.moments), 'event')}")


def _shown_settings(options: Options) -> dict[str, str]:
    method = options.method
    settings = {"model": Path(options.model_name).name, "confidence": f"{method.detector.confidence:.2f}"}
    if method.camera:
        settings["camera"] = Path(method.camera_name).name
        settings["warning time"] = f"{method.settings.warn_time:g} s"
        settings["vehicle width"] = f"{method.settings.vehicle_width:g} m"
    return settings
