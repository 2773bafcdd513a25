"""Where `detect` writes: choosing the outputs and checking them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from peddet import atomic, extras
from peddet.errors import UsageError
from peddet.output import text_formats
from peddet.sources.source import Source
from peddet.sources.stills import is_image

STANDARD_OUTPUT = Path("-")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Destination:
    path: Path
    is_folder: bool = False

    @classmethod
    def named(cls, name: str) -> "Destination":
        path = Path(name).expanduser()
        return cls(path, name != "-" and (not path.suffix or name.endswith(("/", "\\")) or path.is_dir()))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def __str__(self) -> str:
        return f"{self.path}/" if self.is_folder else str(self.path)


@dataclass(frozen=True)
class Job:
    """Sources whose results go to the same outputs."""

    sources: Sequence[Source]
    destinations: Sequence[Destination]

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    @property
    def draws(self) -> bool:
        return any(place.is_folder or place.suffix in (".mp4", *PICTURE_SUFFIXES) for place in self.destinations)


def plan(sources: Sequence[Source], outputs: Sequence[str], other_inputs: Iterable[Path] = ()) -> list[Job]:
    """One job for the named outputs or, with none, a job for each source with outputs named after it."""
    if outputs:
        jobs = [Job(sources, list(dict.fromkeys(map(Destination.named, outputs))))]
    else:
        names = Names()
        jobs = [Job([source], _defaults(source, names.unique(source.name))) for source in sources]
    checked = [(job, place) for job in jobs for place in job.destinations if place.path != STANDARD_OUTPUT]
    inputs = [file for source in sources for file in source.files]
    image_folders = {folder for file in filter(is_image, inputs) for folder in (file.parent, file.resolve().parent)}
    atomic.refuse_overwriting((place.path for _, place in checked), (*inputs, *other_inputs, *image_folders))
    for job, place in checked:
        _check_fits(place, job.sources)
        atomic.check_writable(place.path, place.is_folder)
    return jobs


def _defaults(source: Source, name: str) -> list[Destination]:
    if source.is_video or len(source.files) == 1:
        pictures = Destination(Path(f"{name}.peddet.{'mp4' if source.is_video else 'png'}"))
    else:
        pictures = Destination(Path(f"{name}.peddet"), is_folder=True)
    return [pictures, Destination(Path(f"{name}.peddet.jsonl"))]


def _check_fits(destination: Destination, sources: Sequence[Source]) -> None:
    if destination.is_folder:
        return
    one_sequence = len(sources) == 1 or not any(source.is_video for source in sources)
    is_numbered = destination.suffix in (".txt", ".mcap")  # only a frame's number or stamp tells it from another
    if destination.suffix in PICTURE_SUFFIXES:
        if len(sources) > 1 or sources[0].is_video or len(sources[0].files) > 1:
            raise UsageError(destination, "an image holds one frame", "name a folder or an .mp4 for several")
    elif destination.suffix not in (*text_formats.FORMATS, ".jsonl", ".mcap", ".mp4"):
        remedy = "use .jsonl, .csv, .json, .txt, .mcap, .mp4, .png, .jpg, a folder/ or -"
        raise UsageError(destination, "unknown kind of output", remedy)
    elif (destination.suffix == ".mp4" and not one_sequence) or (is_numbered and len(sources) > 1):
        raise UsageError(destination, "holds one sequence, but there are several", "run them one by one")
    elif destination.suffix == ".mcap":
        extras.require("ros", "rosbags", subject=destination)


class Names:
    """Keeps a/clip.mp4 and b/clip.mp4 from writing over each other's results."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def unique(self, name: str) -> str:
        chosen, copy = name, 1
        while chosen.lower() in self._taken:
            copy += 1
            chosen = f"{name}-{copy}"
        self._taken.add(chosen.lower())
        return chosen
